"""Turns a mined score into a definition that a person can check: a name, named values and the rule in words."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import regex

from ...tools.arrays import Floats
from ...tools.definitions import FeatureDefinition
from ...tools.phrases import is_stem
from ...tools.rules import Rule
from ...tools.tokens import is_unspaced, unjoin
from ...tools.traits import TRAITS
from .cuts import choose_cuts

_DEGREES = ("slightly", "clearly", "strongly")
_COMMON = 0.2
"""A word in more than this share of the texts is taken for grammar, whatever the language."""


def trait_definition(trait: str, measures: Floats, gain: float) -> FeatureDefinition:
    """A trait of form, cut into ranges."""
    cuts = choose_cuts(measures, np.log1p(measures), gain)
    values = _amounts(cuts, TRAITS[trait].unit)
    rule = Rule(trait=trait, cuts=tuple(cuts))
    return FeatureDefinition(name=trait, values=values, description=f"{TRAITS[trait].what}.", rule=rule)


def topic_definition(
    words: Sequence[str], scores: Floats, gain: float, shares: Mapping[str, float]
) -> FeatureDefinition:
    """How many of a topic's words a text has."""
    cuts = choose_cuts(scores, scores, gain)
    return FeatureDefinition(
        name=_name("topic", _keywords(_spelled_out(words, shares), 3) or "words"),
        values=_amounts(cuts, "word"),
        description=f"How many of these words the text has{_stem_note(words)}: {_quoted(words)}.",
        rule=Rule(phrases=dict.fromkeys(words, 1), cuts=tuple(cuts)),
    )


def list_definition(
    points: Mapping[str, int], scores: Floats, gain: float, direction: tuple[str, str], shares: Mapping[str, float]
) -> FeatureDefinition:
    """How far a text leans to one side of a list. Each side goes by the name of its most telling phrase."""
    cuts = choose_cuts(scores, scores, gain)
    against, towards = ({phrase: each for phrase, each in points.items() if each * sign > 0} for sign in (-1, 1))
    low, high = _leading_phrases(against, towards, shares), _leading_phrases(towards, against, shares)
    sides = [keywords for side in (high, low) if (keywords := _keywords(side, 2))]
    name = _name(sides[0], "vs", sides[1]) if len(sides) == 2 else _name("says", *sides or ["phrases"])
    parts = [f"Adds up points for the phrases that the text has, each counted once{_stem_note(points)}."]
    for side, leaning in ((towards, direction[1]), (against, direction[0])):
        levels = sorted(set(side.values()), key=abs, reverse=True)
        tiers = [f"{level:+d} {_quoted(phrase for phrase in side if points[phrase] == level)}" for level in levels]
        parts += [f"Towards {leaning[:200]}: {'; '.join(tiers)}."] if side else []
    values = _leanings(cuts, low, high) if len(points) > 1 else _presence(cuts, *next(iter(points.items())))
    rule = Rule(phrases=dict(points), cuts=tuple(cuts))
    return FeatureDefinition(name=name, values=values, description=" ".join(parts), rule=rule)


def is_telling(phrase: str, share: float) -> bool:
    """Whether a phrase says something when it is read alone, as punctuation and the small words of grammar do not."""
    tokens = unjoin(phrase.removesuffix("*"))
    if share > _COMMON or not all(token[0].isalnum() for token in tokens) or not tokens:
        return False
    return len(tokens) > 1 if is_unspaced(tokens[0]) else max(map(len, tokens)) > 3


def _leading_phrases(side: Mapping[str, int], opposite: Collection[str], shares: Mapping[str, float]) -> list[str]:
    """The phrases that best stand for a side: strong, telling, not too rare, and better one word than two."""
    weights = {}
    for phrase, points in side.items():
        plainness = (1 if is_telling(phrase, shares[phrase]) else 0.25) / (2 if " " in phrase else 1)
        weights[phrase] = plainness * abs(points) ** 1.5 * min(shares[phrase], 0.1) ** 0.4
    best = sorted(weights, key=lambda phrase: -weights[phrase])[:8]
    return _spelled_out([phrase for phrase in best if weights[phrase] >= 0.4 * weights[best[0]]], shares, opposite)


def _spelled_out(phrases: Sequence[str], shares: Mapping[str, float], but: Collection[str] = ()) -> list[str]:
    """With the commonest word in place of each stem. `shares` has the commonest phrase first."""

    def spelled(stem: str) -> str:
        words = (word for word in shares if word.startswith(stem) and " " not in word and not is_stem(word))
        return next((word for word in words if word not in but), stem)

    return [spelled(phrase[:-1]) if is_stem(phrase) else phrase for phrase in phrases]


def _leanings(cuts: Sequence[int], against: Sequence[str], towards: Sequence[str]) -> list[str]:
    spans = _spans(cuts)
    middle = int(np.searchsorted(cuts, 0))
    values = []
    for position, span in enumerate(spans):
        side, steps = (against, middle) if position < middle else (towards, len(cuts) - middle)
        if position == middle or not side:
            values.append(f"neutral ({span})")
        else:
            degree = _DEGREES[int(len(_DEGREES) * (abs(position - middle) - 0.5) / steps)]
            values.append(f'{degree} "{side[0]}" ({span})')
    return values


def _presence(cuts: Sequence[int], phrase: str, points: int) -> list[str]:
    """One phrase gives two scores, and a definition needs three values."""
    names = {int(np.searchsorted(cuts, points)): f'has "{phrase}"', int(np.searchsorted(cuts, 0)): f'no "{phrase}"'}
    return [f"{names.get(position, 'unused')} ({span})" for position, span in enumerate(_spans(cuts))]


def _spans(cuts: Sequence[int]) -> list[str]:
    between = [str(high) if high == low + 1 else f"{low + 1} to {high}" for low, high in pairwise(cuts)]
    return [f"{cuts[0]} or less", *between, f"{cuts[-1] + 1} or more"]


def _amounts(cuts: Sequence[int], unit: str) -> list[str]:
    """Name ranges of counts of a unit, which is given in the singular, or of a percentage."""

    def amount(span: str) -> str:
        return f"{span}%" if unit == "%" else f"{span} {unit}{'' if span == '1' else 's'}"

    first = "none" if cuts[0] == 0 else f"up to {amount(str(cuts[0]))}"
    return [first, *map(amount, _spans(cuts)[1:-1]), f"over {amount(str(cuts[-1]))}"]


def _keywords(phrases: Sequence[str], count: int) -> str:
    """About `count` different words for a name, from the first phrases. Without any, what the first mark is called."""
    picked: list[str] = []
    for phrase in phrases:
        words = regex.findall(r"[\p{L}\p{M}\p{N}]+", phrase.replace("'", ""))
        repeats = {word[:4] for word in words} & {word[:4] for word in picked}
        fits = len(phrase) <= 16 and (not picked or len(picked) + len(words) <= count)
        if fits and not repeats:
            picked += words
    if not picked and phrases and not phrases[0][0].isalnum():
        picked = regex.findall(r"\w+", unicodedata.name(phrases[0][0], "").lower())[:3]
    return "_".join(picked)


def _name(*parts: str) -> str:
    name = "_".join(parts)
    return (name if name[0].isalpha() else f"says_{name}")[:70].rstrip("_")


def _stem_note(phrases: Iterable[str]) -> str:
    return " (* stands for any ending)" if any(map(is_stem, phrases)) else ""


def _quoted(phrases: Iterable[str]) -> str:
    return ", ".join(f'"{phrase}"' for phrase in phrases)
