import numpy as np
import pytest

import featloom
from featloom import InputError
from support.reviews import CountingExtractor, reviews


def with_vague_rows(rows, every):
    """Rows that name no tone, about which the students can only guess."""
    vague = np.arange(len(rows)) % every == 0
    texts = rows["review"].str.replace(r"is \w+\.", "is so so.", regex=True)
    return rows.assign(review=rows["review"].where(~vague, texts)), vague


def test_the_least_sure_rows_get_the_teachers_prediction_and_no_others_are_bought(result, bundle):
    extractor, students = CountingExtractor(), featloom.load(bundle)
    teacher = featloom.load(result.run_dir, extractor=extractor)
    rows, vague = with_vague_rows(reviews(50, seed=11), 10)
    cascade = students.cascade(teacher, 0.1)
    raw = cascade.raw(rows)
    assert {text for text, _ in extractor.labelled} == set(rows["review"][vague])
    assert (cascade.sent, cascade.seen) == (5, 50)
    assert np.array_equal(raw[vague], teacher.raw(rows[vague]))
    assert np.array_equal(raw[~vague], students.raw(rows[~vague]))
    assert cascade.transform(rows)[vague].equals(teacher.transform(rows[vague]))
    explanation = cascade.explain(rows)
    assert np.allclose(explanation.values.sum(axis=1) + explanation.base_values, raw[:, 0])


def test_of_rows_in_equal_doubt_the_one_whose_class_is_open_is_sent(result, distilled):
    extractor = CountingExtractor()
    rows, _ = with_vague_rows(reviews(1, seed=13), 1)
    rows = rows.iloc[[0, 0]].assign(review=rows["review"][0].replace("so so", "so-so"), price=[5.0, 65.0])
    rows["review"] += [" ", "  "]
    chances = distilled.predict_proba(rows)[:, 1]
    distilled.cascade(featloom.load(result.run_dir, extractor=extractor), 0.5).predict(rows)
    assert {text for text, _ in extractor.labelled} == {rows["review"].iloc[np.abs(chances - 0.5).argmin()]}


def test_the_ends_are_the_students_and_the_teacher(result, distilled, new):
    rows = new.assign(review=new["review"].where(new.index % 50 > 0))
    assert np.array_equal(distilled.cascade(result, 0).predict_proba(rows), distilled.predict_proba(rows))
    assert np.array_equal(distilled.cascade(result, 1).predict_proba(rows), result.predict_proba(rows))
    first, *_, last = distilled.figures.cascade
    assert (first.share, first.score) == (0, distilled.holdout.score)
    assert (last.share, last.score, last.gain_kept) == (1, result.holdout.score, 1)


def test_calls_of_one_row_never_pass_the_share(result, distilled):
    rows, _ = with_vague_rows(reviews(30, seed=12), 1)
    cascade = distilled.cascade(result, 0.2)
    for row in range(len(rows)):
        cascade.predict(rows.iloc[[row]])
        assert cascade.sent <= 0.2 * cascade.seen
    assert cascade.sent == 6


@pytest.mark.parametrize("share", [-0.1, 20, float("nan"), "half"])
def test_a_share_is_from_0_to_1(result, distilled, share):
    with pytest.raises(InputError, match="from 0 to 1"):
        distilled.cascade(result, share)


def test_another_result_cannot_be_the_teacher(mined, distilled):
    with pytest.raises(InputError, match="distilled from"):
        distilled.cascade(mined, 0.1)
