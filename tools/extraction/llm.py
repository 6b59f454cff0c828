"""The extractor that asks a language model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..arrays import Labels, Mask
from ..definitions import FeatureDefinition
from ..llm.messages import Reply, Request, Transport
from ..masking import TextView
from ..seeds import digest
from ..settings import Settings
from . import prompt
from .packing import Pack, Packer, blocks
from .retries import FRESH, Attempt

if TYPE_CHECKING:
    from ..llm.endpoint import Endpoint


@dataclass(frozen=True)
class Order:
    """Labels to buy: the `wanted` cells of distinct texts by distinct definitions."""

    keys: Sequence[str]
    """The texts' keys in the label cache."""
    text_of: Callable[[int], str]
    """A row's text as the extractor gets it."""
    definitions: Sequence[FeatureDefinition]
    wanted: Mask


@dataclass(frozen=True)
class Answer:
    """A reply, read. It names its own labels, as it may reach another process than the one that asked."""

    source: str
    texts: list[str]
    definitions: list[str]
    labels: Labels
    model: str
    attempt: Attempt


class LLMExtractor:
    """Turns an order into requests, and replies into labels. The `Labeller` sends the one and stores the other."""

    def __init__(self, endpoint: Endpoint, transport: Transport, settings: Settings, view: TextView) -> None:
        self.name = endpoint.name
        self.transport = transport
        self.view = view
        self.queued = settings.transport != "live"
        self.source = digest(endpoint.identity, prompt.TEMPLATE, settings.confidence)
        """Names all that shapes a label besides its text and its definition."""
        self.largest_pack = self.pack = Pack(settings.pack_rows, settings.pack_definitions)
        self._packer = Packer(settings, view)
        self._thinks = False

    def requests(self, order: Order, cells: Mask, pack: Pack, attempt: Attempt = FRESH) -> Iterator[Request]:
        """Ask for these cells of the order. Requests that share a prefix follow each other, for prompt caching."""
        pack = attempt.limit(Pack(*pack))
        for rows, columns in blocks(cells):
            asked = [order.definitions[column] for column in columns]
            for group in self._packer.groups(asked, pack.definitions):
                definitions = [asked[position] for position in group]
                note = {
                    "source": self.source,
                    "definitions": [each.key for each in definitions],
                    "attempt": attempt,
                    "thinks": self._thinks,
                }
                roomy = self._thinks or attempt != FRESH
                packed = self._packer.requests(rows.tolist(), order.text_of, definitions, pack.rows, roomy=roomy)
                for members, request in packed:
                    yield replace(request, note=request.note | note | {"texts": [order.keys[row] for row in members]})

    def read(self, reply: Reply) -> Answer:
        note = reply.note
        # The labels always fit their limit, so a model that is cut off thinks first, and will do so in every reply.
        # The note tells the next process, which may be the one to collect a batch.
        self._thinks |= reply.failure == "cut_off" or note.get("thinks", False)
        return Answer(
            source=note["source"],
            texts=note["texts"],
            definitions=note["definitions"],
            labels=prompt.read_reply(reply.text, note["ids"], note["sizes"]),
            model=reply.model or self.name,
            attempt=Attempt(*note["attempt"]),
        )
