"""Sends requests as they are needed, many at once."""

import contextlib
import contextvars
import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from ..errors import BudgetReached
from ..settings import Settings
from .billing import Budget, Tariff
from .dialect import Dialect
from .endpoint import Endpoint
from .messages import Reply, Request
from .outcomes import FATAL, FINAL, Outcome
from .pace import Pace, backoff
from .threads import DaemonPool

# When a fifth of all attempts fail, one request in ten million runs out of tries.
TRIES = 10
PROBE = Request(
    system="Reply in JSON.",
    user='This is a connection check. Reply with {"ok": true}.',
    schema={
        "type": "object",
        "properties": {"ok": {"type": "boolean"}},
        "required": ["ok"],
        "additionalProperties": False,
    },
    max_tokens=16,
)
_PROBE_TRIES = 6
_PROBE_SECONDS = 20.0
_SILENT_SECONDS = 4.0
_SUSPICIOUS_REJECTIONS = 20
_RATE_LIMIT_SECONDS = 300.0
_INTERRUPT_SECONDS = 2.0
_STOP_SECONDS = 5.0


@dataclass(eq=False)
class _Job:
    request: Request
    failures: int = 0
    due: float = 0.0


@dataclass(eq=False)
class _Attempt:
    job: _Job
    dialect: Dialect
    deadline: float
    sent_at: float = field(default_factory=time.monotonic)
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    outcome: Outcome | None = None


