"""A hall of fame that labels text on this machine: rules as they are, and students for the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Labels, Mask
from ..definitions import FeatureDefinition
from ..rules import RuleSet
from ..tasks.task import Task
from .students import Students


class Answers(NamedTuple):
    labels: Labels
    """A rule's value, or a student's likeliest."""
    columns: Floats
    """What the model takes in the place of labels: a rule's value, or a student's expected effect."""
    doubt: Floats


class Panel:
    def __init__(self, features: Sequence[FeatureDefinition], students: Students | None) -> None:
        self.features, self.students = list(features), students
        self.is_rule: Mask = np.array([feature.rule is not None for feature in features], dtype=bool)
        self._rules = RuleSet([feature.rule for feature in features if feature.rule is not None])

    def answer(self, texts: Sequence[str]) -> Answers:
        return self.combine(self._rules.apply(texts), self.students.chances(texts) if self.students else None)

    def combine(self, ruled: Labels, chances: Floats | None) -> Answers:
        """The rules' labels and the students' chances, in the order of the features."""
        labels = np.zeros((len(ruled), len(self.features)), dtype=np.int8)
        labels[:, self.is_rule] = ruled
        columns = labels.astype(float)
        if self.students is None or chances is None:
            return Answers(labels, columns, np.zeros(len(ruled)))
        labels[:, ~self.is_rule] = self.students.likeliest(chances)
        columns[:, ~self.is_rule] = self.students.expected(chances)
        return Answers(labels, columns, self.students.doubt(chances))


def at_stake(task: Task, raw: Floats, doubt: Floats) -> Floats:
    """What the extractor's labels could gain on each row. Where the class is all but certain, doubt costs little."""
    return doubt if task.classes is None else doubt * (1 - (task.probabilities(raw) ** 2).sum(axis=1))


def least_sure(doubt: Floats, share: float) -> Mask:
    """The rows that a cascade sends on: the whole share, and never more."""
    sent = np.zeros(len(doubt), dtype=bool)
    sent[np.argsort(-doubt, kind="stable")[: int(share * len(doubt) + 1e-9)]] = True
    return sent
