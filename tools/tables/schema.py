"""How the training table was read, so that new rows are read the same way."""

import unicodedata
from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, field_validator

from .. import limits
from ..arrays import Floats, Ints
from ..errors import InputError
from .cells import TEXT, cell_key, cell_text, distinct, is_gap, is_narrow, whole_characters, widened
from .columns import Column
from .dates import split_moments
from .names import find_column, name_text, tidy_names
from .options import ReadOptions

# Up to this many rows, pandas' cost for each column outweighs the work on the cells.
_FEW_ROWS = 8


class Roles(BaseModel, frozen=True, extra="forbid"):
    """The columns that the user named."""

    text: tuple[str, ...]
    target: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    base_score: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    @field_validator("text", "base_score", "ignore", mode="before")
    @classmethod
    def _several_names(cls, names: Any) -> tuple[str, ...]:
        if names is None:
            return ()
        return tuple(dict.fromkeys(map(name_text, names if pd.api.types.is_list_like(names) else [names])))

    @field_validator("target", "group", "time", "weight", mode="before")
    @classmethod
    def _one_name(cls, name: Any) -> str | None:
        return None if name is None else name_text(name)

    @property
    def named(self) -> list[str]:
        """Every column that has a role."""
        single = [name for name in (self.target, self.group, self.time, self.weight) if name is not None]
        return [*self.text, *single, *self.base_score, *self.ignore]


class Schema(BaseModel, frozen=True, extra="forbid"):
    """Its methods take rows as the user has them, and never change them."""

    roles: Roles
    inputs: tuple[Column, ...] = ()
    """The tabular columns."""
    outcome: Column | None = None
    measures: tuple[Column, ...] = ()
    """The time, weight and base score columns."""
    notes: list[str] = []

    @cached_property
    def names(self) -> list[str]:
        """The model's columns. A date gives one for each of its parts."""
        plain = [column.name for column in self.inputs if not column.parts]
        parts = [f"{column.name}_{part}" for column in self.inputs for part in column.parts]
        # The table's own names go first, so that it is the part which yields in a clash.
        renamed = iter(tidy_names(plain + parts)[len(plain) :])
        return [next(renamed) if part else column.name for column, part in self._outputs]

    @cached_property
    def categorical(self) -> tuple[bool, ...]:
        return tuple(column.kind == "category" for column, _ in self._outputs)

    def with_options(self, options: ReadOptions) -> Self:
        """For new rows whose decimal mark or order of day and month is not the training table's."""
        return type(self)(
            roles=self.roles,
            inputs=tuple(column.with_options(options) for column in self.inputs),
            outcome=self.outcome and self.outcome.with_options(options),
            measures=tuple(column.with_options(options) for column in self.measures),
            notes=self.notes,
        )

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """The model's columns. A category is its code; gaps, infinities and unseen values are NaN."""
        X = np.empty((len(frame), len(self.names)))
        if not self.inputs:
            return X
        positions = self._locate(frame, *(column.name for column in self.inputs))
        cells = _few_cells(frame) if len(frame) <= _FEW_ROWS else []
        start = 0
        for column, position in zip(self.inputs, positions, strict=True):
            numbers = column.read_cells(cells[position]) if cells else column.read(frame.iloc[:, position])
            if column.parts:
                X[:, start : start + len(column.parts)] = split_moments(np.asarray(numbers), column.parts)
            else:
                X[:, start] = numbers
            start += len(column.parts) or 1
        return X

    def texts(self, frame: pd.DataFrame) -> list[str]:
        """One text a row, "" where there is none. Several columns give a line each, "Column: cell"."""
        names = self.roles.text
        columns = [
            _texts(_cells(frame, position), name)
            for name, position in zip(names, self._locate(frame, *names), strict=True)
        ]
        if len(columns) == 1:
            return columns[0]
        lines = [[cell and f"{name}: {cell}" for cell in cells] for name, cells in zip(names, columns, strict=True)]
        return ["\n".join(filter(None, row)) for row in zip(*lines, strict=True)]

    def shown(self, X: Floats) -> NDArray[np.object_]:
        """A matrix back in the user's values, with None for a gap."""
        shown = np.empty((len(X), len(self.names)), dtype=object)
        for position, (column, part) in enumerate(self._outputs):
            shown[:, position] = column.shown(X[:, position], part)
        return shown

    def numbers(self, frame: pd.DataFrame, column: str) -> Floats:
        """The weight, a base score, or the time as a number that sorts. NaN for a gap."""
        measures = {measure.name: measure for measure in self.measures}
        measure = measures.get(column) or measures[find_column(column, measures)]
        return measure.read(self._column(frame, measure.name))

    def target(self, frame: pd.DataFrame) -> pd.Series:
        """The target on the frame's index: NA where absent, numbers as numbers, one spelling for each class."""
        if self.outcome is None:
            raise InputError("No target column was named.")
        cells = self._column(frame, self.outcome.name)
        if self.outcome.kind == "number":
            tidy: pd.Series = pd.Series(self.outcome.read(cells))
            if (tidy.isna() | ((tidy % 1 == 0) & (tidy.abs() < 2**53))).all():
                tidy = tidy.astype("Int64" if tidy.hasnans else "int64")
        else:
            tidy = _classes(self.outcome, cells)
        return tidy.set_axis(frame.index).rename(self.outcome.name)

    def groups(self, frame: pd.DataFrame) -> Ints | None:
        """A number for each group, in order of appearance. A row without a group is a group of its own."""
        if self.roles.group is None:
            return None
        codes, values = distinct(self._column(frame, self.roles.group))
        # Letter case tells some IDs apart.
        keys = np.array([cell_key(value, fold=False) or None for value in values], dtype=object)
        groups = pd.factorize(keys)[0][codes]
        return pd.factorize(np.where(groups < 0, -1 - np.arange(len(groups)), groups))[0].astype(np.int64)

    @cached_property
    def _outputs(self) -> list[tuple[Column, str | None]]:
        return [(column, part) for column in self.inputs for part in column.parts or (None,)]

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset([*self.roles.named, *(column.name for column in self.inputs)])

    def _locate(self, frame: pd.DataFrame, *names: str) -> list[int]:
        return _positions(names, tuple(frame.columns.tolist()), self._known)

    def _column(self, frame: pd.DataFrame, name: str) -> pd.Series:
        return _cells(frame, self._locate(frame, name)[0])


