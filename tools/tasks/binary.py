"""A yes/no target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..dataset import Dataset
from ..errors import InputError
from .cases import Case, Review, draw_worst, most_alike, quote
from .classes import Classification, class_counts, listed
from .metrics import auc, average_precision, logit, outcomes_by_score, sigmoid
from .task import Task, choose_metric

if TYPE_CHECKING:
    import pandas as pd

_YES = ("1", "1.0", "true", "t", "yes", "y", "positive", "pos", "success", "successful", "ja", "oui", "si", "sí")
_RANK_METRICS = {"AUC": auc, "average precision": average_precision}


class LogOdds(Task):
    """The binomial loss on one raw score, for a `y` between 0 and 1."""

    def losses(self, data: Dataset, raw: Floats) -> Floats:
        return np.asarray(np.logaddexp(0, raw[:, 0]) - data.y * raw[:, 0])

    def gradients(self, data: Dataset, raw: Floats) -> tuple[Floats, Floats]:
        expected = sigmoid(raw)
        return data.y[:, None] - expected, expected * (1 - expected)

    def start(self, data: Dataset) -> Floats:
        if data.base is not None:
            return super().start(data)
        least = 0.5 / (self.fitting_weights(data).sum() + 1)
        return logit(np.clip([np.average(data.y, weights=data.weight)], least, 1 - least))


class Binary(Classification, LogOdds):
    """The raw score is the log-odds of the `positive` class."""

    name = "binary"

    def __init__(self, classes: Sequence[Any] = (0, 1), positive: Any = 1, metric: str = "AUC") -> None:
        self.classes, self.positive, self.metric = tuple(classes), positive, metric
        self.higher_is_better = metric in _RANK_METRICS
        self.coded = self.classes if positive == self.classes[1] else self.classes[::-1]

    @classmethod
    def for_target(cls, target: pd.Series[Any], metric: str | None = None, positive: object = None) -> Self:
        counts = class_counts(target)
        if len(counts) != 2:
            raise InputError(
                f"A binary target has two values, but this one has {len(counts):,}: {listed(tuple(counts))}. "
                "Keep the rows of two of them, or choose another task."
            )
        metric = choose_metric(metric, ["AUC", "log loss", "average precision"], cls.name)
        return cls(tuple(counts), _positive_class(counts, positive), metric)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "classes": list(self.classes), "positive": self.positive, "metric": self.metric}

    def score(self, data: Dataset, raw: Floats) -> float:
        if self.metric in _RANK_METRICS:
            return _RANK_METRICS[self.metric](data.y, raw[:, 0], data.weight)
        return super().score(data, raw)

    def probabilities(self, raw: Floats) -> Floats:
        return sigmoid(raw * ([-1, 1] if self.coded == self.classes else [1, -1]))

    def to_raw(self, predictions: ArrayLike) -> Floats:
        shares = self._base_probabilities(predictions, 1, 2)
        return logit(shares if shares.shape[1] == 1 else shares[:, [self.classes.index(self.positive)]])

    @property
    def directions(self) -> Sequence[tuple[str, str]]:
        return [(str(self.coded[0]), str(self.coded[1]))]

    def review(self, data: Dataset, raw: Floats, rng: np.random.Generator) -> Review:
        no, yes = map(quote, self.coded)
        positives, negatives = outcomes_by_score(data.y, raw[:, 0], np.ones(len(data)))
        pairs = int(positives.sum()) * int(negatives.sum())
        inversions = int(negatives.astype(np.int64) @ (positives.cumsum() - positives).astype(np.int64))
        worth = "on average " if np.ptp(data.weight) else ""
        summary = [
            f"A pair of one {yes} row and one {no} row is inverted when the {no} row gets the higher score.",
            f"{inversions:,} of {pairs:,} pairs are inverted, and {int(positives @ negatives):,} are tied.",
            f"Mending one inversion adds {worth}{1 / max(pairs, 1):.3g} to the AUC.",
        ]
        shares = sigmoid(raw[:, 0])

        def case(title: str, pair: tuple[int, int]) -> Case:
            notes = (f"actual {name}, P({yes}) = {shares[row]:.3f}" for name, row in zip((yes, no), pair, strict=True))
            return Case(title, list(zip(pair, notes, strict=True)))

        wrong = [
            case("Inverted pair" if shares[pair[0]] < shares[pair[1]] else "Tied pair", pair)
            for pair in _pairs(data, -raw[:, 0], 5, rng, ties=True)
        ]
        right = [case("Well-ranked pair", pair) for pair in _pairs(data, raw[:, 0], 3, rng, ties=False)]
        return Review(summary, wrong + right)

    def _subject(self, target_name: str) -> str:
        return f"whether {target_name!r} is {quote(self.coded[1])} rather than {quote(self.coded[0])}"


def _pairs(data: Dataset, lead: Floats, count: int, rng: np.random.Generator, *, ties: bool) -> list[tuple[int, int]]:
    """Pairs of a positive and a negative row where the positive has more `lead`, with alike tabular columns."""
    positive = data.y == 1
    negatives = rng.permutation(np.flatnonzero(~positive))[:4000]
    # The jitter varies the draw when many rows have one score, and leaves the order of distinct ranks alone.
    beaten = np.searchsorted(np.sort(lead[negatives]), lead, side="right" if ties else "left")
    strength = np.where(positive & (beaten > 0), beaten + rng.random(len(data)), 0)
    pairs: list[tuple[int, int]] = []
    for row in draw_worst(strength, data.text, count, rng):
        shown = data.text[[row, *(each for pair in pairs for each in pair)]]
        fresh = negatives[~np.isin(data.text[negatives], shown)]
        margin = lead[row] - lead[fresh]
        # A pair that is only just in this order says little, so the narrower half of the margins is passed over.
        least = np.median(margin[margin > 0]) if (margin > 0).any() else 0 if ties else np.inf
        if len(others := fresh[margin >= least]):
            pairs.append((row, most_alike(data, row, others)))
    return pairs


def _positive_class(counts: Mapping[Any, int], asked: object) -> Any:
    spelled = {str(value).strip().casefold(): value for value in counts}
    if asked is None:
        rarer = min(reversed(list(counts)), key=counts.__getitem__)
        return next((spelled[word] for word in _YES if word in spelled), rarer)
    word = str(asked).strip().casefold()
    matches = [value for value in counts if value == asked]
    matches += [spelled[each] for each in (word, f"{word}.0", word.removesuffix(".0")) if each in spelled]
    if not matches:
        raise InputError(f"The positive class {asked!r} is not one of the target's values: {listed(tuple(counts))}.")
    return matches[0]
