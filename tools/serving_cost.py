"""What a feature costs to serve. These are estimates rather than timings, so that a run repeats."""

from collections.abc import Sequence

from .definitions import FeatureDefinition
from .rules import rule_cost_ms

STUDENT_MS = 0.1


def serving_costs_ms(definitions: Sequence[FeatureDefinition], texts: Sequence[str]) -> list[float]:
    """Milliseconds for one text like these, by each definition's rule or else by a student."""
    return [STUDENT_MS if each.rule is None else rule_cost_ms(each.rule, texts) for each in definitions]
