"""The tabular columns cut into a few bins, to allow for them and to cross candidates with them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..dataset import Dataset
from ..splits import renumbered

Bins: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Context:
    """One tabular column."""

    fine: Bins
    coarse: Bins


def contexts(data: Dataset, raw: Floats) -> list[Context]:
    """The tabular columns that vary, those that the scores `raw` follow most closely first."""
    fine = int(np.clip(len(data) // 200, 3, 32))
    found = []
    for column, categorical in zip(data.X.T, data.categorical, strict=True):
        if categorical:
            context = Context(_commonest(column, 4 * fine - 1), _commonest(column, min(fine, 24)))
        else:
            context = Context(_quantiles(column, fine), _quantiles(column, 3))
        if context.fine.any():
            found.append(context)
    centred = raw - raw.mean(axis=0)
    return sorted(found, key=lambda context: -_explained(context.fine, centred))


def _commonest(column: Floats, most: int) -> Bins:
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(rank, most - 1).astype(np.uint8)[codes]


def _quantiles(column: Floats, most: int) -> Bins:
    """Bins of about equal size, and one for the gaps. A value that fills a bin gets it alone, so 0/1 columns split."""
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    known = np.where(np.isnan(values), 0, counts)
    middle = (np.cumsum(known) - known / 2) / max(known.sum(), 1)
    bins = np.arange(len(values)) if len(values) <= most else np.where(np.isnan(values), most, middle * most // 1)
    return renumbered(bins).astype(np.uint8)[codes]


def _explained(bins: Bins, centred: Floats) -> float:
    counts = np.bincount(bins)
    between = sum(float((np.bincount(bins, output) ** 2 / counts).sum()) for output in centred.T)
    return between - len(counts) * float(centred.var(axis=0).sum())
