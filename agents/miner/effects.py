"""What each phrase does to the outcome: a ridge regression on them all, as cautious as cross-validation says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from ...tools.arrays import Floats, Ints
from .evidence import Evidence

_SIGNALS = 0.01 * 3.0 ** np.arange(7)
"""How much of the residuals the phrases may explain, for each part of noise."""
_BOLDNESS = (0, 1, 1, 2, 2, 2, 2)
"""For each pass, the power of a phrase's last effect that its variance follows: 0 is a ridge and 1 leads to a lasso."""
_CHECKED_ROWS = 2000
"""No more folds are tried once they hold this many rows."""


def fit_effects(matrix: csr_array, evidence: Evidence, fold: Ints) -> Floats | None:
    """Each phrase's effect, or None if effects fitted on some rows do not show on others.

    A few phrases matter much and most not at all, so each pass is bolder with those that stood out in the last.
    The passes go on while that pays, and leave a single keyword alone if it is all that there is.
    """
    numbers, sizes = np.unique(fold, return_counts=True)
    if len(numbers) < 2 or not matrix.shape[1]:
        return None
    tests = [fold == number for number in numbers[sizes.cumsum() - sizes < _CHECKED_ROWS]]
    folds = [(_Ridge(matrix[~test], evidence.take(~test)), _Ridge(matrix[test], evidence.take(test))) for test in tests]
    blank = np.zeros(matrix.shape[1])
    passes: list[_Pass] = []
    for boldness in _BOLDNESS:
        best = _best_pass(folds, passes[-1].effects if passes else [blank] * len(folds), boldness)
        if len(passes) > 1 and best.gain < passes[-1].gain + 0.25 * boldness:
            break
        passes.append(best)
    if passes[-1].gain <= 0:
        return None
    ridge, effects = _Ridge(matrix, evidence), blank
    for each, boldness in zip(passes, _BOLDNESS, strict=False):
        effects = ridge.fit(each.signal, boldness, effects, effects)
    return effects


class _Ridge:
    def __init__(self, matrix: csr_array, evidence: Evidence) -> None:
        self._matrix, self._transposed, self._evidence = matrix, matrix.T, evidence
        self._spreads = evidence.spreads(matrix)

    def fit(self, signal: float, boldness: int, last: Floats, start: Floats) -> Floats:
        """The likeliest effects, if their variances follow the sizes of the `last` ones and add up to the signal."""
        sizes = (np.abs(last) / (np.abs(last).max() or 1)) ** boldness + 1e-6
        scale = np.sqrt(sizes * signal * self._matrix.shape[0] / (sizes @ self._spreads))

        def normal(scaled: Floats) -> Floats:
            pulls: Floats = scale * (self._transposed @ self._evidence.weigh(self._matrix @ (scale * scaled)))
            return scaled + pulls

        operator = LinearOperator((len(scale), len(scale)), normal, dtype=float)
        wanted = scale * (self._transposed @ self._evidence.pull)
        effects: Floats = scale * cg(operator, wanted, start / scale, rtol=0.01, maxiter=30)[0]
        return effects

    def gain(self, effects: Floats) -> float:
        return self._evidence.gain(self._matrix @ effects)


class _Pass(NamedTuple):
    signal: float
    effects: list[Floats]
    """For each fold."""
    gain: float


def _best_pass(folds: Sequence[tuple[_Ridge, _Ridge]], last: list[Floats], boldness: int) -> _Pass:
    """Raise the signal until the rows held back get worse."""
    best = _Pass(0.0, last, -np.inf)
    for signal in _SIGNALS:
        starts = zip(folds, last, best.effects, strict=True)
        effects = [train.fit(signal, boldness, *each) for (train, _), *each in starts]
        gain = sum(test.gain(each) for (_, test), each in zip(folds, effects, strict=True))
        if gain <= best.gain:
            break
        best = _Pass(signal, effects, gain)
    return best
