"""Turns a mined score into a definition that a person can check: cuts, a name, named values and the rule in words."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from ...tools.arrays import Floats
from ...tools.definitions import FeatureDefinition
from ...tools.rules import Rule
from ...tools.traits import TRAITS

_MOST_VALUES = 10
_DEGREES = {
    1: [""],
    2: ["", "strongly"],
    3: ["slightly", "", "strongly"],
    4: ["slightly", "", "strongly", "very strongly"],
    5: ["barely", "slightly", "", "strongly", "very strongly"],
}


def trait_definition(trait: str, measures: Floats) -> FeatureDefinition:
    """Cut a trait into ranges."""
    cuts = choose_cuts(np.log1p(measures), measures, 8)
    unit = TRAITS[trait].unit
    values = [f"{span} {unit}" for span in _spans(cuts)]
    rule = Rule(trait=trait, cuts=tuple(cuts))
    return FeatureDefinition(name=trait, values=values, description=f"{TRAITS[trait].what}.", rule=rule)


def list_definition(points: Mapping[str, int], scores: Floats, direction: tuple[str, str]) -> FeatureDefinition:
    """Cut a list's score into degrees."""
    cuts = choose_cuts(scores, scores, _MOST_VALUES)
    name = "_".join(re.findall(r"[^\W_]+", "says " + " ".join(list(points)[:3])))[:60].strip("_")
    rule = Rule(phrases=dict(points), cuts=tuple(cuts))
    return FeatureDefinition(name=name, values=_spans(cuts), description=str(points), rule=rule)


def choose_cuts(positions: Floats, scores: Floats, most: int) -> list[int]:
    """The cuts of whole scores that lose the least of their `positions`, with no value too rare to learn from."""
    levels, first, counts = np.unique(scores, return_index=True, return_counts=True)
    sizes, sums = np.r_[0, counts.cumsum()], np.r_[0, (counts * positions[first]).cumsum()]
    edges = np.unique(sizes.searchsorted(np.linspace(0, len(scores), 200)))
    size, total = sizes[edges] - sizes[edges, None], sums[edges] - sums[edges, None]
    worth = np.where(size >= min(max(20, 0.01 * len(scores)), 200), total**2 / np.maximum(size, 1), -np.inf)
    best, paths = worth[0], [[] for _ in edges]
    found = []
    for _ in range(most - 1):
        options = best[:, None] + worth
        best, paths = options.max(axis=0), [[*paths[start], start] for start in options.argmax(axis=0)]
        if best[-1] > -np.inf:
            found = paths[-1]
    cuts = [int(levels[edges[edge] - 1]) for edge in found] or [int(levels[0])]
    return cuts if len(cuts) > 1 else [cuts[0], cuts[0] + 1]


def _spans(cuts: list[int]) -> list[str]:
    between = [str(high) if high == low + 1 else f"{low + 1} to {high}" for low, high in pairwise(cuts)]
    return [f"{cuts[0]} or less", *between, f"{cuts[-1] + 1} or more"]
