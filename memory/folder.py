"""The run folder: where each file lives, and how it is written so that a kill at any moment loses nothing."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from ..tools.errors import FeatloomError, InputError
from ..tools.learning.model import Model
from ..tools.seeds import digest
from ..tools.tasks.task import Task
from .records import Findings, Setup, Step
from .rows import FinalRows, Rows

FORMAT = 1

_LOCK = "featloom.lock"
TABLES = ("rows.parquet", "columns.parquet")
_WRITTEN_BEFORE_SETUP = {_LOCK, *TABLES}
_HISTORY = TypeAdapter(list[Step])
_LOOKS = TypeAdapter(list[str])
_SMALLEST_DATABASE = 512
_SIGNS_OF_DAMAGE = (OSError, ValueError, LookupError, TypeError, EOFError, RuntimeError, BadZipFile, ZlibError)


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Let `write` fill a draft that only its owner can read, then put the draft in the place of `path`."""
    draft = path.with_name(f"{path.name}.part")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600, exist_ok=False)
        write(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_whole(path, lambda draft: draft.write_text(text, encoding="utf-8"))


def write_sealed(path: Path, content: dict[str, Any]) -> None:
    """Write a JSON object with a checksum of its content, which other line endings or indentation leave valid."""
    write_text(path, json.dumps(content | {"checksum": digest(content)}, indent=1))


def unsealed(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of what `write_sealed` wrote."""
    content = dict(stored)
    if content.pop("checksum") != digest(content):
        raise ValueError("the checksum does not match")
    return content


class RunFolder:
    """Every path is relative to the folder, so that it can be moved."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.labels = self.path / "labels.sqlite"
        self.ledger = self.path / "ledger.sqlite"
        self.replies = self.path / "replies.sqlite"
        self.checkpoints = self.path / "checkpoints.sqlite"
        self.review = self.path / "review.json"
        self.report = self.path / "report.html"
        self._pinned: int | None = None

    @property
    def temporary(self) -> bool:
        return False

    def keep(self) -> None:
        """Let the folder outlast this process, as a named one does anyway."""

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return bool(self._results())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this process alone, and make it if it is new."""
        if not self.exists:
            self._make()
        self._refuse_links()
        lock = FileLock(self.path / _LOCK, mode=0o600, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another process is searching in {self.path}. `featloom show` still works.") from None
        try:
            yield
        finally:
            lock.release()

    def _make(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. A run needs a new or empty folder.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {entry.name.removesuffix(".part") for entry in self.path.iterdir()}
        unfinished_start = _LOCK in names and names <= _WRITTEN_BEFORE_SETUP | {"run.json"}
        if names and not unfinished_start:
            raise InputError(f"{self.path} holds other files and no run.json. A run needs a new or empty folder.")
        self.path.chmod(0o700)

    def _refuse_links(self) -> None:
        """Through a link, someone else's folder could have a file elsewhere read or written over."""
        home = os.path.realpath(self.path)
        for path in self.path.rglob("*"):
            if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(home):
                raise InputError(f"{path} is a link that leads out of the run folder. Put the file itself there.")

    def create(self, setup: Setup, rows: Rows, columns: pd.DataFrame) -> None:
        """Store a new run. It exists from the moment that `run.json` does."""
        if self.exists:
            raise InputError(f"Another process has just begun a search in {self.path}.")
        write_whole(self.path / "rows.parquet", rows.save)
        write_whole(self.path / "columns.parquet", lambda draft: columns.to_parquet(draft, write_page_checksum=True))
        self.save_setup(setup)

    def save_setup(self, setup: Setup) -> None:
        write_sealed(self.path / "run.json", {"format": FORMAT} | setup.model_dump(mode="json"))

    def setup(self) -> Setup:
        if not self.exists:
            raise InputError(f"{self.path} is not a run folder: it has no run.json.")
        self._refuse_links()
        with self._reading("run.json") as path:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{self.path} has format {stored['format']}, from a newer featloom. "
                    f"This one reads up to format {FORMAT}: upgrade it."
                )
            return Setup.model_validate(unsealed(stored))

    def databases(self) -> list[str]:
        """The names of the databases that are here now."""
        return sorted(path.name for path in self.path.iterdir() if path.suffix in (".sqlite", ".db"))

    def check_databases(self, setup: Setup, *only: Path) -> None:
        """A lost database would be made anew, empty: its labels would be bought again, or its spending forgotten."""
        for path in only or [self.path / name for name in setup.databases]:
            if path.name in setup.databases and not (path.is_file() and path.stat().st_size >= _SMALLEST_DATABASE):
                raise _lost(path)

    def rows(self, setup: Setup, task: Task) -> Rows:
        with self._reading("rows.parquet") as path:
            return Rows.load(path, task, setup.columns.categorical)

    def columns(self) -> pd.DataFrame:
        """The table's columns other than its text, row for row with `rows`, for a report to break figures down by."""
        with self._reading("columns.parquet") as path:
            return pd.read_parquet(path, page_checksum_verification=True)

    def save_history(self, history: list[Step]) -> None:
        """Keep the history where it can be read while the search runs, and without LangGraph."""
        write_text(self.path / "history.json", json.dumps(history))

    def history(self) -> list[Step]:
        with self._reading("history.json") as path:
            return _HISTORY.validate_python(json.loads(path.read_bytes())) if path.exists() else []

    def save_result(self, findings: Findings, final: FinalRows, model: Model) -> None:
        """Add a result in one step, then drop the ones that it replaces."""
        earlier = self._results()
        draft = self.path / "result.part"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        write_sealed(draft / "result.json", findings.model_dump(mode="json"))
        write_whole(draft / "labels.npz", final.save)
        if model.forest is not None:
            write_whole(draft / "model.npz", model.save)
        self.report.unlink(missing_ok=True)
        draft.rename(self.path / f"result-{max(earlier, default=0) + 1}")
        self._pinned = None
        for number in earlier:
            shutil.rmtree(self.path / f"result-{number}")

    @property
    def result_path(self) -> Path:
        """The folder of the present result. What is derived from that result belongs here, and goes with it."""
        if not (numbers := self._results()):
            raise InputError(f"The search in {self.path} has not finished. Resume it first.")
        if self._pinned not in (None, max(numbers)):
            raise InputError(f"The search in {self.path} has gone on, and replaced this result. Load it again.")
        return self.path / f"result-{max(numbers)}"

    def pin_result(self) -> None:
        """Keep to the present result, so that nothing read from it or made for it is mixed with a later one's."""
        self._pinned = max(self._results(), default=None)

    def findings(self) -> Findings:
        with self._reading(f"{self.result_path.name}/result.json") as path:
            return Findings.model_validate(unsealed(json.loads(path.read_bytes())))

    def final_rows(self) -> FinalRows:
        with self._reading(f"{self.result_path.name}/labels.npz") as path:
            return FinalRows.load(path)

    def model(self) -> Model:
        with self._reading(f"{self.result_path.name}/model.npz") as path:
            return Model.load(path)

    def note_look(self, purpose: str) -> None:
        """Count a look at the holdout. The same purpose again shows nothing new, and is not counted twice."""
        # A folder that is only readable can still be compared and distilled.
        if os.access(self.path, os.W_OK):
            with FileLock(self.path / "looks.lock", mode=0o600):
                write_sealed(self.path / "looks.json", {"looks": sorted({*self.looks(), purpose})})

    def looks(self) -> list[str]:
        with self._reading("looks.json") as path:
            if not (path.exists() or self.finished):
                return []
            return _LOOKS.validate_python(unsealed(json.loads(path.read_bytes()))["looks"])

    def _results(self) -> list[int]:
        numbers = (path.name.removeprefix("result-") for path in self.path.glob("result-*"))
        return [int(number) for number in numbers if number.isdecimal()]

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (FeatloomError, PermissionError):
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise _lost(self.path / name) from error


def _lost(path: Path) -> InputError:
    cure = "delete it" if path.name == "history.json" else "start a run in a new folder"
    if path.name in ("result.json", "labels.npz", "model.npz"):
        cure = f"delete {path.parent.name} and resume the run"
    return InputError(f"{path} is missing or damaged. Restore it from a copy, or {cure}.")
