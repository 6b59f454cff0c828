import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from langchain_openai import AzureChatOpenAI, ChatOpenAI

import featloom
from featloom import Settings
from featloom.tools.errors import BudgetReached, EndpointError
from support.model import features_of, is_extraction, rows_of
from support.paying import ARCHITECT, EXTRACTOR, answer_files, command, found, repeats
from support.reviews import label_of, quick, reviews
from support.server import at_random

NEW = reviews(60, seed=9)


def printed_command(printed):
    return shlex.split(printed.rpartition(": featloom ")[2])


def test_a_search_with_named_models_finds_the_planted_features(clean):
    result, servers = clean
    assert [each.name for each in result.features] == ["tone", "detail"]
    assert result.holdout.verdict == "helped"
    assert result.cost.usd == pytest.approx(servers.billed)
    assert result.findings.labelling.answered_by == [EXTRACTOR]


def test_chat_model_objects_find_the_same_and_azure_s_filter_costs_one_row(servers, tmp_path, clean):
    table = reviews()
    architect = ChatOpenAI(model=ARCHITECT, base_url=servers.architect.url, api_key="key")
    extractor = AzureChatOpenAI(
        azure_endpoint=servers.extractor.origin,
        azure_deployment="labels",
        model=EXTRACTOR,
        api_version="1",
        api_key="key",
    )
    result = servers.search(tmp_path, table, architect=architect, extractor=extractor)
    assert found(result) == found(clean[0])
    assert result.cost.usd == pytest.approx(servers.usd, rel=0.05)

    servers.extractor.fault = lambda body: "content_filter" if NEW["review"][7] in rows_of(body).values() else None
    assert np.flatnonzero(result.transform(NEW).isna().any(axis=1)).tolist() == [7]
    loaded = featloom.load(tmp_path)
    assert (loaded.predict(table) == result.predict(table)).all()
    with pytest.raises(featloom.InputError, match="extractor="):
        loaded.predict(reviews(10, seed=10))


def test_known_text_is_free_and_each_call_on_new_text_has_a_cap_of_its_own(clean):
    result, servers = clean
    before = servers.totals["requests"]
    assert (featloom.load(result.run_dir).predict(reviews()) == result.predict(reviews())).all()
    assert servers.totals["requests"] == before

    cap = result.cost.usd / 8
    loaded, start = featloom.load(result.run_dir, settings=servers.settings(budget_usd=cap)), servers.usd
    for seed in range(20, 25):
        rows = reviews(150, seed)
        assert loaded.transform(rows)["tone"].tolist() == [
            label_of(text, "tone", result.features[0].values) for text in rows["review"]
        ]
    assert servers.usd - start > cap
    start = servers.usd
    with pytest.raises(BudgetReached, match="budget_usd"):
        loaded.predict(reviews(3000, seed=30))
    assert servers.usd - start <= cap
    assert featloom.load(result.run_dir).cost == result.cost


def test_files_answer_both_roles_and_predicting_never_goes_live_unasked(servers, default_server, tmp_path, clean):
    settings = {"transport": "files", "architect_transport": "files"}
    while True:
        try:
            result = servers.search(tmp_path, settings=settings)
            break
        except featloom.Paused:
            answer_files(tmp_path, servers.extractor)
    assert found(result) == found(clean[0])
    assert servers.totals["requests"] == clean[1].counted["requests"]

    for predictor in (result, featloom.load(tmp_path, settings=servers.settings())):
        with pytest.raises(featloom.Paused, match=r"answers\.jsonl(?s:.*)repeat this call"):
            predictor.predict(NEW)
    answer_files(tmp_path, servers.extractor)
    predictions = result.predict(NEW)
    assert not servers.sent
    assert not default_server.raw
    assert not repeats(servers.extractor.requests)
    assert (predictions == clean[0].predict(NEW)).all()

    featloom.load(tmp_path, settings=servers.settings(transport="live")).predict(reviews(5, seed=11))
    assert servers.sent


def test_batches_carry_both_roles_through_the_printed_command(servers, run_command, capsys, clean):
    server, words = servers.extractor, ["--architect", ARCHITECT, "--extractor", EXTRACTOR, "--transport", "batch"]
    words += ["--set", "architect_transport=batch", "--architect-url", server.url, "--extractor-url", server.url]
    server.batches.hold = True
    status, _, printed = command(capsys, *run_command, *words)
    assert command(capsys, *printed_command(printed))[0] == status == 3
    assert len(server.batches.created) == 1

    server.batches.hold = False
    process = subprocess.run(
        [sys.executable, "-m", "featloom", *printed_command(printed)], capture_output=True, text=True
    )
    status, printed = process.returncode, process.stderr
    assert len(server.batches.created) == 2
    while status == 3:
        status, _, printed = command(capsys, *printed_command(printed))
    assert status == 0
    result = featloom.load(run_command[7], settings=Settings(extractor_url=server.url))
    assert found(result) == found(clean[0])
    assert not repeats(server.requests)
    assert result.cost.usd == pytest.approx(clean[0].cost.usd / 2, rel=0.02)

    batches = len(server.batches.created)
    assert (result.predict(NEW) == clean[0].predict(NEW)).all()
    assert len(server.batches.created) == batches
    patient = featloom.load(run_command[7], settings=Settings(extractor_url=server.url, transport="batch"))
    with pytest.raises(featloom.Paused):
        patient.predict(reviews(5, seed=11))
    assert len(patient.predict(reviews(5, seed=11))) == 5


