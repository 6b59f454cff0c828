"""Workbooks. Their cells keep their types, so a number there is never ambiguous."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .. import limits
from ..errors import InputError
from .cells import typed
from .layout import HEAD_ROWS, count_expected, data_rows, find_header, used_columns
from .losses import Losses
from .names import listed, name_key
from .options import ReadOptions, option

_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>/]*>')
_SHARED_CELL = re.compile(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d+)<')
_SHARED_END = re.compile(rb"</(?:\w+:)?si>")


class Workbook:
    def __init__(self, path: Path, options: ReadOptions, expect: Sequence[str], losses: Losses) -> None:
        self._losses = losses
        try:
            _check_size(path)
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheet = _choose_sheet(book, options, expect)
                rows = sheet.to_python(skip_empty_area=False)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(f"{path.name} cannot be opened as a workbook: {error}") from None
        header = find_header(rows[: HEAD_ROWS + (options.header_row or 0)], options, expect)
        self._rows = rows[header + 1 :]
        self._names = used_columns(rows[header], self._rows)
        limits.check_columns(len(self._names))
        self.description = f"sheet {sheet.name!r}" + (f", header in row {header + 1}" if header else "")

    def frames(self) -> Iterator[pd.DataFrame]:
        cells = {name: [_cell(row[position]) for row in self._rows] for position, name in self._names.items()}
        for frame in data_rows([pd.DataFrame(cells, dtype=object)], self._losses):
            yield pd.DataFrame({name: typed(frame[name].tolist()) for name in frame})


def _cell(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if type(cell) is datetime.date:
        return datetime.datetime(cell.year, cell.month, cell.day)
    return None if cell == "" else cell


def _choose_sheet(book: CalamineWorkbook, options: ReadOptions, expect: Sequence[str]) -> CalamineSheet:
    names = book.sheet_names
    if options.sheet is not None:
        wanted = str(options.sheet)
        found = [name for name in names if name == options.sheet]
        found += [name for name in names if isinstance(options.sheet, str) and name_key(name) == name_key(wanted)]
        found += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        if not found:
            raise InputError(f"The workbook has no sheet {options.sheet!r}. Its sheets are {listed(names, 20)}.")
        return book.get_sheet_by_name(found[0], load_merged_cells=False)
    best: list[str] = []
    chosen, top = None, (0, False, False)
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
        if not sheet.height:
            continue
        matches = max(count_expected(row, expect) for row in sheet.to_python(nrows=HEAD_ROWS))
        rank = (matches, sheet.height > 1, about.visible == SheetVisibleEnum.Visible)
        if chosen is None or rank > top:
            best, chosen, top = [about.name], sheet, rank
        elif rank == top:
            best.append(about.name)
    if chosen is None:
        raise InputError("The workbook has no sheet with a table.")
    if len(best) > 1:
        raise InputError(f"The table could be on the sheets {listed(best)}. Name one: {option('sheet', best[0])}.")
    return chosen


def _check_size(path: Path) -> None:
    """Measure before opening: the parser fills the whole span of a sheet, and copies a shared text into each cell."""
    limits.check_workbook(0, path.stat().st_size)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        limits.check_workbook(0, sum(member.file_size for member in archive.infolist()))
        shared: list[int] = []
        for name in archive.namelist():
            if name.lower().endswith("sharedstrings.xml"):
                length = 0
                for block in _blocks(archive, name):
                    *whole, rest = map(len, _SHARED_END.split(block))
                    if whole:
                        whole[0], length = whole[0] + length, 0
                    shared += whole
                    length += rest
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                rows = columns = size = 0
                for block in _blocks(archive, name):
                    if cells := _CELL.findall(block):
                        rows = max(rows, int(cells[-1][1]))
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                    size += sum(shared[index] for index in map(int, _SHARED_CELL.findall(block)) if index < len(shared))
                    limits.check_workbook(rows * columns, size)


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """A member's XML, cut only before an element that holds a cell or a text."""
    with archive.open(name) as member:
        rest = b""
        while block := member.read(1 << 20):
            block = rest + block
            cut = max(block.rfind(b"<c "), block.rfind(b"<si>"))
            cut = cut if cut > 0 else len(block)
            yield block[:cut]
            rest = block[cut:]
        yield rest


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
