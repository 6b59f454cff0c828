"""One model at one server: how to ask it, what it costs, and how to say what went wrong."""

import json
import logging
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from langsmith import tracing_context
from pydantic import SecretStr

from ..errors import EndpointError, InputError
from ..seeds import digest
from ..settings import Settings
from . import models
from .dialect import Dialect
from .messages import Request
from .outcomes import Kind, Outcome, read_completion, read_exception, read_message
from .prices import price_of

_log = logging.getLogger(__name__)

_CAUSES: dict[Kind, str] = {
    "wrong_key": "rejected the API key. Check {key}.",
    "forbidden": "refused access. Check what the key may use.",
    "unknown_model": "was not found. Check the model's name, and that the URL has its whole path, such as /v1.",
    "no_credit": "has no quota or credit left. Check the account's billing.",
    "unreachable": "cannot be reached. Check the URL, and that the server is running.",
    "timed_out": "does not answer in time. If it is only slow, raise timeout or lower concurrency.",
    "rate_limited": "is rate limited for longer than a run waits. Go on once the limit has reset.",
    "rejected": "rejects even the simplest request.",
    "failed": "fails on even the simplest request.",
}
# The Architect thinks and writes for minutes, and a reply that is given up is paid for all the same.
_PATIENCE = {"architect": 5, "extractor": 1}
_LIMIT_FIELDS = ("max_tokens", "max_output_tokens", "max_completion_tokens", "max_new_tokens", "num_predict")


def connect(model: str | BaseChatModel, role: models.Role, settings: Settings) -> "Endpoint":
    """Describe a model for one role. Nothing is sent, and no key is needed yet."""
    if isinstance(model, str):
        return Endpoint(models.named_model(model, role, settings), role, settings)
    if not isinstance(model, BaseChatModel):
        raise InputError(f"The {role} must be a model's name or a LangChain chat model, not {type(model).__name__}.")
    return Endpoint(model, role, settings)


class Endpoint:
    def __init__(self, model: BaseChatModel, role: models.Role, settings: Settings) -> None:
        self.timeout = settings.timeout * _PATIENCE[role]
        self._model = model = models.private_copy(model, self.timeout)
        self._tracing = settings.tracing
        self.role = role
        self.name = models.name_of(model)
        self.dialect = models.dialect_of(model, role, settings)
        self.price = price_of(self.name, settings, self.dialect.options.get("service_tier"))
        # The settings are hashed, so that a secret in an unforeseen one is not stored.
        options = digest(self.dialect.model, models.answer_settings(model, self.dialect))
        self.identity = {"model": self.name, "settings": options}

        client = model.root_client if isinstance(model, BaseChatOpenAI) else None
        self._client: openai.OpenAI | None = client if models.speaks_chat_completions(model) else None
        address = urlsplit(str(client.base_url if client else getattr(model, "base_url", None) or ""))
        host = address.netloc.rpartition("@")[2]
        self.url = f"{address.scheme}://{host}{address.path.rstrip('/')}" if host else None
        secrets = [value.get_secret_value() for value in vars(model).values() if isinstance(value, SecretStr)]
        self._secrets = [secret for secret in (*secrets, address.password) if secret and len(secret) >= 4]

    def openai_client(self) -> openai.OpenAI:
        """The client for the Batch API, whose format only chat completions can be written in."""
        if self._client is None:
            raise InputError(
                f"The batch and files transports need a model's name, or a ChatOpenAI or AzureChatOpenAI that uses "
                f"chat completions. Send the requests of this {type(self._model).__name__} live."
            )
        return self._client

    def require_key(self) -> None:
        """Stop before any text is sent to OpenAI without a key. Other servers may need none."""
        keyless = self._client is not None and self._client.api_key == models.NO_KEY
        if keyless and models.origin(self.url or "") == models.origin(models.OPENAI_URL):
            raise EndpointError(
                f"{self.name} needs an OpenAI key. Set OPENAI_API_KEY or {models.key_variable(self.role)}, "
                f"or give your own server's address as {self.role}_url."
            )

    def ask(self, request: Request, dialect: Dialect) -> Outcome:
        """Send one request once. Any thread may call this."""
        try:
            with tracing_context(enabled=None if self._tracing else False):
                outcome = self._complete(request, dialect) if self._client else self._invoke(request, dialect)
        except Exception as error:
            outcome = read_exception(error)
        return self.scrubbed(outcome)

    def give_up(self, *names: str) -> None:
        """Leave something that the server lacks out of all later requests."""
        if new := sorted(set(names) - self.dialect.lacks):
            _log.info("%s does not take %s, so requests go without.", self.name, ", ".join(new))
            self.dialect = self.dialect.without(*new)

    def scrubbed(self, outcome: Outcome) -> Outcome:
        """The outcome with a server's words made fit to print and store."""
        if not outcome.detail:
            return outcome
        secrets = "|".join([*map(re.escape, self._secrets), r"\bsk-[\w*-]{8,}"])
        words = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", re.sub(secrets, "[key]", outcome.detail))
        return replace(outcome, detail=words[:500].encode(errors="replace").decode())

    def error(self, outcome: Outcome, cause: str | None = None) -> EndpointError:
        key = f"{models.key_variable(self.role)} or OPENAI_API_KEY, or the key of a chat model that you passed"
        cause = cause or _CAUSES.get(outcome.kind, "failed.").format(key=key)
        if outcome.kind == "unknown_model" and self._client is None and isinstance(self._model, BaseChatOpenAI):
            cause += " If the server lacks the Responses API, build the model with use_responses_api=False."
        return EndpointError(f"{self} {cause} ({self.scrubbed(outcome).detail})")

    def __str__(self) -> str:
        return f"The {self.role}'s model {self.name}" + (f" at {self.url}" if self.url else "")

    def _complete(self, request: Request, dialect: Dialect) -> Outcome:
        model, body = self._model, dialect.body(request)
        assert self._client is not None and isinstance(model, BaseChatOpenAI)
        watched = self._tracing or model.callbacks or model.rate_limiter or model.model_kwargs
        if watched or type(model) not in (ChatOpenAI, AzureChatOpenAI):
            # As `extra_body`, a format does not switch on the client's parsing, which raises on a cut-off reply.
            messages = body.pop("messages")
            message = model.invoke(messages, extra_body=dict.fromkeys(dialect.lacks, openai.omit) | body)
            return read_message(message, message.text, request, self.name)
        # With nobody to notify, the model's own client sends the same bytes for a fraction of the CPU time.
        content = self._client.post("/chat/completions", body=body, cast_to=bytes)
        try:
            completion = json.loads(content)
        except ValueError:
            completion = None
        return read_completion(completion, request, self.name)

    def _invoke(self, request: Request, dialect: Dialect) -> Outcome:
        limits = {name: dialect.limit(request) for name in _LIMIT_FIELDS if name in type(self._model).model_fields}
        model, messages = self._model.model_copy(update=limits), dialect.messages(request)
        try:
            schema = {"title": "reply", "description": "The reply."} | request.schema
            structured = (
                None if "json_schema" in dialect.lacks else model.with_structured_output(schema, include_raw=True)
            )
        except (NotImplementedError, ValueError):
            structured = None
        answer: Any = structured.invoke(messages) if structured else {"raw": model.invoke(messages)}
        message: AIMessage = answer["raw"]
        parsed = answer.get("parsed")
        text = message.text if parsed is None else json.dumps(parsed, ensure_ascii=False)
        return read_message(message, text, request, self.name)
