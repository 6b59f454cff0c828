"""Estimates what labelling will take, by building the real requests for a sample of the texts."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..definitions import FeatureDefinition
from ..llm.billing import Bill, total
from ..llm.tokens import count_tokens
from ..masking import TextView
from ..settings import Settings
from . import agreement
from .packing import Packer

DEFINITION_TOKENS = 95
"""About what an Architect writes for one definition."""

_CACHED_BETWEEN = (900, 1150)
"""A prefix is cached from 1,024 tokens on, and its length is only estimated."""
_MESSAGE_TOKENS = 11
_SAMPLED_TEXTS = 400
_TYPICAL = FeatureDefinition(
    name="sem_kind_of_evidence",
    values=["own_experience", "measurement", "hearsay", "bare_opinion", "mixed", "none"],
    description="What the writer rests the main claim on. own_experience = something that happened to the writer; "
    "measurement = figures or tests; hearsay = what other people said or wrote; bare_opinion = a verdict with no "
    "reason; mixed = several of these alike; none = no claim is made.",
)


class Meter:
    """Definitions are taken to be as long as those in `like`, or else of a typical length."""

    def __init__(self, texts_sample: Sequence[str], settings: Settings, like: Sequence[FeatureDefinition] = ()) -> None:
        view = TextView(settings)
        texts = [text for text in texts_sample if text.strip()]
        self._texts = [view(text) for text in texts[:: math.ceil(len(texts) / _SAMPLED_TEXTS) or 1]]
        self._settings, self._like = settings, like or [_TYPICAL]
        self._packer = Packer(settings, view)
        self._widths: dict[int, list[int]] = {}
        self._shapes: dict[tuple[int, int], _Shape] = {}

    def usage(self, purchases: Iterable[tuple[int, int]]) -> Bill:
        """What it takes to label so many distinct texts with so many definitions, for each of the purchases."""
        return total(
            self._measure(rows, width, self._settings.pack_rows)
            for rows, count in purchases
            if rows and count and self._texts
            for width in self._widths_of(count)
        )

    def checking(self, definitions: int) -> Bill:
        """What the check of the packing takes, if the first pack passes it."""
        settings = self._settings
        if not (settings.check_packing and self._texts and definitions):
            return Bill()
        if settings.pack_rows == settings.pack_definitions == 1:
            return Bill()
        rows, definitions = max(settings.pack_rows, agreement.CHECKED_ROWS), min(definitions, settings.pack_definitions)
        singles = 2 * min(agreement.CHECKED_LABELS, rows * definitions)
        return total([self.usage([(rows, definitions)]), self._measure(singles, 1, 1)])

    def _definitions(self, count: int) -> list[FeatureDefinition]:
        return [self._like[at % len(self._like)] for at in range(count)]

    def _widths_of(self, count: int) -> list[int]:
        if count not in self._widths:
            groups = self._packer.groups(self._definitions(count), self._settings.pack_definitions)
            self._widths[count] = [len(group) for group in groups]
        return self._widths[count]

    def _measure(self, rows: int, width: int, most: int) -> Bill:
        if (width, most) not in self._shapes:
            self._shapes[width, most] = self._shape(width, most)
        shape = self._shapes[width, most]
        count = math.ceil(rows / shape.rows - 1e-9)
        cached = shape.prefix * max(count - shape.prefixes, 0) * float(np.interp(shape.prefix, _CACHED_BETWEEN, (0, 1)))
        # A row takes its ID and punctuation, and a label its letter and its digit.
        output = rows * (4 + width * (6 if self._settings.confidence else 2)) + count
        return Bill(count, round(count * (shape.prefix + _MESSAGE_TOKENS) + rows * shape.text), output, round(cached))

    def _shape(self, width: int, most: int) -> "_Shape":
        texts = self._texts
        # Whole packs, so that a short last one does not count.
        built = math.ceil(len(texts) / most) * most
        packed = self._packer.requests(
            range(built), lambda row: texts[row % len(texts)], self._definitions(width), most
        )
        requests = [request for _, request in packed]
        prefixes = [count_tokens(each.system + json.dumps(each.schema, separators=(",", ":"))) for each in requests]
        quoted = sum(count_tokens(each.user) for each in requests)
        return _Shape(built / len(requests), quoted / built, float(np.mean(prefixes)), len(set(prefixes)))


class _Shape(NamedTuple):
    """The average request for some number of definitions."""

    rows: float
    text: float
    """The tokens of one row."""
    prefix: float
    prefixes: int
    """How many different prefixes there are, each of which misses the prompt cache once."""
