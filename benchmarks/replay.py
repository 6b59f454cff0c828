"""How much of the recorded features' gain a search keeps, on rows outside it.

The whole path runs: the real client, the packed prompts and the label cache, against a loopback server that replays
model-labelled columns. "Among duds" hides them in 15 iterations of 90 definitions with random labels, so that the
search has to race. The yardstick is one model with all the recorded features, on the same split.

    PYTHONPATH=tests python benchmarks/replay.py [--splits 6] [--raced-splits 2]
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tabulate import tabulate

from support.model import TEXT_COLUMNS, Replay
from support.replaying import replayed_gains


def one_split(name, seed, candidates):
    with tempfile.TemporaryDirectory() as folder:
        return replayed_gains(Replay(Path(os.environ["FEATLOOM_DATA"]), name), name, folder, seed, candidates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=6)
    parser.add_argument("--raced-splits", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=-1, help="splits that run side by side")
    options = parser.parse_args()
    if "FEATLOOM_DATA" not in os.environ:
        print("Skipped: FEATLOOM_DATA does not name the folder of public tables.")
        return

    rows = []
    for way, candidates, splits in (("alone", 0, options.splits), ("among duds", 1350, options.raced_splits)):
        shares = []
        for name in TEXT_COLUMNS if splits else ():
            runs = Parallel(options.jobs)(delayed(one_split)(name, seed, candidates) for seed in range(splits))
            ours, everything, labels, usd = np.mean(runs, axis=0)
            shares.append(ours / everything)
            rows.append([way, name, splits, f"{labels:,.0f}", f"${usd:.2f}", f"{ours:+.4f}", f"{everything:+.4f}"])
            rows[-1].append(f"{shares[-1]:.0%}")
        rows += [[way, "mean", *[""] * 5, f"{np.mean(shares):.0%}"]] if shares else []
    heads = ["Recorded", "Table", "Splits", "Labels", "Cost", "Search's gain", "All features' gain", "Kept"]
    print(tabulate(rows, heads, disable_numparse=True))
    print("Held-out AUC. The labels are replayed, and the dollars are list prices of the loopback server's count.")


if __name__ == "__main__":
    main()
