"""What passes between an agent, which builds requests and parses replies, and a transport, which carries them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Request:
    system: str
    """The part that many requests share, which prompt caching applies to."""
    user: str
    schema: dict[str, Any]
    """A strict JSON schema for the reply. The prompt describes the format too, as not every server shows it."""
    max_tokens: int
    note: dict[str, Any] = field(default_factory=dict)
    """Plain JSON that is never sent, and comes back with the reply, even in another process."""
    ceiling: int | None = None
    """The most that the reply and any reasoning may take together, where money is short."""


@dataclass(frozen=True)
class Reply:
    note: dict[str, Any]
    text: str
    model: str
    """The model that really answered, or empty if none did."""
    failure: Literal["refused", "cut_off", "too_long", "unanswered"] | None = None
    """The first three depend on what the request holds. `unanswered` is a server fault that outlasted retries."""
    detail: str = ""


class Transport(Protocol):
    """Carries requests within the spending cap, and records their usage. One transport serves one agent."""

    def collect(self) -> Iterator[Reply]:
        """Yield the replies to requests that were queued earlier, then raise `Waiting` if some are still out.

        A reply counts as delivered once the next is asked for, so store it first. After a crash it may come twice.
        """

    def send(self, requests: Iterable[Request]) -> Iterator[Reply]:
        """Yield one reply for each request, in any order, in the caller's thread. Call `collect` first.

        Raises `Waiting`, `BudgetReached` or `EndpointError`, but only after yielding every reply that was paid for.
        """
