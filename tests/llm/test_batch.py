import contextlib
import itertools

import pytest

from featloom.memory.ledger import Ledger
from featloom.memory.queue import Queue
from featloom.tools.errors import EndpointError, Waiting
from featloom.tools.llm import jobs
from featloom.tools.llm.batch import BatchCarrier
from support.sending import answered, failures, numbered, on_row, until
from support.server import Failure, at_random

WAITING = {"transport": "batch", "batch_wait": 60}


def sizes(server):
    return [batch["request_counts"]["total"] for batch in server.batches.created]


def test_a_batch_costs_half_and_its_input_is_removed_from_the_server(server, start, tmp_path):
    live, live_ledger = start(folder=tmp_path / "live")
    list(live.send(numbered(5)))
    transport, ledger = start(**WAITING)
    assert answered(transport.send(numbered(5))) == list(range(5))
    assert ledger.cost().usd == pytest.approx(live_ledger.cost().usd / 2)
    assert server.batches.created[0]["input_file_id"] not in server.batches.files


def test_the_process_can_exit_while_a_batch_waits(server, start, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-tests-only")
    server.batches.hold = True
    transport, ledger = start(transport="batch")
    ledger.iteration = 3
    _, message = until(Waiting, transport.send(numbered(5)))
    assert server.batches.created[0]["id"] in message and ledger.cost().unconfirmed_usd > 0
    until(Waiting, start(transport="batch", batch_wait=0.1)[0].collect())
    assert not any(
        b"a-key-for" in file.read_bytes() or b"127.0.0.1" in file.read_bytes() for file in tmp_path.iterdir()
    )

    server.batches.hold = False
    transport, ledger = start(transport="batch")
    assert answered(transport.collect()) == list(range(5))
    assert not list(transport.collect()) and sizes(server) == [5]
    assert ledger.cost().unconfirmed_usd == 0 and ledger.cost().entries[0].iteration == 3


def test_a_run_switched_to_live_still_collects_its_batch(server, start):
    until(Waiting, start(transport="batch")[0].send(numbered(3)))
    assert answered(start()[0].collect()) == [0, 1, 2]


def test_each_role_collects_only_its_own_replies(server, start):
    until(Waiting, start(role="architect", architect_transport="batch")[0].send(numbered(1)))
    assert not list(start(transport="batch")[0].collect())
    assert answered(start(role="architect", architect_transport="batch")[0].collect()) == [0]


class Killed(BaseException):
    pass


def test_a_kill_before_or_after_any_step_neither_buys_twice_nor_loses_a_reply(server, start, tmp_path, monkeypatch):
    steps = {
        Queue: ("add", "open_job", "record_receipt", "learn", "remove", "close_job"),
        Ledger: ("hold", "settle"),
        BatchCarrier: ("_upload", "submit", "poll", "forget"),
    }
    fuse = [0]

    def tick():
        fuse[0] -= 1
        if fuse[0] == 0:
            raise Killed

    def mortal(step):
        return lambda *arguments, **options: (tick(), step(*arguments, **options), tick())[1]

    for owner, names in steps.items():
        for name in names:
            monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))

    for moment in itertools.count(1):
        server.totals.clear()
        fuse[0], stored = moment, {}
        for _ in range(2):
            transport, ledger = start(folder=tmp_path / str(moment), **WAITING)
            lacking = (request for request in numbered(2) if request.note["number"] not in stored)
            with contextlib.suppress(Killed):
                for reply in itertools.chain(transport.collect(), transport.send(lacking)):
                    stored[reply.note["number"]] = reply
        assert answered(stored.values()) == [0, 1]
        assert server.totals["requests"] == ledger.cost().requests == 2 and ledger.cost().unconfirmed_usd == 0
        if fuse[0] > 0:
            break
    assert moment > 25


def test_a_batch_whose_creation_was_not_confirmed_is_found_by_its_tag(server, start):
    server.route_faults = {"POST batches": [Failure(500, "Oops."), "drop"], "POST files": [Failure(500, "Oops.")]}
    assert answered(start(**WAITING)[0].send(numbered(3))) == [0, 1, 2]
    assert sizes(server) == [3]


def test_a_batch_is_found_later_among_many_if_the_server_went_down_while_creating_it(server, start):
    server.route_faults = {"POST batches": ["drop"], "GET batches": [Failure(500, "Oops.")] * 8}
    until(EndpointError, start(**WAITING)[0].send(numbered(3)))
    ours = server.batches.created[0]
    server.batches.created += [ours | {"id": f"other_{number}", "metadata": None} for number in range(120)]
    assert answered(start(**WAITING)[0].collect()) == [0, 1, 2]
    assert len(server.batches.created) == 121


