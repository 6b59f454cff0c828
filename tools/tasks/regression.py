"""A numeric target."""

import numpy as np

from ..arrays import Floats
from ..dataset import Dataset
from .task import Task


class Regression(Task):
    """The raw score is the prediction. The loss is half the squared error, and is shown as RMSE."""

    name = "regression"
    metric = "RMSE"
    newton_rounds = 1
    row_worth = 4

    def losses(self, data: Dataset, raw: Floats) -> Floats:
        return (data.y - raw[:, 0]) ** 2 / 2

    def gradients(self, data: Dataset, raw: Floats) -> tuple[Floats, Floats]:
        return data.y[:, None] - raw, np.ones_like(raw)

    def score(self, data: Dataset, raw: Floats) -> float:
        return float(np.sqrt(2 * super().score(data, raw)))
