"""The order of the rows within each group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..dataset import Dataset
from ..errors import InputError
from ..splits import renumbered
from .cases import Case, Review, draw_worst, number
from .metrics import discounted_gains
from .task import Task

if TYPE_CHECKING:
    import pandas as pd


class Ranking(Task):
    """Least squares on the relevance, centred within each list. NDCG takes the relevance itself as the gain."""

    name = "ranking"
    metric = "NDCG"
    higher_is_better = True
    by_list = True
    newton_rounds = 1
    scarce = "in groups whose rows differ in relevance"

    def encode(self, target: pd.Series[Any]) -> Floats:
        y = super().encode(target)
        if (y < 0).any():
            raise InputError(f"NDCG needs a relevance of 0 or more, but one is {y.min():g}. Shift the target up.")
        return y

    def losses(self, data: Dataset, raw: Floats) -> Floats:
        return self.gradients(data, raw)[0][:, 0] ** 2 / 2

    def gradients(self, data: Dataset, raw: Floats) -> tuple[Floats, Floats]:
        lists = _lists(data)
        residuals = _centred(data.y / _relevance_per_point(data, lists) - raw[:, 0], lists, data.weight)
        return residuals[:, None], np.ones_like(raw)

    def score(self, data: Dataset, raw: Floats) -> float:
        """The mean over the lists whose order matters, each with the mean weight of its rows."""
        lists = _lists(data)
        weight = np.bincount(lists, data.weight) / np.bincount(lists) * _varied(data.y, lists)
        return float(np.average(_ndcg(data.y, raw[:, 0], lists), weights=weight)) if weight.any() else 1.0

    def start(self, data: Dataset) -> Floats:
        return np.zeros(1)

    def strata(self, data: Dataset) -> Ints:
        return self.informative(data).astype(np.int64)

    def informative(self, data: Dataset) -> Mask:
        lists = _lists(data)
        return _varied(data.y, lists)[lists]

    @property
    def directions(self) -> Sequence[tuple[str, str]]:
        return [("lower in its list", "higher in its list")]

    def review(self, data: Dataset, raw: Floats, rng: np.random.Generator) -> Review:
        lists, scores = _lists(data), raw[:, 0]
        sizes = np.bincount(lists)
        starts = sizes.cumsum() - sizes
        predicted = np.lexsort((data.y, -scores, lists))
        position = np.argsort(predicted) - starts[lists] + 1
        best, first = np.lexsort((-scores, -data.y, lists))[starts], predicted[starts]
        wrong = data.y[best] > data.y[first]
        lost = (1 - _ndcg(data.y, scores, lists)) * np.sqrt(np.minimum(data.weight[best], data.weight[first]))

        def note(row: int) -> tuple[int, str]:
            return row, f"relevance {number(data.y[row])}, placed {position[row]} of {sizes[lists[row]]}"

        shown = draw_worst(lost * (wrong & (data.text[best] != data.text[first])), data.text[best], 6, rng)
        cases = [Case("Misordered in one list", [note(int(best[each])), note(int(first[each]))]) for each in shown]
        summary = [
            f"In {wrong.sum():,} of {len(sizes):,} lists a less relevant row is placed first, or tied for first.",
            "Only what differs between the rows of one list can mend its order.",
        ]
        return Review(summary, cases)

    def _subject(self, target_name: str) -> str:
        return f"the order of the rows within each list, highest {target_name!r} first"


def _lists(data: Dataset) -> Ints:
    if data.group is None:
        raise InputError("A ranking needs group=, the column that says which list a row belongs to.")
    return renumbered(data.group)


def _centred(values: Floats, lists: Ints, weight: Floats) -> Floats:
    return values - (np.bincount(lists, weight * values) / np.maximum(np.bincount(lists, weight), 1e-300))[lists]


def _varied(relevance: Floats, lists: Ints) -> Mask:
    one_of_each = np.empty(lists.max() + 1)
    one_of_each[lists] = relevance
    return np.bincount(lists, relevance != one_of_each[lists]) > 0


def _ndcg(relevance: Floats, scores: Floats, lists: Ints) -> Floats:
    ideal = discounted_gains(relevance, relevance, lists)
    return np.asarray(
        np.divide(discounted_gains(relevance, scores, lists), ideal, np.ones_like(ideal), where=ideal > 0)
    )


def _relevance_per_point(data: Dataset, lists: Ints) -> float:
    """An existing ranker's scores come in any unit, and a correction must be in that unit too."""
    if data.base is None:
        return 1.0
    relevance, base = (_centred(values, lists, data.weight) for values in (data.y, data.base[:, 0]))
    spread, base_spread = data.weight @ relevance**2, data.weight @ base**2
    if not spread or base_spread <= 1e-24 * (data.weight @ data.base[:, 0] ** 2):
        return 1.0
    return float(max(data.weight @ (relevance * base) / base_spread, 0.01 * np.sqrt(spread / base_spread)))
