"""What the residuals say, as a least-squares problem that counts each piece of evidence once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from ...tools.arrays import Floats, Ints, Mask
from ...tools.splits import renumbered

_TINY = 1e-12
_FEW_REPEATS = 20


class Evidence:
    """Judges scores that might be added to the model's own, in units of chi-squared.

    The rows of a block share an effect that no rule is credited with: a unit's, as large as the residuals show it to
    be, or a ranked list's, without limit. So a headline shown a million times is not a million pieces of evidence.
    """

    def __init__(self, gradient: Floats, curvature: Floats, blocks: Ints, shared: float, known: Floats) -> None:
        """`shared` is the variance of a block's effect. No rule is credited with what `known` scores explain."""
        self._gradient, self.curvature, self._shared, self._known = gradient, curvature, shared, known
        self._blocks = renumbered(blocks)
        totals = np.bincount(self._blocks, curvature)
        self._absorbed = 1 / (totals + 1 / shared) if shared else np.zeros_like(totals)

        weighed = np.array([self._within(curvature * scores) for scores in known])
        sizes, axes = np.linalg.eigh(weighed @ known.T)
        real = sizes > 1e-9 * (known**2 @ curvature).max()
        orthonormal = (axes[:, real] / np.sqrt(sizes[real])).T
        self._basis, self._weighed_basis = orthonormal @ known, orthonormal @ weighed
        self.pull = self._unexplained(gradient)

    @classmethod
    def of(cls, residuals: Floats, curvature: Floats, weights: Floats, units: Ints, lists: Ints | None) -> Evidence:
        """Scale residuals of about the size of 1 by the noise that they show."""
        curvature, intercept = np.maximum(curvature * weights, _TINY), np.ones((1, len(residuals)))
        blocks, shared = (units, 0.0) if lists is None else (lists, np.inf)
        gradient = cls(residuals * weights, curvature, blocks, shared, intercept).pull
        noise = float(gradient @ gradient)
        if lists is None:
            shared = _shared_variance(gradient, curvature, units)
            noise = max(noise - shared * float(curvature @ curvature), 0.05 * noise)
        noise = max(noise / curvature.sum(), _TINY)
        return cls(gradient / noise, curvature / noise, blocks, shared, intercept)

    def take(self, rows: Mask) -> Evidence:
        """The evidence of some whole blocks."""
        return Evidence(
            self._gradient[rows], self.curvature[rows], self._blocks[rows], self._shared, self._known[:, rows]
        )

    def beyond(self, scores: Sequence[Floats]) -> Evidence:
        """The evidence for a model that also has these scores."""
        return Evidence(self._gradient, self.curvature, self._blocks, self._shared, np.vstack([self._known, *scores]))

    def weigh(self, scores: Floats) -> Floats:
        """The pull that these scores would answer."""
        return self._unexplained(self.curvature * scores)

    def gain(self, scores: Floats) -> float:
        """What the model would gain by adding these scores."""
        return float(2 * self.pull @ scores - scores @ self.weigh(scores))

    def slopes(self, scores: Sequence[Floats]) -> Floats:
        """The best multiples of several scores to add together."""
        stacked = np.array(scores)
        overlaps = np.array([self.weigh(each) for each in scores]) @ stacked.T
        # The ridge keeps rounding errors from passing for a direction where the scores are known already.
        ridge = np.diag(1e-9 * (stacked**2 @ self.curvature) + _TINY)
        return np.linalg.solve(overlaps + ridge, stacked @ self.pull).astype(float)

    def best_gain(self, scores: Sequence[Floats]) -> float:
        """What the model would gain by adding the best multiples of several scores."""
        return float(self.slopes(scores) @ (np.array(scores) @ self.pull))

    def spreads(self, matrix: csr_array) -> Floats:
        """`column @ weigh(column)` for each column of zeros and ones."""
        spreads: Floats = self.curvature @ matrix - ((self._weighed_basis @ matrix) ** 2).sum(axis=0)
        if self._shared:
            spreads -= self._block_sums(matrix).power(2).sum(axis=0)
        return np.maximum(spreads, _TINY)

    def overlaps(self, matrix: csr_array) -> Floats:
        """`column @ weigh(other)` for each pair of columns."""
        explained = self._weighed_basis @ matrix
        overlaps: Floats = (matrix.T @ (matrix * self.curvature[:, None]).tocsr()).toarray() - explained.T @ explained
        if self._shared:
            sums = self._block_sums(matrix)
            overlaps -= (sums.T @ sums).toarray()
        return overlaps

    def _block_sums(self, matrix: csr_array) -> csr_array:
        weights = self.curvature * self._absorbed[self._blocks] ** 0.5
        return csr_array((weights, (self._blocks, np.arange(len(weights))))) @ matrix

    def _within(self, gradient: Floats) -> Floats:
        if not self._shared:
            return gradient
        effects: Floats = self._absorbed * np.bincount(self._blocks, gradient).astype(float)
        return gradient - self.curvature * effects[self._blocks]

    def _unexplained(self, gradient: Floats) -> Floats:
        within = self._within(gradient)
        unexplained: Floats = within - (self._basis @ within) @ self._weighed_basis
        return unexplained


def _shared_variance(gradient: Floats, curvature: Floats, units: Ints) -> float:
    """Estimated from how far the residuals of two rows of one unit agree."""
    units = renumbered(units)
    agreement = (np.bincount(units, gradient) ** 2 - np.bincount(units, gradient**2)).sum()
    pairs = (np.bincount(units, curvature) ** 2 - np.bincount(units, curvature**2)).sum()
    # A few repeated texts can agree by chance, and would then pass all of the noise off as their own effect.
    repeats = len(units) - len(np.unique(units))
    return max(float(agreement / pairs), 0.0) * repeats / (repeats + _FEW_REPEATS) if pairs > 0 else 0.0
