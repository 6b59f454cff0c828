"""What the final model relies on: importances, crosses of a feature with a column, and a few audit trails."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...tools.arrays import Floats
from ...tools.dataset import Dataset
from ...tools.explanation import Explainer
from ..explaining import Attribution, Reason, Trail, explain_sample, owners
from ..result import Result
from .cards import Outcome, excerpt, outcome
from .grouping import Groups, groups_of
from .privacy import Disclosure

_CROSSES = 2
_FEWEST_IN_A_CELL = 10
_REASONS = 6


@dataclass(frozen=True)
class Cross:
    feature: str
    column: str
    strength: float
    groups: list[str]
    rows: list[tuple[str, list[Outcome | None]]]
    """Each of the feature's values, with the outcome in each group."""


class Audit(NamedTuple):
    title: str
    text: str
    trail: Trail
    reasons: list[Reason]
    """The largest, then all the others as one."""


@dataclass(frozen=True, eq=False)
class Drivers:
    attribution: Attribution
    crosses: list[Cross]
    audits: list[Audit]


def drivers(result: Result, disclosure: Disclosure) -> Drivers:
    """Raises `InputError` if the model has no exact SHAP values."""
    explainer, rows = Explainer(result.model), result.run.rows
    attribution, positions, encoded = explain_sample(result, explainer, disclosure.findings.features)
    texts = rows.texts_of(rows.data.take(positions))
    # A row's interactions take some twenty times as long as its values.
    crosses = _crosses(
        result, disclosure, explainer, encoded[: max(len(encoded) // 12, 10)], result.run.folder.columns()
    )
    return Drivers(attribution, crosses, _audits(attribution, texts, disclosure))


def _crosses(
    result: Result, disclosure: Disclosure, explainer: Explainer, encoded: Floats, table: pd.DataFrame
) -> list[Cross]:
    schema, features = result.schema, disclosure.findings.features
    if not (schema.inputs and features) or (sizes := explainer.interactions(encoded)) is None:
        return []
    strengths = np.zeros((len(schema.inputs), len(features)))
    np.add.at(strengths, owners(schema, 0, {}), sizes[: len(schema.names), len(schema.names) :])
    scoring = result.scoring_rows
    data, labels = result.final.search_data(result.run.rows).take(scoring), result.final.search_labels[scoring]
    crosses = []
    for cell in np.argsort(-strengths, axis=None, kind="stable")[: min(_CROSSES, np.count_nonzero(strengths))]:
        column, at = divmod(int(cell), len(features))
        name = schema.inputs[column].name
        groups = groups_of(table[name].iloc[result.final.search[scoring]], schema, disclosure.mask, most=4)
        rows = [
            (value, _outcomes(data, labels[:, at] == code, groups)) for code, value in enumerate(features[at].values)
        ]
        crosses.append(
            Cross(features[at].name, name, strengths[column, at], groups.names, [row for row in rows if any(row[1])])
        )
    return crosses


def _outcomes(data: Dataset, having: np.ndarray, groups: Groups) -> list[Outcome | None]:
    cells = (having & (groups.codes == group) for group in range(len(groups.names)))
    return [outcome(data, cell) if cell.sum() >= _FEWEST_IN_A_CELL else None for cell in cells]


def _audits(attribution: Attribution, texts: list[str], disclosure: Disclosure) -> list[Audit]:
    """Rows near each end of what the text does, and one in the middle. The very ends would not be typical."""
    if not attribution.names:
        return []
    rows, tabular = np.arange(len(texts)), len(attribution.schema.inputs)
    values = attribution.values[rows, :, attribution.raw.argmax(axis=1)]
    if disclosure.findings.features:
        pushes, titles = values[:, tabular:].sum(axis=1), ("The text pushes it up", "The text pushes it down")
    else:
        pushes, titles = values.sum(axis=1), ("A high score", "A low score")
    worded = rows[[bool(text.strip()) for text in texts]]
    ranked = sorted(worded if len(worded) else rows, key=lambda row: pushes[row])
    scores, middle = values.sum(axis=1), ranked[len(ranked) // 3 : len(ranked) - len(ranked) // 3]
    typical = middle[np.abs(scores[middle] - np.median(scores)).argmin()]
    high, low = (ranked[int(place * len(ranked))] for place in (0.97, 0.02))
    audits = []
    for title, row in ((titles[0], high), ("A typical row", typical), (titles[1], low)):
        trail = attribution.trail(int(row))
        reasons = [_readable(reason, disclosure) for reason in trail.reasons[:_REASONS]]
        if rest := trail.reasons[_REASONS:]:
            reasons.append(Reason(f"{len(rest)} more", "", sum(reason.effect for reason in rest), False))
        wrong_way = title == titles[1] and pushes[row] > 0 and disclosure.findings.features
        audits.append(
            Audit("The text adds least" if wrong_way else title, excerpt(texts[row], disclosure), trail, reasons)
        )
    return audits


def _readable(reason: Reason, disclosure: Disclosure) -> Reason:
    return reason if reason.from_text else reason._replace(value=disclosure.mask(reason.value)[:80])
