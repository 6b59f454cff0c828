import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

from featloom import InputError, SemanticFeatures
from support.reviews import DETAIL, TONE, CountingExtractor, ScriptedArchitect, dud, quick, reviews


def split(rows=400, seed=0):
    table = reviews(rows, seed)
    return table.drop(columns="helpful"), table["helpful"]


def scripted(text="review", features=(TONE, DETAIL), **arguments):
    plugins = {"architect": ScriptedArchitect(features), "extractor": CountingExtractor()}
    return SemanticFeatures(text, **plugins | {"settings": quick(iterations=1)} | arguments)


def boosting():
    return HistGradientBoostingClassifier(max_iter=20, max_depth=3)


def auc_on_new_rows(pipeline, columns=slice(None)):
    (X, y), (new, truth) = split(), split(seed=1)
    return roc_auc_score(truth, pipeline.fit(X.loc[:, columns], y).predict_proba(new.loc[:, columns])[:, 1])


@pytest.fixture(scope="module")
def fitted():
    return scripted().fit(*split())


def test_the_miner_lifts_a_pipeline_and_prints_nothing(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipeline = make_pipeline(SemanticFeatures("review", settings=quick()), boosting())
    assert auc_on_new_rows(pipeline) > auc_on_new_rows(boosting(), ["price"]) + 0.1
    assert capsys.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_transform_gives_the_other_columns_then_the_features_on_the_callers_index(fitted):
    new = split(30, seed=1)[0].set_axis([f"row {number % 7}" for number in range(30)])
    new.iloc[0, 0], new.iloc[1, 2] = None, "never seen"
    before, out = new.copy(), fitted.transform(new)
    assert list(out) == list(fitted.get_feature_names_out()) == ["price", "category", "tone", "detail"]
    pd.testing.assert_frame_equal(out[["tone", "detail"]], fitted.result_.transform(new))
    pd.testing.assert_series_equal(out["price"], new["price"])
    assert out["category"].cat.categories.tolist() == ["garden", "home", "toys"]
    assert out["category"].isna().tolist() == [False, True] + [False] * 28
    pd.testing.assert_frame_equal(new, before)
    pd.testing.assert_frame_equal(fitted.transform(new.iloc[:, ::-1]), out)


def test_a_missing_column_is_named_and_an_unfitted_estimator_says_so(fitted):
    X = split(5)[0]
    with pytest.raises(InputError, match="no column 'price'"):
        fitted.transform(X.drop(columns="price"))
    with pytest.raises(NotFittedError):
        clone(fitted).transform(X)


def test_awkward_columns_come_out_ready_for_boosting():
    X, y = split(700)
    draws = np.random.default_rng(0)
    X = X.assign(
        shop=[f"shop {number}" for number in draws.integers(330, size=700)],
        order=[f"A-{number}" for number in range(700)],
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(draws.integers(700, size=700), "D"),
        written=[f"2024-03-{day:02}" for day in draws.integers(1, 29, size=700)],
        wait=pd.to_timedelta(draws.integers(9, size=700), "D"),
        stock=pd.array([None, 3, 4, 5, 6, 7, 8] * 100, dtype="Int64"),
        gift=pd.array([True, False, None, True, True] * 140, dtype="boolean"),
        mixed=[1, "two", 3.5, None, "five"] * 140,
        views=draws.integers(100, size=700),
        nothing=np.nan,
        secret=y,
    )
    features = scripted(ignore="secret")
    out = features.fit_transform(X, y)
    assert len(out["shop"].cat.categories) == 255
    assert {"day_year", "day_month", "written_weekday", "order", "wait", "stock", "gift", "mixed"} <= set(out)
    assert not {"nothing", "secret", "review"} & set(out)
    assert out["views"].dtype == X["views"].dtype
    assert boosting().fit(out, y).predict(features.transform(X.iloc[:3])).shape == (3,)


@pytest.mark.parametrize("columns", ["review", ["review"], ["price", "review"]])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_it_works_in_a_column_transformer(columns, output):
    parts = [("text", scripted(), columns), ("rest", "passthrough", ["price"])]
    pipeline = make_pipeline(ColumnTransformer(parts), boosting()).set_output(transform=output)
    assert auc_on_new_rows(pipeline) > 0.85
    assert pipeline[0].get_feature_names_out().tolist()[-3:] == ["text__tone", "text__detail", "rest__price"]


def test_a_linear_model_gets_the_features_by_name_through_one_hot_encoding():
    pipeline = make_pipeline(scripted(None), OneHotEncoder(), LogisticRegression())
    assert auc_on_new_rows(pipeline, "review") > 0.8
    assert "tone_happy" in pipeline[:-1].get_feature_names_out()


def test_arrays_and_lists_take_the_text_by_position(fitted):
    X, y = split()
    from_array = scripted(0).fit(X.to_numpy(), y.to_numpy()[:, None])
    assert from_array.get_feature_names_out().tolist() == ["x1", "x2", "tone", "detail"]
    assert from_array.get_feature_names_out(["a", "b", "c"]).tolist() == ["b", "c", "tone", "detail"]
    np.testing.assert_array_equal(from_array.transform(X.to_numpy()), fitted.transform(X))
    np.testing.assert_array_equal(fitted.transform(X.to_numpy()), fitted.transform(X))
    assert list(scripted(None).fit_transform(X["review"].tolist(), y.tolist())) == ["tone", "detail"]


def test_finding_nothing_breaks_no_pipeline():
    pipeline = make_pipeline(scripted(features=[dud(1)]), boosting())
    assert auc_on_new_rows(pipeline, ["review"]) == 0.5
    assert pipeline[0].features_ == []


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        (None, lambda X, y: (X, y), "Say which hold the text"),
        (7, lambda X, y: (X, y), "no column at position 7"),
        ("reveiw", lambda X, y: (X, y), "The nearest: 'review'"),
        ("review", lambda X, y: (X, None), "requires y"),
        ("review", lambda X, y: (X, y[:5]), "one value for each"),
        ("review", lambda X, y: (X.assign(helpful=y), y), "X holds the target"),
    ],
)
def test_mistakes_are_named(text, change, message):
    with pytest.raises(InputError, match=message):
        scripted(text).fit(*change(*split()))


