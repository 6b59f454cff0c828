"""Phrase lists: a ridge regression on every phrase, boiled down to a few short lists with whole points."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from ...tools.arrays import Floats, Ints, Mask
from ...tools.rules import MAX_PHRASES
from .evidence import Evidence

Scorecard = dict[int, int]
"""Points by the phrase's column, the most telling phrase first."""

K = dict(
    power=0.25,
    short=1500,
    pts=3,
    adapt=1,
    direct=0,
    lam=1.0,
    cards=8,
    topics=0,
    refine=1,
    bins=10,
    stems=1,
    minshare=0.01,
)


def fit_effects(matrix: csr_array, evidence: Evidence, prior: Floats, check: Mask) -> tuple[Floats, Floats, float]:
    """Each phrase's effect, its prior variance, and how well such effects predict the `check` rows when fitted without."""
    train, test = evidence.take(~check), evidence.take(check)
    train_matrix, test_matrix = matrix[~check], matrix[check]
    prior = prior * len(check) / (prior @ evidence.spreads(matrix))
    best, effects, chosen = -np.inf, np.zeros(matrix.shape[1]), 0.0
    for signal in 0.01 * 3.0 ** np.arange(6):
        trial = _ridge(train_matrix, train, signal * prior, effects)
        scores = test_matrix @ trial
        gain = 2 * test.pull @ scores - scores @ test.weigh(scores)
        if gain <= best:
            break
        best, effects, chosen = gain, trial, signal
    strength = test.strength(test_matrix @ effects)
    prior = prior * chosen
    effects = _ridge(matrix, evidence, prior, effects)
    for _ in range(K["adapt"]):
        size = np.abs(effects) / np.sqrt(prior)
        spreads = evidence.spreads(matrix)
        new = prior * size
        prior = new * (prior @ spreads) / (new @ spreads) + 1e-12 * prior
        effects = _ridge(matrix, evidence, prior, effects)
    return effects, prior, strength


def _ridge(matrix: csr_array, evidence: Evidence, prior: Floats, start: Floats) -> Floats:
    scale, transposed = np.sqrt(prior), matrix.T

    def normal(units: Floats) -> Floats:
        return units + scale * (transposed @ evidence.weigh(matrix @ (scale * units)))

    shape = (len(prior), len(prior))
    units, _ = cg(
        LinearOperator(shape, normal, dtype=float),
        scale * (transposed @ evidence.pull),
        start / scale,
        rtol=0.01,
        maxiter=30,
    )
    return scale * units


def boil_down(matrix: csr_array, evidence: Evidence, effects: Floats, count: int) -> list[Scorecard]:
    """Lists of different phrases whose scores add up to about what all the effects do, the strongest list first."""
    spreads = evidence.spreads(matrix)
    wanted = evidence.weigh(matrix @ effects) @ matrix
    shortlist = np.argsort(-wanted * effects, kind="stable")[: K["short"]]
    overlaps = evidence.overlaps(matrix[:, shortlist])
    wanted, free = wanted[shortlist], np.ones(len(shortlist), dtype=bool)
    signs = np.sign(effects[shortlist])
    cards = []
    for _ in range(count):
        chosen = _pursue(overlaps, wanted, signs * free)
        if len(chosen) < 2:
            break
        among = overlaps[np.ix_(chosen, chosen)]
        weights = np.linalg.solve(among + np.diag(0.05 * among.diagonal()), wanted[chosen])
        points = _whole_points(weights, among, wanted[chosen])
        wanted = wanted - K["lam"] * overlaps[:, chosen] @ points * (points @ wanted[chosen]) / (
            points @ among @ points
        )
        free[chosen[points != 0]] = False
        order = np.argsort(-(points**2) * among.diagonal(), kind="stable")
        cards.append({int(shortlist[chosen[each]]): int(points[each]) for each in order if points[each]})
    return cards


def _pursue(overlaps: Floats, wanted: Floats, signs: Floats) -> Ints:
    """Forward selection by least squares, of phrases that count in the direction of their own effect."""
    left, spreads = wanted.copy(), overlaps.diagonal() * 1.05
    basis = np.zeros((MAX_PHRASES, len(wanted)))
    chosen: list[int] = []
    for step in range(MAX_PHRASES):
        gains = np.where(
            (left * signs > 0) & (spreads > 0.5 * overlaps.diagonal()), left**2 / np.maximum(spreads, 1e-12), 0
        )
        gains[chosen] = 0
        best = int(gains.argmax())
        if gains[best] <= 0:
            break
        chosen.append(best)
        basis[step] = (overlaps[best] - basis[:, best] @ basis) / spreads[best] ** 0.5
        left -= basis[step] * left[best] / spreads[best] ** 0.5
        spreads -= basis[step] ** 2
    return np.array(chosen, dtype=np.int64)


def _whole_points(weights: Floats, overlaps: Floats, wanted: Floats) -> Floats:
    steps = np.abs(weights).max() / np.geomspace(1, 20, 25)
    options = [np.clip(np.round(weights / step), -K["pts"], K["pts"]) for step in steps]
    return max(options, key=lambda points: points @ wanted / max(points @ overlaps @ points, 1e-12) ** 0.5)
