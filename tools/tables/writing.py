"""Writing tables, a chunk at a time. The file appears under its name only when it is whole."""

import json
import math
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import InputError
from ..outputs import writing
from .cells import TEXT, cell_text, distinct, whole_characters, widened
from .names import tidy_names

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".parquet", ".jsonl", ".ndjson")
_FORMULA = r"^(?:[\t\r]|\s*[-+=@＝＋－＠])"
_SIGNED_NUMBER = r"^ *[-+](?:[$€£]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?)? *$"


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path.name} cannot be written: its name must end in {', '.join(_SUFFIXES)}.")
    return path.suffix.lower()


class TableWriter:
    """The suffix of `path` chooses the format. The index is not written."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._suffix = check_suffix(self.path)
        self._names: list[str] | None = None
        self._parquet: Any = None
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        self._file = self._closing.enter_context(writing(self.path, overwrite=True))
        self._closing.push(self._finish)
        return self

    def __exit__(self, *error: Any) -> None:
        self._closing.__exit__(*error)

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._names is None:
            self.write(pd.DataFrame())
        if self._parquet is not None:
            self._parquet.close()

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
        # pandas' writer is several times slower, and Arrow's quotes either every text or none.
        separator = _SEPARATORS[self._suffix]
        if first:
            self._write_line(separator.join(_fields(pd.Series(frame.columns), separator).to_pylist()).encode())
        if not frame.size:
            return
        lines = _join(*(_fields(cells, separator) for _, cells in frame.items()), between=separator)
        if frame.shape[1] == 1:  # A blank line would be no row.
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        self._write_line(b"\r\n".join(lines.cast(pa.large_binary()).to_pylist()))

    def _write_line(self, line: bytes) -> None:
        self._file.writelines([line, b"\r\n"])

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
        encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=_plain).encode
        columns = [_json_values(cells) for _, cells in frame.items()]
        names = frame.columns.tolist()
        text = "".join(encode(dict(zip(names, row, strict=True))) + "\n" for row in zip(*columns, strict=True))
        self._file.write(whole_characters(text).encode())


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    with TableWriter(path) as writer:
        writer.write(frame)


def _text(cells: pd.Series) -> Any:
    """Any column as Arrow strings."""
    if cells.dtype.kind in "iufM" or cells.dtype == TEXT:
        texts = pa.array(cells).cast(pa.large_string())
        return pc.replace_substring_regex(texts, r"\.0+($|[-+Z])", r"\1") if cells.dtype.kind == "M" else texts
    codes, values = distinct(cells)
    return pa.array([whole_characters(cell_text(value)) or None for value in values], pa.large_string()).take(codes)


def _fields(cells: pd.Series, separator: str) -> Any:
    """Cells as a delimited file holds them. One that a spreadsheet would run gets the apostrophe that marks text."""
    texts = _text(cells).fill_null("")
    if cells.dtype.kind in "biufM":
        return texts
    if pc.any(runs := pc.match_substring_regex(texts, _FORMULA)).as_py():
        runs = pc.and_not(runs, pc.match_substring_regex(texts, _SIGNED_NUMBER))
        texts = pc.if_else(runs, _join("'", texts), texts)
    if pc.any(quoted := pc.match_substring_regex(texts, f'["\r\n{separator}]')).as_py():
        texts = pc.if_else(quoted, _join('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
    return texts


def _join(*parts: Any, between: str = "") -> Any:
    texts = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*texts)


def _arrow(cells: pd.Series) -> Any:
    # Python objects may be numbers in this chunk and words in the next.
    array = _text(cells) if cells.dtype == object else pa.array(cells)
    if pa.types.is_dictionary(array.type):
        values = pa.string() if pa.types.is_null(array.type.value_type) else array.type.value_type
        return array.cast(pa.dictionary(pa.int32(), values, array.type.ordered))
    return array


def _json_values(cells: pd.Series) -> list[Any]:
    if cells.dtype.kind == "M" or cells.dtype == TEXT:
        return list(_text(cells).to_pylist())
    return [_finite(cell) for cell in widened(cells).tolist()]


def _finite(cell: Any) -> Any:
    absent = cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and not math.isfinite(cell))
    return None if absent else cell


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray | np.number | np.bool_) else cell_text(cell)
