"""The graph's checkpoints, in the run folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from ..tools.errors import InputError


@contextmanager
def open_checkpoints(path: Path) -> Iterator[SqliteSaver]:
    """A checkpointer that loads plain data only, so that someone else's folder runs no code."""
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        saver = SqliteSaver(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        try:
            saver.setup()
            next(saver.list(None, limit=1), None)
        except sqlite3.OperationalError:
            raise
        except (sqlite3.DatabaseError, ValueError) as error:
            raise InputError(f"{path} is damaged. Restore it from a copy.") from error
        yield saver


def keep_latest(saver: SqliteSaver) -> None:
    """Drop all but the last checkpoint of a finished search: each holds the whole state, and only that one is read."""
    with saver.cursor() as cursor:
        for table in ("writes", "checkpoints"):
            cursor.execute(f"DELETE FROM {table} WHERE checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints)")
    saver.conn.execute("VACUUM")
