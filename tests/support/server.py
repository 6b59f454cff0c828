"""A server on a loopback port that speaks OpenAI's protocol, and misbehaves on demand.

    with LoopbackServer(lambda body: '{"1": "yes"}') as server:
        ChatOpenAI(base_url=server.url, ...)

`answer(body)` gives the content of a reply. Read the prompt with `prompt_of(body)`: a message may be a list of blocks.

A fault comes from `server.faults` (a list, used up one a request), or else from `server.fault(body)`. It is None,
a `Failure`, or one of these names:

    rate_limit, quota, error, rejected, content_filter, too_long    an error status
    refusal, filtered, cut_off, malformed                           status 200 without a usable answer
    hang, drop, garbage                                             billed, but no completion arrives (live only)
"""

import contextlib
import json
import random
import re
import socket
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.batches import Batches, jsonl
from support.completions import Completions, Failure, prompt_of

__all__ = ["Failure", "LoopbackServer", "at_random", "prompt_of"]

LOST = ("hang", "drop", "garbage")
ROUTE = re.compile(r"/(?:v1|openai(?:/v1|/deployments/(?P<deployment>[^/]+))?)/(?P<route>.*)")


def at_random(share, faults=("error", "drop", "rate_limit"), seed=0):
    """A `fault` that fails this share of the requests."""
    draws = random.Random(seed)
    return lambda body: draws.choice(faults) if draws.random() < share else None


class LoopbackServer:
    """
    key: the only key that it accepts.  delay: seconds that an answer takes.  capacity: requests at once before a 429.
    record: keep `requests` (chat bodies, those in batches too), `raw` (every body's bytes) and `headers`.

    Other options set up `server.model`: models (the names it knows), answers_as (the name it reports), lacks
    (parameters, formats or "system" that it rejects), context (tokens) and usage (whether it reports any).
    `totals` counts what it billed: requests, input_tokens, cached_tokens, written_tokens and output_tokens.
    """

    def __init__(self, answer, *, fault=None, key=None, delay=0.0, capacity=None, record=True, **model):
        self.model = Completions(answer, **model)
        self.batches = Batches(lambda body: self.model.complete(body, self._admit(body)))
        self.totals = self.model.totals
        self.fault = fault
        self.faults = []
        self.route_faults = {}
        """Faults of the other routes, such as {"POST batches": ["drop"]}. "drop" comes after the work is done."""
        self.key, self.delay, self.capacity, self.record = key, delay, capacity, record
        self.requests, self.raw, self.headers = [], [], []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._crashes = []

    def __enter__(self):
        self._http = Listener(("127.0.0.1", 0), Handler)
        self._http.owner, self._http.connections = self, set()
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._http.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        assert not self._crashes, f"The loopback server crashed:\n{self._crashes[0]}"

    def answer_file(self, requests, answers):
        """Play the offline engine: answer one batch-format file into another."""
        answers.write_bytes(jsonl(self.batches.answer_lines(requests.read_bytes())))

    def respond(self, method, target, headers, content):
        """The body of a response, or None to drop the connection."""
        if self.record:
            self.raw.append(content)
            self.headers.append({name.lower(): value for name, value in headers.items()})
        given = headers.get("api-key") or headers.get("Authorization", "").removeprefix("Bearer ")
        if self.key is not None and given != self.key:
            raise Failure(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
        address = urlsplit(target)
        if not (match := ROUTE.fullmatch(address.path)):
            raise Failure(404, "Not found")
        if (method, match["route"]) == ("POST", "chat/completions"):
            body = json.loads(content)
            return self._chat(body | {"model": match["deployment"] or body["model"]})
        route = match["route"].split("/")
        with self._lock:
            planned = self.route_faults.get(f"{method} {route[0]}")
            fault = planned.pop(0) if planned else None
            if isinstance(fault, Failure):
                raise fault
            response = self._store(method, route, parse_qs(address.query), headers, content)
            return None if fault == "drop" else response

    def _admit(self, body):
        with self._lock:
            if self.record:
                self.requests.append(body)
            return self.faults.pop(0) if self.faults else self.fault and self.fault(body)

    def _chat(self, body):
        with self._lock:
            fault = self._admit(body)
            if self.capacity is not None and self.in_flight >= self.capacity:
                fault = "rate_limit"
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            completion = self.model.complete(body, None if fault in LOST else fault)
            self._closing.wait(None if fault == "hang" else self.delay)
        finally:
            with self._lock:
                self.in_flight -= 1
        if fault in LOST:
            return b"<html>Welcome</html>" if fault == "garbage" else None
        return completion

    def _store(self, method, route, query, headers, content):
        match method, *route:
            case "POST", "files":
                boundary = b"\r\n--" + headers.get_boundary().encode()
                part = next(part for part in content.split(boundary) if b"filename=" in part[:300])
                return self.batches.upload(part.partition(b"\r\n\r\n")[2])
            case "GET", "files", name:
                return self.batches.describe(name)
            case "GET", "files", name, "content":
                return self.batches.content(name)
            case "DELETE", "files", name:
                return {"id": name, "object": "file", "deleted": self.batches.files.pop(name, None) is not None}
            case "POST", "batches":
                return self.batches.create(json.loads(content))
            case "GET", "batches":
                return self.batches.page(query.get("after", [None])[0], int(query.get("limit", [20])[0]))
            case "GET", "batches", name:
                return self.batches.retrieve(name)
        raise Failure(404, "Not found")


class Listener(ThreadingHTTPServer):
    request_queue_size = 1024


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        self.server.connections.add(self.connection)
        # A client that timed out or was killed is no fault of the server.
        with contextlib.suppress(OSError):
            super().handle()

    def finish(self):
        self.server.connections.discard(self.connection)
        with contextlib.suppress(OSError):
            super().finish()

    def do_POST(self):
        owner, status, headers = self.server.owner, 200, {}
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        try:
            body = owner.respond(self.command, self.path, self.headers, content) if len(content) == length else None
        except Failure as failure:
            status, headers, body = failure.status, failure.headers, failure.body()
        except Exception:
            owner._crashes.append(traceback.format_exc())
            status, body = 401, {"error": {"message": owner._crashes[-1]}}
        if body is None:
            self.close_connection = True
            return
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_DELETE = do_POST
