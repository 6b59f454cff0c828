"""The rows of a table, as the numbers that models are fitted on."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from .tasks.task import Task


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array has one entry a row."""

    task: Task
    X: Floats
    """The tabular columns, of which there may be none. A category is held as its code, and a gap as NaN."""
    categorical: tuple[bool, ...]
    """Which columns of `X` hold codes."""
    y: Floats
    """The target, as `task.encode` gives it."""
    weight: Floats
    """The user's weights, or ones. In a race's sample they are divided by `chance`."""
    text: Ints
    """The position of the row's text among the distinct texts."""
    unit: Ints
    """Rows with the same number are one piece of evidence: a group, or the rows that share a text."""
    group: Ints | None = None
    time: Floats | None = None
    base: Floats | None = None
    """An existing model's raw scores, rows by outputs."""
    chance: Floats | None = None
    """In a race's sample, how likely the row was to be drawn."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Mask) -> Dataset:
        """The same columns for some of the rows."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: cells[rows] for name, cells in columns.items() if isinstance(cells, np.ndarray)})  # type: ignore[arg-type]

    def followed_by(self, other: Dataset) -> Dataset:
        """These rows, then other rows of the same table. Only one of the two need be a race's sample."""
        joined: dict[str, Any] = {"chance": None}
        for field in fields(self):
            ours, theirs = getattr(self, field.name), getattr(other, field.name)
            if isinstance(ours, np.ndarray) and theirs is not None:
                joined[field.name] = np.concatenate([ours, theirs])
        return replace(self, **joined)

    def with_columns(self, numbers: Floats) -> Dataset:
        """The same rows with more numeric columns."""
        categorical = self.categorical + (False,) * numbers.shape[1]
        return replace(self, X=np.hstack([self.X, numbers]), categorical=categorical)
