"""Feature definitions, and the checks that a proposal passes before it is labelled."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import BaseModel, Field, StringConstraints, ValidationError, field_validator, model_validator

from .errors import InputError
from .rules import Rule
from .seeds import digest

MAX_NAME = 80

Value = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]


class FeatureDefinition(BaseModel, frozen=True):
    """A question about a text, with a short list of possible answers.

    With a `rule` it labels text by itself. Without one, an extractor reads the description.
    """

    name: str = Field(max_length=MAX_NAME)
    type: Literal["single"] = "single"
    values: list[Value] = Field(min_length=3, max_length=10)
    description: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
    rule: Rule | None = None

    @field_validator("name")
    @classmethod
    def _is_snake_case(cls, name: str) -> str:
        if not name[:1].isalpha() or name != _snake_case(name):
            raise ValueError("must be snake_case and start with a letter")
        return name

    @field_validator("values")
    @classmethod
    def _are_distinct(cls, values: list[str]) -> list[str]:
        if len({_plain(value) for value in values}) < len(values):
            raise ValueError("must be distinct")
        return values

    @model_validator(mode="after")
    def _rule_fits_values(self) -> Self:
        if self.rule is not None and len(self.rule.cuts) + 1 != len(self.values):
            raise ValueError("a rule needs one cut fewer than there are values")
        return self

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def key(self) -> str:
        """Names the whole definition, for the label cache."""
        return digest(self.to_json())

    @property
    def meaning(self) -> str:
        """The same for two definitions that differ only in name, order of values, letter case or spacing."""
        if self.rule is not None:
            return digest(self.rule.model_dump(mode="json"))
        return digest(sorted(map(_plain, self.values)), _plain(self.description))

    def to_json(self) -> dict[str, Any]:
        """The definition as plain data, in the paper's format."""
        return self.model_dump(mode="json", exclude_none=True)


@dataclass(frozen=True)
class Rejection:
    """A proposal that will not be labelled."""

    name: str
    reason: str


def admit(
    proposals: Iterable[object],
    tested: Iterable[FeatureDefinition] = (),
    *,
    columns: Collection[str] = (),
    banned: Collection[str] = (),
) -> tuple[list[FeatureDefinition], list[Rejection]]:
    """Sort proposals into new definitions and rejections.

    A new definition whose name is taken, by a tested one or by one of the table's `columns`, gets a numbered name.
    """
    meanings = {definition.meaning: definition.name for definition in tested}
    taken = {*meanings.values(), *columns}
    admitted, rejected = [], []
    for proposal in proposals:
        definition = _mend(proposal)
        if isinstance(definition, Rejection):
            rejected.append(definition)
        elif is_banned(definition.name, banned):
            rejected.append(Rejection(definition.name, "banned"))
        elif definition.meaning in meanings:
            rejected.append(Rejection(definition.name, f"repeats {meanings[definition.meaning]}"))
        else:
            name = _free_name(definition.name, taken)
            meanings[definition.meaning] = name
            taken.add(name)
            admitted.append(definition.model_copy(update={"name": name}))
    return admitted, rejected


def read_definitions(source: Iterable[object] | str | PathLike[str]) -> list[FeatureDefinition]:
    """A user's own definitions, given as they are or in a JSON file. One that cannot be mended is an error."""
    if isinstance(source, str | PathLike):
        try:
            stored = json.loads(Path(source).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{source} cannot be read as JSON: {error}") from None
        stored = stored.get("features", [stored]) if isinstance(stored, dict) else stored
        source = stored if isinstance(stored, list) else [stored]
    usable, unusable = admit([source] if isinstance(source, FeatureDefinition | Mapping) else source)
    if unusable:
        raise InputError(f"The definition {unusable[0].name!r} cannot be used: {unusable[0].reason}.")
    return usable


def is_banned(name: str, banned: Collection[str]) -> bool:
    """Whether a name, or the name that it is a numbered version of, matches a pattern such as `*gender*`."""
    names = (name, regex.sub(r"_v\d+$", "", name))
    return any(fnmatchcase(each, pattern.lower()) for each in names for pattern in banned)


def _mend(proposal: object) -> FeatureDefinition | Rejection:
    if isinstance(proposal, FeatureDefinition):
        return proposal
    if not isinstance(proposal, Mapping):
        return Rejection(str(proposal)[:MAX_NAME], "not a definition")
    fields = dict(proposal)
    if isinstance(name := fields.get("name"), str):
        fields["name"] = _snake_case(name)
    if isinstance(values := fields.get("values"), list | tuple) and all(isinstance(value, str) for value in values):
        spellings: dict[str, str] = {}
        for value in values:
            spellings.setdefault(_plain(value), " ".join(value.split()))
        fields["values"] = list(spellings.values())
    try:
        return FeatureDefinition.model_validate(fields)
    except ValidationError as error:
        return Rejection(str(fields.get("name", "unnamed"))[:MAX_NAME], complaints(error))


def complaints(error: ValidationError) -> str:
    """What pydantic found wrong, on one line."""
    found = ((".".join(map(str, each["loc"])), each["msg"].removeprefix("Value error, ")) for each in error.errors())
    return "; ".join(f"{field}: {message}" if field else message for field, message in found)


def _free_name(name: str, taken: Collection[str]) -> str:
    if name not in taken:
        return name
    versions = (f"{name[: MAX_NAME - 7].rstrip('_')}_v{number}" for number in count(2))
    return next(version for version in versions if version not in taken)


def _snake_case(name: str) -> str:
    spaced = regex.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return "_".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", spaced.lower()))


def _plain(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())
