"""Labels bought and held-out gain, racing beside labelling everything, through `featloom.discover`.

The worlds are simulated: 80,000 rows, 15 iterations of 90 definitions, and an extractor that answers at once. A tenth
of the definitions are noisy views of ten hidden factors. Labelling everything is replayed as one selection over all
1,350 columns on as many rows as the search has. Both sets of features are then judged on 100,000 further rows.

With FEATLOOM_DATA, real tables follow: their recorded, model-labelled features are hidden among shuffled copies.
Every search is given all 15 iterations, and runs on one core.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import featloom
from featloom.tools.learning.learner import Learner
from featloom.tools.selection.greedy import select_features
from featloom.tools.splits import holdout_mask
from support.datasets import recorded_labels, shared_dataset
from support.planted import STRONG, WEAK, InstantExtractor, ScriptedArchitect, World, candidate_number
from support.search import held_out_gain, search

ROWS, SEARCHED, FURTHER, CANDIDATES = 80_000, 64_000, 100_000, 1350


def planted(strength, seed):
    world = World(ROWS + FURTHER, CANDIDATES, strength=strength, seed=seed)
    extractor, start = InstantExtractor(world), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        result = featloom.discover(
            world.table()[:ROWS],
            text="text",
            target="y",
            architect=ScriptedArchitect(world),
            extractor=extractor,
            settings=featloom.Settings(patience=15, seed=seed, n_jobs=1, report=False),
            run_dir=Path(folder) / "run",
            progress=False,
        )
        raced, seconds = [candidate_number(feature) for feature in result.features], time.process_time() - start

    train, test = np.arange(SEARCHED), np.arange(ROWS, ROWS + FURTHER)
    sides = world.dataset(train), world.dataset(test)
    with Learner(n_jobs=1) as learner:
        full = select_features(sides[0], world.labels(train), learner, max_features=10, tried=CANDIDATES, seed=seed)
        labels = [[world.labels(rows, chosen) for rows in (train, test)] for chosen in (raced, full.chosen)]
        return extractor.labelled, *(held_out_gain(learner, *sides, *each) for each in labels), seconds, peak_gb()


def recorded(name, together, seed):
    folder, rng = Path(os.environ["FEATLOOM_DATA"]), np.random.default_rng(seed)
    data, real = shared_dataset(folder, name)[0], recorded_labels(folder, name)[1]
    duds = [rng.permutation(real[:, each % real.shape[1]]) for each in range(CANDIDATES - real.shape[1])]
    order = np.roll(np.arange(CANDIDATES), 180) if together else rng.permutation(CANDIDATES)
    labels, out = np.column_stack([real, *duds])[:, order], holdout_mask(data, 0.2, seed)
    sides, start = (data.take(~out), data.take(out)), time.process_time()
    with Learner(seed=seed, n_jobs=1) as learner:
        chosen, bought = search(sides[0], labels[~out], learner, featloom.Settings(patience=15, seed=seed))
        seconds = time.process_time() - start
        gains = [held_out_gain(learner, *sides, each[~out], each[out]) for each in (labels[:, chosen], real)]
    return bought + out.sum() * len(chosen), *gains, seconds, peak_gb()


def peak_gb():
    """Of this process so far, with the simulation and the yardstick: more than a search needs."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def show(name, rows, runs):
    bought, ours, theirs, seconds, peak = np.mean(runs, axis=0)
    labels = f"{bought:>10,.0f} {rows * CANDIDATES / bought:>6.1f}"
    print(
        f"{name:<24} {labels} {ours:>8.4f} {theirs:>8.4f} {ours / theirs:>6.1%} {seconds:>6.0f} {peak:>8.2f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=4)
    parser.add_argument("--jobs", type=int, default=-1, help="searches that run side by side")
    options = parser.parse_args()

    def runs(search, *arguments):
        return Parallel(options.jobs)(delayed(search)(*arguments, seed) for seed in range(options.worlds))

    print(f"{f'Means of {options.worlds} runs':<24}     labels  fewer    raced      all   kept  CPU s  peak GB")
    for name, strength in (("strong signal", STRONG), ("weak signal", WEAK)):
        show(name, ROWS, runs(planted, strength))
    if "FEATLOOM_DATA" not in os.environ:
        print("FEATLOOM_DATA is not set, so the real tables are skipped.")
    else:
        print("Below, 'all' is the gain of all the recorded features, with no duds and no selection.")
        for name in ("kickstarter", "amazon"):
            rows = len(shared_dataset(Path(os.environ["FEATLOOM_DATA"]), name)[0])
            for arrival in ("together", "spread"):
                show(f"{name}, {arrival}", rows, runs(recorded, name, arrival == "together"))
