"""Tells when two columns say all but the same."""

from collections.abc import Collection

import numpy as np

from ..arrays import MISSING, Floats, Mask
from .histograms import Codes, Histograms

NEAR_COPY = 0.7
"""The share of one column's variation that the other explains. With four even values, they agree on 88% of the rows."""
COPY = 0.95
ROWS = 4096


class Overlaps:
    """Compares columns on evenly spaced rows, leaving out gaps. The `ordered` ones are scales, which have none."""

    def __init__(self, codes: Codes, ordered: Collection[int] = ()) -> None:
        self._some = slice(None, None, -(-len(codes) // ROWS))
        self._codes = codes
        self._histograms = Histograms(np.ascontiguousarray(codes[self._some]))
        self._known: dict[int, tuple[Floats, Floats]] = {}
        self._ordered = sorted(ordered)
        scales = codes[self._some][:, self._ordered].astype(float)
        scales -= scales.mean(axis=0)
        self._scales = scales / np.maximum(np.linalg.norm(scales, axis=0), 1e-9)

    def near_copies(self, column: int) -> Mask:
        """The columns that this one gives away, or that give it away. It is among them unless it is constant."""
        near: Mask = np.maximum(*self._own_taus(column)) >= NEAR_COPY
        if column in self._ordered:
            # Two fine scales of one thing seldom agree on the very value, and yet rise and fall together.
            near[self._ordered] |= (self._scales[:, self._ordered.index(column)] @ self._scales) ** 2 >= NEAR_COPY
        return near

    def copies(self, column: int) -> Mask:
        """The columns that split the rows just as this one does, but for a slip or two in a hundred."""
        return np.minimum(*self._own_taus(column)) >= COPY

    def explaining(self, values: Codes) -> Floats:
        """The share of the variation in `values` that each column explains, beyond chance."""
        return self._taus(values)[0] - self._histograms.widths / len(self._histograms.codes)

    def _own_taus(self, column: int) -> tuple[Floats, Floats]:
        if column not in self._known:
            self._known[column] = self._taus(self._codes[:, column])
        return self._known[column]

    def _taus(self, values: Codes) -> tuple[Floats, Floats]:
        """Goodman and Kruskal's tau, of `values` given each column and the reverse: from 0 (unrelated) to 1."""
        values, histograms = values[self._some], self._histograms
        one_hot = (values[:, None] == np.arange(MISSING + 1, max(values.max(), 0) + 1)).astype(float)
        table = histograms.add_up(lambda rows: one_hot[rows])
        table[histograms.gaps] = 0
        theirs, ours = table.sum(axis=1), histograms.by_column(table)
        rows = np.maximum(ours.sum(axis=1), 1)
        ours_given_theirs = histograms.by_column((table**2).sum(axis=1) / np.maximum(theirs, 1))
        theirs_given_ours = (histograms.by_column(table**2) / np.maximum(ours, 1)).sum(axis=1)
        return (
            _tau(ours_given_theirs / rows, (ours**2).sum(axis=1) / rows**2),
            _tau(theirs_given_ours / rows, histograms.by_column(theirs**2) / rows**2),
        )


def _tau(informed: Floats, guessed: Floats) -> Floats:
    """From the chances of drawing a row's value with and without seeing the other column."""
    return (informed - guessed) / np.maximum(1 - guessed, 1e-6)
