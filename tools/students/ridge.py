"""Ridge regression of many outputs on sparse rows, with out-of-fold scores for the price of one fit.

The dual form gives exact out-of-fold scores but grows with the cube of the rows, so blocks of rows are fitted apart
and their weights averaged.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.sparse import csr_array

from ..arrays import Floats

BLOCK_ROWS = 4000
PENALTY = 1.5
_FOLDS = 40


def fit_ridge(rows: csr_array, targets: Floats) -> tuple[Floats, Floats]:
    """The weights, and each row's scores without its fold. Folds are runs of rows, so put related rows together."""
    blocks = _runs(len(targets), -(-len(targets) // BLOCK_ROWS))
    weights, own_part = np.zeros((rows.shape[1], targets.shape[1])), np.empty_like(targets)
    for block in blocks:
        part, wanted = rows[block], targets[block]
        # Averaging shrinks the weights too, so each block needs less of a penalty.
        inverse = _inverse(_products(part), PENALTY / np.sqrt(len(blocks)))
        duals = inverse @ wanted.astype(np.float32)
        misses = np.vstack([np.linalg.solve(inverse[fold, fold], duals[fold]) for fold in _runs(len(wanted), _FOLDS)])
        found = part.T @ duals
        weights += found
        own_part[block] = part @ found - (wanted - misses)
    return weights / len(blocks), (rows @ weights.astype(np.float32) - own_part) / len(blocks)


def _runs(rows: int, count: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.linspace(0, rows, min(count, rows) + 1).astype(int).tolist())]


def _products(rows: csr_array) -> NDArray[np.float32]:
    """Every row's product with every other. The common columns are many times quicker as a dense matrix."""
    columns = rows.tocsc()
    common = np.diff(columns.indptr) > rows.shape[0] / 40
    dense, rare = columns[:, common].toarray(), columns[:, ~common].tocsr()
    return np.asarray(dense @ dense.T + (rare @ rare.T).toarray())


def _inverse(products: NDArray[np.float32], penalty: float) -> NDArray[np.float32]:
    products[np.diag_indices_from(products)] += penalty
    factor, _ = lapack.spotrf(products.T, overwrite_a=True)
    upper, _ = lapack.spotri(factor, overwrite_c=True)
    inverse = upper + upper.T
    inverse[np.diag_indices_from(inverse)] /= 2
    return np.asarray(inverse)
