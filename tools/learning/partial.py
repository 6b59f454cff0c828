"""A model for a table whose labels are known on only a sample of its rows."""

from dataclasses import replace

import numpy as np

from ..arrays import Labels
from ..dataset import Dataset
from .encoding import Encoder
from .forest import Forest
from .learner import Learner
from .model import Model

SMALL_SAMPLE = 0.4
"""Below this share of the rows, what the other rows say about the tabular columns outweighs any interaction."""


def fit_tabular(learner: Learner, data: Dataset) -> Model:
    return learner.fit(data, np.empty((len(data), 0), dtype=np.int8))


def fit_within(learner: Learner, table: Dataset, sample: Dataset, labels: Labels) -> Model:
    """A model of the labelled `sample` of a `table`. A small sample's trees are added to a model of all the rows.

    A user's estimator cannot be added to, and is fitted on the sample alone.
    """
    if len(sample) >= SMALL_SAMPLE * len(table) or learner.estimator is not None or not sample.X.shape[1]:
        return learner.fit(sample, labels)
    baseline = fit_tabular(learner, table)
    raw = baseline.raw(sample.X, labels[:, :0], sample.base)
    top = learner.fit(replace(sample, X=sample.X[:, :0], categorical=(), base=raw), labels)
    assert baseline.forest is not None and top.forest is not None
    ours, theirs = baseline.encoder, top.encoder
    encoder = Encoder(np.append(ours.sizes, theirs.sizes), np.append(ours.effects[:-1], theirs.effects))
    added = replace(top.forest, column=top.forest.column + sample.X.shape[1] * (top.forest.right > 0))
    return Model(encoder, Forest.joined([baseline.forest, added], axis=1), baseline.needs_base)
