"""The metric and the features' values by a column, so that a feature that stands in for a group of people shows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats.contingency import expected_freq

from ...tools.arrays import Floats
from ...tools.errors import InputError
from ...tools.evaluation import FEWEST_UNITS, Holdout, compare_scores
from ...tools.tables.names import find_column
from ..result import Result
from .grouping import groups_of
from .privacy import Disclosure

MOST_GROUPS = 8
STANDS_IN = 0.3
"""An association that is conventionally called at least moderate."""


class Slice(NamedTuple):
    name: str
    rows: int
    holdout: Holdout | None
    """None where the group's held-out rows are too few, or all alike."""


class Link(NamedTuple):
    feature: str
    strength: float
    """Cramér's V between the feature and the one group that it tells best from the rest, less what chance gives."""
    shares: list[tuple[str, list[float]]]
    """Each value's share of each group."""


@dataclass(frozen=True)
class Breakdown:
    column: str
    slices: list[Slice]
    links: list[Link]
    """The strongest first."""


def breakdown(result: Result, disclosure: Disclosure, by: str) -> Breakdown:
    folder, final, rows = result.run.folder, result.final, result.run.rows
    if by in result.schema.roles.text:
        raise InputError(f"{by!r} is the text. Break the report down by another column.")
    table = folder.columns()
    column = find_column(by, table.columns)
    groups = groups_of(table[column], result.schema, disclosure.mask, MOST_GROUPS)

    slices = []
    for code, name in enumerate(groups.names):
        own = groups.codes[final.holdout] == code
        test = rows.data.take(final.holdout[own])
        counting = test.weight > 0
        holdout = None
        if len(np.unique(test.unit[counting])) >= FEWEST_UNITS and np.ptp(test.y[counting]):
            holdout = compare_scores(test, final.baseline_raw[own], final.raw[own], result.run.settings.seed)
        slices.append(Slice(name, len(test), holdout))
    folder.note_look(f"{folder.result_path.name} by {column}")

    counts = final.stands_for(rows)
    links = []
    for feature, labels in zip(disclosure.findings.features, final.search_labels.T, strict=True):
        cells = np.zeros((len(feature.values) + 1, len(groups.names)))
        np.add.at(cells, (labels, groups.codes[final.search]), counts / counts.mean())
        shares = cells / cells.sum(axis=0).clip(1e-12)
        by_value = [(value, row.tolist()) for value, row in zip([*feature.values, "no label"], shares, strict=True)]
        strength = max(_association(np.column_stack([own, cells.sum(axis=1) - own])) for own in cells.T)
        links.append(Link(feature.name, strength, [row for row in by_value if any(row[1])]))
    return Breakdown(column, slices, sorted(links, key=lambda link: -link.strength))


def _association(cells: Floats) -> float:
    cells = cells[cells.sum(axis=1) > 1e-9][:, cells.sum(axis=0) > 1e-9]
    if min(cells.shape) < 2:
        return 0.0
    expected = expected_freq(cells)
    excess = ((cells - expected) ** 2 / expected).sum() - np.prod(np.array(cells.shape) - 1)
    return float(np.sqrt(max(excess, 0) / cells.sum() / (min(cells.shape) - 1)))
