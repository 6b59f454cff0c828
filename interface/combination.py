"""A final model over any combination of views, kept beside the search's own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..memory.folder import write_text, write_whole
from ..tools.arrays import Floats, Labels
from ..tools.dataset import Dataset
from ..tools.errors import InputError
from ..tools.learning.model import Model
from ..tools.tables.options import ReadOptions
from ..tools.views import View, fit_view
from .comparison import Parts, name_of, read_parts, views_in
from .predictor import NewRows, Predictor

if TYPE_CHECKING:
    from .explaining import Explanation
    from .result import Result

_CHOICE = "kept.txt"


class Combination(Predictor):
    """Predicts from the tabular columns and its `parts`. Without the features among them it labels nothing."""

    def __init__(self, result: Result, parts: Parts, views: list[View], model: Model | None = None) -> None:
        self.parts, self.views, self.result, self._model = parts, views, result, model
        self.schema, self.reading, self.task = result.schema, result.reading, result.task
        self.features = result.features if "features" in parts else []

    @cached_property
    def model(self) -> Model:
        if self._model is not None:
            return self._model
        from ..tools.learning.partial import fit_tabular, fit_within

        run = self.result.run
        table = _serving_table(self.result)
        numbers = np.zeros((len(run.rows.texts), sum(view.axes.shape[1] for view in self.views)))
        numbers[table.text] = self._numbers(run.rows.texts_of(table))
        table = table.with_columns(numbers[table.text])
        with run.learner() as learner:
            if not self.features:
                return fit_tabular(learner, table)
            sample, labels = self.result.final.serving_data(run.rows, run.setup.own_holdout)
            return fit_within(learner, table, sample.with_columns(numbers[sample.text]), labels)

    def label(self, texts: Sequence[str]) -> Labels:
        return self.result.label(texts) if self.features else np.empty((len(texts), 0), dtype=np.int8)

    def encode(self, X: Floats, texts: Sequence[str]) -> tuple[Floats, Labels]:
        return super().encode(np.hstack([X, self._numbers(texts)]), texts)

    def explain(self, rows: NewRows, *, reading: ReadOptions | None = None) -> Explanation:
        """As `Predictor.explain`, with one value for each view: the sum over its numbers."""
        from .explaining import explain

        return explain(self, rows, reading, {f"text ({view.name})": view.axes.shape[1] for view in self.views})

    def __repr__(self) -> str:
        return f"<featloom model: {name_of(self.parts)}>"

    def _numbers(self, texts: Sequence[str]) -> Floats:
        return np.hstack([np.empty((len(texts), 0)), *(view.transform(texts) for view in self.views)])


def keep(result: Result, views: str | Iterable[str]) -> Combination:
    """Fit a combination on the rows that the search's own model is fitted on, and store it with the result."""
    parts, folder = read_parts(views), result.run.folder.result_path
    texts = result.run.rows.texts_of(_serving_table(result))
    seed, n_jobs = result.run.settings.seed, result.run.settings.n_jobs
    combination = Combination(result, parts, [fit_view(name, texts, seed, n_jobs) for name in views_in(parts)])
    # A user's estimator could only be stored as a pickle, so it is fitted again after loading.
    if combination.model.forest is not None:
        write_whole(_model_path(folder, parts), combination.model.save)
    for view in combination.views:
        write_whole(folder / f"{view.name}.npz", view.save)
    write_text(folder / _CHOICE, name_of(parts))
    return combination


def stored_combination(result: Result) -> Combination | None:
    folder = result.run.folder.result_path
    if not (folder / _CHOICE).exists():
        return None
    try:
        parts = read_parts((folder / _CHOICE).read_text(encoding="utf-8", errors="replace"))
    except InputError:
        raise InputError(f"{folder / _CHOICE} is damaged. Keep the combination again.") from None
    model = Model.load(_model_path(folder, parts)) if result.run.setup.cast.estimator is None else None
    return Combination(result, parts, [View.load(folder / f"{name}.npz") for name in views_in(parts)], model)


def _serving_table(result: Result) -> Dataset:
    """Every row, labelled or not, but those of the user's own test table."""
    return result.run.rows.search if result.run.setup.own_holdout else result.run.rows.data


def _model_path(folder: Path, parts: Parts) -> Path:
    return folder / f"kept-{name_of(parts)}.npz"
