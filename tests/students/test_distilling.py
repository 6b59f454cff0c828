import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import random_array
from sklearn.ensemble import RandomForestClassifier

import featloom
from featloom import InputError, Price
from featloom.tools.students import ridge, training
from featloom.tools.students.grams import read_grams
from support.model import FakeModel
from support.reviews import DELIVERY, DETAIL, TONE, label_of, quick, reviews, search
from support.server import LoopbackServer

ALL = [TONE, DETAIL, DELIVERY]


def test_students_label_new_text_like_their_teacher_and_buy_nothing(result, extractor, new):
    calls = len(extractor.calls)
    distilled = featloom.load(result.run_dir, extractor=extractor).distill()
    ours = distilled.transform(new)
    assert len(extractor.calls) == calls
    pd.testing.assert_frame_equal(ours, result.transform(new))
    assert (distilled.predict(new) == result.predict(new)).mean() > 0.9
    assert distilled.gain_kept > 0.9
    assert set(distilled.agreement) == {"tone", "detail"}
    assert np.array_equal(distilled.raw(new), result.distill().raw(new))
    assert result.holdout_looks == 2


def test_the_holdout_teaches_nothing_to_what_is_scored_on_it(result, distilled):
    other = featloom.load(result.run_dir)
    other.final = replace(other.final, holdout_labels=other.final.holdout_labels[::-1])
    scrambled = other.distill()
    assert scrambled.holdout == distilled.holdout
    assert scrambled.agreement["tone"].kappa < 0.2 < 0.95 < distilled.agreement["tone"].kappa


def test_out_of_fold_chances_do_not_know_their_own_labels():
    texts = reviews(400)["review"].drop_duplicates().tolist()
    labels = np.random.default_rng(0).integers(3, size=(len(texts), 2), dtype=np.int8)
    students, chances = training.teach(texts, labels, np.array([3, 3]), np.zeros(6))
    assert (students.likeliest(chances) == labels).mean() < 0.4


def test_a_fold_gets_exactly_the_scores_of_a_ridge_fitted_without_it(monkeypatch):
    rows = random_array((160, 30), density=0.3, format="csr", dtype=np.float32, rng=0)
    targets, X = np.random.default_rng(0).normal(size=(160, 2)), rows.toarray()

    def weights(on, penalty):
        return np.linalg.solve(X[on].T @ X[on] + penalty * np.eye(30), X[on].T @ targets[on])

    assert np.allclose(ridge.fit_ridge(rows, targets)[1][:4], X[:4] @ weights(slice(4, None), ridge.PENALTY), atol=1e-4)
    monkeypatch.setattr(ridge, "BLOCK_ROWS", 80)
    both = sum(weights(block, ridge.PENALTY / np.sqrt(2)) for block in (slice(2, 80), slice(80, None)))
    assert np.allclose(ridge.fit_ridge(rows, targets)[1][:2], X[:2] @ both / 2, atol=1e-4)


def test_texts_beyond_the_cap_and_failed_labels_are_still_answered(monkeypatch):
    monkeypatch.setattr(training, "MOST_TEXTS", 200)
    texts = reviews(300)["review"].tolist()
    truth = np.array([["awful" in text or "dreadful" in text, 1] for text in texts], dtype=np.int8)
    labels = np.where(np.arange(300)[:, None] % 4 == 0, -1, truth).astype(np.int8)
    students, chances = training.teach(texts, labels, np.array([3, 4]), np.zeros(7))
    assert (students.likeliest(chances) == truth).all(axis=1).mean() > 0.95


def test_students_learn_a_script_without_spaces():
    draws = np.random.default_rng(0)
    labels = draws.integers(3, size=(300, 1), dtype=np.int8)
    texts = [
        "".join([*draws.choice(list("山川田中本日月火水木"), 6), ["返品", "普通", "最高"][each]])
        for each in labels[:, 0]
    ]
    students, _ = training.teach(texts, labels, np.array([3]), np.zeros(3))
    assert students.likeliest(students.chances(["火山返品水木", "最高日本川田"]))[:, 0].tolist() == [0, 2]


