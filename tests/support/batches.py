"""The loopback server's Files and Batch APIs."""

import itertools
import json
import time

from support.completions import Failure, prompt_of, tokens

OPEN = ("validating", "in_progress")


class Batches:
    """A batch ends when it is next looked at, unless `hold` is set.

    `endings` lists how the next batches end: "expired" and "cancelled" keep their first half, and "failed" nothing.
    """

    def __init__(self, respond):
        self.hold = False
        self.endings = []
        self.max_requests = 50_000
        self.max_bytes = 200_000_000
        self.max_queued_tokens = None
        self.created = []
        self.files = {}
        self._respond = respond
        self._queued_tokens = {}
        self._numbers = itertools.count(1)

    def upload(self, content):
        if len(content) > self.max_bytes:
            raise Failure(413, "The file is too large.")
        name = f"file-{next(self._numbers)}"
        self.files[name] = content
        return self.describe(name)

    def describe(self, name):
        return {"id": name, "object": "file", "bytes": len(self.content(name)), "status": "processed"}

    def content(self, name):
        if name not in self.files:
            raise Failure(404, f"No such file: {name}")
        return self.files[name]

    def create(self, order):
        lines = [json.loads(line) for line in self.content(order["input_file_id"]).splitlines()]
        batch = order | {"id": f"batch_{next(self._numbers)}", "object": "batch", "status": "validating"}
        batch |= {"created_at": int(time.time()), "request_counts": {"total": len(lines), "completed": 0, "failed": 0}}
        size = sum(tokens("".join(prompt_of(line["body"]))) for line in lines)
        queued = sum(self._queued_tokens[other["id"]] for other in self.created if other["status"] in OPEN)
        self._queued_tokens[batch["id"]] = size
        self.created.append(batch)
        accepted = dict(batch)
        if len(lines) > self.max_requests:
            fail(batch, "too_many_tasks", "The file holds too many requests.")
        elif len({line["custom_id"] for line in lines}) < len(lines):
            fail(batch, "duplicate_custom_id", "Each custom_id must be unique.")
        elif any(line["url"] != order["endpoint"] for line in lines):
            fail(batch, "mismatched_url", "A line's URL is not the batch's endpoint.")
        elif self.max_queued_tokens is not None and queued + size > self.max_queued_tokens:
            limit = f"Limit: {self.max_queued_tokens:,} enqueued tokens."
            fail(batch, "token_limit_exceeded", f"Enqueued token limit reached. {limit}")
        return accepted

    def page(self, after, size):
        newest_first = self.created[::-1]
        start = [batch["id"] for batch in newest_first].index(after) + 1 if after else 0
        page = newest_first[start : start + size]
        return {"object": "list", "data": page, "has_more": start + size < len(newest_first)}

    def retrieve(self, name):
        batch = next((batch for batch in self.created if batch["id"] == name), None)
        if batch is None:
            raise Failure(404, f"No such batch: {name}")
        if batch["status"] in OPEN:
            batch["status"] = "in_progress"
            if not self.hold:
                self._end(batch, self.endings.pop(0) if self.endings else "completed")
        return batch

    def answer_lines(self, content):
        """What an offline engine makes of a request file, last request first."""
        return [self._answer(json.loads(line)) for line in reversed(content.splitlines())]

    def _answer(self, line):
        try:
            status, body = 200, self._respond(line["body"])
        except Failure as failure:
            status, body = failure.status, failure.body()
        return {"custom_id": line["custom_id"], "response": {"status_code": status, "body": body}, "error": None}

    def _end(self, batch, status):
        if status == "failed":
            fail(batch, "invalid_request", "The batch could not be validated.")
            return
        lines = self.files[batch["input_file_id"]].splitlines()
        done = len(lines) if status == "completed" else len(lines) // 2
        answers = self.answer_lines(b"\n".join(lines[:done]))
        good = [answer for answer in answers if answer["response"]["status_code"] == 200]
        bad = [answer for answer in answers if answer["response"]["status_code"] != 200]
        error = {"code": f"batch_{status}", "message": "This request was not executed."}
        bad += [{"custom_id": json.loads(line)["custom_id"], "response": None, "error": error} for line in lines[done:]]
        for field, part in (("output_file_id", good), ("error_file_id", bad)):
            if part:
                batch[field] = f"file-{next(self._numbers)}"
                self.files[batch[field]] = jsonl(part)
        batch |= {"status": status, "request_counts": {"total": len(lines), "completed": len(good), "failed": len(bad)}}


def fail(batch, code, message):
    batch |= {"status": "failed", "errors": {"object": "list", "data": [{"code": code, "message": message}]}}


def jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()
