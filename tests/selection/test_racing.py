import numpy as np
import pytest

from featloom.tools.racing.plan import Plan, Rung, plan_race
from featloom.tools.racing.track import Finish, Track
from featloom.tools.settings import Settings
from support.datasets import make_dataset
from support.planted import World
from support.search import Purchases, search

SMALL = Plan(
    rungs=[Rung(rows=300, keep=6), Rung(rows=800, keep=2), Rung(rows=1500, keep=2)],
    playoff=Rung(rows=2000, keep=3),
    proposals=30,
    seats=2,
)


def table(rows):
    return make_dataset(None, np.arange(rows) % 2)


def count(purchases):
    return sum(rows * definitions for rows, definitions in purchases)


def test_the_papers_search_buys_25_times_fewer_labels():
    plan = plan_race(table(64_000), Settings())
    assert 25 * count(15 * plan.purchases(90) + plan.closing(10, 80_000)) < 80_000 * 1350


@pytest.mark.parametrize(
    ("rows", "settings", "races"),
    [
        (3000, Settings(), True),
        (500, Settings(), False),
        (3000, Settings(iterations=1, proposals=20), False),
        (64_000, Settings(racing=False), False),
    ],
)
def test_a_table_races_once_that_saves_enough(rows, settings, races):
    plan = plan_race(table(rows), settings)
    assert plan.races == races
    assert plan.rungs[-1].rows == rows


@pytest.mark.parametrize(("rows", "labels"), [(64_000, 1_000_000), (64_000, 250_000), (1000, 300_000)])
def test_the_rungs_shrink_to_what_is_affordable(rows, labels):
    plan = plan_race(table(rows), Settings(), labels)
    assert 0.8 * labels < count(15 * plan.purchases(90) + plan.closing(0, 0)) <= labels


def test_a_few_entrants_all_reach_the_top_within_the_allowance():
    plan = plan_race(table(7000), Settings())
    assert set(plan.fields(20)) == {20}
    assert all(count(plan.purchases(entrants)) <= count(plan.purchases(90)) for entrants in range(90))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "rate", "ranking"])
def test_samples_are_nested_count_texts_and_stand_for_the_table(task, learner):
    data = World(3000, 1, task=task, texts=None if task == "ranking" else 2000).dataset()
    track = Track(data, learner, SMALL, seed=0)
    (few, _), (more, sample) = track.sample(300), track.sample(800)
    assert set(few) < set(more)
    assert 795 <= len(np.unique(sample.text)) <= 800
    assert not np.isin(np.delete(data.unit, more), sample.unit).any()
    assert sample.weight.sum() == pytest.approx(data.weight.sum(), rel=0.2)
    assert track.sample(len(data))[1] is data


def test_a_sample_favours_a_rare_class_and_its_weights_undo_that(learner):
    data = make_dataset(None, np.arange(10_000) % 50 == 0)
    sample = Track(data, learner, SMALL, seed=0).sample(800)[1]
    assert sample.y.mean() > 0.15
    assert np.average(sample.y, weights=sample.weight) == pytest.approx(0.02, rel=0.2)


def test_a_race_drops_constants_and_copies_first_and_can_be_repeated(learner):
    world = World(3000, 30, strength=2, factors=2, views=0.067, seed=2)
    data, labels, real = world.dataset(), world.labels(), np.flatnonzero(world.factor_of >= 0)
    copy, flat = np.flatnonzero(world.factor_of < 0)[-2:]
    labels[:, copy], labels[:, flat] = 3 - labels[:, real[0]], 1
    label, entrants = Purchases(data, labels), [each for each in range(30) if each != real[0]]
    finishes = Track(data, learner, SMALL, seed=0).race(entrants, [real[0]], label)
    assert finishes == Track(data, learner, SMALL, seed=0).race(entrants, [real[0]], label)

    finish = dict(zip(entrants, finishes, strict=True))
    assert (finish[real[1]].rows, finish[real[1]].dropped) == (1500, None)
    assert (finish[copy].rows, finish[flat].rows) == (300, 300)
    assert "copy" in finish[copy].dropped
    assert "same value" in finish[flat].dropped
    assert label.bought[:, entrants].sum(axis=0).tolist() == [each.rows for each in finishes]
    assert label.bought[:, entrants].sum() <= count(SMALL.purchases(30))


def test_clear_winners_that_arrive_together_all_get_a_free_seat(learner):
    world = World(3000, 30, strength=3, factors=5, views=0.167, task="regression", seed=2)
    world.fidelity[world.factor_of >= 0] = 0.9
    data = world.dataset()
    track = Track(data, learner, SMALL.model_copy(update={"seats": 10}), seed=0)
    finishes = track.race(range(30), [], Purchases(data, world.labels()))
    assert not any(finishes[each].dropped for each in np.flatnonzero(world.factor_of >= 0))


def test_the_play_off_recalls_an_outrun_version_of_a_chosen_feature_without_buying(learner):
    world = World(3000, 60, strength=0.5, factors=1, views=0.034, seed=2)
    world.fidelity[world.factor_of >= 0] = 0.8, 0.95
    (chosen, sharper), data = np.flatnonzero(world.factor_of >= 0), world.dataset()
    label, finishes = Purchases(data, world.labels()), [Finish(300, 0.0, "outrun")] * 60
    entrants = Track(data, learner, SMALL, seed=0).playoff_entrants(range(60), finishes, [chosen], label)
    assert (entrants[:2], len(entrants)) == ([chosen, sharper], 3)
    assert np.delete(label.bought, chosen, axis=1).sum() == 59 * 300


def test_a_raced_search_finds_the_factors_with_a_fraction_of_the_labels(learner):
    world = World(4000, 270, strength=1.5, factors=3, views=0.011, seed=2)
    chosen, bought = search(world.dataset(), world.labels(), learner, Settings(iterations=3, max_features=3))
    assert sorted(world.factor_of[chosen]) == [0, 1, 2]
    assert bought < 4000 * 270 / 2
