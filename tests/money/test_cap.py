import numpy as np
import pytest

import featloom
from support.model import is_extraction
from support.paying import ARCHITECT, EXTRACTOR, Servers, bill, command, found, planted
from support.planted import World
from support.reviews import TONE, reviews

UNPRICED = {"architect": "our-architect", "extractor": "our-extractor"}


@pytest.mark.parametrize("cap", [0, 0.001, 0.03, 0.06])
def test_the_cap_is_never_passed_and_the_search_still_finishes(servers, tmp_path, cap):
    result = servers.search(tmp_path, settings={"budget_usd": cap, "iterations": 15, "proposals": 90})
    assert servers.usd <= cap
    assert result.cost.usd == pytest.approx(servers.usd)
    assert result.stop_reason == "budget"
    assert "spending cap" in repr(result)
    if cap >= 0.03:
        assert result.features[0].name == "tone"
        assert result.holdout.verdict == "helped"
    else:
        assert not servers.sent
        assert "before any feature was tested" in repr(result)


@pytest.mark.parametrize("cap", [0, 3000, 90_000])
def test_a_model_without_a_price_is_capped_in_tokens(servers, tmp_path, cap):
    result = servers.search(tmp_path, settings={"budget_tokens": cap, "iterations": 5}, **UNPRICED)
    assert result.cost.unpriced_tokens == servers.totals["input_tokens"] + servers.totals["output_tokens"] <= cap
    assert result.stop_reason == "budget"
    assert bool(result.features) == (cap == 90_000)


def test_no_cap_applies_to_a_model_that_is_declared_free(servers, tmp_path, clean):
    settings = {"budget_usd": 0, "budget_tokens": 0, "free": list(UNPRICED.values())}
    assert found(servers.search(tmp_path, settings=settings, **UNPRICED)) == found(clean[0])


def test_a_search_that_could_buy_nothing_resumes_as_if_it_had_begun_with_the_larger_cap(servers, tmp_path, clean):
    servers.search(tmp_path, settings={"budget_usd": 0})
    result = featloom.resume(tmp_path, settings=servers.settings(budget_usd=10), progress=False)
    assert found(result) == found(clean[0])
    assert result.stop_reason == "iteration_limit"


def test_a_larger_cap_lifts_what_a_small_one_cut_down(servers, tmp_path):
    small = servers.search(tmp_path, settings={"budget_usd": 0.04, "proposals": 20})
    assert [step["proposed"] < 20 for step in small.history] == [True]
    spent = servers.usd
    assert found(featloom.resume(tmp_path, settings=servers.settings(), progress=False)) == found(small)
    assert servers.usd == spent

    large = featloom.resume(tmp_path, settings=servers.settings(budget_usd=1), progress=False)
    assert large.history[1]["proposed"] == 20
    assert large.holdout.gain > small.holdout.gain
    assert large.cost.usd == pytest.approx(servers.usd)


def test_a_cap_makes_a_search_race_that_would_not_otherwise(servers, tmp_path):
    settings = {"budget_usd": 0.08, "iterations": 2, "proposals": 20, "free": [ARCHITECT]}
    result = servers.search(tmp_path, reviews(3000), settings)
    assert bill(servers.extractor.totals, EXTRACTOR) <= 0.08
    assert any(entry["dropped"] for entry in result.findings.tested)
    assert [each.name for each in result.features] == ["tone", "detail"]
    assert result.stop_reason == "iteration_limit"


def test_an_architect_that_cannot_finish_its_reply_within_the_cap_is_a_budget_stop(servers, tmp_path):
    servers.architect.model.answer = lambda body: "Let me think. " * 5000
    result = servers.search(tmp_path, settings={"budget_usd": 0.05})
    assert result.stop_reason == "budget"
    assert 0 < servers.usd <= 0.05


def test_lost_replies_count_against_the_cap(servers, tmp_path):
    losses = iter(range(10**6))
    servers.extractor.fault = lambda body: "drop" if next(losses) % 3 == 0 else None
    result = servers.search(tmp_path, settings={"budget_usd": 0.04, "iterations": 5})
    assert result.cost.usd < servers.usd <= 0.04
    assert "replies were lost" in repr(result)


def test_a_holdout_is_never_scored_on_labels_that_money_could_not_buy(servers, tmp_path):
    with pytest.raises(featloom.Paused):
        servers.search(tmp_path, settings={"iterations": 1, "review": True})
    with pytest.raises(featloom.Paused):
        featloom.resume(tmp_path, settings=servers.settings(), review=True, progress=False)
    stopped = featloom.resume(tmp_path, settings=servers.settings(budget_usd=0), review=True, progress=False)
    assert (stopped.features, stopped.stop_reason, stopped.holdout.gain) == ([], "budget", 0)
    assert "added nothing" not in repr(stopped)

    spent = servers.usd
    result = featloom.resume(tmp_path, settings=servers.settings(budget_usd=1, review=False), progress=False)
    assert result.features[0].name == "tone"
    assert (result.final.holdout_labels >= 0).all()
    assert servers.usd < 1.2 * spent


def test_a_bill_far_above_the_estimate_shrinks_the_final_sample_but_leaves_no_gap(servers, tmp_path):
    table, holdout = reviews(), reviews(1500, seed=1)
    holdout["review"] += " And so on." * 150
    settings = {"iterations": 1, "budget_usd": 0.06}
    result = servers.search(tmp_path, table, settings, holdout=holdout)
    assert servers.usd <= 0.06
    assert result.stop_reason == "budget"
    assert 200 <= result.holdout.rows < 1500
    assert (result.final.holdout_labels >= 0).all()
    assert result.holdout.verdict == "helped"


