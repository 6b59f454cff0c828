"""Small local models that stand in for the extractor, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..arrays import MISSING, Floats, Ints, Labels
from .grams import MEASURES, shortened
from .vocabulary import Vocabulary, chunks


@dataclass(frozen=True, eq=False)
class Students:
    """A ridge regression scores every value of every feature, and a softmax over all those scores calibrates them.

    "Chances" are texts by values: each feature's probabilities in turn. A blank text's are NaN.
    """

    vocabulary: Vocabulary
    sizes: Ints
    """How many values each feature has."""
    weights: NDArray[np.int8]
    """Grams, then measures, by values."""
    steps: Floats
    """What one unit of `weights` is worth: a row for the grams, and one for the measures."""
    calibration: Floats
    """Scores, then measures, then a constant, by values."""
    effects: Floats
    """What each value does to the target."""

    def chances(self, texts: Sequence[str]) -> Floats:
        read = [shortened(text) for text in texts]
        parts = [softmax(self.evidence(chunk) @ self.calibration, self.sizes) for chunk in chunks(read)]
        chances = np.vstack(parts) if parts else np.empty((0, len(self.effects)))
        chances[[not text for text in texts]] = np.nan
        return chances

    def evidence(self, texts: Sequence[str]) -> Floats:
        """What the calibration reads."""
        grams, measures = self.vocabulary.read(texts)
        by_gram, by_measure = self._weights
        return np.hstack([grams @ by_gram + measures @ by_measure, measures, np.ones((len(texts), 1))])

    def expected(self, chances: Floats) -> Floats:
        """Each feature's expected effect, which is what the model is given. The likeliest value would lose more."""
        return np.add.reduceat(chances * self.effects, _starts(self.sizes), axis=1)

    def likeliest(self, chances: Floats) -> Labels:
        labels = np.column_stack([part.argmax(axis=1) for part in np.split(chances, _starts(self.sizes)[1:], axis=1)])
        return np.where(np.isnan(chances[:, :1]), MISSING, labels).astype(np.int8)

    def doubt(self, chances: Floats) -> Floats:
        """The variance of each text's summed effects: how much the extractor's labels could move its score."""
        return np.asarray(np.nan_to_num(chances @ self.effects**2 - (self.expected(chances) ** 2).sum(axis=1)))

    def is_sound(self, sizes: Sequence[int]) -> bool:
        """Whether arrays that came from a file are students of features with these numbers of values."""
        values = sum(sizes)
        shapes = [(2, values), (values + MEASURES + 1, values), (values,)]
        floats = zip((self.steps, self.calibration, self.effects), shapes, strict=True)
        return (
            self.vocabulary.is_sound()
            and (self.sizes.dtype.kind, self.sizes.tolist()) == ("i", list(sizes))
            and (self.weights.dtype, self.weights.shape)
            == (np.dtype(np.int8), (len(self.vocabulary.buckets) + MEASURES, values))
            and all(
                (each.dtype, each.shape) == (np.dtype(np.float64), shape) and np.isfinite(each).all()
                for each, shape in floats
            )
        )

    @cached_property
    def _weights(self) -> tuple[NDArray[np.float32], Floats]:
        return self.weights[:-MEASURES] * self.steps[0].astype(np.float32), self.weights[-MEASURES:] * self.steps[1]


def softmax(logits: Floats, sizes: Ints) -> Floats:
    """Probabilities within each feature."""
    starts = _starts(sizes)
    powers = np.exp(logits - np.maximum.reduceat(logits, starts, axis=1).repeat(sizes, axis=1))
    return np.asarray(powers / np.add.reduceat(powers, starts, axis=1).repeat(sizes, axis=1))


def _starts(sizes: Ints) -> Ints:
    return np.asarray(sizes.cumsum() - sizes)
