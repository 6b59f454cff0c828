"""Carries jobs through OpenAI's Batch API."""

import contextlib
import re
import tempfile
import time
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import openai
from openai.types import Batch

from ..errors import EndpointError
from .endpoint import Endpoint
from .jobs import Ending, Job, MaybeSubmitted, QueueFull, Records, read_records
from .outcomes import Outcome, read_exception
from .pace import backoff

T = TypeVar("T")

_TAG = "featloom_job"
_TRIES = 8
_PASSING = ("failed", "timed_out", "unreachable", "rate_limited")
_CLOCK_SKEW = 2 * 24 * 3600
_OVER_LIMIT = "token_limit_exceeded"


class BatchCarrier:
    name = "batch"

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._client = endpoint.openai_client()
        self._azure = isinstance(self._client, openai.AzureOpenAI)
        self.url: Any = "/chat/completions" if self._azure else "/v1/chat/completions"
        self._seen: dict[str, Batch] = {}

    def submit(self, job: Job, lines: Iterable[bytes]) -> str:
        upload = self._upload(job, lines)
        uncertain = False
        for failures in range(1, _TRIES + 1):
            try:
                return self._client.batches.create(
                    input_file_id=upload, endpoint=self.url, completion_window="24h", metadata={_TAG: job.tag}
                ).id
            except openai.OpenAIError as error:
                outcome, code = read_exception(error), getattr(error, "code", None)
            if code == _OVER_LIMIT or outcome.kind not in _PASSING:
                break
            _pause(outcome, failures + 2)
            # Creating a batch twice buys it twice, and a request that failed may still have created it.
            uncertain = uncertain or outcome.kind in ("failed", "timed_out")
            try:
                if uncertain and (receipt := self.find(job)):
                    return receipt
            except EndpointError as error:
                raise MaybeSubmitted(str(error)) from None
        if uncertain:
            raise MaybeSubmitted(str(self._error(outcome)))
        self._delete(upload)
        raise _queue_full(outcome.detail) if code == _OVER_LIMIT else self._error(outcome)

    def find(self, job: Job) -> str | None:
        def search() -> str | None:
            for batch in self._client.batches.list(limit=100):
                if (batch.metadata or {}).get(_TAG) == job.tag:
                    return batch.id
                if batch.created_at < job.created_at - _CLOCK_SKEW:
                    break
            return None

        return self._call(search)

    def poll(self, job: Job, wanted: Container[str]) -> Ending | None:
        gone = (
            f"no longer knows batch {job.receipt} or its results. Go on with the server and key that submitted it, "
            "or give it up by deleting queue.db from the run folder."
        )
        batch = self._seen[job.tag] = self._call(partial(self._client.batches.retrieve, str(job.receipt)), gone)
        if batch.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        errors = (batch.errors and batch.errors.data) or []
        causes = " ".join(f"{error.code}: {error.message}" for error in errors[:3])
        if any(error.code == _OVER_LIMIT for error in errors):
            raise _queue_full(causes)

        # However a batch ends, the part that was finished is billed.
        records: Records = {}
        for file in filter(None, (batch.error_file_id, batch.output_file_id)):
            content = self._call(partial(self._client.files.content, file), gone).content
            records |= read_records(content.splitlines(), wanted)
        if batch.status in ("cancelled", "failed"):
            detail = self._endpoint.scrubbed(Outcome("failed", causes)).detail
            how = "was cancelled" if batch.status == "cancelled" else f"failed ({detail})"
            message = f"Batch {batch.id} {how}. Its finished part is kept, and going on submits the rest again."
            return Ending(records, error=EndpointError(message))
        return Ending(records, absent=Outcome("failed", f"The batch {batch.status} without an answer to the request."))

    def forget(self, job: Job) -> None:
        if batch := self._seen.pop(job.tag, None):
            self._delete(batch.input_file_id)

    def describe(self, jobs: Sequence[Job]) -> str:
        def progress(job: Job) -> str:
            batch = self._seen.get(job.tag)
            done = batch.request_counts.completed if batch and batch.request_counts else 0
            return f"{job.receipt} ({done:,} of {job.requests:,} requests done)"

        if not jobs:
            return f"{self._endpoint} has no room in its batch queue. Resume later to try again."
        return f"{self._endpoint} has up to 24 hours to finish {', '.join(map(progress, jobs))}. Resume later."

    def _upload(self, job: Job, lines: Iterable[bytes]) -> str:
        with tempfile.TemporaryFile() as file:
            file.writelines(lines)

            def upload() -> str:
                file.seek(0)
                return self._client.files.create(file=(f"featloom-{job.tag}.jsonl", file), purpose="batch").id

            name = self._call(upload)
        if self._azure:
            # Azure takes no batch until it has checked the file.
            self._call(partial(self._client.files.wait_for_processing, name, poll_interval=1))
        return name

    def _delete(self, file: str) -> None:
        # The run does not depend on it, and a key may lack the right to delete.
        with contextlib.suppress(openai.OpenAIError):
            self._client.files.delete(file)

    def _call(self, action: Callable[[], T], not_found: str | None = None) -> T:
        """Make a call that is safe to repeat."""
        self._endpoint.require_key()
        for failures in range(1, _TRIES + 1):
            try:
                return action()
            except openai.OpenAIError as error:
                outcome = read_exception(error)
            if outcome.kind not in _PASSING or (outcome.kind == "timed_out" and failures > 1):
                break
            _pause(outcome, failures)
        raise self._error(outcome, not_found)

    def _error(self, outcome: Outcome, not_found: str | None = None) -> EndpointError:
        causes = {
            "unknown_model": not_found or "has no Batch API. Use the live or the files transport.",
            "rejected": "rejected the batch.",
            "too_long": "rejected the batch.",
            "failed": "has a Batch API that keeps failing.",
        }
        return self._endpoint.error(outcome, causes.get(outcome.kind))


def _pause(outcome: Outcome, failures: int) -> None:
    time.sleep(min(outcome.retry_after or backoff(failures), 60))


def _queue_full(message: str) -> QueueFull:
    stated = re.search(r"limit\D{1,6}(\d[\d,]*)", message, re.IGNORECASE)
    return QueueFull(int(stated[1].replace(",", "")) if stated else None)
