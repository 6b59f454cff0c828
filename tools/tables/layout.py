"""Finding the table on a page: its header below any title, and its rows among empty ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import TEXT, cell_text
from .losses import Losses
from .names import name_key, name_text, tidy_names
from .options import ReadOptions, option

HEAD_ROWS = 100
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)


def find_header(rows: Sequence[Sequence[Any]], options: ReadOptions, expect: Sequence[str]) -> int:
    """The position of the row with the column names, among a page's first rows."""
    filled = [sum(bool(cell_text(cell).strip()) for cell in row) for row in rows]
    if options.header_row is not None:
        if not any(filled[options.header_row - 1 : options.header_row]):
            raise InputError(f"Row {options.header_row} is empty. Name the header as in {option('header_row', 1)}.")
        return options.header_row - 1
    if not any(filled):
        raise InputError("The table is empty.")
    expected = {name_key(name) for name in expect}
    if len(expected) > 1 and count_expected(rows[0], expect) == len(expected):
        return 0
    matches = [count_expected(row, expect) for row in rows]
    if max(matches) > 1:
        return matches.index(max(matches))
    usual = median_high(count for count in filled if count)
    # The column of a saved index has no name.
    widths = [count + (count > 0 and not name_text(row[0])) for count, row in zip(filled, rows, strict=True)]
    wide = [position for position, width in enumerate(widths) if width >= 0.75 * usual]
    # One name alone may as well be a title, or a cell far below the header.
    named = [position for position in range(min(len(rows), wide[0] + 4)) if matches[position]]
    return max(named, key=filled.__getitem__) if named else wide[0]


def count_expected(row: Sequence[Any], expect: Sequence[str]) -> int:
    if not expect:
        return 0
    return len({name_key(name) for name in expect} & {name_key(cell) for cell in row if len(cell_text(cell)) < 500})


def used_columns(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> dict[int, str]:
    """The name for each position that has a heading, or a cell in these rows."""
    used = [
        position
        for position in range(len(header))
        if any(name_text(row[position]) for row in chain([header], rows) if position < len(row) and row[position] != "")
    ]
    return dict(zip(used, tidy_names(header[position] for position in used), strict=True))


def data_rows(frames: Iterable[pd.DataFrame], losses: Losses) -> Iterator[pd.DataFrame]:
    """Without empty rows, repeats of the header and a last row of totals."""
    held = None
    for frame in frames:
        if frame.shape[1] > 1:
            frame = _without_filler(frame, losses)
        if held is not None and not len(frame):
            continue
        if held is not None:
            yield held
        held = frame
    if held is not None:
        yield _without_totals(held, losses)


def _without_filler(frame: pd.DataFrame, losses: Losses) -> pd.DataFrame:
    empty, header = np.ones(len(frame), dtype=bool), np.ones(len(frame), dtype=bool)
    for name, cells in frame.items():
        if not empty.any() and not header.any():
            return frame
        rows = np.flatnonzero(empty | header)
        text = (cells if len(rows) == len(cells) else cells.iloc[rows]).astype(TEXT).str.strip()
        empty[rows] &= (text.isna() | (text == "")).to_numpy()
        header[rows] &= (text == name).to_numpy()
    losses.add("empty row", "skipped", int(empty.sum()))
    losses.add("repeated header", "skipped", int(header.sum()))
    return frame[~(empty | header)]


def _without_totals(frame: pd.DataFrame, losses: Losses) -> pd.DataFrame:
    last = [name_text(cell) for cell in frame.iloc[-1]] if len(frame) > 1 else []
    filled = [cell for cell in last if cell]
    if 1 < len(filled) < len(last) and _TOTAL.fullmatch(filled[0]) and not any(map(str.isalpha, "".join(filled[1:]))):
        losses.add("row", "of totals skipped")
        return frame.iloc[:-1]
    return frame
