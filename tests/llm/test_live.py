import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from featloom.tools.errors import EndpointError
from featloom.tools.llm import live
from featloom.tools.llm.outcomes import read_error
from featloom.tools.llm.pace import Pace
from support.completions import is_probe
from support.sending import answered, echo, failures, numbered, on_row, until
from support.server import Failure, at_random


def test_requests_go_as_many_at_once_as_the_concurrency_allows(server, start):
    together = threading.Barrier(8, timeout=30)
    server.model.answer = lambda body: (together.wait(), echo(body))[1]
    transport, _ = start(concurrency=8)
    assert answered(transport.send(numbered(24))) == list(range(24))
    assert server.most_in_flight == 8


def test_requests_are_read_only_as_they_are_sent(server, start):
    transport, _ = start(concurrency=4)
    source = iter(numbered(1000))
    replies = transport.send(source)
    next(replies)
    assert len(list(source)) >= 1000 - 8
    replies.close()


def test_paid_replies_do_not_pile_up_behind_a_slow_caller(server, start):
    for taken, _ in enumerate(start(concurrency=4)[0].send(numbered(20))):
        time.sleep(0.02)
        assert len(server.requests) <= taken + 4


def test_replies_that_a_caller_walked_away_from_can_be_collected(server, start):
    transport, ledger = start(concurrency=4)
    replies = transport.send(numbered(100))
    received = [next(replies)]
    replies.close()
    received += transport.collect()
    assert answered(received) == list(range(server.totals["requests"]))
    assert ledger.cost().unconfirmed_usd == 0


def test_no_request_is_lost_when_a_fifth_of_all_attempts_fail(server, start):
    server.fault = at_random(0.2, ("error", "drop", "garbage", Failure(429, "Slow down.")))
    transport, _ = start()
    assert answered(transport.send(numbered(300))) == list(range(300))
    assert len(server.requests) > 340


def test_nothing_is_sent_before_retry_after_has_passed(server, start):
    times = []
    server.fault = lambda body: times.append(time.monotonic()) or (len(times) == 1 and "rate_limit") or None
    transport, _ = start(concurrency=1)
    assert answered(transport.send(numbered(2))) == [0, 1]
    assert times[1] - times[0] >= 0.05


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_every_form_of_retry_after_is_read(headers, seconds):
    assert read_error(429, {}, headers).retry_after == seconds


def test_sending_slows_down_to_a_rate_limit_and_speeds_up_once_it_lifts(server, start):
    server.capacity, server.delay = 2, 0.01
    transport, _ = start(concurrency=8)
    assert answered(transport.send(numbered(40))) == list(range(40))
    assert len(server.requests) < 80
    server.capacity = None
    list(transport.send(numbered(40)))
    together = threading.Barrier(8, timeout=30)
    server.model.answer = lambda body: (together.wait(), echo(body))[1]
    assert answered(transport.send(numbered(8))) == list(range(8))


def test_one_burst_of_rate_limits_slows_down_once():
    pace, sent_at = Pace(20), time.monotonic() - 1
    for _ in range(20):
        pace.slow_down(sent_at, 0.001)
    assert pace.window == 14


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        ("refusal", "refused"),
        ("filtered", "refused"),
        ("content_filter", "refused"),
        ("rejected", "refused"),
        ("cut_off", "cut_off"),
        ("too_long", "too_long"),
        (Failure(429, "Request too large for this model on tokens per min.", "rate_limit_exceeded"), "too_long"),
        ("error", "unanswered"),
        ("drop", "unanswered"),
    ],
)
def test_a_request_that_always_fails_is_reported_and_the_rest_go_on(server, start, fault, failure):
    server.fault = on_row(0, fault)
    transport, _ = start()
    replies = list(transport.send(numbered(6)))
    assert failures(replies) == {0: failure}
    assert answered(replies) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("fault", "failure"), [("rejected", "refused"), ("error", "unanswered")])
def test_bad_requests_with_no_good_one_among_them_do_not_pass_for_a_broken_endpoint(server, start, fault, failure):
    server.fault = lambda body: None if is_probe(body) else fault
    transport, _ = start(concurrency=2)
    assert failures(list(transport.send(numbered(6)))) == dict.fromkeys(range(6), failure)


def test_a_malformed_reply_reaches_the_agent_and_is_billed(server, start):
    server.faults = ["malformed"]
    transport, ledger = start()
    (reply,) = transport.send(numbered(1))
    assert (reply.text, reply.failure, ledger.cost().requests) == ("Sure! Here is {what you", None, 1)


def test_a_hung_request_is_sent_again_and_may_have_been_billed(server, start):
    server.faults = ["hang"]
    transport, ledger = start(timeout=0.5)
    assert answered(transport.send(numbered(3))) == [0, 1, 2]
    assert ledger.cost().unconfirmed_usd > 0


