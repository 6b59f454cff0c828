"""A search that fits its cap. Estimates steer the plan; the ledger only stops a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np

from ..agents.architect import architect_usage
from ..memory.rows import Rows
from ..tools.arrays import Floats
from ..tools.dataset import Dataset
from ..tools.definitions import FeatureDefinition
from ..tools.extraction.agreement import REPEATED_ROWS
from ..tools.llm.billing import Bill, total
from ..tools.racing.plan import LOWEST_TOP, Plan, Rung, plan_race
from ..tools.settings import Settings
from .estimate import Estimate, seconds
from .pricing import Payees, Prices, Purchases, count_labels, times

FINISHING_SHARE = 0.35
"""What the final labelling may take of a cap that the search needs too. Past it, a sample is labelled."""
CHECKING_SHARE = 0.1
"""The packing is checked, and the self-agreement is budgeted for, only if that takes less of the cap than this."""
MARGIN = 1.15
"""How much more than its estimate is kept back for finishing."""
SLACK = 1.05
"""A plan that is cut down leaves this much room for its estimate to be wrong."""
FEWEST_FINAL_TEXTS = 300
FEWEST_PROPOSALS = 3
TEXTS_A_ROOT = 190
"""The more candidates, the more texts it takes to tell the best from luck: this many for each root of their number."""
PLAYOFF_A_TOP = 2.5


@dataclass(frozen=True, eq=False)
class Budget:
    """A search of some size, and what it costs."""

    prices: Prices
    settings: Settings
    """With the iterations and proposals that are paid for."""
    plan: Plan
    search_texts: int
    holdout_texts: int
    """How many distinct texts on each side get the chosen features."""
    sampled: bool = False
    """Whether the cap keeps those to a sample."""
    cut: bool = False
    """Whether the cap made the plan smaller than the settings ask for."""

    @property
    def cap(self) -> Floats:
        return np.array([self.settings.budget_usd, self.settings.budget_tokens], dtype=float)

    @property
    def entrants(self) -> int:
        """The definitions that an iteration labels, besides the user's own."""
        return self.settings.proposals * self.prices.payees.proposers

    @property
    def candidates(self) -> int:
        return self.entrants * self.settings.iterations + len(self.prices.payees.given)

    @property
    def seats(self) -> int:
        return min(self.settings.max_features, self.candidates)

    @cached_property
    def checking(self) -> Bill:
        usage = self.prices.meter.checking(self.entrants + len(self.prices.payees.given))
        return usage if self._is_small(self.prices.extracting(usage)) else Bill()

    @cached_property
    def racing(self) -> Purchases:
        first = self.entrants + len(self.prices.payees.given)
        fields = [first, *[self.entrants] * (self.settings.iterations - 1)]
        purchases = {field: self.plan.purchases(field) if field else [] for field in set(fields)}
        return [purchase for field in fields for purchase in purchases[field]]

    @cached_property
    def closing(self) -> Purchases:
        closing = [*self.plan.closing(self.seats, self.search_texts), (self.holdout_texts, self.seats)]
        repeated = [(min(self.search_texts, REPEATED_ROWS), self.seats)]
        closing += repeated if self.prices.payees.extractor and self._is_small(self.prices.labelling(repeated)) else []
        return [(texts, min(definitions, self.candidates)) for texts, definitions in closing]

    @cached_property
    def an_iteration(self) -> Floats:
        labelling = self.prices.labelling(self.plan.purchases(self.entrants) if self.entrants else [])
        return labelling + self.prices.proposing(architect_usage(self.settings))

    @cached_property
    def searching(self) -> Floats:
        proposing = self.settings.iterations * self.prices.proposing(architect_usage(self.settings))
        return proposing + self.prices.labelling(self.racing) + self.prices.extracting(self.checking)

    @cached_property
    def finishing(self) -> Floats:
        return self.prices.labelling(self.closing)

    @property
    def kept_back(self) -> Floats:
        """What the iterations may not touch."""
        return MARGIN * self.finishing + self.prices.holding_labels(self.seats)

    @property
    def kept_for_holdout(self) -> Floats:
        """A model can be fitted on the rows that the race labelled, but not judged on them."""
        holdout = self.prices.labelling([(self.holdout_texts, self.seats)])
        return MARGIN * holdout + self.prices.holding_labels(self.seats)

    @cached_property
    def share(self) -> float:
        """How many times the cap pays for this search, with room for the hold on its last request."""
        proposing = self.prices.holding_proposals(self.settings) - self.an_iteration
        holding = np.maximum(self.prices.holding_labels(self.entrants or self.candidates), proposing)
        return times(self.cap, self.searching + holding + self.kept_back)

    def _is_small(self, cost: Floats) -> bool:
        return times(CHECKING_SHARE * self.cap, cost) >= 1


