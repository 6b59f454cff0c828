"""A search that is killed, interrupted or out of disk goes on from its folder to the unbroken result."""

import json
import os
import random
import shutil
import signal
from collections import Counter

import pytest

import featloom
from featloom import Paused, Settings
from support import processes
from support.model import FakeModel, features_of, is_extraction, iteration_of, rows_of
from support.processes import discover_until, exit_code, started, wait_for
from support.reviews import (
    DELIVERY,
    DETAIL,
    TONE,
    CountingExtractor,
    ScriptedArchitect,
    dud,
    go_on,
    label_of,
    outcome,
    problem,
    quick,
    reviews,
    search,
)
from support.server import LoopbackServer

KILLED = -signal.SIGKILL
SEED = int(os.environ.get("FEATLOOM_KILL_SEED", 0))
RACE = [TONE, *map(dud, range(5))], [DETAIL, DELIVERY, *map(dud, range(5, 9))]


def kills(count, tmp_path, arguments):
    """Give the folder of an unbroken search, then of searches that were killed at moments spread over the whole."""
    tally = tmp_path / "tally"
    assert exit_code(discover_until, None, arguments(tmp_path / "whole"), tally) == 0
    yield tmp_path / "whole"
    step, draws = int(tally.read_text()) / count, random.Random(SEED)
    for part in range(count):
        moment = int((part + draws.random()) * step)
        # Threads can make a run a few moments shorter than the one that was counted.
        while (code := exit_code(discover_until, moment, arguments(tmp_path / f"at-{moment}"), tally)) == 0:
            moment -= 10
        assert code == KILLED
        yield tmp_path / f"at-{moment}"


def carry_on(arguments):
    """From the folder alone, unless the kill came before there was a run in it."""
    if not (arguments["run_dir"] / "run.json").exists():
        return featloom.discover(**arguments)
    plugins = {role: arguments[role] for role in ("architect", "extractor") if not isinstance(arguments[role], str)}
    return featloom.resume(arguments["run_dir"], progress=False, **plugins)


def logged(log):
    calls = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    return [[(text, name) for name in names for text in texts] for texts, names in calls]


def test_the_miner_killed_at_any_moment_reaches_the_unbroken_result(tmp_path):
    def arguments(folder):
        return problem(architect=None, extractor=None, run_dir=folder)

    folders = kills(18, tmp_path, arguments)
    whole = outcome(featloom.load(next(folders)))
    assert whole["features"]
    for folder in folders:
        result = carry_on(arguments(folder))
        assert (outcome(result), result.holdout_looks) == (whole, 1), folder


def test_a_race_killed_at_any_moment_asks_again_for_the_last_call_at_most(tmp_path):
    table, settings = reviews(2200), quick(iterations=100, proposals=6, max_features=2)

    def arguments(folder):
        extractor = CountingExtractor(log=folder.with_suffix(".log"))
        return problem(table, *RACE, settings=settings, extractor=extractor, run_dir=folder)

    folders = kills(14, tmp_path, arguments)
    whole = outcome(featloom.load(next(folders)))
    needed = Counter(label for call in logged(tmp_path / "whole.log") for label in call)
    assert any(entry["dropped"] for entry in whole["tested"])
    for folder in folders:
        before = logged(folder.with_suffix(".log"))
        assert outcome(carry_on(arguments(folder))) == whole, folder
        asked = Counter(label for call in logged(folder.with_suffix(".log")) for label in call)
        assert set(asked - needed) <= set(before[-1] if before else []), folder


def test_a_paid_search_killed_at_any_moment_buys_again_only_what_was_in_flight(tmp_path, monkeypatch):
    batches = [[each.to_json() for each in batch] for batch in ScriptedArchitect().batches]
    model = FakeModel(lambda prompt: batches[iteration_of(prompt) - 1], label_of)
    settings = quick(proposals=2, concurrency=2, pack_rows=100, check_packing=False)

    def arguments(folder):
        return problem(reviews(300), architect="gpt-5.4", extractor="gpt-6-luna", settings=settings, run_dir=folder)

    def bought():
        labels = [len(rows_of(body)) * len(features_of(body)) for body in server.requests if is_extraction(body)]
        requests = len(server.requests)
        server.requests.clear()
        return requests, sum(labels), max(labels)

    with LoopbackServer(model) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        folders = kills(8, tmp_path, arguments)
        whole = featloom.load(next(folders))
        requests, labels, pack = bought()
        for folder in folders:
            result = carry_on(arguments(folder))
            assert outcome(result) == outcome(whole), folder
            in_all = bought()
            assert in_all[0] <= requests + settings.concurrency, folder
            assert in_all[1] <= labels + settings.concurrency * pack, folder


