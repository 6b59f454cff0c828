import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import featloom
from featloom import InputError, ReadOptions, Settings
from featloom.interface.scoring import Scorer
from support.reviews import DETAIL, TONE, CountingExtractor, reviews, search

pytestmark = pytest.mark.usefixtures("small_chunks")

ALONE = Settings(n_jobs=1)


def saved(frame, name="new.csv", **how):
    frame.to_csv(name, index=False, **how)
    return frame


def apply(source, table="new.csv", out="out.csv", **arguments):
    return featloom.apply(source, table, out, **{"progress": False, "settings": ALONE} | arguments)


def names():
    return sorted(path.name for path in Path().iterdir())


@pytest.fixture
def scored(monkeypatch):
    """The first row of each chunk that is scored in this process."""
    starts, score = [], Scorer.score
    monkeypatch.setattr(Scorer, "score", lambda self, chunk: starts.append(chunk.frame.index[0]) or score(self, chunk))
    return starts


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_the_output_is_the_input_then_what_transform_and_predict_give(mined, suffix):
    new = reviews(450, seed=1)
    new.loc[3, "review"], new.loc[4, "category"], new.loc[5, "price"] = None, "never seen", None
    new.to_parquet("new.parquet")
    applied = apply(mined.run_dir, "new.parquet", f"out.{suffix}")
    read = {"csv": pd.read_csv, "parquet": pd.read_parquet, "jsonl": lambda path: pd.read_json(path, lines=True)}
    out, features = read[suffix](applied.path), mined.transform(new)
    assert list(out) == [*new, *features, "prediction", "probability_0", "probability_1"] == [*new, *applied.columns]
    pd.testing.assert_frame_equal(out[list(new)], new)
    pd.testing.assert_frame_equal(out[list(features)].astype(str), features.astype(str))
    np.testing.assert_array_equal(out["prediction"], mined.predict(new))
    np.testing.assert_allclose(out[["probability_0", "probability_1"]], mined.predict_proba(new))
    assert (applied.rows, applied.warnings, names()) == (450, [], ["new.parquet", f"out.{suffix}"])


@pytest.mark.parametrize(
    ("target", "columns"), [("votes", []), ("mood", ["probability_high", "probability_low", "probability_middle"])]
)
def test_other_targets_get_their_own_columns(target, columns):
    result, new = search(reviews(target=target), target=target), saved(reviews(150, seed=1))
    assert apply(result).columns[len(result.features) :] == ["prediction", *columns]
    assert pd.read_csv("out.csv")["prediction"].tolist() == pytest.approx(result.predict(new).tolist())


def test_cells_are_copied_as_they_are_and_formulas_stay_text(mined):
    saved(reviews(3).assign(code=["007", "1e3", "NA"], note=["=1+1", "@cmd", "-5"]))
    apply(mined)
    out = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert (out["code"].tolist(), out["note"].tolist()) == (["007", "1e3", "NA"], ["'=1+1", "'@cmd", "-5"])


def test_an_input_column_is_never_replaced(mined):
    feature = mined.features[0].name
    saved(reviews(20).assign(prediction="mine", **{feature: "mine too"}))
    applied, out = apply(mined), pd.read_csv("out.csv")
    assert (set(out["prediction"]), set(out[feature])) == ({"mine"}, {"mine too"})
    assert applied.renamed == {feature: f"{feature}.1", "prediction": "prediction.1"}
    assert "'prediction.1'" in applied.warnings[0]


def test_nothing_is_overwritten_unasked_and_the_input_never(mined):
    saved(reviews(5))
    Path("out.csv").write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        apply(mined)
    with pytest.raises(InputError, match="also the input"):
        apply(mined, out="new.csv", overwrite=True)
    with pytest.raises(InputError, match="part of a run"):
        apply(mined, out=mined.run_dir / "rows.parquet", overwrite=True)
    assert Path("out.csv").read_text() == "precious"
    assert apply(mined, overwrite=True).rows == len(pd.read_csv("out.csv")) == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": "priceless.csv"}, "no column 'price'"),
        ({"table": "absent.csv"}, "no file absent.csv"),
        ({"table": reviews(5)}, "path of a file"),
        ({"out": "out.xlsx"}, "must end in"),
        ({"out": "nowhere/out.csv"}, "cannot be written"),
        ({"text": "review"}, "for bare definitions"),
        ({"source": "no-run"}, "no run folder"),
        ({"source": [TONE]}, "Name it as text="),
        ({"source": [TONE], "text": "review"}, "'tone' must be labelled by an extractor"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(mined, arguments, message):
    saved(saved(reviews(5)).drop(columns="price"), "priceless.csv")
    with pytest.raises(InputError, match=message):
        apply(**{"source": mined} | arguments)
    assert names() == ["new.csv", "priceless.csv"]


def test_a_file_without_rows_gives_one_without_rows(mined):
    saved(reviews(5).iloc[:0])
    assert apply(mined).rows == 0
    assert "prediction" in pd.read_csv("out.csv")


def test_reading_options_reach_the_file_and_its_numbers(mined):
    new = reviews(30, seed=1).assign(price=lambda table: table["price"].round(1) + 0.001)
    saved(new, sep="|", decimal=",", float_format="%.3f", encoding="utf-16")
    apply(mined, reading=ReadOptions(decimal=",", separator="|", encoding="utf-16"))
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability_1"], mined.predict_proba(new.round(3))[:, 1])


def test_the_command_reports_damaged_lines_and_drift_even_when_quiet(mined, command, capsys):
    new = reviews(900, seed=1)
    saved(new[new["review"].str.contains("awful|dreadful")])
    with Path("new.csv").open("a") as file:
        file.write("one,line,with,far,too,many,cells\n")
    assert command(mined.run_dir, "--json", "--quiet") == 0
    out, err = capsys.readouterr()
    applied = json.loads(out)
    assert applied["losses"][0] in err
    assert f"Drift in {applied['drift'][0]['feature']}" in err


def test_after_ctrl_c_the_same_call_does_only_the_rest(mined, scored, monkeypatch):
    saved(reviews(450, seed=1))
    apply(mined, out="unbroken.csv")
    scored.clear()
    score = Scorer.score

    def interrupted(self, chunk):
        if chunk.frame.index[0] == 200:
            raise KeyboardInterrupt
        return score(self, chunk)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Scorer, "score", interrupted)
        apply(mined.run_dir)
    assert not Path("out.csv").exists()
    apply(mined.run_dir)
    assert scored == [0, 100, 200, 300, 400]
    assert Path("out.csv").read_bytes() == Path("unbroken.csv").read_bytes()


