"""Cross-validates sets of columns with the real model, on a sample if the table is large."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, Labels
from ..dataset import Dataset
from ..learning.learner import Learner
from ..splits import sample_rows

CONFIRMING_ROWS = 100_000
SETS_AT_ONCE = 32


class Judge:
    def __init__(self, data: Dataset, labels: Labels, learner: Learner, seed: int) -> None:
        self._rows = sample_rows(data, CONFIRMING_ROWS, seed)
        self._data = data if len(self._rows) == len(data) else data.take(self._rows)
        self._labels, self._learner = labels, learner
        self._scores: dict[tuple[int, ...], float] = {}
        self.baseline = self.scores([[]])[0]

    def scores(self, sets: Sequence[Sequence[int]]) -> list[float]:
        """The metric with each set."""
        new = [columns for columns in dict.fromkeys(map(tuple, sets)) if columns not in self._scores]
        for batch in (new[start : start + SETS_AT_ONCE] for start in range(0, len(new), SETS_AT_ONCE)):
            labels = [self._labels[np.ix_(self._rows, np.array(columns, dtype=int))] for columns in batch]
            for columns, raw in zip(batch, self._learner.out_of_fold_many(self._data, labels), strict=True):
                self._scores[columns] = self._data.task.score(self._data, raw)
        return [self._scores[tuple(columns)] for columns in sets]

    def gains(self, sets: Sequence[Sequence[int]]) -> Floats:
        """By how much each set beats the baseline."""
        return np.array([self._data.task.gain(self.baseline, score) for score in self.scores(sets)])

    def additions(self, chosen: Sequence[int]) -> Floats:
        """What each column would add to the chosen ones, by refitting with it. Minus infinity if it is nothing."""
        sets = [chosen if column in chosen else [*chosen, column] for column in range(self._labels.shape[1])]
        added = self.gains(sets) - self.gains([chosen])
        return np.where(added > 0, added, -np.inf)
