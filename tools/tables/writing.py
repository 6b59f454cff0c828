"""Writing tables, a chunk at a time. The file appears under its name only when it is whole."""

import json
import math
import uuid
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from .cells import TEXT, cell_text, distinct, whole_characters
from .names import tidy_names

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".parquet", ".jsonl", ".ndjson")
_FORMULA = r"^(?:[\t\r]|\s*[-+=@＝＋－＠])"
_SIGNED_NUMBER = r"^ *[-+](?:[$€£]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?)? *$"


class TableWriter:
    """The suffix of `path` chooses the format. The index is not written."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._suffix = self.path.suffix.lower()
        if self._suffix not in _SUFFIXES:
            raise InputError(f"{self.path.name} cannot be written: its name must end in {', '.join(_SUFFIXES)}.")
        self._names: list[str] | None = None
        self._parquet: Any = None

    def __enter__(self) -> Self:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Name a file to write.")
        self._partial = self.path.with_name(f".{self.path.name[:40]}.{uuid.uuid4().hex[:8]}.part")
        try:
            self._file = self._partial.open("xb")
        except OSError as error:
            raise InputError(f"{self.path} cannot be written: {error.strerror}.") from None
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            with self._file:
                if kind is None and self._names is None:
                    self.write(pd.DataFrame())
                if self._parquet is not None:
                    self._parquet.close()
            if kind is None:
                self._partial.replace(self.path)
        finally:
            self._partial.unlink(missing_ok=True)

    def write(self, frame: pd.DataFrame) -> None:
        names, first = tidy_names(frame.columns), self._names is None
        if not first and names != self._names:
            raise InputError(f"Every chunk of {self.path.name} must have the same columns.")
        self._names = names
        frame = frame.set_axis(names, axis=1).reset_index(drop=True)
        if self._suffix == ".parquet":
            self._write_parquet(frame)
        elif self._suffix in _SEPARATORS:
            self._write_delimited(frame, first)
        else:
            self._write_json_lines(frame)

    def _write_delimited(self, frame: pd.DataFrame, first: bool) -> None:
        safe = {name: cells if cells.dtype.kind in "biufM" else _inert(cells) for name, cells in frame.items()}
        header = _inert(pd.Series(frame.columns)).tolist() if first else False
        # With CRLF as the line end, the csv module quotes a cell that holds either character.
        text = pd.DataFrame(safe).to_csv(
            sep=_SEPARATORS[self._suffix], header=header, index=False, lineterminator="\r\n"
        )
        self._file.write(text.encode())

    def _write_parquet(self, frame: pd.DataFrame) -> None:
        table = pa.table({str(name): _arrow(cells) for name, cells in frame.items()})
        if self._parquet is None:
            self._parquet = pq.ParquetWriter(self._file, table.schema)
        try:
            table = table.cast(self._parquet.schema)
        except pa.ArrowException as error:
            raise InputError(f"A column of {self.path.name} changes its type between chunks: {error}") from None
        self._parquet.write_table(table)

    def _write_json_lines(self, frame: pd.DataFrame) -> None:
        # pandas' own writer rounds numbers to 15 digits.
        encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
        columns = [[_finite(cell) for cell in cells.tolist()] for _, cells in frame.items()]
        names = frame.columns.tolist()
        text = "".join(encode(dict(zip(names, row, strict=True))) + "\n" for row in zip(*columns, strict=True))
        self._file.write(whole_characters(text).encode())


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    with TableWriter(path) as writer:
        writer.write(frame)


def _text(cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage == "pyarrow":
        return cells.astype(TEXT)
    codes, values = distinct(cells)
    return pd.Series(pd.array([whole_characters(cell_text(value)) or None for value in values], dtype=TEXT).take(codes))


def _inert(cells: pd.Series) -> pd.Series:
    """Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    texts = _text(cells)
    runs = texts.str.contains(_FORMULA) & ~texts.str.contains(_SIGNED_NUMBER)
    return texts.mask(runs, "'" + texts) if runs.any() else texts


def _arrow(cells: pd.Series) -> Any:
    # Python objects may be numbers in this chunk and words in the next.
    array = pa.array(_text(cells) if cells.dtype == object else cells)
    if pa.types.is_dictionary(array.type):
        values = pa.string() if pa.types.is_null(array.type.value_type) else array.type.value_type
        return array.cast(pa.dictionary(pa.int32(), values, array.type.ordered))
    return array


def _finite(cell: Any) -> Any:
    absent = cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and not math.isfinite(cell))
    return None if absent else cell


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray | np.number | np.bool_) else cell_text(cell)
