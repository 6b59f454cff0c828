"""Weights under which a much repeated text, or a large group, counts for no more than it tells.

Its rows share an effect of its own, which would otherwise drown out what all the others show.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..dataset import Dataset
from ..splits import renumbered
from .residuals import TINY, sums

LOUDEST_TEXT = 8
"""A text counts for at most this many times the rows of the mean text."""
LOUDEST_SHARE = 0.01
"""A test has the power of only the units that carry the weight, so none counts for more than this share of rows."""


def evened(data: Dataset, raw: Floats) -> Dataset:
    """The rows, each with its weight divided by the design effect of its text or its unit. The mean weight is 1."""
    residuals = data.task.gradients(data, raw)[0] * np.sqrt(data.weight)[:, None]
    texts = renumbered(data.text)
    repeats = np.bincount(texts)
    effects = [_design_effect(residuals, clusters) for clusters in (texts, renumbered(data.unit))]
    weight = data.weight / np.max([*effects, (repeats / (LOUDEST_TEXT * repeats.mean()))[texts]], axis=0)
    return replace(data, text=texts, weight=weight / weight.mean())


def _design_effect(residuals: Floats, clusters: Ints) -> Floats:
    """Kish's, for each row: how many rows of its cluster tell as much as one that stands alone."""
    sizes = np.bincount(clusters)
    squares = sums(clusters, residuals**2).sum(axis=1)
    agreement = ((sums(clusters, residuals) ** 2).sum(axis=1) - squares) @ (1 / sizes)
    correlation = agreement / (squares @ (1 - 1 / sizes) or TINY)
    return np.asarray(1 + max(correlation, 1 / (LOUDEST_SHARE * len(clusters))) * (sizes[clusters] - 1))
