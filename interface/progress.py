"""What a search shows on standard error while it works."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live
from rich.text import Text

from .printable import printable
from .wording import figure, money

if TYPE_CHECKING:
    from ..graph.context import Status
    from ..memory.records import Step
    from ..tools.llm.cost import Cost

SECONDS_BETWEEN_LINES = 10
"""Where a line cannot be redrawn, as in a log or a notebook."""


class Progress:
    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, soft_wrap=True, force_jupyter=False)
        self._status: Status | None = None
        self._said_at = time.monotonic()

    def say(self, *lines: str) -> None:
        for line in lines:
            self._console.print(Text(printable(line)))
        self._said_at = time.monotonic()

    @contextmanager
    def showing(self, metric: str, iterations: int, cost: Callable[[], Cost]) -> Iterator[None]:
        """On a terminal, keep one line up to date for as long as the block lasts."""
        self._metric, self._iterations, self._cost = metric, iterations, cost
        line = Live(console=self._console, transient=True, get_renderable=self._line, redirect_stdout=False)
        with line if self._console.is_terminal else nullcontext():
            yield

    @contextmanager
    def ticking(self) -> Iterator[Callable[[str], None]]:
        """Like `showing`, for other work than a search. It yields the function that sets the line."""
        line = Live(console=self._console, transient=True, redirect_stdout=False)

        def tick(words: str) -> None:
            if self._console.is_terminal:
                line.update(Text(words))
            elif time.monotonic() - self._said_at > SECONDS_BETWEEN_LINES:
                self.say(words)

        with line if self._console.is_terminal else nullcontext():
            yield tick

    def status(self, status: Status) -> None:
        self._status = status
        if not self._console.is_terminal and time.monotonic() - self._said_at > SECONDS_BETWEEN_LINES:
            self.say(self._line().plain)

    def step(self, step: Step) -> None:
        rows = f" on {self._status.rows:,} rows" if self._status else ""
        self.say(
            f"Iteration {step['iteration']}/{self._iterations}: {step['proposed']} proposed, {len(step['features'])} "
            f"chosen, cross-validated {self._metric} {figure(step['baseline'])} -> {figure(step['score'])}{rows}"
            + self._spent()
        )

    def _line(self) -> Text:
        if (status := self._status) is None:
            return Text("Starting")
        parts = [f"Iteration {status.iteration}/{self._iterations}: {status.stage}", f"{status.rows:,} rows"]
        if status.labels:
            parts.append("{:,} of {:,} labels".format(*status.labels))
        if status.score is not None:
            parts.append(f"{self._metric} {figure(status.score)} so far")
        return Text(", ".join(parts) + self._spent())

    def _spent(self) -> str:
        cost = self._cost()
        return f", {money(cost)} spent" if cost.requests else ""
