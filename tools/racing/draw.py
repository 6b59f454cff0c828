"""One fixed order of the rows, whose every prefix is a sample that favours the rows the baseline gets wrong.

This is local case-control sampling. Each lot of rows arrives after an exponential wait, at a rate that grows with its
residual. By time t it has arrived with chance 1 - exp(-t * rate), and weighing by the inverse undoes the favour.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..dataset import Dataset
from ..seeds import generator
from ..selection.residuals import Residuals, sums
from ..splits import renumbered

FLOOR = 0.25
"""Added to every rate, as a share of their mean, so that no drawn row has a huge weight."""
FEWEST_LOTS = 10
"""Lists can be longer than a rung, which must still hold enough of them to split into folds."""


class Draw:
    def __init__(self, data: Dataset, baseline_raw: Floats, seed: int) -> None:
        self._data = data
        texts = renumbered(data.text)
        # A lot is the rows of one text, or a whole list if only the order within lists counts.
        self._lots = lots = renumbered(data.unit) if data.task.by_list else texts
        pieces = renumbered(texts * (lots.max() + 1) + lots)
        lot_of = np.zeros(pieces.max() + 1, dtype=np.int64)
        lot_of[pieces] = lots
        squares = (sums(pieces, Residuals.of(data, baseline_raw).pull) ** 2).sum(axis=1)
        # A lot costs a label for each of its texts, so what counts is its residual for one text.
        rates = np.sqrt(np.bincount(lot_of, squares) / np.bincount(lot_of))
        self._rates = rates / (rates.mean() or 1) + FLOOR
        self._arrivals = generator(seed, "race").exponential(size=len(rates)) / self._rates
        first_seen = np.full(texts.max() + 1, np.inf)
        np.minimum.at(first_seen, texts, self._arrivals[lots])
        self._cuts = np.maximum(np.sort(first_seen), np.sort(self._arrivals)[: FEWEST_LOTS + 1][-1])

    def sample(self, texts: int) -> tuple[Ints, Dataset]:
        """The earliest rows that hold at most this many distinct texts: their positions, and themselves reweighted."""
        if texts >= len(self._cuts):
            return np.arange(len(self._data)), self._data
        cut = self._cuts[texts]
        rows = np.flatnonzero(self._arrivals[self._lots] < cut)
        chance = -np.expm1(-cut * self._rates[self._lots[rows]])
        drawn = self._data.take(rows)
        return rows, replace(drawn, weight=drawn.weight / chance, chance=chance)
