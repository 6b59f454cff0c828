"""What a run has spent, and how money is written."""

from pydantic import BaseModel


class Spending(BaseModel, frozen=True):
    """Usage as the servers reported it, at list prices."""

    usd: float = 0.0
    requests: int = 0
    input_tokens: int = 0
    """Cached tokens are among them."""
    cached_tokens: int = 0
    output_tokens: int = 0
    unpriced_tokens: int = 0
    """The tokens of models whose price is unknown, which `usd` leaves out."""


class Entry(Spending, frozen=True):
    """What one model was paid in one iteration."""

    model: str
    iteration: int


class Cost(Spending, frozen=True):
    """The totals, and the entries that they add up from."""

    entries: tuple[Entry, ...] = ()
    unconfirmed_usd: float = 0.0
    """The most that requests without a bill can add: those in flight or queued, and those whose reply was lost."""
    unconfirmed_tokens: int = 0
    """The same for models whose price is unknown."""


def in_dollars(usd: float) -> str:
    """An amount for people to read: in cents, or finer if it is small."""
    return f"${usd:,.{2 if usd >= 0.1 or not usd else 4}f}"
