"""Features and predictions for new rows, whoever labels their text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias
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


class Predictor(ABC):
    """New rows are a DataFrame or a path, and are read the way that the training table was."""

    schema: Schema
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

    def transform(self, rows: NewRows) -> pd.DataFrame:
        """One categorical column for each feature, on the index of `rows`. Only the text columns are needed."""
        frame = self.read(rows)
        return as_categories(self.label(self.schema.texts(frame)), self.features, frame.index)

    def predict(self, rows: NewRows) -> NDArray[Any]:
        """Classes or numbers, as in scikit-learn."""
        return self.task.predict(self.raw(rows))

    def predict_proba(self, rows: NewRows) -> Floats:
        """One column for each of `classes_`."""
        # A target without probabilities is refused before any label is paid for.
        self.task.probabilities(np.zeros((1, self.task.outputs)))
        return self.task.probabilities(self.raw(rows))

    def raw(self, rows: NewRows) -> Floats:
        """Raw scores, rows by outputs: log-odds for a yes/no target."""
        frame = self.read(rows)
        X, base = self.schema.matrix(frame), self.base(frame)
        return self.model.raw(X, self.label(self.schema.texts(frame)), base)

    def read(self, rows: NewRows) -> pd.DataFrame:
        if isinstance(rows, pd.DataFrame):
            return rows
        table = read_table(rows, ReadOptions(), expect=self.schema.roles.text)
        for loss in table.losses:
            warn(loss, stacklevel=3)
        return table.frame

    def base(self, frame: pd.DataFrame) -> Floats | None:
        """The existing model's raw scores, if the search was measured against one."""
        columns = [self.schema.numbers(frame, name) for name in self.schema.roles.base_score]
        return self.task.to_raw(np.column_stack(columns)) if columns else None


def as_categories(labels: Labels, features: Sequence[FeatureDefinition], index: "pd.Index[Any]") -> pd.DataFrame:
    columns = {
        feature.name: pd.Categorical.from_codes(codes, pd.Index(feature.values))
        for feature, codes in zip(features, labels.T, strict=True)
    }
    return pd.DataFrame(columns, index=index)
