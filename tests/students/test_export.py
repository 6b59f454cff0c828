import hashlib
import json
import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import featloom
from featloom import InputError, ReadOptions
from featloom.interface.cli.main import main
from featloom.tools.definitions import read_definitions
from featloom.tools.masking import mask
from featloom.tools.students.grams import read_grams
from featloom.tools.tables.cells import cell_key
from support.reviews import TONE, reviews, search

HEAVY = {"sklearn", "langgraph", "langchain_core", "langchain_openai", "openai", "shap", "matplotlib"}


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def altered(bundle, path, name, change):
    """A copy of the bundle in which one array, or the manifest, has been changed."""
    content = members(bundle)
    if name.endswith(".json"):
        content[name] = json.dumps(change(json.loads(content[name])))
    else:
        np.save(file := BytesIO(), change(np.load(BytesIO(content[name]))))
        content[name] = file.getvalue()
    with ZipFile(path, "w") as archive:
        for member, data in content.items():
            archive.writestr(member, data)
    return path


def test_a_fresh_process_predicts_the_same_with_no_heavy_library(bundle, distilled, new, tmp_path):
    new.to_parquet(tmp_path / "new.parquet")
    script = (
        "import json, sys, featloom;"
        "print(json.dumps([featloom.load(sys.argv[1]).predict_proba(sys.argv[2]).tolist(), list(sys.modules)]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, bundle, tmp_path / "new.parquet"], capture_output=True, check=True
    )
    chances, modules = json.loads(done.stdout)
    assert chances == distilled.predict_proba(new).tolist()
    assert sorted(HEAVY & set(modules)) == []


def test_a_bundle_holds_nothing_that_is_one_rows_own(bundle, distilled, table):
    content = b"".join(members(bundle).values()).lower()
    assert b"quixby" not in content
    assert b"kettle" not in content
    assert not any(category.encode() in members(bundle)["bundle.json"] for category in table["category"])
    loaded = featloom.load(bundle)
    grams = read_grams(list(map(mask, table["review"].dropna().unique())))
    holders = pd.Series(grams.rows).groupby(grams.buckets).nunique()
    assert holders[loaded.panel.students.vocabulary.buckets].min() >= 3
    assert np.array_equal(loaded.raw(table), distilled.raw(table))


def test_a_bundle_knows_a_category_in_any_spelling_and_shows_the_rows_own(bundle, distilled, new):
    loaded, shouted = featloom.load(bundle), new.assign(category=new["category"].str.upper())
    assert np.array_equal(loaded.inputs(shouted).encoded, distilled.inputs(new).encoded, equal_nan=True)
    assert f"category = {new['category'].iloc[0]}," in loaded.explain(new.iloc[:1]).audit(0)


def test_the_keys_that_a_bundle_hashes_never_change():
    """A bundle cannot work its hashes out again, so a change here needs a new format."""
    cells = [" New  York ", "Straße", "Yes.", "v1.", "ＡＢ", "e\u0301", "007", 1.0, "1.50", True]
    assert list(map(cell_key, cells)) == ["new york", "strasse", "yes", "v1.", "ab", "é", "7", "1", "1.5", "true"]


def test_a_personal_detail_that_many_texts_hold_leaves_no_hash_in_the_vocabulary(distilled):
    def known(word):
        return np.isin(read_grams([word]).buckets[0], distilled.panel.students.vocabulary.buckets)

    assert known("contact")
    assert not known("xaviera")


def test_a_result_of_rules_exports_as_it_is(mined, new, tmp_path):
    mined.export(tmp_path / "rules")
    assert np.array_equal(featloom.load(tmp_path / "rules").raw(new), mined.raw(new))


