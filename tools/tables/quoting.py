"""Telling which rows of a delimited file can be handed to a parser as they stand."""

import re
from typing import NamedTuple

import numpy as np

_QUOTE, _NEWLINE = b'"\n'


class Stretch(NamedTuple):
    size: int
    lines: int
    has_breaks: bool
    """Whether any cell holds a line break."""


def well_quoted(data: memoryview, separator: bytes, width: int) -> Stretch | None:
    """The whole rows at the start of `data`, if every quote in them opens or closes a cell beyond doubt."""
    codes = np.frombuffer(data, np.uint8)
    quotes, breaks = np.flatnonzero(codes == _QUOTE), np.flatnonzero(codes == _NEWLINE)
    inside = np.searchsorted(quotes, breaks) % 2 == 1
    if inside.all():
        return None
    lines = int(np.flatnonzero(~inside)[-1]) + 1
    breaks, inside = breaks[:lines], inside[:lines]
    codes, quotes = codes[: breaks[-1] + 1], quotes[quotes < breaks[-1]]
    # Before a quote at the very start, -1 finds the last line break, which will do.
    neighbours = codes[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    if neighbours.tobytes().translate(None, b'"\r\n' + separator):
        return None
    if inside.any():
        marks = np.searchsorted(np.flatnonzero(codes == separator[0]), breaks)
        unlike_a_row = np.diff(marks, prepend=0) != width - 1
        starts = np.flatnonzero(np.concatenate([[True], ~inside[:-1]]))
        long = np.diff(starts, append=lines) >= telling_lines(separator, width)
        if (long & ~np.logical_or.reduceat(unlike_a_row, starts)).any():
            return None
    return Stretch(len(codes), lines, bool(inside.any()))


def telling_lines(separator: bytes, width: int) -> float:
    """A row of this many lines, each as wide as the header, is several rows with two stray quotes that pair."""
    if separator == b"\t" and width > 1:
        return 2
    # Prose has commas, so a few lines may have the right number of them by chance.
    return 4 if width > 3 else np.inf


def regular_rows(separator: bytes, width: int) -> re.Pattern[bytes]:
    """Matches a run of rows of the header's width whose quotes are beyond doubt. It is slower than `well_quoted`."""
    mark = re.escape(separator.decode())
    like_a_row = rf"(?:[^{mark}\n]*+{mark}){{{width - 1}}}[^{mark}\n]*+\n"
    quoted = rf'"[^"\n]*+(?:""[^"\n]*+)*(?:\n(?!{like_a_row})[^"]*+(?:""[^"]*+)*)?"'
    cell = rf'(?>[^ "{mark}\r\n][^{mark}\r\n]*+|{quoted}|(?! *")[^{mark}\r\n]*+)'
    return re.compile(rf"(?:(?>{cell}(?:{mark}{cell}){{{width - 1}}}[\r\n]++)){{0,2000}}".encode())


def one_cell(separator: bytes) -> re.Pattern[bytes]:
    """Matches a cell unless it opens a quote that does not close where a cell ends. Group 1 is a quoted content."""
    mark = re.escape(separator.decode())
    # People type a space after the separator, also before a quote.
    gap = "" if separator == b" " else " *+"
    return re.compile(rf'{gap}"([^"]*+(?:""[^"]*+)*)"{gap}(?=[{mark}\r\n])|(?!{gap}")[^{mark}\r\n]*+'.encode())
