"""A target with several classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..dataset import Dataset
from ..errors import InputError
from .cases import Case, Review, draw_worst, quote
from .classes import Classification, class_counts, listed
from .metrics import log_softmax
from .task import choose_metric

if TYPE_CHECKING:
    import pandas as pd

MAX_CLASSES = 200


class Multiclass(Classification):
    """One raw score for each class, whose softmax gives the probabilities."""

    name = "multiclass"
    metric = "log loss"

    def __init__(self, classes: Sequence[Any]) -> None:
        self.classes = self.coded = tuple(classes)
        self.outputs = len(self.classes)

    @classmethod
    def for_target(cls, target: pd.Series[Any], metric: str | None = None, positive: object = None) -> Self:
        choose_metric(metric, [cls.metric], cls.name)
        classes = tuple(class_counts(target))
        if len(classes) > MAX_CLASSES:
            raise InputError(
                f"The target has {len(classes):,} classes ({listed(classes)}), and the limit is {MAX_CLASSES}. "
                "Merge the rare ones or, if it is a quantity, make every cell a number."
            )
        return cls(classes)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "classes": list(self.classes)}

    def losses(self, data: Dataset, raw: Floats) -> Floats:
        return -log_softmax(raw)[np.arange(len(data)), self.strata(data)]

    def gradients(self, data: Dataset, raw: Floats) -> tuple[Floats, Floats]:
        expected = self.probabilities(raw)
        return (data.y[:, None] == np.arange(self.outputs)) - expected, expected * (1 - expected)

    def probabilities(self, raw: Floats) -> Floats:
        return np.exp(log_softmax(raw))

    def to_raw(self, predictions: ArrayLike) -> Floats:
        return np.log(self._base_probabilities(predictions, self.outputs))

    def start(self, data: Dataset) -> Floats:
        if data.base is not None:
            return super().start(data)
        counts = np.bincount(self.strata(data), self.fitting_weights(data), self.outputs)
        return np.log(np.where(counts > 0, counts, 0.5) / len(data))

    @property
    def directions(self) -> Sequence[tuple[str, str]]:
        return [(f"not {name}", str(name)) for name in self.classes]

    def review(self, data: Dataset, raw: Floats, rng: np.random.Generator) -> Review:
        shares, actual = self.probabilities(raw), self.strata(data)
        names = [quote(name) for name in self.classes]
        # The strongest wrong class stands in for the prediction, so that the draw is never short of near misses.
        rival = np.where(actual[:, None] == np.arange(self.outputs), -1, shares).argmax(axis=1)
        mistaken = shares.argmax(axis=1) != actual
        confusion = actual * self.outputs + rival
        weights = np.bincount(confusion, data.weight * (mistaken + 1e-6))
        summary, cases = [f"The likeliest class is wrong in {mistaken.sum():,} of {len(data):,} rows."], []
        for cell in np.argsort(-weights, kind="stable")[: min(4, np.count_nonzero(weights))]:
            true, other = divmod(int(cell), self.outputs)
            wrong = (confusion == cell) & mistaken
            if wrong.any():
                summary.append(f"{names[true]} is taken for {names[other]} in {wrong.sum():,} rows.")
            title, rows = ("Confident mistake", wrong) if wrong.any() else ("Near miss", confusion == cell)
            confidence = shares[:, other] + 1e-9 * rng.random(len(data))
            for row in draw_worst(rows * confidence, data.text, 3, rng):
                odds = ", ".join(f"P({names[each]}) = {shares[row, each]:.3f}" for each in (true, other))
                cases.append(Case(title, [(row, f"actual {names[true]}, {odds}")]))
        return Review(summary, cases)

    def _subject(self, target_name: str) -> str:
        return f"which of {self.outputs} classes {target_name!r} is ({listed(self.classes)})"
