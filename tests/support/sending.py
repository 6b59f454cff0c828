"""Numbered requests, and a server that echoes them so that a reply on the wrong request shows."""

import json

from featloom.tools.llm.messages import Request
from support.server import prompt_of

SCHEMA = {
    "type": "object",
    "properties": {"echo": {"type": "string"}},
    "required": ["echo"],
    "additionalProperties": False,
}


def echo(body):
    return json.dumps({"echo": prompt_of(body)[1].splitlines()[-1]})


def numbered(count, system="Echo the row as JSON.", max_tokens=30):
    return [Request(system, f"row {number}", SCHEMA, max_tokens, {"number": number}) for number in range(count)]


def answered(replies):
    """The numbers of the requests that were answered, each checked against its own reply."""
    good = [reply for reply in replies if reply.failure is None]
    assert all(json.loads(reply.text) == {"echo": f"row {reply.note['number']}"} for reply in good)
    return sorted(reply.note["number"] for reply in good)


def failures(replies):
    return {reply.note["number"]: reply.failure for reply in replies if reply.failure}


def on_row(number, fault):
    return lambda body: fault if prompt_of(body)[1] == f"row {number}" else None


def until(error, replies):
    """The replies that come before an expected error, and its message."""
    received = []
    try:
        for reply in replies:
            received.append(reply)
    except error as raised:
        return received, str(raised)
    raise AssertionError(f"{error.__name__} was not raised")
