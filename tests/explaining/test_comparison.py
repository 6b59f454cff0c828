import json

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import featloom
from featloom import InputError, Price
from featloom.interface import comparing
from featloom.tools import views
from featloom.tools.learning.learner import Learner
from featloom.tools.learning.partial import fit_tabular
from featloom.tools.views import View, ViewFitter, fit_view
from support.model import FakeModel
from support.reviews import TONE, CountingExtractor, label_of, quick, reviews, search
from support.server import LoopbackServer

TEXTS = ["red apple pie", "red apple tart", "blue plum pie", "blue plum tart", "zebra crossing", "zebra stripes"]


@pytest.fixture(scope="module")
def tone_only(tmp_path_factory):
    """A search that missed two of the three planted signals, which the words still show."""
    folder = tmp_path_factory.mktemp("compared") / "run"
    return search(reviews(600), [TONE], run_dir=folder, settings=quick(iterations=1, folds=3))


@pytest.fixture(scope="module")
def comparison(tone_only):
    return tone_only.compare("tfidf", progress=False)


def test_a_view_knows_nothing_of_the_texts_outside_its_fold():
    view, numbers = ViewFitter("tfidf", TEXTS).fit(np.arange(4), seed=0)
    assert "red apple" in view.terms
    assert "zebra" not in view.terms
    assert numbers == pytest.approx(fit_view("tfidf", TEXTS[:4], seed=0).transform(TEXTS))


@pytest.mark.parametrize("texts", [["很好的产品", "很好的服务", "太差的产品"], TEXTS, ["one", "two", ""]])
def test_a_stored_view_gives_the_same_numbers_in_any_script(tmp_path, texts):
    view = fit_view("tfidf", texts, seed=0)
    view.save(tmp_path / "view.npz")
    numbers = View.load(tmp_path / "view.npz").transform([*texts, ""])
    assert np.array_equal(numbers, view.transform([*texts, ""]))
    assert numbers.any() == (texts[0] != "one")


def test_minilm_puts_like_meanings_together_whatever_their_neighbours():
    texts = ["The parcel came late.", "Delivery was delayed.", "A lovely shade of green."]
    try:
        late, delayed, green = views.embed(texts)
    except InputError as error:
        pytest.skip(str(error))
    assert late @ delayed > late @ green + 0.3
    view = fit_view("minilm", texts, seed=0)
    together = view.transform(texts)
    views.forget_texts()
    assert view.transform(texts[:1]) == pytest.approx(together[:1])


def test_every_combination_is_scored_and_the_searchs_own_figures_are_kept(tone_only, comparison):
    assert list(comparison.to_frame().index) == ["tabular", "features", "tfidf", "features+tfidf"]
    assert comparison["features"].holdout == tone_only.holdout
    assert comparison["tabular"].holdout.score == tone_only.holdout.baseline
    assert comparison["tfidf"].holdout.low > 0
    both = comparison["TF-IDF + features"]
    assert both.mean > comparison["features"].mean
    assert both.from_features.holdout.baseline == comparison["tfidf"].holdout.score
    assert tone_only.holdout_looks == 2


def test_p_values_are_those_of_a_paired_t_test(comparison):
    for entry in comparison.entries[1:]:
        assert entry.over_tabular.p_value == pytest.approx(ttest_rel(entry.folds, comparison["tabular"].folds).pvalue)
    assert comparison["tabular"].over_tabular.p_value is None


def test_views_are_fitted_in_each_fold_and_mined_features_are_not_scored_where_they_were_mined(monkeypatch):
    result = featloom.discover(reviews(500), "review", "helpful", settings=quick(iterations=1), progress=False)
    rows, splits, fitted = result.run.rows, [], []
    predict, fit = comparing._predict, ViewFitter.fit
    monkeypatch.setattr(comparing, "_predict", lambda split, *rest: splits.append(split) or predict(split, *rest))
    monkeypatch.setattr(ViewFitter, "fit", lambda self, known, seed: fitted.append(known) or fit(self, known, seed))
    result.compare("tfidf", progress=False)
    splits = list({id(split): split for split in splits}.values())
    mined = set(rows.data.text[rows.learning])
    assert len(splits) == len(fitted) == 3
    for split, known in zip(splits, fitted, strict=True):
        assert not set(known) & set(split.text[split.test])
        assert not mined & set(split.data.text[split.test])
        assert mined <= set(split.data.text[split.train])
        assert (mined <= set(split.data.text[split.train_with_features])) == result.final.fitted.all()


def test_every_kind_of_run_can_be_compared(kinds, kind):
    result, _ = kinds(kind)
    comparison = result.compare("tfidf", progress=False)
    assert len(comparison.entries) == (4 if result.features else 2)
    assert comparison["tfidf"].over_tabular.gain > 0
    assert "tfidf" in str(comparison)


