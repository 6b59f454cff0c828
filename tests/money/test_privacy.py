import os
import subprocess
import sys

import pytest

import featloom
from support.reviews import quick, reviews
from support.server import LoopbackServer

SECRETS = [b"@example.com", b"555-0132", b"4111 1111", b"203.0.113"]


def personal_table():
    table = reviews()
    table["review"] += [
        f" Ask Zoltan, z{row}@example.com, 415-555-0132, card 4111 1111 1111 1111, from 203.0.113.7."
        for row in table.index
    ]
    table["helpful"] = table["helpful"].map({1: "sent to boss@example.com", 0: "kept by Zoltan"})
    return table


def test_no_personal_detail_reaches_either_server(servers, tmp_path):
    table = personal_table()
    result = servers.search(
        tmp_path,
        table,
        {"guidance": "Questions to 415-555-0132.", "check_packing": True},
        architect=["miner", "gpt-5.4"],
        goal="Find what Zoltan (z@example.com) passes on.",
        masker=lambda text: text.replace("Zoltan", "[name]").replace("zoltan", "[name]"),
    )
    result.predict(table.assign(review="New. " + table["review"])[:5])
    for secret in (*SECRETS, b"zoltan"):
        assert secret not in servers.sent.lower()
    prompt = servers.architect.raw[-1]
    for masked in (b"sent to [email]", b"Find what [name] ([email])", b"Questions to [number]"):
        assert masked in prompt
    samples, _, feedback = prompt.partition(b"How the current model does")
    assert b"Ask [name], [email], [number]" in samples
    assert b"Ask [name], [email], [number]" in feedback
    held_out = set(result.run.rows.texts_of(result.run.rows.data.take(result.run.rows.held_out)))
    searched = {text[:-75] for text in result.run.rows.texts_of(result.run.rows.search)}
    unseen = {text.partition(" Ask")[0] for text in held_out} - {text.partition(" Ask")[0] for text in searched}
    assert not any(text.encode() in b"".join(servers.architect.raw) for text in unseen)

    with pytest.raises(featloom.InputError, match="masker="):
        featloom.load(tmp_path, settings=servers.settings()).predict(table.assign(review="Zoltan again"))
    assert b"Zoltan" not in servers.sent


def test_with_share_text_off_the_architect_gets_no_word_of_the_rows(servers, tmp_path):
    servers.search(tmp_path, settings={"share_text": False}, architect=["miner", "gpt-5.4"])
    prompts = b"".join(servers.architect.raw).lower()
    assert len(servers.architect.raw) == 2
    for word in (b"parcel", b"kettle", b"wonderful", b"superb", b"awful", b"dreadful", b"overnight"):
        assert word not in prompts
        assert word in b"".join(servers.extractor.raw)


def test_a_key_in_the_environment_sends_nothing(default_server):
    result = featloom.discover(reviews(), "review", "helpful", settings=quick(iterations=1), progress=False)
    result.predict(reviews(10, seed=1))
    assert result.features
    assert not default_server.raw


def test_no_file_in_the_folder_holds_a_key(default_server, tmp_path, monkeypatch):
    key = default_server.key = os.environ["OPENAI_API_KEY"]
    monkeypatch.setenv("FEATLOOM_EXTRACTOR_API_KEY", "other-secret-key")
    arguments = {"architect": "gpt-5.4", "extractor": "gpt-6-luna", "run_dir": tmp_path, "progress": False}
    settings = quick(iterations=1, proposals=3, check_packing=False, transport="batch", batch_wait=30)
    with pytest.raises(featloom.FeatloomError, match="API key"):
        featloom.discover(reviews(), "review", "helpful", settings=settings, **arguments)
    monkeypatch.delenv("FEATLOOM_EXTRACTOR_API_KEY")
    assert featloom.resume(tmp_path, progress=False).features
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        assert key.encode() not in path.read_bytes()
        assert b"other-secret-key" not in path.read_bytes()


TRACED = """
import sys, featloom
from langchain_core.tracers.langchain import wait_for_all_tracers
from support.paying import Servers, reviewer

with Servers(reviewer()) as servers:
    def problem(name, **settings):
        return servers.problem(f"{sys.argv[1]}/{name}", settings={"iterations": 1} | settings)

    featloom.discover(**problem("discover")).predict(problem("")["table"].assign(review="New text"))
    with featloom.prepare(**problem("graph")) as search:
        featloom.build_graph().invoke({}, context=search)
    wait_for_all_tracers()
    print(flush=True)
    input()
    featloom.discover(**problem("asked", tracing=True))
    wait_for_all_tracers()
"""


def test_langsmith_gets_nothing_until_the_settings_ask_for_it(tmp_path):
    """In a process of its own, since LangSmith reads the environment once."""
    with LoopbackServer(lambda body: "") as langsmith:
        uploads = []
        langsmith.respond = lambda method, target, headers, content: uploads.append(content) or {}
        environment = os.environ | {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": langsmith.origin}
        environment |= {"LANGSMITH_API_KEY": "key", "PYTHONPATH": os.pathsep.join(sys.path)}
        words = [sys.executable, "-c", TRACED, tmp_path]
        with subprocess.Popen(words, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            unasked = list(uploads)
            process.communicate(b"\n")
        assert process.returncode == 0
        assert not unasked
        assert any(uploads)
