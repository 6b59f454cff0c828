"""The hidden folder beside an output file, where a long job keeps what it has done until the file is whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from ..tools.arrays import Floats, Labels
from ..tools.errors import InputError
from .folder import write_text, write_whole

Scores = tuple[Labels, Floats]
"""A chunk's labels and raw scores."""

_LOCK = "lock"


class Draft:
    def __init__(self, out: Path) -> None:
        self.path = out.with_name(f".{out.name}.featloom")
        self.output = self.path / "output" / out.name
        """Where the file is written, so that what a kill leaves of it can be cleared away."""

    @property
    def name(self) -> str:
        """The same for as long as the job is unfinished, and another for the next job."""
        path = self.path / "name"
        if not path.exists():
            write_text(path, uuid.uuid4().hex)
        return path.read_text(encoding="utf-8")

    @property
    def is_empty(self) -> bool:
        return {entry.name for entry in self.path.iterdir()} <= {_LOCK, self.output.parent.name}

    def scores(self, key: str) -> Scores | None:
        try:
            with (self.path / f"{key}.npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return arrays["labels"], arrays["raw"]
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            return None

    def keep(self, key: str, scores: Scores) -> None:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                np.savez(file, labels=scores[0], raw=scores[1])

        write_whole(self.path / f"{key}.npz", write)


@contextmanager
def drafting(out: Path, overwrite: bool) -> Iterator[Draft]:
    """Hold the draft of `out`. If the block ends well, its output takes that name and the folder goes."""
    draft = Draft(out)
    try:
        draft.path.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
    lock = FileLock(draft.path / _LOCK, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is writing {out}.") from None
    finished = False
    try:
        shutil.rmtree(draft.output.parent, ignore_errors=True)
        draft.output.parent.mkdir()
        yield draft
        if out.exists() and not overwrite:
            raise InputError(f"{out} has appeared in the meantime. Move it away, or allow overwriting.")
        with draft.output.open("rb+") as file:
            os.fsync(file.fileno())
        draft.output.replace(out)
        finished = True
    finally:
        spent = finished or draft.is_empty
        lock.release()
        if spent:
            shutil.rmtree(draft.path, ignore_errors=True)
