"""What serving without an LLM keeps and costs, beside TF-IDF SVD-50 and MiniLM pipelines.

The texts are real. The teacher is replayed: its labels are recorded, model-labelled ones. Each split is a whole
`discover` with its own holdout, and "kept" is the mean gain over the splits as a share of the teacher's mean gain.
Timings are CPU time on one core, from a DataFrame to predictions, on texts that no embedding cache has seen.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

import featloom
from featloom.tools import views
from featloom.tools.learning.learner import Learner
from featloom.tools.serving_cost import serving_cost_ms
from support.datasets import TABLES, no_labels
from support.model import Replay
from support.reviews import ScriptedArchitect

VIEWS = {"TF-IDF SVD-50": "tfidf"} | ({"MiniLM PCA-50": "minilm"} if views.has_minilm() else {})


def search(replay, name, seed, features):
    settings = featloom.Settings(seed=seed, iterations=1, max_features=features, n_jobs=1, report=False)
    architect = ScriptedArchitect(replay.definitions)
    return featloom.discover(
        replay.table, **TABLES[name], architect=architect, extractor=replay, settings=settings, progress=False
    )


def view_pipeline(result, name, seed):
    """The holdout's gain with a view beside the tabular columns, and the function that serves it."""
    rows, task, schema = result.run.rows, result.task, result.schema
    train, test = rows.search, rows.data.take(result.final.holdout)
    view = views.fit_view(name, rows.texts_of(train), seed)
    model = Learner(seed=seed, n_jobs=1).fit(train.with_columns(view.transform(rows.texts_of(train))), no_labels(train))

    def raw(X, texts):
        return model.raw(np.hstack([X, view.transform(texts)]), no_labels(texts))

    gain = task.gain(result.holdout.baseline, task.score(test, raw(test.X, rows.texts_of(test))))
    return gain, lambda frame: task.predict(raw(schema.matrix(frame), schema.texts(frame)))


def timings(predict, frame):
    """The median milliseconds for one row, and rows a second in bulk."""
    views.forget_texts()
    seconds = []
    for rows in [*(frame.iloc[[row]] for row in range(200)), frame.iloc[200:1200]]:
        start = time.process_time()
        predict(rows)
        seconds.append(time.process_time() - start)
    return f"{1000 * np.median(seconds[:-1]):.2f}", f"{len(rows) / seconds[-1]:,.0f}"


def benchmark(data_dir, name, splits, features, with_views):
    replay = Replay(data_dir, name)
    gains, servers, curves, kappas = [], {}, [], []
    for seed in range(splits):
        result = search(replay, name, seed, features)
        start = time.process_time()
        distilled = result.distill()
        seconds = time.process_time() - start
        servers = {"Teacher, cached labels": (result.holdout.gain, result.predict)}
        servers["Students"] = (distilled.holdout.gain, distilled.predict)
        servers |= {title: view_pipeline(result, view, seed) for title, view in VIEWS.items() if with_views}
        gains.append([gain for gain, _ in servers.values()])
        curves.append([step.score - result.holdout.baseline for step in distilled.figures.cascade])
        kappas += [each.kappa for each in distilled.agreement.values()]

    gains = np.array(gains)
    kept = gains.mean(axis=0) / gains[:, 0].mean()
    errors = (gains - kept * gains[:, :1]).std(axis=0) / gains[:, 0].mean() / np.sqrt(max(splits - 1, 1))
    table = [
        [title, f"{gain:+.4f}", f"{share:.0%} ± {error:.0%}", *timings(predict, replay.table)]
        for (title, (_, predict)), gain, share, error in zip(
            servers.items(), gains.mean(axis=0), kept, errors, strict=True
        )
    ]
    length = np.mean([len(text) for text in replay.texts])
    print(f"\n{name}: {splits} splits, at most {features} features, {length:.0f} characters a text")
    print(tabulate(table, ["", "AUC gain", "Kept ± s.e.", "ms for one row", "Rows a second"], disable_numparse=True))
    steps = zip(distilled.figures.cascade, np.mean(curves, axis=0) / gains[:, 0].mean(), strict=True)
    print("Cascade, sent -> kept:", ", ".join(f"{step.share:.0%} -> {share:.0%}" for step, share in steps))
    with tempfile.TemporaryDirectory() as folder:
        distilled.export(bundle := Path(folder) / "bundle")
        size = bundle.stat().st_size / 1e6
    print(f"Mean kappa {np.mean(kappas):.2f}. Distilling took {seconds:.1f} CPU seconds. The bundle is {size:.1f} MB.")
    estimate, measured = serving_cost_ms(result.features, replay.texts), max(distilled.speed.alone_ms.values())
    print(f"The features of one text: estimated {estimate:.2f} ms, measured {measured:.2f} ms.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["amazon", "kickstarter"])
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--no-views", action="store_true", help="Leave out TF-IDF and MiniLM.")
    options = parser.parse_args()
    if "FEATLOOM_DATA" not in os.environ:
        print("Skipped: FEATLOOM_DATA does not name the folder of public tables.")
        return
    print(__doc__.partition("\n\n")[2] + ("" if views.has_minilm() else f"{views.MINILM_MISSING}\n"), end="")
    for name in options.tables:
        benchmark(Path(os.environ["FEATLOOM_DATA"]), name, options.splits, options.features, not options.no_views)


if __name__ == "__main__":
    main()
