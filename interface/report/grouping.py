"""A column's rows in a few groups that a table can show."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...tools.arrays import Floats, Ints
from ...tools.masking import Masker
from ...tools.tables.schema import Schema


class Groups(NamedTuple):
    names: list[str]
    codes: Ints
    """Each row's position in `names`."""


def groups_of(cells: "pd.Series[str]", schema: Schema, mask: Masker, most: int) -> Groups:
    """The column's values if it has at most `most`. Otherwise quarters of a number or a date, or the commonest."""
    column = next((each for each in (*schema.inputs, *schema.measures) if each.name == cells.name), None)
    words = cells.str.strip().replace("", None)
    if column is None:
        numbers = pd.to_numeric(words, errors="coerce").to_numpy(float, na_value=np.nan)
        ordered = bool(np.isfinite(numbers).sum() == words.count())
    else:
        numbers, ordered = column.read(cells), column.kind in ("number", "date")
        # The model's own reading merges the spellings of one value.
        words = words if ordered else pd.Series(column.shown(numbers), cells.index, "string").fillna(words)
    if ordered and np.isfinite(numbers).any():
        names, codes = _ranges(numbers, most, column is not None and column.kind == "date")
    else:
        counts = words.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        kept = counts.index[: most if len(counts) <= most else most - 1]
        names = [*(mask(str(word))[:60] for word in kept), "all others"]
        codes = np.where(words.isna(), -1, kept.get_indexer(pd.Index(words)) % len(names))
    names.append("missing")
    used, codes = np.unique(codes % len(names), return_inverse=True)
    return Groups([names[code] for code in used], codes)


def _ranges(numbers: Floats, most: int, dated: bool) -> tuple[list[str], Ints]:
    def words(number: float) -> str:
        return (
            str(np.datetime64(int(number), "s"))[:10]
            if dated
            else f"{number:.0f}"
            if abs(number) >= 1e4
            else f"{number:.4g}"
        )

    known = np.isfinite(numbers)
    tops = np.unique(numbers[known])
    if len(tops) > most:
        tops = np.unique(np.quantile(numbers[known], [0.25, 0.5, 0.75, 1], method="lower"))
    lows = [numbers[known & (numbers > below)].min() for below, _ in pairwise([-np.inf, *tops])]
    names = [words(top) if low == top else f"{words(low)} to {words(top)}" for low, top in zip(lows, tops, strict=True)]
    return names, np.where(known, np.searchsorted(tops, numbers), -1)
