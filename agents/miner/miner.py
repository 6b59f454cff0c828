"""The Miner: an Architect that needs no model, and writes rules for what the current model gets wrong."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

import numpy as np

from ...tools.arrays import Floats
from ...tools.definitions import FeatureDefinition, is_banned
from ...tools.traits import TRAITS
from ..protocols import Brief
from .directions import Direction, find_directions
from .effects import K, fit_effects
from .reading import Reading
from .scorecards import Scorecards
from .wording import list_definition, topic_definition, trait_definition

T = TypeVar("T")

_ALIKE = 0.97
"""A score that correlates so well with a tested one is nothing new."""


class Miner:
    """Mines the residuals of the learning rows for phrase lists, traits of form and topics."""

    def __init__(self) -> None:
        self._last: tuple[object, Reading] | None = None

    def propose(self, brief: Brief) -> list[FeatureDefinition]:
        """The few rules that show promise and are not like any tested one."""
        if not len(brief.examples.texts):
            return []
        reading = self._read(brief)
        rules = [each.rule for each in brief.hall_of_fame if each.rule is not None]
        lists = [reading.scores(rule.phrases) for rule in rules if rule.phrases]
        traits = [reading.trait(rule.trait) for rule in rules if rule.trait]
        directions = find_directions(brief.examples, reading, lists, traits)
        sources = [
            *(_lists(brief, reading, direction, rank) for rank, direction in enumerate(directions)),
            _traits(brief, reading, directions),
            _topics(reading, directions),
        ]
        seen = [_profile(reading, each) for each in brief.tested if each.rule is not None]
        proposals = []
        # In turns, so that a small count still gets the best of each kind.
        for definition in filter(None, chain.from_iterable(zip_longest(*sources))):
            profile = _profile(reading, definition)
            if profile.any() and all(abs(profile @ other) < _ALIKE for other in seen):
                seen.append(profile)
                proposals.append(definition)
        return proposals[: brief.count]

    def _read(self, brief: Brief) -> Reading:
        examples = brief.examples
        key = (list(examples.texts), examples.units.tobytes(), list(brief.banned), brief.seed)
        if self._last is None or self._last[0] != key:
            self._last = key, Reading(examples.texts, examples.units, brief.banned, brief.seed)
        return self._last[1]


def _lists(brief: Brief, reading: Reading, direction: Direction, rank: int) -> Iterator[FeatureDefinition]:
    # A long text has more of every phrase. Length is a feature of its own, and lists should not spend phrases on it.
    evidence = direction.unlisted.beyond(reading.trait("text_length")) if K["part"] else direction.unlisted
    effects = fit_effects(reading.matrix, evidence, reading.check)
    if effects is None:
        return
    chosen = [each.rule.phrases for each in brief.hall_of_fame if each.rule is not None and each.rule.phrases]
    cards = Scorecards(reading, evidence, effects, chosen)
    room = max((brief.max_features - len(chosen)) // (rank + 1), 1)
    for card in chain(cards.revisions(), cards.additions(room)):
        yield list_definition(card, reading.scores(card), direction.words, reading.shares)


def _traits(brief: Brief, reading: Reading, directions: Sequence[Direction]) -> Iterator[FeatureDefinition]:
    tested = {each.rule.trait for each in brief.tested if each.rule is not None}
    untested = [name for name in TRAITS if name not in tested and not is_banned(name, brief.banned)]
    for name in _promising(untested, reading.trait, directions)[: K["traits"]]:
        yield trait_definition(name, reading.corpus.trait(name))


def _topics(reading: Reading, directions: Sequence[Direction]) -> Iterator[FeatureDefinition]:
    def count(words: Sequence[str]) -> Floats:
        return reading.scores(dict.fromkeys(words, 1))

    for words in _promising(reading.topics, count, directions)[: K["topics"]]:
        yield topic_definition(words, count(words))


def _promising(options: Sequence[T], measure: Callable[[T], Floats], directions: Sequence[Direction]) -> list[T]:
    """The options that the residuals follow, in a line or a bend, by more than chance. The strongest is first."""
    gains = []
    for option in options:
        line = measure(option) - measure(option).mean()
        curve = np.column_stack([line, line**2])
        gains.append(max((each.now.gain(curve @ each.now.slopes(curve)) for each in directions), default=0))
    bar = 2 * np.log(len(directions) or 1) + K["tz"] * 2
    return [options[each] for each in np.argsort(np.negative(gains), kind="stable") if gains[each] > bar]


def _profile(reading: Reading, definition: FeatureDefinition) -> Floats:
    """A rule's values on the learning rows, scaled so that the product of two is their correlation."""
    rule = definition.rule
    assert rule is not None
    scores = reading.corpus.trait(rule.trait) if rule.trait else reading.scores(rule.phrases or {})
    values = np.searchsorted(rule.cuts, scores)
    centred: Floats = values - values.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)