@lru_cache(maxsize=64)
def _positions(names: tuple[str, ...], labels: tuple[Hashable, ...], known: frozenset[str]) -> list[int]:
    position = {name: index for index, name in enumerate(tidy_names(labels))}
    # A column with a meaning of its own never stands in for another that is spelled alike.
    spare = [name for name in position if name not in known]
    found = []
    for name in names:
        try:
            found.append(position[name if name in position else find_column(name, spare)])
        except InputError:
            alike = find_column(name, position)
            raise InputError(f"The table has no column {name!r}; its {alike!r} is another column.") from None
    return found


def _cells(frame: pd.DataFrame, position: int) -> pd.Series:
    columns = frame.columns
    by_label = columns.is_unique and columns.nlevels == 1  # Twice as fast, which a single row notices.
    return frame[columns[position]] if by_label else frame.iloc[:, position]


def _few_cells(frame: pd.DataFrame) -> list[list[Any]]:
    columns: list[list[Any]] = frame.to_numpy(dtype=object).T.tolist()
    for position, dtype in enumerate(frame.dtypes.tolist()):
        if is_narrow(dtype):
            columns[position] = widened(frame.iloc[:, position]).tolist()
    return columns


def _texts(cells: pd.Series, name: str) -> list[str]:
    texts = [cell if type(cell) is str else cell_text(cell) for cell in cells.tolist()]
    limits.check_cell(max(map(len, texts), default=0), name)
    # A Mac may save an accent apart from its letter.
    texts = [text if text.isascii() else unicodedata.normalize("NFC", whole_characters(text)) for text in texts]
    return ["" if text.isspace() else text for text in texts]


def _classes(outcome: Column, cells: pd.Series) -> pd.Series:
    codes, values = distinct(cells)
    known = outcome.shown(np.array(outcome.read_cells(values), dtype=np.float64))
    # A class that training never saw is kept, so that it is not taken for a missing target.
    absent = is_gap if outcome.kind == "flag" else lambda value: not cell_key(value)
    classes = [
        found if found is not None or absent(value) else cell_text(value).strip()
        for value, found in zip(values, known, strict=True)
    ]
    tidy = pd.Series(np.array(classes, dtype=object)[codes], dtype=object)
    kinds = {type(value) for value in classes if value is not None}
    if kinds == {bool}:
        return tidy.astype("boolean" if tidy.hasnans else "bool")
    return tidy.astype(TEXT) if kinds <= {str} else tidy
