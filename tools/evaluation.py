"""The holdout's gain, with its interval and what it lets one conclude."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from .arrays import Floats, Ints
from .dataset import Dataset
from .errors import InputError
from .seeds import generator
from .splits import renumbered

Verdict = Literal["helped", "hurt", "nothing", "too_few_rows"]

NOTABLE_SHARE = 0.05
"""A gain matters if it closes this share of the gap between the baseline and a perfect score."""
ENOUGH_EVIDENCE = 250
"""With this many units, a feature that explains a twentieth of what is left shows at about two standard errors."""
FEWEST_UNITS = 10
"""Below this, an interval cannot be trusted."""


class Holdout(BaseModel, frozen=True):
    """How the model with the text's features compares with the baseline, on rows that neither was fitted on."""

    metric: str
    baseline: float
    score: float
    gain: float
    """Above zero is better, whichever way the metric runs."""
    low: float
    high: float
    """`low` and `high` bound the gain's 95% interval."""
    rows: int
    units: int
    """The independent pieces of evidence among the rows: groups, or distinct texts."""
    conclusive: bool = True
    """Whether these rows show a gain, or rule out one that matters."""

    @property
    def verdict(self) -> Verdict:
        if not self.conclusive:
            return "too_few_rows"
        if self.low > 0:
            return "helped"
        if self.high < 0:
            return "hurt"
        return "nothing"


def compare_scores(data: Dataset, baseline_raw: Floats, raw: Floats, seed: int) -> Holdout:
    """Score two models on the same rows, with a paired interval that treats each unit as one piece of evidence."""
    if not data.weight.any():
        raise InputError("No row of the holdout has a weight above 0, so nothing can be scored on it.")
    task = data.task
    units = renumbered(data.unit)
    baseline, score = task.score(data, baseline_raw), task.score(data, raw)
    gain = task.gain(baseline, score)
    evidence = _evidence(data, units)
    if np.array_equal(baseline_raw, raw):
        below, above, conclusive = 0.0, 0.0, evidence >= ENOUGH_EVIDENCE
    else:
        gap = abs(task.gain(baseline, task.perfect_score(data)))
        below = above = max(gap, abs(gain))
        if evidence > 1:
            below, above = _margins(_jackknife(data, units, baseline_raw, raw, seed), evidence)
        conclusive = evidence >= FEWEST_UNITS and (gain > below or gain + above <= NOTABLE_SHARE * gap)
    return Holdout(
        metric=task.metric,
        baseline=baseline,
        score=score,
        gain=gain,
        low=gain - below,
        high=gain + above,
        rows=len(data),
        units=int(units.max()) + 1,
        conclusive=conclusive,
    )


def _evidence(data: Dataset, units: Ints) -> float:
    """How many equal units the rows are worth: fewer if their weights are uneven, or a class is rare."""
    mass = np.bincount(units, data.weight)
    informative = np.count_nonzero(np.bincount(units, data.task.informative(data) * data.weight))
    return min(float(mass.sum() ** 2 / (mass @ mass)), 4.0 * informative)


def _jackknife(data: Dataset, units: Ints, baseline_raw: Floats, raw: Floats, seed: int) -> Floats:
    """The gain without each of some random blocks of units.

    It needs a tenth of a bootstrap's scorings, and keeps its coverage better when the units are few or uneven.
    """
    count = int(min(units.max() + 1, np.clip(4_000_000 // len(data), 50, 200)))
    block = generator(seed, "interval").permutation(units.max() + 1)[units] % count
    data = replace(data, X=data.X[:, :0], categorical=())
    gains = []
    for left_out in range(count):
        kept = np.flatnonzero(block != left_out)
        rest = data.take(kept)
        gains.append(data.task.gain(data.task.score(rest, baseline_raw[kept]), data.task.score(rest, raw[kept])))
    return np.array(gains)


def _margins(gains: Floats, evidence: float) -> tuple[float, float]:
    """How far the interval reaches below and above the gain: Student's t, and further on the side of a long tail.

    Where a few units carry most of the gain, a holdout that lacks them shows both a small gain and a small spread.
    """
    from scipy.special import stdtrit

    count, influences = len(gains), gains.mean() - gains
    if not (spread := float(influences.std())):
        return 0.0, 0.0
    t = float(stdtrit(max(min(count, evidence) - 1, 1), 0.975))
    # Three times Johnson's correction, because the holdouts that need it most also understate their skew.
    tail = float(np.mean((influences / spread) ** 3)) * (2 * t**2 + 1) / (2 * count**0.5)
    error = spread * (count - 1) ** 0.5
    # A tail of either sign shows that some units weigh much, and those that are missing mostly go the gain's way.
    below, above = (max(-tail, 0), abs(tail)) if gains.mean() >= 0 else (abs(tail), max(tail, 0))
    return (t + below) * error, (t + above) * error
