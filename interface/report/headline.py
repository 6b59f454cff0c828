"""The four answers that come first: did the text help, by how much, how sure is that, and what did it cost?"""

from dataclasses import dataclass
from typing import NamedTuple

from ...memory.records import Findings
from ...tools.tables.names import counted
from ..result import Result
from ..wording import caveats, figure, money, verdict

METRICS = {
    "AUC": "AUC is the chance that a row with the outcome ranks above one without: 0.5 is a coin toss, 1 is perfect.",
    "average precision": "Average precision is high when the rows ranked first have the outcome: 1 is perfect.",
    "log loss": "Log loss is the penalty for giving the true outcome a low chance: lower is better, 0 is perfect.",
    "RMSE": "RMSE is the size of a typical error, in the target's own units: lower is better, 0 is perfect.",
    "relative information gain": "Relative information gain is the share of log loss saved against the mean rate.",
    "NDCG": "NDCG says how close each list is to its best order: 1 is perfect.",
}


class Answer(NamedTuple):
    question: str
    short: str
    detail: str


@dataclass(frozen=True)
class Headline:
    verdict: str
    tone: str
    lead: str
    answers: list[Answer]
    caveats: list[str]
    metric: str
    """What the metric means."""


def headline(result: Result, findings: Findings) -> Headline:
    holdout, task = findings.holdout, result.task
    before, after = figure(holdout.baseline), figure(holdout.score)
    rival = baseline_name(result).lower()
    if findings.features:
        lead = (
            f"With {counted(len(findings.features), 'feature')} read from the text, {holdout.metric} went from "
            f"{before} ({rival}) to {after}, on {holdout.rows:,} rows that the search never saw."
        )
    else:
        why = f"earned a place among the {len(findings.tested):,} tested" if findings.tested else "was tested"
        lead = (
            f"No feature {why}, so {holdout.metric} stays at "
            f"{before} ({rival}), on {holdout.rows:,} rows that the search never saw."
        )
    tone = holdout.verdict if findings.tested else "too_few_rows"
    helped = {"helped": "Yes", "hurt": "No, it hurt", "nothing": "No", "too_few_rows": "Not known"}[tone]
    answers = [
        Answer("Did the text help?", helped, f"{holdout.metric} {before} → {after}"),
        Answer("By how much?", figure(holdout.gain, signed=True), _size(result)),
        _certainty(findings),
        _cost(result),
    ]
    warnings = caveats(findings, result.run.setup.giveaways)
    if findings.stop_reason == "budget":
        warnings.append("The search stopped at its spending cap. With a larger one it can go on, and may find more.")
    better = "higher" if task.higher_is_better else "lower"
    meaning = METRICS.get(holdout.metric, f"For {holdout.metric}, {better} is better.")
    return Headline(verdict(findings), tone, lead, answers, warnings, meaning)


def baseline_name(result: Result) -> str:
    if result.schema.roles.base_score:
        return "The existing model"
    return "The other columns alone" if result.schema.inputs else "A constant guess"


def _size(result: Result) -> str:
    holdout, task = result.holdout, result.task
    gap = task.gain(holdout.baseline, task.perfect_score(result.run.rows.data.take(result.final.holdout)))
    if 0 < holdout.gain <= gap:
        closed = holdout.gain / gap
        return f"This gain closes {closed:.{0 if closed > 0.1 else 1}%} of the gap to a perfect score."
    return f"The gain in {holdout.metric}. Above zero is better."


def _certainty(findings: Findings) -> Answer:
    holdout, question = findings.holdout, "How sure is that?"
    if not findings.features:
        if holdout.conclusive and findings.tested and findings.stop_reason != "budget":
            return Answer(
                question, "Fairly sure", "There were enough rows for a clear gain among those tested to show."
            )
        return Answer(question, "Not sure", "With so few rows or tests, a real gain could have been missed.")
    low, high = figure(holdout.low, signed=True), figure(holdout.high, signed=True)
    short = {"too_few_rows": "Not sure", "nothing": "Fairly sure"}.get(holdout.verdict, "Sure")
    if short == "Sure" and min(abs(holdout.low), abs(holdout.high)) < abs(holdout.gain) / 4:
        short = "Fairly sure"
    return Answer(question, short, f"The gain lies between {low} and {high}, with 95% confidence.")


def _cost(result: Result) -> Answer:
    cost, labelling, cast, question = result.cost, result.findings.labelling, result.run.setup.cast, "What did it cost?"
    if cost.requests:
        detail = f"{counted(labelling.bought, 'label')} in {counted(cost.requests, 'request')}, at list prices."
        return Answer(question, money(cost), detail)
    if any(agent and agent.kind == "object" for agent in (*cast.architects, cast.extractor)):
        return Answer(question, money(cost), "What your own plug-ins spent is not counted.")
    return Answer(question, money(cost), "No language model was called.")
