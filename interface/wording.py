"""A search's findings in words, for the terminal, the report and the notebook alike."""

import math
from collections.abc import Callable, Sequence

from ..memory.records import Findings, StopReason
from ..tools.evaluation import Holdout
from ..tools.llm.cost import Cost, in_dollars
from ..tools.tables.names import counted, listed

STOP_REASONS: dict[StopReason, str] = {
    "iteration_limit": "it reached the iteration limit",
    "no_gain": "several iterations in a row brought no gain",
    "nothing_new": "nothing new was proposed",
    "budget": "it reached the spending cap; it can be resumed with a larger one",
}


def figure(value: float, signed: bool = False) -> str:
    """A metric or a gain, with the digits that its size calls for."""
    sign, size = "+" if signed else "", abs(value)
    if 0 < size < 0.001:
        return f"{value:{sign}.2g}"
    return f"{value:{sign},.{4 if size < 10 else 2 if size < 1000 else 0}f}"


def money(cost: Cost) -> str:
    dollars = in_dollars(cost.usd)
    if not cost.unpriced_tokens:
        return dollars
    return (f"{dollars} and " if cost.usd else "") + f"{cost.unpriced_tokens:,} unpriced tokens"


def interval(holdout: Holdout) -> str:
    gain, low, high = (figure(value, signed=True) for value in (holdout.gain, holdout.low, holdout.high))
    return f"gain {gain} (95% interval {low} to {high}) on {holdout.rows:,} rows"


def verdict(findings: Findings) -> str:
    """Whether the text helped, in a sentence."""
    if findings.stop_reason == "budget" and not findings.tested:
        return "The cap was reached before any feature was tested."
    if findings.stop_reason == "budget" and not findings.features:
        return "The cap was reached before any feature was found and tried on the holdout."
    return {
        "helped": "The text helped.",
        "hurt": "The features made the model worse on new rows.",
        "nothing": "The text added nothing.",
        "too_few_rows": "Too few rows to tell whether the text helps.",
    }[findings.holdout.verdict]


def giveaway_warning(columns: list[str]) -> str:
    verb = "gives" if len(columns) == 1 else "give"
    return f"{listed(columns)} all but {verb} the target away. Ignore what is not known at the time of prediction."


def caveats(findings: Findings, giveaways: list[str]) -> list[str]:
    """What qualifies the holdout's figure."""
    lines = [giveaway_warning(giveaways)] if giveaways else []
    if findings.without_restating:
        many = len(findings.restating) > 1
        lines.append(
            f"{listed(findings.restating)} all but {'restate' if many else 'restates'} the outcome. "
            f"Without {'them' if many else 'it'}: {interval(findings.without_restating)}."
        )
    lines += [f"Texts {name} in the search: {interval(part)}." for name, part in findings.cold_start.items()]
    labelling = findings.labelling
    if labelling.labelled_share < 1:
        lines.append(
            f"The cap paid for the features on a sample of the rows ({labelling.labelled_share:.1%}). "
            "Resume with a larger cap to label more."
        )
    if labelling.failed:
        lines.append(f"{counted(labelling.failed, 'label')} failed and count as missing.")
    if labelling.cut_share:
        lines.append(f"{labelling.cut_share:.1%} of the texts were too long: the extractor saw their start and end.")
    return lines


def amount(value: float) -> str:
    """A quantity in the target's units, to about three digits."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def effect_format(effects: Sequence[float]) -> Callable[[float], str]:
    """Writes signed effects with the same decimals: enough for two digits of the largest, and two unless it is huge."""
    largest = max(map(abs, effects), default=0) or 1
    decimals = 0 if largest >= 1000 else max(2, 1 - math.floor(math.log10(largest)))
    return lambda effect: f"{effect:+z,.{decimals}f}"