def test_a_loaded_bundle_exports_the_same_bytes_and_keeps_its_figures(bundle, distilled, tmp_path):
    loaded = featloom.load(bundle)
    loaded.export(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == bundle.read_bytes()
    assert f"keep {distilled.gain_kept:.0%}" in repr(loaded)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("students/weights.npy", lambda array: array[1:]),
        ("students/effects.npy", lambda array: array.astype(object)),
        ("students/calibration.npy", lambda array: array * np.nan),
        ("vocabulary/buckets.npy", lambda array: array + 2**22),
        ("model/column.npy", lambda array: array + 99),
        ("bundle.json", lambda stored: stored | {"features": stored["features"][1:]}),
        ("bundle.json", lambda stored: stored | {"task": {"name": "multiclass", "classes": [1, 2, 3]}}),
        ("bundle.json", lambda stored: []),
    ],
)
def test_parts_that_do_not_fit_are_refused(bundle, tmp_path, name, change):
    with pytest.raises(InputError, match="damaged"):
        featloom.load(altered(bundle, tmp_path / "bad", name, change))


def test_a_cut_flipped_or_foreign_file_is_refused(bundle, tmp_path):
    whole = bundle.read_bytes()
    middle = len(whole) // 2
    for content in (
        b"",
        b"a,b\n1,2\n",
        whole[:middle],
        whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
    ):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InputError, match="not a featloom bundle"):
            featloom.load(tmp_path / "bad")


def test_a_newer_format_asks_for_an_upgrade(bundle, tmp_path):
    with pytest.raises(InputError, match="newer featloom"):
        featloom.load(altered(bundle, tmp_path / "new", "bundle.json", lambda stored: stored | {"format": 99}))


@pytest.mark.parametrize("method", ["export", "export_definitions", "export_lookup"])
def test_nothing_is_overwritten_unasked(result, tmp_path, method):
    path = tmp_path / "mine.csv"
    path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        getattr(result, method)(path)
    assert path.read_text() == "mine"
    getattr(result, method)(path, overwrite=True)
    assert path.read_bytes() != b"mine"
    assert list(tmp_path.iterdir()) == [path]


def test_the_command_line_distils_and_exports(result, table, bundle, tmp_path, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stopped:
            main([*map(str, words)])
        return stopped.value.code, capsys.readouterr()

    code, printed = run("distill", result.run_dir, "--json", "--out", tmp_path / "bundle")
    assert (code, json.loads(printed.out)["gain_kept"]) == (0, result.distill().gain_kept)
    assert (tmp_path / "bundle").read_bytes() == bundle.read_bytes()

    assert (
        run("export", result.run_dir, "--definitions", tmp_path / "d.json", "--lookup", tmp_path / "l.parquet")[0] == 0
    )
    assert read_definitions(tmp_path / "d.json") == result.features
    lookup = pd.read_parquet(tmp_path / "l.parquet")
    assert sorted(lookup["text"]) == sorted(table["review"].dropna().unique())
    assert lookup["text_sha256"][0] == hashlib.sha256(lookup["text"][0].encode()).hexdigest()
    expected = result.transform(lookup[["text"]].rename(columns={"text": "review"}))
    assert lookup[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()

    code, printed = run("export", result.run_dir, "--definitions", tmp_path / "e.json", "--out", tmp_path / "bundle")
    assert (code, "--overwrite" in printed.err, (tmp_path / "e.json").exists()) == (1, True, False)


def test_a_file_is_read_by_the_runs_options_where_they_suit_it(tmp_path):
    table = reviews(300).replace({"category": {"home": "kış"}})
    table["price"] += 30 * (table["category"] == "kış")
    with (tmp_path / "old.csv").open("w", encoding="cp1254", newline="") as file:
        file.write("review;note;;\nx;y;z;1\n")
        table.to_csv(file, sep=";", index=False)
    table.to_csv(tmp_path / "plain.csv", index=False)
    table.to_csv(tmp_path / "commas.csv", sep="|", decimal=",", index=False)
    reading = ReadOptions(encoding="cp1254", separator=";", header_row=3)
    search(tmp_path / "old.csv", [TONE], reading=reading).export(tmp_path / "bundle")
    loaded = featloom.load(tmp_path / "bundle")
    expected = loaded.inputs(table).X
    assert not np.isnan(expected).any()
    assert np.array_equal(loaded.inputs(tmp_path / "old.csv").X, expected)
    assert np.array_equal(loaded.inputs(tmp_path / "plain.csv").X, expected)
    assert np.array_equal(loaded.inputs(tmp_path / "commas.csv", reading=ReadOptions(decimal=",")).X, expected)
