"""The body of a chat request, without whatever one server has turned out to lack."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .billing import Bill
from .messages import Request
from .outcomes import Outcome
from .tokens import count_tokens, most_tokens

_FORMAT = r"response.format|json.schema|json.object|json.mode|structured.output|grammar"
# What a request can do without, the least missed first, and how an error names each.
_SIGNS = {
    "prompt_cache_options": r"prompt_cache_\w+",
    "store": r"store",
    "reasoning_effort": r"reasoning(.effort)?|thinking",
    "max_completion_tokens": r"max_completion_tokens",
    "json_schema": _FORMAT,
    "json_object": _FORMAT,
    "system": r"system.? (role|messages?|prompts?)|roles must alternate|role.{0,40}system|developer instruction",
    "temperature": r"temperature",
}
_SHAPES = ("max_completion_tokens", "json_schema", "json_object", "system")
_TEMPLATE_TOKENS = 128
_MARGIN = 1.2


@dataclass(frozen=True)
class Dialect:
    model: str
    options: Mapping[str, Any]
    reasoning_tokens: int = 0
    """Added to each reply's allowance, because reasoning is counted against it."""
    most_output: int | None = None
    context: int | None = None
    """If given, reasoning gets only what the prompt and the reply leave of it."""
    lacks: frozenset[str] = frozenset()

    def body(self, request: Request) -> dict[str, Any]:
        body = {"model": self.model} | {name: value for name, value in self.options.items() if name not in self.lacks}
        body["max_tokens" if "max_completion_tokens" in self.lacks else "max_completion_tokens"] = self.limit(request)
        if "json_schema" not in self.lacks:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "json_object" not in self.lacks:
            body["response_format"] = {"type": "json_object"}
        return body | {"messages": self.messages(request)}

    def messages(self, request: Request) -> list[dict[str, Any]]:
        # Half of a surrogate pair, which a cut or a bad export leaves in a text, cannot be sent as UTF-8.
        system, user = (text.encode(errors="replace").decode() for text in (request.system, request.user))
        if "system" in self.lacks:
            return [{"role": "user", "content": f"{system}\n\n{user}"}]
        shared: object = system
        if "prompt_cache_options" in self.options and "prompt_cache_options" not in self.lacks:
            # Writing to the cache costs extra, so it ends before the rows, which no other request repeats.
            shared = [{"type": "text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}]
        return [{"role": "system", "content": shared}, {"role": "user", "content": user}]

    def limit(self, request: Request) -> int:
        reasoning = self.reasoning_tokens
        if reasoning and self.context:
            left = self.context - request.max_tokens - _MARGIN * count_tokens(_prompt(request)) - _TEMPLATE_TOKENS
            reasoning = max(0, min(reasoning, int(left)))
        wanted = request.max_tokens + reasoning
        return min(wanted, self.most_output or wanted, request.ceiling or wanted)

    def worst_case(self, request: Request) -> Bill:
        return Bill(1, most_tokens(_prompt(request)) + _TEMPLATE_TOKENS, self.limit(request))

    def in_use(self) -> list[str]:
        """What could still be given up, the least missed first."""
        used = {*self.options, *_SHAPES} - self.lacks
        return [name for name in _SIGNS if name in used] + sorted(used - set(_SIGNS))

    def blamed_by(self, outcome: Outcome) -> str | None:
        """The part of the request that an error names."""
        if outcome.kind not in ("rejected", "failed"):
            return None
        for words in (outcome.parameter, outcome.detail):
            for name in self.in_use():
                if re.search(rf"\b({_SIGNS.get(name, re.escape(name))})\b", words, re.IGNORECASE):
                    # A server error may well say "store" or "stop" in passing.
                    return name if outcome.kind == "rejected" or name.startswith("json") else None
        return None

    def without(self, *names: str) -> "Dialect":
        return replace(self, lacks=self.lacks.union(names))


def _prompt(request: Request) -> str:
    return request.system + request.user + json.dumps(request.schema, separators=(",", ":"))