def test_an_expired_batch_keeps_its_finished_part_and_only_the_rest_is_sent_again(server, start):
    server.batches.endings = ["expired"]
    transport, ledger = start(**WAITING)
    assert answered(transport.send(numbered(6))) == list(range(6))
    assert sizes(server) == [6, 3] and ledger.cost().requests == 6


@pytest.mark.parametrize(
    ("ending", "kept", "cause"), [("cancelled", 3, "was cancelled"), ("failed", 0, "be validated")]
)
def test_a_cancelled_or_failed_batch_stops_the_run_after_its_finished_part(server, start, ending, kept, cause):
    server.batches.endings = [ending]
    transport, ledger = start(**WAITING)
    received, message = until(EndpointError, transport.send(numbered(6)))
    assert len(answered(received)) == ledger.cost().requests == kept and cause in message
    assert ledger.cost().unconfirmed_usd == 0 and not list(transport.collect())


@pytest.mark.parametrize(("limit", "value"), [("requests", 4), ("bytes", 2500)])
def test_requests_are_spread_over_files_within_the_limits(server, start, monkeypatch, limit, value):
    assert getattr(jobs, f"MOST_{limit.upper()}") == getattr(server.batches, f"max_{limit}")
    monkeypatch.setattr(jobs, f"MOST_{limit.upper()}", value)
    setattr(server.batches, f"max_{limit}", value)
    assert answered(start(**WAITING)[0].send(numbered(10))) == list(range(10))
    assert len(sizes(server)) == 3


def test_a_batch_over_the_queue_limit_is_sent_in_parts_and_the_limit_is_remembered(server, start):
    server.batches.max_queued_tokens = 100
    for _ in range(2):
        assert answered(start(**WAITING)[0].send(numbered(15))) == list(range(15))
    assert [batch["status"] for batch in server.batches.created].count("failed") == 1
    assert server.totals["requests"] == 30


def test_a_queue_limit_that_is_reported_at_once_and_without_a_figure_halves_the_batch(server, start):
    server.route_faults = {"POST batches": [Failure(400, "The queue is full.", "token_limit_exceeded")]}
    assert answered(start(**WAITING)[0].send(numbered(8))) == list(range(8))
    assert sizes(server) == [4, 4]


def test_a_queue_too_small_for_one_request_stops_the_run(server, start):
    server.batches.max_queued_tokens = 5
    with pytest.raises(EndpointError, match="queues at most 5 tokens"):
        list(start(**WAITING)[0].send(numbered(2)))


def test_requests_that_fail_at_random_go_into_the_next_batch(server, start):
    server.fault = at_random(0.2, ("error", "rate_limit"))
    assert answered(start(**WAITING)[0].send(numbered(100))) == list(range(100))
    assert server.totals["requests"] == 100


@pytest.mark.parametrize(
    ("fault", "failure"), [("rejected", "refused"), ("cut_off", "cut_off"), ("error", "unanswered")]
)
def test_one_bad_request_in_a_batch_fails_alone(server, start, fault, failure):
    server.fault = on_row(1, fault)
    replies = list(start(**WAITING)[0].send(numbered(3)))
    assert answered(replies) == [0, 2] and failures(replies) == {1: failure}


def test_what_a_batch_shows_the_server_to_lack_is_remembered_by_later_processes(server, start):
    server.model.lacks = ["json_schema"]
    for _ in range(2):
        assert answered(start(**WAITING)[0].send(numbered(3))) == [0, 1, 2]
    assert sizes(server) == [3, 3, 3] and server.requests[-1]["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize(
    ("route", "fault", "cause"),
    [
        ("POST files", Failure(404, "Not found"), "has no Batch API"),
        ("POST files", Failure(401, "Wrong key"), "rejected the API key"),
        ("POST batches", Failure(400, "Hard limit.", "billing_hard_limit_reached"), "no quota or credit"),
        (None, Failure(404, "No such model.", "model_not_found"), "was not found"),
        (None, "rejected", "rejects every request"),
    ],
)
def test_what_waiting_cannot_mend_stops_a_batch_run_and_frees_its_hold(server, start, route, fault, cause):
    server.route_faults, server.fault = {route: [fault]}, lambda body: fault
    transport, ledger = start(**WAITING)
    received, message = until(EndpointError, transport.send(numbered(10)))
    assert cause in message and not received and ledger.remaining()[0] == 10
    assert not list(start()[0].collect())


def test_a_batch_that_the_server_does_not_know_is_never_silently_bought_again(server, start):
    until(Waiting, start(transport="batch")[0].send(numbered(3)))
    server.batches.created.clear()
    for _ in range(2):
        assert "no longer knows batch" in until(EndpointError, start(**WAITING)[0].collect())[1]
    assert not server.batches.created
