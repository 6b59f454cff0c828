import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from featloom.tools.errors import InputError
from featloom.tools.splits import check_size, evidence_units, folds, holdout_mask, learning_mask, sample_rows
from support.datasets import make_dataset

quick = settings(max_examples=50, derandomize=True, database=None, deadline=None)


@st.composite
def tables(draw, timed=False):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows = draw(st.integers(100, 400))
    y = draw(st.sampled_from([rng.normal(size=rows), np.arange(rows) % 2, np.minimum(np.arange(rows), 3)]))
    texts = rng.integers(draw(st.integers(40, 5000)), size=rows).astype(str)
    group = rng.integers(draw(st.integers(40, 200)), size=rows) if draw(st.booleans()) else None
    time = rng.integers(draw(st.integers(2, 1000)), size=rows) if timed else None
    return make_dataset(None, y, texts, group=group, time=time)


def parted(values, one, other):
    return set(values[one]) & set(values[other])


@quick
@given(tables(), st.integers(2, 8), st.integers(0, 99))
def test_folds_test_each_row_once_and_keep_units_whole(data, count, seed):
    made = folds(data, count, seed)
    assert len(made) == count
    assert sorted(np.concatenate([test for _, test in made])) == list(range(len(data)))
    for (train, test), (_, again) in zip(made, folds(data, count, seed), strict=True):
        assert len(train) + len(test) == len(data)
        assert not parted(data.unit, train, test)
        assert np.array_equal(test, again)


@quick
@given(tables(), st.floats(0.1, 0.5), st.integers(0, 99))
def test_the_holdout_learning_rows_and_samples_keep_units_whole(data, share, seed):
    held = holdout_mask(data, share, seed)
    sample = sample_rows(data, 60, seed)
    assert held.mean() == pytest.approx(share, abs=0.1)
    assert 40 <= len(sample) <= 60
    for mask in (held, learning_mask(data, seed), np.isin(np.arange(len(data)), sample)):
        assert not parted(data.unit, mask, ~mask)


@quick
@given(tables(timed=True), st.integers(2, 8))
def test_with_times_later_rows_test_earlier_ones(data, count):
    held = holdout_mask(data, 0.2, 0)
    assert data.time[held].min() > data.time[~held].max()
    made = folds(data, count, 0)
    assert sorted(np.concatenate([test for _, test in made])) == list(range(len(data)))
    assert np.array_equal(made[0][0], made[1][1])
    assert len(made) > 2
    assert all(data.time[test].min() > data.time[train].max() for train, test in made[2:])


def test_a_time_split_cuts_between_groups_where_it_can():
    data = make_dataset(None, np.arange(700) % 2, group=np.arange(700) // 9, time=np.arange(700))
    held = holdout_mask(data, 0.2, 0)
    assert not parted(data.group, held, ~held)
    assert not any(parted(data.group, *fold) for fold in folds(data, 5, 0))


def test_rows_without_a_time_are_never_held_out_and_one_time_is_refused():
    time = np.where(np.arange(200) % 10, np.arange(200), np.nan)
    assert not holdout_mask(make_dataset(None, np.arange(200) % 2, time=time), 0.2, 0)[np.isnan(time)].any()
    with pytest.raises(InputError, match="same time"):
        holdout_mask(make_dataset(None, np.arange(200) % 2, time=np.ones(200)), 0.2, 0)


def test_independent_rows_get_scikit_learns_stratified_folds():
    y = np.random.default_rng(0).integers(2, size=200)
    expected = StratifiedKFold(5, shuffle=True, random_state=42).split(y, y)
    assert [test.tolist() for _, test in folds(make_dataset(None, y), 5, 42)] == [test.tolist() for _, test in expected]


@pytest.mark.parametrize("group", [None, np.arange(5000) // 4])
def test_a_rare_class_is_spread_over_every_split(group):
    data = make_dataset(None, np.arange(5000) % 100 == 0, group=group)
    assert data.y[holdout_mask(data, 0.2, 1)].sum() == 10
    assert [data.y[test].sum() for _, test in folds(data, 5, 1)] == [10] * 5
    assert data.y[sample_rows(data, 1000, 1)].sum() in (9, 10, 11)


def units_of(texts):
    distinct, ids = np.unique(texts, return_inverse=True)
    return len(set(evidence_units(ids, distinct.tolist(), None)))


def test_empty_and_boilerplate_texts_link_nothing_but_other_repeats_do():
    assert units_of([*map(str, range(500)), *[" "] * 10, *["n/a"] * 300, *["twice"] * 2]) == 811


def test_texts_that_each_repeat_count_once_however_uneven():
    assert units_of(np.repeat(np.arange(200), 2000 // np.arange(1, 201)).astype(str)) == 200


def test_a_sample_of_many_impressions_keeps_every_headline():
    data = make_dataset(None, np.arange(40_000) % 7 == 0, (np.arange(40_000) // 200).astype(str))
    assert len(set(data.unit[sample_rows(data, 4000, 0)])) == 200


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (make_dataset(None, np.arange(60) % 2), "at least 100 rows"),
        (make_dataset(None, np.arange(500) < 5), "about 2,000 rows"),
        (make_dataset(None, np.arange(500) % 2, group=np.arange(500) % 7), "at least 30 groups"),
        (make_dataset(None, np.arange(500) % 2, ["a", "b"] * 250), "at least 30 distinct texts"),
        (make_dataset(None, np.arange(500) % 2, task="ranking", group=np.arange(500)), "differ in relevance"),
    ],
)
def test_a_table_too_small_to_judge_is_told_what_it_needs(data, message):
    with pytest.raises(InputError, match=message):
        check_size(data)
