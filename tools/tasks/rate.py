"""A share of trials, such as a click-through rate with its impressions as weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..dataset import Dataset
from ..errors import InputError
from .binary import LogOdds
from .cases import number
from .metrics import logit, sigmoid
from .task import ClassRows

if TYPE_CHECKING:
    import pandas as pd


class Rate(LogOdds):
    """The raw score is the rate's log-odds. The metric is the share of log loss saved against the mean rate."""

    name = "rate"
    metric = "relative information gain"
    higher_is_better = True

    def encode(self, target: pd.Series[Any]) -> Floats:
        y = super().encode(target)
        if ((y < 0) | (y > 1)).any():
            raise InputError(
                f"A rate lies between 0 and 1, but this target runs from {y.min():g} to {y.max():g}. "
                "Divide the successes by the trials, and name the trials as the weight."
            )
        return y

    def score(self, data: Dataset, raw: Floats) -> float:
        mean = float(np.average(data.y, weights=data.weight))
        if not 0 < mean < 1:
            return 0.0
        entropy = -mean * np.log(mean) - (1 - mean) * np.log1p(-mean)
        return float(1 - super().score(data, raw) / entropy)

    def perfect_score(self, data: Dataset) -> float:
        return self.score(data, self.to_raw(data.y))

    def predict(self, raw: Floats) -> Floats:
        return sigmoid(raw[:, 0])

    def probabilities(self, raw: Floats) -> Floats:
        """The chance that one trial fails, and that it succeeds."""
        return sigmoid(raw * [-1, 1])

    def to_raw(self, predictions: ArrayLike) -> Floats:
        return logit(self._base_probabilities(predictions, 1))

    def fitting_weights(self, data: Dataset) -> Floats:
        # However many trials a row has, it counts for no more than one row of an even yes/no target.
        mean = np.average(data.y, weights=data.weight)
        spread = np.average((data.y - mean) ** 2, weights=data.weight)
        binomial = mean * (1 - mean)
        trials = min(binomial / spread, 0.25 / binomial) if spread > 0 and binomial > 0 else 1.0
        return super().fitting_weights(data) * float(trials)

    def class_rows(self, data: Dataset) -> ClassRows:
        weight = (self.fitting_weights(data)[:, None] * np.column_stack([1 - data.y, data.y])).ravel()
        rows, codes = np.divmod(np.flatnonzero(weight), 2)
        return ClassRows(rows, codes, weight[weight != 0])

    def _subject(self, target_name: str) -> str:
        return f"the rate {target_name!r}"

    def _outcome(self, data: Dataset, row: int, predicted: float) -> str:
        trials = data.weight[row] * (1 if data.chance is None else data.chance[row])
        return f"actual rate {number(data.y[row])} in {number(trials)} trial(s), predicted {number(predicted)}"
