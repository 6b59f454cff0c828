"""Racing: new definitions are labelled on a few rows, and only the promising ones on more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, TypeVar

import numpy as np

from ..arrays import Floats, Ints, Labels
from ..dataset import Dataset
from ..learning.learner import Learner
from .draw import Draw
from .heat import Heat, run_heat
from .plan import Plan
from .playoff import challengers

T = TypeVar("T")
Labeller: TypeAlias = Callable[[Sequence[T], Ints], Labels]
"""Gives the labels of some definitions on some rows, and buys those that it does not have."""


@dataclass(frozen=True)
class Finish:
    """How far a definition got."""

    rows: int
    """The size of the last rung that it was labelled on."""
    score: float
    dropped: str | None = None
    """Why it left the race. None if it joins the pool."""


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
        fields = self._plan.fields(len(entrants))
        # While seats are free, a lucky iteration's clear winners need not crowd each other out.
        most_real = fields[-1] + max(self._plan.seats - len(hall_of_fame), 0)
        for rung, keep in zip(self._plan.rungs, [*fields[1:], len(entrants)], strict=True):
            if not running:
                break
            heat = self._heat([entrants[each] for each in running], hall_of_fame, label, rung.rows)
            useless = heat.useless if rung is self._plan.rungs[0] and self._plan.races else {}
            order = [int(each) for each in np.argsort(-heat.scores, kind="stable") if each not in useless]
            through = order[:keep] + [each for each in order[keep:most_real] if heat.real[each]]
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
        field, seated = [*hall_of_fame, *(each for each, _ in others)], len(hall_of_fame)
        if not others or self._plan.playoff is None:
            return field
        reached = np.array([finish.rows for _, finish in others])
        promise = np.empty(len(field))
        if hall_of_fame:
            promise[:seated] = self._heat(hall_of_fame, [], label, self._plan.rungs[-1].rows).scores
        for rows in np.unique(reached).tolist():
            peers = seated + np.flatnonzero(reached == rows)
            heat = self._heat([field[each] for each in peers], hall_of_fame, label, rows)
            promise[peers] = heat.scores - heat.errors
            promise[peers[list(heat.useless)]] = -np.inf
        shared = label(field, self.sample(int(reached.min()))[0])
        entering = challengers(promise, shared, seated, max(self._plan.playoff.keep - seated, 0))
        return [*hall_of_fame, *(field[each] for each in entering)]

    def _heat(self, runners: Sequence[T], hall_of_fame: Sequence[T], label: Labeller[T], size: int) -> Heat:
        rows, data = self.sample(size)
        labels = label(runners, rows)
        famous = label(hall_of_fame, rows) if hall_of_fame else labels[:, :0]
        return run_heat(data, labels, famous, self._baseline_raw[rows])

    @cached_property
    def _baseline_raw(self) -> Floats:
        return self._learner.out_of_fold(self._data, np.zeros((len(self._data), 0), dtype=np.int8))

    @cached_property
    def _draw(self) -> Draw:
        return Draw(self._data, self._baseline_raw, self._seed)
