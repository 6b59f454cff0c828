"""The chance that noise would fit the residuals as well as a candidate does.

It is a score test whose variance is, in every direction, the larger of two estimates. The observed one adds up squared
residuals by unit of evidence, so that a few extreme rows or one much repeated text count as little. The expected one
takes every row to be as noisy as the model says, so that a value in which a rare class happens not to occur does too.
"""

import numpy as np
from scipy.linalg import eigh, null_space
from scipy.sparse import csr_array
from scipy.special import chdtrc

from ..arrays import Floats, Ints
from ..dataset import Dataset
from ..splits import renumbered
from .residuals import TINY, Residuals

FEWEST_ROWS = 5
"""A rarer cell could prove nothing, and would only cost a degree of freedom."""


class Evidence:
    """A table's rows, sorted into units and texts."""

    def __init__(self, data: Dataset) -> None:
        self._units = renumbered(data.unit)
        self.count = int(self._units.max()) + 1
        self._texts = renumbered(data.text)
        self._pieces = renumbered(self._texts * self.count + self._units)
        self._texts_span_units = self._pieces.max() > self._texts.max()

    def p_value(
        self, residuals: Residuals, cells: Ints, context: Ints | None = None, *, ordered: bool = False
    ) -> float:
        """Do the residuals differ between the cells? With a `context`, between the cells of one of its bins?

        `ordered` cells are also tested for a trend, which takes far fewer rows to show.
        """
        counts = np.bincount(cells)
        kept = np.flatnonzero(counts >= FEWEST_ROWS)
        bin_of = np.zeros(len(counts), dtype=np.int64)
        if context is not None:
            bin_of[cells] = context
        bins = np.unique(bin_of[kept])[:, None] == bin_of[kept]
        if len(kept) <= len(bins):
            return 1.0
        tests = 2 if ordered and context is None and len(kept) > 2 else 1
        statistics, freedoms = np.zeros(tests), np.zeros(tests)
        for pull, mass in _uncorrelated(residuals):
            pulls, masses = np.bincount(cells, pull)[kept], np.bincount(cells, mass)[kept]
            variance = self._variance(pull, mass, cells, kept)
            trend = (kept - np.average(kept, weights=masses))[:, None]
            for test, contrasts in enumerate([null_space(bins * masses), trend][:tests]):
                found = contrasts.T @ pulls
                share = min(found @ np.linalg.solve(contrasts.T @ variance @ contrasts, found) / self.count, 1 - TINY)
                # The variance includes the effect, so the statistic cannot pass the units' count: Bartlett undoes that.
                statistics[test] -= max(self.count - len(found) / 2 - 1, 0) * np.log1p(-share)
                freedoms[test] += len(found)
        return min(tests * float(chdtrc(freedoms, statistics).min()), 1.0) if freedoms.any() else 1.0

    def _variance(self, pull: Floats, mass: Floats, cells: Ints, kept: Ints) -> Floats:
        def products(clusters: Ints, amounts: Floats) -> Floats:
            if clusters.max() + 1 == len(clusters):
                return np.diag(np.bincount(cells, amounts**2)[kept])
            table = csr_array((amounts, (clusters, cells)))
            return np.asarray((table.T @ table).toarray()[np.ix_(kept, kept)])

        observed = products(self._units, pull)
        if self._texts_span_units:
            sizes, axes = np.linalg.eigh(products(self._texts, pull) - products(self._pieces, pull))
            observed += (axes * np.maximum(sizes, 0)) @ axes.T
        elif np.count_nonzero(observed) <= len(kept):
            observed *= self._unskewed(pull, cells)[kept]

        # Rows of a unit share part of their noise. In a ranked list that part is nil, as its residuals add up to zero.
        unit_pull, unit_mass = np.bincount(self._units, pull), np.bincount(self._units, mass)
        share = mass / unit_mass[self._units]
        between = unit_pull @ unit_pull / mass.sum()
        within = ((pull - share * unit_pull[self._units]) ** 2).sum() / max(mass @ (1 - share), TINY * mass.sum())
        shared = products(self._units, np.sqrt(mass * share))
        expected = between * shared + within * (np.diag(np.bincount(cells, mass)[kept]) - shared)
        expected += np.eye(len(kept)) * 1e-7 * (pull @ pull)

        ratios, axes = eigh(observed, expected)
        back = expected @ axes
        return np.asarray((back * np.maximum(ratios, 1)) @ back.T)

    def _unskewed(self, pull: Floats, cells: Ints) -> Floats:
        """The share of each cell's observed variance that counts, where no unit spans two cells.

        A cell that is rich in a rare class has a large variance for that very reason. Keeping a third of that part
        (as in the Cornish-Fisher expansion) brings the test close to the likelihood ratio, and keeps it below.
        """
        first = np.bincount(self._units, pull)
        cell_of = np.zeros(self.count, dtype=np.int64)
        cell_of[self._units] = cells
        total, squares, cubes = (np.bincount(cell_of, first**power, cells.max() + 1) for power in (1, 2, 3))
        squares = np.maximum(squares, TINY)
        skew = np.minimum(total * cubes / squares, total * cubes.sum() / squares.sum())
        return np.asarray(1 - 2 / 3 * np.clip(skew / squares, 0, 1))


def _uncorrelated(residuals: Residuals) -> list[tuple[Floats, Floats]]:
    """The outputs turned so that each can be tested by itself. Classes' residuals add up to zero, so one falls away."""
    sizes, axes = np.linalg.eigh(residuals.pull.T @ residuals.pull)
    turned = [(residuals.pull @ axis, residuals.mass @ axis**2) for axis in axes.T[sizes > 1e-9 * sizes.max()]]
    return [(pull / np.abs(pull).max(), np.maximum(mass / mass.mean(), TINY)) for pull, mass in turned]
