"""Numbers as people write them: $1,200.50, 1.200,50 €, (300), 12%."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from .cells import cell_text, is_ambiguous
from .options import Mark

PLAIN = r"^-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"

_CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|zł|Kč)"
_WRITTEN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?{_CURRENCY}? ?(?P<inner>[-(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?:[eE](?P<power>[-+]?[0-9]{1,3}))?"
    rf" ?(?P<percent>%)?{_CURRENCY}?(?P<close>[-)])?"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+|[1-9][0-9]?(?:{commas}[0-9]{{2}})+{commas}[0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?"
    )
    # The last form of the whole part is India's 12,34,567.
    for mark, other, commas in ((".", ",", ","), (",", ".", "'"))
}
_UNGROUP = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_LOOKALIKES = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．，－％￥", "--'   0123456789.,-%¥")
_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? ?\+?)?(?:(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AP])M)?)?")
_NO_NUMBER = (math.nan, math.nan)


def readings(cell: Any) -> tuple[float, float]:
    """The cell's value with a decimal point, and with a decimal comma. NaN where it cannot be read that way."""
    if isinstance(cell, int | float | np.integer | np.floating | np.bool_ | Decimal):
        number = float(cell) if not isinstance(cell, int) or cell.bit_length() < 1000 else math.inf
        return (number, number) if math.isfinite(number) else _NO_NUMBER
    text = cell_text(cell).strip().removeprefix("'")
    if len(text) > 60:
        return _NO_NUMBER
    written = _WRITTEN.fullmatch(text if text.isascii() else text.translate(_LOOKALIKES))
    if written is None:
        hours = _hours(text)
        return hours, hours
    return _value(written, "."), _value(written, ",")


def mark_by_habit(cells: Iterable[Any]) -> Mark | None:
    """The decimal mark of a column in which every mark has three digits after it, if its other habits show it."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    marked = [text for text in texts if is_ambiguous(readings(text))]
    commas = sum("," in text for text in marked)
    if 0 < commas < len(marked):
        return None
    if commas and all(text.lstrip("-(").startswith(("$", "£")) for text in marked):
        return "."
    # No format of decimals writes both 350 and 1,200: it would be 350,000 or 1,2.
    whole = [len(text) for text in texts if text.isdigit() and text != "0"]
    if whole and max(whole) <= 3 and sum(text.endswith("0") for text in marked) >= 3:
        return "." if commas else ","
    return None


def _value(written: re.Match[str], mark: str) -> float:
    opened, sign, inner, digits, power, percent, close = written.groups()
    if not _DIGITS[mark].fullmatch(digits) or ("(" in (opened, inner)) != (close == ")"):
        return math.nan
    # Moving the exponent gives 12.3% exactly as 0.123 is read, which dividing does not.
    number = float(f"{digits.translate(_UNGROUP[mark])}e{int(power or 0) - (2 if percent else 0)}")
    if not math.isfinite(number):
        return math.nan
    return -number if close or "-" in (sign, inner) else number


def _hours(text: str) -> float:
    """A length of time, or a time of day, in hours."""
    if not text or not (found := _DURATION.fullmatch(text)):
        return math.nan
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[:4])
    if found[5]:
        hours = hours % 12 + 12 * (found[5] == "P")
    return days * 24 + hours + minutes / 60 + seconds / 3600
