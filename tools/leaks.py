"""Finding columns and features that give the target away."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from .arrays import Floats, Ints, Labels, Mask
from .dataset import Dataset
from .learning.encoding import fit_encoder
from .splits import learning_mask, renumbered, sample_rows

_MOST_ROWS = 16_000
_MOST_PAIRS = 2_000
_CONFIRMED = 10
_BINS = 12
_ECHO = 0.9
"""A column whose ranks correlate this much with a giveaway's is one too, as `backers` is beside `pledged`."""


def giveaway_columns(data: Dataset, seed: int) -> list[int]:
    """The columns of `X` that all but settle the target, alone or with one other column or the weight.

    Of a pair such as `pledged` and `goal`, the one that says more by itself is named.
    """
    if not data.X.shape[1]:
        return []
    probe = _Probe.of(data, seed)
    columns, bar = range(data.X.shape[1]), data.task.giveaway_share
    cells = [_cells(column) for column in probe.ranks.T]
    alone = [probe.rough_share(each) for each in cells]
    strongest = sorted(columns, key=lambda column: -alone[column])
    named = {column for column in strongest[: 3 * _CONFIRMED] if alone[column] > bar / 8 and probe.share(column) >= bar}

    rest = [column for column in strongest if column not in named]
    partners = rest + list(range(len(columns), len(cells)))
    pairs = [(column, other) for place, column in enumerate(rest) for other in partners[place + 1 :]][:_MOST_PAIRS]
    together = {pair: probe.rough_share(cells[pair[0]] * (_BINS + 1) + cells[pair[1]]) for pair in pairs}
    for pair in sorted(pairs, key=lambda pair: -together[pair])[:_CONFIRMED]:
        # Two honest columns add up, so a pair must leave only half as much unexplained as one column may.
        if pair[0] not in named and together[pair] > bar / 2 and probe.share(*pair) >= (1 + bar) / 2:
            named.add(pair[0])
    echoes = {
        column for column in rest if alone[column] > bar / 3 and any(probe.echoes(column, each) for each in named)
    }
    return sorted(named | echoes)


def restates_outcome(data: Dataset, column: Labels) -> bool:
    """Whether a feature all but settles the target, or has a value that means one uncommon outcome and little else."""
    codes = column.astype(np.int64) + 1
    if _explained(_residuals(data), data.weight, codes) >= data.task.giveaway_share:
        return True
    strata = data.task.strata(data)
    counts = np.zeros((codes.max() + 1, strata.max() + 1))
    np.add.at(counts, (codes, strata), 1)
    outcome = counts.sum(axis=0)
    pure = (counts >= 20) & (counts >= 0.97 * counts.sum(axis=1, keepdims=True))
    return not data.task.by_list and bool((pure & (counts >= outcome / 3) & (outcome <= len(data) / 3))[1:].any())


@dataclass(frozen=True, eq=False)
class _Probe:
    """A sample on which to ask what share of the target's variance some columns explain."""

    ranks: Floats
    """Each column's ranks as shares, with -1 for a gap. The weight comes last, if it varies."""
    residuals: Floats
    weight: Floats
    train: Mask
    lists: Ints | None

    @classmethod
    def of(cls, data: Dataset, seed: int) -> "_Probe":
        data = replace(data, base=None).take(data.weight > 0)
        data = data.take(sample_rows(data, _MOST_ROWS, seed))
        train = learning_mask(data, seed)
        no_labels = np.empty((len(data), 0), dtype=np.int8)
        start = np.tile(data.task.start(data), (int(train.sum()), 1))
        encoded = fit_encoder(data.take(train), no_labels[train], start, seed)[0].encode(data.X, no_labels)
        if np.ptp(data.weight):
            encoded = np.column_stack([encoded, data.weight])
        ranks = np.nan_to_num(rankdata(encoded, axis=0, nan_policy="omit") / (len(data) + 1), nan=-1)
        lists = renumbered(data.unit) if data.task.by_list else None
        return cls(ranks, _residuals(data), data.weight, train, lists)

    def rough_share(self, cells: Ints) -> float:
        """By a histogram, on the rows that the categories' order was not learned from."""
        test = ~self.train
        return _explained(self.residuals[test], self.weight[test], cells[test])

    def share(self, *columns: int) -> float:
        """By the better of a small and a large tree, on rows that they were not fitted on."""
        inputs, train, test = self.ranks[:, columns], self.train, ~self.train
        if self.lists is not None:
            means = [np.bincount(self.lists, each) / np.bincount(self.lists) for each in inputs.T]
            inputs = np.hstack([inputs, inputs - np.column_stack(means)[self.lists]])
        if len(columns) == 2:
            # A tree follows a diagonal such as pledged >= goal badly, unless it is given one.
            inputs = np.column_stack([inputs, inputs[:, 0] - inputs[:, 1], inputs[:, 0] + inputs[:, 1]])
        left = []
        for leaves in (12, 200):
            tree = DecisionTreeRegressor(max_leaf_nodes=leaves, min_samples_leaf=3, random_state=0)
            tree.fit(inputs[train], self.residuals[train], sample_weight=self.weight[train])
            errors = self.residuals[test] - tree.predict(inputs[test]).reshape(-1, self.residuals.shape[1])
            left.append(self.weight[test] @ errors**2)
        return _share(np.min(left, axis=0), self.weight[test] @ self.residuals[test] ** 2)

    def echoes(self, column: int, other: int) -> bool:
        return bool(abs(np.corrcoef(self.ranks[:, column], self.ranks[:, other])[0, 1]) >= _ECHO)


def _residuals(data: Dataset) -> Floats:
    """The target less its mean, scaled so that its unit does not matter."""
    data = replace(data, base=None)
    residuals = data.task.gradients(data, np.tile(data.task.start(data), (len(data), 1)))[0]
    return np.asarray(residuals / (np.abs(residuals).max() or 1))


def _cells(ranks: Floats) -> Ints:
    """Bins from 1, and 0 for a gap. A column of few values gets one for each, however rare."""
    values, places = np.unique(ranks, return_inverse=True)
    return places if len(values) <= _BINS else np.maximum(np.ceil(ranks * _BINS), 0).astype(np.int64)


def _explained(residuals: Floats, weight: Floats, cells: Ints) -> float:
    """The share of the residuals' variance that lies between the cells, less what as many cells explain by chance."""
    mass = np.bincount(cells, weight)
    total, spare = weight @ residuals**2, len(cells) - np.count_nonzero(mass)
    if spare <= 0:
        return 0.0
    between = [(np.bincount(cells, weight * each) ** 2 / np.maximum(mass, 1e-300)).sum() for each in residuals.T]
    return _share((total - between) * len(cells) / spare, total)


def _share(left: Floats, total: Floats) -> float:
    """The share explained, from each output's variance and what is left of it.

    Settling one of the main classes counts too: `pledged` tells success, but not failure from cancellation.
    """
    if not total.any():
        return 0.0
    main = total >= total.max() * 0.75
    return float(1 - min(left.sum() / total.sum(), 1.5 * (left[main] / total[main]).min()))
