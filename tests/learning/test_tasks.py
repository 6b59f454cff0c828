import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from featloom.tools.errors import InputError
from featloom.tools.learning.learner import Learner
from featloom.tools.tasks.kinds import choose_task, restore_task
from support.datasets import make_dataset
from support.targets import KINDS, Counts, world


@pytest.mark.parametrize(
    ("values", "weighted", "kind"),
    [
        ([0, 1, 1], False, "binary"),
        ([0.0, 1.0], True, "binary"),
        (["a", "b", "c"], False, "multiclass"),
        ([1.0, 2.0, 5.0, None], False, "multiclass"),
        (pd.Categorical([1, 2, 3]), False, "multiclass"),
        (pd.array(range(30), dtype="Int64"), False, "regression"),
        (np.array([0.5, 1, 2], dtype=object), False, "regression"),
        ([0.1, 0.2, 0.5], False, "regression"),
        ([0.1, 0.2, 0.5], True, "rate"),
        ([0.1, 0.2, 1.5], True, "regression"),
    ],
)
def test_the_kind_of_target_is_inferred(values, weighted, kind):
    assert choose_task(pd.Series(values), weighted=weighted).name == kind


@pytest.mark.parametrize(
    ("values", "asked", "positive"),
    [
        ([1, 1, 0], None, 1),
        ([True, True, False], None, True),
        (["Yes", "Yes", "No"], None, "Yes"),
        (["stay", "stay", "churn"], None, "churn"),
        (["stay", "stay", "churn"], " STAY", "stay"),
        ([1.0, 0.0], "0", 0.0),
        ([True, False], "false", False),
    ],
)
def test_probabilities_are_in_sorted_order_whichever_class_is_positive(values, asked, positive):
    target = pd.Series(values)
    task = restore_task(json.loads(json.dumps(choose_task(target, positive=asked).to_json())))
    raw = np.array([[2.0]])
    assert task.classes == tuple(sorted(set(values)))
    assert task.encode(target).tolist() == [value == positive for value in values]
    assert task.probabilities(raw)[0, task.classes.index(positive)] == pytest.approx(0.8808, abs=1e-4)
    assert repr(task.predict(raw).tolist()) == repr([positive])
    assert task.to_raw(task.probabilities(raw)) == pytest.approx(raw)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 1], {}, "nothing to predict"),
        ([0, 1], {"task": "ordinal"}, "binary, multiclass"),
        ([0, 1], {"task": type("Mine", (Counts,), {"name": "rate"})}, "no other task has"),
        ([0, 1], {"task": "ranking"}, "needs group="),
        ([0, 1], {"metric": "rmse"}, "auc, log_loss, average_precision"),
        ([0, 1], {"positive": "yes"}, "not one of the target's values"),
        ([0, 1, 2], {"positive": 1}, "read as multiclass"),
        ([0, 1, 2], {"task": "binary"}, "has 3"),
        ([0, 1, 2], {"task": "rate"}, "between 0 and 1"),
        ([-1, 1, 2], {"task": "ranking", "grouped": True}, "0 or more"),
        (["1", "2", "many"], {"task": "regression"}, "'many'"),
        ([f"id{each}" for each in range(300)], {}, "300 classes"),
    ],
)
def test_a_target_that_cannot_be_used_is_explained(values, options, message):
    with pytest.raises(InputError, match=message):
        choose_task(pd.Series(values), **options).encode(pd.Series(values))


def test_a_class_that_training_never_saw_is_named():
    with pytest.raises(InputError, match="'z'"):
        choose_task(pd.Series(list("abc"))).encode(pd.Series(list("az")))


@pytest.mark.parametrize(
    ("scores", "message"),
    [([0.2, 3.0], "probabilities"), ([0.2, np.nan], "missing in 1"), (np.ones((2, 3)), "needs 1")],
)
def test_a_bad_base_score_is_explained(scores, message):
    with pytest.raises(InputError, match=message):
        choose_task(pd.Series([0, 1])).to_raw(scores)


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("log_loss", metrics.log_loss),
        ("average_precision", metrics.average_precision_score),
    ],
)
def test_yes_no_metrics_equal_scikit_learns_with_ties_and_weights(metric, reference):
    rng = np.random.default_rng(0)
    data = make_dataset(None, rng.integers(2, size=300), weight=rng.random(300), metric=metric)
    raw = (data.y + rng.normal(size=300)).round(1)[:, None]
    expected = reference(data.y, data.task.probabilities(raw)[:, 1], sample_weight=data.weight)
    assert data.task.score(data, raw) == pytest.approx(expected)
    assert data.task.gain(expected, data.task.score(data, 20 * data.y[:, None] - 10)) > 0


def test_the_other_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    raw = rng.normal(size=(600, 3)).round()
    data, _ = world("multiclass")
    assert data.task.score(data, raw) == pytest.approx(metrics.log_loss(data.y, data.task.probabilities(raw)))
    data, _ = world("regression")
    assert data.task.score(data, raw[:, :1]) == pytest.approx(metrics.root_mean_squared_error(data.y, raw[:, 0]))
    data, _ = world("ranking")
    shuffled = rng.permutation(600)
    expected = metrics.ndcg_score(data.y.reshape(-1, 5), raw[:, 0].reshape(-1, 5))
    assert data.task.score(data.take(shuffled), raw[shuffled, :1]) == pytest.approx(expected)


def test_a_rate_scores_as_its_single_trials_would():
    rates = make_dataset(None, [0.25, 0.5, 0.0], task="rate", weight=[4, 2, 3])
    trials = make_dataset(None, [1, 0, 0, 0, 1, 0, 0, 0, 0], task="rate")
    raw = np.array([[-1.0], [0.3], [-2.0]])
    assert rates.task.score(rates, raw) == pytest.approx(trials.task.score(trials, raw.repeat([4, 2, 3], axis=0)))
    assert rates.task.score(rates, np.tile(rates.task.start(rates), (3, 1))) == pytest.approx(0)


@pytest.mark.parametrize("kind", KINDS)
def test_residuals_are_the_negative_slope_of_the_loss(kind):
    data, _ = world(kind, rows=50)
    rng = np.random.default_rng(0)
    data = replace(data, weight=rng.random(50))
    raw, direction = rng.normal(size=(2, 50, data.task.outputs))
    up, down = (data.weight @ data.task.losses(data, raw + step * direction) for step in (1e-5, -1e-5))
    residuals, curvature = data.task.gradients(data, raw)
    assert (up - down) / 2e-5 == pytest.approx(-data.weight @ (residuals * direction).sum(axis=1), rel=1e-5)
    assert curvature.shape == raw.shape


def test_a_users_own_kind_must_be_passed_again():
    stored = choose_task(pd.Series([0, 3, 7]), task=Counts).to_json()
    assert isinstance(restore_task(stored, Counts), Counts)
    with pytest.raises(InputError, match="Pass that class again"):
        restore_task(stored)


def test_the_kind_in_the_manual_works_as_written():
    manual = (Path(__file__).parents[2] / "docs/targets.md").read_text()
    names = {}
    exec(manual.split("```python")[1].split("```")[0], names)
    data, labels = world("counts")
    data = replace(data, task=choose_task(pd.Series(data.y), task=names["Counts"]))
    predicted = data.task.predict(Learner().fit(data, labels).raw(data.X, labels))
    assert metrics.r2_score(data.y, predicted) > 0.7
