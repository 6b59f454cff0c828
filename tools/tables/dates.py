"""Dates in their common spellings, as seconds since 1970."""

import calendar
import datetime
import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from .cells import cell_text

ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?)?$"
ZONED = r"(:[0-9.]+)(?:Z|[-+][0-9]{2}:?[0-9]{2})$"
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# The calendar module's names follow the machine's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})(?:-(\d\d)|[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?|-?q([1-4]))")
# With dots, a short year needs a padded day and month, or version 1.2.10 would be a date.
_YEAR_LAST = re.compile(r"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMED = [
    re.compile(r"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>[a-z]{3,9})[-/., ]*(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]{3,9})[-/. ]+(?:(?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+)?(?P<year>\d{4})"),
    re.compile(r"(?P<year>\d{4})[-/ ](?P<month>[a-z]{3,9})[-/ ](?P<day>\d\d?)"),
]
# A spreadsheet's count of days, for the years 1954 to 2064.
_SERIAL = re.compile(r"[2-5][0-9]{4}(?:[.,][0-9]+)?")
_SERIAL_OF_1970 = 25569
# Seconds or milliseconds since 1970, for the years 2001 to 2064. pandas writes the latter to JSON.
_UNIX = re.compile(r"([12][0-9]{9})([0-9]{3})?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_NO_DATE = (math.nan, math.nan)


def readings(cell: Any, *, utc: bool = False) -> tuple[float, float]:
    """The cell's moment with the day first, and with the month first. NaN where it cannot be read that way.

    The moment is on the clock as written, so that the hour is the local one, unless `utc` is set.
    """
    text = cell_text(cell)
    if _SERIAL.fullmatch(text):
        moment = float(round((float(text.replace(",", ".")) - _SERIAL_OF_1970) * 86400))
        return moment, moment
    if unix := _UNIX.fullmatch(text):
        moment = float(f"{unix[1]}.{unix[2] or 0}")
        return moment, moment
    if not 6 <= len(text) <= 60:
        return _NO_DATE
    text, seconds = " ".join(text.lower().split()), 0.0
    if clock := _CLOCK.search(text):
        text, seconds = text[: clock.start()], _seconds(clock, utc)
    day_first, month_first = _midnights(text)
    return day_first + seconds, month_first + seconds


def _months(seconds: Ints) -> Ints:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


PARTS: dict[str, Callable[[Ints], Ints]] = {
    "year": lambda seconds: _months(seconds) // 12 + 1970,
    "month": lambda seconds: _months(seconds) % 12 + 1,
    "weekday": lambda seconds: (seconds // 86400 + calendar.THURSDAY) % 7,
    "hour": lambda seconds: seconds // 3600 % 24,
}


def split_moments(moments: Floats, parts: tuple[str, ...]) -> Floats:
    """One column for each of the parts."""
    gaps = np.isnan(moments)
    seconds = np.floor(np.where(gaps, 0, moments)).astype(np.int64)
    columns = np.array([PARTS[part](seconds) for part in parts], dtype=np.float64).T
    columns[gaps] = np.nan
    return columns


def _seconds(clock: re.Match[str], utc: bool) -> float:
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups()
    if int(hour) > 24:
        return math.nan
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    ahead = int(f"{sign}1") * (int(zone_hours) * 3600 + int(zone_minutes or 0) * 60) if utc and sign else 0
    return hours * 3600 + int(minute) * 60 + float((second or "0").replace(",", ".")) - ahead


@lru_cache(maxsize=20_000)
def _midnights(text: str) -> tuple[float, float]:
    text = _WEEKDAY.sub("", text)
    if found := _YEAR_LAST.fullmatch(text):
        first, second = int(found[1]), int(found[3])
        return _midnight(found[4], second, first), _midnight(found[4], first, second)
    if found := _YEAR_FIRST.fullmatch(text):
        moment = _midnight(found[1], int(found[2] or found[3] or int(found[5]) * 3 - 2), int(found[4] or 1))
        return moment, moment
    if found := _COMPACT.fullmatch(text):
        moment = _midnight(found[1], int(found[2]), int(found[3]))
        return moment, moment
    for pattern in _NAMED:
        if found := pattern.fullmatch(text):
            month = next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(found["month"])), 0)
            moment = _midnight(found["year"], month, int(found["day"] or 1))
            return moment, moment
    return _NO_DATE


def _midnight(year: str, month: int, day: int) -> float:
    # Two digits are read as POSIX reads them, so that the result does not depend on today's date.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return datetime.datetime(century + int(year), month, day, tzinfo=datetime.UTC).timestamp()
    except ValueError:
        return math.nan
