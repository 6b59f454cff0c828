"""Tells when two columns say all but the same."""

import numpy as np

from ..arrays import Floats, Labels, Mask
from .histograms import Histograms

NEAR_COPY = 0.7
"""The share of one column's variation that the other explains. With four even values, they agree on 88% of the rows."""
COPY = 0.95
ROWS = 4096


class Overlaps:
    """Compares columns on evenly spaced rows, leaving out gaps."""

    def __init__(self, labels: Labels) -> None:
        self._labels = np.ascontiguousarray(labels[:: -(-len(labels) // ROWS)])
        self._histograms = Histograms(self._labels)
        self._known: dict[int, tuple[Floats, Floats]] = {}

    def near_copies(self, column: int) -> Mask:
        """The columns that this one gives away, or that give it away. It is among them unless it is constant."""
        return np.maximum(*self._taus(column)) >= NEAR_COPY

    def copies(self, column: int) -> Mask:
        """The columns that split the rows just as this one does, but for a slip or two in a hundred."""
        return np.minimum(*self._taus(column)) >= COPY

    def _taus(self, column: int) -> tuple[Floats, Floats]:
        """Goodman and Kruskal's tau both ways: 0 for unrelated columns, and 1 where one determines the other."""
        if column not in self._known:
            values, histograms = self._labels[:, column], self._histograms
            one_hot = (values[:, None] == np.arange(max(values.max() + 1, 1))).astype(float)
            table = histograms.add_up(lambda rows: one_hot[rows])
            table[histograms.gaps] = 0
            theirs, ours = table.sum(axis=1), histograms.by_column(table)
            rows = np.maximum(ours.sum(axis=1), 1)
            self._known[column] = (
                _tau(
                    histograms.by_column((table**2).sum(axis=1) / np.maximum(theirs, 1)) / rows,
                    (ours**2).sum(axis=1) / rows**2,
                ),
                _tau(
                    (histograms.by_column(table**2) / np.maximum(ours, 1)).sum(axis=1) / rows,
                    histograms.by_column(theirs**2) / rows**2,
                ),
            )
        return self._known[column]


def _tau(informed: Floats, guessed: Floats) -> Floats:
    """From the chances of drawing a row's value with and without seeing the other column."""
    return (informed - guessed) / np.maximum(1 - guessed, 1e-6)
