"""Whether the features' values occur in new rows about as often as they did in training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import MISSING, Floats, Labels
from .definitions import FeatureDefinition
from .seeds import digest

FAR = 0.15
"""The share of rows that must have moved to other values, beyond what chance could move."""
FALSE_ALARMS = 0.01
_ENOUGH_TEXTS = 20_000


@dataclass(frozen=True)
class Drift:
    """A feature whose shares are far from training's, and the value that moved most. None is a missing label."""

    feature: str
    moved: float
    """The total variation distance: the share of rows that would need another value to match training."""
    value: str | None
    before: float
    now: float

    def __str__(self) -> str:
        value = "a missing label" if self.value is None else repr(self.value)
        return f"{self.feature}: {value} was {self.before:.0%} of the training rows and is {self.now:.0%} of these."


def value_shares(features: Sequence[FeatureDefinition], labels: Labels, weights: Floats) -> dict[str, list[float]]:
    """How often each value of each feature, and then a missing label, occurs."""
    counts = [_counts(feature, column, weights) for feature, column in zip(features, labels.T, strict=True)]
    return {feature.name: (each / each.sum()).tolist() for feature, each in zip(features, counts, strict=True)}


def _counts(feature: FeatureDefinition, column: Labels, weights: Floats | None = None) -> Floats:
    values = len(feature.values)
    return np.bincount(np.where(column == MISSING, values, column), weights, minlength=values + 1).astype(float)


class Tally:
    """Counts the labels of a stream of rows, in constant memory."""

    def __init__(self, features: Sequence[FeatureDefinition]) -> None:
        self._features = features
        self._counts = [np.zeros(len(feature.values) + 1) for feature in features]
        self._texts: set[str | int] = set()

    def add(self, labels: Labels) -> None:
        for counts, feature, column in zip(self._counts, self._features, labels.T, strict=True):
            counts += _counts(feature, column)

    @property
    def wants_texts(self) -> bool:
        """False once more texts would hardly narrow the allowance for chance."""
        return len(self._texts) < _ENOUGH_TEXTS

    def witness(self, texts: Sequence[str]) -> None:
        """Count evidence. A text that repeats is one witness, but each row without text is its own."""
        for text in texts if self.wants_texts else ():
            self._texts.add(digest(text) if text else len(self._texts))

    def drifted(self, shares: Mapping[str, Sequence[float]]) -> list[Drift]:
        """The features that drifted, worst first. `shares` holds each value's share, then that of missing labels."""
        found = []
        for feature, counts in zip(self._features, self._counts, strict=True):
            if feature.name not in shares or not self._texts:
                continue
            before, now = np.array(shares[feature.name]), counts / counts.sum()
            moved = float(np.abs(now - before).sum() / 2)
            if moved > FAR + self._chance(len(counts)):
                most = int(np.abs(now - before).argmax())
                value = [*feature.values, None][most]
                found.append(Drift(feature.name, moved, value, float(before[most]), float(now[most])))
        return sorted(found, key=lambda drift: -drift.moved)

    def _chance(self, values: int) -> float:
        """The Bretagnolle-Huber-Carol bound on a sample's distance, shared between the features."""
        return math.sqrt((values * math.log(2) + math.log(len(self._features) / FALSE_ALARMS)) / (2 * len(self._texts)))
