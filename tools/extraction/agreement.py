"""Measures of how far two passes over the same texts agree."""

import numpy as np

from ..arrays import MISSING, Labels, Mask

CHECKED_ROWS = 40
CHECKED_LABELS = 120
"""The size of the sample that is labelled both packed and singly."""
REPEATED_ROWS = 200
"""The rows that are labelled twice for the self-agreement."""

_TOLERATED = 0.05
"""Even at temperature 0 a model settles some close calls differently in a pack."""


def kappa(first: Labels, second: Labels) -> float | None:
    """Cohen's kappa on the rows that both passes labelled, or None if there are none."""
    both = (first != MISSING) & (second != MISSING)
    if not both.any():
        return None
    first, second = first[both], second[both]
    chance = sum(np.mean(first == value) * np.mean(second == value) for value in np.unique(first))
    return 1.0 if chance == 1 else float((np.mean(first == second) - chance) / (1 - chance))


def checked_cells(rows: int, columns: int, draws: np.random.Generator) -> Mask:
    """The cells of a pack that are labelled singly too."""
    return draws.permutation(rows * columns).reshape(rows, columns) < CHECKED_LABELS


def packing_hurts(packed: Labels, first: Labels, second: Labels) -> bool:
    """Whether packed labels differ from single ones clearly more than two single passes differ from each other."""
    compared = (packed != MISSING) & (first != MISSING) & (second != MISSING)
    if compared.sum() < 2:
        return False
    packed, first, second = packed[compared], first[compared], second[compared]
    excess = np.mean([packed != first, packed != second], axis=0) - (first != second)
    return bool(excess.mean() - 1.28 * excess.std(ddof=1) / np.sqrt(len(excess)) > _TOLERATED)
