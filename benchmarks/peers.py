"""featloom beside other ways to use a text column: held-out metric, time to fit and to predict, and peak memory.

The tables are real. "Recorded" replays model-labelled labels as an instant extractor, so its times leave out the
language model. Each way runs in a process of its own, with the same holdout and the same gradient boosting on one core.
For featloom, fitting takes in reading the table, the whole search and the scoring of the holdout.
Predicting goes from the holdout's DataFrame to scores.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tabulate import tabulate

import featloom
from featloom.tools import views
from featloom.tools.learning.learner import Learner
from support.datasets import TABLES, no_labels, shared_problem
from support.model import TEXT_COLUMNS, Replay
from support.reviews import ScriptedArchitect

MINILM_ROWS = 25_000
"""MiniLM takes minutes on a larger table, and is left out there unless --all is given."""


def tabular(texts, seed):
    return lambda texts: np.empty((len(texts), 0))


def tfidf(texts, seed):
    return views.fit_view("tfidf", texts, seed).transform


def minilm(texts, seed):
    return views.fit_view("minilm", texts, seed).transform


def string_encoder(texts, seed):
    import pandas as pd
    from skrub import StringEncoder

    encoder = StringEncoder(random_state=seed).fit(pd.Series(texts, name="text"))
    return lambda texts: encoder.transform(pd.Series(texts, name="text")).to_numpy(dtype=float)


ENCODERS = {"Tabular": tabular, "TF-IDF SVD-50": tfidf, "MiniLM PCA-50": minilm, "skrub StringEncoder": string_encoder}
RECORDED, STUDENTS = "Recorded", "Recorded, students"


def encoded(way, problem, settings):
    """The holdout's score, the seconds that fitting took, and the function that predicts."""
    with featloom.prepare(**problem, settings=settings) as search:
        rows, schema = search.rows, search.setup.columns
    started = time.perf_counter()
    train, test = rows.search, rows.data.take(rows.held_out)
    texts = rows.texts_of(train)
    encode = ENCODERS[way](texts, settings.seed)
    model = Learner(seed=settings.seed, n_jobs=1).fit(train.with_columns(encode(texts)), no_labels(train))
    seconds = time.perf_counter() - started

    def raw(X, texts):
        return model.raw(np.hstack([X, encode(texts)]), no_labels(texts))

    score = test.task.score(test, raw(test.X, rows.texts_of(test)))
    return test.task, score, seconds, rows.held_out, lambda frame: raw(schema.matrix(frame), schema.texts(frame))


def searched(way, problem, settings, data_dir, name, folder):
    if way in (RECORDED, STUDENTS):
        replay = Replay(data_dir, name)
        problem = problem | {"architect": ScriptedArchitect(replay.definitions), "extractor": replay}
    started = time.perf_counter()
    result = featloom.discover(**problem, settings=settings, run_dir=folder)
    served = result.distill() if way == STUDENTS else result
    return result.task, served.holdout.score, time.perf_counter() - started, result.run.rows.held_out, served.raw


def one_way(data_dir, name, way, seeds):
    problem, figures = shared_problem(data_dir, name), []
    for seed in range(seeds):
        settings = featloom.Settings(seed=seed, n_jobs=1, report=False)
        with tempfile.TemporaryDirectory() as folder:
            task, score, fitting, held_out, predict = (
                encoded(way, problem, settings)
                if way in ENCODERS
                else searched(way, problem, settings, data_dir, name, folder)
            )
            frame = problem["table"][held_out]
            views.forget_texts()
            started = time.perf_counter()
            predict(frame)
            figures.append((score, fitting, 1000 * (time.perf_counter() - started) / len(frame) * 1000))
            views.forget_texts()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return task.metric, *np.mean(figures, axis=0), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, help="Splits to average over. By default 3 under 10,000 rows, else 1.")
    parser.add_argument("--all", action="store_true", help=f"Run MiniLM also on tables of over {MINILM_ROWS:,} rows.")
    options = parser.parse_args()
    if "FEATLOOM_DATA" not in os.environ:
        print("Skipped: FEATLOOM_DATA does not name the folder of public tables.")
        return
    data_dir = Path(os.environ["FEATLOOM_DATA"])
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    print(__doc__)
    # A process starts with the peak memory of the one that it was forked from, and the fork server is small.
    context = multiprocessing.get_context("forkserver")
    for name in options.tables or TABLES:
        rows = len(shared_problem(data_dir, name)["table"])
        seeds = options.seeds or (3 if rows < 10_000 else 1)
        ways = [*ENCODERS, "Miner", *([RECORDED, STUDENTS] if name in TEXT_COLUMNS else [])]
        if not views.has_minilm() or (rows > MINILM_ROWS and not options.all):
            ways.remove("MiniLM PCA-50")
        lines = []
        for way in ways:
            with ProcessPoolExecutor(1, context) as pool:
                metric, *figures = pool.submit(one_way, data_dir, name, way, seeds).result()
            lines.append([way, *figures])
        print(f"{name}: {rows:,} rows, {seeds} split{'s' * (seeds > 1)}")
        headers = ["", metric, "Fit s", "Predict ms a 1,000 rows", "Peak MB"]
        print(tabulate(lines, headers, floatfmt=["", ".4f", ".1f", ",.0f", ",.0f"]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
