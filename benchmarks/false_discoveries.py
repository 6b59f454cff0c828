"""How often a search chooses anything when no candidate is of any use, beside choosing by cross-validation alone.

Every search races 90 candidates an iteration, keeps its hall of fame, and stops as a real one does. The worlds are
simulated, but for the last two, where a real table's recorded labels are shuffled between the rows. The baseline is
the paper's rule, on the first 10 candidates only: choose one if it improves the cross-validated metric.
"""

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from featloom.tools.learning.learner import Learner
from featloom.tools.settings import Settings
from support.datasets import make_dataset, recorded_labels, shared_dataset
from support.planted import World
from support.search import search

ROWS, CANDIDATES = 2000, 1350


def duds(seed, rows=ROWS, **options):
    world = World(rows, CANDIDATES, views=0, seed=seed, **options)
    return world.dataset(), world.labels()


def skewed(seed, target, weighted=False):
    """Rare values, with a target whose variance lies in a few rows."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 3))
    y = rng.random(ROWS) < 0.01 * np.exp(X[:, 0]) if target == "rare" else np.exp(X[:, 0] + 2 * rng.normal(size=ROWS))
    weight = np.exp(1.5 * rng.normal(size=ROWS)) if weighted else None
    labels = np.digitize(rng.random((ROWS, CANDIDATES)), [0.8, 0.95, 0.99]).astype(np.int8)
    return make_dataset(X, y, weight=weight), labels


def texts_across_groups(seed):
    data, labels = duds(seed, 4000, texts=300, quirk=1.0)
    groups = np.arange(len(data)) // 4
    return replace(data, group=groups, unit=groups), labels


def few_groups(seed):
    """Forty authors, each with an effect and with habits of their own."""
    rng = np.random.default_rng(seed)
    author = rng.integers(40, size=ROWS)
    habits = rng.integers(4, size=(40, CANDIDATES))[author]
    labels = np.where(rng.random(habits.shape) < 0.5, habits, rng.integers(4, size=habits.shape)).astype(np.int8)
    return make_dataset(None, rng.normal(size=40)[author] + rng.normal(size=ROWS), group=author), labels


def proxies(seed):
    """Every candidate is a noisy view of a tabular column."""
    rng = np.random.default_rng([seed, 1])
    world = World(ROWS, 1, views=0, seed=seed)
    views = world.X[:, rng.integers(4, size=CANDIDATES)] + rng.normal(size=(ROWS, CANDIDATES)) * rng.random(CANDIDATES)
    return world.dataset(), np.digitize(views, [-1, 0, 1]).astype(np.int8)


def shuffled(seed, name):
    rng = np.random.default_rng(seed)
    folder = Path(os.environ["FEATLOOM_DATA"])
    data, labels = shared_dataset(folder, name)[0], recorded_labels(folder, name)[1]
    copies = [labels[rng.permutation(len(labels))] for _ in range(-(-CANDIDATES // labels.shape[1]))]
    return data, np.hstack(copies)[:, :CANDIDATES]


WORLDS = {
    **{task: partial(duds, task=task) for task in ("binary", "multiclass", "regression", "rate", "ranking")},
    "repeated texts with effects": partial(duds, rows=6000, texts=200, quirk=1.0),
    "the same, across groups": texts_across_groups,
    "forty groups": few_groups,
    "rare class, rare values": partial(skewed, target="rare"),
    "heavy tail, rare values": partial(skewed, target="heavy"),
    "rare class, uneven weights": partial(skewed, target="rare", weighted=True),
    "proxies of tabular columns": proxies,
}
REAL = {f"{name}, shuffled": partial(shuffled, name=name) for name in ("kickstarter", "amazon")}


def fooled(world, seed):
    data, labels = world(seed)
    with Learner(seed=seed, n_jobs=1) as learner:

        def score(columns):
            return data.task.score(data, learner.out_of_fold(data, labels[:, columns]))

        ours = bool(search(data, labels, learner, Settings(seed=seed))[0])
        return ours, any(data.task.gain(score([]), score([column])) > 0 for column in range(10))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if "FEATLOOM_DATA" not in os.environ:
        print("FEATLOOM_DATA is not set, so the real tables are skipped.")
    print(f"Searches that chose anything, of {options.searches} in each world")
    print(f"{'':<30} {'featloom':>9} {'cross-validation':>17}")
    outcomes = []
    for name, world in (WORLDS | REAL if "FEATLOOM_DATA" in os.environ else WORLDS).items():
        outcomes += Parallel(options.jobs)(delayed(fooled)(world, seed) for seed in range(options.searches))
        print("{:<30} {:>9} {:>17}".format(name, *np.sum(outcomes[-options.searches :], axis=0)), flush=True)
    print("{:<30} {:>9.1%} {:>17.1%}".format("all", *np.mean(outcomes, axis=0)))