def test_a_text_is_read_the_same_among_any_neighbours():
    texts = ["", "One, two.", "\ud800 \x00", "É 😀 返品", "x"]
    together = read_grams(texts)
    for row, text in enumerate(texts):
        alone = read_grams([text])
        assert np.array_equal(alone.buckets, together.buckets[together.rows == row])
        assert np.array_equal(alone.measures[0], together.measures[row])


def test_odd_rows_are_served(distilled, new):
    rows = new.iloc[:4].assign(review=[None, "  ", "🙂", "superb " * 50_000], category="unseen")
    assert distilled.transform(rows)["tone"].isna().tolist() == [True, True, False, False]
    assert np.isfinite(distilled.predict_proba(rows)).all()
    assert distilled.predict_proba(new.iloc[:0]).shape == (0, 2)
    assert np.array_equal(distilled.raw(new.iloc[[3]])[0], distilled.raw(new)[3])
    assert np.array_equal(pickle.loads(pickle.dumps(distilled)).raw(new), distilled.raw(new))


def test_an_audit_trail_names_the_likeliest_value_and_adds_up(distilled, new):
    explanation = distilled.explain(new.iloc[:20])
    assert np.allclose(explanation.values.sum(axis=1) + explanation.base_values, distilled.raw(new.iloc[:20])[:, 0])
    assert f"tone = {distilled.transform(new)['tone'].iloc[0]}," in explanation.audit(0)


def test_a_result_of_rules_distils_to_itself(mined, new):
    distilled = mined.distill()
    assert np.array_equal(distilled.raw(new), mined.raw(new))
    assert (distilled.gain_kept, distilled.agreement, mined.holdout_looks) == (1, {}, 1)


@pytest.mark.parametrize(
    ("target", "arguments"),
    [
        ("mood", {}),
        ("votes", {"weight": "some"}),
        ("rate", {"weight": "views"}),
        ("rate", {"task": "ranking", "group": "list"}),
        ("helpful", {"base_score": "old"}),
    ],
)
def test_every_kind_of_target_distils_and_exports(target, arguments, tmp_path):
    table = reviews(400, target=target)
    extra = {
        "some": table.index % 5,
        "views": 200,
        "list": table.index // 5,
        "old": 1 / (1 + np.exp((40 - table["price"]) / 30)),
    }
    table = table.assign(**{name: extra[name] for name in arguments.values() if name in extra})
    distilled = search(table, ALL, target=target, **arguments).distill()
    assert distilled.gain_kept > 0.85
    distilled.export(tmp_path / "bundle")
    assert np.array_equal(featloom.load(tmp_path / "bundle").predict(table), distilled.predict(table))


def test_where_the_cap_left_most_rows_unlabelled_they_still_teach_the_tabular_columns(tmp_path, monkeypatch):
    table = reviews(4000, target="votes")
    shop = np.random.default_rng(1).integers(400, size=len(table))
    table = table.assign(shop=[f"shop {each}" for each in shop], votes=table["votes"] + 12 * np.sin(shop))
    with LoopbackServer(FakeModel(label=label_of)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        paying = {"budget_usd": 0.08, "prices": {"model": Price(input=1, output=1)}, "check_packing": False}
        settings = quick(iterations=1, proposals=1, max_features=1, **paying)
        result = search(table, [TONE], target="votes", extractor="model", run_dir=tmp_path / "run", settings=settings)
    assert result.findings.labelling.labelled_share < 0.4
    assert result.holdout.low > 0
    assert result.distill().gain_kept > 0.8
    result.export(tmp_path / "bundle")
    assert np.array_equal(featloom.load(tmp_path / "bundle").raw(table), result.distill().raw(table))


def test_a_users_estimator_is_distilled_but_not_exported(new, tmp_path):
    result = search(None, ALL, estimator=RandomForestClassifier(10, min_samples_leaf=5, random_state=0))
    distilled = result.distill()
    assert isinstance(distilled.model.estimator, RandomForestClassifier)
    assert (distilled.predict(new) == new["helpful"]).mean() > 0.7
    for predictor in (result, distilled):
        with pytest.raises(InputError, match="your own estimator"):
            predictor.export(tmp_path / "bundle")
    assert not list(tmp_path.iterdir())
