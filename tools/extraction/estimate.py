"""Estimates what labelling will take, by building the real requests for a sample of the texts."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..definitions import FeatureDefinition
from ..llm.tokens import count_tokens
from ..masking import TextView
from ..settings import Settings
from . import agreement
from .packing import Packer

DEFINITION_TOKENS = 95
"""About what an Architect writes for one definition."""

_CACHED_FROM = 1024
_MESSAGE_TOKENS = 11
_SAMPLED_TEXTS = 400
_TYPICAL = FeatureDefinition(
    name="sem_kind_of_evidence",
    values=["own_experience", "measurement", "hearsay", "bare_opinion", "mixed", "none"],
    description="What the writer rests the main claim on. own_experience = something that happened to the writer; "
    "measurement = figures or tests; hearsay = what other people said or wrote; bare_opinion = a verdict with no "
    "reason; mixed = several of these alike; none = no claim is made.",
)


class Usage(NamedTuple):
    requests: int
    input_tokens: int
    """The cached ones included."""
    cached_tokens: int
    output_tokens: int


def total(usages: Iterable[Usage]) -> Usage:
    return Usage(*(sum(column) for column in zip(Usage(0, 0, 0, 0), *usages, strict=True)))


def extraction_usage(
    texts_sample: Sequence[str],
    purchases: Iterable[tuple[int, int]],
    settings: Settings,
    definitions: Sequence[FeatureDefinition] = (),
) -> Usage:
    """What it takes to label so many distinct texts with so many definitions, for each of the purchases.

    The definitions are taken to be like `definitions`, or else of a typical length.
    """
    view = TextView(settings)
    texts = [text for text in texts_sample if text.strip()]
    texts = [view(text) for text in texts[:: math.ceil(len(texts) / _SAMPLED_TEXTS) or 1]]
    packer = Packer(settings, view)
    measured: dict[tuple[int, int], Usage] = {}
    usages = []
    for rows, count in purchases:
        if not (rows and count and texts):
            continue
        like = [(definitions or [_TYPICAL])[at % max(len(definitions), 1)] for at in range(count)]
        for group in packer.groups(like, settings.pack_definitions):
            if (rows, len(group)) not in measured:
                measured[rows, len(group)] = _measure(packer, texts, rows, [like[at] for at in group], settings)
            usages.append(measured[rows, len(group)])
    return total(usages)


def checking_usage(texts_sample: Sequence[str], settings: Settings) -> Usage:
    """What the check of the packing takes, if the first pack passes it."""
    if not settings.check_packing or settings.pack_rows == settings.pack_definitions == 1:
        return total([])
    rows = max(settings.pack_rows, agreement.CHECKED_ROWS)
    definitions = min(settings.proposals, settings.pack_definitions)
    singles = 2 * min(agreement.CHECKED_LABELS, rows * definitions)
    packed = extraction_usage(texts_sample, [(rows, definitions)], settings)
    return total([packed, extraction_usage(texts_sample, [(singles, 1)], settings.changed(pack_rows=1))])


def _measure(
    packer: Packer, texts: list[str], rows: int, definitions: list[FeatureDefinition], settings: Settings
) -> Usage:
    # Whole packs, so that a short last one is not multiplied.
    built = min(rows, math.ceil(len(texts) / settings.pack_rows) * settings.pack_rows)
    packed = packer.requests(range(built), lambda row: texts[row % len(texts)], definitions, settings.pack_rows)
    requests = [request for _, request in packed]
    count = math.ceil(len(requests) * rows / built - 1e-9)
    prefixes = [count_tokens(each.system + json.dumps(each.schema, separators=(",", ":"))) for each in requests]
    prefix = float(np.mean(prefixes))
    quoted = sum(count_tokens(each.user) for each in requests) * rows / built
    cached = prefix * (count - len(set(prefixes))) if prefix >= _CACHED_FROM else 0
    # A row takes its ID and punctuation, and a label its letter and its digit.
    output = rows * (4 + len(definitions) * (6 if settings.confidence else 2)) + count
    return Usage(count, round(count * (prefix + _MESSAGE_TOKENS) + quoted), round(cached), output)
