"""What a model leaves unexplained, and how much of that is noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints
from ..dataset import Dataset

TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Residuals:
    """Weighted first and second derivatives of the loss, rows by outputs."""

    pull: Floats
    mass: Floats
    noise: Floats
    """For each output, the variance of a sum of `pull` for each unit of `mass`. Rows of one text count together."""
    ridge: Floats
    """The mass that holds a value's effect back, so that a few rows cannot make a large gain."""

    @classmethod
    def of(cls, data: Dataset, raw: Floats) -> Self:
        residuals, curvature = data.task.gradients(data, raw)
        pull, mass = residuals * data.weight[:, None], curvature * data.weight[:, None] + np.finfo(float).tiny
        squares = sums(data.text, pull) ** 2
        total = np.maximum(squares.sum(axis=0), np.finfo(float).tiny)
        # The inverse of the number of texts that carry the variance: few, with a rare class or a heavy tail.
        concentration = ((squares / total) ** 2).sum(axis=0)
        return cls(pull, mass, total / mass.sum(axis=0), np.clip(4 * concentration, TINY, 0.02) * mass.sum(axis=0))


def sums(cells: Ints, amounts: Floats) -> Floats:
    """Cells by outputs."""
    return np.column_stack([np.bincount(cells, output) for output in amounts.T])
