import json
import subprocess
import sys

import pytest

import featloom
from support.model import FakeModel
from support.reviews import TONE, label_of, quick, reviews
from support.server import LoopbackServer

ROLES = ["--text", "review", "--target", "helpful"]
QUICK = ["--iterations", 1, "--set", "folds=2", "--set", "n_jobs=1", "--set", "report=false"]


@pytest.fixture
def run(cli, tmp_path):
    reviews().to_csv(tmp_path / "reviews.csv", index=False)
    return lambda *more, status=0: cli("run", "reviews.csv", *ROLES, *QUICK, "--out", "run", *more, status=status)


@pytest.fixture(scope="module")
def mined():
    return featloom.discover(reviews(), "review", "helpful", settings=quick(iterations=1), progress=False)


def test_a_run_says_how_it_read_the_table_then_shows_the_features_and_the_holdout(run, cli, mined):
    printed = run()
    assert printed.out.strip() == repr(mined) == cli("show", "run").out.strip()
    assert mined.features[0].name in printed.out and "95% interval" in printed.out
    assert printed.err.index("400 rows to search and 100 held out") < printed.err.index("Iteration 1/1")
    assert mined.features[0].description[:30] in cli("show", "run", "--definitions").out


def test_json_is_one_object_and_the_same_from_run_resume_and_show(run, cli, mined):
    printed = run("--json", "--quiet")
    found = json.loads(printed.out)
    assert printed.err == ""
    assert found.keys() >= {"features", "holdout", "stop_reason", "cost"}
    assert (found["holdout"]["gain"], found["cost"]["usd"]) == (mined.holdout.gain, 0)
    assert found == json.loads(cli("resume", "run", "--json").out) == json.loads(cli("show", "run", "--json").out)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.parquet", lambda table, path: table.to_parquet(path)),
        ("t.tsv", lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-16")),
        ("t.csv", lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")),
        ("t.xlsx", lambda table, path: table.to_excel(path, index=False, startrow=2)),
        ("t.jsonl", lambda table, path: table.to_json(path, orient="records", lines=True)),
        ("capitals.csv", lambda table, path: table.rename(columns=lambda name: f" {name.upper()}").to_csv(path)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_saved_another_way_gives_the_same_result(name, save, cli, mined, tmp_path):
    save(reviews(), tmp_path / name)
    before = (tmp_path / name).read_bytes()
    found = json.loads(cli("run", name, *ROLES, *QUICK, "--out", "run", "--json").out)
    assert found["holdout"] == mined.to_json()["holdout"]
    assert (tmp_path / name).read_bytes() == before


def test_the_options_for_columns_reach_the_search(cli, tmp_path):
    def table(seed):
        return reviews(300, seed).assign(w=2, shop=lambda t: t.index % 90, helpful=lambda t: t["helpful"] + 1)

    table(0).to_csv("train.csv", index=False)
    table(1).to_csv("test.csv", index=False)
    more = ["--group", "shop", "--weight", "w", "--ignore", "price", "--positive", "1", "--holdout", "test.csv"]
    cli("run", "train.csv", *ROLES, *QUICK, *more, "--metric", "average_precision", "--out", "run")
    result = featloom.load("run")
    assert (result.schema.names, result.task.positive) == (["category"], 1)
    assert (result.holdout.rows, result.holdout.units, result.holdout.metric) == (300, 90, "average precision")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--text", "reveiw"], "'review'"),
        (["--target", "nothing"], "'nothing'"),
        (["--task", "guess"], "binary, multiclass"),
        (["--metric", "f1"], "auc"),
        (["--positive", "maybe"], "maybe"),
        (["--iterations", 0], "iterations"),
        (["--set", "speed=9"], "NAME is one of"),
        (["--encoding", "klingon"], "klingon"),
        (["--holdout", "absent.csv"], "absent.csv"),
        (["--start-from", "reviews.csv"], "cannot be read as JSON"),
        (["--out", "reviews.csv"], "is a file"),
        (["--out", "."], "holds other files"),
        (["--out", "reviews.csv/run"], "reviews.csv"),
        (["--cache", "reviews.csv"], "reviews.csv"),
    ],
    ids=lambda each: " ".join(map(str, each)) if isinstance(each, list) else "",
)
def test_a_mistake_ends_with_one_plain_message_and_leaves_nothing_behind(more, message, run, tmp_path):
    before = (tmp_path / "reviews.csv").read_bytes()
    printed = run("--quiet", *more, status=1)
    assert printed.out == "" and printed.err.startswith("Error: ") and printed.err.count("\n") == 1
    assert message in printed.err
    assert [path.name for path in tmp_path.rglob("*.*") if path.suffix != ".lock"] == ["reviews.csv"]
    assert (tmp_path / "reviews.csv").read_bytes() == before


def test_a_run_is_not_overwritten_by_another(run, cli):
    first = run().out
    reviews(seed=1).to_csv("reviews.csv", index=False)
    assert "other data" in run(status=1).err
    assert cli("show", "run").out.strip() == first.strip()


@pytest.mark.parametrize("command", ["show", "resume"])
def test_a_missing_or_damaged_folder_gets_a_plain_message(command, cli, copied):
    assert "not a run folder" in cli(command, "absent", status=1).err
    (copied / "result-1" / "result.json").write_text("{")
    assert "result.json is missing or damaged" in cli(command, copied, status=1).err


def test_a_review_pauses_with_status_3_and_resume_takes_the_edited_file(run, cli, tmp_path):
    paused = run("--review", status=3).err
    assert "review.json" in paused and paused.endswith("To go on: featloom resume run\n")
    assert "A review waits" in cli("show", "run").err
    path = tmp_path / "run" / "review.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"definitions": [*stored["definitions"], TONE.to_json()]}))
    assert "needs an extractor" in cli("resume", "run", status=1).err
    path.write_text(json.dumps(stored | {"definitions": [stored["definitions"][0] | {"name": "my_words"}]}))
    assert "1 final feature" in cli("resume", "run", status=3).err
    assert "my_words" in cli("resume", "run").out


def test_a_misspelt_extractor_is_put_right_in_the_same_folder_but_not_swapped_later(run, cli, tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps([TONE.to_json()]))
    with LoopbackServer(FakeModel(label=label_of), models=["gpt-6-luna", "gpt-5.4"]) as server:
        more = ["--start-from", "mine.json", "--extractor-url", server.url, "--set", "check_packing=false"]
        assert "gpt-6-lnua" in run(*more, "--extractor", "gpt-6-lnua", status=1).err
        assert "labels from gpt-6-luna" in run(*more, "--extractor", "gpt-6-luna").out
        assert "cannot be mixed" in run(*more, "--extractor", "gpt-5.4", "--iterations", 2, status=1).err


def test_one_more_ban_keeps_the_earlier_ones(run, cli, mined):
    run("--ban", "*gender*")
    found = json.loads(cli("resume", "run", "--ban", mined.features[0].name, "--json").out)
    assert mined.features[0].to_json() not in found["features"]
    assert featloom.load("run").run.settings.banned == ("*gender*", mined.features[0].name)


def test_the_installed_command_fails_without_a_traceback():
    ended = subprocess.run([sys.executable, "-m", "featloom", "show", "absent"], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr.count("\n")) == (1, "", 1)


@pytest.mark.parametrize(
    ("name", "words", "encoding"),
    [
        ("kickstarter_kaggle_layout", "--text name --target state", "utf-8"),
        ("kickstarter_saved_by_excel", "--text name --target state", None),
        ("stackoverflow_kaggle_layout", "--text Title --text Body --target Y", "cp1252"),
        ("triage_semicolons", "--text Chief_complain --target KTAS_expert", "cp1254"),
    ],
    ids=["damaged lines", "dates", "markup", "semicolons"],
)
def test_files_as_people_saved_them_run_or_name_the_option_that_settles_it(name, words, encoding, cli, data_dir):
    words = ["run", data_dir / "raw" / f"{name}.csv", *words.split(), *QUICK, "--set", "max_rows=500", "--out", "run"]
    if encoding:
        assert "--encoding" in cli(*words, status=1).err
        words += ["--encoding", encoding]
    assert "95% interval" in cli(*words).out
