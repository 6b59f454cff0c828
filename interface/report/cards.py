"""A card for each feature: what it asks, what each answer goes with, and texts that got it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...tools.arrays import MISSING, Ints, Mask
from ...tools.dataset import Dataset
from ...tools.definitions import FeatureDefinition
from ...tools.phrases import is_stem
from ...tools.seeds import generator
from ...tools.tasks.binary import LogOdds
from ...tools.tokens import is_unspaced
from ..result import Result
from ..wording import amount
from .privacy import Disclosure

EXAMPLE_CHARS = 260
_CANDIDATES = 12
_FEWEST_ROWS = 10
"""An outcome over fewer rows is mostly chance, and is shown faintly."""
_AGREEMENT = ((0.8, "very reliably"), (0.6, "reliably"), (0.4, "only fairly reliably"), (-np.inf, "unreliably"))


class Outcome(NamedTuple):
    size: float
    words: str
    leaning: int = 0
    """Among several classes, the one whose share `size` is."""


@dataclass(frozen=True)
class ValueRow:
    value: str
    share: float
    outcome: Outcome | None
    few: bool
    example: list[str]
    """Pieces of one text, of which every second is a phrase of the rule."""


@dataclass(frozen=True)
class Card:
    feature: FeatureDefinition
    gain: float
    rows: list[ValueRow]
    reliability: str

    @property
    def phrases(self) -> list[tuple[str, list[tuple[str, int]]]]:
        """The rule's phrases under a heading for each side, the strongest first."""
        rule = self.feature.rule
        ranked = sorted(((rule and rule.phrases) or {}).items(), key=lambda phrase: -abs(phrase[1]))
        sides = [("Adds points", [each for each in ranked if each[1] > 0])]
        sides += [("Takes points away", [each for each in ranked if each[1] < 0])]
        if {points for _, points in ranked} == {1}:
            sides = [("Counts these words", ranked)]
        return [side for side in sides if side[1]]

    @property
    def extremes(self) -> list[ValueRow]:
        """The two values whose examples are shown at once: the strongest, and a rival class's or else the weakest."""
        shown = [(row.outcome, row) for row in self.rows if row.example and row.outcome]
        ranked = sorted([each for each in shown if not each[1].few] or shown, key=lambda each: each[0].size)
        rivals = [each for each in ranked if each[0].leaning != ranked[-1][0].leaning]
        return [row for _, row in ranked[-1:] + (rivals[-1:] or ranked[:-1][:1])]


def cards(result: Result, disclosure: Disclosure) -> list[Card]:
    """Outcomes and examples come from the rows that scored the search: the holdout stays unread."""
    scoring, findings = result.scoring_rows, disclosure.findings
    data, labels = result.final.search_data(result.run.rows).take(scoring), result.final.search_labels[scoring]
    order = generator(result.run.settings.seed, "examples").permutation(len(data))
    found = []
    for column, feature in enumerate(findings.features):
        rows, shares = [], findings.shares[feature.name]
        order = np.roll(order, len(order) // len(findings.features))
        for code, value, share in zip(
            [*range(len(feature.values)), MISSING], [*feature.values, "no label"], shares, strict=True
        ):
            having = labels[:, column] == code
            if share or code != MISSING:
                example = _example(result, disclosure, data.text[order[having[order]]]) if code != MISSING else ""
                pieces = _marked(example, feature) if example else []
                rows.append(ValueRow(value, share, outcome(data, having), having.sum() < _FEWEST_ROWS, pieces))
        reliability = _reliability(result, result.features[column], shares[-1])
        found.append(Card(feature, findings.gains[feature.name], rows, reliability))
    return found


def outcome(data: Dataset, rows: Mask) -> Outcome | None:
    """The mean target of some rows. Among several classes, the share of the one that they lean to most."""
    weight, task = data.weight * rows, data.task
    if not weight.any():
        return None
    if task.outputs > 1 and task.classes:
        own, usual = (np.bincount(task.strata(data), each, task.outputs) / each.sum() for each in (weight, data.weight))
        leaning = int((own - usual if not rows.all() else own).argmax())
        return Outcome(own[leaning], f"{task.classes[leaning]} ({own[leaning]:.0%})", leaning)
    mean = float(np.average(data.y, weights=weight))
    if not isinstance(task, LogOdds):
        return Outcome(mean, amount(mean))
    return Outcome(mean, f"{mean:.{0 if np.average(data.y, weights=data.weight) > 0.05 else 2}%}")


def outcome_heading(result: Result) -> str:
    task, target = result.task, result.schema.roles.target
    if task.outputs > 1:
        return f"{target} leans to"
    return f"{target} is {task.directions[0][1]}" if task.classes else f"Mean {target}"


def excerpt(text: str, disclosure: Disclosure) -> str:
    """A text masked, then shortened. It is empty where no text may be shown."""
    seen = " ".join(disclosure.view(text).split()) if disclosure.view else ""
    return seen if len(seen) <= EXAMPLE_CHARS else re.sub(r" \S{0,15}$", "", seen[:EXAMPLE_CHARS]) + "…"


def _example(result: Result, disclosure: Disclosure, positions: Ints) -> str:
    """The first of a few random texts that fits on a card whole, or else the shortest."""
    texts = [text for position in positions[:_CANDIDATES] if (text := result.run.rows.texts[position]).strip()]
    return excerpt(min(texts, key=lambda text: max(len(text), EXAMPLE_CHARS), default=""), disclosure) if texts else ""


def _marked(text: str, feature: FeatureDefinition) -> list[str]:
    def pattern(phrase: str) -> str:
        if is_unspaced(phrase[0]):
            return re.escape(phrase)
        words = r"\s*".join(map(re.escape, phrase.removesuffix("*").split()))
        return rf"(?<!\w){words}" + (r"\w*" if is_stem(phrase) else r"(?!\w)")

    phrases = [each for each in (feature.rule and feature.rule.phrases) or () if each[:1].isalnum()]
    if not phrases:
        return [text]
    return re.split(f"({'|'.join(map(pattern, sorted(phrases, key=len, reverse=True)))})", text, flags=re.IGNORECASE)


def _reliability(result: Result, feature: FeatureDefinition, missing: float) -> str:
    if feature.rule is not None:
        return "Labelled by a fixed rule: free, and the same every time."
    labelling = result.findings.labelling
    gaps = f" {missing:.1%} of the rows have no label." if missing else ""
    if (kappa := labelling.self_agreement.get(feature.name)) is None:
        return f"How reliably it was labelled was not measured.{gaps}"
    how = next(words for least, words in _AGREEMENT if not kappa < least)
    who = " and ".join(labelling.answered_by) or "the extractor"
    return f"Model-labelled {how} by {who}: two passes agree with a kappa of {kappa:.2f}.{gaps}"
