"""One spelling for a cell, whether it came typed from a DataFrame or as text from a file."""

import datetime
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Ints

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_PLAIN_NUMBER = re.compile(r"(-?)0*([0-9]+)(?:\.([0-9]*?)0*)?")
# Excel translates its errors (#DIV/0!, #WERT!, #BOŞ!), so most are known by their form.
_ERROR = re.compile(r"#[^\sa-z]{2,14}[!?]|#¡\S+!|#¿\S+\?|#N/[ADB]|#NV|#YOK|#{3,}|Err:\d{3}")
_GAP_WORDS = frozenset(
    {"", "na", "n/a", "n.a", "nan", "nat", "<na>", "null", "(null)", "none", "nil", "missing", "unknown", "\\n"}
    | {"inf", "-inf", "+inf", "infinity", "-infinity"}
)
FLAG_WORDS = {"true": 1, "yes": 1, "y": 1, "t": 1, "1": 1, "false": 0, "no": 0, "n": 0, "f": 0, "0": 0}
FLAG_WORDS |= {"wahr": 1, "vrai": 1, "verdadero": 1, "falsch": 0, "faux": 0, "falso": 0}


def cell_text(cell: Any) -> str:
    """The cell as a file would hold it: "" for a gap, and 1.0 as "1"."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating | Decimal):
        return "" if cell != cell else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def whole_characters(text: str) -> str:
    """Half a character, as a cut-off emoji leaves, can be neither stored nor sent, so it is marked as damaged."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def cell_key(cell: Any, *, fold: bool = True) -> str:
    """What the spellings of one value share: `Yes`, `yes ` and `Yes.`, or 1, "01" and "1.0". It is "" for a gap."""
    text = " ".join(cell_text(cell).split())
    if text.startswith(("#", "Err:")) and _ERROR.fullmatch(text):
        return ""
    if number := _PLAIN_NUMBER.fullmatch(text):
        return number[1] + number[2] + (f".{number[3]}" if number[3] else "")
    if not fold:
        return unicodedata.normalize("NFC", text)
    return unicodedata.normalize("NFKC", text).casefold().removesuffix("." if text[-2:-1].isalpha() else "")


def is_gap(cell: Any) -> bool:
    """Whether a cell among numbers or dates stands for no value. Among words, `NA` is a word."""
    key = cell_key(cell)
    return key in _GAP_WORDS or not key.strip("-–—?.*$€£ ")


def is_ambiguous(readings: tuple[float, float]) -> bool:
    """Whether a cell can be read both ways, with different results: 1,234 or 01/02/2024."""
    return abs(readings[0] - readings[1]) > 0


def votes(readings: Sequence[tuple[float, float]]) -> tuple[int, int]:
    """How many cells can be read only the first way, and how many only the second."""
    one_way = [math.isnan(second) for first, second in readings if math.isnan(first) != math.isnan(second)]
    return sum(one_way), len(one_way) - sum(one_way)


def distinct(cells: pd.Series) -> tuple[Ints, list[Any]]:
    """The distinct cells, and each row's position among them. A gap is the last, None."""
    if cells.dtype == object or (isinstance(cells.dtype, pd.ArrowDtype) and _is_nested(cells.dtype)):
        cells = pd.Series([_hashable(cell) for cell in cells.tolist()], dtype=object)
    codes, values = pd.factorize(widened(cells))
    return np.where(codes < 0, len(values), codes), [*values.tolist(), None]


def widened(cells: pd.Series) -> pd.Series:
    """Single-precision numbers as the decimals that they print as, which is what a saved file holds."""
    if not is_narrow(cells.dtype):
        return cells
    printed = pa.array(cells.to_numpy(np.float32, na_value=np.nan)).cast(pa.string())
    return pd.Series(printed.cast(pa.float64()).to_numpy())


def is_narrow(dtype: Any) -> bool:
    return bool(dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8)


def without_views(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow's view types, which Polars hands over, as the plain ones that pandas can filter and describe."""
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and (plain := _VIEWS.get(dtype.pyarrow_dtype)) is not None:
            frame = frame.copy(deep=False)
            frame.isetitem(position, pd.arrays.ArrowExtensionArray(pa.array(frame.iloc[:, position]).cast(plain)))
    return frame


def as_arrow_text(cells: pd.Series) -> Any:
    """The column as Arrow strings, or None if it holds anything else."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or pd.api.types.infer_dtype(cells) != "string":
        return None
    try:
        return pa.array(cells, pa.large_string(), from_pandas=True)
    except (UnicodeError, pa.ArrowException):
        return None


def _is_nested(dtype: pd.ArrowDtype) -> bool:
    return bool(pa.types.is_nested(dtype.pyarrow_dtype) or pa.types.is_null(dtype.pyarrow_dtype))


def _hashable(cell: Any) -> Any:
    # As a key, True would be merged with 1.
    return cell_text(cell) if isinstance(cell, bool | list | dict | set | np.ndarray) else cell


def typed(cells: list[Any], kinds: set[type] | None = None) -> pd.Series:
    """A column of Python values, with a type if they share one. `kinds` are the types in the whole file's column."""
    kinds = (set(map(type, cells)) if kinds is None else kinds) - {type(None)}
    shared: list[tuple[set[type], Any]] = [
        ({str}, TEXT),
        ({bool}, "boolean"),
        ({int}, "Int64"),
        ({int, float}, "float64"),
        ({datetime.datetime}, "datetime64[us]"),
    ]
    return pd.Series(cells, dtype=next((dtype for types, dtype in shared if kinds <= types), object))
