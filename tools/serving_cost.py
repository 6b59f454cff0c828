"""What features cost to serve, for one text a call. These are estimates rather than timings, so that a run repeats.

Phrase rules share one tokenising of the text, and students one featurisation. That is most of what either costs, and
a set pays it once. `benchmarks/students.py` prints the estimates beside timings.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .arrays import Floats
from .definitions import FeatureDefinition
from .students.grams import MOST_CHARACTERS

# Milliseconds for a call, and for each thousand characters.
_SHARED = {"trait": (0.0, 0.0), "phrases": (0.03, 0.15), "student": (0.55, 0.5)}
_OWN = {"trait": (0.003, 0.02), "phrases": (0.001, 0.001), "student": (0.001, 0.01)}


class Allowance(NamedTuple):
    """Each definition's cost, and what the chosen ones may add up to."""

    costs: Floats
    budget: float | None


def serving_cost_ms(definitions: Sequence[FeatureDefinition], texts: Sequence[str]) -> float:
    """For the whole set, on a text of these texts' mean length."""
    shared, own = _prices(texts)
    kinds = list(map(_kind, definitions))
    return sum(shared[kind] for kind in dict.fromkeys(kinds)) + sum(own[kind] for kind in kinds)


def allowances(
    definitions: Sequence[FeatureDefinition], texts: Sequence[str], budget: float | None
) -> Iterator[Allowance]:
    """The ways to spend a budget, in each of which costs simply add up. There is always one.

    Each way pays for some of the shared work first, and prices the definitions that need the rest out of reach.
    """
    shared, own = _prices(texts)
    kinds = list(map(_kind, definitions))
    if budget is None:
        yield Allowance(np.array([shared[kind] + own[kind] for kind in kinds]), None)
        return
    optional = [kind for kind in shared if shared[kind] and kind in kinds and shared[kind] + own[kind] <= budget]
    for count in range(len(optional) + 1):
        for paid in combinations(optional, count):
            left = budget - sum(shared[kind] for kind in paid)
            costs = np.array([own[kind] if kind in paid or not shared[kind] else 2 * budget for kind in kinds])
            if (costs <= left).any() or not optional:
                yield Allowance(costs, left)


def _kind(definition: FeatureDefinition) -> str:
    return "student" if definition.rule is None else "trait" if definition.rule.trait else "phrases"


def _prices(texts: Sequence[str]) -> tuple[dict[str, float], dict[str, float]]:
    lengths = np.array([len(text) for text in texts] or [0])

    def priced(rates: dict[str, tuple[float, float]]) -> dict[str, float]:
        read = {kind: np.minimum(lengths, MOST_CHARACTERS) if kind == "student" else lengths for kind in rates}
        return {kind: call + rate * float(read[kind].mean()) / 1000 for kind, (call, rate) in rates.items()}

    return priced(_SHARED), priced(_OWN)
