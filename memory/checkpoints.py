"""The graph's checkpoints, in the run folder."""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Interrupt
from sqlite_utils import Database, Migrations

from ..tools.definitions import FeatureDefinition
from ..tools.errors import InputError
from .database import check_structure, damaged, flush, naming_damage, open_database

_KIND = "json.zlib"
_INTERRUPT = "featloom.interrupt"

_migrations = Migrations("checkpoints")


@_migrations(name="format_1")
def _format_1(database: Database) -> None:
    """LangGraph makes the tables. This step records the version of what goes into them."""


class PlainJson:
    """Stores JSON and nothing else, so a checkpoint can name no class to build. zlib adds a checksum."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return _KIND, zlib.compress(json.dumps(obj, default=_plain).encode(), 1)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        try:
            return json.loads(zlib.decompress(data[1]), object_hook=_revived)
        except (zlib.error, ValueError, TypeError) as error:
            raise damaged(self._path, "a checkpoint cannot be read") from error


class Checkpoints(SqliteSaver):
    """Stores a step only after flushing the databases that it wrote to, so that it never outlives its labels."""

    def __init__(self, database: Database, path: Path, flushed: Sequence[Path]) -> None:
        super().__init__(database.conn, serde=PlainJson(path))
        self._flushed = flushed

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        flush(*self._flushed)
        return super().put(*args, **kwargs)

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        flush(*self._flushed)
        super().put_writes(*args, **kwargs)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self.put(*args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        self.put_writes(*args, **kwargs)

    def keep_latest(self) -> None:
        """Drop all but a finished search's last checkpoint: each holds the whole state, and only that one is read."""
        latest = "SELECT max(checkpoint_id) FROM checkpoints"
        with self.cursor() as cursor:
            for table in ("writes", "checkpoints"):
                cursor.execute(f"DELETE FROM {table} WHERE checkpoint_id < ({latest})")
        self.conn.execute("VACUUM")


@contextmanager
def open_checkpoints(path: Path, flushed: Sequence[Path] = ()) -> Iterator[Checkpoints]:
    with closing(open_database(path, _migrations)) as database:
        checkpoints = Checkpoints(database, path, flushed)
        with naming_damage(path):
            check_structure(database, path)
            checkpoints.setup()
            next(checkpoints.list(None, limit=1), None)
        yield checkpoints


def _plain(thing: object) -> object:
    if isinstance(thing, Interrupt):
        return {_INTERRUPT: [thing.value, thing.id]}
    if isinstance(thing, FeatureDefinition):
        return thing.to_json()
    if isinstance(thing, BaseException):
        # LangGraph notes why a node failed. The message is left out, since it could quote a key.
        return type(thing).__name__
    raise InputError(f"A run's checkpoints hold plain JSON, and no {type(thing).__name__}.")


def _revived(stored: dict[str, Any]) -> object:
    return Interrupt(*stored[_INTERRUPT]) if _INTERRUPT in stored else stored
