"""What a search will cost, and a plan that fits its cap. Estimates steer the plan; the ledger only stops a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from ..agents.architect import architect_usage
from ..tools.arrays import Floats
from ..tools.dataset import Dataset
from ..tools.extraction.agreement import REPEATED_ROWS
from ..tools.extraction.estimate import Usage, checking_usage, extraction_usage, total
from ..tools.llm.prices import dollars
from ..tools.racing.plan import Plan, plan_race
from ..tools.settings import Price, Settings

FINISHING_SHARE = 0.35
"""The most of the cap that the final labelling may take. Past it, the final model is fitted on a sample."""
ARCHITECT_SHARE = 0.45
MARGIN = 1.25
"""How much more than its estimate is kept back for finishing."""
MOST_KEPT_BACK = 0.65
FEWEST_FINAL_TEXTS = 200

# Typical of hosted models. A server of one's own may be far from them.
SECONDS_A_REQUEST = 0.7
OUTPUT_TOKENS_A_SECOND = 90


@dataclass(frozen=True)
class Payee:
    """A language model, as far as its bill goes."""

    name: str
    price: Price | None
    batch: bool

    def charge(self, usage: Usage) -> Floats:
        """What counts against each of the two caps: dollars, and tokens of unknown price."""
        if self.price is None:
            return np.array([0.0, usage.input_tokens + usage.output_tokens])
        usd = dollars(self.price, usage.input_tokens, usage.output_tokens, usage.cached_tokens, self.batch)
        return np.array([usd, 0.0])


@dataclass(frozen=True)
class Payees:
    architects: Sequence[Payee]
    extractor: Payee | None
    extracts: bool
    """Whether labels come from an extractor of any kind, so that a race saves work."""


class Estimate(BaseModel, frozen=True):
    """A whole search as planned, if every iteration runs and brings all its proposals. It may well stop sooner."""

    models: list[str]
    labels: int
    requests: int
    input_tokens: int
    output_tokens: int
    usd: float
    searching_usd: float
    finishing_usd: float
    unpriced_tokens: int
    """The tokens of models whose price is unknown, which the dollars leave out."""
    hours: float
    """With live requests, at the speed of a typical hosted model."""
    iterations: int
    """As many as were asked for, or as the cap affords. The other figures are for this many."""
    wanted_iterations: int
    budget_usd: float
    budget_tokens: int

    def __str__(self) -> str:
        if not self.models:
            return "Estimate: no language model is named, so nothing is sent and nothing is spent."
        lines = [
            f"Estimate for {' and '.join(self.models)}: {self.labels:,} labels, {self.requests:,} requests, "
            f"{self.input_tokens:,} tokens in and {self.output_tokens:,} out, {self.hours:.2f} hours if sent live.",
            f"About ${self.usd:.2f}: ${self.searching_usd:.2f} to search and ${self.finishing_usd:.2f} to finish.",
        ]
        cap = f"${self.budget_usd:g}"
        if self.unpriced_tokens:
            lines.append(f"That leaves out {self.unpriced_tokens:,} tokens whose price is unknown.")
            cap += f" and {self.budget_tokens:,} such tokens"
        return "\n".join(
            [*lines, f"The cap of {cap} affords {self.iterations} of {self.wanted_iterations} iterations."]
        )


@dataclass(frozen=True)
class Budget:
    plan: Plan
    final_texts: int
    """How many of the table's distinct texts get the chosen features."""
    kept_back: tuple[float, float]
    """The dollars and tokens that the iterations may not touch."""
    kept_from_playoff: tuple[float, float]
    estimate: Estimate