def test_fewer_requests_go_at_once_after_a_timeout(server, start):
    server.faults = ["hang"] * 8
    replies = start(timeout=0.5, concurrency=8)[0].send(numbered(8))
    server.delay = 0.05
    assert answered(replies) == list(range(8))
    # The hung ones are still at the server.
    assert server.most_in_flight < 8 + 8


def test_the_architect_may_write_for_longer_than_the_timeout(server, start):
    server.delay = 0.6
    transport, ledger = start(role="architect", timeout=0.5)
    assert answered(transport.send(numbered(1))) == [0]
    assert (len(server.requests), ledger.cost().unconfirmed_usd) == (1, 0)


def test_a_reply_names_the_model_that_really_answered(server, start):
    server.model.answers_as = "gpt-6-luna-2026-09-22"
    assert [reply.model for reply in start()[0].send(numbered(1))] == ["gpt-6-luna-2026-09-22"]


def test_half_of_a_surrogate_pair_does_not_stop_a_request(server, start):
    (reply,) = start()[0].send([replace(numbered(1)[0], user="cut \ud83d")])
    assert reply.text == '{"echo": "cut ?"}'


@pytest.mark.parametrize(
    ("fault", "cause", "most_requests"),
    [
        ("quota", "no quota or credit", 4),
        (Failure(429, "No credit.", None, "credit_balance_exhausted"), "no quota or credit", 4),
        (Failure(429, "Over.", "project_spend_limit_exceeded"), "no quota or credit", 4),
        (Failure(429, "Over.", "organization_usage_limit_exceeded"), "no quota or credit", 4),
        (Failure(429, "Daily limit.", headers={"Retry-After": "7200"}), "rate limited for longer", 4),
        (Failure(403, "Not in your region."), "refused access.*Not in your region", 4),
        (Failure(404, "No such model.", "model_not_found"), "gpt-6-luna.*was not found", 4),
        ("rejected", "rejects even the simplest.*could not process", 20),
        ("error", "fails on even the simplest.*Status 500", 130),
        ("garbage", "not a chat completion", 130),
    ],
)
def test_what_waiting_cannot_mend_stops_the_run_with_its_cause(server, start, fault, cause, most_requests):
    server.fault = lambda body: fault
    transport, _ = start(concurrency=4)
    with pytest.raises(EndpointError, match=cause):
        list(transport.send(itertools.cycle(numbered(10))))
    assert len(server.requests) <= most_requests


def test_a_server_that_only_hangs_stops_the_run(server, start, monkeypatch):
    monkeypatch.setattr(live, "_SILENT_SECONDS", 0)
    server.fault = lambda body: "hang"
    with pytest.raises(EndpointError, match="does not answer in time"):
        list(start(timeout=0.05)[0].send(numbered(100)))


def test_a_server_that_is_not_running_stops_the_run_at_no_cost(start, closed_port):
    transport, ledger = start()
    received, message = until(EndpointError, transport.send(numbered(100)))
    assert not received and f"{closed_port} cannot be reached" in message
    assert ledger.remaining()[0] == 10


@pytest.mark.parametrize("fault", ["quota", "error", "rejected"])
def test_every_paid_reply_is_delivered_before_a_stop(server, start, fault):
    server.faults, server.fault, server.delay = [None] * 10, lambda body: fault, 0.02
    received, _ = until(EndpointError, start(concurrency=4)[0].send(numbered(200)))
    assert len(answered(received)) == server.totals["requests"] == 10


def test_a_short_outage_is_waited_out(server, start):
    server.faults = [None, *["error"] * 12]
    assert len(list(start(concurrency=1)[0].send(numbered(2)))) == 2


CHILD = """
import sys
from pathlib import Path
from featloom.memory.ledger import Ledger
from featloom.memory.transports import open_transport
from featloom.tools.llm.endpoint import connect
from featloom.tools.settings import Settings
from support.sending import numbered

settings, folder = Settings(concurrency=3), Path(sys.argv[1])
ledger = Ledger(folder / "ledger.db", settings)
for reply in open_transport(connect("gpt-6-luna", "extractor", settings), ledger, settings, folder).send(numbered(50)):
    print(reply.note["number"], flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_keeps_the_replies_on_their_way_and_does_not_wait_for_a_hung_one(server, start, tmp_path):
    in_flight, interrupted = threading.Barrier(3, timeout=60), threading.Event()
    server.fault = on_row(0, "hang")
    server.model.answer = lambda body: echo(body) if on_row(0, True)(body) else slowly(body)

    def slowly(body):
        in_flight.wait()
        interrupted.wait()
        time.sleep(0.5)
        return echo(body)

    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    # A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
    program = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){CHILD}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], env=environment, text=True, **pipes) as child:
        try:
            in_flight.wait()
            child.send_signal(signal.SIGINT)
            interrupted.set()
            printed, errors = child.communicate(timeout=60)
        finally:
            child.kill()
    assert sorted(printed.split()) == ["1", "2"] and "KeyboardInterrupt" in errors
    cost = start()[1].cost()
    assert cost.requests == 2 and cost.unconfirmed_usd > 0
