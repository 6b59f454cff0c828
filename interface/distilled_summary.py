"""What is printed of a distilled model."""

from tabulate import tabulate

from .distilled import Distilled
from .printable import printable
from .wording import figure, interval


def summary(distilled: Distilled) -> str:
    holdout, speed = distilled.holdout, distilled.speed
    lines = [_features(distilled) if distilled.features else "No feature was chosen.", ""]
    lines.append(
        f"Holdout {holdout.metric}: {figure(holdout.baseline)} -> {figure(holdout.score)}, {interval(holdout)}."
    )
    lines.append(_kept(distilled))
    if speed:
        bulk = f"{speed.texts_a_second:,.0f} texts a second in bulk"
        lines.append(f"On one core here: {speed.latency_ms:.2f} ms for one text, {bulk}.")
    if steps := distilled.figures.cascade:
        rows = [[f"{step.share:.0%}", figure(step.score), _percent(step.gain_kept)] for step in steps]
        lines += ["", tabulate(rows, ["Sent to the extractor", holdout.metric, "Gain kept"], disable_numparse=True)]
    return printable("\n".join(lines))


def _features(distilled: Distilled) -> str:
    rows = []
    for feature in distilled.features:
        row = {"Feature": feature.name, "Served by": "rule" if feature.rule else "student"}
        if distilled.agreement:
            found = distilled.agreement.get(feature.name)
            row |= {"Agreement": f"{found.share:.0%}" if found else "", "Kappa": f"{found.kappa:.2f}" if found else ""}
        if distilled.speed:
            row["ms alone"] = f"{distilled.speed.alone_ms[feature.name]:.3f}"
        rows.append(row)
    return tabulate(rows, "keys", disable_numparse=True)


def _kept(distilled: Distilled) -> str:
    teacher = distilled.figures.teacher
    if distilled.panel.students is None:
        return "No feature needs an extractor, so the predictions are the result's own."
    if distilled.gain_kept is None:
        return "The extractor's labels gained nothing on the holdout, so there was no gain to keep."
    doubt = "" if teacher.verdict == "helped" else " That gain is itself in doubt, so the share says little."
    whole = figure(teacher.gain, signed=True)
    return f"The students keep {distilled.gain_kept:.0%} of the extractor's gain of {whole}.{doubt}"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
