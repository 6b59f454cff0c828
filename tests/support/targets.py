"""One small simulated table for each kind of target, and a kind of a user's own."""

import numpy as np

from featloom.tools.errors import InputError
from featloom.tools.tasks.metrics import sigmoid
from featloom.tools.tasks.task import Task
from support.datasets import make_dataset

KINDS = ("binary", "multiclass", "regression", "rate", "ranking", "counts")


class Counts(Task):
    name = "counts"
    metric = "Poisson loss"

    def losses(self, data, raw):
        return np.exp(raw[:, 0]) - data.y * raw[:, 0]

    def gradients(self, data, raw):
        expected = np.exp(raw)
        return data.y[:, None] - expected, expected

    def predict(self, raw):
        return np.exp(raw[:, 0])

    def to_raw(self, predictions):
        expected = super().to_raw(predictions)
        if (expected <= 0).any():
            raise InputError("base_score must be above 0.")
        return np.log(expected)


def world(kind, rows=600, seed=0, with_base=False):
    """A Dataset and two columns of labels, of which the first matters and the second is a dud.

    `with_base` replaces the tabular columns by a model that knows their true effect.
    """
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=rows), rng.integers(4, size=rows), rng.normal(size=rows)])
    labels = rng.integers(3, size=(rows, 2)).astype(np.int8)
    known = X[:, 0] + np.array([0.5, -0.5, 0, 0])[X[:, 1].astype(int)]
    truth = known + np.array([1.2, -1.2, 0])[labels[:, 0]]
    X[rng.random(rows) < 0.1, 2] = np.nan
    labels[rng.random(rows) < 0.05] = -1
    trials = rng.integers(50, 500, rows)
    classes = np.array([-1.0, 0, 1])
    y, base, options = {
        "binary": (np.where(rng.random(rows) < sigmoid(truth), "yes", "no"), known, {}),
        "multiclass": (
            np.array(["a", "b", "c"])[(truth[:, None] * classes + rng.gumbel(size=(rows, 3))).argmax(axis=1)],
            known[:, None] * classes,
            {},
        ),
        "regression": (truth + rng.normal(size=rows), known, {}),
        "rate": (rng.binomial(trials, sigmoid(truth / 2 - 3)) / trials, known / 2 - 3, {"weight": trials}),
        "ranking": (np.maximum(truth + 2, 0) / 1000, 50 * known, {"group": np.arange(rows) // 5}),
        "counts": (rng.poisson(np.exp(truth / 2 + 2)), known / 2 + 2, {}),
    }[kind]
    task = Counts if kind == "counts" else kind
    if with_base:
        return make_dataset(None, y, task=task, base=base, **options), labels
    return make_dataset(X, y, task=task, categorical=(False, True, False), **options), labels
