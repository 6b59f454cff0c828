"""How one column's cells become numbers. It is fixed from the training table, and holds for all new rows."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ..arrays import Floats
from ..errors import InputError
from . import dates, numerals
from .cells import FLAG_WORDS, as_arrow_text, cell_key, cell_text, distinct, is_ambiguous, is_gap, votes, widened
from .names import listed
from .options import Mark, ReadOptions, option

_MANY_UNREADABLE = 10


class Column(BaseModel, frozen=True, extra="forbid"):
    name: str
    kind: Literal["number", "date", "flag", "category"]
    values: tuple[bool | int | float | str, ...] = ()
    """A category's values in the order of their codes, or a flag's no and yes, as the user spells them."""
    decimal: Mark = "."
    whole: bool = False
    """Whether training saw only whole numbers, and so never showed which mark sets off decimals."""
    day_first: bool | None = None
    parts: tuple[str, ...] = ()
    """The parts of a date that the model gets. With none, the date is a moment that orders rows."""

    def with_options(self, options: ReadOptions) -> Self:
        given = options.model_dump(include={"decimal", "day_first"}, exclude_none=True)
        return self.model_copy(update=given | {"whole": self.whole and not options.decimal})

    def read(self, cells: pd.Series) -> Floats:
        """One number a cell: its value, its code or its moment. NaN for a gap."""
        numbers = self._read_regular(cells)
        rest = np.isnan(numbers)
        if rest.any():
            codes, values = distinct(cells if rest.all() else cells[rest])
            numbers[rest] = np.array(self.read_cells(values, others=len(cells) - int(rest.sum())))[codes]
        return numbers

    def read_cells(self, cells: Sequence[Any], others: int = 0) -> list[float]:
        """The same, a cell at a time. `others` counts the column's cells that were read already."""
        if self.kind == "category":
            return [self._codes.get(cell_key(cell), math.nan) for cell in cells]
        if self.kind == "flag":
            return [FLAG_WORDS.get(cell_key(cell), math.nan) for cell in cells]
        numbers = self._read_dates(cells) if self.kind == "date" else self._read_numbers(cells)
        if len(cells) >= _MANY_UNREADABLE:
            unread = [cell for cell, number in zip(cells, numbers, strict=True) if number != number]
            strange = [cell for cell in unread if not is_gap(cell)]
            if len(strange) >= _MANY_UNREADABLE and not others and len(unread) == len(cells):
                raise InputError(
                    f"Column {self.name!r} held {self.kind}s in the training table, but here it holds "
                    f"{listed(strange, 3)}. Write them as {self.kind}s."
                )
        return numbers

    def shown(self, numbers: Floats, part: str | None = None) -> list[Any]:
        """Numbers from `read`, or one part of a date, back in the user's values."""
        values = dates.WEEKDAYS if part == "weekday" else self.values
        return [
            None if math.isnan(number) else values[int(number)] if values else _whole(number)
            for number in numbers.tolist()
        ]

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {cell_key(value): code for code, value in enumerate(self.values)}

    def _read_regular(self, cells: pd.Series) -> Floats:
        """The cells that need no judgement, all at once. The rest are NaN."""
        numbers = np.full(len(cells), np.nan)
        if self.kind == "number" and cells.dtype.kind in "biuf":
            numbers[:] = widened(cells).to_numpy(np.float64, na_value=np.nan)
        elif self.kind == "date" and cells.dtype.kind == "M":
            moments = pa.array(cells)
            if self.parts and getattr(moments.type, "tz", None):
                moments = pc.local_timestamp(moments)
            numbers[:] = _seconds(moments)
        elif self.kind in ("number", "date") and (texts := as_arrow_text(cells)) is not None:
            numbers[:] = self._iso_dates(texts) if self.kind == "date" else self._plain_numbers(texts)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _plain_numbers(self, texts: Any) -> Any:
        # Where a mark is in doubt, the cells have to be weighed together.
        other = "," if self.decimal == "." else r"\."
        if pc.any(pc.match_substring_regex(texts, other + ("|[.,][0-9]{3}" if self.whole else ""))).as_py():
            return np.nan
        if self.decimal == ",":
            texts = pc.replace_substring(texts, ",", ".")
        try:
            return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return _matching(texts, numerals.PLAIN).cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _iso_dates(self, texts: Any) -> Any:
        iso = _matching(texts, dates.ISO)
        if self.parts and iso.null_count > texts.null_count:  # The parts are on the local clock.
            iso = _matching(pc.replace_substring_regex(texts, dates.ZONED, r"\1"), dates.ISO)
        try:
            return _seconds(iso)
        except pa.ArrowInvalid:  # A day such as 30 February.
            return np.nan

    def _read_numbers(self, cells: Sequence[Any]) -> list[float]:
        pairs = [numerals.readings(cell) for cell in cells]
        ours = ".,".index(self.decimal)
        doubtful = [cell for cell, pair in zip(cells, pairs, strict=True) if is_ambiguous(pair)]
        shown = votes(pairs) if doubtful else (0, 0)
        if self.whole and not any(shown) and (marked := [cell for cell in doubtful if self.decimal in cell_text(cell)]):
            raise InputError(
                f"Column {self.name!r} held whole numbers in the training table, so the mark in {listed(marked, 1)} "
                f"may set off thousands. Name the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}."
            )
        if shown[1 - ours] > shown[ours]:
            raise InputError(
                f"Column {self.name!r} is read with the decimal mark {self.decimal!r}, but other numbers in it are "
                f"written the other way, so {listed(doubtful, 1)} is in doubt. "
                f"Pass {option('decimal', '.,'[1 - ours])}."
            )
        return [pair[1 - ours] if math.isnan(pair[ours]) else pair[ours] for pair in pairs]

    def _read_dates(self, cells: Sequence[Any]) -> list[float]:
        pairs = [dates.readings(cell, utc=not self.parts) for cell in cells]
        shown = votes(pairs)
        day_first = self.day_first
        if day_first is None:
            doubtful = [cell for cell, pair in zip(cells, pairs, strict=True) if is_ambiguous(pair)]
            if all(shown) or (doubtful and not any(shown)):
                raise unknown_order(self.name, doubtful or cells)
            day_first = shown[0] > 0
        ours = 0 if day_first else 1
        if shown[1 - ours] > shown[ours]:
            other_way = [cell for cell, pair in zip(cells, pairs, strict=True) if votes([pair])[1 - ours]]
            raise InputError(
                f"Column {self.name!r} is read with the {'day' if day_first else 'month'} first, which does not fit "
                f"{listed(other_way, 1)}. If these rows are written the other way, pass "
                f"{option('day_first', not day_first)}."
            )
        return [pair[ours] for pair in pairs]


def unknown_order(name: str, examples: Sequence[Any]) -> InputError:
    return InputError(
        f"The dates in column {name!r} do not show whether the day or the month comes first: {listed(examples, 2)}. "
        f"Pass {option('day_first', True)} or {option('day_first', False)}."
    )


def _matching(texts: Any, pattern: str) -> Any:
    return pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)


def _seconds(moments: Any) -> Any:
    micros = moments.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return micros.to_numpy(zero_copy_only=False) / 1e6


def _whole(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
