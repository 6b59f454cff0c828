"""What the targets that name a class have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..dataset import Dataset
from ..errors import InputError
from .task import ClassRows, Task

if TYPE_CHECKING:
    import pandas as pd


class Classification(Task):
    """A target whose `y` is a position in `coded`."""

    classes: tuple[Any, ...]
    coded: tuple[Any, ...]
    """The classes in the order of their codes."""
    giveaway_share = 0.65
    scarce = "outside the commonest class"

    def encode(self, target: pd.Series[Any]) -> Floats:
        positions, values = target.factorize(use_na_sentinel=False)
        codes = {value: code for code, value in enumerate(self.coded)}
        found = [_plain(value) for value in values]
        if unknown := [value for value in found if value not in codes]:
            raise InputError(
                f"The target holds {unknown[0]!r}, which is not one of its classes: {listed(self.classes)}."
            )
        return np.array([codes[value] for value in found], dtype=float).take(positions)

    def predict(self, raw: Floats) -> NDArray[Any]:
        names = np.array(self.classes, dtype=object if any(isinstance(each, str) for each in self.classes) else None)
        return np.asarray(names[self.probabilities(raw).argmax(axis=1)])

    def class_rows(self, data: Dataset) -> ClassRows:
        return ClassRows(np.arange(len(data)), self.strata(data), self.fitting_weights(data))

    def strata(self, data: Dataset) -> Ints:
        return data.y.astype(np.int64)


def class_counts(target: pd.Series[Any]) -> dict[Any, int]:
    """How often each class occurs, in scikit-learn's order of classes."""
    counts = {_plain(value): int(count) for value, count in target.value_counts().items() if count}
    return dict(sorted(counts.items(), key=lambda item: (isinstance(item[0], str), item[0])))


def listed(classes: tuple[Any, ...]) -> str:
    return ", ".join(repr(each)[:60] for each in classes[:12]) + (", ..." if len(classes) > 12 else "")


def _plain(value: object) -> Any:
    """A class as a value that JSON keeps."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    return value if isinstance(value, str | int | float) else str(value)
