"""What each piece of a search costs. An amount is a pair, like the caps: dollars, and tokens of unknown price."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..agents.architect import architect_usage
from ..tools.arrays import Floats
from ..tools.definitions import FeatureDefinition
from ..tools.extraction.estimate import Meter
from ..tools.llm.billing import Bill, Tariff
from ..tools.settings import Price, Settings

Purchases = list[tuple[int, int]]
"""Each is a number of distinct texts, and the number of definitions that they are labelled with."""


@dataclass(frozen=True)
class Payee:
    """A language model, as far as its bill goes."""

    name: str
    url: str | None
    price: Price | None
    batch: bool

    def charge(self, usage: Bill) -> Floats:
        return np.array(Tariff(self.name, self.price, self.batch).charge(usage), dtype=float)


@dataclass(frozen=True)
class Payees:
    architects: Sequence[Payee]
    extractor: Payee | None
    extracts: bool
    """Whether labels come from an extractor of any kind, so that a race saves work."""
    proposers: int
    """The Architects whose definitions need an extractor: all but the Miner."""
    mines: bool
    given: Sequence[FeatureDefinition]
    """The user's own definitions, which join the first iteration."""


class Prices:
    """Definitions are taken to be as long as those in `like`, or else of a typical length."""

    def __init__(
        self, sample: Sequence[str], settings: Settings, payees: Payees, like: Sequence[FeatureDefinition]
    ) -> None:
        self._settings, self.payees = settings, payees
        self.meter = Meter(sample if payees.extractor else [], settings, like)

    def labelling(self, purchases: Iterable[tuple[int, int]]) -> Floats:
        return self.extracting(self.meter.usage(purchases))

    def labelling_these(self, texts: Sequence[str], definitions: Sequence[FeatureDefinition]) -> Floats:
        """Measured on these distinct texts, which may be longer than the search's."""
        return Prices(texts, self._settings, self.payees, definitions).labelling([(len(texts), len(definitions))])

    def extracting(self, usage: Bill) -> Floats:
        return self.payees.extractor.charge(usage) if self.payees.extractor else np.zeros(2)

    def proposing(self, usage: Bill) -> Floats:
        return sum((payee.charge(usage) for payee in self.payees.architects), np.zeros(2))

    def holding_labels(self, definitions: int) -> Floats:
        """What the ledger holds for one request of the extractor's. It must be free when the last one is sent."""
        pack = (self._settings.pack_rows, min(definitions, self._settings.pack_definitions))
        usage = self.meter.usage([pack])
        return self.extracting(_at_worst(usage))

    def holding_proposals(self, settings: Settings) -> Floats:
        """The same for the Architects, when they are given no room to think."""
        return self.proposing(_at_worst(architect_usage(settings)))


def times(available: Floats, cost: Floats) -> float:
    """How many times a cost fits under both caps."""
    return float(np.min(np.maximum(available[cost > 0], 0) / cost[cost > 0], initial=np.inf))


def count_labels(purchases: Iterable[tuple[int, int]]) -> int:
    return sum(texts * definitions for texts, definitions in purchases)


def _at_worst(usage: Bill) -> Bill:
    """A hold counts a token for each byte of the prompt, and the longest reply allowed."""
    requests = max(usage.requests, 1)
    return Bill(1, 5 * usage.input_tokens // requests, 2 * usage.output_tokens // requests)