def test_a_reopened_search_killed_at_any_moment_keeps_a_result_and_reaches_the_longer_one(tmp_path, unbroken, longer):
    def arguments(folder):
        return problem(settings=quick(iterations=3), run_dir=shutil.copytree(unbroken.run_dir, folder))

    for folder in kills(5, tmp_path, arguments):
        assert outcome(featloom.load(folder)) in (outcome(unbroken), outcome(longer))
        assert outcome(go_on(folder, settings=Settings(iterations=3))) == outcome(longer), folder


def test_a_kill_loses_no_edit_and_approves_nothing(tmp_path):
    with pytest.raises(Paused):
        search(run_dir=tmp_path / "paused", settings=quick(iterations=1, review=True))
    path = tmp_path / "paused" / "review.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"definitions": [DETAIL.to_json()]}))

    def arguments(folder):
        return problem(settings=None, run_dir=shutil.copytree(tmp_path / "paused", folder))

    for folder in kills(5, tmp_path, arguments):
        asked_already = (folder / "review.json").exists() and (folder / "reviewed-1.json").exists()
        if not asked_already:
            with pytest.raises(Paused) as paused:
                go_on(folder)
            assert (paused.value.review, paused.value.definitions) == ("final", [DETAIL]), folder
        assert go_on(folder).features == [DETAIL]


@pytest.mark.parametrize("most_bytes", [2_000, 20_000, 40_000, 70_000, 120_000])
def test_a_full_disk_leaves_a_folder_that_resumes(tmp_path, most_bytes, unbroken):
    arguments = problem(run_dir=tmp_path / "run")
    assert exit_code(processes.discover_on_a_full_disk, most_bytes, arguments) == 7
    assert outcome(carry_on(arguments)) == outcome(unbroken)


@pytest.mark.parametrize("role", ["architect", "extractor", "critic"])
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_plug_in_that_raises_leaves_a_folder_that_resumes(role, error, tmp_path, unbroken):
    plugins = {"architect": ScriptedArchitect(), "extractor": CountingExtractor(), "critic": featloom.ErrorCritic()}
    method = {"architect": "propose", "extractor": "extract", "critic": "critique"}[role]
    sound, calls = getattr(plugins[role], method), []

    def fails_once(*arguments):
        calls.append(None)
        if len(calls) == 2:
            raise error("out of order")
        return sound(*arguments)

    setattr(plugins[role], method, fails_once)
    with pytest.raises(error, match="out of order") as caught:
        search(**plugins)
    folder = caught.value.__notes__[-1].split("'")[1]
    del caught
    assert outcome(go_on(folder, **plugins)) == outcome(unbroken)
    assert max(Counter(plugins["extractor"].labelled).values()) == 1


def test_a_second_process_is_refused_while_show_still_works(tmp_path, cli, unbroken):
    folder, log = tmp_path / "run", tmp_path / "calls"
    with started(processes.discover, problem(extractor=processes.StuckExtractor(log), run_dir=folder)):
        wait_for(lambda: log.exists() and log.read_text().count("\n") == 2)
        for second in (lambda: go_on(folder), lambda: search(run_dir=folder)):
            with pytest.raises(featloom.InputError, match="Another process"):
                second()
        assert "Another process" in cli("resume", folder, status=1).err
        assert "not finished" in cli("show", folder).out
        assert json.loads(cli("show", folder, "--json").out)["stop_reason"] is None
    assert outcome(go_on(folder)) == outcome(unbroken)


def test_ctrl_c_stops_at_a_hanging_server_keeps_what_was_paid_for_and_prints_the_command(tmp_path, cli):
    reviews(300).to_csv(tmp_path / "reviews.csv", index=False)
    (tmp_path / "mine.json").write_text(json.dumps([TONE.to_json()]))
    folder, errors = tmp_path / "my run", tmp_path / "errors"
    with LoopbackServer(FakeModel(label=label_of)) as server:
        server.faults = [None, None, "hang"]
        words = ["run", "reviews.csv", "--text", "review", "--target", "helpful", "--out", str(folder)]
        words += ["--start-from", "mine.json", "--extractor", "gpt-6-luna", "--extractor-url", server.url]
        words += [f"--set={each}" for each in ("iterations=1", "concurrency=1", "check_packing=0", "report=0")]
        with started(processes.command, words, errors) as process:
            wait_for(lambda: len(server.requests) == 3)
            os.kill(process.pid, signal.SIGINT)
            process.join(30)
            assert process.exitcode == 130
        said = errors.read_text()
        assert said.endswith(f"To go on: featloom resume '{folder}' --extractor-url {server.url}\n")
        assert "Traceback" not in said
        paid = {text for body in server.requests[:2] for text in rows_of(body).values()}
        assert "The text helped" in cli("resume", folder, "--extractor-url", server.url).out
        assert paid and not paid & set(rows_of(server.requests[3]).values())


def test_a_forked_worker_leaves_a_temporary_run_alone():
    assert exit_code(processes.drop_in_a_fork, problem()) == 0
