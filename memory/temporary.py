"""The folder of a run that the user gave none."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from .folder import RunFolder


class TemporaryFolder(RunFolder):
    """Lasts as long as anything in this process refers to it. A pickle carries its files, and unpacks them anew."""

    def __init__(self, files: dict[str, bytes] | None = None) -> None:
        super().__init__(tempfile.mkdtemp(prefix="featloom-"))
        self._removal = weakref.finalize(self, _remove, self.path, os.getpid())
        for name, content in (files or {}).items():
            for folder in reversed(Path(name).parents):
                (self.path / folder).mkdir(mode=0o700, exist_ok=True)
            (self.path / name).touch(mode=0o600)
            (self.path / name).write_bytes(content)

    @property
    def temporary(self) -> bool:
        return self._removal.alive

    def keep(self) -> None:
        self._removal.detach()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        files = [path for path in self.path.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm"))]
        return TemporaryFolder, ({path.relative_to(self.path).as_posix(): _content(path) for path in files},)


def _remove(path: Path, owner: int) -> None:
    # A forked worker inherits the object, and must leave the folder to its parent.
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


def _content(path: Path) -> bytes:
    if path.suffix != ".sqlite":
        return path.read_bytes()
    # The latest of an open database is in its log.
    with closing(sqlite3.connect(path)) as connection:
        return connection.serialize()
