"""The model that takes the students' outputs where its teacher takes labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Floats, Labels, Mask
from ..dataset import Dataset
from ..learning.boosting import capacity, fit_forest
from ..learning.encoding import fit_encoder
from ..learning.forest import Forest
from ..learning.learner import Learner
from ..learning.model import Model
from ..learning.partial import fit_within
from ..tasks.regression import Regression

_FEW_SCORES = 20_000


def fit_model(
    learner: Learner, table: Dataset, sample: Dataset, columns: Floats, labels: Labels, is_rule: Mask
) -> Model:
    """A model of the tabular columns and a panel's out-of-fold `columns`, on the labelled `sample` of a `table`."""

    class OnColumns(Learner):
        def fit(self, data: Dataset, labels: Labels) -> Model:
            return _fit_halves(learner, data, columns, labels, is_rule) if labels.size else learner.fit(data, labels)

    return fit_within(OnColumns(learner.estimator), table, sample, labels)


def _fit_halves(learner: Learner, data: Dataset, columns: Floats, labels: Labels, is_rule: Mask) -> Model:
    """Half of the trees are fitted to the target, and half to the scores of a model that has the teacher's `labels`.

    Those hold less noise than the target, and the two halves err differently.
    """
    weighed = data.weight > 0
    data, columns, labels = data.take(weighed), columns[weighed], labels[weighed]
    soft = replace(data, X=np.hstack([data.X, columns]), categorical=data.categorical + tuple(is_rule.tolist()))
    if learner.estimator is not None:
        return learner.fit(soft, labels[:, :0])
    scores = learner.fit(data, labels).raw(data.X, labels, None if data.base is None else np.zeros_like(data.base))
    seed, settings = learner.seed, _capacity(soft)
    with threadpool_limits(1):
        start = data.task.start(data)
        raw = np.tile(start, (len(data), 1)) + (0 if data.base is None else data.base)
        encoder, matrix = fit_encoder(soft, labels[:, :0], raw, seed)
        direct = fit_forest(soft, matrix, start, seed, settings)
        copied, matrix = [], encoder.encode(data.X, columns)
        for score in scores.T:
            lesson = replace(soft, task=Regression(), y=score, base=None)
            copied.append(fit_forest(lesson, matrix, lesson.task.start(lesson), seed, settings))
    forest = Forest.joined([direct, Forest.joined(copied, axis=0)], axis=1).scaled(0.5)
    return Model(encoder, forest, needs_base=data.base is not None)


def _capacity(data: Dataset) -> dict[str, Any]:
    """Students' outputs are many, noisy and alike. On a small table, more trees that each see fewer of them do better.

    A search cannot afford these settings for its hundreds of fits.
    """
    usual = capacity(data)
    if len(data) * data.task.outputs > _FEW_SCORES:
        return usual
    return usual | {
        "learning_rate": usual["learning_rate"] / 3.5,
        "max_iter": 3 * usual["max_iter"],
        "max_leaf_nodes": 2 * usual["max_leaf_nodes"],
        "min_samples_leaf": max(2, usual["min_samples_leaf"] // 2),
        "max_features": 0.2,
    }
