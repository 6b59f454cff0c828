"""Groups rows and definitions into requests that fit the context."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Mask
from ..definitions import FeatureDefinition
from ..llm.messages import Request
from ..masking import TextView
from ..settings import Settings
from . import prompt
from .sizes import room_for

MOST_ROWS = 900
"""Well inside the 5,000 properties of a strict schema."""

# Tokens are estimated, so a request leaves some of the context unused.
_USABLE = 0.85
_ROW_TOKENS = 22
_GIVES_ORDERS = re.compile(
    r"(?:ignore|disregard|forget|override)\b[^.]{0,40}\b(?:instruction|prompt)"
    r"|\b(?:label|classify|mark|answer)\b[^.]{0,30}\b(?:all|every|each|other|next|previous) (?:\w+ )?(?:row|text)s?\b"
    r"|new instructions:|system prompt|<\|im_start\|>|\[inst\]"
)
_ORDER_WORDS = ("instruction", "prompt", " row", " text", "<|", "[inst")


class Pack(NamedTuple):
    """The most rows and definitions in a request."""

    rows: int
    definitions: int


def blocks(wanted: Mask) -> Iterator[tuple[Ints, Ints]]:
    """Cover exactly the wanted cells with blocks of rows by columns."""
    rows = np.flatnonzero(wanted.any(axis=1))
    if len(rows) == 0:
        return
    packed = np.ascontiguousarray(np.packbits(wanted[rows], axis=1))
    _, patterns, sizes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True)
    for block in np.split(rows[np.argsort(patterns, kind="stable")], np.cumsum(sizes)[:-1]):
        yield block, np.flatnonzero(wanted[block[0]])


class Packer:
    """Builds requests. The estimate of a run's cost uses it too, so the two cannot drift apart."""

    def __init__(self, settings: Settings, view: TextView) -> None:
        self._room = int(settings.context_tokens * _USABLE)
        self._confidence = settings.confidence
        self._mask = view.mask

    def groups(self, definitions: Sequence[FeatureDefinition], most: int) -> list[Ints]:
        """Positions of the definitions, in the fewest even groups that each leave half of the context to the rows."""
        sizes = np.array([room_for(prompt.describe(0, each, self._mask)) + 12 for each in definitions])
        room = self._room // 2 - room_for(prompt.TEMPLATE)
        count = math.ceil(len(definitions) / most)
        while True:
            groups = np.array_split(np.arange(len(definitions)), count)
            if all(len(group) == 1 or sizes[group].sum() <= room for group in groups):
                return groups
            count += 1

    def requests(
        self,
        rows: Iterable[int],
        text_of: Callable[[int], str],
        definitions: Sequence[FeatureDefinition],
        most: int,
        *,
        roomy: bool = False,
    ) -> Iterator[tuple[list[int], Request]]:
        """Yield the rows of each request, and the request. A `roomy` one lets a model think before it answers."""
        system = prompt.system_prompt(definitions, self._mask, self._confidence)
        sizes = [len(each.values) for each in definitions]
        schema = json.dumps(prompt.reply_schema([], sizes, self._confidence))
        room = self._room - room_for(system + schema)
        # A grammar can force a model to spell its reply one character a token.
        reply = 16 + sum(len(prompt.letter(position)) + 2 + 4 * self._confidence for position in range(len(sizes)))

        def request(texts: dict[int, str], used: int) -> tuple[list[int], Request]:
            ids = prompt.row_ids(list(texts.values()))
            spare = max(16, min(room - used, 4096 if roomy else 32))
            return list(texts), Request(
                system=system,
                user=prompt.user_prompt(ids, list(texts.values())),
                schema=prompt.reply_schema(ids, sizes, self._confidence),
                max_tokens=reply * len(ids) + spare,
                note={"ids": ids, "sizes": sizes},
            )

        texts: dict[int, str] = {}
        used = 0
        for row in rows:
            text = text_of(row)
            tokens = room_for(json.dumps(text, ensure_ascii=False)) + _ROW_TOKENS + reply
            if _gives_orders(text):
                yield request({row: text}, tokens)
                continue
            if texts and (len(texts) >= min(most, MOST_ROWS) or used + tokens > room):
                yield request(texts, used)
                texts, used = {}, 0
            texts[row] = text
            used += tokens
        if texts:
            yield request(texts, used)


def _gives_orders(text: str) -> bool:
    """Such a text travels alone, so that a model which obeys it has no other row to mislabel."""
    lower = text.lower()
    return any(word in lower for word in _ORDER_WORDS) and _GIVES_ORDERS.search(lower) is not None
