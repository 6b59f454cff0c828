"""The holdout's gain, with its interval and what it lets one conclude."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel

from .arrays import Floats, Ints
from .dataset import Dataset
from .errors import InputError
from .seeds import generator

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
    units = np.unique(data.unit, return_inverse=True)[1]
    baseline, score = task.score(data, baseline_raw), task.score(data, raw)
    gain = task.gain(baseline, score)
    evidence = _evidence(data, units)
    if np.array_equal(baseline_raw, raw):
        margin, conclusive = 0.0, evidence >= ENOUGH_EVIDENCE
    else:
        gap = abs(task.gain(baseline, task.perfect_score(data)))
        margin = _margin(data, units, baseline_raw, raw, evidence, seed) if evidence > 1 else max(gap, abs(gain))
        conclusive = evidence >= FEWEST_UNITS and (gain > margin or gain + margin <= NOTABLE_SHARE * gap)
    return Holdout(
        metric=task.metric,
        baseline=baseline,
        score=score,
        gain=gain,
        low=gain - margin,
        high=gain + margin,
        rows=len(data),
        units=int(units.max()) + 1,
        conclusive=conclusive,
    )


def _evidence(data: Dataset, units: Ints) -> float:
    """How many equal units the rows are worth: fewer if their weights are uneven, or a class is rare."""
    mass = np.bincount(units, data.weight)
    informative = np.count_nonzero(np.bincount(units, data.task.informative(data) * data.weight))
    return min(float(mass.sum() ** 2 / (mass @ mass)), 4.0 * informative)


def _margin(data: Dataset, units: Ints, baseline_raw: Floats, raw: Floats, evidence: float, seed: int) -> float:
    """Half the interval, by a jackknife that leaves out one random block of units at a time.

    It needs a tenth of a bootstrap's scorings, and keeps its coverage better when the units are few or uneven.
    """
    from scipy.special import stdtrit

    count = int(min(units.max() + 1, np.clip(4_000_000 // len(data), 50, 200)))
    block = generator(seed, "interval").permutation(units.max() + 1)[units] % count
    data = replace(data, X=data.X[:, :0], categorical=())
    gains = []
    for left_out in range(count):
        kept = np.flatnonzero(block != left_out)
        rest = data.take(kept)
        gains.append(data.task.gain(data.task.score(rest, baseline_raw[kept]), data.task.score(rest, raw[kept])))
    freedom = max(min(count, evidence) - 1, 1)
    return float(stdtrit(freedom, 0.975) * np.sqrt((count - 1) * np.var(gains)))
