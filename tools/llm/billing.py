"""What a transport needs of the ledger: room under the cap before it sends, and a record of the bill after."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..settings import Price
from .prices import dollars


class Bill(NamedTuple):
    """Tokens read from the prompt cache or written to it are among the input tokens."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    written_tokens: int = 0


def total(bills: Iterable[Bill]) -> Bill:
    return Bill(*map(sum, zip(*bills, strict=True)))


@dataclass(frozen=True)
class Tariff:
    """How one model's usage counts against the caps."""

    model: str
    price: Price | None
    batch: bool = False

    def charge(self, bill: Bill) -> tuple[float, int]:
        """Dollars, and tokens that have no price. One of the two is zero."""
        if self.price is None:
            return 0.0, bill.input_tokens + bill.output_tokens
        _, inputs, outputs, cached, written = bill
        return dollars(self.price, inputs, outputs, cached, self.batch, written), 0

    def worst_charge(self, bill: Bill) -> tuple[float, int]:
        """The same with all input at its dearest rate, which can be that of a write to the cache."""
        return max(self.charge(bill), self.charge(bill._replace(written_tokens=bill.input_tokens)))


class Budget(Protocol):
    def hold(self, key: str, tariff: Tariff, worst: Bill) -> None:
        """Count the worst case against the cap until it is settled, or raise `BudgetReached`."""

    def settle(self, key: str, tariff: Tariff, bill: Bill | None) -> None:
        """Replace a hold by its bill. None means that the bill will never be known, so the worst case stays."""
