"""The extractor's prompt and schema, and the reading of its reply.

A label is a code such as `C2`: the definition's letter and the value's position. That is two tokens, and each label
names its own definition, so a model that skips one does not shift the rest. A row is named by its ID in the same way.
"""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from itertools import count, islice
from string import Template, ascii_uppercase
from typing import Any

import numpy as np

from ..arrays import MISSING, Labels
from ..definitions import FeatureDefinition
from ..masking import Masker

TEMPLATE = files(__package__).joinpath("prompt.txt").read_text(encoding="utf-8")

_CONFIDENCE = " Follow each code with a semicolon and your confidence in it, from 0.0 to 1.0."
_ROW_ID = re.compile(r"r\d{3,}")
_ROW = re.compile(r'"(r\d+)"\s*:\s*(?:"([^"]*)"|\[([^\]]*)\])')
_CODE = re.compile(r"([A-Z]{1,4})([0-9]{1,3})(?:;[0-9.]*)?")
_ONLY_CODES = re.compile(rf'(?:{_CODE.pattern}|[\s,"])*')


def letter(position: int) -> str:
    """A to Z, then AA, AB and so on."""
    before, last = divmod(position, 26)
    return (letter(before - 1) if before else "") + ascii_uppercase[last]


def row_ids(texts: Sequence[str]) -> list[str]:
    """IDs that none of the texts holds, so that none can pose as another.

    They do not count upwards: a model that skips a row has to copy the next ID, and cannot renumber the rest.
    """
    taken = set(_ROW_ID.findall(" ".join(texts).lower()))
    ids = (f"r{100 + (317 + 379 * row) % 900 + 1000 * (row // 900)}" for row in count())
    return list(islice((each for each in ids if each not in taken), len(texts)))


def describe(position: int, definition: FeatureDefinition, mask: Masker) -> str:
    """One definition as the extractor reads it."""
    name = letter(position)
    values = " | ".join(f"{name}{index} {mask(value)}" for index, value in enumerate(definition.values))
    lines = (f"{name}. {mask(definition.name)}: {mask(definition.description)}", values)
    return "\n".join(" ".join(line.split()) for line in lines)


def system_prompt(definitions: Sequence[FeatureDefinition], mask: Masker, confidence: bool) -> str:
    """All that the requests for these definitions share."""
    codes = [f"{letter(position)}<digit>{';<confidence>' * confidence}" for position in range(min(len(definitions), 3))]
    return Template(TEMPLATE).substitute(
        features="\n\n".join(describe(position, each, mask) for position, each in enumerate(definitions)),
        confidence=_CONFIDENCE * confidence,
        form=" ".join(codes) + " ..." * (len(definitions) > 3),
    )


def user_prompt(ids: Sequence[str], texts: Sequence[str]) -> str:
    """The rows, quoted, one on a line."""
    return json.dumps(dict(zip(ids, texts, strict=True)), ensure_ascii=False, indent=0, separators=(",", ":"))


def reply_schema(ids: Sequence[str], sizes: Sequence[int], confidence: bool) -> dict[str, Any]:
    """A pattern holds the values, since enums for every row would pass the limits of a strict schema."""
    suffix = r";[01]\.[0-9]" * confidence
    codes = " ".join(f"{letter(position)}[0-{size - 1}]{suffix}" for position, size in enumerate(sizes))
    return {
        "type": "object",
        "properties": {each: {"$ref": "#/$defs/codes"} for each in ids},
        "required": list(ids),
        "additionalProperties": False,
        "$defs": {"codes": {"type": "string", "pattern": f"^{codes}$"}},
    }


def read_reply(text: str, ids: Sequence[str], sizes: Sequence[int]) -> Labels:
    """Keep every label that the reply gives beyond doubt, even if it is cut off or is not quite JSON."""
    rows = {each: row for row, each in enumerate(ids)}
    letters = [letter(column) for column in range(len(sizes))]
    given: list[dict[str, int]] = [{} for _ in ids]
    for row_id, quoted, listed in _ROW.findall(text.rpartition("</think>")[2]):
        codes = (quoted or listed).upper()
        # Other words mean prose or a copy of the text, in which "A4" is no label.
        if row_id in rows and _ONLY_CODES.fullmatch(codes):
            values = given[rows[row_id]]
            for name, digits in _CODE.findall(codes):
                if values.setdefault(name, value := int(digits)) != value:
                    values[name] = MISSING
    labels = np.array([[values.get(name, MISSING) for name in letters] for values in given])
    return np.where(labels < sizes, labels, MISSING).astype(np.int8)
