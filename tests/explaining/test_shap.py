import re
from itertools import combinations
from math import comb

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import shap
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featloom import InputError
from featloom.tools.explanation import Explainer
from featloom.tools.learning.learner import Learner
from support.datasets import make_dataset
from support.reviews import TONE, CountingExtractor, quick, reviews, search
from support.targets import world


def expectation(forest, output, row, known):
    """The forest's mean score over the training rows' paths, given the `known` columns of a row."""

    def below(tree, node):
        at = (output, tree, node)
        if not (right := forest.right[at]):
            return forest.value[at]
        if forest.column[at] in known:
            cell = row[forest.column[at]]
            goes_left = forest.missing_left[at] if np.isnan(cell) else cell <= forest.threshold[at]
            return below(tree, node + 1 if goes_left else right)
        counts = forest.count[output, tree]
        return sum(counts[child] * below(tree, child) for child in (node + 1, right)) / counts[node]

    return forest.offset[output] + sum(below(tree, 0) for tree in range(forest.right.shape[1]))


@pytest.mark.parametrize("target", ["binary", "multiclass", "regression"])
def test_values_are_the_shapley_values_found_by_trying_every_coalition(target):
    data, labels = world(target, rows=400)
    model = Learner().fit(data, labels)
    encoded = model.encode(data.X, labels)
    rows = encoded[[0, np.isnan(encoded[:, 2]).argmax(), np.isnan(encoded[:, 3]).argmax()]]
    values, start = Explainer(model).values(rows, None)
    output, width = data.task.outputs - 1, encoded.shape[1]
    coalitions = [frozenset(each) for size in range(width + 1) for each in combinations(range(width), size)]
    for position, row in enumerate(rows):
        worth = {each: expectation(model.forest, output, row, each) for each in coalitions}
        exact = [
            sum(
                (worth[each | {column}] - worth[each]) / width / comb(width - 1, len(each))
                for each in coalitions
                if column not in each
            )
            for column in range(width)
        ]
        assert values[position, :, output] == pytest.approx(exact, abs=1e-7)
        assert start[position, output] == pytest.approx(worth[frozenset()])


def test_each_input_gets_one_value_under_the_users_name_and_value(result, table):
    rows = table.iloc[[1, 9]].assign(category=["never seen", None])
    explanation = result.explain(rows)
    assert isinstance(explanation, shap.Explanation)
    assert explanation.feature_names == ["price", "category", "posted", "gift", *(f.name for f in result.features)]
    first, second = explanation.data
    assert list(first[:4]) == [table["price"][1], "never seen", table["posted"][1], str(table["gift"][1])]
    assert list(first[4:]) == result.transform(rows).iloc[0].tolist()
    assert np.isnan(second[0])
    assert second[1] == "missing"


def test_values_add_up_to_the_raw_score_with_a_dates_parts_in_one_column(result, table):
    explanation = result.explain(table)
    assert len(result.schema.names) > len(result.schema.inputs)
    assert explanation[:, "posted"].values.any()
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(result.raw(table)[:, 0], abs=1e-6)


def test_values_add_up_for_every_kind_of_run(kinds, kind):
    result, frame = kinds(kind)
    explanation = result.explain(frame)
    total = (explanation.values.sum(axis=1) + explanation.base_values).reshape(len(frame), -1)
    assert total == pytest.approx(result.raw(frame), abs=1e-6)
    assert "In all" in explanation.audit(0)


def test_importances_rank_the_planted_signal_first_and_set_text_apart(result, table):
    ranked = result.explain(table).importances()
    assert (ranked.index[0], ranked["source"]["tone"], ranked["source"]["price"]) == ("tone", "text", "table")
    assert ranked["importance"]["category"] < ranked["importance"]["price"] / 2
    assert ranked["share"].sum() == pytest.approx(1)


def test_a_row_is_put_into_words(result, table):
    rows = table[table["review"].str.contains("wonderful")].head(1)
    explanation = result.explain(rows)
    words = explanation.audit(0)
    assert f"tone = happy, +{explanation[0, 'tone'].values:.2f}\n" in words
    assert words.endswith(f"Chance that helpful is 1: {result.predict_proba(rows)[0, 1]:.1%}.")
    with pytest.raises(InputError, match="no row at position 1"):
        explanation.audit(1)
    with pytest.raises(InputError, match="no row at position 'first'"):
        explanation.audit("first")


