"""The run folder: where each file lives, and how it is written so that a kill at any moment loses nothing."""

import json
import os
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import pandas as pd
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from ..tools.errors import FeatloomError, InputError
from ..tools.learning.model import Model
from ..tools.tasks.task import Task
from .records import Findings, Setup, Step
from .rows import FinalRows, Rows

FORMAT = 1

_LOCK = "featloom.lock"
_WRITTEN_BEFORE_SETUP = {_LOCK, "rows.parquet", "columns.parquet"}
_HISTORY = TypeAdapter(list[Step])


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Let `write` fill a draft that only its owner can read, then put the draft in the place of `path`."""
    draft = path.with_name(f"{path.name}.part")
    try:
        draft.touch(mode=0o600)
        write(draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_whole(path, lambda draft: draft.write_text(text, encoding="utf-8"))


class RunFolder:
    """Every path is relative to the folder, so that it can be moved. A temporary one goes with this object."""

    def __init__(self, path: str | os.PathLike[str], temporary: bool = False) -> None:
        self.path = Path(path).expanduser().absolute()
        self.temporary = temporary
        if temporary:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        self.labels = self.path / "labels.sqlite"
        self.ledger = self.path / "ledger.sqlite"
        self.replies = self.path / "replies.sqlite"
        self.checkpoints = self.path / "checkpoints.sqlite"
        self.review = self.path / "review.json"
        self.report = self.path / "report.html"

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

    def create(self, setup: Setup, rows: Rows, columns: pd.DataFrame) -> None:
        """Store a new run. It exists from the moment that `run.json` does."""
        if self.exists:
            raise InputError(f"Another process has just begun a search in {self.path}.")
        write_whole(self.path / "rows.parquet", rows.save)
        write_whole(self.path / "columns.parquet", columns.to_parquet)
        self.save_setup(setup)

    def save_setup(self, setup: Setup) -> None:
        write_text(self.path / "run.json", json.dumps({"format": FORMAT} | setup.model_dump(mode="json"), indent=1))

    def setup(self) -> Setup:
        if not self.exists:
            raise InputError(f"{self.path} is not a run folder: it has no run.json.")
        with self._reading("run.json") as path:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{self.path} has format {stored['format']}, from a newer featloom. "
                    f"This one reads up to format {FORMAT}: upgrade it."
                )
            return Setup.model_validate(stored)

    def rows(self, setup: Setup, task: Task) -> Rows:
        with self._reading("rows.parquet") as path:
            return Rows.load(path, task, setup.columns.categorical)

    def columns(self) -> pd.DataFrame:
        """The table's columns other than its text, row for row with `rows`, for a report to break figures down by."""
        with self._reading("columns.parquet") as path:
            return pd.read_parquet(path)

    def save_history(self, history: list[Step]) -> None:
        """Keep the history where it can be read while the search runs, and without LangGraph."""
        write_text(self.path / "history.json", _HISTORY.dump_json(history).decode())

    def history(self) -> list[Step]:
        with self._reading("history.json") as path:
            return _HISTORY.validate_json(path.read_bytes()) if path.exists() else []

    def save_result(self, findings: Findings, final: FinalRows, model: Model) -> None:
        """Add a result in one step, then drop the ones that it replaces."""
        earlier = self._results()
        draft = self.path / "result.part"
        draft.mkdir(mode=0o700, exist_ok=True)
        write_text(draft / "result.json", findings.model_dump_json())
        write_whole(draft / "labels.npz", final.save)
        if model.forest is not None:
            write_whole(draft / "model.npz", model.save)
        self.report.unlink(missing_ok=True)
        draft.rename(self.path / f"result-{max(earlier, default=0) + 1}")
        for number in earlier:
            shutil.rmtree(self.path / f"result-{number}")

    @property
    def result_path(self) -> Path:
        """The folder of the present result. What is derived from that result belongs here, and goes with it."""
        if not self.finished:
            raise InputError(f"The search in {self.path} has not finished. Resume it first.")
        return self.path / f"result-{max(self._results())}"

    def findings(self) -> Findings:
        with self._reading(f"{self.result_path.name}/result.json") as path:
            return Findings.model_validate_json(path.read_bytes())

    def final_rows(self) -> FinalRows:
        with self._reading(f"{self.result_path.name}/labels.npz") as path:
            return FinalRows.load(path)

    def model(self) -> Model:
        with self._reading(f"{self.result_path.name}/model.npz") as path:
            return Model.load(path)

    def note_look(self, purpose: str) -> None:
        """Count a look at the holdout. The same purpose again shows nothing new, and is not counted twice."""
        # A folder that is only readable can still be compared and distilled.
        with suppress(PermissionError):
            write_text(self.path / "looks.json", json.dumps(sorted({*self.looks(), purpose})))

    def looks(self) -> list[str]:
        with self._reading("looks.json") as path:
            return list(json.loads(path.read_bytes())) if path.exists() else []

    def _results(self) -> list[int]:
        numbers = (path.name.removeprefix("result-") for path in self.path.glob("result-*"))
        return [int(number) for number in numbers if number.isdecimal()]

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (FeatloomError, PermissionError):
            raise
        except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile, ZlibError) as error:
            raise InputError(f"{self.path / name} is missing or damaged. Restore it from a copy.") from error
