"""Every kind of target and table, through a whole search."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import featloom
from featloom import FeatureDefinition, InputError, Settings, Task
from featloom.tools.tables.cells import without_views
from support.reviews import TONE, CountingExtractor, go_on, names, outcome, quick, reviews, search

MINER = {"architect": None, "extractor": None}


class Counts(Task):
    name = "counts"
    metric = "Poisson loss"

    def losses(self, data, raw):
        return np.exp(raw[:, 0]) - data.y * raw[:, 0]

    def gradients(self, data, raw):
        return data.y[:, None] - np.exp(raw), np.exp(raw)

    def predict(self, raw):
        return np.exp(raw[:, 0])


KINDS = {
    "binary": ("helpful", {"settings": quick(metric="log_loss")}),
    "multiclass": ("mood", {}),
    "regression": ("votes", {}),
    "rate": ("rate", {"weight": "shown"}),
    "ranking": ("votes", {"task": "ranking", "group": "page"}),
    "counts": ("votes", {"task": Counts}),
}


@pytest.mark.parametrize("plugins", [{}, MINER], ids=["plug-ins", "Miner"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_target_is_searched_and_loaded_again(kind, plugins, tmp_path):
    target, arguments = KINDS[kind]
    table = reviews(target=target).assign(shown=200, page=np.arange(500) // 5)
    ignore = [name for name in ("shown", "page") if name not in arguments.values()]
    result = search(table, target=target, ignore=ignore, run_dir=tmp_path, **arguments, **plugins)
    assert result.task.name == kind
    assert result.features and result.holdout.gain > 0
    json.dumps(result.to_json(), allow_nan=False)
    loaded = featloom.load(tmp_path, task=Counts if kind == "counts" else None)
    np.testing.assert_array_equal(loaded.predict(table), result.predict(table))


def test_a_group_stays_on_one_side():
    table = reviews().assign(shop=[f"shop {row % 70}" for row in range(500)])
    held_out = search(table, group="shop").run.rows.held_out
    assert not set(table["shop"][held_out]) & set(table["shop"][~held_out])


def test_later_rows_test_earlier_ones_and_seen_texts_are_scored_apart():
    table = reviews(600).assign(day=pd.date_range("2024-01-01", periods=600).strftime("%Y-%m-%d"))
    table.loc[540:, ["review", "helpful"]] = table.loc[:59, ["review", "helpful"]].to_numpy()
    result = search(table[::-1], time="day")
    assert result.run.rows.held_out.tolist() == [True] * 120 + [False] * 480
    parts = result.findings.cold_start
    assert parts["seen"].rows >= 60 and parts["seen"].rows + parts["unseen"].rows == 120
    assert "Texts unseen in the search" in repr(result)


def test_rows_without_weight_teach_nothing():
    table = pd.concat([reviews().assign(w=1.0), reviews(seed=1).assign(w=0.0, helpful=lambda t: 1 - t["helpful"])])
    result = search(table, weight="w")
    assert (names(result.features), result.holdout.verdict) == (["tone", "detail"], "helped")


def test_the_gain_is_measured_against_an_existing_model_as_it_is():
    table = reviews().assign(old=lambda t: 1 / (1 + np.exp((40 - t["price"]) / 25)))
    result = search(table, base_score="old")
    held = table[result.run.rows.held_out]
    assert result.holdout.baseline == pytest.approx(roc_auc_score(held["helpful"], held["old"]))
    assert result.holdout.low > 0


def test_a_users_estimator_is_passed_again(tmp_path):
    result = search(estimator=LogisticRegression(), run_dir=tmp_path)
    loaded = featloom.load(tmp_path, estimator=LogisticRegression())
    np.testing.assert_allclose(loaded.predict_proba(reviews()), result.predict_proba(reviews()))
    assert isinstance(loaded.model.estimator, LogisticRegression)
    with pytest.raises(InputError, match="Pass it again as estimator="):
        go_on(tmp_path, settings=Settings(iterations=3))


def test_a_users_holdout_is_scored_whole_and_never_fitted_on():
    own = reviews(80, seed=1)
    result = search(holdout=own)
    assert (result.holdout.rows, len(result.run.rows.search)) == (80, 500)
    np.testing.assert_allclose(result.raw(own), result.final.raw)


def test_several_text_columns_and_no_tabular_ones():
    table = reviews()
    table[["title", "body"]] = table["review"].str.split(". ", n=1, expand=True, regex=False)
    result = search(table[["title", "body", "helpful"]], text=["title", "body"], **MINER)
    assert result.holdout.baseline == pytest.approx(0.5)
    assert result.holdout.low > 0.1


def test_a_class_of_one_row_and_a_category_of_hundreds_of_values():
    table = reviews(900, target="mood").assign(seller=[f"seller {row % 300}" for row in range(900)])
    table.loc[0, "mood"], table.loc[1:3, "mood"] = "unique", "rare"
    result = search(table, target="mood")
    assert result.classes_.tolist() == ["high", "low", "middle", "rare", "unique"]
    assert result.holdout.verdict == "helped"


def test_a_giveaway_column_is_named_before_any_label_is_bought(capsys):
    class Early(CountingExtractor):
        def extract(self, texts, features):
            assert self.calls or "'thanks' all but gives the target away" in capsys.readouterr().err
            return super().extract(texts, features)

    table = reviews().assign(thanks=lambda t: t["helpful"] * t["price"])
    assert search(table, extractor=Early(), progress=True).to_json()["giveaways"] == ["thanks"]


def test_a_feature_that_restates_the_outcome_is_flagged_with_the_gain_without_it():
    table = reviews()
    table["review"] += np.where(table["helpful"], " It came overnight.", " It is overdue.")
    table["review"] = table["review"].str.replace(r" The parcel was \w+\.", "", regex=True)
    telling = FeatureDefinition(name="telling", values=["late", "punctual", "early"], description="Says the outcome.")
    result = search(table, [TONE, telling])
    assert result.findings.restating == ["telling"]
    assert result.findings.without_restating.gain < result.holdout.gain
    assert "restates the outcome" in repr(result)


def test_shuffled_text_adds_nothing():
    table = reviews().assign(review=reviews(seed=9)["review"])
    result = search(table, **MINER)
    assert result.features == []
    assert result.holdout.verdict in ("nothing", "too_few_rows")


def odd(table):
    """The same table as pandas may also hold it."""
    yield "repeated index", table.set_axis(["x"] * len(table))
    yield "index of two levels", table.set_axis(pd.MultiIndex.from_arrays([table.index % 3, table.index[::-1]]))
    yield "nullable", table.convert_dtypes()
    yield "arrow", table.convert_dtypes(dtype_backend="pyarrow")
    views = {name: pa.array(table[name].tolist(), pa.string_view()) for name in ("review", "category")}
    yield "views", table.assign(**{name: pd.arrays.ArrowExtensionArray(cells) for name, cells in views.items()})
    yield "objects", table.astype(object)
    yield "categories", table.astype({"review": "category", "category": "category", "helpful": "category"})


@pytest.mark.parametrize(("how", "table"), list(odd(reviews())), ids=lambda each: each if isinstance(each, str) else "")
def test_any_index_and_any_types_give_the_same_result_and_are_left_as_they_were(how, table, unbroken):
    before = table.copy(deep=True)
    result = search(table)
    assert outcome(result) == outcome(unbroken)
    assert result.transform(table).index.equals(table.index)
    np.testing.assert_array_equal(result.predict(table), unbroken.predict(reviews()))
    assert table.dtypes.equals(before.dtypes)
    pd.testing.assert_frame_equal(without_views(table), without_views(before))


def test_column_names_need_not_be_strings(unbroken):
    table = reviews().set_axis([0, 1.5, ("a", "b"), 3], axis=1)
    result = search(table, text=0, target=3)
    np.testing.assert_array_equal(result.predict(table), unbroken.predict(reviews()))


@pytest.mark.parametrize("plugins", [{}, MINER], ids=["plug-ins", "Miner"])
def test_gaps_infinities_and_broken_cells_stop_nothing(plugins, capsys):
    table = reviews().astype(object).assign(empty=np.nan, lists=[[row] for row in range(500)], raw=b"\xff")
    table.loc[:6, "review"] = [None, "", "  ", np.nan, 12, "half an emoji \ud83d", "a\0b"]
    table.loc[7:9, "price"] = [np.inf, -np.inf, None]
    table.loc[10:12, "helpful"] = None
    table.loc[13, "category"] = "\udc80"
    result = search(table, progress=True, **plugins)
    assert "Dropped 3 rows without a target" in capsys.readouterr().err
    assert result.holdout.verdict == "helped"
    assert np.isfinite(result.predict_proba(table)).all()


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (reviews(60), {}, r"needs.* 100"),
        (reviews(0), {}, "no rows|empty"),
        (reviews(), {"text": "reveiw"}, "'review'"),
        (reviews(), {"text": []}, "text"),
        (reviews(), {"text": None}, "text"),
        (reviews(), {"target": None}, "target"),
        (reviews(), {"target": ["helpful", "price"]}, "target"),
        (reviews(), {"target": "review"}, "'review'"),
        (reviews().assign(helpful=1), {}, "nothing to predict"),
        (reviews().assign(review=""), {}, "text"),
        (reviews().assign(w=-1), {"weight": "w"}, "negative"),
        (reviews().assign(w=0), {"weight": "w"}, "weight"),
        (reviews(), {"task": "ranking"}, "group="),
        (reviews(), {"holdout": reviews(5)}, "20 or more"),
        (reviews(), {"holdout": reviews()[:100]}, "also in the table"),
        (reviews(), {"holdout": reviews(50, seed=1).drop(columns="price")}, "price"),
        (reviews(), {"holdout": 0.2}, "holdout_share"),
        (reviews(), {"settings": {"iterations": 2}}, "Settings"),
        (reviews(), {"reading": {"separator": ";"}}, "ReadOptions"),
        (reviews(), {"goal": 3}, "goal"),
        (reviews(), {"architect": 3}, "propose"),
        (reviews(), {"start_from": [TONE], "extractor": None}, "extractor="),
        ([1, 2], {}, "DataFrame"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_searched_is_refused_before_a_folder_is_made(table, arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        search(table, run_dir=tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()
