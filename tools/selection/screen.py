"""Ranks a whole pool by the Newton gain of each column's histogram on a model's residuals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ..arrays import Floats, Ints
from .contexts import Bins
from .histograms import Histograms
from .residuals import Residuals

CROSSING_WORK = 1e10
"""Labels times bins that the search for interactions may take, beyond its first `LEAST_BINS`."""
LEAST_BINS = 72


@dataclass(frozen=True, eq=False)
class Fit:
    """How well each column fits the residuals, in units of the noise's variance."""

    explained: Floats
    chance: Floats
    """What a column of noise with the same shares of values would explain."""

    @property
    def excess(self) -> Floats:
        return self.explained - self.chance

    @property
    def rough_p(self) -> Floats:
        """Good for an order. It trusts the model's variances, so it is no test."""
        return np.asarray(chdtrc(np.maximum(self.chance, 1), np.maximum(self.explained, 0)))


def screen(histograms: Histograms, residuals: Residuals) -> Fit:
    """Each column by itself."""
    pull, mass, ridge = _standardised(residuals)
    both = np.hstack([pull, mass])
    pulls, masses = np.hsplit(histograms.add_up(lambda rows: both[rows]), 2)
    explained, chance = _between_values(histograms, pulls, masses, ridge)
    return Fit(explained.sum(axis=1), chance.sum(axis=1))


def screen_crossed(histograms: Histograms, residuals: Residuals, contexts: Sequence[Bins]) -> Fit:
    """Columns by contexts: what a column explains within the context's bins, beyond what it does by itself."""
    pull, mass, ridge = _standardised(residuals)
    both = np.hstack([pull, mass]).astype(np.float32)
    edges = _edges(contexts)

    def amounts(rows: slice) -> Floats:
        block = both[rows]
        spread = np.zeros((len(block), edges[-1], block.shape[1]), dtype=np.float32)
        for bins, edge in zip(contexts, edges, strict=False):
            spread[np.arange(len(block)), edge + bins[rows]] = block
        return spread.reshape(len(block), -1)

    pulls, masses = np.split(histograms.add_up(amounts).reshape(-1, edges[-1], both.shape[1]), 2, axis=2)
    alone = _between_values(histograms, pulls[:, : edges[1]].sum(axis=1), masses[:, : edges[1]].sum(axis=1), ridge)
    within = _between_values(histograms, pulls, masses, ridge)
    explained, chance = (
        np.add.reduceat(inside.sum(axis=2), edges[:-1], axis=1) - outside.sum(axis=1, keepdims=True)
        for inside, outside in zip(within, alone, strict=True)
    )
    return Fit(explained, chance)


def affordable(contexts: Sequence[Bins], labels: int, outputs: int) -> list[Bins]:
    """The first contexts, as many as `screen_crossed` can take in a few seconds."""
    most = np.clip(CROSSING_WORK / max(labels, 1), LEAST_BINS, 1000) / outputs
    return [bins for bins, edge in zip(contexts, _edges(contexts), strict=False) if edge < most]


def _edges(contexts: Sequence[Bins]) -> Ints:
    return np.cumsum([0, *(int(bins.max()) + 1 for bins in contexts)])


def _standardised(residuals: Residuals) -> tuple[Floats, Floats, Floats]:
    """Scaled so that single precision holds any target, and a squared pull over its mass is near 1 for noise."""
    scale = residuals.mass.mean(axis=0)
    return residuals.pull / np.sqrt(scale * residuals.noise), residuals.mass / scale, residuals.ridge / scale


def _between_values(histograms: Histograms, pulls: Floats, masses: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    total = np.repeat(histograms.by_column(masses), histograms.widths, axis=0) + np.finfo(np.float32).tiny
    centred = pulls - masses * np.repeat(histograms.by_column(pulls), histograms.widths, axis=0) / total
    return (
        histograms.by_column(centred**2 / (masses + ridge)),
        histograms.by_column(masses * (1 - masses / total) / (masses + ridge)),
    )
