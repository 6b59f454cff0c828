from dataclasses import replace

import numpy as np
import pytest

from featloom.tools.selection.histograms import Histograms, constant
from featloom.tools.selection.pool import Pool
from featloom.tools.selection.residuals import Residuals
from featloom.tools.selection.significance import Evidence
from support.datasets import make_dataset
from support.planted import World


def flat(data):
    return np.tile(data.task.start(data), (len(data), 1))


@pytest.mark.parametrize("order", "CF")
def test_histograms_equal_plain_sums_across_blocks(order):
    rng = np.random.default_rng(0)
    codes = np.asarray(rng.integers(-1, rng.integers(1, 128, size=140), size=(5000, 140)), np.int8, order=order)
    amounts = rng.normal(size=(5000, 1))
    expected = np.concatenate([np.bincount(column.astype(int) + 1, amounts[:, 0]) for column in codes.T])
    np.testing.assert_allclose(Histograms(codes).add_up(lambda rows: amounts[rows])[:, 0], expected, atol=1e-3)


def test_gaps_do_not_make_a_constant_column_vary():
    assert constant(np.array([[2, -1, 0], [-1, -1, 1], [2, -1, 0]], dtype=np.int8)).tolist() == [True, True, False]


def test_many_values_give_a_dud_no_advantage():
    rng = np.random.default_rng(0)
    data = make_dataset(None, rng.random(2000) < 0.4)
    pool = Pool(data, rng.integers([3] * 200 + [10] * 200, size=(2000, 400), dtype=np.int8), flat(data))
    fit = pool.screen(pool.baseline)
    assert fit.explained[200:].mean() > 3 * fit.explained[:200].mean()
    assert abs(fit.excess[200:].mean() - fit.excess[:200].mean()) < 1


def null_tables():
    rng = np.random.default_rng(1)
    for task in ("binary", "multiclass", "regression", "rate", "ranking"):
        yield task, World(600, 1, task=task).dataset()
    repeated = World(1500, 1, texts=80, quirk=2.0, task="regression").dataset()
    yield "repeated texts", repeated
    yield "texts across groups", replace(repeated, group=np.arange(1500) // 3, unit=np.arange(1500) // 3)
    yield "rare class", make_dataset(None, rng.random(1500) < 0.015)
    yield "heavy tail", make_dataset(None, np.exp(2.5 * rng.normal(size=1000)))
    yield "uneven weights", make_dataset(None, rng.random(1000) < 0.1, weight=np.exp(2 * rng.normal(size=1000)))


@pytest.mark.parametrize("data", [pytest.param(data, id=name) for name, data in null_tables()])
@pytest.mark.parametrize("ordered", [False, True])
def test_noise_is_no_more_significant_than_it_should_be(data, ordered):
    rng = np.random.default_rng(2)
    evidence, residuals = Evidence(data), Residuals.of(data, flat(data))
    duds = np.digitize(rng.random((150, data.text.max() + 1)), [0.6, 0.85, 0.96])[:, data.text]
    p = np.array([evidence.p_value(residuals, dud, ordered=ordered) for dud in duds])
    assert (p < 0.05).mean() < 0.1
    assert p.min() > 1e-4


def test_a_rare_value_that_is_rich_in_a_rare_class_is_significant():
    cells = (np.arange(3000) < 60).astype(int)
    data = make_dataset(None, np.isin(np.arange(3000), [*range(15), *range(100, 3000, 70)]))
    assert Evidence(data).p_value(Residuals.of(data, flat(data)), cells) < 1e-7
