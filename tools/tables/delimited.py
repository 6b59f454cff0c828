"""CSV and TSV, read as text.

Arrow parses the cells. It gets only well-formed rows, because a parser that meets one stray quote takes the lines
after it for a single cell.
"""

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
from . import quoting
from .cells import TEXT
from .decoding import count_lines, find_encoding, read_blocks
from .layout import HEAD_ROWS, count_expected, data_rows, find_header, used_columns
from .losses import Losses
from .names import listed
from .options import ReadOptions, option

_SAMPLE_BYTES = 2_000_000
_SAMPLE_CHARS = 5_000
_STRETCH_BYTES = 2_000_000
# In a file of one column, commas and semicolons belong to the text.
_NO_SEPARATOR = b"\x1f"
_PROSE = re.compile(r'(?<![^,;\t|\r\n ])"[^"]*+(?:""[^"]*+)*"(?![^,;\t|\r\n])|[^,;\t|\r\n]{30,}+')
_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n)")


class DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions, expect: Sequence[str], losses: Losses) -> None:
        self._path, self._losses = path, losses
        encoding = options.encoding or find_encoding(path) or "utf-8"
        self._blocks = chain(read_blocks(path, encoding, bool(options.encoding), losses), [b"\n"])
        self._data, self._at, self._line, self._ended = b"", 0, 1, False
        self._fill(2 * limits.MAX_ROW_BYTES)
        separator = options.separator or _find_separator(path, self._data[:_SAMPLE_BYTES].decode(errors="ignore"))
        self._separator = separator.encode()
        self._cell = quoting.one_cell(self._separator)

        head = self._head(HEAD_ROWS + (options.header_row or 0))
        header = find_header([cells for cells, _, _ in head], options, expect)
        names, self._at, self._line = head[header]
        if len(set(expect)) > 1 and not count_expected(names, expect):
            raise InputError(
                f"{path.name} has no column {expect[0]!r}, nor any other that is needed. With the separator "
                f"{separator!r}, its columns are {listed(names, 20)}. If they are cut wrongly, name the separator, "
                f"as in {option('separator', ';' if separator == ',' else ',')}."
            )
        layout = f"separator {separator!r}"
        if len(names) == 1 and options.separator is None:
            self._separator, layout = _NO_SEPARATOR, "one column"
            self._cell = quoting.one_cell(self._separator)
        self._width = len(names)
        # Each stretch has a cost for each column, so a wide table gets longer ones.
        self._stretch = _STRETCH_BYTES * (1 + self._width // 100)
        self._names = used_columns(names, [cells for cells, _, _ in head[header + 1 :]])
        self._crlf = self._data.endswith(b"\r\n", 0, self._at)
        self._spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
        self._rows = quoting.regular_rows(self._separator, self._width)
        self.description = f"{encoding}, {layout}" + (f", header in row {header + 1}" if header else "")

    def may_pass_limits(self) -> bool:
        """Whether the file has more lines than a table of its width may have rows."""
        most = min(limits.MAX_ROWS, limits.MAX_CELLS // len(self._names))
        return self._path.stat().st_size > most * self._width and count_lines(self._path) > most

    def frames(self) -> Iterator[pd.DataFrame]:
        return data_rows(self._frames(), self._losses)

    def _frames(self) -> Iterator[pd.DataFrame]:
        rows = 0
        while True:
            frame = self._well_formed()
            if frame is None:
                frame = self._parse(self._sound_rows(), has_breaks=True)
            rows += len(frame)
            if self._losses.damaged > max(rows / 4, 10 if rows else 0):
                raise InputError(
                    f"Many lines of {self._path.name} do not fit its header ({self.description}): "
                    f"{' '.join(self._losses.notes())} Quote the cells that hold the separator, "
                    f"or name it or the header, as in {option('separator', ';')} or {option('header_row', 2)}."
                )
            yield frame
            if self._ended and self._at == len(self._data):
                return

    def _fill(self, size: int) -> None:
        if len(self._data) - self._at >= size or self._ended:
            return
        parts = [self._data[self._at :]]
        held = len(parts[0])
        while held < size and not self._ended:
            parts.append(next(self._blocks, b""))
            held, self._ended = held + len(parts[-1]), not parts[-1]
        self._data, self._at = b"".join(parts), 0

    def _head(self, count: int) -> list[tuple[list[str], int, int]]:
        """The first rows, each with the place and the line after it."""
        head: list[tuple[list[str], int, int]] = []
        while len(head) < count and self._has_room():
            cells, end = self._record(self._at)
            if not any(any(row) for row, _, _ in head):
                limits.check_columns(len(cells))
            self._advance(end)
            head.append(([cell.decode() for cell in cells[: limits.MAX_COLUMNS + 1]], self._at, self._line))
        return head

    def _has_room(self) -> bool:
        """Whether the next row, if it is within the limit, is wholly in the buffer."""
        return len(self._data) - self._at > (0 if self._ended else limits.MAX_ROW_BYTES)

    def _advance(self, end: int) -> None:
        self._line += self._data.count(b"\n", self._at, end) or self._data.count(b"\r", self._at, end)
        self._at = end

    def _well_formed(self) -> pd.DataFrame | None:
        """The next stretch of rows in one go, unless one of them is irregular."""
        self._fill(self._stretch)
        data = memoryview(self._data)[self._at : self._at + 2 * self._stretch]
        stretch = quoting.well_quoted(data, self._separator, self._width)
        if stretch is None:
            return None
        try:
            frame = self._parse(data[: stretch.size], stretch.has_breaks)
        except pa.ArrowInvalid:  # A row of another width.
            return None
        self._at, self._line = self._at + stretch.size, self._line + stretch.lines
        return frame

    def _sound_rows(self) -> bytes:
        """The next stretch of rows, with the irregular ones written again or left out."""
        self._fill(limits.MAX_ROW_BYTES + self._stretch)
        parts = []
        while self._has_room():
            run = self._rows.match(self._data, self._at)
            if run and run[0]:
                parts.append(run[0])
                self._advance(run.end())
            elif cells := self._mend():
                parts.append(self._separator.join(b'"%s"' % cell.replace(b'"', b'""') for cell in cells) + b"\n")
        return b"".join(parts)

    def _mend(self) -> list[bytes] | None:
        """Take one irregular row. It is kept only if each of its cells has one place to go."""
        line, width = self._line, self._width
        cells, end = self._record(self._at, width)
        self._advance(end)
        if not any(cell.strip() for cell in cells):
            return None
        if len(cells) >= width and not b"".join(cells[width:]).strip():
            return cells[:width]
        if 1 < len(cells) < width and width > 3 and self._at < len(self._data):
            rest, end = self._record(self._at)
            if len(cells) + len(rest) == width + 1:  # One row, cut by a line break without quotes.
                self._losses.skip_line(line)
                self._losses.skip_line(self._line)
                self._advance(end)
                return None
        if 1 < len(cells) < width:
            self._losses.add("short line", "filled up with empty cells", line=line)
            return cells + [b""] * (width - len(cells))
        self._losses.skip_line(line)
        return None

    def _record(self, start: int, width: int | None = None) -> tuple[list[bytes], int]:
        """The cells of the row at `start`, and its end. A row that is wrongly quoted is kept within its line."""
        line = _LINE.match(self._data, start)
        limits.check_row(len(line[1]) if line else len(self._data) - start, self._line)
        if line is None:  # Cut by the buffer's end, which only a look ahead can meet.
            return [], start
        if b'"' not in line[1]:
            return line[1].split(self._separator), line.end()
        cells, end, sound = self._split(start, len(self._data))
        if end > line.end() and (not sound or (width and self._swallows_rows(cells, self._data[start:end], width))):
            cells, end, sound = self._split(start, line.end())
        if width and not sound and len(cells) == width:
            self._losses.add("line", "with a stray quote, which was kept as text", line=self._line)
        return cells, end

    def _swallows_rows(self, cells: list[bytes], row: bytes, width: int) -> bool:
        lines = row.rstrip(b"\r\n").split(b"\n")
        telling = len(lines) >= quoting.telling_lines(self._separator, width)
        too_wide = bool(b"".join(cells[width:]).strip())
        return too_wide or (telling and all(line.count(self._separator) == width - 1 for line in lines))

    def _split(self, start: int, stop: int) -> tuple[list[bytes], int, bool]:
        cells: list[bytes] = []
        at, sound, data = start, True, self._data
        while True:
            if found := self._cell.match(data, at, stop):
                end = found.end()
                cells.append(found[0] if found[1] is None else found[1].replace(b'""', b'"'))
            else:  # The quote is an ordinary character.
                rest = _LINE.match(data, at)
                cells.append((rest[1] if rest else data[at:stop]).split(self._separator, 1)[0])
                end, sound = at + len(cells[-1]), False
            if not data.startswith(self._separator, end, stop) or len(cells) > 2 * limits.MAX_COLUMNS:
                rest = _LINE.match(data, end)
                return cells, rest.end() if rest else stop, sound
            at = end + 1

    def _parse(self, rows: bytes | memoryview, has_breaks: bool) -> pd.DataFrame:
        positions = [str(position) for position in range(self._width)]
        # Arrow needs a row, and drops a byte-order mark at the start, so a dummy row goes first.
        data = self._separator.join(b'""' for _ in positions) + b"\n" + rows
        if self._crlf and has_breaks:
            data = data.replace(b"\r\n", b"\n")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=positions, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self._separator.decode(), newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        columns = table.slice(1).columns
        if self._spaced:
            columns = [pc.replace_substring_regex(cells, "^ ", "") for cells in columns]
            columns = [pc.if_else(pc.equal(cells, ""), None, cells) for cells in columns]
        nameless = (cells for position, cells in enumerate(columns) if position not in self._names)
        self._losses.add(
            "cell", "in a column without a name skipped", sum(pc.count(cells).as_py() for cells in nameless)
        )
        arrays = [pd.array(columns[position], dtype=TEXT) for position in self._names]
        return pd.DataFrame(dict(zip(self._names.values(), arrays, strict=True)), copy=False)


def _find_separator(path: Path, sample: str) -> str:
    import clevercsv

    # The sample shows long texts as one word. Else it may hold only two rows, and the semicolons of some code in them.
    sample = _PROSE.sub("text", sample.replace("\0", ""), count=_SAMPLE_CHARS // 4)[:_SAMPLE_CHARS]
    dialect = clevercsv.Detector().detect(sample.rpartition("\n")[0] or sample, delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise InputError(f"The separator of {path.name} is not clear. Name it, as in {option('separator', ';')}.")
    return dialect.delimiter or ","
