"""Rules: definitions that label text by themselves, held as data."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, field_validator, model_validator

from .arrays import Floats, Labels
from .phrases import PhraseFinder, as_read
from .tokens import Tokens, tokenise
from .traits import TRAITS

MAX_PHRASES = 40
MAX_POINTS = 5
_PART = 20_000


class Rule(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Gives a text a score, from phrases or from one trait of form, and cuts the score into values."""

    phrases: dict[str, Annotated[int, Field(ge=-MAX_POINTS, le=MAX_POINTS)]] | None = Field(
        default=None, min_length=1, max_length=MAX_PHRASES
    )
    """The points that a text gets for holding each phrase, however often."""
    trait: str | None = None
    """A name in `TRAITS`."""
    cuts: tuple[float, ...] = Field(min_length=1, max_length=9)
    """The highest score of each value but the last."""

    @field_validator("phrases")
    @classmethod
    def _can_match(cls, phrases: dict[str, int] | None) -> dict[str, int] | None:
        for phrase in phrases or ():
            if not phrase.strip():
                raise ValueError("a phrase cannot be blank")
            if as_read(phrase) != phrase:
                raise ValueError(f"{phrase!r} can never match, since it is read as {as_read(phrase)!r}")
        return phrases

    @field_validator("trait")
    @classmethod
    def _is_known(cls, trait: str | None) -> str | None:
        if trait is not None and trait not in TRAITS:
            raise ValueError(f"must be one of {', '.join(TRAITS)}")
        return trait

    @field_validator("cuts")
    @classmethod
    def _rise(cls, cuts: tuple[float, ...]) -> tuple[float, ...]:
        if any(low >= high for low, high in pairwise(cuts)):
            raise ValueError("must rise")
        return cuts

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.phrases is None) == (self.trait is None):
            raise ValueError("a rule needs either phrases or a trait")
        return self

    def __hash__(self) -> int:
        return hash((frozenset((self.phrases or {}).items()), self.trait, self.cuts))


class Corpus:
    """Texts, with what has been worked out about them so far."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self._traits: dict[str, Floats] = {}

    @cached_property
    def tokens(self) -> Tokens:
        return tokenise(self.texts)

    def trait(self, name: str) -> Floats:
        """Each text's measure."""
        if name not in self._traits:
            self._traits[name] = np.fromiter(map(TRAITS[name].measure, self.texts), np.float64, len(self.texts))
        return self._traits[name]


class RuleSet:
    """Rules compiled once, so that a text is read once for them all."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        phrases = list(dict.fromkeys(phrase for rule in rules for phrase in rule.phrases or ()))
        self._rules = list(rules)
        self._finder = PhraseFinder(phrases) if phrases else None
        self._points = np.array([[(rule.phrases or {}).get(each, 0) for each in phrases] for rule in rules], np.int8)
        self._cuts = [np.array(rule.cuts) for rule in rules]

    def apply(self, texts: Sequence[str]) -> Labels:
        """Label every text with every rule."""
        return self.label(_in_parts(texts))

    def label(self, parts: Iterable[Corpus]) -> Labels:
        """The same for texts that may have been read before."""
        return np.concatenate([self._label(part) for part in parts])

    def _label(self, corpus: Corpus) -> Labels:
        size = len(corpus.texts)
        labels = np.empty((size, len(self._rules)), dtype=np.int8)
        if self._finder is not None:
            rows, phrases = self._finder.find(corpus.tokens)
        for column, rule in enumerate(self._rules):
            scores = corpus.trait(rule.trait) if rule.trait else np.bincount(rows, self._points[column][phrases], size)
            labels[:, column] = self._cuts[column].searchsorted(scores)
        return labels


def apply_rules(texts: Sequence[str], rules: Sequence[Rule]) -> Labels:
    """Label every text with every rule. A search brings new rules to the same texts, so the last texts stay read."""
    return _compiled(tuple(rules)).label(_remembered(tuple(texts)))


def _in_parts(texts: Sequence[str]) -> Iterator[Corpus]:
    """Matching needs several times a text's own memory, so it takes a part at a time. There is always one."""
    return (Corpus(texts[start : start + _PART]) for start in range(0, max(len(texts), 1), _PART))


@lru_cache(maxsize=2)
def _remembered(texts: tuple[str, ...]) -> list[Corpus]:
    return list(_in_parts(texts))


_compiled = lru_cache(maxsize=2)(RuleSet)
