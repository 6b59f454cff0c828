"""Greedy forward selection on the additive model, and a pass that lets a better feature take each seat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

import numpy as np

from ..arrays import Floats, Ints, Mask
from .additive import Additive
from .copies import Overlaps
from .pool import Pool
from .residuals import sums
from .screen import screen
from .stopping import StoppingRule

Terms: TypeAlias = tuple[int, ...]
Ranker: TypeAlias = Callable[[Additive, Sequence[int]], Floats]
"""Given the model and its terms, each term's merit. One that is out of the running has minus infinity."""

EXAMINED = 6
"""How many of the best terms, and of the best credible ones, the stopping rule sees at each step."""
REFITTED = 3
EQUAL = 0.97
"""A gain this close to the best is as good."""


@dataclass(frozen=True, eq=False)
class Path:
    """A set of terms in the order chosen."""

    model: Additive
    terms: Terms = ()


@dataclass(frozen=True, eq=False)
class Forward:
    pool: Pool
    rule: StoppingRule
    overlaps: Overlaps
    max_features: int
    costs: Floats
    budget: float
    refitted: int = REFITTED
    """How many admitted terms are fitted in full at each step. With 1 the ranker's order stands."""
    contenders: set[int] = field(default_factory=set)
    """The terms that have come near the top at some step."""

    def grow(self, rank: Ranker, *, thrifty: bool = False) -> Path:
        """Add the best term until none is admitted. If `thrifty`, best means for its cost."""
        path = Path(self.pool.baseline)
        while len(path.terms) < self.max_features and (longer := self._step(path, rank, thrifty=thrifty)):
            path = longer
        return path

    def reseat(self, path: Path) -> Path:
        """Open each seat again, given the other features. An early choice that they have made needless loses it."""
        if len(path.terms) < 2:
            return path
        rank = self.among(sorted(self.contenders | set(path.terms)))
        for term in path.terms:
            seat = path.terms.index(term)
            rest = Path(path.model.minus(term), path.terms[:seat] + path.terms[seat + 1 :])
            if (filled := self._step(rest, rank, incumbent=term)) is None:
                path = rest if rest.terms else path
            elif filled.terms[-1] != term:
                path = Path(filled.model, (*rest.terms[:seat], filled.terms[-1], *rest.terms[seat:]))
        return path

    def replay(self, terms: Terms) -> tuple[Floats, Floats]:
        """The fall in loss as each term joins those before it: on these rows, and as expected on new ones."""
        model, falls, gains = self.pool.baseline, [], []
        for term in terms:
            before, model = model, model.plus({term: self.pool.cells(term)})
            falls.append(before.loss - model.loss)
            gains.append(self._gain(before, model, term))
        return np.array(falls), np.array(gains)

    def among(self, terms: Sequence[int] | Ints) -> Ranker:
        """The screen over some of the terms."""
        positions, histograms = np.asarray(terms), self.pool.histograms(terms)

        def rank(model: Additive, _: Sequence[int]) -> Floats:
            merits = np.full(len(self.pool.column), -np.inf)
            merits[positions] = self.pool.merit(screen(histograms, model.residuals), positions)
            return merits

        return rank

    def affordable(self, columns: Sequence[int] | Ints) -> Mask:
        """The columns whose cost fits beside these."""
        return np.asarray(self.costs <= self.budget * (1 + 1e-9) - self.costs[list(columns)].sum())

    def _step(self, path: Path, rank: Ranker, *, thrifty: bool = False, incumbent: int | None = None) -> Path | None:
        cost = self.costs[self.pool.column]
        price = cost + self.budget / 1000 + np.finfo(float).tiny ** 0.5 if thrifty else np.ones(len(cost))
        merits = np.where(self._open(path)[self.pool.column], rank(path.model, path.terms), -np.inf)
        if not (shortlist := self._shortlist(path, merits / price, incumbent)):
            return None
        models = {term: path.model.plus({term: self.pool.cells(term)}) for term in shortlist}
        gains = {term: self._gain(path.model, models[term], term) / price[term] for term in shortlist}
        best = max(gains.values())
        equals = [term for term in shortlist if gains[term] >= best - abs(best) * (1 - EQUAL)]
        term = min(equals, key=lambda term: (cost[term], term != incumbent, -gains[term]))
        return Path(models[term], (*path.terms, term))

    def _open(self, path: Path) -> Mask:
        columns = self.pool.column[list(path.terms)]
        free = self.affordable(columns)
        for column in columns.tolist():
            free &= ~self.overlaps.near_copies(column)
            free[column] = False
        return free

    def _shortlist(self, path: Path, merits: Floats, incumbent: int | None) -> list[int]:
        """The best terms that the stopping rule admits, the cheapest that is as good, and the incumbent."""

        def admitted(term: int) -> bool:
            return self.rule.admits(term, path.model, len(path.terms))

        order = np.argsort(-merits, kind="stable")[: np.isfinite(merits).sum()]
        self.contenders.update(order[:EXAMINED].tolist())
        credible = order[np.isin(order, self.rule.credible(len(path.terms)))] if path.terms else order[EXAMINED:]
        examined = dict.fromkeys([*order[:EXAMINED].tolist(), *credible[:EXAMINED].tolist()])
        shortlist = list(islice(filter(admitted, examined), self.refitted))
        others = [] if incumbent is None else [incumbent]
        if shortlist and len(equals := order[merits[order] >= EQUAL * merits[shortlist[0]]]):
            others.append(int(equals[self.costs[self.pool.column[equals]].argmin()]))
        return shortlist + [term for term in dict.fromkeys(others) if term not in shortlist and admitted(term)]

    def _gain(self, before: Additive, after: Additive, term: int) -> float:
        """The fall in loss, less what the term's effects will lose on new rows."""
        mass, cells = before.residuals.mass, after.cells[term]
        masses = sums(cells, mass)
        freedom = (masses * (1 - masses / mass.sum(axis=0)) / (masses + before.ridge)).sum(axis=0)
        return before.loss - after.loss - float(freedom @ before.residuals.noise)