def test_folds_share_a_plug_ins_labels():
    features = scripted()
    assert cross_val_score(make_pipeline(features, boosting()), *split(), cv=3, scoring="roc_auc").min() > 0.8
    assert len(features.extractor.labelled) == len(set(features.extractor.labelled)) > 700


class Mute(CountingExtractor):
    def extract(self, texts, features):
        return pd.DataFrame({feature.name: [feature.values[0]] * len(texts) for feature in features})


def test_a_grid_changes_settings_and_does_not_mix_two_plug_ins_labels():
    grid = {
        "semanticfeatures__settings__max_features": [1, 2],
        "semanticfeatures__extractor": [Mute(), CountingExtractor()],
    }
    search = GridSearchCV(make_pipeline(scripted(), boosting()), grid, cv=2, scoring="roc_auc").fit(*split(600))
    mute_one, mute_two, one, two = search.cv_results_["mean_test_score"]
    assert mute_one == mute_two < one < two
    assert len(search.best_estimator_[0].features_) == 2


def test_a_pickle_holds_no_training_row():
    X, y = split()
    features = SemanticFeatures("review", settings=quick()).fit(X, y)
    pickled = pickle.dumps(features)
    assert len(pickled) < 10_000
    pd.testing.assert_frame_equal(pickle.loads(pickled).transform(X), features.transform(X))


class OnEnoughRows(SemanticFeatures):
    """scikit-learn's checks fit on a few rows of numbers. This one repeats them, each with a text of its own."""

    def fit(self, X, y=None):
        table = np.asarray(X)
        if y is None or table.ndim != 2 or table.dtype.kind == "c" or len(table) < 2 or not table.size:
            return super().fit(X, y)
        rows = np.arange(200) % len(table)
        table = table.astype(object)[rows]
        table[:, 0] = [f"text {row}" for row in range(200)]
        return super().fit(table, np.asarray(y)[rows])


class Silent:
    def propose(self, brief):
        return []

    def __repr__(self):
        # It is part of the tests' names, which must be the same in every worker.
        return "Silent()"


@estimator_checks.parametrize_with_checks([OnEnoughRows(0, architect=Silent(), settings=quick())])
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)
