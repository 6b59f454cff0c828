"""Makes a LangChain chat model from a name, and reads the settings of a user's own."""

import os
import re
from typing import Any, Literal
from urllib.parse import urlsplit

import openai
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import SecretStr

from ..errors import InputError
from ..settings import Settings
from .dialect import Dialect

Role = Literal["architect", "extractor"]

OPENAI_URL = "https://api.openai.com/v1"
NO_KEY = "not-needed"
_REASONING_TOKENS = {"architect": 12_000, "extractor": 4_000}
# Each request sets these itself.
_PER_REQUEST = {"model", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens", "response_format"}
_PLUMBING = re.compile(
    r"key|secret|password|credential|(^|_)token$|url|endpoint|host|api_base|proxy|header|client|timeout|retries|stream"
    r"|^(store|user|metadata|service_tier|prompt_cache_options|extra_query|name|profile|output_version)$"
)


def key_variable(role: Role) -> str:
    return f"FEATLOOM_{role.upper()}_API_KEY"


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def named_model(name: str, role: Role, settings: Settings) -> ChatOpenAI:
    """A client for a model's name. What the environment holds for OpenAI goes to no other server."""
    if not name.strip():
        raise InputError(f"The {role}'s model name is empty.")
    usual = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI_URL
    own = settings.architect_url if role == "architect" else settings.extractor_url
    _check_url(usual, "OPENAI_BASE_URL")
    if own:
        _check_url(own, f"{role}_url")
        if urlsplit(own).username or urlsplit(own).password or urlsplit(own).query:
            raise InputError(
                f"{role}_url is stored with the run, so it cannot hold credentials or a query. "
                f"Put the key in {key_variable(role)}."
            )
    url = own or usual
    trusted = origin(url) in (origin(usual), origin(OPENAI_URL))
    # An extractor at the Architect's address takes its key, unless it has one of its own.
    shared = own is not None and own == settings.architect_url and _key(key_variable("architect"))
    key = _key(key_variable(role)) or shared or (trusted and _key("OPENAI_API_KEY")) or NO_KEY
    model = ChatOpenAI(model=name, base_url=url, api_key=SecretStr(key), use_responses_api=False)
    if not trusted:
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in lines)]
        headers = dict.fromkeys(names, openai.omit) | {"Authorization": f"Bearer {key}"}
        model.root_client = model.root_client.with_options(default_headers=headers)
    return model


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


def _check_url(url: str, setting: str) -> None:
    try:
        scheme, host, _ = origin(url)
    except ValueError:
        scheme = host = ""
    if scheme not in ("http", "https") or not host:
        raise InputError(f"{setting} must be a URL such as http://localhost:8000/v1.")


def private_copy(model: BaseChatModel, seconds: float) -> BaseChatModel:
    """A copy that neither retries nor caches on its own, so that the ledger sees each request that is sent."""
    changes: dict[str, Any] = {"cache": False, "disable_streaming": True}
    if "max_retries" in type(model).model_fields:
        changes["max_retries"] = 0
    if isinstance(model, BaseChatOpenAI):
        if model.root_client is None:
            raise InputError("The chat model has only an asynchronous key. Give it a key or a synchronous provider.")
        timeout = openai.Timeout(seconds, connect=min(5.0, seconds))
        client = model.root_client.with_options(max_retries=0, timeout=timeout)
        changes |= {"root_client": client, "client": client.chat.completions, "streaming": False}
        changes |= {"n": None, "max_tokens": None, "store": bool(model.store)}
    return model.model_copy(update=changes)


def name_of(model: BaseChatModel) -> str:
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id", "deployment_name"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def speaks_chat_completions(model: BaseChatModel) -> bool:
    return isinstance(model, BaseChatOpenAI) and not model._use_responses_api(model._default_params)


def dialect_of(model: BaseChatModel, role: Role, settings: Settings) -> Dialect:
    """The model's own settings, over defaults that make extraction repeatable and cheap."""
    profile: dict[str, Any] = dict(model.profile or {})
    options: dict[str, Any] = {}
    name = name_of(model)
    if isinstance(model, BaseChatOpenAI) and speaks_chat_completions(model):
        name = getattr(model, "deployment_name", None) or name
        own = {key: value for key, value in model._default_params.items() if key not in _PER_REQUEST}
        own |= own.pop("extra_body", None) or {}
        options = _defaults(profile, role, own.get("reasoning_effort")) | own
        for key in (*_PER_REQUEST, "extra_headers", "extra_query", "timeout"):
            options.pop(key, None)
    reasons = (
        profile.get("reasoning_output", "reasoning_effort" in options) and options.get("reasoning_effort") != "none"
    )
    # The default context only sizes the prompts: the models that are known to reason have a far larger one.
    context = (
        None if settings.context_tokens == Settings.model_fields["context_tokens"].default else settings.context_tokens
    )
    return Dialect(name, options, _REASONING_TOKENS[role] if reasons else 0, profile.get("max_output_tokens"), context)


def _defaults(profile: dict[str, Any], role: Role, effort: str | None) -> dict[str, Any]:
    """A model without a profile is offered everything, since what its server rejects is dropped."""
    options: dict[str, Any] = {}
    if "explicit" in profile.get("cache", {}):
        options["prompt_cache_options"] = {"mode": "explicit"}
    if role == "extractor":
        if profile.get("reasoning_output", True):
            options["reasoning_effort"] = effort or (profile.get("reasoning_effort_levels") or ["none"])[0]
        if profile.get("temperature", True) and options.get("reasoning_effort", "none") == "none":
            options["temperature"] = 0
    return options


def answer_settings(model: BaseChatModel, dialect: Dialect) -> dict[str, Any]:
    """The settings that can change an answer: all but those for reaching the server."""
    found = dict(dialect.options)
    if not speaks_chat_completions(model):
        own = {
            name: getattr(model, name) for name in type(model).model_fields if name not in BaseChatModel.model_fields
        }
        # A field may also hold a model's running state, so only those that LangChain's own models share are read.
        shared = {name: own[name] for name in ("temperature", "top_p", "top_k", "seed", "reasoning") if name in own}
        found = shared | dict(model._identifying_params)
    return {name: _plain(value) for name, value in found.items() if not _PLUMBING.search(name)}


def _plain(value: object) -> object:
    """JSON for a setting, the same in every process."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float | None) else type(value).__name__