def test_without_the_extra_minilm_is_left_out_unless_it_was_asked_for(kinds, monkeypatch):
    result, _ = kinds("no_features")
    monkeypatch.setattr(comparing, "has_minilm", lambda: False)
    assert "MiniLM is left out" in str(result.compare(progress=False))
    with pytest.raises(InputError, match=r"\.\[minilm\]"):
        result.compare("minilm", progress=False)
    with pytest.raises(InputError, match="no view 'bert'"):
        result.compare("bert")


def test_the_comparison_enters_the_report(tone_only, comparison, tmp_path):
    page = featloom.load(tone_only.run_dir).report(tmp_path / "report.html").read_text("utf-8")
    assert "Features + TF-IDF" in page
    assert f"{comparison['features+tfidf'].holdout.score:.4f}" in page
    assert json.loads(json.dumps(comparison.to_json()))["entries"]["tfidf"]["folds"] == comparison["tfidf"].folds


def test_a_kept_combination_predicts_and_explains_after_loading(tone_only):
    new = reviews(300, seed=5)
    kept = tone_only.keep("features+tfidf")
    loaded = featloom.load(tone_only.run_dir, extractor=CountingExtractor()).kept
    assert np.array_equal(loaded.predict_proba(new), kept.predict_proba(new))
    ours, theirs = (roc_auc_score(new["helpful"], each.predict_proba(new)[:, 1]) for each in (loaded, tone_only))
    assert ours > theirs
    explanation = loaded.explain(new)
    assert explanation.feature_names == ["price", "category", "text (tfidf)", "tone"]
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(loaded.raw(new)[:, 0], abs=1e-6)


def test_a_combination_without_the_features_needs_no_extractor(tone_only):
    new, rows = reviews(50, seed=6), tone_only.run.rows
    tone_only.keep("tabular")
    baseline = Learner().fit(rows.data, np.empty((len(rows.data), 0), dtype=np.int8))
    expected = baseline.raw(tone_only.schema.matrix(new), np.empty((50, 0), dtype=np.int8))
    assert featloom.load(tone_only.run_dir).kept.raw(new) == pytest.approx(expected)


def test_a_users_estimator_is_kept_without_a_pickle(tmp_path):
    given = {"estimator": LogisticRegression(max_iter=500), "extractor": CountingExtractor()}
    result = search(reviews(300), [TONE], run_dir=tmp_path, settings=quick(iterations=1), **given)
    assert result.kept is None
    new = reviews(20, seed=3)
    expected = result.keep(["tfidf", "features"]).predict_proba(new)
    assert featloom.load(tmp_path, **given).kept.predict_proba(new) == pytest.approx(expected)


def test_a_result_that_the_search_has_outgrown_stores_nothing_beside_the_new_one(tmp_path):
    old = search(reviews(300), run_dir=tmp_path, settings=quick(iterations=1))
    old.keep("tfidf")
    new = search(reviews(300), run_dir=tmp_path, settings=quick(iterations=2))
    for outdated in (old.compare, old.report, lambda: old.keep("features")):
        with pytest.raises(InputError, match="gone on"):
            outdated()
    assert new.kept is None


def test_where_the_cap_left_rows_unlabelled_the_other_views_still_get_them_all(tmp_path, monkeypatch):
    with LoopbackServer(FakeModel(label=label_of)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        paying = {"budget_usd": 0.1, "prices": {"model": Price(input=1, output=1)}, "check_packing": False}
        settings = quick(iterations=1, proposals=1, max_features=1, **paying)
        result = search(reviews(3000), [TONE], extractor="model", run_dir=tmp_path, settings=settings)
    rows = result.run.rows
    assert result.features
    assert len(result.final.search) < len(rows.search) / 2
    view = fit_view("tfidf", [rows.texts[text] for text in np.unique(rows.search.text)], seed=42)
    test = rows.data.take(result.final.holdout)
    train, test = (part.with_columns(view.transform(rows.texts_of(part))) for part in (rows.search, test))
    raw = fit_tabular(Learner(), train).raw(test.X, np.empty((len(test), 0), dtype=np.int8))
    comparison = result.compare("tfidf", progress=False)
    assert comparison["tfidf"].holdout.score == pytest.approx(test.task.score(test, raw))
    assert comparison["features+tfidf"].holdout.low > 0
    encoded = result.model.encode(test.X[:, :2], result.final.holdout_labels)
    assert np.array_equal(result.keep("features").model.raw_encoded(encoded), result.model.raw_encoded(encoded))
