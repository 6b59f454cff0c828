"""What each phrase does to the outcome: a ridge regression on them all, as cautious as held-back rows say it must be."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from ...tools.arrays import Floats, Mask
from .evidence import Evidence

K = dict(power=0.0, adapt=1.0, pen=30, part=1, topics=3, gate=4, rev=4, values=10, tz=3, traits=8, minz=1, contrasts=1)

_SIGNALS = 0.01 * 3.0 ** np.arange(7)
"""How much of the residuals the phrases may explain, for each part of noise."""


def fit_effects(matrix: csr_array, evidence: Evidence, check: Mask) -> Floats | None:
    """Each phrase's effect, or None if effects fitted on the other rows do not show on the `check` rows."""
    if check.all() or not check.any() or not matrix.shape[1]:
        return None
    spreads = evidence.spreads(matrix)
    train, train_matrix = evidence.take(~check), matrix[~check]
    test, test_matrix = evidence.take(check), matrix[check]
    even = matrix.sum(axis=0) ** K["power"]
    even = even * len(check) / (even @ spreads)
    best, effects, prior = -np.inf, np.zeros(matrix.shape[1]), even
    for signal in _SIGNALS:
        trial = _ridge(train_matrix, train, signal * even, effects)
        if (gain := test.gain(test_matrix @ trial)) <= best:
            break
        best, effects, prior = gain, trial, signal * even
    if test.strength(test_matrix @ effects) < K["minz"]:
        return None
    effects = _ridge(matrix, evidence, prior, effects)
    # A few phrases matter much and most not at all, so a second pass is bolder with those that stood out in the first.
    sizes = np.abs(effects) ** K["adapt"] * prior ** (1 - K["adapt"] / 2)
    sizes = sizes + 1e-6 * sizes.max()
    return _ridge(matrix, evidence, sizes * (prior @ spreads) / (sizes @ spreads), effects)


def _ridge(matrix: csr_array, evidence: Evidence, prior: Floats, start: Floats) -> Floats:
    """The likeliest effects, given each one's `prior` variance."""
    scale, transposed = np.sqrt(prior), matrix.T

    def normal(scaled: Floats) -> Floats:
        pulled: Floats = scaled + scale * (transposed @ evidence.weigh(matrix @ (scale * scaled)))
        return pulled

    operator = LinearOperator((len(prior), len(prior)), normal, dtype=float)
    scaled, _ = cg(operator, scale * (transposed @ evidence.pull), start / scale, rtol=0.01, maxiter=30)
    effects: Floats = scale * scaled
    return effects
