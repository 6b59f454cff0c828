"""The one way in for every table: a DataFrame, CSV, TSV, Excel, Parquet or JSON Lines."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import limits
from ..errors import InputError
from .cells import as_arrow_text, without_views
from .delimited import DelimitedFile
from .excel import Workbook
from .json_lines import JsonLinesFile
from .losses import Losses
from .names import tidy_names
from .options import DEFAULTS, ReadOptions
from .parquet import ParquetFile

__all__ = ["ReadOptions", "Table", "read_chunks", "read_table"]

_Source = DelimitedFile | Workbook | JsonLinesFile | ParquetFile


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    """Distinct string names and a RangeIndex. The cells of a delimited file are text."""
    notes: list[str]
    """How the file was read, followed by `losses`."""
    losses: list[str]
    """What was skipped or mended. A DataFrame keeps every row."""


def read_table(
    source: pd.DataFrame | str | PathLike[str], options: ReadOptions = DEFAULTS, *, expect: Sequence[str] = ()
) -> Table:
    """The whole table. `expect` holds names that the user gave, which help to find the sheet and the header."""
    if isinstance(source, pd.DataFrame):
        limits.check_shape(*source.shape)
        frame = without_views(source).set_axis(tidy_names(source.columns), axis=1).reset_index(drop=True)
        return Table(_checked(frame), [], [])
    if not isinstance(source, str | PathLike):
        raise InputError(f"A table is a pandas DataFrame or the path of a file, not {type(source).__name__}.")
    path, losses = Path(source).expanduser(), Losses()
    with _plain_errors(path):
        limits.check_bytes(path.stat().st_size)
        file = _open(path, options, expect, losses)
        if isinstance(file, ParquetFile | JsonLinesFile):
            file.check_whole()
        elif isinstance(file, DelimitedFile) and file.may_pass_limits():
            # Line breaks may be inside cells, so the rows are counted, without being kept.
            for _ in _within_limits(_open(path, options, expect, Losses())):
                pass
        frame = pd.concat(list(_within_limits(file)), ignore_index=True)
    return Table(frame, [f"Read {path.name!r}: {file.description}.", *losses.notes()], losses.notes())


def read_chunks(
    path: str | PathLike[str],
    options: ReadOptions = DEFAULTS,
    *,
    expect: Sequence[str] = (),
    rows: int = 50_000,
    on_loss: Callable[[str], object] = warnings.warn,
) -> Iterator[pd.DataFrame]:
    """The cells and the index of `read_table`, `rows` at a time, from a file of any length.

    At the end, `on_loss` gets each of the table's `losses`. A table without rows gives one empty chunk.
    """
    path, losses = Path(path).expanduser(), Losses()
    held: list[pd.DataFrame] = []
    done = count = 0
    with _plain_errors(path):
        for frame in _open(path, options, expect, losses).frames():
            held.append(_checked(frame))
            count += len(frame)
            if count - done >= rows:
                rest = _joined(held, done)
                while len(rest) >= rows:
                    yield rest.iloc[:rows]
                    rest, done = rest.iloc[rows:], done + rows
                held = [rest]
    if count > done or not done:
        yield _joined(held, done)
    for note in losses.notes():
        on_loss(note)


def _open(path: Path, options: ReadOptions, expect: Sequence[str], losses: Losses) -> _Source:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a stream. Name one file.")
    with path.open("rb") as file:
        start = file.read(8)
    suffix = path.suffix.lower()
    if not start:
        raise InputError(f"{path.name} is empty.")
    if suffix in (".parquet", ".pq") or start.startswith(b"PAR1\x15"):
        return ParquetFile(path)
    if suffix in (".xlsx", ".xlsm") or start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Workbook(path, options, expect, losses)
    if suffix in (".jsonl", ".ndjson", ".json") or start.startswith(b'{"'):
        return JsonLinesFile(path, options, losses)
    return DelimitedFile(path, options, expect, losses)


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _within_limits(file: _Source) -> Iterator[pd.DataFrame]:
    rows = 0
    for frame in file.frames():
        rows += len(frame)
        limits.check_shape(rows, frame.shape[1])
        yield _checked(frame)


def _checked(frame: pd.DataFrame) -> pd.DataFrame:
    for name, cells in frame.items():
        if cells.dtype == object:
            limits.check_cell(
                max((len(cell) for cell in cells.tolist() if isinstance(cell, str)), default=0), str(name)
            )
            continue
        texts = as_arrow_text(cells)
        # Bytes are known without reading the text, and are never fewer than its characters.
        if texts is not None and (pc.max(pc.binary_length(texts)).as_py() or 0) > limits.MAX_CELL_CHARS:
            limits.check_cell(pc.max(pc.utf8_length(texts)).as_py(), str(name))
    return frame


def _joined(frames: list[pd.DataFrame], start: int) -> pd.DataFrame:
    frame = pd.concat(frames, ignore_index=True)
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))
