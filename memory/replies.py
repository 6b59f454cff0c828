"""The Architect's paid replies, kept so that a crash or a pause never buys one twice."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from sqlite_utils import Database, Migrations

from ..tools.llm.messages import Reply
from .database import open_database

_migrations = Migrations("replies")


@_migrations(name="format_1")
def _format_1(database: Database) -> None:
    database.execute("CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)")


class ReplyStore:
    def __init__(self, path: Path | None) -> None:
        self._database = open_database(path, _migrations)

    def get(self, key: str) -> Reply | None:
        row = self._database.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return None if row is None else Reply(**json.loads(row[0]))

    def put(self, key: str, reply: Reply) -> None:
        self._database.execute("REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(asdict(reply))))

    def forget(self, keys: Iterable[str]) -> None:
        with self._database.atomic():
            for key in keys:
                self._database.execute("DELETE FROM replies WHERE key = ?", (key,))

    def close(self) -> None:
        self._database.close()
