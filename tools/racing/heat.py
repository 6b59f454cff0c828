"""Comparing some definitions on the rows of one rung, with the screen alone."""

from dataclasses import dataclass

import numpy as np

from ..arrays import MISSING, Floats, Labels, Mask
from ..dataset import Dataset
from ..selection.copies import Overlaps
from ..selection.histograms import constant
from ..selection.pool import Pool

ALONE = 0.25
"""The weight of a definition's gain over the baseline, which lets a better version of a chosen feature through."""
CLEARLY_REAL = 0.01
MOST_COMPARED = 100
"""Only the best columns are searched for copies, as the work grows with the square."""


@dataclass(frozen=True, eq=False)
class Heat:
    scores: Floats
    errors: Floats
    """The scores' standard errors."""
    real: Mask
    """Which clearly add to the hall of fame."""
    useless: dict[int, str]
    """The constants and the copies, each with its reason."""


def run_heat(data: Dataset, labels: Labels, famous: Labels, baseline_raw: Floats) -> Heat:
    """`famous` holds the hall of fame's labels."""
    pool = Pool(data, labels, baseline_raw)
    seats = {("chosen", seat): column.astype(np.int64) - MISSING for seat, column in enumerate(famous.T)}
    alone, beside = pool.screen(pool.baseline), pool.screen(pool.baseline.plus(seats).refitted())
    merits = (pool.merit(beside) + ALONE * pool.merit(alone)) / (1 + ALONE)
    scores, errors = pool.scores(merits), pool.scores(np.sqrt(2 * alone.chance + 4 * np.maximum(merits, 0)))
    return Heat(scores, errors, pool.by_column(beside.rough_p < CLEARLY_REAL) > 0, _useless(labels, famous, scores))


def _useless(labels: Labels, famous: Labels, scores: Floats) -> dict[int, str]:
    useless = dict.fromkeys(np.flatnonzero(constant(labels)).tolist(), "the same value for every text")
    count = labels.shape[1]
    overlaps = Overlaps(np.hstack([labels, famous]))
    best = np.argsort(-scores, kind="stable")[:MOST_COMPARED].tolist()
    for column in [*range(count, count + famous.shape[1]), *best]:
        if column not in useless:
            reason = "a copy of another definition" if column < count else "a copy of a chosen feature"
            for copy in np.flatnonzero(overlaps.copies(column)[:count]).tolist():
                if copy != column:
                    useless.setdefault(copy, reason)
    return useless