class LiveTransport:
    """Threads only wait for the server. Every decision and every write is made in the caller's thread.

    An error seldom says whether the request or the endpoint is at fault. When no answer shows that the endpoint works,
    sending pauses and a tiny request of our own decides between a failed reply and an `EndpointError`.
    """

    def __init__(self, endpoint: Endpoint, budget: Budget, settings: Settings) -> None:
        self._endpoint = endpoint
        self._budget = budget
        self._tariff = Tariff(endpoint.name, endpoint.price)
        self._timeout = endpoint.timeout
        self._tracing = settings.tracing
        self._pace = Pace(settings.concurrency)
        self._threads = DaemonPool()

        self._jobs: list[_Job] = []
        self._flying: list[_Attempt] = []
        self._landed: SimpleQueue[None] = SimpleQueue()
        self._replies: deque[Reply] = deque()
        self._doubtful: list[tuple[_Job, Outcome]] = []

        self._has_worked = False
        self._slowest = 0.0
        self._rejections = 0
        self._failing_since: float | None = None
        self._limited_since: float | None = None

    def collect(self) -> Iterator[Reply]:
        """Yield what was paid for in a `send` that its caller left early."""
        yield from self._drain(_INTERRUPT_SECONDS)

    def send(self, requests: Iterable[Request]) -> Iterator[Reply]:
        source = iter(requests)
        self._jobs, self._doubtful, self._failing_since, self._limited_since = [], [], None, None
        self._flying, self._replies = [], deque()
        try:
            while True:
                self._judge_landed()
                self._launch(source)
                if self._replies:
                    yield self._replies.popleft()
                elif self._in_doubt() and not self._flying:
                    self._probe()
                elif self._flying or self._jobs:
                    self._wait(self._next_launch())
                else:
                    return
        except KeyboardInterrupt:
            yield from self._drain(_INTERRUPT_SECONDS)
            raise
        except Exception:
            yield from self._drain(max(_STOP_SECONDS, 2 * self._slowest))
            raise

    def _launch(self, source: Iterator[Request]) -> None:
        """Fill the window, with retries first. Requests are read only as there is room for them."""
        # A reply keeps its place until the caller takes it, so a kill loses at most one window of them.
        while len(self._flying) + len(self._replies) < self._pace.window and not self._in_doubt():
            now = time.monotonic()
            job = next((job for job in self._jobs if job.due <= now), None)
            if job is None:
                if len(self._jobs) >= 2 * self._pace.most or (request := next(source, None)) is None:
                    return
                self._jobs.append(job := _Job(request))
            if now < self._pace.paused_until:
                return
            try:
                self._start(job, self._endpoint.dialect, self._timeout)
            except BudgetReached:
                # Real bills are far below their worst case, so there may be room once these are in.
                if self._flying:
                    return
                raise
            self._jobs.remove(job)

    def _start(self, job: _Job, dialect: Dialect, timeout: float) -> None:
        self._endpoint.require_key()
        attempt = _Attempt(job, dialect, deadline=time.monotonic() + timeout)
        self._budget.hold(attempt.key, self._tariff, dialect.worst_case(job.request))
        self._flying.append(attempt)

        def fly() -> None:
            attempt.outcome = self._endpoint.ask(job.request, dialect)
            self._landed.put(None)

        # The caller's context may hold a tracer.
        context = contextvars.copy_context() if self._tracing else contextvars.Context()
        self._threads.run(lambda: context.run(fly))

    def _next_launch(self) -> float:
        """When a request that waits only for time can go."""
        now = time.monotonic()
        times = (max(job.due, self._pace.paused_until) for job in self._jobs)
        return min((due for due in times if due > now), default=now + (self._timeout if self._flying else 0))

    def _wait(self, until: float) -> None:
        if not any(attempt.outcome for attempt in self._flying):
            seconds = min([until, *(attempt.deadline for attempt in self._flying)]) - time.monotonic()
            # Short waits keep Ctrl-C working on systems where it cannot break into a lock.
            with contextlib.suppress(Empty):
                self._landed.get(timeout=min(max(seconds, 0), 0.5))

    def _settle_landed(self) -> Iterator[tuple[_Attempt, Outcome]]:
        now = time.monotonic()
        for attempt in [attempt for attempt in self._flying if attempt.outcome or attempt.deadline <= now]:
            # A client's own timeout starts again with each byte, and some clients have none.
            outcome = attempt.outcome or Outcome("timed_out", "No reply came in time.", bill=None)
            self._budget.settle(attempt.key, self._tariff, outcome.bill)
            self._flying.remove(attempt)
            yield attempt, outcome

    def _drain(self, seconds: float) -> Iterator[Reply]:
        """Send no more, and yield the replies that are in or come soon."""
        for attempt in self._flying:
            attempt.deadline = min(attempt.deadline, time.monotonic() + seconds)
        while self._replies or self._flying:
            if self._replies:
                yield self._replies.popleft()
                continue
            self._wait(time.monotonic() + seconds)
            for attempt, outcome in self._settle_landed():
                if outcome.kind in FINAL and attempt.job.request is not PROBE:
                    self._replies.append(outcome.reply(attempt.job.request))

    def _judge_landed(self) -> None:
        for attempt, outcome in self._settle_landed():
            job = attempt.job
            self._stop_if_hopeless(attempt, outcome)
            if outcome.kind in FINAL:
                self._replies.append(outcome.reply(job.request))
                if outcome.bill and outcome.bill.output_tokens > attempt.dialect.limit(job.request):
                    # Some servers know the limit only by its older name, and ignore this one without a word.
                    self._endpoint.give_up("max_completion_tokens")
                if outcome.model:
                    self._note_answer(attempt)
            elif outcome.kind == "rate_limited" or self._adapted(attempt, outcome):
                self._jobs.append(job)
            elif outcome.kind == "rejected":
                self._rejections += 1
                if self._has_worked and self._rejections < _SUSPICIOUS_REJECTIONS:
                    self._replies.append(outcome.reply(job.request))
                else:
                    self._doubtful.append((job, outcome))
            else:
                self._retry(attempt, outcome)

    def _stop_if_hopeless(self, attempt: _Attempt, outcome: Outcome) -> None:
        if outcome.kind in FATAL:
            raise self._endpoint.error(outcome)
        if outcome.kind == "rate_limited":
            self._limited_since = self._limited_since or attempt.sent_at
            if time.monotonic() + (outcome.retry_after or 0) - self._limited_since > _RATE_LIMIT_SECONDS:
                raise self._endpoint.error(outcome)
            self._pace.slow_down(attempt.sent_at, outcome.retry_after)

    def _adapted(self, attempt: _Attempt, outcome: Outcome) -> bool:
        """Give up what an error blames, unless it has worked before. True if the request would now go differently."""
        if not self._has_worked and (blamed := attempt.dialect.blamed_by(outcome)):
            self._endpoint.give_up(blamed)
        return attempt.dialect.lacks != self._endpoint.dialect.lacks

    def _retry(self, attempt: _Attempt, outcome: Outcome) -> None:
        job = attempt.job
        job.failures += 1
        if outcome.kind == "timed_out":
            # A server with few slots says that it is full only by keeping requests in its queue.
            self._pace.narrow(attempt.sent_at)
        self._failing_since = self._failing_since or attempt.sent_at
        if job.failures < TRIES and (self._has_worked or outcome.kind != "unreachable"):
            job.due = time.monotonic() + backoff(job.failures)
            self._jobs.append(job)
        else:
            self._doubtful.append((job, outcome))

    def _note_answer(self, attempt: _Attempt) -> None:
        """The endpoint works, so the requests in doubt failed for reasons of their own."""
        self._has_worked, self._rejections, self._failing_since, self._limited_since = True, 0, None, None
        seconds = time.monotonic() - attempt.sent_at
        self._slowest = max(self._slowest, seconds)
        if seconds < self._timeout / 2:
            self._pace.speed_up()
        for job, outcome in self._doubtful:
            if outcome.kind == "rejected" or job.failures >= TRIES:
                self._replies.append(outcome.reply(job.request))
            else:
                self._jobs.append(job)
        self._doubtful = []

    def _in_doubt(self) -> bool:
        silent = self._failing_since is not None and time.monotonic() - self._failing_since > _SILENT_SECONDS
        return silent or bool(self._doubtful)

    def _probe(self) -> None:
        """Return once the endpoint has answered a tiny request, if need be a plainer one, or raise."""
        dialect, failures = self._endpoint.dialect, 0
        while True:
            time.sleep(max(0, self._pace.paused_until - time.monotonic()))
            attempt, outcome = self._ask_probe(dialect)
            self._stop_if_hopeless(attempt, outcome)
            if outcome.kind in FINAL:
                break
            if outcome.kind == "rejected" and not self._has_worked and dialect.in_use():
                dialect = dialect.without(dialect.blamed_by(outcome) or dialect.in_use()[0])
            elif outcome.kind != "rate_limited":
                failures += 1
                if outcome.kind == "rejected" or failures >= _PROBE_TRIES:
                    raise self._endpoint.error(outcome)
                # An endpoint that has worked is given time to come back from a restart.
                time.sleep(backoff(failures + (3 if self._has_worked and outcome.kind != "timed_out" else 0), 4))
        if dialect.lacks != self._endpoint.dialect.lacks:
            self._endpoint.give_up(*dialect.lacks)
            self._jobs += [job for job, _ in self._doubtful]
            self._doubtful = []
        self._note_answer(attempt)

    def _ask_probe(self, dialect: Dialect) -> tuple[_Attempt, Outcome]:
        self._start(_Job(PROBE), dialect, min(self._timeout, _PROBE_SECONDS))
        while not (landed := list(self._settle_landed())):
            self._wait(time.monotonic() + _PROBE_SECONDS)
        return landed[0]
