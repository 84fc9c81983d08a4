"""A stage's trees as one set of arrays, with two-way splits only."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeport import progress
from treeport.arrays import Array, Floats, Ints
from treeport.exporters.c.stages import Stage
from treeport.exporters.c.two_way import two_way_tree
from treeport.ir import Tree

MISSING = -1
"""Stands for a missing value among the codes of a `CategorySet`."""


class CategorySet(NamedTuple):
    """The values that a categorical split sends right. An unseen category always goes left."""

    column: int
    codes: tuple[int, ...]


class NodeArrays:
    """Each array has an entry per node. Trees lie end to end, breadth-first, siblings adjacent."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.trees = _by_score(
            [two_way_tree(tree) for tree in progress.track(stage.trees, "Laying out trees")]
        )
        self.width = max(tree.width for tree in self.trees)
        sizes = [tree.node_count for tree in self.trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        self.tree = np.repeat(np.arange(len(sizes)), sizes)
        self.left = self.roots[self.tree] + self._joined("first_child")
        self.order = self._listed_categories_right()
        """Where each node is among the nodes of `trees`, laid end to end."""
        self.left = self.left[self.order]
        self.column = self._joined("feature")[self.order]
        self.threshold = self._joined("threshold")[self.order]
        self.missing_right = self._joined("missing_child")[self.order] == 1
        self.is_leaf = self.column < 0
        self.sets, self.set_of = self._category_sets()
        """The distinct sets, and each node's, or -1."""
        self.is_numeric = ~self.is_leaf & (self.set_of < 0)
        self.depth, self.first_leaf = self._descend()
        """`first_leaf` numbers a tree's leaves from the left: the lowest at or under the node."""
        self.leaf_counts = np.bincount(self.tree[self.is_leaf])
        self.depths = np.maximum.reduceat(self.depth, self.roots)

    def _joined(self, field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in self.trees])

    def _listed_categories_right(self) -> Ints:
        order = np.arange(len(self.tree))
        swapped = self.left[self._joined("other_child") == 1]
        order[swapped], order[swapped + 1] = swapped + 1, swapped
        return order

    def _category_sets(self) -> tuple[list[CategorySet], Ints]:
        numbers: dict[CategorySet, int] = {}
        set_of = np.full(len(self.tree), -1)
        for root, tree in zip(self.roots.tolist(), self.trees, strict=True):
            for node in np.flatnonzero(tree.is_categorical).tolist():
                other = tree.other_child[node]
                codes = [MISSING] if tree.missing_child[node] != other else []
                codes += [code for code, child in tree.routes(node).items() if child != other]
                found = CategorySet(int(tree.feature[node]), tuple(codes))
                set_of[root + node] = numbers.setdefault(found, len(numbers))
        return list(numbers), set_of[self.order]

    def _levels(self) -> list[Ints]:
        """The splits at each depth."""
        levels, nodes = [], self.roots
        while len(splits := nodes[~self.is_leaf[nodes]]):
            levels.append(splits)
            nodes = np.concatenate([self.left[splits], self.left[splits] + 1])
        return levels

    def _descend(self) -> tuple[Ints, Ints]:
        depth, first_leaf = np.zeros((2, len(self.tree)), dtype=np.int64)
        levels = self._levels()
        leaves_under = self.is_leaf.astype(np.int64)
        for splits in reversed(levels):
            left = self.left[splits]
            leaves_under[splits] = leaves_under[left] + leaves_under[left + 1]
        for splits in levels:
            left = self.left[splits]
            depth[left] = depth[left + 1] = depth[splits] + 1
            first_leaf[left] = first_leaf[splits]
            first_leaf[left + 1] = first_leaf[splits] + leaves_under[left]
        return depth, first_leaf

    @property
    def leaf_bits(self) -> int:
        """How many bits number the leaves of any tree."""
        return max(1, int(self.leaf_counts.max() - 1).bit_length())

    @cached_property
    def visits(self) -> Floats:
        """For each node, the share of rows that pass it, judged by the training samples."""
        weights = np.ones(len(self.tree))
        if all(tree.statistics.samples is not None for tree in self.trees):
            samples = np.concatenate([np.asarray(tree.statistics.samples) for tree in self.trees])
            weights = np.nan_to_num(samples[self.order], posinf=0).clip(1e-9, 1e18)
        for splits in reversed(self._levels()):
            weights[splits] = weights[self.left[splits]] + weights[self.left[splits] + 1]
        shares: Floats = weights / weights[self.roots[self.tree]]
        return shares

    @property
    def usual_depth(self) -> float:
        """The expected number of splits on a row's path through a tree."""
        return float(self.visits[~self.is_leaf].sum() / len(self.trees))

    @cached_property
    def _places_by_visits(self) -> Ints:
        """For each split, how many of its tree's splits are more visited."""
        # The sort is stable, so a parent comes before a child with as many visits.
        by_visits = np.lexsort((-self.visits, self.is_leaf, self.tree))
        places = np.empty_like(by_visits)
        places[by_visits] = np.arange(len(self.tree)) - self.roots[self.tree]
        return places

    def top(self, max_leaves: int) -> "NodeArrays":
        """The same nodes, of which only each tree's most visited splits still count as splits."""
        is_kept = self._places_by_visits < max_leaves - 1
        top = copy.copy(self)
        top.is_leaf = self.is_leaf | ~is_kept
        top.is_numeric, top.set_of = self.is_numeric & is_kept, np.where(is_kept, self.set_of, -1)
        top.depth, top.first_leaf = top._descend()
        top.leaf_counts = self.leaf_counts.clip(max=max_leaves)
        return top


def _by_score(trees: Sequence[Tree]) -> list[Tree]:
    """Group the trees by score, if that leaves each sum in its order."""
    if all(tree.width == 1 for tree in trees):
        return sorted(trees, key=lambda tree: tree.first_score)
    return list(trees)
