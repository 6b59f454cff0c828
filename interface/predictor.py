"""Features and predictions for new rows, whoever labels their text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from warnings import warn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..tools.arrays import Floats, Labels
from ..tools.definitions import FeatureDefinition
from ..tools.learning.model import Model
from ..tools.tables.cells import without_views
from ..tools.tables.inheriting import inherit_options
from ..tools.tables.options import ReadOptions
from ..tools.tables.reading import read_table
from ..tools.tables.schema import Schema
from ..tools.tasks.task import Task

if TYPE_CHECKING:
    from .explaining import Explanation

NewRows: TypeAlias = pd.DataFrame | str | PathLike[str]


class Inputs(NamedTuple):
    """New rows as the model sees them."""

    encoded: Floats
    """One number for each of `schema.names`, then one for each feature."""
    X: Floats
    """The tabular columns, which `schema.shown` turns back into the user's values."""
    labels: Labels
    """Each feature's value. A student gives its likeliest."""
    base: Floats | None
    rows: "pd.Index[Any]"


class Predictor(ABC):
    """New rows are a DataFrame or a path, and are read the way that the training table was unless `reading` says."""

    schema: Schema
    reading: ReadOptions
    """The options that the user gave for the training table."""
    task: Task
    features: list[FeatureDefinition]
    """The hall of fame, in the order chosen."""

    @property
    @abstractmethod
    def model(self) -> Model: ...

    @abstractmethod
    def label(self, texts: Sequence[str]) -> Labels:
        """Texts by features, as positions in each feature's values."""

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in the order of `predict_proba`'s columns."""
        if self.task.classes is None:
            raise AttributeError(f"A {self.task.name} target has no classes.")
        return np.array(self.task.classes)

    def encode(self, X: Floats, texts: Sequence[str]) -> tuple[Floats, Labels]:
        """The model's matrix for these rows, and their labels."""
        labels = self.label(texts)
        return self.model.encode(X, labels), labels

    def transform(self, rows: NewRows, *, reading: ReadOptions | None = None) -> pd.DataFrame:
        """One categorical column for each feature, on the index of `rows`. Only the text columns are needed."""
        frame = self.read(rows, reading)
        return as_categories(self.label(self.schema.texts(frame)), self.features, frame.index)

    def predict(self, rows: NewRows, *, reading: ReadOptions | None = None) -> NDArray[Any]:
        """Classes or numbers, as in scikit-learn."""
        return self.task.predict(self.raw(rows, reading=reading))

    def predict_proba(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Floats:
        """One column for each of `classes_`."""
        # A target without probabilities is refused before any label is paid for.
        self.task.probabilities(np.zeros((1, self.task.outputs)))
        return self.task.probabilities(self.raw(rows, reading=reading))

    def raw(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Floats:
        """Raw scores, rows by outputs: log-odds for a yes/no target."""
        inputs = self.inputs(rows, reading=reading)
        return self.model.raw_encoded(inputs.encoded, inputs.base)

    def explain(self, rows: NewRows, *, reading: ReadOptions | None = None) -> "Explanation":
        """A `shap.Explanation` in raw-score units, with one value for each input column and feature."""
        from .explaining import explain

        return explain(self, rows, reading)

    def inputs(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Inputs:
        frame = self.read(rows, reading)
        # A missing column is named before any label is paid for.
        X, base = self.tabular(frame, reading)
        encoded, labels = self.encode(X, self.schema.texts(frame))
        return Inputs(encoded, X, labels, base, frame.index)

    def read(self, rows: NewRows, reading: ReadOptions | None = None) -> pd.DataFrame:
        if isinstance(rows, pd.DataFrame):
            return without_views(rows)
        table = read_table(rows, self.options_for(rows, reading), expect=self.schema.roles.text)
        for loss in table.losses:
            warn(loss, stacklevel=3)
        return table.frame

    def options_for(self, path: str | PathLike[str], reading: ReadOptions | None = None) -> ReadOptions:
        """How to read a file: by `reading`, and by the training table's options where they suit it."""
        return inherit_options(path, self.reading, reading, self.schema.roles.text)

    def tabular(self, frame: pd.DataFrame, reading: ReadOptions | None = None) -> tuple[Floats, Floats | None]:
        """The model's columns, and any base."""
        schema = self.schema if reading is None else self.schema.with_options(reading)
        return schema.matrix(frame), self.base(frame, schema)

    def base(self, frame: pd.DataFrame, schema: Schema) -> Floats | None:
        """The existing model's raw scores, if the search was measured against one."""
        columns = [schema.numbers(frame, name) for name in schema.roles.base_score]
        return self.task.to_raw(np.column_stack(columns)) if columns else None


def as_categories(labels: Labels, features: Sequence[FeatureDefinition], index: "pd.Index[Any]") -> pd.DataFrame:
    columns = {
        feature.name: pd.Categorical.from_codes(codes, pd.Index(feature.values))
        for feature, codes in zip(features, labels.T, strict=True)
    }
    return pd.DataFrame(columns, index=index)
