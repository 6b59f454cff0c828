import html
import re

import matplotlib
import numpy as np
import pytest

import featloom
from featloom import FeatureDefinition, InputError, Settings
from featloom.interface.report import page
from featloom.interface.report.breakdown import breakdown
from featloom.interface.report.cards import cards
from featloom.interface.report.privacy import Disclosure
from support import browser
from support.model import FakeModel, Replay
from support.reviews import DETAIL, TONE, WORDS, dud, quick, reviews, search
from support.server import LoopbackServer

MARKUP = '</style></svg></pre><script>window.hit=1</script><img src=x onerror="window.hit=1">{{ 7*7 }}'
PRICE = "价格 $\\frac{ $ <b>मूल्य</b>"


def words_of(report):
    """What a reader sees, with the styles and scripts left out."""
    text = re.sub(r"<(style|script)\b.*?</\1>|</?(wbr|mark)>", "", report.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", text)).split())


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """A run with markup in its texts, definitions, column names and cells, and a column that `tone` stands in for."""
    frame = reviews().rename(columns={"price": PRICE, "helpful": "<i>helpful</i>"})
    frame["review"] = MARKUP + " Write to ann.lee@example.com. " + frame["review"]
    frame["category"] += "<img src=y>"
    frame["team"] = np.where(frame["review"].str.contains("awful|dreadful"), "night", "day")
    tone = FeatureDefinition(name="语气", values=TONE.values, description=MARKUP)
    odd = FeatureDefinition(name="odd", values=["<u>a</u>", "$b$", "c"], description=MARKUP + "!")
    folder = tmp_path_factory.mktemp("marked") / "run"
    proposals = [tone, DETAIL, odd, dud(1), {"name": "<script>window.hit=1</script>"}]
    named = {"target": "<i>helpful</i>", "ignore": "team", "goal": MARKUP}
    result = search(frame, proposals, run_dir=folder, settings=quick(iterations=1), **named)
    return result, result.report(by=["team", "category", PRICE])


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined") / "run"
    settings = quick(iterations=1, report=True)
    return featloom.discover(reviews(700), "review", "helpful", run_dir=folder, settings=settings, progress=False)


@pytest.fixture(scope="module")
def chromium():
    if not browser.is_installed():
        pytest.skip("chromium and chromedriver are not on PATH")
    with browser.open_browser() as opened:
        yield opened


def test_a_run_ends_with_its_report_which_answers_the_four_questions_first(mined):
    words, holdout = words_of(mined.run_dir / "report.html"), mined.holdout
    opening = words[: words.index("How the search went")]
    for expected in (
        "The text helped.",
        f"{holdout.gain:+.4f}",
        f"{holdout.low:+.4f} and {holdout.high:+.4f}",
        "$0.00",
    ):
        assert expected in opening
    assert all(entry["definition"]["name"] in words for entry in mined.findings.tested)
    assert mined.history[0]["feedback"].splitlines()[0] in words
    assert (
        max(mined.features[0].rule.phrases.items(), key=lambda each: each[1])[0] in words[words.index("Adds points") :]
    )


def test_a_lost_report_is_written_again_and_a_failure_to_write_it_keeps_the_result(mined, monkeypatch, capsys):
    report = mined.run_dir / "report.html"
    before = report.read_bytes()
    report.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(page, "report_html", lambda *_: 1 / 0)
        assert featloom.resume(mined.run_dir, progress=False).features == mined.features
    assert "report could not be written" in capsys.readouterr().err
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        featloom.resume(mined.run_dir, progress=False)
        assert matplotlib.rcParams["font.size"] == 30
    assert report.read_bytes() == before


def test_every_kind_of_run_has_a_report_and_a_notebook_summary(kinds, kind, tmp_path):
    result, frame = kinds(kind)
    words = words_of(result.report(tmp_path / "report.html", by=frame.columns[1]))
    assert f"{result.holdout.metric} {result.holdout.baseline:.4f}" in words
    assert ("Three predictions" in words) == (kind != "nothing_at_all")
    assert ("The features that added most" in words) == bool(result.features)
    assert not re.search(r"\b(nan|None|inf)\b", words)
    assert f"{result.holdout.score:.4f}" in result._repr_html_()


def test_a_card_gives_each_values_share_outcome_and_a_text_from_outside_the_holdout(result, table):
    card = cards(result, Disclosure.of(result.run, result.findings))[0]
    searched = table[~result.run.rows.held_out]
    for row in card.rows:
        having = searched[searched["review"].str.contains("|".join(WORDS[row.value]))]
        assert row.share == pytest.approx(len(having) / len(searched))
        assert row.outcome.size == pytest.approx(having["helpful"].mean())
        assert "".join(row.example) in set(having["review"])
    assert [row.value for row in card.extremes] == ["happy", "angry"]


def test_the_strongest_cross_is_the_planted_one(tmp_path):
    frame = reviews(900, target="votes")
    frame["votes"] += 15 * (frame["category"] == "toys") * frame["review"].str.contains("measured|compared")
    result = search(frame, [TONE, DETAIL], target="votes", settings=quick(iterations=1))
    assert re.search(r"(\w+) × (\w+)", words_of(result.report(tmp_path / "r.html"))).groups() == ("detail", "category")


def test_a_feature_that_stands_in_for_a_group_shows(marked_up):
    result, report = marked_up
    assert re.findall(r"(\S+) may stand in for (\w+)", words_of(report)) == [("语气", "team")]
    by_team = breakdown(result, Disclosure.of(result.run, result.findings), "Team")
    assert [link.strength for link in by_team.links] == pytest.approx([1, 0], abs=0.1)
    assert sum(part.rows for part in by_team.slices) == result.holdout.rows
    assert result.holdout_looks == 4
    with pytest.raises(InputError, match="no column 'tema'"):
        result.report(by="tema")
    with pytest.raises(InputError, match="is the text"):
        result.report(by="review")


def test_personal_details_are_masked(marked_up):
    words = words_of(marked_up[1])
    assert "Write to [email]." in words
    assert "ann.lee" not in words


def test_with_share_text_off_no_word_of_a_text_is_in_the_report(mined, tmp_path):
    planted = re.compile("|".join(word for pair in WORDS.values() for word in pair))
    assert planted.search((mined.run_dir / "report.html").read_text("utf-8"))
    private = featloom.load(mined.run_dir, settings=Settings(share_text=False))
    report = private.report(tmp_path / "report.html", by="category").read_text("utf-8")
    assert "phrase_list_1" in report
    assert not planted.search(report + private._repr_html_())
    assert "parcel" not in report


def test_a_users_masker_covers_mined_phrases_and_without_it_no_text_is_shown(tmp_path):
    def masker(text):
        return re.sub("Wonderful|Superb", "[name]", text)

    arguments = {"run_dir": tmp_path / "run", "settings": quick(iterations=1), "masker": masker, "progress": False}
    frame = reviews(500).replace({"review": {"wonderful": "Wonderful", "superb": "Superb"}}, regex=True)
    result = featloom.discover(frame, "review", "helpful", **arguments)
    masked, without = (words_of(each.report()) for each in (result, featloom.load(result.run_dir)))
    assert "is [name]" in masked
    assert not re.search("wonderful|superb", masked + without, re.IGNORECASE)
    assert "masker was not passed again" in without
    assert "parcel" not in without


def test_a_report_is_not_written_over_a_file_of_another_kind(result):
    with pytest.raises(InputError, match=r"must end in \.html"):
        result.report(result.run_dir / "run.json")


@pytest.mark.parametrize("width", [1280, 360])
def test_markup_stays_text_and_the_page_fits_the_window_without_a_network(marked_up, chromium, width):
    chromium.open(marked_up[1], width)
    assert chromium.complaints() == []
    assert chromium.value("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert chromium.value("performance.getEntriesByType('resource')") == []
    assert chromium.value("document.querySelector('.feature p').textContent") == MARKUP
    assert chromium.value("document.querySelector('blockquote span').textContent").startswith(MARKUP)
    assert PRICE in chromium.value("[...document.querySelectorAll('svg text')].map(each => each.textContent)")
    assert chromium.value("document.documentElement.scrollWidth") == width


def test_the_table_of_definitions_can_be_searched(marked_up, chromium):
    names = "[...document.querySelectorAll('#tested tbody tr:not([hidden]) summary')].map(each => each.textContent)"
    chromium.open(marked_up[1], 1280)
    assert len(chromium.value(names)) == 4
    chromium.type("#search", "IDLE question")
    assert chromium.value(names) == ["dud_1"]
    assert chromium.value("document.getElementById('found').textContent") == "1 of 5"


def test_the_notebook_summary_escapes_markup(marked_up):
    summary = marked_up[0]._repr_html_()
    assert "&lt;script&gt;" in summary
    assert not re.search("<script|<img", summary)


def test_a_paid_run_reports_its_cost_and_how_reliably_it_was_labelled(data_dir, tmp_path, monkeypatch):
    replay = Replay(data_dir, "amazon")
    with LoopbackServer(FakeModel(replay.propose, replay.label)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        settings = quick(iterations=1, proposals=5, check_packing=False, report=True)
        models = {"architect": "gpt-5.4", "extractor": "gpt-6-luna", "progress": False}
        result = featloom.discover(
            replay.table.head(900), "review", "helpful", run_dir=tmp_path, settings=settings, **models
        )
    words = words_of(tmp_path / "report.html")
    assert f"What did it cost? ${result.cost.usd:.4f}" in words
    assert "Dollars spent" in words
    assert "two passes agree with a kappa of 1.00" in words
    assert result.features[0].description in words
