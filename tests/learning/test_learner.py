from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featloom.tools.errors import InputError
from featloom.tools.learning import learner as learner_module
from featloom.tools.learning.learner import Learner
from support.datasets import make_dataset, no_labels, recorded_labels, shared_dataset
from support.targets import KINDS, world


def scores(data, *label_sets, estimator=None, folds=3):
    raws = Learner(estimator, folds=folds, n_jobs=1).out_of_fold_many(data, label_sets)
    return [data.task.score(data, raw) for raw in raws]


@pytest.mark.parametrize("with_base", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_real_feature_gains_far_more_than_a_dud(kind, with_base):
    data, labels = world(kind, with_base=with_base)
    baseline, real, dud = scores(data, no_labels(data), labels[:, :1], labels[:, 1:])
    assert data.task.gain(baseline, real) > 4 * abs(data.task.gain(baseline, dud))


@pytest.mark.parametrize("kind", KINDS)
def test_the_baseline_is_the_base_score_untouched(kind):
    data, _ = world(kind, with_base=True)
    assert np.array_equal(Learner(n_jobs=1).out_of_fold(data, no_labels(data)), data.base)


@pytest.mark.parametrize("kind", ["regression", "rate", "multiclass"])
def test_a_dud_gets_no_credit_for_mending_a_biased_base_score(kind):
    data, labels = world(kind, rows=3000, with_base=True)
    data = replace(data, base=data.base + np.eye(data.task.outputs)[0])
    baseline, dud = scores(data, no_labels(data), labels[:, 1:])
    assert abs(dud - baseline) < 0.02 * abs(baseline)


def test_a_base_score_that_is_sure_and_wrong_does_not_derail_the_correction():
    data, labels = world("binary", with_base=True)
    data = replace(data, base=data.base * 12)
    raw = Learner(n_jobs=1).fit(data, labels).raw(data.X, labels, data.base)
    assert data.task.losses(data, raw).mean() < data.task.losses(data, data.base).mean()


def test_a_category_with_thousands_of_values_does_not_overfit():
    data, labels = world("binary", rows=4000)
    codes = np.random.default_rng(1).integers(2000, size=4000)
    noisy = replace(data.with_columns(codes[:, None]), categorical=(*data.categorical, True))
    assert scores(noisy, labels)[0] > scores(data, labels)[0] - 0.01


def test_a_category_with_hundreds_of_values_is_learned():
    rng = np.random.default_rng(0)
    codes = rng.integers(400, size=4000)
    data = make_dataset(codes, rng.normal(size=400)[codes] + 0.3 * rng.normal(size=4000), categorical=[True])
    assert scores(data, no_labels(data))[0] < 0.5


def test_a_value_that_few_rows_have_can_still_tell():
    draws = np.random.default_rng(0)
    rare = np.arange(1500) % 100 == 0
    data = make_dataset(draws.normal(size=1500), 8 * rare + draws.normal(size=1500))
    without, with_it = scores(data, no_labels(data), rare[:, None].astype(np.int8))
    assert with_it < 0.9 * without


def test_values_with_equal_means_can_still_matter_together_with_a_column():
    side, tone = np.arange(800) % 2, np.arange(800) // 2 % 2
    kept = np.r_[np.arange(800), np.flatnonzero(side)]
    data = make_dataset(side[kept], np.where(side, 1, 2)[kept] * (2.0 * (side == tone) - 1)[kept])
    labels = tone[kept, None].astype(np.int8)
    raw = Learner(n_jobs=1).fit(data, labels).raw(data.X, labels)
    assert data.task.score(data, raw) < 0.5 * data.y.std()


@pytest.mark.parametrize("kind", KINDS)
def test_empty_and_constant_columns_give_the_constant_model(kind):
    data, labels = world(kind, rows=100)
    data = replace(data, X=np.tile([np.nan, np.nan, 1.0], (100, 1)))
    labels = np.full_like(labels, -1)
    assert Learner().fit(data, labels).raw(data.X, labels) == pytest.approx(np.tile(data.task.start(data), (100, 1)))


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize(
    ("y", "task"), [([0] * 99 + [1], None), ([0, 2] * 49 + [0, 1], None), ([0, 1] * 50, "multiclass")]
)
def test_a_class_absent_from_a_fold_gets_a_small_probability(y, task, estimator):
    data = make_dataset(np.random.default_rng(0).normal(size=100), y, task=task)
    shares = data.task.probabilities(Learner(estimator, folds=2, n_jobs=1).out_of_fold(data, no_labels(data)))
    assert (shares > 0).all()
    assert shares.mean(axis=0) == pytest.approx(np.bincount(y) / 100, abs=0.06)


def test_weights_count_and_a_weight_of_zero_counts_for_nothing():
    data = make_dataset(np.arange(300) % 2, np.tile([0.0, 10, 1e6], 100), task="regression", weight=[3, 1, 0] * 100)
    assert Learner().fit(data, no_labels(data)).raw(data.X, no_labels(data)) == pytest.approx(2.5, abs=0.01)


def test_a_period_whose_weights_are_all_zero_does_not_stop_the_folds():
    data, labels = world("binary")
    data = replace(data, time=np.arange(600.0), weight=1.0 * (np.arange(600) >= 200))
    assert scores(data, labels)[0] > 0.55


@pytest.mark.parametrize("scale", [1e-40, 1e40])
def test_the_targets_unit_does_not_matter(scale):
    data, labels = world("regression")
    assert scores(replace(data, y=data.y * scale), labels)[0] / scale == pytest.approx(
        scores(data, labels)[0], rel=0.01
    )


def test_no_row_sees_its_own_target():
    data, labels = world("regression")
    data = replace(data, unit=np.arange(600) // 2)
    changed = replace(data, y=np.where(np.arange(600) == data.y.argmax(), 1e3, data.y))
    before, after = (Learner(n_jobs=1).out_of_fold(each, labels) for each in (data, changed))
    assert before[data.y.argmax()] == after[data.y.argmax()]
    assert not np.array_equal(before, after)


def test_extra_rows_are_trained_on_unless_they_come_from_the_future():
    data, labels = world("regression", rows=1100)
    few, rest = np.arange(100), np.arange(100, 1100)

    def gain(data):
        learner = Learner(folds=3, n_jobs=1)
        own = data.take(few)
        helped = learner.out_of_fold(own, labels[few], (data.take(rest), labels[rest]))
        return data.task.score(own, learner.out_of_fold(own, labels[few])) - data.task.score(own, helped)

    assert gain(data) > 0.1
    assert gain(replace(data, time=np.arange(1100.0))) == 0


def test_the_same_cross_validation_is_fitted_once(monkeypatch):
    data, labels = world("binary", rows=200)
    learner = Learner(folds=2, n_jobs=1)
    first = learner.out_of_fold(data, labels)
    expected, first[:] = first.copy(), 0
    monkeypatch.setattr(learner_module, "fit_forest", None)
    assert np.array_equal(learner.out_of_fold(data.take(np.arange(200)), labels.copy()), expected)
    with pytest.raises(TypeError):
        learner.out_of_fold(replace(data, weight=data.weight * 2), labels)


@pytest.mark.parametrize("with_base", [False, True])
@pytest.mark.parametrize(
    ("kind", "estimator"),
    [
        ("binary", LogisticRegression()),
        ("binary", RidgeClassifier()),
        ("multiclass", make_pipeline(StandardScaler(), LogisticRegression())),
        ("rate", make_pipeline(StandardScaler(), LogisticRegression())),
        ("rate", KNeighborsRegressor(20)),
        ("regression", RandomForestRegressor(5, min_samples_leaf=10)),
        ("ranking", Ridge(1e-9)),
    ],
)
def test_any_estimator_can_replace_hgb(kind, estimator, with_base):
    data, labels = world(kind, with_base=with_base)
    baseline, score = scores(data, no_labels(data), labels[:, :1], estimator=estimator)
    assert data.task.gain(baseline, score) > 0
    assert [score] == scores(data, labels[:, :1], estimator=estimator)
    assert not hasattr(estimator, "n_features_in_")


def test_a_regressor_gets_the_target_as_it_is():
    data, labels = world("counts")
    data = make_dataset(data.X[:, 0], data.y - data.y.min())
    assert Learner(PoissonRegressor()).fit(data, labels).raw(data.X, labels).min() > 0


@pytest.mark.parametrize(
    ("kind", "estimator", "message"),
    [
        ("regression", LogisticRegression(), "needs a regressor"),
        ("multiclass", Ridge(), "not a classifier"),
        ("binary", Ridge, "an instance"),
    ],
)
def test_an_unsuitable_estimator_is_explained(kind, estimator, message):
    with pytest.raises(InputError, match=message):
        Learner(estimator).fit(*world(kind, rows=100))


def test_recorded_features_lift_the_auc_on_real_reviews(data_dir):
    data, _ = shared_dataset(data_dir, "amazon")
    baseline, score = scores(data, no_labels(data), recorded_labels(data_dir, "amazon")[1], folds=5)
    assert baseline > 0.785
    assert score > 0.855
