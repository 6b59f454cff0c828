"""How many texts each round of a race labels, and how many definitions it lets through."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from ..dataset import Dataset
from ..settings import Settings

RUNGS = (1200, 2800, 6000, 14_000)
KEPT = (28 / 90, 10 / 90, 3 / 90)
"""The share of an iteration's proposals that leaves each rung but the last."""
LENIENCE = 1.4
"""A small table keeps more, since a feature that is only just provable on all its rows barely shows on a fifth."""
PLAYOFF = 36_000
PLAYOFF_SHARE = 0.12
"""A play-off on few rows takes in more entrants, up to this share of what the iterations buy."""
FEWEST_TEXTS = 1500
FEWEST_LABELS = 500_000
"""Below either of these, a race risks more than it saves."""
LOWEST_RUNG = 100
LOWEST_TOP = 400


class Rung(BaseModel, frozen=True):
    rows: int
    """Distinct texts. Rows that share a text come with it."""
    keep: int
    """How many definitions go on. All that reach the top rung join the pool; a play-off takes in this many."""


class Plan(BaseModel, frozen=True):
    rungs: list[Rung]
    playoff: Rung | None = None
    proposals: int
    """The entrants of a full iteration, which `keep` assumes."""
    seats: int
    """The size of the hall of fame."""

    @property
    def races(self) -> bool:
        return len(self.rungs) > 1

    def fields(self, entrants: int) -> list[int]:
        """How many definitions each rung labels. What a small field saves goes on keeping more of it."""

        def widened(factor: float) -> list[int]:
            return [entrants, *(min(entrants, int(rung.keep * factor)) for rung in self.rungs[:-1])]

        def price(sizes: list[int]) -> int:
            return _count(list(zip(self._steps(), sizes, strict=True)))

        if entrants >= self.proposals:
            return widened(entrants / self.proposals)
        allowance = price(self.fields(self.proposals))
        return max(sizes for sizes in map(widened, np.arange(1, self.proposals + 1, 0.25)) if price(sizes) <= allowance)

    def purchases(self, proposals: int) -> list[tuple[int, int]]:
        """What one iteration labels, as further texts and definitions for each rung."""
        return list(zip(self._steps(), self.fields(proposals), strict=True))

    def closing(self, max_features: int, total_rows: int) -> list[tuple[int, int]]:
        """The same for the play-off, and for labelling the rest of `total_rows` texts with the chosen features."""
        bought, purchases = self.rungs[-1].rows, []
        if self.playoff:
            # The entrants from outside the hall of fame may have left at the first rung, and have to catch up.
            purchases.append((bought - self.rungs[0].rows, self.playoff.keep - self.seats))
            purchases.append((self.playoff.rows - bought, self.playoff.keep))
            bought = self.playoff.rows
        purchases.append((total_rows - bought, max_features))
        return [(rows, definitions) for rows, definitions in purchases if rows > 0]

    def _steps(self) -> list[int]:
        return [high - low for low, high in pairwise([0, *(rung.rows for rung in self.rungs)])]


def plan_race(data: Dataset, settings: Settings, affordable_labels: int | None = None) -> Plan:
    """Fit the rungs to the table, and shrink them until the iterations and the play-off are affordable."""
    texts = len(np.unique(data.text))
    labels = texts * settings.iterations * settings.proposals
    limit = np.inf if affordable_labels is None else affordable_labels
    if not settings.racing or (labels <= limit and (texts < FEWEST_TEXTS or labels < FEWEST_LABELS)):
        everything = Rung(rows=texts, keep=settings.proposals)
        return Plan(rungs=[everything], proposals=settings.proposals, seats=settings.max_features)
    scale = 1.0
    while True:
        plan = _scaled(texts, settings, scale)
        purchases = settings.iterations * plan.purchases(settings.proposals) + plan.closing(0, 0)
        if _count(purchases) <= limit or plan.rungs[-1].rows <= LOWEST_TOP:
            return plan
        scale *= 0.95


def _scaled(texts: int, settings: Settings, scale: float) -> Plan:
    # A rung just short of the whole table would save little, and leave the last rows to a play-off for nothing.
    top = texts if texts < 1.25 * RUNGS[-1] else RUNGS[-1]
    squeeze = min(1, top / 5 / RUNGS[0])
    lower = [rows * squeeze for rows in RUNGS[:-1] if rows * squeeze < 0.6 * top]
    top = min(texts, max(round(top * scale), LOWEST_TOP))
    sizes = sorted({size for rows in lower if (size := max(round(rows * scale), LOWEST_RUNG)) < top})

    # A short search must still bring enough definitions to the top to fill the hall of fame.
    least = min(-(-2 * settings.max_features // settings.iterations), settings.proposals)
    proposals = settings.proposals * (LENIENCE if top == texts else 1)
    keeps = [max(round(share * proposals), least) for share in KEPT[: len(sizes)]]
    rungs = [Rung(rows=rows, keep=keep) for rows, keep in zip(sizes, keeps, strict=True)]
    rungs.append(Rung(rows=top, keep=keeps[-1] if keeps else settings.proposals))
    plan = Plan(rungs=rungs, proposals=settings.proposals, seats=settings.max_features)
    if not plan.races:
        return plan
    rows = max(min(texts, round(PLAYOFF * scale)), top)
    spare = PLAYOFF_SHARE * settings.iterations * _count(plan.purchases(settings.proposals))
    return plan.model_copy(update={"playoff": Rung(rows=rows, keep=max(2 * plan.seats, int(spare / rows)))})


def _count(purchases: list[tuple[int, int]]) -> int:
    return sum(rows * definitions for rows, definitions in purchases)
