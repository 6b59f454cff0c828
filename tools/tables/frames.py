"""What scikit-learn hands to a transformer, as a DataFrame, and a DataFrame that it can take back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from .cells import without_views
from .names import find_column, tidy_names


@dataclass(frozen=True)
class Layout:
    """The columns that `fit` saw."""

    labels: list[Any]
    named: bool
    """Whether they had names. Without, they go by position, and are called x0, x1 and so on."""

    @classmethod
    def of(cls, X: Any) -> Self:
        frame = _as_frame(X)
        if not (labels := frame.columns.tolist()):
            raise InputError(f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
        if any(kind.kind == "c" for kind in frame.dtypes):
            raise InputError("Complex data not supported: X may hold text, real numbers, dates and categories.")
        return cls(labels, all(isinstance(label, str) for label in labels))

    @property
    def names(self) -> list[str]:
        return self.labels if self.named else [f"x{position}" for position in range(len(self.labels))]

    def frame(self, X: Any) -> pd.DataFrame:
        """`X` under these names. Columns that have names of their own are found by them later."""
        frame = _as_frame(X)
        by_name = self.named and all(isinstance(label, str) for label in frame.columns)
        if by_name and not (isinstance(X, pd.Series) and len(self.labels) == 1):
            return frame
        if frame.shape[1] != len(self.labels):
            raise InputError(
                f"X has {frame.shape[1]} features, but SemanticFeatures is expecting {len(self.labels)} features as "
                "input. Reshape your data to the columns that `fit` saw."
            )
        return frame.set_axis(self.names, axis=1)

    def find(self, columns: Any) -> Any:
        """The tidied names of columns that are given by label or by position."""
        if columns is None:
            return None
        if pd.api.types.is_list_like(columns):
            return [self.find(column) for column in columns]
        names = tidy_names(self.names)
        if columns in self.labels:
            return names[self.labels.index(columns)]
        if not isinstance(columns, int | np.integer):
            return find_column(columns, names)
        if not -len(names) <= columns < len(names):
            raise InputError(f"X has no column at position {columns}: it has {len(names)}.")
        return names[columns]

    def called(self, input_features: ArrayLike | None) -> dict[str, str]:
        """What the caller calls each column, by its tidied name."""
        given = self.names if input_features is None else np.asarray(input_features, dtype=object).tolist()
        if len(given) != len(self.labels):
            raise InputError(f"input_features should have length equal to number of features ({len(self.labels)}).")
        if self.named and given != self.names:
            raise InputError("input_features is not equal to feature_names_in_.")
        distinct = given if len(set(given)) == len(given) else tidy_names(given)
        return dict(zip(tidy_names(self.names), distinct, strict=True))


class NumericFrame(pd.DataFrame):
    """A DataFrame whose categories turn into their codes, not their words, when NumPy asks for an array.

    `ColumnTransformer` stacks its parts as arrays unless it is told otherwise, and no model takes an array of words.
    """

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.empty(self.shape)
        for position, (_, cells) in enumerate(self.items()):
            coded = isinstance(cells.dtype, pd.CategoricalDtype)
            array[:, position] = cells.cat.codes.where(cells.notna()) if coded else cells
        return array.astype(dtype or float, copy=False)


def with_target(
    frame: pd.DataFrame, y: ArrayLike | None, ignored: str | Sequence[str] | None
) -> tuple[pd.DataFrame, str]:
    """The frame with `y` as one more column, matched by position, and that column's name."""
    if y is None:
        raise InputError("SemanticFeatures requires y to be passed, but the target y is None.")
    if len(frame) < 2:
        raise InputError(f"X has {len(frame)} sample(s), and a search needs hundreds.")
    targets = _as_frame(y)
    if targets.shape != (len(frame), 1):
        raise InputError(f"y must hold one value for each of the {len(frame):,} rows of X, not shape {targets.shape}.")
    name = targets.columns[0] if isinstance(targets.columns[0], str) else "target"
    left_out = name in np.atleast_1d(np.array(ignored, dtype=object))
    if name in frame.columns and not left_out and frame[name].equals(targets.iloc[:, 0]):
        raise InputError(f"X holds the target, in its column {name!r}. Drop that column, or name it in ignore=.")
    name = tidy_names([*frame.columns, name])[-1]
    cells = targets.set_axis([name], axis=1).reset_index(drop=True)
    return pd.concat([frame.reset_index(drop=True), cells], axis=1), name


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return without_views(X)
    if isinstance(X, pd.Series):
        return without_views(X.to_frame())
    if hasattr(X, "to_pandas"):
        return _as_frame(X.to_pandas())
    if hasattr(X, "toarray"):
        raise InputError("X is sparse, and so holds no text. Pass a DataFrame or a dense array.")
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise InputError(
            f"X and y must each be a table or one column, not a {type(X).__name__} of shape {array.shape}."
        )
    return pd.DataFrame(array).infer_objects()
