"""The stopping rule: which candidates are more than the best of many tries.

A candidate must first be credible: too good to be the luckiest of all that were tried (Bonferroni's bar), either
alone or beside the features chosen so far. A credible one is no dud, so after the first it only has to add something.
"""

from collections.abc import Collection

import numpy as np

from ..arrays import Floats
from .additive import Additive
from .pool import Pool
from .significance import Evidence

FALSE_STEP = 0.02
"""The chance that noise passes at one step of one selection. A search selects several times."""
FALSE_FOR_EACH = 0.015
"""The duds that may pass as credible, for each feature chosen: as with Benjamini and Hochberg, finds lower the bar."""
CROSSED_SHARE = 0.3
"""The part of each of those chances that is granted again to all the crossings together."""
ADDS_SOMETHING = 0.2
SURVEYED = 40


class StoppingRule:
    def __init__(self, pool: Pool, first_merits: Floats, tried: int, ordered: Collection[int]) -> None:
        self._pool, self._ordered = pool, ordered
        self._tried = max(tried, pool.labels.shape[1])
        self._leaders: list[int] = np.argsort(-first_merits, kind="stable")[:SURVEYED].tolist()
        self._evidence = Evidence(pool.data)
        self._alone: dict[int, float] = {}

    def credible(self, chosen: int) -> list[int]:
        """The leading terms that beat chance alone."""
        return [term for term in self._leaders if self._is_credible(term, chosen)]

    def admits(self, term: int, model: Additive, chosen: int) -> bool:
        """May the term join a model that has `chosen` features?"""
        if not chosen:
            return self._luck_alone(term) <= FALSE_STEP
        p = self._p_value(term, model)
        # It is the best of the credible ones, too, so the more of them there are for each seat, the more it must add.
        rivals = max(len(self.credible(chosen)) / (2 * (chosen + 1)), 1)
        if p * rivals > ADDS_SOMETHING:
            return False
        return p * self._tries(term) <= FALSE_STEP or self._is_credible(term, chosen)

    def _is_credible(self, term: int, chosen: int) -> bool:
        return self._luck_alone(term) <= FALSE_FOR_EACH * (chosen + 1)

    def _luck_alone(self, term: int) -> float:
        """How many of the tries would look this good by chance, with no feature chosen."""
        if term not in self._alone:
            self._alone[term] = self._p_value(term, self._pool.baseline) * self._tries(term)
        return self._alone[term]

    def _tries(self, term: int) -> float:
        crossed = term >= self._pool.labels.shape[1]
        return self._tried * (len(self._pool.contexts) / CROSSED_SHARE if crossed else 1)

    def _p_value(self, term: int, model: Additive) -> float:
        residuals = self._pool.without_echo(model, term).residuals
        cells, context = self._pool.cells(term), self._pool.context(term)
        return self._evidence.p_value(residuals, cells, context, ordered=term in self._ordered)