def test_a_wrong_key_stops_at_once_and_the_printed_command_goes_on(
    servers, default_server, run_command, capsys, monkeypatch
):
    server = servers.extractor
    server.key = "right-key"
    monkeypatch.setenv("FEATLOOM_ARCHITECT_API_KEY", "wrong-key")
    status, _, printed = command(capsys, *run_command, "--architect", EXTRACTOR, "--architect-url", server.url)
    assert (status, len(server.raw)) == (1, 1)
    assert "rejected the API key" in printed
    assert "wrong-key" not in printed

    monkeypatch.setenv("FEATLOOM_ARCHITECT_API_KEY", "right-key")
    status, summary, _ = command(capsys, *printed_command(printed), "--json")
    assert status == 0
    assert [each["name"] for each in json.loads(summary)["features"]] == ["tone", "detail"]
    assert not default_server.raw


def test_a_stored_address_is_not_contacted_and_text_does_not_stray(servers, default_server, tmp_path):
    servers.extractor.faults = ["quota"]
    with pytest.raises(EndpointError, match="quota") as stop:
        servers.search(tmp_path)
    sent = servers.sent
    names = {"architect": ARCHITECT, "extractor": EXTRACTOR}
    for again in (
        lambda: featloom.resume(tmp_path, progress=False),
        lambda: featloom.resume(tmp_path, progress=False, **names),
        lambda: featloom.resume(tmp_path, settings=Settings(architect_url=servers.architect.url), progress=False),
        lambda: featloom.discover(reviews(), "review", "helpful", run_dir=tmp_path, progress=False, **names),
    ):
        with pytest.raises(featloom.InputError, match="-url"):
            again()
    assert servers.sent == sent

    assert eval(stop.value.__notes__[-1].partition(": ")[2]).features
    sent = servers.sent
    for loaded in (featloom.load(tmp_path), featloom.load(tmp_path, extractor=EXTRACTOR)):
        with pytest.raises(featloom.InputError, match="--extractor-url"):
            loaded.predict(NEW)
    assert servers.sent == sent
    assert not default_server.raw


def test_labels_of_two_models_are_not_mixed(servers, tmp_path, clean):
    model = servers.extractor.model
    model.answers_as = "luna-march"
    servers.search(tmp_path, settings={"iterations": 1})
    model.answers_as = "luna-june"
    with pytest.raises(EndpointError, match="luna-march, but luna-june"):
        featloom.resume(tmp_path, settings=servers.settings(iterations=2), progress=False)
    model.answers_as = "luna-march"
    result = featloom.resume(tmp_path, settings=servers.settings(), progress=False)
    assert found(result) == found(clean[0])
    assert result.findings.labelling.answered_by == ["luna-march"]


def test_an_extractor_with_other_settings_labels_the_pool_again_instead_of_leaving_it_empty(servers, tmp_path):
    first = servers.search(tmp_path, settings={"iterations": 1})
    warmer = ChatOpenAI(model=EXTRACTOR, base_url=servers.extractor.url, api_key="key", top_p=0.5)
    result = featloom.resume(tmp_path, settings=servers.settings(max_features=2), extractor=warmer, progress=False)
    assert found(result) == found(first)


def test_a_fifth_of_the_requests_failing_changes_nothing(servers, tmp_path, clean):
    servers.architect.faults = ["error", "drop"]
    servers.extractor.fault = at_random(0.2, ("error", "drop", "rate_limit", "cut_off", "malformed"))
    result = servers.search(tmp_path)
    assert found(result) == found(clean[0])
    assert result.findings.labelling.failed == 0


def test_another_run_s_labels_are_not_bought_again(servers, tmp_path, clean):
    result = servers.search(tmp_path, cache=clean[0].run_dir)
    assert found(result) == found(clean[0])
    assert not servers.extractor.raw


def test_the_paper_s_protocol_asks_for_one_label_and_its_confidence_at_a_time(servers, tmp_path):
    settings = Settings.paper(
        **quick(iterations=1, proposals=2, max_features=1, **servers.urls).model_dump(exclude_unset=True)
    )
    problem = servers.problem(tmp_path, reviews(200)) | {"settings": settings}
    result = featloom.discover(**problem)
    assert result.features[0].name == "tone"
    assert {(len(rows_of(body)), len(features_of(body))) for body in servers.extractor.requests} == {(1, 1)}
    assert all(b"confidence" in body for body in servers.extractor.raw)
    assert featloom.estimate(**problem).usd == pytest.approx(servers.usd, rel=0.25)


def test_a_model_that_packing_confuses_gets_smaller_packs_and_kappa_and_cuts_are_reported(servers, tmp_path):
    fake, table = servers.model, reviews(300)
    table.loc[:29, "review"] += " And so on." * 30

    def answer(body):
        codes = fake.codes(body)
        shifted = np.roll(list(codes.values()), int(len(codes) > 10)).tolist()
        return json.dumps(dict(zip(codes, shifted, strict=True)))

    servers.extractor.model.answer = answer
    result = servers.search(tmp_path, table, {"iterations": 1, "check_packing": True, "max_text_chars": 300})
    assert all(map(is_extraction, servers.extractor.requests))
    assert result.findings.labelling.pack[0] == 10
    assert result.findings.labelling.self_agreement["tone"] == 1
    assert "Kappa" in repr(result)
    assert "10.0% of the texts were too long" in repr(result)
