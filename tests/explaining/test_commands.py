import json

import pytest

import featloom
from featloom.interface.cli.main import main
from support.reviews import quick, reviews


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    reviews().to_csv(folder / "rows.csv", index=False)
    settings = quick(iterations=1)
    featloom.discover(
        folder / "rows.csv", "review", "helpful", run_dir=folder / "run", settings=settings, progress=False
    )
    return folder


@pytest.fixture
def command(home, monkeypatch, capsys):
    monkeypatch.chdir(home)

    def call(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return call


def test_explain_ranks_the_inputs_with_or_without_a_file(command):
    assert "The text's share is" in command("explain run")
    ranked = json.loads(command("explain run rows.csv --json"))
    expected = featloom.load("run").explain("rows.csv").importances()
    assert {each["name"]: each["importance"] for each in ranked["importances"]} == expected["importance"].to_dict()


def test_explain_puts_the_rows_that_are_asked_for_into_words(command):
    assert f"price = {reviews()['price'][2]}, " in command("explain run rows.csv --row 3")
    trails = json.loads(command("explain run rows.csv --row 500 --row 1 --json"))["rows"]
    assert [trail["total"] for trail in trails] == pytest.approx(featloom.load("run").raw("rows.csv")[[499, 0], 0])


def test_a_bundle_explains_a_file_and_has_no_report(command):
    featloom.load("run").distill().export("model.featloom")
    assert "Chance that helpful is 1" in command("explain model.featloom rows.csv --row 1")
    assert "Name a file" in command("explain model.featloom", 1)
    assert "is a bundle" in command("report model.featloom", 1)


def test_report_writes_over_nothing_unasked(command, home):
    assert command("report run --by category --out page.html") == "page.html\n"
    assert "By category" in (home / "page.html").read_text("utf-8")
    assert "--overwrite" in command("report run --out page.html", 1)


def test_compare_prints_the_table_and_keeps_a_combination(command):
    assert "features+tfidf" in command("compare run --views tfidf -q")
    assert json.loads(command("compare run --keep tfidf --json"))["kept"] == "tfidf"
    assert featloom.load("run").kept.parts == ("tfidf",)


def test_ablate_says_that_the_miner_reads_no_feedback(command):
    settings = "--iterations 1 --set folds=2 --set n_jobs=1 --set report=false"
    printed = command(f"ablate rows.csv --text review --target helpful --out arms -q {settings}")
    assert printed.count("never") == 2
    assert "The Miner reads no feedback" in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain run --row 1", "Name the file"),
        ("explain run rows.csv --row 501", "its last is 500"),
        ("explain run rows.csv --row 1 --class yes", "three classes or more"),
        ("report run --by colour", "no column 'colour'"),
        ("report run --out nowhere/page.html", "no folder nowhere"),
        ("compare run --keep bert", "no view 'bert'"),
        ("compare nowhere", "not a run folder"),
    ],
)
def test_a_mistake_ends_with_one_plain_message(command, line, message):
    assert message in command(line, 1)
