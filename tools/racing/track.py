"""Racing: new definitions are labelled on a few rows, and only the promising ones on more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np

from ..arrays import MISSING, Floats, Ints, Labels, Mask
from ..dataset import Dataset
from ..learning.learner import Learner
from ..selection.copies import Overlaps
from ..selection.histograms import constant
from ..selection.pool import Pool
from .draw import Draw
from .plan import Plan

T = TypeVar("T")
Labeller: TypeAlias = Callable[[Sequence[T], Ints], Labels]
"""Gives the labels of some definitions on some rows, and buys those that it does not have."""

ALONE = 0.25
"""The weight of a definition's gain over the baseline, which lets a better version of a chosen feature through."""
CLEARLY_REAL = 0.01
KIN = 0.05
VOUCHED = 0.5
"""The part of a definition's gain that counts for another that agrees with it fully."""
MOST_COMPARED = 100
"""Only the best columns are searched for copies, as the work grows with the square."""


@dataclass(frozen=True)
class Finish:
    """How far a definition got."""

    rows: int
    """The size of the last rung that it was labelled on."""
    score: float
    dropped: str | None = None
    """Why it left the race. None if it joins the pool."""


@dataclass(frozen=True, eq=False)
class _Heat:
    """Some definitions, compared on one rung."""

    scores: Floats
    errors: Floats
    """The scores' standard errors."""
    real: Mask
    """Which clearly add to the hall of fame."""
    useless: dict[int, str]


class Track:
    """Everything here follows from the data, the seed and the labels, so a call that was cut short can be repeated."""

    def __init__(self, data: Dataset, learner: Learner, plan: Plan, seed: int) -> None:
        self._data, self._learner, self._plan, self._seed = data, learner, plan, seed
        self._texts = len(np.unique(data.text))

    def sample(self, rows: int) -> tuple[Ints, Dataset]:
        """The positions of a rung's rows, and those rows weighted to stand for the whole table."""
        if rows >= self._texts:
            return np.arange(len(self._data)), self._data
        return self._draw.sample(rows)

    def race(self, entrants: Sequence[T], hall_of_fame: Sequence[T], label: Labeller[T]) -> list[Finish]:
        """One finish for each entrant."""
        finishes: dict[int, Finish] = {}
        running = list(range(len(entrants)))
        places = [*self._plan.fields(len(entrants))[1:], len(entrants)]
        free_seats = max(self._plan.seats - len(hall_of_fame), 0)
        for rung, keep in zip(self._plan.rungs, places, strict=True):
            if not running:
                break
            heat = self._heat([entrants[each] for each in running], hall_of_fame, label, rung.rows)
            useless = heat.useless if rung is self._plan.rungs[0] and self._plan.races else {}
            order = [int(each) for each in np.argsort(-heat.scores, kind="stable") if each not in useless]
            # While seats are free, a lucky iteration's clear winners need not crowd each other out.
            through = order[:keep] + [each for each in order[keep : places[-2:][0] + free_seats] if heat.real[each]]
            for position, entrant in enumerate(running):
                dropped = None if position in through else useless.get(position, f"outrun on {rung.rows:,} texts")
                finishes[entrant] = Finish(rung.rows, float(heat.scores[position]), dropped)
            running = [running[position] for position in sorted(through)]
        return [finishes[entrant] for entrant in range(len(entrants))]

    def playoff_entrants(
        self, tested: Sequence[T], finishes: Sequence[Finish], hall_of_fame: Sequence[T], label: Labeller[T]
    ) -> list[T]:
        """The hall of fame, and the definitions most likely to improve it, judged again on the labels they have."""
        others = [(each, finish) for each, finish in zip(tested, finishes, strict=True) if each not in hall_of_fame]
        if not others or self._plan.playoff is None:
            return [*hall_of_fame, *(each for each, _ in others)]
        field = [*hall_of_fame, *(each for each, _ in others)]
        reached = np.array([0] * len(hall_of_fame) + [finish.rows for _, finish in others])
        promise = np.empty(len(field))
        if hall_of_fame:
            promise[reached == 0] = self._heat(hall_of_fame, [], label, self._plan.rungs[-1].rows).scores
        rungs = sorted({finish.rows for _, finish in others})
        for rows in rungs:
            peers = np.flatnonzero(reached == rows)
            heat = self._heat([field[each] for each in peers], hall_of_fame, label, rows)
            promise[peers] = heat.scores - heat.errors
            promise[peers[list(heat.useless)]] = -np.inf

        def best() -> list[int]:
            order = np.argsort(-promise, kind="stable")
            return [*range(len(hall_of_fame)), *order[(reached[order] > 0) & np.isfinite(promise[order])]][:places]

        # A sharper version of a good definition is easily outrun by luck on a low rung. But how well the two agree
        # shows on a few rows, with none of the target's noise, so each good definition vouches for its closest kin.
        places = max(self._plan.playoff.keep, len(hall_of_fame))
        labels = label(field, self.sample(rungs[0])[0])
        overlaps = Overlaps(labels)
        eligible = (reached > 0) & np.isfinite(promise)
        for sponsor in best():
            kinship = np.where(
                eligible & (np.arange(len(field)) != sponsor), overlaps.explaining(labels[:, sponsor]), 0
            )
            if kinship[kin := kinship.argmax()] > KIN:
                promise[kin] = max(promise[kin], VOUCHED * kinship[kin] * promise[sponsor])
        return [field[each] for each in best()]

    def _heat(self, runners: Sequence[T], hall_of_fame: Sequence[T], label: Labeller[T], size: int) -> _Heat:
        rows, data = self.sample(size)
        labels = label(runners, rows)
        famous = label(hall_of_fame, rows) if hall_of_fame else labels[:, :0]
        pool = Pool(data, labels, self._baseline_raw[rows])
        model = pool.baseline.plus(
            {f"chosen {seat}": column.astype(np.int64) - MISSING for seat, column in enumerate(famous.T)}
        )
        alone, beside = pool.screen(pool.baseline), pool.screen(model.refitted())
        merits = (pool.merit(beside) + ALONE * pool.merit(alone)) / (1 + ALONE)
        errors = pool.scores(np.sqrt(2 * alone.chance + 4 * np.maximum(merits, 0)))
        scores = pool.scores(merits)
        return _Heat(scores, errors, pool.by_column(-beside.rough_p) > -CLEARLY_REAL, _useless(labels, famous, scores))

    @cached_property
    def _baseline_raw(self) -> Floats:
        return self._learner.out_of_fold(self._data, np.zeros((len(self._data), 0), dtype=np.int8))

    @cached_property
    def _draw(self) -> Draw:
        return Draw(self._data, self._baseline_raw, self._seed)


def _useless(labels: Labels, famous: Labels, scores: Floats) -> dict[int, str]:
    """The columns that are constant, or copies of a chosen feature or of a better column."""
    useless = dict.fromkeys(np.flatnonzero(constant(labels)).tolist(), "the same value for every text")
    count = labels.shape[1]
    overlaps = Overlaps(np.hstack([labels, famous]))
    for column in [
        *range(count, count + famous.shape[1]),
        *np.argsort(-scores, kind="stable")[:MOST_COMPARED].tolist(),
    ]:
        if column not in useless:
            reason = "a copy of another definition" if column < count else "a copy of a chosen feature"
            for copy in np.flatnonzero(overlaps.copies(column)[:count]).tolist():
                if copy != column:
                    useless.setdefault(copy, reason)
    return useless
