import json
import re
import shutil
import stat
from pathlib import Path

import pytest

from featloom.memory.ledger import Ledger
from featloom.memory.transports import open_transport
from featloom.tools.errors import InputError, Waiting
from featloom.tools.llm.endpoint import connect
from featloom.tools.settings import Settings
from support.batches import jsonl
from support.sending import answered, failures, numbered, until


def pause(replies):
    """What a user sees of a pause: the file to answer, and where its answers go."""
    received, message = until(Waiting, replies)
    requests, answers = re.search(r" in (.+) and save the output as (.+)", message).groups()
    return received, Path(requests), Path(answers)


@pytest.mark.parametrize(("role", "setting"), [("extractor", "transport"), ("architect", "architect_transport")])
def test_the_run_pauses_on_a_file_and_reads_its_answers_after_a_move(server, start, tmp_path, role, setting):
    transport, ledger = start(role=role, folder=tmp_path / "before", **{setting: "files"})
    _, requests, _ = pause(transport.send(numbered(4)))
    assert stat.S_IMODE(requests.stat().st_mode) == 0o600
    assert json.loads(requests.read_text().splitlines()[0]).keys() == {"custom_id", "method", "url", "body"}
    ledger.close()
    shutil.move(tmp_path / "before", tmp_path / "after")

    transport, ledger = start(role=role, folder=tmp_path / "after", **{setting: "files"})
    _, requests, answers = pause(transport.collect())
    server.answer_file(requests, answers)
    assert answered(transport.collect()) == [0, 1, 2, 3]
    assert not list(transport.collect()) and not server.raw
    assert ledger.cost().input_tokens == server.totals["input_tokens"] and ledger.cost().unconfirmed_usd == 0


@pytest.mark.parametrize("rest_goes_to", ["the new file", "the same file"])
def test_a_half_written_answer_file_gives_what_it_has_and_the_rest_is_asked_for(server, start, rest_goes_to):
    transport, ledger = start(transport="files")
    _, requests, answers = pause(transport.send(numbered(5)))
    server.answer_file(requests, answers)
    whole = answers.read_bytes()
    answers.write_bytes(whole[: len(whole) // 2])
    received, rest, rest_answers = pause(transport.collect())
    assert answered(received) == [3, 4] and len(rest.read_bytes().splitlines()) == 3 and not requests.exists()

    if rest_goes_to == "the new file":
        server.answer_file(rest, rest_answers)
    else:
        answers.write_bytes(whole)
    assert answered(transport.collect()) == [0, 1, 2]
    assert ledger.cost().requests == 5


def test_answers_to_other_requests_are_never_taken(server, start, tmp_path):
    _, foreign, _ = pause(start(folder=tmp_path / "other", transport="files")[0].send(numbered(2, "Another task.")))
    transport, _ = start(transport="files")
    _, requests, answers = pause(transport.send(numbered(2)))
    server.answer_file(foreign, answers)
    answers.write_bytes(answers.read_bytes() + requests.read_bytes() + b'[1]\n\xff\n{"custom_id": [], "error": 1}\n')
    received, message = until(Waiting, transport.collect())
    assert not received and "none of its lines" in message


def test_an_engines_errors_and_repeats_are_understood(server, start):
    transport, _ = start(transport="files")
    _, requests, answers = pause(transport.send(numbered(3)))
    third, second, first = server.batches.answer_lines(requests.read_bytes())
    error = {"error": {"message": "This model's maximum context length is 2048 tokens.", "code": 400}}
    bare = first | {"response": first["response"]["body"]}
    crash = {"response": None, "error": "The worker died."}
    lines = [first | crash, bare, first | crash, second | {"response": {"status_code": 400}, "error": error}]
    answers.write_bytes(b"\xef\xbb\xbf" + jsonl([third | crash, *lines]).replace(b"\n", b"\r\n"))
    received, requests, answers = pause(transport.collect())
    assert answered(received) == [0] and failures(received) == {1: "too_long"}
    server.answer_file(requests, answers)
    assert answered(transport.collect()) == [2]


def test_a_request_file_that_was_deleted_is_written_again(start):
    transport, _ = start(transport="files")
    _, requests, _ = pause(transport.send(numbered(2)))
    content = requests.read_bytes()
    requests.unlink()
    assert pause(transport.collect())[1].read_bytes() == content


def test_a_run_switched_to_live_no_longer_waits_for_its_file(start):
    _, requests, _ = pause(start(transport="files")[0].send(numbered(2)))
    transport, ledger = start()
    assert not list(transport.collect()) and not requests.exists() and ledger.remaining()[0] == 10


def test_a_file_holds_no_more_than_the_cap_affords(start):
    _, requests, _ = pause(start("local", transport="files", budget_tokens=1000)[0].send(numbered(50)))
    assert 0 < len(requests.read_bytes().splitlines()) < 5


def test_queued_transports_need_a_run_folder(request):
    settings = Settings(transport="files")
    ledger = Ledger(None, settings)
    request.addfinalizer(ledger.close)
    with pytest.raises(InputError, match="run folder"):
        open_transport(connect("local", "extractor", settings), ledger, settings, None)
