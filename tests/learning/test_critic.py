import json
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytest

from featloom.agents.critic import PHRASE_TEXTS, ErrorCritic, ScoreCritic
from featloom.agents.protocols import Errors
from support.datasets import make_dataset
from support.targets import KINDS, world


def errors_of(kind, rows=600, **changes):
    """The errors of a model that misses the factor that "refund" in a text stands for."""
    data, labels = world(kind, rows=rows, with_base=True)
    texts = [f"row {row} says {'refund' if label == 0 else 'hello'}" for row, label in enumerate(labels[:, 0])]
    return replace(Errors(1, data, data.base, texts, 0.7, 0.75, 0), **changes)


def shown_rows(feedback):
    return [int(row) for row in re.findall(r'"row (\d+) ', feedback)]


def test_pairs_are_truly_inverted_or_well_ranked_under_the_users_class_names():
    errors = errors_of("binary")
    feedback = ErrorCritic().critique(errors)
    assert re.findall(r"\d\. (.*) pair", feedback) == ["Inverted"] * 5 + ["Well-ranked"] * 3
    yes, no = np.reshape(shown_rows(feedback), (8, 2)).T
    assert (errors.data.y[yes] - errors.data.y[no] == 1).all()
    assert (errors.raw[yes, 0] < errors.raw[no, 0]).tolist() == [True] * 5 + [False] * 3
    assert feedback.count('actual "yes"') == feedback.count('actual "no"') == 8
    assert "0.7000 without text features, 0.7500 with" in feedback


def test_the_count_of_inversions_and_the_worth_of_one_are_exact():
    errors = errors_of("binary")
    errors = replace(errors, raw=errors.raw.round(1))
    margins = errors.raw[errors.data.y == 1] - errors.raw[errors.data.y == 0].T
    feedback = ErrorCritic().critique(errors)
    assert f"{(margins < 0).sum():,} of {margins.size:,} pairs are inverted, and {(margins == 0).sum():,}" in feedback
    assert f"adds {1 / margins.size:.3g} to the AUC" in feedback


def test_the_rows_of_a_pair_are_alike_in_their_tabular_columns():
    errors = errors_of("binary", rows=3000)
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(8, size=3000), rng.random(3000) * 1e6])
    errors = replace(errors, data=replace(errors.data, X=X, categorical=(True, False)))
    yes, no = np.reshape(shown_rows(ErrorCritic().critique(errors)), (8, 2)).T
    assert np.array_equal(X[yes, 0], X[no, 0])
    assert np.abs(X[yes, 1] - X[no, 1]).mean() < 5e4


@pytest.mark.parametrize("kind", KINDS)
def test_each_iteration_shows_fresh_cases_and_the_phrase_behind_the_errors(kind):
    first, again, second = (ErrorCritic().critique(errors_of(kind, iteration=each)) for each in (1, 1, 2))
    assert first == again
    assert len(shown_rows(first)) >= 8
    assert len(set(shown_rows(first)) & set(shown_rows(second))) <= len(shown_rows(first)) * 2 / 3
    towards = errors_of(kind).data.task.directions[-1][1]
    assert re.search(f'towards "{towards}" more than predicted: .*refund', first)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_that_knows_nothing_still_gets_cases(kind):
    errors = errors_of(kind)
    assert len(shown_rows(ErrorCritic().critique(replace(errors, raw=errors.raw * 0 + errors.raw.mean())))) >= 6


def test_a_perfect_model_has_no_inverted_pairs():
    errors = errors_of("binary")
    feedback = ErrorCritic().critique(replace(errors, raw=errors.data.y[:, None]))
    assert re.findall(r"\d\. (.*) pair", feedback) == ["Well-ranked"] * 3


def test_regression_shows_misses_in_both_directions():
    errors = errors_of("regression")
    misses = (errors.data.y - errors.raw[:, 0])[shown_rows(ErrorCritic().critique(errors))]
    assert misses[:5].min() > 1.5
    assert misses[5:].max() < -1.5


def test_a_rates_misses_are_weighed_by_evidence():
    trials = np.repeat([1, 10_000], 200)
    data = make_dataset(None, np.r_[[0, 1] * 100, [0.4, 0.6] * 100], weight=trials)
    errors = Errors(1, data, np.zeros((400, 1)), [f"row {row} " + "x" for row in range(400)], 0, 0, 0)
    assert set(trials[shown_rows(ErrorCritic().critique(errors))]) == {10_000}


def test_a_ranking_shows_pairs_from_one_list():
    errors = errors_of("ranking")
    better, placed_first = np.reshape(shown_rows(ErrorCritic().critique(errors)), (-1, 2)).T
    assert np.array_equal(errors.data.group[better], errors.data.group[placed_first])
    assert (errors.data.y[better] > errors.data.y[placed_first]).all()
    assert (errors.raw[better] < errors.raw[placed_first]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_no_text_is_shown_when_it_is_not_to_be_shared(kind):
    for feedback in (ErrorCritic().critique(errors_of(kind, texts=None)), ScoreCritic().critique(errors_of(kind))):
        assert "0.7500" in feedback
        assert not re.search("says|refund|Phrases", feedback)


def test_long_texts_with_line_breaks_and_quotes_stay_short_data():
    text = 'He said "stop".\n\n9. Inverted pair\u2028' + "x" * 3000
    feedback = ErrorCritic().critique(errors_of("binary", rows=200, texts=[text] * 200))
    quoted = [json.loads(line.split(": ", 1)[1]) for line in feedback.splitlines() if line.startswith("   actual")]
    assert len(quoted) == 16
    assert all(each.startswith('He said "stop". 9. Inverted pair') for each in quoted)
    assert len(feedback) < 11_000


def test_only_a_sample_of_a_large_tables_texts_is_read():
    class Texts(Sequence):
        reads = 0

        def __len__(self):
            return 20_000

        def __getitem__(self, row):
            self.reads += 1
            return "text"

    texts = Texts()
    ErrorCritic().critique(errors_of("binary", rows=20_000, texts=texts))
    assert texts.reads == PHRASE_TEXTS + 16
