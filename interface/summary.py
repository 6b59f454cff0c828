"""What is printed at the end of a search."""

import textwrap
from typing import Any

from tabulate import tabulate

from ..memory.records import Findings, Setup, Step
from ..tools.definitions import FeatureDefinition
from ..tools.llm.cost import Cost
from ..tools.tables.names import counted
from .printable import printable
from .wording import STOP_REASONS, caveats, figure, interval, money, verdict


def summary(findings: Findings, setup: Setup, looks: int) -> str:
    holdout, guide, cost = findings.holdout, findings.cross_validated, findings.cost
    lines = [_features(findings), ""] if findings.features else ["No feature was chosen.", ""]
    lines += [
        verdict(findings),
        f"Holdout {holdout.metric}: {figure(holdout.baseline)} -> {figure(holdout.score)}, {interval(holdout)}.",
        *caveats(findings, setup.giveaways),
        f"Cross-validated (optimistic, as it guided the search): {figure(guide.baseline)} -> {figure(guide.score)}.",
        f"Tested {counted(len(findings.tested), 'definition')} in {counted(len(findings.history), 'iteration')}, "
        f"and stopped because {STOP_REASONS[findings.stop_reason]}.",
    ]
    if looks > 1:
        lines.append(f"The holdout has been looked at {looks} times.")
    if cost.requests:
        models = " and ".join(findings.labelling.answered_by)
        labels = f"{findings.labelling.bought:,} labels" + (f" from {models}" if models else "")
        lines.append(f"Cost: {money(cost)} for {counted(cost.requests, 'request')} and {labels}.")
    if cost.unconfirmed_usd or cost.unconfirmed_tokens:
        most = money(Cost(usd=cost.unconfirmed_usd, unpriced_tokens=cost.unconfirmed_tokens))
        lines.append(f"Requests whose replies were lost may add up to {most}.")
    return printable("\n".join(lines))


def findings_json(findings: Findings, setup: Setup, looks: int) -> dict[str, Any]:
    stored = findings.model_dump(mode="json", exclude={"tested", "rejected", "shares"})
    return stored | {
        "features": [feature.to_json() for feature in findings.features],
        "holdout": stored["holdout"] | {"verdict": findings.holdout.verdict, "looks": looks},
        "task": setup.task["name"],
        "giveaways": setup.giveaways,
    }


def definitions_text(features: list[FeatureDefinition]) -> str:
    def indented(text: str) -> str:
        return textwrap.fill(text, 110, initial_indent="  ", subsequent_indent="  ")

    blocks = [f"\n{each.name}\n{indented(each.description)}\n{indented(' | '.join(each.values))}" for each in features]
    return printable("\n".join(blocks))


def unfinished(history: list[Step]) -> str:
    rows = [
        [step["iteration"], step["proposed"], len(step["features"]), figure(step["score"]), f"${step['usd']:.2f}"]
        for step in history
    ]
    if not rows:
        return "The search has not finished its first iteration."
    table = tabulate(rows, ["Iteration", "Proposed", "Chosen", "Cross-validated", "Spent"], disable_numparse=True)
    leaders = ", ".join(history[-1]["features"]) or "none"
    return printable(f"The search is under way, paused or stopped.\n\n{table}\n\nFeatures so far: {leaders}.")


def _features(findings: Findings) -> str:
    kappas = findings.labelling.self_agreement
    rows = [
        [
            feature.name,
            figure(findings.gains[feature.name], signed=True),
            *([f"{kappas[feature.name]:.2f}" if feature.name in kappas else ""] if kappas else []),
            _shortened(feature.values),
        ]
        for feature in findings.features
    ]
    return tabulate(rows, ["Feature", "CV gain", *(["Kappa"] if kappas else []), "Values"], disable_numparse=True)


def _shortened(values: list[str], most: int = 64) -> str:
    """Values are often a scale, so both its ends stay."""
    lines = [", ".join([*values[:count], "...", values[-1]]) for count in range(len(values) - 2, 0, -1)]
    return next((line for line in (", ".join(values), *lines) if len(line) <= most), lines[-1])
