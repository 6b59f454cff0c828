"""How much of its concurrency the live transport uses, and how soon it stops for what waiting cannot mend.

The server is simulated: a loopback server in this process, whose every answer takes 200 ms. The baseline is
LangChain's own `with_structured_output(...).batch(...)` with its default retries, at the same concurrency.

    PYTHONPATH=tests python benchmarks/concurrency.py
"""

import socket
import tempfile
import time
from contextlib import closing
from pathlib import Path

from langchain_openai import ChatOpenAI

from featloom.memory.ledger import Ledger
from featloom.memory.transports import open_transport
from featloom.tools.errors import EndpointError
from featloom.tools.llm.endpoint import connect
from featloom.tools.settings import Settings
from support.sending import SCHEMA, answered, echo, numbered
from support.server import LoopbackServer, at_random

DELAY = 0.2
ROUNDS = 30
MODEL = "gpt-6-luna"


def client(url):
    return ChatOpenAI(model=MODEL, base_url=url, api_key="loopback", use_responses_api=False)


def ours(url, requests, concurrency):
    settings = Settings(concurrency=concurrency)
    with tempfile.TemporaryDirectory() as folder, closing(Ledger(Path(folder, "ledger.db"), settings)) as ledger:
        transport = open_transport(connect(client(url), "extractor", settings), ledger, settings, Path(folder))
        return len(answered(transport.send(requests)))


def baseline(url, requests, concurrency):
    model = client(url).with_structured_output({"title": "reply"} | SCHEMA, strict=True)
    prompts = [[("system", request.system), ("user", request.user)] for request in requests]
    replies = model.batch(prompts, {"max_concurrency": concurrency}, return_exceptions=True)
    return sum(reply == {"echo": request.user} for reply, request in zip(replies, requests, strict=True))


def throughput(concurrency, capacity=None, failing=0.0):
    allowed = min(concurrency, capacity or concurrency)
    requests = numbered(ROUNDS * allowed)
    for send in (ours, baseline):
        with LoopbackServer(echo, record=False, capacity=capacity) as server:
            send(server.url, requests[:1], 1)
            server.delay, server.fault = DELAY, at_random(failing, ("error", "drop"))
            wall, cpu = time.perf_counter(), time.process_time()
            good = send(server.url, requests, concurrency)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        share = good / wall / (allowed / DELAY)
        yield f"{share:6.0%}{len(requests) - good:6}{1000 * cpu / len(requests):8.1f}"


def seconds_to_stop(url):
    started = time.perf_counter()
    try:
        ours(url, numbered(10_000), 16)
    except EndpointError:
        return f"{time.perf_counter() - started:6.1f}"
    return " never"


def main():
    print(__doc__)
    print(f"{'':34}{'featloom':>20}{'LangChain':>20}\n{'':34}" + f"{'rate':>6}{'lost':>6}{'CPU ms':>8}" * 2)
    for name, options in {
        "16 at once": {"concurrency": 16},
        "64 at once": {"concurrency": 64},
        "16 at once, the server takes 6": {"concurrency": 16, "capacity": 6},
        "16 at once, 20% fail": {"concurrency": 16, "failing": 0.2},
    }.items():
        print(f"{name:34}" + "".join(throughput(**options)), flush=True)
    print("Rate: answers a second, over what the concurrency or the server allows. CPU includes the server's.")

    print("\nSeconds until featloom stops")
    for name, options in {
        "wrong key": {"key": "another"},
        "unknown model": {"models": []},
        "no quota": {"fault": lambda body: "quota"},
        "status 500 from the start": {"fault": lambda body: "error"},
    }.items():
        with LoopbackServer(echo, record=False, **options) as server:
            print(f"{name:34}{seconds_to_stop(server.url)}", flush=True)
    with LoopbackServer(echo, record=False, fault=lambda body: "error") as server:
        server.faults = [None] * 20
        print(f"{'status 500 after 20 answers':34}{seconds_to_stop(server.url)}")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        print(f"{'nothing listens':34}{seconds_to_stop(f'http://127.0.0.1:{held.getsockname()[1]}/v1')}")


if __name__ == "__main__":
    main()
