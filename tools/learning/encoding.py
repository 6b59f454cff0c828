"""Turning every column into one number: a category becomes its smoothed effect on the training rows."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, Labels
from ..dataset import Dataset
from ..seeds import generator
from ..splits import renumbered

SMOOTHING_ROWS = 10
MOST_PLAIN_VALUES = 16
UNITS_A_PLAIN_VALUE = 100
"""With more values than both of these allow, training rows are encoded without their own targets."""
_INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Encoder:
    """The columns are those of `X`, then those of the labels."""

    sizes: Ints
    """How many codes each column has, or -1 where it is a number already."""
    effects: Floats
    """The number for each code of each coded column in turn, and last a NaN for every code that has none."""

    def encode(self, X: Floats, labels: Labels | Floats) -> Floats:
        encoded = np.hstack([X, labels], dtype=float)
        if encoded.shape[1] != len(self.sizes):
            raise ValueError(f"The model has {len(self.sizes)} columns, and was given {encoded.shape[1]}.")
        coded = self.sizes >= 0
        codes, sizes = encoded[:, coded], self.sizes[coded]
        places = np.where((codes >= 0) & (codes < sizes), codes + (sizes.cumsum() - sizes), -1)
        encoded[:, coded] = self.effects[places.astype(np.int64)]
        return encoded

    def is_sound(self) -> bool:
        """Whether arrays that came from a file fit together."""
        if (self.sizes.dtype.kind, self.effects.dtype.kind, self.sizes.ndim) != ("i", "f", 1):
            return False
        return self.effects.shape == (self.sizes[self.sizes > 0].sum() + 1,)


def fit_encoder(data: Dataset, labels: Labels, start: Floats, seed: int) -> tuple[Encoder, Floats]:
    """The encoder for new rows, and the training rows' own matrix. Effects are measured from the raw scores `start`."""
    residuals, curvature = data.task.gradients(data, start)
    slopes, mass = residuals * data.weight[:, None], curvature.mean(axis=1) * data.weight
    prior = max(SMOOTHING_ROWS * float(mass.mean()), 1e-300)
    matrix = np.empty((len(data), data.X.shape[1] + labels.shape[1]), order="F")
    matrix[:, : data.X.shape[1]], matrix[:, data.X.shape[1] :] = data.X, labels
    sizes, tables = np.full(matrix.shape[1], -1), []
    units = renumbered(data.unit)
    inner = generator(seed, "encoding").permutation(units.max() + 1)[units] % _INNER_FOLDS
    for column in np.flatnonzero([*data.categorical, *[True] * labels.shape[1]]):
        # Gaps take the code 0 here, so that they need no masking.
        codes = np.fmax(matrix[:, column] + 1, 0).astype(np.int64)
        # The effect of a code that one row has would be that row's target, for anyone with the model to read.
        seen = np.bincount(codes) > 1
        seen[0] = False
        slope = _main_direction(slopes, codes, mass, prior)
        effects = np.where(seen, np.bincount(codes, slope) / (np.bincount(codes, mass) + prior), np.nan)
        if seen.sum() > max(MOST_PLAIN_VALUES, units.max() / UNITS_A_PLAIN_VALUE):
            matrix[:, column] = np.where(codes > 0, _without_own_fold(codes, inner, slope, mass, prior), np.nan)
        else:
            # Values with equal means stay apart, since they may still differ together with another column.
            effects += np.arange(len(effects)) / len(effects) * 1e-4 * (np.abs(effects[seen]).max(initial=0) or 1)
            matrix[:, column] = effects[codes]
        sizes[column] = len(effects) - 1
        tables.append(effects[1:])
    return Encoder(sizes, np.concatenate([*tables, [np.nan]])), matrix


def _main_direction(slopes: Floats, codes: Ints, mass: Floats, prior: float) -> Floats:
    """Several outputs' residuals as one, along the direction in which this column's values differ most."""
    if slopes.shape[1] == 1:
        return slopes[:, 0]
    sums = np.column_stack([np.bincount(codes, each) for each in slopes.T])
    sums = sums / np.sqrt(np.bincount(codes, mass) + prior)[:, None]
    direction = np.linalg.eigh(sums.T @ sums)[1][:, -1]
    return np.asarray(slopes @ (direction * np.sign(direction[np.abs(direction).argmax()])))


def _without_own_fold(codes: Ints, fold: Ints, slope: Floats, mass: Floats, prior: float) -> Floats:
    """Each row's effect as the other folds measure it; NaN, as for a new row, where they never saw its code."""
    cells = codes * _INNER_FOLDS + fold

    def elsewhere(values: Floats | None) -> Floats:
        sums = np.bincount(cells, values, (codes.max() + 1) * _INNER_FOLDS).reshape(-1, _INNER_FOLDS)
        return np.asarray(sums.sum(axis=1, keepdims=True) - sums, dtype=float).ravel()

    return np.where(elsewhere(None) > 0, elsewhere(slope) / (elsewhere(mass) + prior), np.nan).take(cells)