def test_a_first_iteration_that_outruns_its_estimate_is_judged_on_the_rows_that_it_reached(servers, tmp_path):
    fake = servers.model
    servers.extractor.model.answer = lambda body: fake(body) + " ok" * 1000
    result = servers.search(tmp_path, reviews(2000), {"budget_usd": 0.036})
    assert servers.usd <= 0.036
    assert (result.features[0].name, result.stop_reason) == ("tone", "budget")
    assert 400 <= result.findings.tested[0]["rows"] < 1600


def test_an_iteration_is_not_begun_if_the_earlier_bills_show_that_it_cannot_end(servers, tmp_path, monkeypatch):
    monkeypatch.setattr("support.completions.tokens", len)
    result = servers.search(tmp_path, settings={"budget_usd": 0.017, "free": [ARCHITECT]})
    assert (len(result.history), result.stop_reason) == (1, "budget")
    assert {entry.iteration for entry in result.cost.entries if entry.usd} == {1}


def test_a_capped_sample_gives_an_unbiased_model_and_a_larger_cap_labels_the_rest(tmp_path):
    world = World(12_000, 3, strength=2, factors=1, views=1)
    table = world.table()
    # A rare class is what the race's sample favours most.
    table["y"] = (world.raw + np.random.default_rng(0).logistic(size=len(table)) > 3).astype(int)
    with Servers(planted(world, 3), record=False) as servers:
        settings = {"iterations": 1, "proposals": 3, "budget_usd": 0.035}
        result = servers.search(tmp_path, table, settings, text="text", target="y")
        final, rows = result.final, result.run.rows
        assert servers.usd <= 0.035
        assert len(final.search) < len(rows.search) / 2.5
        assert "sample of the rows" in repr(result)
        assert rows.data.y[final.search].mean() > 1.5 * table["y"].mean()
        assert result.findings.shares[result.features[0].name][:4] == pytest.approx([0.25] * 4, abs=0.05)
        assert result.predict_proba(table[:3000])[:, 1].mean() == pytest.approx(table["y"].mean(), abs=0.025)
        assert result.holdout.verdict == "helped"
        assert (
            featloom.load(tmp_path).predict(table.iloc[final.holdout]) == result.predict(table.iloc[final.holdout])
        ).all()

        whole = featloom.resume(tmp_path, settings=servers.settings(budget_usd=1), progress=False)
    assert (len(whole.final.search), whole.holdout.rows) == (9600, 2400)
    assert result.holdout.low < whole.holdout.gain < result.holdout.high


def test_the_estimate_is_within_a_quarter_of_the_bill_for_each_role(servers, tmp_path):
    settings = {"iterations": 3, "proposals": 12, "check_packing": True}
    estimate = featloom.estimate(**servers.problem(tmp_path, settings=settings))
    free_labels = featloom.estimate(**servers.problem(tmp_path, settings=settings | {"free": [EXTRACTOR]}))
    assert not servers.sent
    result = servers.search(tmp_path, settings=settings)
    for name in ("requests", "input_tokens", "output_tokens"):
        assert getattr(estimate, name) == pytest.approx(servers.totals[name], rel=0.25)
    assert estimate.usd == pytest.approx(servers.usd, rel=0.25)
    assert free_labels.usd == pytest.approx(
        sum(entry.usd for entry in result.cost.entries if entry.model == ARCHITECT), rel=0.25
    )
    assert {(entry.model, entry.iteration) for entry in result.cost.entries} == {
        (model, iteration) for model in (ARCHITECT, EXTRACTOR) for iteration in (1, 2, 3)
    }


def test_the_miner_s_definitions_are_estimated_at_nothing(servers, tmp_path):
    problem = servers.problem(tmp_path, architect=None, start_from=[TONE], settings={"proposals": 90})
    estimate = featloom.estimate(**problem)
    result = featloom.discover(**problem)
    assert all(map(is_extraction, servers.extractor.requests))
    assert 0 < result.findings.labelling.bought <= estimate.labels <= 700
    assert result.history[0]["proposed"] > 1


def test_a_paid_run_prints_the_command_s_estimate_first_and_then_what_it_has_spent(servers, run_command, capsys):
    models = ["--architect", ARCHITECT, "--architect-url", servers.architect.url, "--extractor", EXTRACTOR]
    models += ["--extractor-url", servers.extractor.url]
    status, estimate, _ = command(capsys, "estimate", *run_command[1:6], *run_command[8:], *models)
    assert (status, servers.sent) == (0, b"")
    for words in (
        "requests",
        "tokens in",
        "to search",
        "to finish",
        "affords 2 of 2 iterations",
        servers.extractor.url,
    ):
        assert words in estimate

    status, summary, progress = command(capsys, *run_command, *models)
    assert status == 0
    assert progress.index(estimate) < progress.index("Iteration 1/2")
    assert progress.splitlines()[-1].endswith(" spent")
    assert f"Cost: ${servers.usd:.4f} for {servers.totals['requests']} requests" in summary
    assert not any(map(is_extraction, servers.architect.requests))
    assert all(map(is_extraction, servers.extractor.requests))
