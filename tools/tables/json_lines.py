"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from .. import limits
from ..errors import InputError
from .cells import typed, whole_characters
from .decoding import count_lines, find_encoding, read_blocks
from .losses import Losses
from .names import tidy_names
from .options import ReadOptions


class JsonLinesFile:
    def __init__(self, path: Path, options: ReadOptions, losses: Losses) -> None:
        self._path, self._losses = path, losses
        self._encoding, self._named = options.encoding or find_encoding(path) or "utf-8", bool(options.encoding)
        self.description = f"JSON Lines, {self._encoding}"

    def check_whole(self) -> None:
        """Refuse a table past the limits, without parsing all of it."""
        first = next(self._records(Losses()))
        limits.check_shape(count_lines(self._path), max(map(len, first), default=0))

    def frames(self) -> Iterator[pd.DataFrame]:
        found = self._survey()
        names = tidy_names(found)
        for records in self._records(self._losses):
            columns = [_column([row.get(key) for row in records], kinds) for key, kinds in found.items()]
            yield pd.DataFrame(dict(zip(names, columns, strict=True)))

    def _survey(self) -> dict[str, set[type]]:
        """Each key's types. A key may first come in the last line, and every chunk must have the same columns."""
        kinds: dict[str, set[type]] = {}
        rows, skipped = 0, Losses()
        for records in self._records(skipped):
            rows += len(records)
            keys = dict.fromkeys(chain.from_iterable(records))
            limits.check_columns(len(keys | kinds))
            for key in keys:
                kinds.setdefault(key, set()).update(_kinds([row.get(key) for row in records]))
            if skipped.damaged > max(rows / 4, 10):
                raise self._not_json_lines()
        if not kinds:
            raise self._not_json_lines()
        return kinds

    def _not_json_lines(self) -> InputError:
        return InputError(
            f"{self._path.name} is not JSON Lines, which has one whole object on each line. "
            "pandas writes it with to_json(path, orient='records', lines=True)."
        )

    def _records(self, losses: Losses) -> Iterator[list[dict[str, Any]]]:
        number, rest = 0, b""
        for block in chain(read_blocks(self._path, self._encoding, self._named, losses), [b"\n"]):
            *lines, rest = (rest + block).replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
            records = []
            for line in lines:
                number += 1
                limits.check_row(len(line), number)
                if line.strip():
                    if (record := _record(line)) is None:
                        losses.skip_line(number)
                    else:
                        records.append(record)
            limits.check_row(len(rest), number + 1)
            yield records


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _kinds(cells: list[Any]) -> set[type]:
    kinds = set(map(type, cells))
    too_big = int in kinds and max(abs(cell) for cell in cells if type(cell) is int) >= 2**63
    return kinds | {object} if too_big else kinds


def _column(cells: list[Any], kinds: set[type]) -> pd.Series:
    if str in kinds:
        cells = [whole_characters(cell) if type(cell) is str else cell for cell in cells]
    return typed(cells, kinds)
