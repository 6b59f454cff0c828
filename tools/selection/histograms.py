"""Sums of per-row amounts for every value of every column, in blocks small enough to stay in the cache."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from ..arrays import MISSING, Floats, Ints, Mask

Codes: TypeAlias = NDArray[np.signedinteger[Any]]
"""Rows by columns of small whole numbers, from `MISSING` up."""

BLOCK_ROWS = 4096
BLOCK_COLUMNS = 128


class Histograms:
    """The values of all columns are laid end to end, each column's `MISSING` first."""

    def __init__(self, codes: Codes) -> None:
        self.codes = codes
        self.widths: Ints = codes.max(axis=0, initial=MISSING).astype(np.int64) - MISSING + 1
        self._edges = np.concatenate([[0], np.cumsum(self.widths)])
        self.gaps = self._edges[:-1]
        """Where each column's `MISSING` lies."""

    def add_up(self, amounts: Callable[[slice], Floats]) -> Floats:
        """Values by amounts. `amounts` is asked for one block of rows at a time, and should be of modest size."""
        rows, columns = self.codes.shape
        sums = np.zeros((self._edges[-1], amounts(slice(0, 1)).shape[1]))
        ones = np.ones(min(rows, BLOCK_ROWS) * min(columns, BLOCK_COLUMNS), dtype=np.float32)
        for top in range(0, rows, BLOCK_ROWS):
            some = slice(top, top + BLOCK_ROWS)
            weights = np.ascontiguousarray(amounts(some), dtype=np.float32)
            for left in range(0, columns, BLOCK_COLUMNS):
                block = self.codes[some, left : left + BLOCK_COLUMNS]
                height, width = block.shape
                edges = self._edges[left : left + width + 1]
                cells = np.ascontiguousarray(block).astype(np.int32)
                cells += (edges[:-1] - edges[0] - MISSING).astype(np.int32)
                starts = np.arange(0, cells.size + 1, width, dtype=np.int32)
                one_hot = csc_array((ones[: cells.size], cells.ravel(), starts), shape=(edges[-1] - edges[0], height))
                sums[edges[0] : edges[-1]] += one_hot @ weights
        return sums

    def by_column(self, by_value: Floats) -> Floats:
        """Add up each column's values."""
        return np.add.reduceat(by_value, self.gaps, axis=0)


def constant(labels: Codes) -> Mask:
    """The columns with one value at most, gaps aside."""
    histograms = Histograms(labels)
    counts = histograms.add_up(lambda rows: np.ones((len(labels[rows]), 1)))[:, 0]
    counts[histograms.gaps] = 0
    return histograms.by_column(np.sign(counts)) < 2
