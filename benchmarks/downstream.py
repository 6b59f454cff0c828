"""Whether a model downstream of `SemanticFeatures` overfits to the Miner's rules, which have seen its targets.

It is fitted on what `fit_transform` gives, and in two ways that hide what the rules learnt by heart: with the features
blanked on the rows that they were mined from, and without those rows. All figures are AUCs, averaged over splits.
"""

import os
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from tabulate import tabulate

from featloom import SemanticFeatures, Settings
from support.datasets import TABLES

SPLITS = 3
MOST_ROWS = 4000


def compare(table, spec, seed):
    X, y = table.drop(columns=spec["target"]), table[spec["target"]]
    X, new, y, truth = train_test_split(X, y, train_size=min(MOST_ROWS, int(0.7 * len(X))), random_state=seed)
    features = SemanticFeatures(spec["text"], ignore=spec.get("ignore", ()), settings=Settings(seed=seed, n_jobs=1))
    train, test, result = features.fit_transform(X, y), features.transform(new), features.result_
    names, rows = [feature.name for feature in result.features], result.run.rows
    mined = pd.Series(result.schema.texts(X), X.index).isin(rows.texts_of(rows.data.take(rows.learning)))
    blanked = train.assign(**{name: train[name].mask(mined) for name in names})

    def auc(frame, on=test, answers=truth):
        model = HistGradientBoostingClassifier(
            learning_rate=0.06, max_iter=120, max_leaf_nodes=8, min_samples_leaf=40, l2_regularization=5, random_state=0
        )
        return roc_auc_score(answers, model.fit(frame, y[frame.index]).predict_proba(on[frame.columns])[:, 1])

    return {
        "No features": auc(train.drop(columns=names)),
        "Its training rows": auc(train, train, y),
        "New rows": auc(train),
        "Blanked": auc(blanked),
        "Without mined rows": auc(train[~mined]),
        "result.predict_proba": roc_auc_score(truth, result.predict_proba(new)[:, 1]),
    }


def main():
    if "FEATLOOM_DATA" not in os.environ:
        print("Skipped: FEATLOOM_DATA does not name the folder of public tables.")
        return
    means = {}
    for name in ("kickstarter", "amazon", "stackoverflow", "clothing"):
        table = pd.read_parquet(Path(os.environ["FEATLOOM_DATA"]) / f"{name}.parquet")
        means[name] = pd.DataFrame([compare(table, TABLES[name], seed) for seed in range(SPLITS)]).mean()
    figures = pd.DataFrame(means).T
    figures.loc["mean"] = figures.mean()
    print(f"{__doc__}\n{tabulate(figures, 'keys', floatfmt='.3f')}")


if __name__ == "__main__":
    main()
