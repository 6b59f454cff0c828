import numpy as np
import pytest

from featloom.tools.drift import Tally
from support.reviews import TONE, dud

SHARES = [0.5, 0.3, 0.2, 0.0]


def drifted(labels, texts=None, features=(TONE,)):
    tally = Tally(features)
    tally.add(np.array(labels, dtype=np.int8).reshape(len(labels), len(features)))
    tally.witness(texts or [f"text {row}" for row in range(len(labels))])
    return tally.drifted({feature.name: SHARES for feature in features})


@pytest.mark.parametrize("rows", [0, 1, 5, 20, 100])
def test_a_small_sample_of_the_training_rows_raises_no_alarm(rows):
    draws, features = np.random.default_rng(rows), [dud(number) for number in range(10)]
    assert not any(drifted(draws.choice(4, (rows, 10), p=SHARES), features=features) for _ in range(100))


def test_a_slight_shift_is_not_far_however_many_rows_show_it():
    assert not drifted([0] * 4200 + [1] * 3800 + [2] * 2000)


def test_a_large_shift_names_the_value_that_moved_most():
    [drift] = drifted([0] * 40 + [1] * 20 + [2] * 140)
    assert drift.moved == pytest.approx(0.5)
    assert str(drift) == "tone: 'happy' was 20% of the training rows and is 70% of these."


def test_a_few_texts_that_repeat_are_a_small_sample_but_lost_text_is_drift():
    assert not drifted([2] * 1000, ["one", "two"] * 500)
    assert drifted([-1] * 100, [""] * 100)[0].value is None
