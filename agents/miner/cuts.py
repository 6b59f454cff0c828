"""Where to cut a score into values."""

import numpy as np

from ...tools.arrays import Floats

_PLACES = 200


def choose_cuts(scores: Floats, positions: Floats, gain: float) -> list[int]:
    """Cut whole scores into 3 to 10 ranges, none too rare to learn from, that best keep apart their `positions`.

    It is k-means in one dimension, solved exactly by dynamic programming. A cut is the highest score of its range.
    `gain` is what the uncut score is expected to be worth, in units of chi-squared.
    """
    # More values lose less of the gain, by the square of their number, and each costs about 1 to estimate.
    most = int(np.clip(round((6 * gain) ** (1 / 3)), 3, 10))
    levels, first, counts = np.unique(scores, return_index=True, return_counts=True)
    sizes, sums = np.r_[0, counts.cumsum()], np.r_[0, (counts * positions[first]).cumsum()]
    edges = np.unique(sizes.searchsorted(np.linspace(0, len(scores), _PLACES + 1)))
    size, total = sizes[edges] - sizes[edges, None], sums[edges] - sums[edges, None]
    fewest = np.clip(0.01 * len(scores), 15, 100)
    worth = np.where(size >= fewest, total**2 / np.maximum(size, 1), -np.inf)

    best = worth[0]
    paths: list[list[int]] = [[] for _ in edges]
    found: list[int] = []
    for _ in range(most - 1):
        options = best[:, None] + worth
        best, paths = options.max(axis=0), [[*paths[start], start] for start in options.argmax(axis=0)]
        if best[-1] > -np.inf:
            found = paths[-1]
    cuts = [int(levels[edges[edge] - 1] + levels[edges[edge]] - 1) // 2 for edge in found]
    if len(cuts) > 1:
        return cuts
    # A definition needs three values, even if the last is rare.
    commonest = int(levels[counts.argmax()])
    cut = cuts[0] if cuts else commonest - (levels[0] < commonest)
    return [int(cut), int(cut) + 1]
