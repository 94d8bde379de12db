"""Fitted decision trees as plain arrays, so that predicting needs neither scikit-learn nor XGBoost."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from qcd.layout import Floats
from qcd.models.neugebauer import demichel

Indices = NDArray[np.intp]
Singles = NDArray[np.float32]


class Trees(msgspec.Struct, frozen=True, eq=False):
    """The nodes of many trees, end to end. A leaf is its own child."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int16]
    # A value below the threshold goes left. Both libraries compare in single precision.
    threshold: Singles
    # (node, side), counted from the node itself, which compresses well.
    hops: NDArray[np.int32]

    @classmethod
    def join(
        cls, left: Sequence[Indices], right: Sequence[Indices], feature: Sequence[Indices], threshold: Singles
    ) -> "Trees":
        """From each tree's own arrays, in which a leaf's children are -1."""
        sizes = [len(tree) for tree in left]
        children = np.stack([np.concatenate(left), np.concatenate(right)], axis=1)
        own = np.concatenate([np.arange(size) for size in sizes])
        hops = np.where(children < 0, 0, children - own[:, None]).astype(np.int32)
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        return cls(roots, np.concatenate(feature).clip(0).astype(np.int16), threshold, hops)

    def leaves(self, features: Floats) -> Indices:
        """The node at which each row ends in each tree."""
        values = features.astype(np.float32).ravel()
        row_starts = np.arange(len(features))[:, None] * features.shape[1]
        nodes = np.tile(self.roots.astype(np.intp), (len(features), 1))
        while True:
            goes_right = values.take(row_starts + self.feature.take(nodes)) >= self.threshold.take(nodes)
            hops = self.hops.take(2 * nodes + goes_right)
            if not hops.any():
                return nodes
            nodes += hops


class Forest(msgspec.Struct, frozen=True, eq=False, tag=True):
    trees: Trees
    # Many leaves hold the same patch, so each node names a row of `values`.
    value_rows: NDArray[np.int32]
    values: Singles

    def predict(self, coverage: Floats) -> Floats:
        rows = self.value_rows[self.trees.leaves(demichel(coverage))]
        return np.asarray(self.values[rows].mean(axis=1, dtype=float))


# The parts of XGBoost's JSON model that a prediction needs, under its own names.
class _Tree(msgspec.Struct):
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    # At a leaf, its value.
    split_conditions: list[float]


class _TreeModel(msgspec.Struct):
    trees: list[_Tree]
    # The output that each tree adds to.
    tree_info: list[int]


class _Booster(msgspec.Struct):
    model: _TreeModel


class _Learner(msgspec.Struct):
    gradient_booster: _Booster


class _Document(msgspec.Struct):
    learner: _Learner


class BoostedTrees(msgspec.Struct, frozen=True, eq=False, tag=True, dict=True):
    # XGBoost's own JSON, trained from a base score of zero on the targets less `offset`.
    document: NDArray[np.uint8]
    offset: Floats

    def __post_init__(self) -> None:
        # A document that cannot be read must fail on loading, not on the first sheet.
        _ = self._parsed

    @cached_property
    def _parsed(self) -> tuple[Trees, Floats]:
        model = msgspec.json.decode(self.document.data, type=_Document).learner.gradient_booster.model
        trees = Trees.join(
            [np.array(tree.left_children) for tree in model.trees],
            [np.array(tree.right_children) for tree in model.trees],
            [np.array(tree.split_indices) for tree in model.trees],
            np.concatenate([tree.split_conditions for tree in model.trees], dtype=np.float32),
        )
        return trees, np.eye(len(self.offset))[model.tree_info]

    def predict(self, coverage: Floats) -> Floats:
        trees, outputs = self._parsed
        return np.asarray(self.offset + trees.threshold[trees.leaves(demichel(coverage))] @ outputs)
