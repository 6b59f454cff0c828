"""How fast `featloom.select` is beside the paper's exhaustive method, and whether it chooses as well.

All tables are simulated. The exhaustive method's time on the large pool is extrapolated from a sample of its
cross-validations. Both methods use the same model and `--jobs` processes.
"""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd

from featloom.interface.select import select
from featloom.tools.learning.learner import Learner
from support.planted import VALUES, World
from support.search import held_out_gain

FEATURES = 10


def arguments(world, rows=None):
    labels = world.labels(rows)
    candidates = {number: pd.Categorical.from_codes(column, VALUES) for number, column in enumerate(labels.T)}
    table = world.table().drop(columns="text").iloc[slice(None) if rows is None else rows]
    return table.drop(columns="y"), table["y"], pd.DataFrame(candidates, copy=False)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def exhaustive(data, labels, learner):
    """The paper's method: at each step, cross-validate every candidate and add the best."""
    chosen, best = [], data.task.score(data, learner.out_of_fold(data, labels[:, :0]))
    while len(chosen) < FEATURES:
        others = [column for column in range(labels.shape[1]) if column not in chosen]
        raws = learner.out_of_fold_many(data, [labels[:, [*chosen, column]] for column in others])
        scores = [data.task.score(data, raw) for raw in raws]
        if max(scores) <= best:
            break
        chosen, best = [*chosen, others[np.argmax(scores)]], max(scores)
    return chosen


def timed_select(world, jobs):
    given, labels = arguments(world), len(world.y) * len(world.factor_of)
    seconds = timed(lambda: select(*given, FEATURES, n_jobs=jobs))
    print(f"select on {len(world.y):,} rows: {seconds:.1f} s, or {1e9 * seconds / labels:.0f} ns a label.", flush=True)
    return seconds


def speed(jobs, candidates):
    print(f"{candidates:,} candidates")
    world = World(80_000, candidates)
    ours, given = timed_select(world, jobs), arguments(world)
    tracemalloc.start()
    select(*given, FEATURES, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"At its peak it holds {peak / given[2].size:.2f} bytes a label beside its arguments, the fits included.")

    data, sample = world.dataset(), world.labels(candidates=range(FEATURES))
    with Learner(n_jobs=jobs) as learner:
        learner.out_of_fold(data, sample[:, :0])
        one_each = timed(lambda: learner.out_of_fold_many(data, [sample[:, : step + 1] for step in range(FEATURES)]))
    theirs = one_each * (candidates - (FEATURES - 1) / 2)
    print(f"Exhaustive on 80,000 rows, from one timed cross-validation for each step: {theirs / 3600:.1f} hours.")
    print(f"select is {theirs / ours:,.0f} times faster.")
    timed_select(World(800_000, candidates), jobs)


def quality(jobs, worlds):
    print("\nHeld-out AUC gain: 30 candidates, 4,000 rows to choose on and 40,000 to test on, both run in full.")
    print(f"{'world':>5} {'select':>8} {'exhaustive':>11}")
    gains = []
    for seed in range(worlds):
        world = World(44_000, 30, views=0.6, seed=seed)
        train, test = np.arange(4000), np.arange(4000, 44_000)
        sides = world.dataset(train), world.dataset(test)
        with Learner(n_jobs=jobs) as learner:
            ours = select(*arguments(world, train), FEATURES, n_jobs=jobs)
            theirs = exhaustive(sides[0], world.labels(train), learner)
            labels = [[world.labels(rows, chosen) for rows in (train, test)] for chosen in (ours, theirs)]
            gains.append([held_out_gain(learner, *sides, *each) for each in labels])
        print(f"{seed:>5} {gains[-1][0]:>8.4f} {gains[-1][1]:>11.4f}")
    print("{:>5} {:>8.4f} {:>11.4f}".format("mean", *np.mean(gains, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--candidates", type=int, default=1500)
    parser.add_argument("--worlds", type=int, default=3)
    options = parser.parse_args()
    speed(options.jobs, options.candidates)
    quality(options.jobs, options.worlds)
