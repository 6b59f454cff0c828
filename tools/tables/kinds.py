"""What a column of the training table holds, judged from its cells."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask
from ..errors import InputError
from . import dates, numerals
from .cells import FLAG_WORDS, cell_key, cell_text, distinct, is_ambiguous, is_gap, votes
from .columns import Column, unknown_order
from .names import listed, name_words
from .options import Mark, ReadOptions, option

_MOST_SAMPLED = 5_000
_FEWEST_SAMPLED = 100
_TABLE_SAMPLE = 100_000
_READABLE_SHARE = 0.9
_MOST_FLAG_SPELLINGS = 50
_DATE_WORDS = {"date", "datetime", "timestamp"}
# Beside yes and no, `None` and `Unknown` are answers of their own.
_NO_ANSWER = {"na", "n/a", "nan", "<na>", "null"}
_PADDED_CODE = re.compile(r"0[0-9]{3,}")
_SMALL_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")


class Survey:
    """A column's kind and its habits of writing, from an even sample of its filled cells."""

    def __init__(self, name: str, cells: pd.Series, width: int = 1) -> None:
        """`width` counts the table's columns, which share the work."""
        self.name = name
        self.cells = cells
        filled = cells.dropna()
        size = min(_MOST_SAMPLED, max(_FEWEST_SAMPLED, _TABLE_SAMPLE // width))
        codes, values = distinct(filled.iloc[:: math.ceil(len(filled) / size) or 1])
        counts = np.bincount(codes, minlength=len(values)).tolist()
        self.sample = [(value, count) for value, count in zip(values, counts, strict=True) if not is_gap(value)]
        self.values = [value for value, _ in self.sample]
        self.gaps: Mask | None = None

    def read(self, column: Column) -> Floats:
        """All its cells as `column` reads them. `gaps` keeps the rows that gave no number."""
        numbers = column.read(self.cells)
        self.gaps = np.isnan(numbers)
        return numbers

    @cached_property
    def numbers(self) -> list[tuple[float, float]]:
        return [numerals.readings(value) for value in self.values]

    @property
    def doubtful_numbers(self) -> list[str]:
        """Such as 1,234."""
        return [cell_text(value) for value, pair in zip(self.values, self.numbers, strict=True) if is_ambiguous(pair)]

    @cached_property
    def moments(self) -> list[tuple[float, float]]:
        return [dates.readings(value) for value in self.values]

    @cached_property
    def kind(self) -> Literal["number", "date", "flag", "category"]:
        keys = {cell_key(value) for value in self.values[:_MOST_FLAG_SPELLINGS]}
        mixed_letters = keys & {"y", "n"} and keys & {"t", "f"}
        both_ways = {FLAG_WORDS.get(key) for key in keys} == {0, 1}
        if both_ways and keys != {"0", "1"} and not mixed_letters:
            return "flag"
        # Only its name tells dates such as 45279 or 20231219 from numbers.
        if _DATE_WORDS & set(name_words(self.name)) and self._mostly(self.moments, share=1):
            return "date"
        if self._mostly(self.numbers):
            return "number"
        return "date" if self._mostly(self.moments) else "category"

    @property
    def has_words(self) -> bool:
        """Whether something other than numbers and gaps stands among the numbers."""
        return any(math.isnan(point) and math.isnan(comma) for point, comma in self.numbers)

    @property
    def is_padded(self) -> bool:
        """Whether it holds codes such as the postcode 02134."""
        return any(isinstance(value, str) and _PADDED_CODE.fullmatch(value) for value in self.values)

    def column(self, table: "Habits", options: ReadOptions) -> Column:
        """How to read it. What its own cells leave open is settled by the options, then by the other columns."""
        if self.kind == "number":
            return Column(name=self.name, kind="number", decimal=self._decimal(table, options))
        if self.kind == "date":
            return Column(name=self.name, kind="date", day_first=self._day_first(table, options))
        return self._flag() if self.kind == "flag" else self.category()

    def category(self) -> Column:
        """The column as a category, with the commonest spelling of each value."""
        spellings = self.spellings
        values = tuple(_commonest(spellings[key]) for key in sorted(spellings))
        numbered = all(_SMALL_INTEGER.fullmatch(value) for value in values)
        return Column(name=self.name, kind="category", values=tuple(map(int, values)) if numbered else values)

    @cached_property
    def spellings(self) -> dict[str, dict[str, int]]:
        """For each value in the whole column, how often it is spelled each way."""
        codes, values = distinct(self.cells)
        spellings: dict[str, dict[str, int]] = {}
        for value, count in zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True):
            if key := cell_key(value):
                ways, text = spellings.setdefault(key, {}), cell_text(value).strip()
                ways[text] = ways.get(text, 0) + count
        return spellings

    @cached_property
    def shown(self) -> tuple[int, int]:
        """How many of its values can be read only one way: with a point or a comma, the day or the month first."""
        return votes(self.numbers if self.kind == "number" else self.moments)

    def _mostly(self, readings: list[tuple[float, float]], share: float = _READABLE_SHARE) -> bool:
        counts = [count for _, count in self.sample]
        read = sum(count for count, pair in zip(counts, readings, strict=True) if not all(map(math.isnan, pair)))
        return read > 0 and read >= share * sum(counts)

    def _flag(self) -> Column:
        sides: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
        for key, ways in self.spellings.items():
            if key in FLAG_WORDS:
                sides[FLAG_WORDS[key]].update(ways)
            elif key not in _NO_ANSWER:
                return self.category()
        no, yes = map(_commonest, sides)
        in_words = cell_key(yes) in ("yes", "y", "t")
        return Column(name=self.name, kind="flag", values=(no, yes) if in_words else (False, True))

    def _decimal(self, table: "Habits", options: ReadOptions) -> Mark:
        marks: tuple[Mark, Mark] = (".", ",")
        if (own := _agreed(self.shown)) is not None:
            return marks[own]
        if options.decimal:
            return options.decimal
        doubtful = self.doubtful_numbers
        agreed = _agreed(table.numbers)
        if not doubtful:
            return "," if agreed == 1 else "."
        if not any(self.shown) and (habit := numerals.mark_by_habit(self.values)):
            return habit
        if agreed is not None:
            return marks[agreed]
        # With no comma anywhere, 1.234 is what every program means by it.
        if not table.numbers[1] and not any("," in value for value in doubtful):
            return "."
        raise InputError(
            f"The numbers in column {self.name!r} do not show whether their mark sets off decimals or thousands: "
            f"{listed(doubtful, 2)}. Name the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}."
        )

    def _day_first(self, table: "Habits", options: ReadOptions) -> bool | None:
        if (own := _agreed(self.shown)) is not None:
            return own == 0
        if options.day_first is not None:
            return options.day_first
        if (agreed := _agreed(table.dates)) is not None:
            return agreed == 0
        if doubtful := [value for value, pair in zip(self.values, self.moments, strict=True) if is_ambiguous(pair)]:
            raise unknown_order(self.name, doubtful)
        return None


class Habits:
    """`Survey.shown`, summed over a table's columns of numbers and over those of dates."""

    def __init__(self, surveys: Sequence[Survey]) -> None:
        self.numbers, self.dates = (
            [sum(survey.shown[way] for survey in surveys if survey.kind == kind) for way in (0, 1)]
            for kind in ("number", "date")
        )


def _agreed(shown: Sequence[int]) -> int | None:
    """Which of the two ways of reading is shown, if only one is."""
    first, second = map(bool, shown)
    return None if first == second else int(second)


def _commonest(spellings: dict[str, int]) -> str:
    return min(spellings, key=lambda text: (-spellings[text], text))
