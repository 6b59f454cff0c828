from dataclasses import replace

import numpy as np
import pytest

from featloom.tools.selection.greedy import select_features
from support.datasets import make_dataset, recorded_labels, shared_dataset
from support.planted import World
from support.search import held_out_gain

ROWS = 1500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def choose(data, columns, learner, **options):
    labels = np.column_stack(columns).astype(np.int8)
    return select_features(data, labels, learner, **{"max_features": 5, "tried": labels.shape[1], "seed": 0} | options)


def blurred(column, share, rng):
    return np.where(rng.random(len(column)) < share, rng.permutation(column), column)


def factors_and_table(rng, *effects):
    factors = rng.integers(4, size=(len(effects), ROWS))
    x = rng.normal(size=ROWS)
    return factors, make_dataset(x, x + np.array(effects) @ factors + rng.normal(size=ROWS))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "rate", "ranking"])
def test_finds_the_planted_factors_among_duds_for_every_kind_of_target(task, learner):
    world = World(2000, 200, strength=1.8, factors=3, views=0.015, task=task, seed=2)
    selection = choose(world.dataset(), world.labels().T, learner)
    assert sorted(world.factor_of[selection.chosen]) == [0, 1, 2]
    assert min(selection.gains) > 0
    assert sum(selection.gains) == pytest.approx(world.dataset().task.gain(selection.baseline, selection.score))
    assert sorted([*selection.reasons, *selection.chosen]) == list(range(200))
    assert set(np.argsort(-selection.scores)[:3]) == set(selection.chosen)


@pytest.mark.parametrize("options", [{}, {"texts": 100, "quirk": 1.5}])
def test_chooses_nothing_from_duds(options, learner):
    world = World(ROWS, 400, views=0, **options)
    selection = choose(world.dataset(), world.labels().T, learner)
    assert (selection.chosen, selection.score) == ([], selection.baseline)


def test_a_previous_choice_must_clear_the_bar_for_all_that_were_tried_since(rng, learner):
    factors, data = factors_and_table(rng, 0.13)
    assert choose(data, factors, learner).chosen == [0]
    assert choose(data, factors, learner, previous=[0], tried=10**12).chosen == []


def test_a_proxy_of_a_tabular_column_is_not_chosen(rng, learner):
    X = rng.normal(size=(4000, 3))
    data = make_dataset(X, 2 * X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=4000))
    proxies = [np.digitize(X[:, each % 3] + rng.normal(size=4000) * each / 30, [-1, 0, 1]) for each in range(30)]
    assert choose(data, proxies, learner).chosen == []


@pytest.mark.parametrize("categorical", [True, False])
def test_finds_a_tone_that_helps_in_one_category_and_hurts_in_another(categorical, rng, learner):
    X = np.column_stack([rng.normal(size=(3000, 4)), rng.integers(6, size=3000)])
    labels = rng.integers(3, size=(100, 3000))
    helps = np.where(X[:, 4] % 2 if categorical else X[:, 3] > 0, 1, -1)
    y = X[:, 0] + 1.2 * helps * (labels[7] - 1) + rng.logistic(size=3000) > 0
    assert choose(make_dataset(X, y, categorical=[False] * 4 + [True]), labels, learner).chosen == [7]


def test_a_better_version_replaces_a_chosen_feature(rng, learner):
    (factor,), data = factors_and_table(rng, 0.6)
    assert choose(data, [blurred(factor, 0.3, rng), factor], learner, previous=[0]).chosen == [1]


def test_an_early_choice_leaves_once_later_ones_make_it_needless(rng, learner):
    factors, data = factors_and_table(rng, 0.5, 0.5)
    blend = np.digitize(factors.sum(axis=0) + rng.normal(size=ROWS), [2, 3, 4])
    assert choose(data, [blend, *factors], learner, max_features=1).chosen == [0]
    assert sorted(choose(data, [blend, *factors], learner).chosen) == [1, 2]


def test_the_hall_of_fame_holds_no_near_copies_and_says_why(rng, learner):
    (factor,), data = factors_and_table(rng, 2.0)
    selection = choose(data, [blurred(factor, 0.03, rng), 3 - blurred(factor, 0.07, rng), factor * 0], learner)
    assert selection.chosen == [0]
    assert "copy" in selection.reasons[1]
    assert "same value" in selection.reasons[2]