class Planner:
    """Shares out the cap for a search on the `scoring` rows of a table."""

    def __init__(
        self,
        rows: Rows,
        scoring: Dataset,
        sample: Sequence[str],
        settings: Settings,
        payees: Payees,
        like: Sequence[FeatureDefinition] = (),
    ) -> None:
        self._scoring, self._settings, self._payees = scoring, settings, payees
        self._prices = Prices(sample, settings, payees, like or payees.given)
        self._searched = len(np.unique(rows.search.text))
        self._held_out = len(np.unique(rows.data.text[rows.held_out]))
        self._unseen = len(rows.texts) - self._searched

    @cached_property
    def whole(self) -> Budget:
        """The search that the settings ask for."""
        settings, payees = self._settings, self._payees
        if not payees.proposers:
            # Only the user's own definitions need labels, and they come in one go.
            settings = settings.model_copy(update={"iterations": 1, "proposals": max(len(payees.given), 1)})
        labelled = payees.extracts and bool(payees.proposers or payees.given)
        plan = plan_race(self._scoring, settings.model_copy(update={"racing": settings.racing and labelled}))
        return Budget(self._prices, settings, plan, self._searched, self._unseen)

    def afford(self) -> Budget:
        """The largest search that the cap pays for. If it pays for none, the whole one, with a `share` below 1."""
        if self.whole.share >= 1:
            return self.whole
        sampled = self._sampled(self.whole)
        if sampled.share >= 1:
            return sampled
        smaller = (self._on_fewer_texts(settings) for settings in self._fewer_candidates())
        return next(filter(None, smaller), self.whole)

    def follow(self, plan: Plan, cut: bool) -> Budget:
        """The budget of a search whose plan is fixed."""
        settings = self.whole.settings
        if cut:
            settings = settings.model_copy(update={"proposals": min(plan.proposals, settings.proposals)})
        budget = replace(self.whole, settings=settings, plan=plan, cut=cut)
        return budget if budget.share >= 1 and not cut else self._sampled(budget)

    def estimate(self, budget: Budget) -> Estimate:
        """For as many of the budget's iterations as the cap affords."""
        payees, whole = self._payees, self.whole
        while budget.share < 1 and budget.settings.iterations > 1:
            fewer = budget.settings.model_copy(update={"iterations": budget.settings.iterations - 1})
            budget = replace(budget, settings=fewer)
        runs = budget.share >= 1
        purchases = budget.racing + budget.closing if runs and payees.extracts else []
        extracting = total([self._prices.meter.usage(purchases), *[budget.checking] * runs])
        asked = runs * budget.settings.iterations * len(payees.architects)
        proposing = total([architect_usage(budget.settings)] * asked)
        usage = total([extracting, proposing])
        searching, finishing = runs * budget.searching, runs * budget.finishing
        uncapped = whole.searching + whole.finishing
        roles = [*(("Architect", each) for each in payees.architects), ("Extractor", payees.extractor)]
        return Estimate(
            models=[f"{role}: {each.name}{f' at {each.url}' if each.url else ''}" for role, each in roles if each],
            labels=count_labels(purchases),
            requests=usage.requests,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            usd=searching[0] + finishing[0],
            searching_usd=searching[0],
            finishing_usd=finishing[0],
            unpriced_tokens=int(searching[1] + finishing[1]),
            hours=(seconds(extracting) / self._settings.concurrency + seconds(proposing)) / 3600,
            iterations=runs * (budget.settings if payees.proposers else self._settings).iterations,
            wanted_iterations=self._settings.iterations,
            cuts=list(self._cuts(budget)) if runs else [],
            budget_usd=self._settings.budget_usd,
            budget_tokens=self._settings.budget_tokens,
            uncapped_usd=uncapped[0],
            uncapped_tokens=int(uncapped[1]),
        )

    def _cuts(self, budget: Budget) -> Iterator[str]:
        if budget.settings.proposals < self.whole.settings.proposals:
            yield f"{budget.settings.proposals} proposals in each"
        top, whole_top = (each.plan.rungs[-1].rows for each in (budget, self.whole))
        if budget.cut and top < whole_top:
            yield f"candidates judged on {top:,} texts instead of {whole_top:,}"
        if budget.search_texts < self._searched:
            yield f"the chosen features on {budget.search_texts + budget.holdout_texts:,} texts"

    def _sampled(self, budget: Budget) -> Budget:
        """Label as much of the table at the end as the search leaves money for, or as a fair share of the cap buys."""
        texts = self._searched + self._unseen
        left = budget.cap - self.whole.searching - MARGIN * self._prices.labelling(self.whole.plan.closing(0, 0))
        allowed = np.maximum(FINISHING_SHARE * budget.cap, left / MARGIN)
        share = times(allowed, MARGIN * self._prices.labelling([(texts, budget.seats)]))
        if share >= 1:
            return budget
        afforded = max(int(share * texts), FEWEST_FINAL_TEXTS)
        holdout = min(self._held_out, afforded // 2)
        raced = (budget.plan.playoff or budget.plan.rungs[-1]).rows
        search = min(self._searched, max(afforded - holdout, raced))
        return replace(budget, holdout_texts=holdout, search_texts=search, sampled=True)

    def _fewer_candidates(self) -> Iterator[Settings]:
        """Ever smaller searches: fewer iterations, and then one iteration of fewer proposals."""
        settings = self.whole.settings
        iterations, proposals = settings.iterations, settings.proposals
        while True:
            yield settings.model_copy(update={"iterations": iterations, "proposals": proposals})
            if iterations > 1:
                iterations = int(0.9 * iterations)
            elif proposals > FEWEST_PROPOSALS and self._payees.proposers:
                proposals = max(int(0.8 * proposals), FEWEST_PROPOSALS)
            else:
                return

    def _on_fewer_texts(self, settings: Settings) -> Budget | None:
        """Shrink the rungs until the search fits, unless they get too small to judge so many candidates."""
        candidates = replace(self.whole, settings=settings).candidates
        enough = TEXTS_A_ROOT * sqrt(candidates) if settings.proposals > FEWEST_PROPOSALS else 0
        size = 1.0
        while True:
            plan = self._plan_within(settings, size, candidates)
            top = plan.rungs[-1].rows
            if top < min(enough, self.whole.plan.rungs[-1].rows):
                return None
            budget = self._sampled(replace(self.whole, settings=settings, plan=plan, cut=True))
            if budget.share >= SLACK:
                return budget
            if top <= LOWEST_TOP or not (settings.racing and self._payees.extractor):
                return None
            size *= float(np.clip(budget.share, 0.5, 0.9))

    def _plan_within(self, settings: Settings, size: float, candidates: int) -> Plan:
        """A plan that buys about this share of the labels that it would without a cap."""
        if not settings.racing or not self._payees.extracts:
            return self.whole.plan.model_copy(update={"proposals": settings.proposals})
        whole = plan_race(self._scoring, settings)
        if candidates <= 2 * settings.max_features:
            # So few would all reach the play-off.
            top = self.whole.plan.rungs[-1].rows
            rung = Rung(rows=min(top, max(int(size * top), LOWEST_TOP)), keep=settings.proposals)
            return whole.model_copy(update={"rungs": [rung], "playoff": None})
        labels = count_labels(settings.iterations * whole.purchases(settings.proposals) + whole.closing(0, 0))
        plan = plan_race(self._scoring, settings, int(size * labels))
        if plan.playoff is None:
            return plan
        rows = min(plan.playoff.rows, int(PLAYOFF_A_TOP * plan.rungs[-1].rows))
        return plan.model_copy(update={"playoff": Rung(rows=rows, keep=plan.playoff.keep)})