def test_a_file_that_grows_meanwhile_is_not_passed_off_as_done(mined, monkeypatch):
    saved(reviews(50))
    score = Scorer.score
    monkeypatch.setattr(Scorer, "score", lambda self, chunk: (saved(reviews(60)), score(self, chunk))[1])
    with pytest.raises(InputError, match="changed while"):
        apply(mined)
    assert not Path("out.csv").exists()


KILLED = """
import os, sys
import featloom
from featloom.interface import applying

write, applying.CHUNK_ROWS = applying.TableWriter.write, 100
status = lambda: 1 if {"langgraph", "sklearn", "openai"} & set(sys.modules) else 9
applying.TableWriter.write = lambda self, frame: os._exit(status()) if frame.index[0] == 300 else write(self, frame)
featloom.apply(sys.argv[1], "new.csv", "out.csv", settings=featloom.Settings(n_jobs=1))
"""


def test_a_kill_leaves_no_half_file_and_kept_work_serves_only_the_same_job(mined, scored):
    new = saved(reviews(450, seed=1))
    assert subprocess.run([sys.executable, "-c", KILLED, mined.run_dir], check=False).returncode == 9
    assert not Path("out.csv").exists()
    for copy in ("rows.csv", "model.csv"):
        shutil.copytree(".out.csv.featloom", f".{copy}.featloom")

    apply(mined.run_dir)
    assert scored == [400]
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability_1"], mined.predict_proba(new)[:, 1])
    other = search()
    apply(other, out="model.csv")
    np.testing.assert_allclose(pd.read_csv("model.csv")["probability_1"], other.predict_proba(new)[:, 1])
    new = saved(new.iloc[::-1])
    apply(mined.run_dir, out="rows.csv")
    np.testing.assert_allclose(pd.read_csv("rows.csv")["probability_1"], mined.predict_proba(new)[:, 1])
    assert names() == ["model.csv", "new.csv", "out.csv", "rows.csv"]


def test_a_bundle_applies_without_its_extractor():
    distilled, new = search().distill(), saved(reviews(250, seed=1))
    distilled.export("model.featloom")
    assert apply("model.featloom").warnings == []
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability_1"], distilled.predict_proba(new)[:, 1])
    saved(pd.concat([new[new["review"].str.contains("awful|dreadful")], reviews(300).assign(review="")]))
    assert apply("model.featloom", overwrite=True).drift


def test_a_kept_combination_applies_in_place_of_the_searchs_model():
    result, new = search(), saved(reviews(250, seed=1))
    with pytest.raises(InputError, match="keeps no other model"):
        apply(result, kept=True)
    kept = result.keep("features+tfidf")
    apply(result.run_dir, kept=True, extractor=CountingExtractor())
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability_1"], kept.predict_proba(new)[:, 1])


def test_definitions_alone_label_any_table(mined, command):
    Path("definitions.json").write_text(json.dumps([feature.to_json() for feature in mined.features]))
    new = saved(reviews(150, seed=1).rename(columns={"review": "words"})[["words"]])
    expected = mined.transform(new.rename(columns={"words": "review"}))
    pd.testing.assert_frame_equal(featloom.label("new.csv", "definitions.json", text="words"), expected)
    assert command("definitions.json", "--text", "words") == 0
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), new.join(expected.astype(str)))


def test_label_mixes_rules_with_a_plug_in_and_uses_the_cache(mined):
    new, extractor = reviews(40).set_axis(range(100, 140)), CountingExtractor()
    new.iloc[0, 0] = None
    for _ in range(2):
        out = featloom.label(new, [TONE, mined.features[0], DETAIL], text="review", extractor=extractor, cache="cache")
    assert out.index.equals(new.index)
    assert out["tone"].isna().tolist() == [True] + [False] * 39
    assert (out["tone"] == "happy").equals(new["review"].str.contains("wonderful|superb", na=False))
    assert out.iloc[:, 1].equals(mined.transform(new).iloc[:, 0])
    assert len(extractor.labelled) == 2 * 39
