import numpy as np
import pandas as pd
import pytest

from featloom.tools.leaks import giveaway_columns, restates_outcome
from support.datasets import make_dataset, shared_dataset
from support.targets import KINDS, world


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_of_the_target_is_named_and_honest_columns_are_not(kind):
    data, labels = world(kind, rows=1000)
    assert giveaway_columns(data.with_columns(data.y[:, None] * 3 + 1), 0) == [3]
    assert not restates_outcome(data, labels[:, 0])


@pytest.mark.parametrize("rows", [500, 5000])
def test_of_pledged_and_goal_only_pledged_is_named(rows):
    rng = np.random.default_rng(0)
    goal = rng.lognormal(8, 2, rows)
    pledged = goal * rng.lognormal(-0.5, 1, rows)
    data = make_dataset(np.column_stack([goal, rng.normal(size=(rows, 5)), pledged]), pledged >= goal)
    assert giveaway_columns(data, 0) == [6]


def test_a_column_that_is_filled_only_after_a_rare_outcome_is_named():
    rng = np.random.default_rng(0)
    y = rng.random(5000) < 0.02
    assert giveaway_columns(make_dataset(np.where(y, rng.random(5000), np.nan), y), 0) == [0]


def test_strong_columns_and_an_identifier_are_not_named():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(4000, 2)), np.arange(4000)])
    data = make_dataset(X, 3 * X[:, 0] + X[:, 1] + rng.logistic(size=4000) > 0, categorical=[False, False, True])
    assert giveaway_columns(data, 0) == []


def test_a_feature_that_means_the_outcome_is_flagged():
    rng = np.random.default_rng(0)
    churned = rng.random(2000) < 0.15
    data = make_dataset(None, churned)
    assert restates_outcome(data, (churned ^ (rng.random(2000) < 0.02)).astype(np.int8))
    assert restates_outcome(data, (churned & (rng.random(2000) < 0.5)).astype(np.int8))
    assert not restates_outcome(data, (churned ^ (rng.random(2000) < 0.2)).astype(np.int8))


def test_real_giveaways_are_named_and_real_honest_tables_pass(data_dir):
    frame = pd.read_csv(data_dir / "raw/kickstarter_kaggle_layout.csv", encoding_errors="replace", on_bad_lines="skip")
    X = frame[["goal", "pledged", "backers"]].apply(pd.to_numeric, errors="coerce")
    assert giveaway_columns(make_dataset(X, frame["state"].fillna("unknown")), 0) == [1, 2]
    for name in ("kickstarter", "amazon", "airbnb"):
        assert giveaway_columns(shared_dataset(data_dir, name)[0], 0) == []
