import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from featloom.tools.errors import InputError
from featloom.tools.tables.inference import infer_schema
from featloom.tools.tables.reading import ReadOptions, read_table
from featloom.tools.tables.schema import Roles, Schema

NAN = np.nan


def learn(cells, role=None, name="x", **options):
    frame = pd.DataFrame({name: cells}).assign(text="words")
    return infer_schema(frame, Roles(text="text", **({role: name} if role else {})), ReadOptions(**options)), frame


def read(cells, **options):
    schema, frame = learn(cells, **options)
    X = schema.matrix(pd.concat([frame] * 9))[: len(frame)]
    assert_array_equal(X[:8], schema.matrix(frame.iloc[:8]))
    return X


@pytest.fixture
def table():
    random, rows = np.random.default_rng(0), 60
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 10**6, rows), "min")
    return pd.DataFrame(
        {
            "Review Text": random.choice(["good, really", "NA", "bad\nvery", "007", None], rows),
            "count": pd.array([None, *random.integers(0, 9, rows - 1)]),
            "share": random.random(rows).round(4),
            "member": random.random(rows) < 0.5,
            "shop": pd.Categorical(random.choice([1, 2, 30], rows)),
            "country": random.choice(["NA", "None", "DE"], rows),
            "seen": moments,
            "day": moments.date,
            "wait": pd.to_timedelta(random.integers(0, 2000, rows) * 30, "min").astype(str),
            "liked": random.random(rows) < 0.5,
        }
    )


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_rows_give_the_same_numbers_however_they_are_held(table, tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    {
        "csv": lambda: table.astype({"count": float}).to_csv(path, index=False),
        "xlsx": lambda: table.to_excel(path, index=False),
        "parquet": lambda: table.to_parquet(path),
        "jsonl": lambda: table.to_json(path, orient="records", lines=True, date_format="iso"),
    }[suffix]()
    saved = read_table(path).frame
    for training in (table, saved):
        schema = infer_schema(training, Roles(text="review_text", target="LIKED"))
        schema = Schema.model_validate_json(schema.model_dump_json())
        assert len(schema.names) == 13
        assert_array_equal(schema.matrix(saved), schema.matrix(table))
        assert_array_equal(schema.matrix(saved.iloc[:2]), schema.matrix(table)[:2])
        assert schema.texts(saved) == schema.texts(table) == table["Review Text"].fillna("").tolist()
        pd.testing.assert_series_equal(schema.target(saved), table["liked"])


def test_new_rows_may_have_any_index_order_and_letter_case_and_are_not_changed(table):
    schema = infer_schema(table, Roles(text="Review Text", target="liked"))
    new = table.drop(columns="liked").convert_dtypes(dtype_backend="pyarrow").iloc[:, ::-1]
    new = new.rename(columns=lambda name: f" {name.upper()}").set_axis(["same"] * len(new))
    before = new.copy()
    assert_array_equal(schema.matrix(new), schema.matrix(table))
    assert schema.texts(new) == schema.texts(table)
    assert schema.matrix(new.iloc[:0]).shape == (0, 13)
    pd.testing.assert_frame_equal(new, before)


def test_a_wrong_or_missing_column_is_named_with_the_nearest(table):
    with pytest.raises(InputError, match="nearest: 'Review Text'"):
        infer_schema(table, Roles(text="reveiw text"))
    schema = infer_schema(table, Roles(text="Review Text"))
    with pytest.raises(InputError, match="no column 'share'"):
        schema.matrix(table.drop(columns="share"))


def test_a_column_never_stands_in_for_one_that_is_spelled_alike():
    frame = pd.DataFrame({0: ["x", "y"], "a": [1, 2], "A": [3, 4]})
    with pytest.raises(InputError, match="no column 'A'"):
        infer_schema(frame, Roles(text=0)).matrix(frame.drop(columns="A"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "12.3%", "(300)", "-$4", "1e3", " 7 ", "１２"], [1200.5, 0.123, -300, -4, 1000, 7, 12]),
        (["1.200,50 €", "3,5", "1.234", "1\u00a0000", "−2"], [1200.5, 3.5, 1234, 1000, -2]),
        (["1", "2", "#DIV/0!", "#N/A", "#WERT!", "n/a", "-", "inf"], [1, 2, *[NAN] * 6]),
        (["36.6", "5,00"], [36.6, 5]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["$1,234", "$5"], [1234, 5]),
        (["1,200", "15,000", "2,500", "350"], [1200, 15000, 2500, 350]),
        (["12,34,567", "1'000"], [1234567, 1000]),
        ([1.5, np.inf, -np.inf, None], [1.5, NAN, NAN, NAN]),
        ([1, "2.5", None], [1, 2.5, NAN]),
        (np.array([0.1, 0.7], dtype=np.float32), [0.1, 0.7]),
        (pd.array([0.1, None, 2], dtype="Float32"), [0.1, NAN, 2]),
        (pd.to_timedelta([90, 1500], "min"), [1.5, 25]),
        (["Yes", "no ", "YES", "TRUE", None], [1, 0, 1, 1, NAN]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, numbers):
    assert_array_equal(read(cells)[:, 0], numbers)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(cents=st.lists(st.integers(-(10**11), 10**11), min_size=2, max_size=9, unique=True), marks=st.permutations(".,"))
def test_any_amounts_come_back_with_either_decimal_mark(cents, marks):
    cells = [f"{amount / 100:,.2f} €".translate(str.maketrans(".,", "".join(marks))) for amount in cents]
    assert read(cells)[:, 0].tolist() == [amount / 100 for amount in cents]


def test_an_ambiguous_mark_is_asked_about_and_then_holds_for_new_rows():
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        learn(["1,234", "5,678"])
    schema, _ = learn(["1,234", "5,678"], decimal=",")
    assert schema.matrix(pd.DataFrame({"x": ["2,500"]})).item() == 2.5


def test_new_rows_with_the_other_mark_are_refused_until_it_is_named():
    schema, _ = learn([1.5, 2.25])
    new = pd.DataFrame({"x": ["1,5", "1,250"]})
    with pytest.raises(InputError, match="--decimal ','"):
        schema.matrix(new)
    assert schema.with_options(ReadOptions(decimal=",")).matrix(new)[:, 0].tolist() == [1.5, 1.25]


@pytest.mark.parametrize("rows", [1, 20])
def test_thousands_in_new_rows_never_become_decimals_in_a_column_of_whole_numbers(rows):
    schema, _ = learn([12, 3400])
    new = pd.DataFrame({"x": ["2.000", "560"] * rows})
    with pytest.raises(InputError, match=r"'2\.000'.*--decimal ','"):
        schema.matrix(new)
    assert schema.with_options(ReadOptions(decimal=",")).matrix(new)[0, 0] == 2000
    assert schema.with_options(ReadOptions(decimal=".")).matrix(new)[0, 0] == 2
    assert schema.matrix(pd.DataFrame({"x": ["2,000", "7.0"] * rows}))[:2, 0].tolist() == [2000, 7]


def test_a_text_is_the_same_with_its_accents_saved_apart():
    schema, _ = learn([1, 2])
    assert schema.texts(pd.DataFrame({"text": ["cafe\u0301"]})) == ["caf\u00e9"]


def test_words_among_numbers_are_counted_and_a_column_of_them_is_refused():
    schema, _ = learn([*"1122334455667788", "ask us"])
    assert "1 in 'x' (such as 'ask us')" in schema.notes[-1]
    with pytest.raises(InputError, match="held numbers"):
        schema.matrix(pd.DataFrame({"x": list("abcdefghijkl")}))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S+05:30", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S"),
        *("%d-%b-%y %H:%M", "%B %d, %Y at %H:%M", "%a, %d %b %Y %H:%M:%S GMT", "%Y/%m/%d %H:%M"),
    ],
)
def test_dates_in_any_spelling_become_year_month_weekday_and_hour(form):
    moments = [datetime.datetime(2024, 2, 1, 0, 30), datetime.datetime(1969, 12, 28, 15)]
    assert read([*(moment.strftime(form) for moment in moments), None])[:2].tolist() == [
        [2024, 2, 3, 0],
        [1969, 12, 6, 15],
    ]