def test_two_fine_scales_of_one_thing_count_as_near_copies(rng, learner):
    hidden = rng.normal(size=6000)
    data = make_dataset(rng.normal(size=6000), 3 * hidden + rng.normal(size=6000))
    scales = [np.digitize(hidden + 0.3 * rng.normal(size=6000), np.linspace(-1.6, 1.6, 9)) for _ in range(2)]
    assert len(choose(data, scales, learner).chosen) == 2
    assert len(choose(data, scales, learner, ordered=[0, 1]).chosen) == 1


@pytest.mark.parametrize("previous", [[], [0]])
def test_between_equals_the_cheaper_is_chosen(previous, rng, learner):
    (factor,), data = factors_and_table(rng, 0.6)
    costs = np.array([5.0] * 9 + [1.0])
    assert choose(data, [factor] * 9 + [3 - factor], learner, costs=costs, previous=previous).chosen == [9]


def test_an_equal_does_not_unseat_a_chosen_feature(rng, learner):
    (factor,), data = factors_and_table(rng, 0.6)
    assert choose(data, [factor, factor], learner, previous=[1]).chosen == [1]


@pytest.mark.parametrize(("budget", "chosen"), [(4, [0, 1, 2]), (2, [1, 2]), (0.5, [])])
def test_the_best_set_within_a_cost_budget(budget, chosen, rng, learner):
    factors, data = factors_and_table(rng, 0.6, 0.5, 0.5)
    selection = choose(data, factors, learner, costs=np.array([2.0, 1.0, 1.0]), cost_budget=budget)
    assert sorted(selection.chosen) == chosen
    assert set(selection.reasons.values()) <= {"too costly to serve"}


def test_refitting_every_candidate_chooses_as_the_screen_does(rng, learner):
    factors, data = factors_and_table(rng, 0, 0.4, 0, 0.8)
    assert choose(data, factors, learner, screen=False).chosen == choose(data, factors, learner).chosen == [3, 1]


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_the_units_of_the_target_and_the_weights_do_not_matter(scale, rng, learner):
    factors, data = factors_and_table(rng, 0, 0.4)
    data = replace(data, y=data.y * scale, weight=(np.arange(ROWS) % 5) * scale)
    assert choose(data, factors, learner).chosen == [1]


def test_a_boilerplate_text_with_its_own_effect_neither_passes_duds_nor_hides_a_feature(rng, learner):
    text = np.where(rng.random(ROWS) < 0.3, 0, np.arange(ROWS))
    labels = rng.integers(4, size=(50, ROWS))[:, text]
    y = 3.0 * (text == 0) + 0.4 * labels[9] + rng.normal(size=ROWS)
    assert choose(make_dataset(None, y, [f"text {each}" for each in text]), labels, learner).chosen == [9]


def test_a_few_huge_groups_do_not_hide_a_feature(rng, learner):
    group = np.minimum(rng.zipf(1.5, ROWS), 300)
    labels = rng.integers(4, size=(50, ROWS))
    y = rng.normal(size=301)[group] + 0.6 * labels[9] + rng.normal(size=ROWS)
    assert choose(make_dataset(None, y, group=group), labels, learner).chosen == [9]


def test_values_known_to_be_ordered_need_fewer_rows(learner):
    rng = np.random.default_rng(1)
    levels = rng.integers(10, size=200)
    data = make_dataset(None, 0.12 * levels + rng.normal(size=200))
    unordered = choose(data, [levels], learner, tried=100)
    assert unordered.reasons == {0: "no better than chance"}
    assert choose(data, [levels], learner, tried=100, ordered=[0]).chosen == [0]


def test_a_target_that_the_base_score_knows_exactly_leaves_nothing_to_choose(rng, learner):
    factors, data = factors_and_table(rng, 0.5)
    assert choose(make_dataset(None, data.y, base=data.y), factors, learner).chosen == []


def test_no_candidates(rng, learner):
    data = factors_and_table(rng, 0.5)[1]
    assert select_features(data, np.empty((ROWS, 0), np.int8), learner, max_features=5, tried=0, seed=0).chosen == []


def test_keeps_the_gain_of_recorded_labels_that_are_hidden_among_duds(data_dir, rng, learner):
    data, real = shared_dataset(data_dir, "amazon")[0], recorded_labels(data_dir, "amazon")[1]
    labels = np.column_stack([real, *(rng.permutation(real[:, each % 20]) for each in range(1330))])
    gains = []
    for fold in range(3):
        out = np.arange(len(data)) % 3 == fold
        chosen = choose(data.take(~out), labels[~out].T, learner, max_features=10).chosen
        sides = data.take(~out), data.take(out)
        gains.append([held_out_gain(learner, *sides, each[~out], each[out]) for each in (labels[:, chosen], real)])
    ours, everything = np.mean(gains, axis=0)
    assert ours > 0.9 * everything
