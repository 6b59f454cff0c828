from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from featloom.tools.evaluation import compare_scores
from featloom.tools.learning.learner import Learner
from support.datasets import make_dataset
from support.targets import KINDS, world


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_gain_is_told_from_a_loss(kind):
    data, labels = world(kind, rows=1200, with_base=True)
    search, held = np.arange(600), np.arange(600, 1200)
    raw = Learner().fit(data.take(search), labels[search]).raw(data.X, labels, data.base)[held]
    holdout = compare_scores(data.take(held), data.base[held], raw, 0)
    assert 0 < holdout.low < holdout.gain < holdout.high
    assert (holdout.verdict, holdout.rows, holdout.metric) == ("helped", 600, data.task.metric)
    assert compare_scores(data.take(held), raw, data.base[held], 0).verdict == "hurt"


def test_the_interval_of_a_mean_loss_without_skew_is_the_paired_t_interval():
    rng = np.random.default_rng(0)
    data = make_dataset(None, np.arange(150) // 75, metric="log_loss")
    half = rng.normal(size=(2, 75, 1))
    one, other = np.concatenate([half, -half[::-1]], axis=1)
    expected = stats.ttest_rel(data.task.losses(data, one), data.task.losses(data, other)).confidence_interval()
    holdout = compare_scores(data, one, other, 0)
    assert (holdout.low, holdout.high) == pytest.approx(expected)


def test_the_interval_covers_a_gain_that_a_few_rows_carry():
    rng = np.random.default_rng(0)
    covered = []
    for seed in range(200):
        y = rng.lognormal(sigma=0.5, size=30) * rng.choice([-1, 1], 30)
        holdout = compare_scores(make_dataset(None, y), np.zeros((30, 1)), y[:, None], seed)
        covered.append(holdout.low < np.exp(0.25) < holdout.high)
    assert np.mean(covered) >= 0.92


def test_repeating_the_rows_of_a_group_adds_no_evidence():
    data, _ = world("binary", rows=100, with_base=True)
    raw = data.base + data.y[:, None] / 2
    copies = np.arange(100).repeat(20)
    once = compare_scores(data, data.base, raw, 0)
    repeated = compare_scores(data.take(copies), data.base[copies], raw[copies], 0)
    assert (repeated.low, repeated.high, repeated.units) == pytest.approx((once.low, once.high, 100))


@pytest.mark.parametrize(
    ("y", "group", "verdict"),
    [
        (np.arange(2000) % 2, None, "nothing"),
        (np.arange(100) % 2, None, "too_few_rows"),
        (np.arange(2000) < 10, None, "too_few_rows"),
        (np.arange(2000) % 2, np.arange(2000) // 100, "too_few_rows"),
    ],
)
def test_with_no_feature_chosen_the_evidence_decides_the_verdict(y, group, verdict):
    raw = np.zeros((len(y), 1))
    holdout = compare_scores(make_dataset(None, y, group=group), raw, raw, 0)
    assert (holdout.gain, holdout.verdict) == (0, verdict)


@pytest.mark.parametrize(("rows", "verdict"), [(60, "too_few_rows"), (5000, "nothing")])
def test_an_interval_around_zero_means_nothing_only_if_it_is_narrow(rows, verdict):
    data, _ = world("binary", rows=rows, with_base=True)
    one, other = data.base + 0.3 * np.random.default_rng(1).normal(size=(2, rows, 1))
    assert compare_scores(data, one, other, 0).verdict == verdict


def test_a_holdout_of_one_class_or_one_group_proves_nothing():
    data, _ = world("binary", with_base=True)
    raw = data.base + data.y[:, None]
    for degenerate in (replace(data, y=np.zeros(600)), replace(data, unit=np.zeros(600, dtype=int))):
        assert compare_scores(degenerate, data.base, raw, 0).verdict == "too_few_rows"
