"""A cheap stand-in for refitting: one effect for each value of each chosen feature, on top of the baseline's scores."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..dataset import Dataset
from .residuals import Residuals, sums


@dataclass(frozen=True, eq=False)
class Additive:
    """The baseline's own slope and the tabular terms are refitted with the rest, since features overlap with them."""

    data: Dataset
    spread: Floats
    """The baseline's scores, centred."""
    ridge: Floats
    raw: Floats
    cells: Mapping[Hashable, Ints] = field(default_factory=dict)
    effects: Mapping[Hashable, Floats] = field(default_factory=dict)

    @classmethod
    def over(cls, data: Dataset, raw: Floats) -> Self:
        return cls(data, raw - raw.mean(axis=0), Residuals.of(data, raw).ridge, raw)

    @cached_property
    def residuals(self) -> Residuals:
        return Residuals.of(self.data, self.raw)

    @cached_property
    def loss(self) -> float:
        """Summed over the rows, by weight."""
        return float(self.data.task.losses(self.data, self.raw) @ self.data.weight)

    def plus(self, terms: Mapping[Any, Ints]) -> Self:
        """With more terms, each given as the cell of every row, and refitted."""
        outputs = self.raw.shape[1]
        zeros = {key: np.zeros((cells.max() + 1, outputs)) for key, cells in terms.items()}
        return replace(self, cells={**terms, **self.cells}, effects={**self.effects, **zeros}).refitted()

    def minus(self, key: Hashable) -> Self:
        cells, effects = dict(self.cells), dict(self.effects)
        raw = self.raw - effects.pop(key)[cells.pop(key)]
        return replace(self, raw=raw, cells=cells, effects=effects).refitted()

    def refitted(self) -> Self:
        """One Newton step, solved by backfitting: the newest term comes first and last."""
        start = self.residuals
        pull, mass = start.pull.copy(), start.mass
        change = np.zeros_like(self.raw)
        steps = {key: np.zeros_like(effect) for key, effect in self.effects.items()}
        for key in [*self.cells, None, *list(self.cells)[:1]]:
            if key is None:
                along = (mass * self.spread**2).sum(axis=0) + np.finfo(float).tiny
                moved = self.spread * ((pull * self.spread).sum(axis=0) / along)
                moved += (pull - mass * moved).sum(axis=0) / mass.sum(axis=0)
            else:
                cells = self.cells[key]
                held = self.ridge * (self.effects[key] + steps[key])
                step = (sums(cells, pull) - held) / (sums(cells, mass) + self.ridge)
                steps[key] += step
                moved = step.take(cells, axis=0)
            change += moved
            pull -= mass * moved
        length = self._step_length(change, steps)
        effects = {key: effect + length * steps[key] for key, effect in self.effects.items()}
        return replace(self, raw=self.raw + length * change, effects=effects)

    def _step_length(self, change: Floats, steps: Mapping[Hashable, Floats]) -> float:
        """Curvature comes one row and output at a time, so a full step overshoots classes and undershoots lists."""

        def slope(pull: Floats, length: float) -> float:
            held = sum((self.ridge * (self.effects[key] + length * step) * step).sum() for key, step in steps.items())
            return float((pull * change).sum() - held)

        after, _ = self.data.task.gradients(self.data, self.raw + change)
        here, there = slope(self.residuals.pull, 0), slope(after * self.data.weight[:, None], 1)
        return float(np.clip(here / (here - there), 0, 3)) if here > there else 1.0