def test_a_date_gives_its_local_hour_but_sorts_by_the_true_moment():
    zoned = pd.to_datetime(["2024-01-01 23:00", "2024-01-01 05:00"]).tz_localize("Asia/Tokyo")
    assert read(zoned).tolist() == read(zoned.astype(str)).tolist() == [[23], [5]]
    schema, frame = learn(["2024-01-01 09:00+09:00", "2024-01-01 01:00Z"], "time")
    assert np.diff(schema.numbers(frame, "x")).item() == 3600
    assert schema.numbers(pd.DataFrame({"x": zoned}), "x")[0] == zoned[0].timestamp()


@pytest.mark.parametrize(
    "cells", [[45279, 45055], [20231219, 20230509], [1702944000, 1683590400], [1702944000000, 1683590400000]]
)
def test_numbers_are_dates_only_in_a_column_of_dates(cells):
    assert read(cells, name="order date").tolist() == read(["2023-12-19", "2023-05-09"]).tolist()
    assert read(cells, name="salary")[:, 0].tolist() == cells


def test_day_and_month_are_never_swapped_silently():
    for unclear in (["01/02/2024", "03/04/2024"], ["13/02/2024", "02/13/2024", "01/02/2024"]):
        with pytest.raises(InputError, match=r"--day-first.*--month-first"):
            learn(unclear)
    schema, _ = learn(["01/02/2024", "03/04/2024"], day_first=True)
    month = schema.names.index("x_month")
    assert schema.matrix(pd.DataFrame({"x": ["05/06/2024"]}))[0, month] == 6
    with pytest.raises(InputError, match="--month-first"):
        schema.matrix(pd.DataFrame({"x": ["05/06/2024", "05/26/2024"]}))
    schema, _ = learn(["2024-02-01", "2024-04-03"])
    with pytest.raises(InputError, match="--day-first"):
        schema.matrix(pd.DataFrame({"x": ["05/06/2024"]}))


