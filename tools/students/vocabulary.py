"""Which grams the students read, and how much each counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..arrays import Floats
from .grams import BITS, KINDS, MEASURES, read_grams

FEWEST_TEXTS = 3
"""A rarer gram is left out, so that no entry stands for one row's words."""
MOST_GRAMS = 48_000

_KIND_SHARES = np.array([0.5, 0.4, 0.1])
_CHARACTERS_A_CHUNK = 50_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """It holds hashes, and no text."""

    buckets: NDArray[np.int32]
    """In rising order."""
    rarity: NDArray[np.float32]
    centre: Floats
    spread: Floats
    """With `centre`, what standardises the measures."""

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        """From distinct texts."""
        counts, measures = np.zeros(KINDS << BITS, dtype=np.int32), []
        for chunk in chunks(texts):
            grams = read_grams(chunk)
            pairs, _ = np.unique(grams.buckets * len(chunk) + grams.rows, return_counts=True)
            buckets, holders = np.unique(pairs // len(chunk), return_counts=True)
            counts[buckets] += holders
            measures.append(grams.measures)
        common = np.flatnonzero(counts >= FEWEST_TEXTS)
        kept = np.sort(common[np.argsort(-counts[common], kind="stable")[:MOST_GRAMS]])
        rarity, measured = 1 + np.log(len(texts) / counts[kept]), np.vstack(measures)
        spread = np.maximum(measured.std(axis=0), 0.01)
        return cls(kept.astype(np.int32), rarity.astype(np.float32), measured.mean(axis=0), spread)

    def read(self, texts: Sequence[str]) -> tuple[csr_array, Floats]:
        """TF-IDF, with each kind of gram scaled to its share of a unit length, and the standardised measures."""
        grams, width = read_grams(texts), len(self.buckets)
        columns = self._columns[grams.buckets]
        known = columns > 0
        pairs, times = np.unique(grams.rows[known] << 32 | columns[known] - 1, return_counts=True)
        rows, columns = pairs >> 32, (pairs & 2**32 - 1).astype(np.int32)
        values, kinds = (1 + np.log(times)) * self.rarity[columns], self.buckets[columns] >> BITS
        parts = rows * KINDS + kinds
        values *= np.sqrt(_KIND_SHARES[kinds] / np.bincount(parts, values**2)[parts])
        starts = rows.searchsorted(np.arange(len(texts) + 1)).astype(np.int32)
        matrix = csr_array((values.astype(np.float32), columns, starts), shape=(len(texts), width))
        return matrix, np.clip((grams.measures - self.centre) / self.spread, -4, 4)

    def is_sound(self) -> bool:
        """Whether arrays that came from a file fit together."""
        return bool(
            (self.buckets.dtype, self.buckets.ndim) == (np.dtype(np.int32), 1)
            and len(self.buckets) <= MOST_GRAMS
            and (np.diff(self.buckets, prepend=-1, append=KINDS << BITS) > 0).all()
            and (self.rarity.dtype, self.rarity.shape) == (np.dtype(np.float32), self.buckets.shape)
            and all(
                (each.dtype, each.shape) == (np.dtype(np.float64), (MEASURES,)) for each in (self.centre, self.spread)
            )
            and all(np.isfinite(each).all() for each in (self.rarity, self.centre, self.spread))
            and (self.rarity > 0).all()
            and (self.spread > 0).all()
        )

    @cached_property
    def _columns(self) -> NDArray[np.uint16]:
        """Each bucket's column counted from 1, or 0."""
        columns = np.zeros(KINDS << BITS, dtype=np.uint16)
        columns[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return columns


def chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Runs of texts whose grams fit in the processor's cache."""
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 10
        if size >= _CHARACTERS_A_CHUNK or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
