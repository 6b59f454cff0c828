"""The rows that illustrate a model's errors, and ways to pick them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..dataset import Dataset


@dataclass(frozen=True)
class Case:
    """One row, or a pair of rows to be read together."""

    title: str
    rows: Sequence[tuple[int, str]]
    """Each row's position, and its outcome and prediction in words."""


@dataclass(frozen=True)
class Review:
    """A task's account of a model's errors."""

    summary: Sequence[str]
    cases: Sequence[Case]


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def quote(value: object, most: int = 60) -> str:
    """A user's value as data: on one line, in quotation marks, and not too long."""
    text = str(value)
    if len(text) > most:
        text = f"{text[: most * 3 // 4]} [...] {text[-(most // 4) :]}"
    return json.dumps(" ".join(text.split()), ensure_ascii=False)


def draw_worst(badness: Floats, texts: Ints, count: int, rng: np.random.Generator) -> list[int]:
    """Rows with distinct texts, drawn from the worst so that each draw shows others. Only positive badness counts."""
    worst = np.argsort(-badness, kind="stable")[: np.count_nonzero(badness > 0)]
    worst = worst[np.sort(np.unique(texts[worst], return_index=True)[1])]
    pool = worst[: int(np.clip(len(worst) // 5, 4 * count, 60 * count))]
    return [int(row) for row in pool[np.sort(rng.permutation(len(pool))[:count])]]


def most_alike(data: Dataset, row: int, others: Ints) -> int:
    """The one of `others` whose tabular columns are nearest to this row's, so that the text is what differs."""
    cells, own = data.X[others], data.X[row]
    differs = (cells != own) & ~(np.isnan(cells) & np.isnan(own))
    # Counting the rows that lie between two numbers makes every column's distance a share, whatever its scale.
    distance = differs.astype(float)
    for column in np.flatnonzero(~np.array(data.categorical, dtype=bool) & ~np.isnan(own)):
        known = ~np.isnan(cells[:, column])
        ordered = np.sort(cells[known, column])
        between = np.searchsorted(ordered, cells[known, column]) - np.searchsorted(ordered, own[column])
        distance[known, column] *= (np.abs(between) + 1) / (len(ordered) + 1)
    return int(others[distance.sum(axis=1).argmin()])
