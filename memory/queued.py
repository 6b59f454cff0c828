"""Sends requests in jobs that outlive the process: through the Batch API, or as files."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..tools.errors import BudgetReached, EndpointError, Waiting
from ..tools.llm import jobs as limits
from ..tools.llm.batch import BatchCarrier
from ..tools.llm.billing import Bill, Tariff, total
from ..tools.llm.endpoint import Endpoint
from ..tools.llm.files import FileCarrier
from ..tools.llm.jobs import Carrier, Ending, Job, MaybeSubmitted, QueueFull, read_record, request_line
from ..tools.llm.messages import Reply, Request
from ..tools.llm.outcomes import FATAL, FINAL, Outcome
from ..tools.llm.tokens import count_tokens
from ..tools.seeds import digest
from ..tools.settings import Transport as Way
from .ledger import Ledger
from .queue import Queue, Ticket

# Each try is a round of waiting, so there are fewer than for live requests.
TRIES = 6
_SUSPICIOUS_REJECTIONS = 8
_SHARE_OF_LIMIT = 0.8
_LONGEST_POLL = 60.0


class QueuedTransport:
    """Each step is safe to repeat: a job is recorded before it is submitted, and billed once before it is delivered.

    Jobs that were sent another way before the settings changed are still collected. With `way="live"` that is all.
    """

    def __init__(self, endpoint: Endpoint, ledger: Ledger, folder: Path, way: Way, wait: float) -> None:
        self._endpoint = endpoint
        self._ledger = ledger
        self._path = folder / "queue.db"
        self._lane = digest(endpoint.role, endpoint.identity)
        self._files = FileCarrier(folder, endpoint.role)
        self._way = way
        self._wait = wait

    def collect(self) -> Iterator[Reply]:
        if self._path.exists():
            yield from self.send(())

    def send(self, requests: Iterable[Request]) -> Iterator[Reply]:
        with closing(Queue(self._path, self._lane)) as queue:
            queue.add(requests)
            if not queue.jobs() and not queue.tickets(None):
                return
            self._endpoint.give_up(*queue.lessons().lacks)
            try:
                yield from self._carry(queue)
            except (BudgetReached, EndpointError):
                # The agent asks again for what it still wants, which after a stop may be something else.
                queue.remove(queue.tickets(None))
                raise
            queue.shrink()

    @cached_property
    def _batches(self) -> BatchCarrier:
        return BatchCarrier(self._endpoint)

    def _carrier(self, name: str) -> Carrier:
        return self._batches if name == "batch" else self._files

    def _tariff(self, carrier: str) -> Tariff:
        return Tariff(self._endpoint.name, self._endpoint.price, batch=carrier == "batch")

    def _carry(self, queue: Queue) -> Iterator[Reply]:
        started = time.monotonic()
        while True:
            errors = []
            for job in queue.jobs():
                try:
                    yield from self._check(queue, job)
                except EndpointError as error:
                    errors.append(error)
            if errors:
                raise errors[0]
            self._submit(queue)
            out = queue.jobs()
            if not out and not queue.tickets(None):
                return
            carrier = out[0].carrier if out else self._way
            waited = time.monotonic() - started
            if carrier == "files" or waited >= self._wait:
                raise Waiting(self._carrier(carrier).describe([job for job in out if job.carrier == carrier]))
            time.sleep(min(0.05 + waited / 4, _LONGEST_POLL, self._wait - waited))

    def _submit(self, queue: Queue) -> None:
        """Put the waiting requests into jobs, as far as the cap and the server's queue have room."""
        if self._way == "live":
            queue.remove(queue.tickets(None))
            return
        carrier, dialect = self._carrier(self._way), self._endpoint.dialect
        while True:
            tickets, worst, tokens = self._fill(queue, carrier)
            if not tickets:
                return
            job = queue.open_job(carrier.name, tickets, tokens, dialect.lacks)
            try:
                self._ledger.hold(job.tag, self._tariff(carrier.name), worst)
                lines = (self._line(carrier, ticket, request) for ticket, request in queue.requests(tickets))
                queue.record_receipt(job, carrier.submit(job, lines))
            except MaybeSubmitted:
                raise
            except QueueFull as full:
                self._make_room(queue, job, full)
                if len(tickets) == 1:
                    return
            except (BudgetReached, EndpointError):
                self._withdraw(queue, job)
                raise

    def _fill(self, queue: Queue, carrier: Carrier) -> tuple[list[Ticket], Bill, int]:
        """The next job's requests, with their worst case and their estimated tokens."""
        out, tariff = queue.jobs(), self._tariff(carrier.name)
        room = queue.lessons().room if carrier.name == "batch" else None
        queued = sum(job.tokens for job in out)
        tickets: list[Ticket] = []
        worst, tokens, size = Bill(), 0, 0
        for ticket, request in queue.requests(queue.tickets(None)[: limits.MOST_REQUESTS]):
            size += len(self._line(carrier, ticket, request))
            more_tokens = tokens + count_tokens(request.system) + count_tokens(request.user)
            more_worst = total([worst, self._endpoint.dialect.worst_case(request)])
            fits = size <= limits.MOST_BYTES and (room is None or queued + more_tokens <= room)
            # With nothing else to wait for, the first request is tried anyway: its refusal says what is wrong.
            if (tickets or out) and not (fits and self._ledger.affords(tariff, more_worst)):
                break
            tickets.append(ticket)
            worst, tokens = more_worst, more_tokens
        return tickets, worst, tokens

    def _line(self, carrier: Carrier, ticket: Ticket, request: Request) -> bytes:
        return request_line(ticket.custom_id, carrier.url, self._endpoint.dialect.body(request))

    def _withdraw(self, queue: Queue, job: Job) -> None:
        """End a job that cost nothing."""
        self._ledger.settle(job.tag, self._tariff(job.carrier), Bill())
        self._carrier(job.carrier).forget(job)
        queue.close_job(job)

    def _make_room(self, queue: Queue, job: Job, full: QueueFull) -> None:
        """Queue less from now on. Others in the organisation may be using part of the stated limit."""
        queued, stated = sum(other.tokens for other in queue.jobs()), full.stated_limit
        room = int(stated * _SHARE_OF_LIMIT) if stated else queued
        queue.learn(stated_limit=stated, room=room if room < queued else queued // 2)
        self._withdraw(queue, job)
        if stated and job.requests == 1 and job.tokens > stated:
            raise EndpointError(
                f"{self._endpoint} queues at most {stated:,} tokens, and one request takes about {job.tokens:,}. "
                "Lower context_tokens, or use the live transport."
            )

    def _check(self, queue: Queue, job: Job) -> Iterator[Reply]:
        carrier = self._carrier(job.carrier)
        if job.receipt is None:
            if (receipt := carrier.find(job)) is None:
                self._withdraw(queue, job)
                return
            queue.record_receipt(job, receipt)
            job = replace(job, receipt=receipt)
        tickets = queue.tickets(job)
        try:
            ending = carrier.poll(job, {ticket.custom_id for ticket in tickets})
        except QueueFull as full:
            self._make_room(queue, job, full)
            return
        if ending is not None:
            yield from self._deliver(queue, job, tickets, ending)
        elif job.carrier == "files" != self._way:
            self._withdraw(queue, job)

    def _deliver(self, queue: Queue, job: Job, tickets: Sequence[Ticket], ending: Ending) -> Iterator[Reply]:
        outcomes: dict[Ticket, Outcome] = {}
        bills = []
        for ticket, request in queue.requests(tickets):
            record = ending.records.get(ticket.custom_id)
            if outcome := read_record(record, request, self._endpoint.name) if record else ending.absent:
                outcomes[ticket] = self._endpoint.scrubbed(outcome)
                bills.append(outcome.bill or Bill())
        self._ledger.settle(job.tag, self._tariff(job.carrier), total(bills))

        adapted = self._learn(queue, job, list(outcomes.values()))
        error = ending.error or (None if adapted else self._endpoint_fault(queue, list(outcomes.values())))
        failed = []
        for ticket, request in queue.requests(outcomes):
            outcome = outcomes[ticket]
            spent = outcome.kind == "rejected" or ticket.failures + 1 >= TRIES
            if outcome.kind in FINAL or (spent and not adapted and not error):
                yield outcome.reply(request)
                queue.remove([ticket])
            else:
                failed.append(ticket)
        self._carrier(job.carrier).forget(job)
        queue.close_job(job, failed)
        if error:
            raise error

    def _learn(self, queue: Queue, job: Job, outcomes: Sequence[Outcome]) -> bool:
        """Remember what a job shows about the server. True if its requests would now be written differently."""
        lessons = queue.lessons()
        if any(outcome.model for outcome in outcomes):
            room, stated = lessons.room, lessons.stated_limit
            if room is not None:
                room = min(2 * room + 1, int(stated * _SHARE_OF_LIMIT)) if stated else int(room * 1.1) + 1
            queue.learn(has_worked=True, room=room)
        elif not lessons.has_worked:
            written_in = replace(self._endpoint.dialect, lacks=job.lacks)
            self._endpoint.give_up(*filter(None, map(written_in.blamed_by, outcomes)))
            queue.learn(lacks=sorted(self._endpoint.dialect.lacks))
        return job.lacks != self._endpoint.dialect.lacks

    def _endpoint_fault(self, queue: Queue, outcomes: Sequence[Outcome]) -> EndpointError | None:
        if fatal := next((outcome for outcome in outcomes if outcome.kind in FATAL), None):
            return self._endpoint.error(fatal)
        rejected = [outcome for outcome in outcomes if outcome.kind == "rejected"]
        if len(rejected) >= _SUSPICIOUS_REJECTIONS and not queue.lessons().has_worked:
            return self._endpoint.error(rejected[0], "rejects every request.")
        return None
