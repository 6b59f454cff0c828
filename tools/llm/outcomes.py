"""Reads what a server sent back, whether an answer or an error, into what a transport should do about it."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import openai
from langchain_core import exceptions
from langchain_core.messages import AIMessage

from .billing import Bill
from .messages import Reply, Request
from .tokens import count_tokens

Kind = Literal[
    "answered",
    # What the request holds is the cause, so the agent hears of it.
    "refused",
    "cut_off",
    "too_long",
    # The server does not say whether this request is at fault or every request would be.
    "rejected",
    # Waiting may mend these.
    "failed",
    "timed_out",
    "unreachable",
    "rate_limited",
    # Waiting does not mend these.
    "wrong_key",
    "forbidden",
    "unknown_model",
    "no_credit",
]
FINAL: tuple[Kind, ...] = ("answered", "refused", "cut_off", "too_long")
FATAL: tuple[Kind, ...] = ("wrong_key", "forbidden", "unknown_model", "no_credit")

_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|_(usage|spend)_limit_exceeded|billing_\w+")
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|ResponsibleAIPolicyViolation", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(prompt|input) is too long|request too large|tokens'? is too large", re.IGNORECASE
)
_ENDINGS: dict[str, Kind] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "cut_off"),
    **dict.fromkeys(("content_filter", "refusal", "safety"), "refused"),
}
_STATUSES: dict[int, Kind] = {401: "wrong_key", 403: "forbidden", 404: "unknown_model", 405: "unknown_model"}
_SHARED_ERRORS: dict[type[Exception], Kind] = {
    exceptions.ContextOverflowError: "too_long",
    exceptions.ModelAuthenticationError: "wrong_key",
    exceptions.ModelPermissionDeniedError: "forbidden",
    exceptions.ModelNotFoundError: "unknown_model",
    exceptions.ModelRateLimitError: "rate_limited",
    exceptions.ModelInvalidRequestError: "rejected",
}
_GATEWAY_TIMEOUTS = (408, 504, 524)


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    detail: str = ""
    bill: Bill | None = Bill()  # noqa: RUF009
    """None if the server may have charged for a reply that never came."""
    text: str = ""
    model: str = ""
    parameter: str = ""
    """The parameter that the server blames."""
    retry_after: float | None = None

    def reply(self, request: Request) -> Reply:
        """What the agent gets when this is the request's last outcome."""
        match self.kind:
            case "answered":
                return Reply(request.note, self.text, self.model)
            case "refused" | "cut_off" | "too_long":
                return Reply(request.note, self.text, self.model, self.kind, self.detail)
        return Reply(request.note, "", "", "refused" if self.kind == "rejected" else "unanswered", self.detail)


def read_completion(body: Any, request: Request, model: str) -> Outcome:
    """Read the body of a response with status 200."""
    if isinstance(body, dict) and body.get("error") and not body.get("choices"):
        return read_error(500, body)
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message, details = choice["message"], usage.get("prompt_tokens_details") or {}
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(block.get("text", "") for block in content)
        inputs, outputs = usage.get("prompt_tokens"), usage.get("completion_tokens")
        bill = _bill(request, text, inputs, outputs, details.get("cached_tokens"), details.get("cache_write_tokens"))
        return _answer(text, body.get("model") or model, bill, choice.get("finish_reason"), message.get("refusal"))
    except (LookupError, TypeError, AttributeError):
        return Outcome("failed", "The reply is not a chat completion.", bill=None)


def read_message(message: AIMessage, text: str, request: Request, model: str) -> Outcome:
    """Read the reply of any LangChain chat model. Providers name the same things differently."""
    about = message.response_metadata
    usage: Mapping[str, Any] = message.usage_metadata or {}
    details = usage.get("input_token_details") or {}
    inputs, outputs = usage.get("input_tokens"), usage.get("output_tokens")
    bill = _bill(request, text, inputs, outputs, details.get("cache_read"), details.get("cache_creation"))
    keys = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")
    ending = next((about[key] for key in keys if about.get(key)), None)
    answered_by = about.get("model_name") or about.get("model") or model
    return _answer(text, answered_by, bill, ending, message.additional_kwargs.get("refusal"))


def _answer(text: str, model: object, bill: Bill, ending: object, refusal: object) -> Outcome:
    kind = "refused" if refusal else _ENDINGS.get(str(ending).lower(), "answered")
    detail = "" if kind == "answered" else str(refusal or f"The reply ended with '{ending}'.")
    return Outcome(kind, detail, bill, text, str(model))


def _bill(request: Request, text: str, *reported: object) -> Bill:
    """The usage as reported. A server that reports none must still reach the cap, so it is estimated."""
    inputs, outputs, cached, written = (max(0, count) if isinstance(count, int) else 0 for count in reported)
    inputs = inputs or count_tokens(request.system) + count_tokens(request.user)
    cached = min(cached, inputs)
    return Bill(1, inputs, outputs or count_tokens(text), cached, min(written, inputs - cached))


def read_error(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Outcome:
    error = (body.get("error") or body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {}
    message = str(fields.get("message") or error)
    codes = f"{fields.get('type')} {fields.get('code')}"
    retry_after = _retry_after(headers or {})

    kind: Kind
    if status == 402 or _NO_CREDIT.search(codes) or "credit balance is too low" in message:
        kind = "no_credit"
    elif _FILTERED.search(codes):
        kind = "refused"
    elif status == 413 or _TOO_LONG.search(f"{codes} {message}"):
        kind = "too_long"
    elif "model_not_found" in codes:
        kind = "unknown_model"
    elif status == 429 or (status >= 500 and retry_after is not None):
        kind = "rate_limited"
    elif status >= 500 or status in (408, 409):
        kind = "failed"
    else:
        kind = _STATUSES.get(status, "rejected")
    # Servers quote a wrong key back, in whole or in part.
    detail = "Status 401." if kind == "wrong_key" else f"Status {status}: {message}"
    bill = None if status in _GATEWAY_TIMEOUTS else Bill()
    return Outcome(kind, detail, bill, parameter=str(fields.get("param") or ""), retry_after=retry_after)


def read_exception(error: Exception) -> Outcome:
    """Read what a client raised. Providers' clients share no base class, but most keep the status."""
    if isinstance(error, exceptions.ModelRefusalError):
        return Outcome("refused", str(error), bill=None)
    if isinstance(error, openai.LengthFinishReasonError):
        return Outcome("cut_off", str(error), bill=None)
    status = getattr(error, "status_code", None)
    if isinstance(status, int) and not isinstance(error, exceptions.ContextOverflowError):
        headers = getattr(getattr(error, "response", None), "headers", None)
        return read_error(status, getattr(error, "body", None) or str(error), headers)
    if kind := next((kind for shared, kind in _SHARED_ERRORS.items() if isinstance(error, shared)), None):
        return Outcome(kind, type(error).__name__ if kind == "wrong_key" else str(error))
    cause = error.__cause__ or error
    detail = f"{type(cause).__name__}: {cause}"
    causes = [type(link).__name__ for link in (error, cause, cause.__cause__)]
    if {"ConnectError", "ConnectTimeout", "ConnectionRefusedError", "LocalProtocolError"}.intersection(causes):
        return Outcome("unreachable", detail)
    return Outcome("timed_out" if "Timeout" in "".join(causes) else "failed", detail, bill=None)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, which servers give as milliseconds, as seconds or as a date."""
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value)
    except ValueError:
        return None
    return max(0.0, seconds) if math.isfinite(seconds) else None
