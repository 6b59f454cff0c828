"""The Miner's held-out gain through `featloom.discover`, beside TF-IDF SVD-50's on the same splits. All data is real.

Both are added to the same tabular columns and fitted by the same learner. Give table names to run only those, and
--seeds for the number of splits. By default a small table, whose figures are noisier, gets more splits.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import featloom
from featloom.tools.learning.learner import Learner
from support.datasets import TABLES, no_labels, shared_problem

ROWS_A_TABLE = 50_000


def tfidf_gain(rows, seed):
    """The paper's baseline: 5,000 unigrams and bigrams, reduced to 50 columns on the rows of the search."""
    train, test = rows.search, rows.data.take(rows.held_out)
    reduce = make_pipeline(TfidfVectorizer(max_features=5000, ngram_range=(1, 2)), TruncatedSVD(50, random_state=seed))
    columns = reduce.fit_transform(rows.texts_of(train)), reduce.transform(rows.texts_of(test))

    def score(train, test):
        model = Learner(seed=seed, n_jobs=1).fit(train, no_labels(train))
        return test.task.score(test, model.raw(test.X, no_labels(test)))

    return test.task.gain(score(train, test), score(train.with_columns(columns[0]), test.with_columns(columns[1])))


def one_split(arguments, seed):
    settings = featloom.Settings(seed=seed, n_jobs=1, report=False)
    with tempfile.TemporaryDirectory() as folder:
        with featloom.prepare(**arguments, settings=settings, run_dir=Path(folder, "splits")) as search:
            theirs = tfidf_gain(search.rows, seed)
        started = time.process_time()
        result = featloom.discover(**arguments, settings=settings, run_dir=Path(folder, "search"))
    return {
        "metric": result.holdout.metric,
        "tabular": result.holdout.baseline,
        "miner": result.holdout.gain,
        "tfidf": theirs,
        "hurt": result.holdout.verdict == "hurt",
        "features": len(result.features),
        "seconds": time.process_time() - started,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--jobs", type=int, default=-1, help="splits that run side by side")
    options = parser.parse_args()
    if "FEATLOOM_DATA" not in os.environ:
        print("Skipped: FEATLOOM_DATA does not name the folder of public tables.")
        return

    print(f"{'table':17} splits  tabular   Miner  TF-IDF  difference (s.e.)  hurt  features  CPU s  metric")
    yes_no = []
    for name in options.tables or TABLES:
        arguments = shared_problem(Path(os.environ["FEATLOOM_DATA"]), name)
        seeds = options.seeds or int(np.clip(ROWS_A_TABLE // len(arguments["table"]), 2, 8))
        splits = pd.DataFrame(Parallel(options.jobs)(delayed(one_split)(arguments, seed) for seed in range(seeds)))
        mean, difference = splits.mean(numeric_only=True), splits.miner - splits.tfidf
        print(
            f"{name:17} {seeds:6} {mean.tabular:8.4f} {mean.miner:+7.4f} {mean.tfidf:+7.4f} "
            f"{difference.mean():+9.4f} ({difference.sem():6.4f}) {splits.hurt.sum():5} {mean.features:9.1f} "
            f"{mean.seconds:6.0f}  {splits.metric[0]}",
            flush=True,
        )
        if splits.metric[0] == "AUC":
            yes_no.append((mean.miner, mean.tfidf))
    if yes_no:
        ours, theirs = np.mean(yes_no, axis=0)
        print(f"Mean gain in AUC over {len(yes_no)} yes/no tables: Miner {ours:+.4f}, TF-IDF SVD-50 {theirs:+.4f}.")


if __name__ == "__main__":
    main()
