"""Keeps a text feature from getting credit for repeating the tabular columns.

Boosting stops short of a full fit, so its residuals still follow the tabular columns, and so whatever echoes them.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Ints
from .additive import Additive
from .contexts import Context
from .copies import Overlaps

MAIN_COLUMNS = 8
ECHO = 0.05
"""The share of a candidate's variation that a tabular column must explain, beyond chance, to be allowed for."""


class Proxies:
    def __init__(self, tabular: Sequence[Context]) -> None:
        self._bins = [context.fine for context in tabular]
        self._overlaps = Overlaps(np.column_stack(self._bins).astype(np.int8)) if tabular else None

    def for_all(self, model: Additive) -> Additive:
        """With a term for each of the main tabular columns."""
        main = enumerate(self._bins[:MAIN_COLUMNS])
        return model.plus({("column", each): bins.astype(np.int64) for each, bins in main}).refitted()

    def for_one(self, model: Additive, values: Ints, context: Ints | None) -> Additive:
        """With a term for the tabular column that a candidate echoes, crossed with the same context as it is."""
        if self._overlaps is None:
            return model
        echoes = self._overlaps.explaining(values)
        column = int(echoes.argmax())
        if echoes[column] < ECHO or (context is None and column < MAIN_COLUMNS):
            return model
        bins = self._bins[column].astype(np.int64)
        return model.plus({"echoed": bins if context is None else bins * (context.max() + 1) + context})
