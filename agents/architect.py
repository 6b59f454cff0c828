"""The Architect that asks a language model for definitions."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from importlib.resources import files
from typing import Any, Protocol

from ..tools.definitions import admit
from ..tools.errors import BudgetReached, EndpointError
from ..tools.extraction.estimate import DEFINITION_TOKENS
from ..tools.llm.billing import Bill
from ..tools.llm.messages import Reply, Request, Transport
from ..tools.llm.tokens import count_tokens
from ..tools.masking import TextView
from ..tools.seeds import digest
from ..tools.settings import Settings
from .briefing import write_brief
from .protocols import Brief

SYSTEM = files(__package__).joinpath("prompts/architect.txt").read_text(encoding="utf-8")

_FIELDS: dict[str, Any] = {
    "name": {"type": "string"},
    "type": {"type": "string", "enum": ["single"]},
    "values": {"type": "array", "items": {"type": "string"}, "minItems": 3, "maxItems": 10},
    "description": {"type": "string"},
}
_ATTEMPTS = 3
_ROOM_A_DEFINITION = 150
_LONGEST_REPLY = 16_000
_ROOM_TO_THINK = 4000
_THINKING_NEAR_THE_CAP = (8000, 4000, 2000, 1000, 0)
_NOTHING = re.compile(r'(?:```(?:json)?)?\s*(?:\{\s*"features"\s*:\s*\[\s*\]\s*\}|\[\s*\])\s*(?:```)?')
_OBJECT = re.compile(r'\{\s*"(?:name|type|values|description)"')
_CAUSES = {
    None: "it held no valid definition",
    "refused": "the model refused",
    "cut_off": "it was cut off before one definition was complete, so raise `context_tokens`",
    "too_long": "the prompt was too long for the server, so lower `context_tokens`",
    "unanswered": "the server did not answer",
}

Proposal = dict[str, Any]


class Replies(Protocol):
    """Keeps paid replies beyond the process."""

    def get(self, key: str) -> Reply | None: ...

    def put(self, key: str, reply: Reply) -> None: ...

    def forget(self, keys: Iterable[str]) -> None: ...


class LLMArchitect:
    """`name` tells apart the Architects that share one store of replies."""

    def __init__(
        self, transport: Transport, settings: Settings, view: TextView, replies: Replies, name: str = ""
    ) -> None:
        self._transport = transport
        self._settings = settings
        self._view = view
        self._replies = replies
        self._name = name

    def propose(self, brief: Brief) -> list[Proposal]:
        """Return proposals as the model wrote them, for `admit` to mend or reject."""
        proposals: list[Proposal] = []
        wanted = brief.count
        while wanted > 0:
            found, settled = self._ask(brief, wanted, proposals)
            if not found:
                break
            proposals += found
            wanted -= settled
        return proposals

    def _ask(self, brief: Brief, wanted: int, earlier: list[Proposal]) -> tuple[list[Proposal], int]:
        """Return proposals, and how many of those wanted they stand for."""
        context, keys = self._settings.context_tokens, []
        for attempt in range(_ATTEMPTS):
            count = _count_a_request(wanted, context)
            request = self._request(brief, count, [str(each.get("name")) for each in earlier], context)
            keys.append(digest(self._name, request.system, request.user, len(earlier), attempt))
            reply = self._replies.get(keys[-1]) or self._buy(request, keys[-1], count)
            text = reply.text.rpartition("</think>")[2].strip()
            found = read_proposals(text)
            if admit(found)[0]:
                return found, len(found) if reply.failure == "cut_off" else max(count, len(found))
            if reply.failure == "cut_off" and reply.note.get("stinted"):
                self._replies.forget(keys)
                raise BudgetReached("The cap leaves the Architect too few tokens to finish one definition.")
            if _NOTHING.fullmatch(text):
                return [], 0
            if reply.failure == "too_long":
                context //= 2
            elif reply.failure == "refused" and attempt:
                # It is most likely a quoted row that the model will not touch.
                brief = replace(brief, samples=(), feedback="")
        if earlier:
            return [], 0
        self._replies.forget(keys)
        said = f" ({(reply.detail or text)[:200]!r})" if reply.detail or text else ""
        raise EndpointError(
            f"The Architect gave nothing usable in {_ATTEMPTS} replies. As for the last, {_CAUSES[reply.failure]}"
            f"{said}. Resume to ask again, or name another model."
        )

    def _request(self, brief: Brief, count: int, proposed: list[str], context: int) -> Request:
        reply = min(_reply_room(context), count * _ROOM_A_DEFINITION + _ROOM_TO_THINK)
        user = write_brief(
            brief,
            self._view,
            count=count,
            proposed=proposed,
            share_text=self._settings.share_text,
            tokens=_brief_room(context),
        )
        return Request(SYSTEM, user, _schema(count), reply)

    def _buy(self, request: Request, key: str, count: int) -> Reply:
        for reply in self._transport.collect():
            self._replies.put(reply.note["key"], reply)
        if (stored := self._replies.get(key)) is not None:
            return stored
        # The room to think is seldom used, but is held against the cap. It gives way before the search does.
        for thinking in (None, *_THINKING_NEAR_THE_CAP):
            ceiling = None if thinking is None else count * _ROOM_A_DEFINITION + thinking
            try:
                return self._send(replace(request, note={"key": key, "stinted": bool(ceiling)}, ceiling=ceiling))
            except BudgetReached as error:
                refusal = error
        raise refusal

    def _send(self, request: Request) -> Reply:
        for reply in self._transport.send([request]):
            self._replies.put(request.note["key"], reply)
        return reply


def read_proposals(text: str) -> list[Proposal]:
    """Every complete definition in a reply, even one that is cut off or wrapped in prose.

    Other keys are dropped: a model does not get to supply a rule.
    """
    decoder, proposals, end = json.JSONDecoder(strict=False), [], 0
    while start := _OBJECT.search(text, end):
        try:
            found, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            end = start.end()
        else:
            proposals.append({key: found[key] for key in _FIELDS if key in found})
    return proposals


def architect_usage(settings: Settings) -> Bill:
    """What the Architect's requests take in an average iteration, not counting a model's hidden reasoning."""
    requests = math.ceil(settings.proposals / _count_a_request(settings.proposals, settings.context_tokens))
    later = (settings.iterations - 1) / settings.iterations
    names = 7 * settings.proposals * (settings.iterations - 1) / 2
    history = later * (settings.max_features * DEFINITION_TOKENS + 20 * min(settings.proposals, 24))
    rows = 500 * settings.share_text + 1000 * later * (settings.feedback == "errors")
    brief = min(_brief_room(settings.context_tokens), round(150 + names + history + rows))
    return Bill(requests, requests * (_fixed_tokens() + brief), settings.proposals * DEFINITION_TOKENS)


def _schema(count: int) -> dict[str, Any]:
    def record(fields: dict[str, Any]) -> dict[str, Any]:
        return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}

    return record({"features": {"type": "array", "items": record(_FIELDS), "maxItems": count}})


def _fixed_tokens() -> int:
    return count_tokens(SYSTEM + json.dumps(_schema(1), separators=(",", ":")))


def _reply_room(context: int) -> int:
    return max(_ROOM_A_DEFINITION, min(_LONGEST_REPLY, (context - _fixed_tokens()) // 2))


def _brief_room(context: int) -> int:
    # Tokens are estimated, and lists of names hold more than most text.
    return max(100, int(0.75 * (context - _reply_room(context) - _fixed_tokens())))


def _count_a_request(wanted: int, context: int) -> int:
    """Spread the wanted definitions evenly over the fewest replies that hold them."""
    return math.ceil(wanted / math.ceil(wanted / (_reply_room(context) // _ROOM_A_DEFINITION)))
