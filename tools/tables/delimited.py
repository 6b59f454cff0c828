"""CSV and TSV, read as text.

Arrow parses the cells. A pattern goes ahead of it and passes only well-formed rows, because a parser that meets one
stray quote takes the lines after it for a single cell.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .. import limits
from ..errors import InputError
from .cells import TEXT
from .decoding import find_encoding, read_blocks
from .layout import HEAD_ROWS, data_rows, find_header, used_columns
from .losses import Losses
from .options import ReadOptions, option

_SAMPLE_CHARS = 20_000
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n)")
_QUOTED = r'"[^"]*+(?:""[^"]*+)*"'


class DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions, expect: Sequence[str], losses: Losses) -> None:
        self._path, self._losses = path, losses
        encoding = options.encoding or find_encoding(path)
        self._blocks = chain(read_blocks(path, encoding, losses), ["\n"])
        self._text, self._at, self._line, self._ended = "", 0, 1, False
        self._fill()
        self._separator = options.separator or _find_separator(path, self._text[:_SAMPLE_CHARS])
        mark = re.escape(self._separator)
        # People type a space after the separator, also before a quote.
        spaced = "" if self._separator == " " else " *+"
        self._cell = re.compile(rf'{spaced}({_QUOTED}){spaced}(?=[{mark}\r\n])|(?!{spaced}")[^{mark}\r\n]*+')

        head = self._head(HEAD_ROWS + (options.header_row or 0))
        header = find_header([cells for cells, _, _ in head], options, expect)
        names, self._at, self._line = head[header]
        self._width = len(names)
        self._names = used_columns(names, [cells for cells, _, _ in head[header + 1 :]])
        self._crlf = self._text.endswith("\r\n", 0, self._at)
        self._spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
        self._rows = _regular_rows(mark, self._width)
        where = f", header in row {header + 1}" if header else ""
        self.description = f"{encoding}, separator {self._separator!r}{where}"

    def may_pass_limits(self) -> bool:
        """Whether the file has more lines than a table of its width may have rows."""
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // len(self._names))
        if self._path.stat().st_size <= most:
            return False
        with self._path.open("rb") as file:
            return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) > most

    def frames(self) -> Iterator[pd.DataFrame]:
        return data_rows(self._frames(), self._losses)

    def _frames(self) -> Iterator[pd.DataFrame]:
        rows = 0
        while True:
            frame = self._parse(self._sound_rows())
            rows += len(frame)
            if self._losses.damaged > max(rows / 4, 10 if rows else 0):
                raise InputError(
                    f"Many lines of {self._path.name} do not fit its header, read with the separator "
                    f"{self._separator!r}: {' '.join(self._losses.notes())} Quote the cells that hold the separator, "
                    f"or name it or the header, as in {option('separator', ';')} or {option('header_row', 2)}."
                )
            yield frame
            if self._ended:
                return
            self._fill()

    def _fill(self) -> None:
        self._text, self._at = self._text[self._at :], 0
        parts, size = [self._text], len(self._text)
        while size < 2 * limits.MAX_ROW_CHARS and not self._ended:
            parts.append(next(self._blocks, ""))
            size, self._ended = size + len(parts[-1]), not parts[-1]
        self._text = "".join(parts)

    def _head(self, count: int) -> list[tuple[list[str], int, int]]:
        """The first rows, each with the place and the line after it."""
        head: list[tuple[list[str], int, int]] = []
        while len(head) < count and self._has_room():
            cells, end = self._record(self._at)
            if not any(any(row) for row, _, _ in head):
                limits.check_columns(len(cells))
            self._advance(end)
            head.append((cells[: limits.MAX_COLUMNS + 1], self._at, self._line))
        return head

    def _has_room(self) -> bool:
        """Whether the next row, if it is within the limit, is wholly in the buffer."""
        return len(self._text) - self._at > (0 if self._ended else limits.MAX_ROW_CHARS)

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end) or self._text.count("\r", self._at, end)
        self._at = end

    def _sound_rows(self) -> str:
        """The buffer's rows, with the irregular ones written again or left out."""
        sound = io.StringIO()
        writer = csv.writer(sound, delimiter=self._separator, quoting=csv.QUOTE_ALL)
        parts = []
        while self._has_room():
            run = self._rows.match(self._text, self._at)
            if run and run[0]:
                parts.append(run[0])
                self._advance(run.end())
            elif cells := self._mend():
                writer.writerow(cells)
                parts.append(sound.getvalue())
                sound.seek(0)
                sound.truncate()
        return "".join(parts)

    def _mend(self) -> list[str] | None:
        """Take one irregular row. It is kept only if each of its cells has one place to go."""
        line, width = self._line, self._width
        cells, end = self._record(self._at, width)
        self._advance(end)
        if not any(cell.strip() for cell in cells):
            return None
        if len(cells) >= width and not "".join(cells[width:]).strip():
            return cells[:width]
        if 1 < len(cells) < width and width > 3 and self._at < len(self._text):
            rest, end = self._record(self._at)
            if len(cells) + len(rest) == width + 1 and len(rest) > 1:  # One row, cut by a line break without quotes.
                self._losses.skip_line(line)
                self._losses.skip_line(self._line)
                self._advance(end)
                return None
        if min(2, width - 1) <= len(cells) < width:
            self._losses.add("short line", "filled up with empty cells", line=line)
            return cells + [""] * (width - len(cells))
        self._losses.skip_line(line)
        return None

    def _record(self, start: int, width: int | None = None) -> tuple[list[str], int]:
        """The cells of the row at `start`, and its end. A row that is wrongly quoted is kept within its line."""
        line = _LINE.match(self._text, start)
        limits.check_row(len(line[1]) if line else len(self._text) - start, self._line)
        if line is None:  # Cut by the buffer's end, which only a look ahead can meet.
            return [], start
        if '"' not in line[1]:
            return line[1].split(self._separator), line.end()
        cells, end, sound = self._split(start, len(self._text))
        if end > line.end() and (not sound or (width and self._swallows_rows(cells, self._text[start:end], width))):
            cells, end, sound = self._split(start, line.end())
        if width and not sound and len(cells) == width:
            self._losses.add("line", "with a stray quote, which was kept as text", line=self._line)
        return cells, end

    def _swallows_rows(self, cells: list[str], text: str, width: int) -> bool:
        """Whether a row of several lines is rather several rows, with two stray quotes that happen to pair."""
        if "".join(cells[width:]).strip():
            return True
        lines = text.rstrip("\r\n").split("\n")
        # Prose has commas, so a few lines may have the right number of them by chance.
        telling = width > 1 and (self._separator == "\t" or (width > 3 and len(lines) > 3))
        return telling and all(line.count(self._separator) == width - 1 for line in lines)

    def _split(self, start: int, stop: int) -> tuple[list[str], int, bool]:
        cells, at, sound, text = [], start, True, self._text
        while True:
            found = self._cell.match(text, at, stop)
            if found:
                end = found.end()
                cells.append(found[1][1:-1].replace('""', '"') if found[1] else found[0])
            else:  # A quote that does not close where a cell ends is an ordinary character.
                ends = (text.find(mark, at, stop) for mark in (self._separator, "\r", "\n"))
                end, sound = min((place for place in ends if place >= 0), default=stop), False
                cells.append(text[at:end])
            if not text.startswith(self._separator, end, stop) or len(cells) > 2 * limits.MAX_COLUMNS:
                rest = _LINE.match(text, end)
                return cells, rest.end() if rest else stop, sound
            at = end + 1

    def _parse(self, text: str) -> pd.DataFrame:
        positions = [str(position) for position in range(self._width)]
        # Arrow needs a row, and drops a byte-order mark at the start, so a dummy row goes first.
        data = (self._separator.join('""' for _ in positions) + "\n" + text).encode()
        if self._crlf:
            data = data.replace(b"\r\n", b"\n")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.large_string()),
                include_columns=[str(position) for position in self._names],
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        if self._spaced:
            columns = [pc.replace_substring_regex(cells, "^ ", "") for cells in table.columns]
            table = pa.table([pc.if_else(pc.equal(cells, ""), None, cells) for cells in columns], table.column_names)
        frame: pd.DataFrame = table.slice(1).to_pandas(types_mapper=lambda _: TEXT, use_threads=False)
        return frame.set_axis(list(self._names.values()), axis=1)


def _regular_rows(mark: str, width: int) -> re.Pattern[str]:
    """Rows of the header's width whose quotes are beyond doubt."""
    like_a_row = rf"(?:[^{mark}\n]*+{mark}){{{width - 1}}}[^{mark}\n]*+\n"
    quoted = rf'"[^"\n]*+(?:""[^"\n]*+)*(?:\n(?!{like_a_row})[^"]*+(?:""[^"]*+)*)?"'
    cell = rf'(?>[^ "{mark}\r\n][^{mark}\r\n]*+|{quoted}|(?! *")[^{mark}\r\n]*+)'
    return re.compile(rf"(?:(?>{cell}(?:{mark}{cell}){{{width - 1}}}[\r\n]++)){{0,2000}}")


def _find_separator(path: Path, sample: str) -> str:
    if path.suffix.lower() in (".tsv", ".tab"):
        return "\t"
    import clevercsv

    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise InputError(f"The separator of {path.name} is not clear. Name it, as in {option('separator', ';')}.")
    return dialect.delimiter or ","