def plan_budget(
    data: Dataset, texts: int, sample: Sequence[str], settings: Settings, payees: Payees, plan: Plan | None
) -> Budget:
    """Share out the cap for a search on `data`, in a table of so many distinct `texts`. A given plan is kept."""
    prices = _Prices(sample, settings, payees)
    cap = np.array([settings.budget_usd, settings.budget_tokens], dtype=float)
    whole_table = prices.labelling([(texts, settings.max_features)])
    final_texts = min(texts, max(FEWEST_FINAL_TEXTS, int(texts * min(1, _times(FINISHING_SHARE * cap, whole_table)))))
    plan = plan or _affordable_plan(data, settings, prices, cap - MARGIN * whole_table * final_texts / texts, cap)

    purchases = plan.purchases(settings.proposals)
    closing = [*plan.closing(settings.max_features, final_texts), (min(texts, REPEATED_ROWS), settings.max_features)]
    finishing = prices.labelling(closing)
    kept_back = np.minimum(MARGIN * finishing, MOST_KEPT_BACK * cap)
    an_iteration = prices.proposing + prices.labelling(purchases)
    iterations = int(min(settings.iterations, _times(cap - kept_back - prices.checking, an_iteration)))

    searching = iterations * an_iteration + prices.checking
    extracting = total([*[prices.usage(purchases)] * iterations, prices.usage(closing), prices.checking_usage])
    proposing = total([architect_usage(settings)] * iterations * len(payees.architects))
    usage = total([extracting, proposing])
    estimate = Estimate(
        models=list(dict.fromkeys(payee.name for payee in (*payees.architects, payees.extractor) if payee)),
        labels=_count(iterations * purchases + closing) if payees.extracts else 0,
        requests=usage.requests,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        usd=searching[0] + finishing[0],
        searching_usd=searching[0],
        finishing_usd=finishing[0],
        unpriced_tokens=int(searching[1] + finishing[1]),
        hours=(_seconds(extracting) / settings.concurrency + _seconds(proposing)) / 3600,
        iterations=iterations,
        wanted_iterations=settings.iterations,
        budget_usd=settings.budget_usd,
        budget_tokens=settings.budget_tokens,
    )
    # The holdout comes first: a model can be fitted on the rows that the race labelled, but not judged on them.
    for_holdout = np.minimum(whole_table * final_texts / texts / 2, kept_back)
    return Budget(plan, final_texts, (kept_back[0], kept_back[1]), (for_holdout[0], for_holdout[1]), estimate)


class _Prices:
    """What each piece of a search costs, as dollars and unpriced tokens."""

    def __init__(self, sample: Sequence[str], settings: Settings, payees: Payees) -> None:
        self._sample, self._settings, self._extractor = sample, settings, payees.extractor
        self.extracts = payees.extracts
        self.proposing = sum((payee.charge(architect_usage(settings)) for payee in payees.architects), np.zeros(2))
        self.checking_usage = checking_usage(sample, settings) if payees.extractor else total([])
        self.checking = self._charge(self.checking_usage)

    def usage(self, purchases: Iterable[tuple[int, int]]) -> Usage:
        return extraction_usage(self._sample, purchases, self._settings) if self._extractor else total([])

    def labelling(self, purchases: Iterable[tuple[int, int]]) -> Floats:
        return self._charge(self.usage(purchases))

    def _charge(self, usage: Usage) -> Floats:
        return self._extractor.charge(usage) if self._extractor else np.zeros(2)


def _affordable_plan(data: Dataset, settings: Settings, prices: _Prices, left: Floats, cap: Floats) -> Plan:
    """Smaller rungs come before fewer iterations, unless the Architect alone would take too much of the cap."""
    if not prices.extracts:
        return plan_race(data, settings.changed(racing=False))
    iterations = int(np.clip(_times(ARCHITECT_SHARE * cap, prices.proposing), 1, settings.iterations))
    settings = settings.changed(iterations=iterations)
    plan = plan_race(data, settings)
    purchases, playoff = plan.purchases(settings.proposals), plan.closing(0, 0)
    cost = iterations * prices.labelling(purchases) + MARGIN * prices.labelling(playoff)
    share = _times(left - iterations * prices.proposing - prices.checking, cost)
    return plan if share >= 1 else plan_race(data, settings, int(share * _count(iterations * purchases + playoff)))


def _times(available: Floats, cost: Floats) -> float:
    """How many times a cost fits under both caps."""
    return float(np.min(np.maximum(available[cost > 0], 0) / cost[cost > 0], initial=np.inf))


def _count(purchases: Iterable[tuple[int, int]]) -> int:
    return sum(texts * definitions for texts, definitions in purchases)


def _seconds(usage: Usage) -> float:
    return usage.requests * SECONDS_A_REQUEST + usage.output_tokens / OUTPUT_TOKENS_A_SECOND