def test_each_class_has_its_own_trail(kinds):
    result, frame = kinds("multiclass")
    explanation = result.explain(frame[frame["review"].str.contains("wonderful")])
    assert list(explanation.output_names) == ["high", "low", "middle"]
    assert "tone = happy, +" in explanation.audit(0, of="high")
    assert "tone = happy, -" in explanation.audit(0, of="low")
    with pytest.raises(InputError, match="no class 'other'"):
        explanation.audit(0, of="other")


def test_no_rows_give_an_empty_explanation(result, table):
    assert result.explain(table.head(0)).values.shape == (0, 4 + len(result.features))


def test_shaps_own_plots_take_an_explanation(result, table, kinds):
    matplotlib.use("agg")
    explanation = result.explain(table.head(40))
    classes, frame = kinds("multiclass")
    for plot, shown, word in [
        (shap.plots.bar, explanation, "tone"),
        (shap.plots.beeswarm, explanation, "price"),
        (shap.plots.waterfall, explanation[9], "missing = category"),
        (shap.plots.scatter, explanation[:, "tone"], "happy"),
        (shap.plots.scatter, explanation[:, "price"], "price"),
        (shap.plots.bar, classes.explain(frame.head(5))[:, :, "high"], "tone"),
    ]:
        plot(shown, show=False)
        assert any(re.search(word, text.get_text()) for text in plt.gcf().findobj(matplotlib.text.Text))
        plt.close("all")


@pytest.mark.parametrize(
    ("target", "estimator", "with_base"),
    [
        ("binary", make_pipeline(StandardScaler(), LogisticRegression()), False),
        ("binary", LogisticRegression(), True),
        ("multiclass", LogisticRegression(), False),
        ("binary", HistGradientBoostingClassifier(max_iter=10), False),
        ("multiclass", HistGradientBoostingClassifier(max_iter=5), False),
        ("binary", RandomForestClassifier(5, max_depth=4), False),
        ("regression", Ridge(), True),
        ("regression", RandomForestRegressor(5, max_depth=4), False),
        ("regression", GradientBoostingRegressor(n_estimators=10), False),
    ],
)
def test_a_users_linear_model_or_trees_are_explained_from_one_common_start(target, estimator, with_base):
    data, labels = world(target, with_base=with_base)
    model = Learner(estimator).fit(data, labels)
    explainer = Explainer(model)
    values, start = explainer.values(model.encode(data.X, labels), data.base)
    assert explainer.in_probabilities == isinstance(estimator, RandomForestClassifier)
    raw = model.raw(data.X, labels, data.base)
    total = data.task.probabilities(raw)[:, 1:] if explainer.in_probabilities else raw
    assert values.sum(axis=1) + start == pytest.approx(total, abs=1e-5)
    signal, dud = np.abs(values[:, -2:]).mean(axis=(0, 2))
    assert signal > 3 * dud
    # Nothing that the columns explain may hide in the start, which varies with the base score or for all classes alike.
    rest = start - start.mean(axis=1, keepdims=True) if target == "multiclass" else start
    if with_base:
        rest = rest[:, 0] - np.polyval(np.polyfit(data.base[:, 0], rest[:, 0], 1), data.base[:, 0])
    assert np.ptp(rest, axis=0).max() < 1e-6


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=10, categorical_features=[0]),
        make_pipeline(PCA(), LogisticRegression()),
        KNeighborsClassifier(),
    ],
)
def test_an_estimator_that_shap_would_misread_is_refused(estimator):
    draws = np.random.default_rng(0)
    X = np.column_stack([draws.integers(6, size=400), draws.normal(size=400)]).astype(float)
    data = make_dataset(X, (X[:, 0] % 2 + draws.normal(size=400) / 3 > 0.5).astype(int))
    model = Learner(estimator).fit(data, np.empty((400, 0), dtype=np.int8))
    with pytest.raises(InputError, match="no exact SHAP values"):
        Explainer(model)


def test_the_refusal_comes_before_any_label_is_bought_and_the_report_goes_on_without(tmp_path):
    extractor = CountingExtractor()
    scaled = make_pipeline(StandardScaler(), KNeighborsClassifier(25))
    result = search(None, [TONE], estimator=scaled, extractor=extractor, settings=quick(iterations=1))
    calls = len(extractor.calls)
    with pytest.raises(InputError, match="no exact SHAP values"):
        result.explain(reviews(5, seed=7))
    assert len(extractor.calls) == calls
    assert "This part is left out. KNeighborsClassifier has no" in result.report(tmp_path / "r.html").read_text("utf-8")
