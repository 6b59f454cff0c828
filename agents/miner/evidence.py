"""What the residuals say, as a least-squares problem that counts each piece of evidence once."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from ...tools.arrays import Floats, Ints, Mask

_TINY = 1e-12


class Evidence:
    """Judges scores that might be added to the model's own, in units of chi-squared.

    The rows of a block share an effect that no rule is credited with: a unit's, as large as the residuals show it to
    be, or a ranked list's, without limit. So a headline shown a million times is not a million pieces of evidence.
    """

    def __init__(self, gradient: Floats, curvature: Floats, blocks: Ints, shared: float) -> None:
        """`shared` is the variance of a block's effect."""
        self._gradient, self.curvature, self._shared = gradient, curvature, shared
        self.blocks = np.unique(blocks, return_inverse=True)[1]
        totals = np.bincount(self.blocks, curvature)
        self._absorbed = 1 / (totals + 1 / shared + _TINY) if shared > 0 else np.zeros_like(totals)
        # An effect on all rows alike is the intercept's.
        level = self._within(curvature)
        self._level = level / level.sum() ** 0.5 if shared < np.inf else np.zeros_like(level)
        self.pull = self._centred(gradient)

    @classmethod
    def of(cls, residuals: Floats, curvature: Floats, weights: Floats, units: Ints, lists: Ints | None) -> Evidence:
        """Scale residuals by the noise that they show."""
        gradient, curvature = residuals * weights, np.maximum(curvature * weights, _TINY)
        gradient = gradient - curvature * gradient.sum() / curvature.sum()
        shared = 0.0 if lists is not None else _shared_variance(gradient, curvature, units)
        squares = gradient @ gradient
        noise = max(squares - shared * curvature @ curvature, 0.05 * squares, _TINY) / curvature.sum()
        blocks, shared = (units, shared) if lists is None else (lists, np.inf)
        return cls(gradient / noise, curvature / noise, blocks, shared)

    def take(self, rows: Mask) -> Evidence:
        """The evidence of some whole blocks."""
        return Evidence(self._gradient[rows], self.curvature[rows], self.blocks[rows], self._shared)

    def beyond(self, scores: Floats) -> Evidence:
        """What would be left to explain once the model had the best multiple of these scores."""
        fitted = (scores - scores.mean()) * self.slopes(scores[:, None])
        return Evidence(self._gradient - self.curvature * fitted, self.curvature, self.blocks, self._shared)

    def weigh(self, scores: Floats) -> Floats:
        """The pull that these scores would answer."""
        return self._centred(self.curvature * scores)

    def gain(self, scores: Floats) -> float:
        """What the model would gain by adding these scores."""
        return float(2 * self.pull @ scores - scores @ self.weigh(scores))

    def slopes(self, columns: Floats) -> Floats:
        """The best multiples of these columns to add together."""
        overlaps = np.array([self.weigh(column) for column in columns.T]) @ columns
        slopes: Floats = np.linalg.pinv(overlaps, 1e-10) @ (self.pull @ columns)
        return slopes

    def strength(self, scores: Floats) -> float:
        """How far the residuals follow these scores, in standard errors."""
        return float(self.pull @ scores / max(scores @ self.weigh(scores), _TINY) ** 0.5)

    def spreads(self, matrix: csr_array) -> Floats:
        """`column @ weigh(column)` for each column of zeros and ones."""
        spreads: Floats = self.curvature @ matrix - (self._level @ matrix) ** 2
        if self._shared > 0:
            spreads -= self._block_sums(matrix).power(2).sum(axis=0)
        return np.maximum(spreads, _TINY)

    def overlaps(self, matrix: csr_array) -> Floats:
        """`column @ weigh(other)` for each pair of columns."""
        level = self._level @ matrix
        overlaps: Floats = (matrix.T @ (matrix * self.curvature[:, None]).tocsr()).toarray() - np.outer(level, level)
        if self._shared > 0:
            sums = self._block_sums(matrix)
            overlaps -= (sums.T @ sums).toarray()
        return overlaps

    def _block_sums(self, matrix: csr_array) -> csr_array:
        weights = self.curvature * self._absorbed[self.blocks] ** 0.5
        return csr_array((weights, (self.blocks, np.arange(len(weights))))) @ matrix

    def _within(self, gradient: Floats) -> Floats:
        return gradient - self.curvature * (self._absorbed * np.bincount(self.blocks, gradient))[self.blocks]

    def _centred(self, gradient: Floats) -> Floats:
        within = self._within(gradient)
        return within - self._level * within.sum() / max(self._level.sum(), _TINY)


def _shared_variance(gradient: Floats, curvature: Floats, units: Ints) -> float:
    """Estimated from how far the residuals of two rows of one unit agree."""
    units = np.unique(units, return_inverse=True)[1]
    agreement = (np.bincount(units, gradient) ** 2 - np.bincount(units, gradient**2)).sum()
    pairs = (np.bincount(units, curvature) ** 2 - np.bincount(units, curvature**2)).sum()
    return max(float(agreement / pairs), 0.0) if pairs > 0 else 0.0
