"""Keeps queued requests, and the jobs that carry them, until their replies are delivered."""

import json
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel
from sqlite_utils import Database, Migrations

from ..tools.llm.jobs import Job
from ..tools.llm.messages import Request
from ..tools.seeds import digest
from .database import open_database

migrations = Migrations("queue")


@migrations()
def create_tables(database: Database) -> None:
    # Numbers name files and requests, so AUTOINCREMENT keeps an old answer from ever fitting a new request.
    database.execute(
        """CREATE TABLE jobs (
            number INTEGER PRIMARY KEY AUTOINCREMENT, lane TEXT, carrier TEXT, tag TEXT, created_at REAL,
            requests INTEGER, tokens INTEGER, lacks TEXT, receipt TEXT
        )"""
    )
    database.execute(
        """CREATE TABLE requests (
            number INTEGER PRIMARY KEY AUTOINCREMENT, lane TEXT, job INTEGER, failures INTEGER,
            digest TEXT, content BLOB
        )"""
    )
    database.execute("CREATE INDEX requests_by_job ON requests (lane, job)")
    database.execute("CREATE TABLE lessons (lane TEXT PRIMARY KEY, content TEXT)")


@dataclass(frozen=True)
class Ticket:
    """One try of one queued request."""

    number: int
    failures: int
    digest: str

    @property
    def custom_id(self) -> str:
        return f"{self.number}-{self.failures}-{self.digest}"


class Lessons(BaseModel):
    """What earlier jobs have shown about a server. Learning it again would cost a round of waiting."""

    has_worked: bool = False
    lacks: list[str] = []
    stated_limit: int | None = None
    room: int | None = None
    """The estimated tokens that may be queued at once."""


class Queue:
    """The requests of one lane, which is one model with its settings in one role."""

    def __init__(self, path: Path, lane: str) -> None:
        self._database = open_database(path, migrations)
        self._lane = lane

    def add(self, requests: Iterable[Request]) -> None:
        with self._database.atomic() as database:
            for request in requests:
                content = json.dumps(vars(request))
                row = [self._lane, digest(self._lane, content)[:16], zlib.compress(content.encode(), 1)]
                database.execute("INSERT INTO requests VALUES (NULL, ?, NULL, 0, ?, ?)", row)

    def tickets(self, job: Job | None) -> list[Ticket]:
        """The requests of a job, or those that no job carries yet."""
        query = "SELECT number, failures, digest FROM requests WHERE lane = ? AND job IS ? ORDER BY number"
        return [Ticket(*row) for row in self._database.execute(query, [self._lane, job.number if job else None])]

    def requests(self, tickets: Iterable[Ticket]) -> Iterator[tuple[Ticket, Request]]:
        for ticket in tickets:
            row = self._database.execute("SELECT content FROM requests WHERE number = ?", [ticket.number]).fetchone()
            yield ticket, Request(**json.loads(zlib.decompress(row[0])))

    def remove(self, tickets: Iterable[Ticket]) -> None:
        self._change("DELETE FROM requests WHERE number = ?", ([ticket.number] for ticket in tickets))

    def jobs(self) -> list[Job]:
        query = "SELECT number, carrier, tag, created_at, requests, tokens, lacks, receipt FROM jobs WHERE lane = ?"
        rows = self._database.query(f"{query} ORDER BY number", [self._lane])
        return [replace(Job(**row), lacks=frozenset(json.loads(row["lacks"]))) for row in rows]

    def open_job(self, carrier: str, tickets: Sequence[Ticket], tokens: int, lacks: frozenset[str]) -> Job:
        with self._database.atomic() as database:
            row = [self._lane, carrier, uuid.uuid4().hex, time.time(), len(tickets), tokens, json.dumps(sorted(lacks))]
            number = database.execute("INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)", row).lastrowid
            self._change("UPDATE requests SET job = ? WHERE number = ?", ([number, each.number] for each in tickets))
        # The tag must outlive even a power cut, or the job could be bought twice.
        self._database.execute("PRAGMA wal_checkpoint(FULL)").fetchall()
        return self.jobs()[-1]

    def record_receipt(self, job: Job, receipt: str) -> None:
        self._change("UPDATE jobs SET receipt = ? WHERE number = ?", [[receipt, job.number]])

    def close_job(self, job: Job, failed: Iterable[Ticket] = ()) -> None:
        """End a job. Its undelivered requests wait for another, and the failed ones have used up a try."""
        with self._database.atomic():
            self._change("UPDATE requests SET failures = failures + 1 WHERE number = ?", ([t.number] for t in failed))
            self._change("UPDATE requests SET job = NULL WHERE lane = ? AND job = ?", [[self._lane, job.number]])
            self._change("DELETE FROM jobs WHERE number = ?", [[job.number]])

    def lessons(self) -> Lessons:
        row = self._database.execute("SELECT content FROM lessons WHERE lane = ?", [self._lane]).fetchone()
        return Lessons.model_validate_json(row[0]) if row else Lessons()

    def learn(self, **changes: object) -> None:
        content = self.lessons().model_copy(update=changes).model_dump_json()
        self._change("INSERT OR REPLACE INTO lessons VALUES (?, ?)", [[self._lane, content]])

    def shrink(self) -> None:
        """Give back the space of delivered requests, and with it their text, once no lane has any left."""
        if not self._database.execute("SELECT 1 FROM requests LIMIT 1").fetchall():
            self._database.vacuum()

    def close(self) -> None:
        self._database.close()

    def _change(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._database.atomic():
            self._database.conn.executemany(statement, rows)
