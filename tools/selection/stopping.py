"""The stopping rule: which candidates are more than the best of many tries.

A candidate must first be credible: too good to be the luckiest of all that were tried. The first feature clears
Bonferroni's bar. Once one has, the pool is known to hold signal, and the bar falls with the number of real candidates
as Benjamini and Hochberg's does. A credible candidate is no dud, so it only has to add something to those chosen.
"""

from functools import cached_property

import numpy as np

from ..arrays import Floats
from .additive import Additive
from .pool import Pool
from .significance import Evidence

FALSE_SEARCHES = 0.025
"""The chance that noise passes as a first feature, in one selection. A search looks several times."""
FALSE_FEATURES = 0.05
CROSSED_SHARE = 0.3
"""The part of each of those chances that is granted again to all the crossings together."""
ADDS_SOMETHING = 0.2
SURVEYED = 40


class StoppingRule:
    def __init__(self, pool: Pool, first_merits: Floats, tried: int) -> None:
        self._pool = pool
        self._tried = max(tried, pool.labels.shape[1])
        self._leaders = np.argsort(-first_merits, kind="stable")[:SURVEYED].tolist()
        self._evidence = Evidence(pool.data)
        self._alone: dict[int, float] = {}

    @cached_property
    def credible(self) -> list[int]:
        """The leading terms that beat chance with no other feature chosen."""
        odds = sorted((self._luck_alone(term), term) for term in self._leaders)
        count = max((rank for rank, (luck, _) in enumerate(odds, 1) if luck <= FALSE_FEATURES * rank), default=0)
        return [term for _, term in odds[:count]]

    def admits(self, term: int, model: Additive, chosen: int) -> bool:
        """May the term join a model that has `chosen` features?"""
        if not chosen:
            return self._luck_alone(term) <= FALSE_SEARCHES
        p = self._p_value(term, model)
        real = max(len(set(self._pool.column[self.credible])), chosen + 1)
        if p > ADDS_SOMETHING * min(1, (chosen + 1) / real * 2):
            return False
        return p * self._tries(term) <= FALSE_FEATURES * (chosen + 1) or self._luck_alone(term) <= FALSE_FEATURES * real

    def _luck_alone(self, term: int) -> float:
        """How many of the tries would look this good by chance."""
        if term not in self._alone:
            self._alone[term] = self._p_value(term, self._pool.baseline) * self._tries(term)
        return self._alone[term]

    def _tries(self, term: int) -> float:
        crossed = term >= self._pool.labels.shape[1]
        return self._tried * (len(self._pool.contexts) / CROSSED_SHARE if crossed else 1)

    def _p_value(self, term: int, model: Additive) -> float:
        return self._evidence.p_value(model.residuals, self._pool.cells(term), self._pool.context(term))
