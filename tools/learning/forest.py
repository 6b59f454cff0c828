"""Boosted trees as plain arrays, which predict without scikit-learn and which SHAP reads exactly."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, Mask

MAX_LEAVES = 64
_OUTPUTS_A_BLOCK = 8
_CELLS_A_CHUNK = 2**16


@dataclass(frozen=True, eq=False)
class Forest:
    """Every array but `offset` is outputs by trees by nodes.

    A tree's nodes are in depth-first order, so a left child follows its parent. Unused nodes are leaves of no rows.
    """

    offset: Floats
    """The constant of each output."""
    column: Ints
    threshold: Floats
    """A value goes left if it is at most this."""
    missing_left: Mask
    right: Ints
    """The right child, or 0 in a leaf."""
    value: Floats
    count: Floats
    """How many training rows reached the node."""

    @classmethod
    def constant(cls, offset: Floats) -> Self:
        """A forest whose one tree for each output is a leaf that adds nothing."""
        zeros = np.zeros((len(offset), 1, 1))
        return cls(offset, zeros.astype(np.int64), zeros, zeros > 0, zeros.astype(np.int64), zeros, zeros + 1)

    @classmethod
    def joined(cls, forests: list[Self], *, axis: int) -> Self:
        """Forests for different outputs side by side (axis 0), or the sum of forests for the same ones (axis 1)."""
        nodes = max(forest.right.shape[2] for forest in forests)

        def join(name: str) -> NDArray[Any]:
            arrays = [getattr(forest, name) for forest in forests]
            return np.concatenate([np.pad(each, ((0, 0), (0, 0), (0, nodes - each.shape[2]))) for each in arrays], axis)

        offsets = [forest.offset for forest in forests]
        offset = np.sum(offsets, axis=0) if axis else np.concatenate(offsets)
        return cls(offset, *(join(field.name) for field in fields(cls)[1:]))

    def scaled(self, factor: float) -> Self:
        return replace(self, offset=self.offset * factor, value=self.value * factor)

    def raw(self, encoded: Floats) -> Floats:
        """Raw scores, rows by outputs, for the matrix that `Model.encode` gives."""
        return np.hstack([block.sums(encoded) for block in self._blocks]) + self.offset

    def shap_trees(self, output: int) -> dict[str, Any]:
        """One output's trees, as the model that `shap.TreeExplainer` takes."""
        trees = []
        for tree, counts in enumerate(self.count[output]):
            used = (output, tree, slice(np.count_nonzero(counts)))
            split = self.right[used] > 0
            left = np.where(split, np.arange(len(split)) + 1, -1)
            right = np.where(split, self.right[used], -1)
            trees.append(
                {
                    "children_left": left,
                    "children_right": right,
                    "children_default": np.where(self.missing_left[used], left, right),
                    "features": np.where(split, self.column[used], -1),
                    "thresholds": self.threshold[used].copy(),
                    "values": self.value[used][:, None].copy(),
                    "node_sample_weight": self.count[used].copy(),
                }
            )
        precision = {"input_dtype": np.float64, "internal_dtype": np.float64}
        return {"trees": trees, "base_offset": float(self.offset[output]), "tree_output": "raw_value", **precision}

    def is_sound(self, columns: int) -> bool:
        """Whether arrays that came from a file are trees over this many columns."""
        arrays = [getattr(self, field.name) for field in fields(self)]
        shape = self.right.shape
        if len(shape) != 3 or 0 in shape or shape[2] >= 2 * MAX_LEAVES or self.offset.shape != shape[:1]:
            return False
        if "".join(each.dtype.kind for each in arrays) != "fifbiff" or any(each.shape != shape for each in arrays[1:]):
            return False
        split, node = self.right != 0, np.arange(shape[2])
        used = node < np.count_nonzero(self.count, axis=2, keepdims=True)
        # In depth-first order, a right child is the first node at which as many subtrees are open as at its parent.
        open_after = 1 + np.where(split, 1, -1).cumsum(axis=2)
        open_before = open_after - np.where(split, 1, -1)
        children = np.clip(self.right, 0, shape[2] - 1)
        return bool(
            np.array_equal(used, np.minimum.accumulate(open_before, axis=2) > 0)
            and (open_after[..., -1] <= 0).all()
            and (used & (self.right > node + 1) & (self.right < shape[2]))[split].all()
            and (np.take_along_axis(open_before, children, axis=2) == open_before)[split].all()
            and ((self.column >= 0) & (self.column < columns))[split].all()
            and not np.isnan(self.threshold).any()
            and all(np.isfinite(each).all() for each in (self.offset, self.value, self.count))
        )

    @cached_property
    def _blocks(self) -> list["_LeafTables"]:
        starts = range(0, len(self.offset), _OUTPUTS_A_BLOCK)
        return [_LeafTables(self, slice(start, start + _OUTPUTS_A_BLOCK)) for start in starts]


class _LeafTables:
    """Finds leaves without walking the trees, which NumPy does slowly.

    A tree's leaves are the bits of one integer, from left to right. A split that sends a row right rules out the
    leaves on its left, and the row's leaf is the first that no split rules out. What a column's value rules out in
    every tree is looked up in one table.
    """

    def __init__(self, forest: Forest, outputs: slice) -> None:
        self.shape = forest.right[outputs].shape[:2]
        right, column, threshold, missing_left, value = (
            each[outputs].reshape(-1, each.shape[2])
            for each in (forest.right, forest.column, forest.threshold, forest.missing_left, forest.value)
        )
        is_leaf = right == 0
        leaves_before = is_leaf.cumsum(axis=1) - is_leaf
        self.values = np.zeros(value.shape)
        self.values[np.nonzero(is_leaf)[0], leaves_before[is_leaf]] = value[is_leaf]
        self.first_leaf = np.arange(len(value)) * value.shape[1] - 1
        self.all_leaves = np.full(len(value), -1).astype(np.min_scalar_type(2 ** ((value.shape[1] + 1) // 2) - 1))

        tree, node = np.nonzero(~is_leaf)
        bit = np.uint64(1) << leaves_before.astype(np.uint64)
        kept = (~(bit[tree, right[tree, node]] - bit[tree, node])).astype(self.all_leaves.dtype)
        column, threshold, missing_right = column[tree, node], threshold[tree, node], missing_left[tree, node] == 0
        self.tables = []
        for each in np.unique(column):
            own = column == each
            # The last cut is infinite, so that only NaN sorts after it, into the table's last row.
            cuts = np.unique(np.append(threshold[own], np.inf))
            table = np.tile(self.all_leaves, (len(cuts) + 1, 1))
            np.bitwise_and.at(table, (np.searchsorted(cuts, threshold[own]) + 1, tree[own]), kept[own])
            table = np.bitwise_and.accumulate(table, axis=0)
            table[-1] = self.all_leaves
            np.bitwise_and.at(table[-1], tree[own & missing_right], kept[own & missing_right])
            self.tables.append((int(each), cuts, table))

    def sums(self, encoded: Floats) -> Floats:
        sums = np.empty((len(encoded), self.shape[0]))
        step = max(1, _CELLS_A_CHUNK // len(self.all_leaves))
        for start in range(0, len(encoded), step):
            rows = encoded[start : start + step]
            leaves = np.tile(self.all_leaves, (len(rows), 1))
            for column, cuts, table in self.tables:
                leaves &= table.take(cuts.searchsorted(rows[:, column]), axis=0)
            reached = self.values.take(self.first_leaf + np.bitwise_count(leaves ^ (leaves - 1)))
            sums[start : start + step] = reached.reshape(len(rows), *self.shape).sum(axis=2)
        return sums
