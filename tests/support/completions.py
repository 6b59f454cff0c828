"""The loopback server's model: it checks a chat request as OpenAI does, answers it, and bills it."""

import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field

# Cuts text about where a byte-pair vocabulary does. It shares nothing with the product's estimate.
PIECES = re.compile(
    r"[ _'-]?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,3}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}\n*| ?[\x80-\u07ff]{1,3}|\s+|.", re.DOTALL
)
CACHE_MINIMUM = 1024


def tokens(text):
    return len(PIECES.findall(text))


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def prompt_of(body):
    """The system and user text of a request, whether they came as strings or as blocks with a cache breakpoint."""
    *system, user = map(text_of, body["messages"])
    return "".join(system), user


def is_probe(body):
    """Whether this is the request by which a transport tells a bad request from a broken endpoint."""
    return prompt_of(body)[1].endswith('This is a connection check. Reply with {"ok": true}.')


@dataclass
class Failure(Exception):
    """An error response. Raise it from `answer`, or name it as a fault."""

    status: int
    message: str
    code: str | None = None
    type: str = "invalid_request_error"
    param: str | None = None
    headers: dict = field(default_factory=dict)

    def body(self):
        return {"error": {"message": self.message, "type": self.type, "param": self.param, "code": self.code}}


FAILURES = {
    "rate_limit": Failure(429, "Rate limit reached.", "rate_limit_exceeded", "tokens", headers={"Retry-After": "0.05"}),
    "quota": Failure(429, "You exceeded your current quota.", "insufficient_quota", "insufficient_quota"),
    "error": Failure(500, "The server had an error while processing your request.", type="server_error"),
    "rejected": Failure(400, "We could not process this request."),
    "content_filter": Failure(400, "The prompt triggered the content management policy.", "content_filter"),
    "too_long": Failure(400, "This model's maximum context length was exceeded.", "context_length_exceeded"),
}


def check_strict(schema):
    counts, nodes = Counter(), [schema]
    if schema.get("type") != "object":
        raise invalid_schema("the root must be an object")
    while nodes:
        node = nodes.pop()
        properties = node.get("properties", {})
        counts.update(enum=len(node.get("enum", ())), properties=len(properties))
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            raise invalid_schema("'additionalProperties' is required to be false")
        if set(node.get("required", ())) != set(properties):
            raise invalid_schema("'required' must include every key in properties")
        nodes += [*properties.values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
        nodes += [node["items"]] if "items" in node else []
    if counts["enum"] > 1000 or counts["properties"] > 5000:
        raise invalid_schema("at most 1000 enum values and 5000 properties are allowed")


def invalid_schema(cause):
    return Failure(400, f"Invalid schema for response_format: {cause}.", param="response_format")


class Completions:
    def __init__(self, answer, *, models=None, answers_as=None, lacks=(), context=1_000_000, usage=True):
        self.answer = answer
        self.models = models
        self.answers_as = answers_as
        self.lacks = lacks
        self.context = context
        self.usage = usage
        self.totals = Counter()
        self._prefixes = {}
        self._lock = threading.Lock()

    def complete(self, body, fault=None):
        """The completion for a request, or a raised `Failure`."""
        if failure := FAILURES.get(fault) if isinstance(fault, str) else fault:
            raise Failure(**vars(failure))
        self._check(body)
        limit = body.get("max_completion_tokens") or body.get("max_tokens")
        usage = self._read_prompt(body)
        if usage["input_tokens"] + (limit or 0) > self.context:
            raise Failure(**vars(FAILURES["too_long"]))

        message, finish = {"role": "assistant", "content": None, "refusal": None}, "stop"
        if fault == "refusal":
            message["refusal"] = "I cannot help with that."
        elif fault == "filtered":
            finish = "content_filter"
        else:
            content = '{"ok": true}' if is_probe(body) else self.answer(body)
            pieces = PIECES.findall("Sure! Here is {what you" if fault == "malformed" else content)
            kept = len(pieces) // 2 if fault == "cut_off" else limit or len(pieces)
            message["content"], finish = "".join(pieces[:kept]), "length" if kept < len(pieces) else "stop"
            usage["output_tokens"] = min(kept, len(pieces))
        with self._lock:
            self.totals.update(usage, requests=1)
        return {
            "id": "chatcmpl-loopback",
            "object": "chat.completion",
            "created": 0,
            "model": self.answers_as or body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": report(usage) if self.usage else None,
        }

    def _check(self, body):
        model, form = body["model"], body.get("response_format", {})
        if self.models is not None and model not in self.models:
            raise Failure(404, f"The model `{model}` does not exist.", "model_not_found")
        if form.get("type") in self.lacks:
            message = f"'response_format' of type '{form['type']}' is not supported with this model."
            raise Failure(400, message, param="response_format")
        if "system" in self.lacks and body["messages"][0]["role"] == "system":
            raise Failure(400, "System role not supported")
        unsupported = set(self.lacks)
        if model.startswith("gpt-6"):
            unsupported |= {"stop", "max_tokens"} | ({"temperature"} if self._reasons(body) else set())
        for name in sorted(unsupported & set(body)):
            raise Failure(400, f"Unsupported parameter: '{name}'.", "unsupported_parameter", param=name)
        if form.get("json_schema", {}).get("strict"):
            check_strict(form["json_schema"]["schema"])

    @staticmethod
    def _reasons(body):
        return body.get("reasoning_effort") != "none"

    def _read_prompt(self, body):
        """Count the prompt. The schema and the system message are its prefix, which is cached once it is seen."""
        system, user = prompt_of(body)
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema", "")
        prefix = json.dumps(schema, separators=(",", ":")) + system
        key = (body["model"], hash(prefix))
        seen = key in self._prefixes
        if not seen:
            self._prefixes[key] = tokens(prefix)
        shared = self._prefixes[key]
        total = shared + tokens(user) + 4 * len(body["messages"]) + 3

        explicit = body.get("prompt_cache_options", {}).get("mode") == "explicit"
        marked = "prompt_cache_breakpoint" in body["messages"][0]["content"][-1:][0] if system else False
        stored = (shared if marked else 0) if explicit else total
        cached = shared if seen and min(shared, stored) >= CACHE_MINIMUM else 0
        charges_writes = body["model"].startswith(("gpt-5.6", "gpt-6"))
        written = stored - cached if charges_writes and stored >= CACHE_MINIMUM else 0
        return Counter(input_tokens=total, cached_tokens=cached, written_tokens=written)


def report(usage):
    return {
        "prompt_tokens": usage["input_tokens"],
        "completion_tokens": usage["output_tokens"],
        "total_tokens": usage["input_tokens"] + usage["output_tokens"],
        "prompt_tokens_details": {
            "cached_tokens": usage["cached_tokens"],
            "cache_write_tokens": usage["written_tokens"],
        },
    }
