import os
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import featloom
from featloom import BudgetReached, InputError, Paused, Settings
from featloom.interface import supply
from support.model import rows_of
from support.reviews import DETAIL, TONE, reviews

pytestmark = pytest.mark.usefixtures("small_chunks")


@pytest.fixture
def new():
    table = reviews(400, seed=1)
    table.to_csv("new.csv", index=False)
    return table


def apply(source, out="out.csv", progress=False, **settings):
    return featloom.apply(source, "new.csv", out, settings=Settings(n_jobs=1, **settings), progress=progress)


def sent(server):
    return Counter(text for body in server.requests for text in rows_of(body).values())


def is_labelled(table, out="out.csv"):
    return (pd.read_csv(out)["tone"] == "happy").equals(table["review"].str.contains("wonderful|superb"))


def test_it_estimates_first_buys_each_new_text_once_and_tells_the_cost(paid, server, capsys):
    table = pd.concat([reviews(300, seed=1), reviews(), reviews(300, seed=1)], ignore_index=True)
    table.to_csv("new.csv", index=False)
    applied = apply(paid, progress=True)
    assert sent(server) == Counter(set(table["review"]) - set(reviews()["review"]))
    assert is_labelled(table)
    estimate = capsys.readouterr().err
    assert f"Estimate for labeller: {len(sent(server))} new texts" in estimate
    assert float(estimate.split("about $")[1].split(". ")[0]) == pytest.approx(applied.cost.usd, rel=0.35)
    assert f"on {len(server.requests)} requests" in str(applied)
    assert apply(paid, "again.csv").cost.requests == 0


def test_one_cap_covers_all_chunks_and_all_tries_and_nothing_is_bought_twice(paid, server, new):
    for _ in range(3):
        with pytest.raises(BudgetReached, match="larger cap"):
            apply(paid, budget_usd=0.03)
    assert 100 <= len(sent(server)) < 390
    assert not Path("out.csv").exists()
    applied = apply(paid, budget_usd=1)
    assert applied.cost.requests == len(server.requests)
    assert set(sent(server).values()) == {1}
    assert is_labelled(new)


def test_a_fault_in_a_late_row_is_found_before_anything_is_paid(paid, server, new):
    new.assign(price=[*new["price"][:300], *new["review"][300:]]).to_csv("new.csv", index=False)
    with pytest.raises(InputError, match="held numbers"):
        apply(paid)
    assert not server.requests


def test_all_chunks_wait_in_one_batch(paid, server, new, command, capsys):
    server.batches.hold = True
    for _ in range(2):
        assert command(paid, "--transport", "batch") == 3
    assert "To go on, repeat this" in capsys.readouterr().err
    server.batches.hold = False
    assert command(paid, "--transport", "batch") == 0
    assert len(server.batches.created) == 1
    assert "Spent $" in capsys.readouterr().out
    assert is_labelled(new)


def test_bare_definitions_can_be_answered_through_files(server, new):
    def call():
        settings = Settings(transport="files", n_jobs=1)
        return featloom.apply([TONE], "new.csv", "out.csv", text="review", extractor="labeller", settings=settings)

    with pytest.raises(Paused, match="Answer the"):
        call()
    [requests] = Path(".featloom").rglob("*.jsonl")
    server.answer_file(requests, requests.with_suffix(".answers.jsonl"))
    assert call().columns == ["tone"]
    assert is_labelled(new)


def test_refused_rows_are_counted_and_left_empty(paid, server, new):
    refused = new["review"][7]
    server.fault = lambda body: "refusal" if refused in rows_of(body).values() else None
    applied = apply(paid)
    assert applied.warnings == ["2 labels failed and count as missing."]
    assert pd.read_csv("out.csv")["tone"].isna().tolist() == (new["review"] == refused).tolist()


def test_known_texts_need_no_server_and_new_ones_go_to_none_that_only_the_folder_names(paid, new, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(InputError, match="--extractor-url"):
        apply(paid)
    reviews().to_csv("new.csv", index=False)
    apply(paid)
    assert is_labelled(reviews())


def test_a_folder_that_can_only_be_read_is_left_alone_and_still_pays_once(paid, server, monkeypatch):
    table = pd.concat([reviews(), reviews(50, seed=1)], ignore_index=True)
    table.to_csv("new.csv", index=False)
    before, access = {path: path.stat().st_mtime_ns for path in [paid, *paid.rglob("*")]}, os.access
    # File modes do not bind root, whom tests often run as.
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(paid) and access(path, mode))
    apply(paid)
    apply(paid, "again.csv")
    assert is_labelled(table)
    assert sent(server) == Counter(set(table["review"]) - set(reviews()["review"]))
    assert before == {path: path.stat().st_mtime_ns for path in [paid, *paid.rglob("*")]}


def test_label_keeps_what_it_bought_though_no_cache_is_named(server, new, priced):
    def call(cap):
        settings = priced.changed(budget_usd=cap)
        return featloom.label(
            new, [TONE, DETAIL], text="review", extractor="labeller", settings=settings, progress=False
        )

    with pytest.raises(BudgetReached):
        call(0.02)
    assert server.requests
    assert call(1).notna().all().all()
    assert sent(server) == Counter(set(new["review"]))


def test_many_new_texts_are_counted_closely_from_a_sample(paid):
    texts = [f"text {number}" for number in range(15_000)]
    lack = supply.Supply(featloom.load(paid).run, [TONE], "counting").survey([texts[:10_000], texts[5000:]])
    assert len(lack.sample) == supply.SAMPLED_TEXTS
    assert lack.texts == pytest.approx(15_000, rel=0.05)