def test_categories_keep_words_such_as_na_and_give_nan_for_the_unseen():
    schema, _ = learn(["NA", "None", "null", "Paris", "Paris", "paris "])
    X = schema.matrix(pd.DataFrame({"x": ["NA", "None", "null", "PARIS", "Rome", None]}))
    assert schema.categorical == (True,)
    assert schema.shown(X)[:, 0].tolist() == ["NA", "None", "null", "Paris", None, None]


def test_only_columns_that_can_help_are_kept():
    random, rows = np.random.default_rng(0), 6000
    frame = pd.DataFrame(
        {
            "text": "words",
            "row": random.permutation(rows),
            "userId": random.integers(0, 10**9, rows),
            "token": [f"t{number:x}" for number in random.integers(0, 10**12, rows)],
            "same": 1,
            "nothing": None,
            "remark": [f"a remark about thing {number}" for number in range(rows)],
            "income": random.choice(10**6, rows, replace=False),
            "height": random.random(rows),
            "shop_id": random.integers(0, 2000, rows),
            "street": [f"Street {number}" for number in random.integers(0, 3000, rows)],
            "ticked": random.choice(["x", None], rows),
            "tags": pd.array([["a"], ["a", "b"]] * (rows // 2), dtype=pd.ArrowDtype(pa.list_(pa.string()))),
        }
    )
    schema = infer_schema(frame, Roles(text="text"))
    assert schema.names == ["income", "height", "shop_id", "street", "ticked", "tags"]
    assert schema.categorical == (False, False, True, True, True, True)
    assert len(np.unique(schema.matrix(frame)[:, 3])) == frame["street"].nunique()
    assert schema.notes[-4:] == [
        "Left out as ID-like: 'row', 'userId', 'token'.",
        "Left out as constant: 'same'.",
        "Left out as empty: 'nothing'.",
        "Left out as free text that was not named as text: 'remark'.",
    ]


def test_columns_with_a_role_are_no_inputs_and_are_not_needed_in_new_rows(table):
    roles = Roles(text="Review Text", target="liked", group="shop", time="seen", weight="count", ignore=["day", "wait"])
    schema = infer_schema(table, roles)
    assert schema.names == ["share", "member", "country"]
    assert schema.matrix(table[schema.names]).shape == (60, 3)
    assert_array_equal(np.argsort(schema.numbers(table, "seen")), np.argsort(table["seen"]))


def test_a_base_score_stands_for_the_tabular_columns(table):
    schema = infer_schema(table, Roles(text="Review Text", base_score="share"))
    assert schema.matrix(table).shape == (60, 0)
    assert_array_equal(schema.numbers(table, "share"), table["share"])
    assert "base score" in schema.notes[1]


@pytest.mark.parametrize(
    ("roles", "message"),
    [({"weight": "country"}, "must hold numbers"), ({"target": "Review Text"}, "another role"), ({"text": []}, "text")],
)
def test_a_role_that_does_not_fit_is_refused(table, roles, message):
    with pytest.raises(InputError, match=message):
        infer_schema(table, Roles(**{"text": "Review Text"} | roles))


def test_groups_are_the_same_in_any_spelling_and_a_gap_links_nothing():
    schema, frame = learn([1, "1.0", "aB", "Ab", None, "", " aB"], "group")
    assert schema.groups(frame).tolist() == [0, 0, 1, 2, 3, 4, 1]


def test_several_text_columns_give_a_line_each():
    frame = pd.DataFrame({"Title": ["Hi", " ", None], "Body": pd.Series([" as is ", "cut \ud83d", NAN], dtype=object)})
    schema = infer_schema(frame, Roles(text=["title", "body"]))
    assert schema.texts(frame) == ["Title: Hi\nBody:  as is ", "Body: cut \ufffd", ""]


@pytest.mark.parametrize(
    ("cells", "target", "dtype"),
    [
        (["Yes", "yes ", "YES", "Yes", "No", "", "#N/A"], ["Yes"] * 4 + ["No", None, None], "str"),
        (["Yes", "Yes", "Yes.", "Ｙｅｓ", "No"], ["Yes"] * 4 + ["No"], "str"),
        (["TRUE", "false", "NA"], [True, False, None], "boolean"),
        ([True, False], [True, False], "bool"),
        (["1", "0", "1.0"], [1, 0, 1], "int64"),
        ([1.0, NAN, 0.0], [1, None, 0], "Int64"),
        (["$1,200.50", "NA", "3"], [1200.5, None, 3], "float64"),
        (["None", "Minor", "Minor", "minor"], ["None", "Minor", "Minor", "Minor"], "str"),
        (["Yes", "No", "Unknown"], ["Yes", "No", "Unknown"], "str"),
        ([*"121212121212", "other"], [*"121212121212", "other"], "str"),
    ],
)
def test_the_target_is_tidied(cells, target, dtype):
    schema, frame = learn(cells, "target")
    tidy = schema.target(frame)
    assert [None if pd.isna(value) else value for value in tidy] == target
    assert tidy.dtype == dtype


def test_a_class_that_training_never_saw_is_not_taken_for_a_gap():
    schema, _ = learn(["cat", "dog"], "target")
    assert schema.target(pd.DataFrame({"x": ["CAT", "bird"]})).tolist() == ["cat", "bird"]
