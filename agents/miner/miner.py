"""The Miner: an Architect that needs no model, and writes rules for what the current model gets wrong."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from ...tools.arrays import Floats
from ...tools.definitions import FeatureDefinition, is_banned
from ...tools.rules import Rule
from ..protocols import Brief
from .directions import Direction, find_directions
from .effects import fit_effects
from .reading import Reading, novel_profile
from .scorecards import Scorecards
from .wording import list_definition, topic_definition, trait_definition

_MOST_TRAITS = 8
_MOST_TOPICS = 3
_UNEVEN_LENGTHS = 0.5
"""The spread of log lengths at which a long text is several times a short one."""
_CHANCE = 0.05
"""How often a trait or a topic that means nothing is proposed."""


class Miner:
    """Mines the residuals of the learning rows for phrase lists, traits of form and topics.

    Its proposals depend on the brief alone. It keeps the last texts that it read only to save reading them again.
    """

    def __init__(self) -> None:
        self._last: tuple[object, Reading] | None = None

    def propose(self, brief: Brief) -> list[FeatureDefinition]:
        """The few rules that show promise and are not like any tested one."""
        if not any(brief.examples.texts):
            return []
        reading = self._read(brief)
        chosen = _rules(brief.hall_of_fame)
        directions = find_directions(brief.examples, reading, chosen)
        sources = [
            *(_lists(reading, each, chosen, brief.max_features, rank) for rank, each in enumerate(directions, 1)),
            islice(_traits(reading, directions, brief), _MOST_TRAITS),
            islice(_topics(reading, directions), _MOST_TOPICS),
        ]
        tested = (novel_profile(reading.values(rule), []) for rule in _rules(brief.tested))
        seen = [profile for profile in tested if profile is not None]
        proposals = []
        # The sources take turns, so that a small count still gets the best of each.
        for definition in chain.from_iterable(zip_longest(*sources)):
            if definition is None or definition.rule is None or is_banned(definition.name, brief.banned):
                continue
            if (profile := novel_profile(reading.values(definition.rule), seen)) is not None:
                seen.append(profile)
                proposals.append(definition)
        return proposals[: brief.count]

    def _read(self, brief: Brief) -> Reading:
        examples = brief.examples
        key = (list(examples.texts), examples.units.tobytes(), list(brief.banned), brief.seed)
        if self._last is None or self._last[0] != key:
            self._last = key, Reading(examples.texts, examples.units, brief.banned, brief.seed)
        return self._last[1]


def _rules(definitions: Sequence[FeatureDefinition]) -> list[Rule]:
    return [each.rule for each in definitions if each.rule is not None]


def _lists(
    reading: Reading, direction: Direction, chosen: Sequence[Rule], max_features: int, rank: int
) -> Iterator[FeatureDefinition]:
    evidence, length = direction.unlisted, reading.trait("text_length")
    if length.std() > _UNEVEN_LENGTHS:
        # A long text has more of every phrase. Length is a feature of its own, and no list should be spent on it.
        evidence = evidence.beyond([length])
    effects = fit_effects(reading.matrix, evidence, reading.fold)
    if effects is None:
        return
    lists = [rule.phrases for rule in chosen if rule.phrases]
    cards = Scorecards(reading, evidence, effects, lists)
    room = max((max_features - len(lists)) // rank, 1)
    for card, gain in chain(cards.revisions(), cards.additions(room)):
        yield list_definition(card, reading.scores(card), gain, direction.words, reading.shares)


def _traits(reading: Reading, directions: Sequence[Direction], brief: Brief) -> Iterator[FeatureDefinition]:
    tested = {rule.trait for rule in _rules(brief.tested)}
    names = [name for name in reading.traits if name not in tested and not is_banned(name, brief.banned)]
    for best, gain in _promising([reading.trait(name) for name in names], directions):
        yield trait_definition(names[best], reading.corpus.trait(names[best]), gain)


def _topics(reading: Reading, directions: Sequence[Direction]) -> Iterator[FeatureDefinition]:
    counts = [reading.scores(dict.fromkeys(words, 1)) for words in reading.topics]
    for best, gain in _promising(counts, directions):
        yield topic_definition(reading.topics[best], counts[best], gain, reading.shares)


def _promising(measures: Sequence[Floats], directions: Sequence[Direction]) -> Iterator[tuple[int, float]]:
    """The measures that the residuals follow, in a line or a bend, beyond chance and beyond the measures before."""
    curves = {position: [line, (line - line.mean()) ** 2] for position, line in enumerate(measures)}
    evidences = [direction.now for direction in directions]
    while curves and evidences:
        gains = {position: max(each.best_gain(curve) for each in evidences) for position, curve in curves.items()}
        best = max(gains, key=gains.__getitem__)
        # The tail of chi-squared with two degrees of freedom.
        if len(directions) * np.exp(-gains[best] / 2) > _CHANCE:
            return
        yield best, gains[best]
        taken = curves.pop(best)
        evidences = [each.beyond(taken) for each in evidences]
