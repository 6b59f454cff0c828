"""Features and predictions for new rows, whoever labels their text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple, TypeAlias
from warnings import warn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..tools.arrays import Floats, Labels
from ..tools.definitions import FeatureDefinition
from ..tools.learning.model import Model
from ..tools.tables.options import ReadOptions
from ..tools.tables.reading import read_table
from ..tools.tables.schema import Schema
from ..tools.tasks.task import Task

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

    def inputs(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Inputs:
        frame = self.read(rows, reading)
        schema = self.schema if reading is None else self.schema.with_options(reading)
        # A missing column is named before any label is paid for.
        X, base = schema.matrix(frame), self.base(frame, schema)
        encoded, labels = self.encode(X, schema.texts(frame))
        return Inputs(encoded, X, labels, base, frame.index)

    def read(self, rows: NewRows, reading: ReadOptions | None = None) -> pd.DataFrame:
        if isinstance(rows, pd.DataFrame):
            return rows
        table = read_table(rows, reading or ReadOptions(), expect=self.schema.roles.text)
        for loss in table.losses:
            warn(loss, stacklevel=3)
        return table.frame

    def base(self, frame: pd.DataFrame, schema: Schema | None = None) -> Floats | None:
        """The existing model's raw scores, if the search was measured against one."""
        schema = schema or self.schema
        columns = [schema.numbers(frame, name) for name in schema.roles.base_score]
        return self.task.to_raw(np.column_stack(columns)) if columns else None


def as_categories(labels: Labels, features: Sequence[FeatureDefinition], index: "pd.Index[Any]") -> pd.DataFrame:
    columns = {
        feature.name: pd.Categorical.from_codes(codes, pd.Index(feature.values))
        for feature, codes in zip(features, labels.T, strict=True)
    }
    return pd.DataFrame(columns, index=index)
