"""Requests that travel together and are answered later, in the JSON Lines format of OpenAI's Batch API."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..errors import EndpointError
from .messages import Request
from .outcomes import Outcome, read_completion, read_error

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000

Records = dict[str, dict[str, Any]]
"""Lines of an answer file, by their `custom_id`."""


@dataclass(frozen=True)
class Job:
    number: int
    carrier: str
    tag: str
    """Chosen before the job is submitted, so that it can be found after a crash."""
    created_at: float
    requests: int
    tokens: int
    lacks: frozenset[str]
    """What its requests were written without."""
    receipt: str | None = None
    """The carrier's name for it, once it is known to be submitted."""


@dataclass(frozen=True)
class Ending:
    records: Records = field(default_factory=dict)
    absent: Outcome | None = None
    """The outcome of a request without a record. None if nobody tried it."""
    error: EndpointError | None = None
    """Why to stop once the records are delivered."""


class QueueFull(Exception):
    """The job would pass the organisation's cap on queued tokens."""

    def __init__(self, stated_limit: int | None) -> None:
        self.stated_limit = stated_limit


class MaybeSubmitted(EndpointError):
    """The server failed without saying whether it took the job."""


class Carrier(Protocol):
    name: str
    url: str
    """What each line gives as its URL."""

    def submit(self, job: Job, lines: Iterable[bytes]) -> str:
        """Hand a job over, and return its receipt."""

    def find(self, job: Job) -> str | None:
        """The receipt of a job whose submission was interrupted, if it got through."""

    def poll(self, job: Job, wanted: Container[str]) -> Ending | None:
        """How a job ended, or None while it is out."""

    def forget(self, job: Job) -> None:
        """Remove the carrier's copy of the requests of a job that is over."""

    def describe(self, jobs: Sequence[Job]) -> str:
        """Tell the user what the run waits for."""


def request_line(custom_id: str, url: str, body: dict[str, Any]) -> bytes:
    # Escapes keep each line whole for readers that also break lines at Unicode's separators.
    line = {"custom_id": custom_id, "method": "POST", "url": url, "body": body}
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"


def read_records(lines: Iterable[bytes], wanted: Container[str]) -> Records:
    """Pick out the wanted answers, in any order. Half-written and foreign lines are passed over."""
    records: Records = {}
    for line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if not isinstance(record, dict) or not (record.get("response") or record.get("error")):
            continue
        name = record.get("custom_id")
        if isinstance(name, str) and name in wanted and (name not in records or _status(records[name]) != 200):
            records[name] = record
    return records


def read_record(record: dict[str, Any], request: Request, model: str) -> Outcome:
    response = record.get("response")
    # Some engines put the completion itself where its envelope belongs.
    body = response.get("body", response) if isinstance(response, dict) else None
    status = _status(record)
    return read_completion(body, request, model) if status == 200 else read_error(status, record.get("error") or body)


def _status(record: dict[str, Any]) -> int:
    response = record.get("response")
    status = response.get("status_code", 200) if isinstance(response, dict) else None
    return status if isinstance(status, int) and not (status == 200 and record.get("error")) else 500
