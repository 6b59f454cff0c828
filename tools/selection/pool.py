"""The candidates as terms of the additive model: each column alone, and a few crossed with a tabular column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..arrays import MISSING, Floats, Ints, Labels, Mask
from ..dataset import Dataset
from .additive import Additive
from .contexts import Bins, contexts
from .evening import evened
from .histograms import Histograms
from .proxies import Proxies
from .screen import Fit, affordable, screen, screen_crossed

MOST_CROSSED = 24
CROSSING_BAR = 0.05
"""Over the number of contexts, the rough p-value that makes a crossing worth a closer look."""
CROSSING_ODDS = 0.1
"""How likely a candidate is to matter through some crossing, against by itself."""


class Pool:
    """Terms are numbered: the columns first, then the crossings."""

    def __init__(self, data: Dataset, labels: Labels, baseline_raw: Floats) -> None:
        self.data = data = evened(data, baseline_raw)
        self.labels = labels
        tabular = contexts(data, baseline_raw)
        self._proxies = Proxies(tabular)
        self.baseline = self._proxies.for_all(Additive.over(data, baseline_raw))
        self._histograms = Histograms(labels)
        self.contexts = affordable([context.coarse for context in tabular], labels.size, baseline_raw.shape[1])
        self._crossed = self._crossings()
        self.column: Ints = np.array([*range(labels.shape[1]), *(column for column, _ in self._crossed)], dtype=int)
        """Each term's column."""

    def cells(self, term: int) -> Ints:
        values = self.labels[:, self.column[term]].astype(np.int64) - MISSING
        context = self.context(term)
        return values if context is None else values * (context.max() + 1) + context

    def context(self, term: int) -> Ints | None:
        crossing = term - self.labels.shape[1]
        return None if crossing < 0 else self._crossed[crossing][1].astype(np.int64)

    def without_echo(self, model: Additive, term: int) -> Additive:
        """The model that a term must improve on: one that has what it repeats of the tabular columns."""
        return self._proxies.for_one(model, self.cells(int(self.column[term])), self.context(term))

    def histograms(self, terms: Sequence[int] | Ints) -> Histograms:
        """For screening some terms again and again."""
        codes = np.empty((len(self.data), len(terms)), dtype=np.int16)
        for position, term in enumerate(terms):
            codes[:, position] = self.cells(term)
        return Histograms(codes)

    def screen(self, model: Additive) -> Fit:
        """Every term's fit to what the model leaves."""
        fits = [screen(self._histograms, model.residuals)]
        if self._crossed:
            fits.append(screen(self._crossed_histograms, model.residuals))
        return Fit(np.concatenate([fit.explained for fit in fits]), np.concatenate([fit.chance for fit in fits]))

    def merit(self, fit: Fit, terms: Ints | slice = slice(None)) -> Floats:
        """The fit beyond chance. A crossing is the best of several, and pays for that."""
        crossed = np.arange(len(self.column))[terms] >= self.labels.shape[1]
        price = fit.chance / 2 + 2 * np.log(max(len(self.contexts), 1) / CROSSING_ODDS)
        return np.where(crossed, fit.excess - price, fit.excess)

    def columns(self, terms: Sequence[int]) -> list[int]:
        return [int(self.column[term]) for term in terms]

    def by_column(self, by_term: Floats | Mask) -> Floats:
        """The highest among each column's terms."""
        best = np.full(self.labels.shape[1], -np.inf)
        np.maximum.at(best, self.column, by_term)
        return best

    def scores(self, merits: Floats) -> Floats:
        """Each column's merit as a fall in the mean loss, which compares between samples of different sizes."""
        return np.asarray(self.by_column(merits) * self.baseline.residuals.noise.mean() / 2 / len(self.data))

    def _crossings(self) -> list[tuple[int, Bins]]:
        if not self.contexts:
            return []
        p = screen_crossed(self._histograms, self.baseline.residuals, self.contexts).rough_p
        columns = np.argsort(p.min(axis=1), kind="stable")[:MOST_CROSSED]
        worthy = columns[p.min(axis=1)[columns] < CROSSING_BAR / len(self.contexts)]
        return [(int(column), self.contexts[p[column].argmin()]) for column in worthy]

    @cached_property
    def _crossed_histograms(self) -> Histograms:
        return self.histograms(range(self.labels.shape[1], len(self.column)))
