"""A table's other columns, in types that a scikit-learn model takes as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .columns import Column
from .kinds import Habits, Survey
from .names import find_column, tidy_names
from .options import ReadOptions
from .schema import Roles, Schema

MOST_CATEGORIES = 255
"""What histogram gradient boosting takes. Rarer values become gaps."""


@dataclass(frozen=True)
class Passthrough:
    """Numbers stay as they are, a date becomes its parts, and the rest become categories that are fixed here."""

    schema: Schema

    @classmethod
    def learn(cls, frame: pd.DataFrame, names: Sequence[str], searched: Schema, options: ReadOptions) -> Self:
        """Read columns as the search did, where it used them. One without any value is left out."""
        used = {column.name: column for column in searched.inputs}
        frame = frame.set_axis(tidy_names(frame.columns), axis=1)
        columns = []
        for name in names:
            cells = frame[name]
            if cells.dtype.kind in "biuf":
                column = Column(name=name, kind="number")
            elif (column := used.get(name)) is None:  # type: ignore[assignment]
                survey = Survey(name, cells)
                column = survey.column(Habits([survey]), options)
            numbers = column.read(cells)
            if not np.isnan(numbers).all():
                columns.append(_commonest(column, numbers[~np.isnan(numbers)].astype(np.int64)))
        return cls(Schema(roles=Roles(text=searched.roles.text), inputs=tuple(columns)))

    @property
    def sources(self) -> list[str]:
        """For each of `schema.names`, the table's column that it comes from."""
        return [column.name for column in self.schema.inputs for _ in column.parts or [None]]

    def apply(self, frame: pd.DataFrame) -> list[Any]:
        """The cells of each of `schema.names`."""
        X, names = self.schema.matrix(frame), tidy_names(frame.columns)
        by_name = {column.name: column for column in self.schema.inputs}
        columns: list[Any] = []
        for source, numbers in zip(self.sources, X.T, strict=True):
            column, cells = by_name[source], frame.iloc[:, names.index(find_column(source, names))]
            if column.values:
                codes = np.nan_to_num(numbers, nan=-1).astype(np.int64)
                columns.append(pd.Categorical.from_codes(codes, pd.Index(column.values)))
            elif column.kind == "number" and isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biu":
                columns.append(cells.to_numpy(copy=True))
            else:
                columns.append(numbers)
        return columns


def _commonest(column: Column, codes: np.ndarray) -> Column:
    if len(column.values) <= MOST_CATEGORIES:
        return column
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CATEGORIES])
    return Column(name=column.name, kind="category", values=tuple(column.values[code] for code in kept))
