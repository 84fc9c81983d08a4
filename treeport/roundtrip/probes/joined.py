"""All trees of a forest as one, so that each of many rows can walk a different tree at once."""

from functools import cached_property

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Forest, Tree
from treeport.ir.predictor import Router
from treeport.roundtrip.probes.leaf_masks import LeafMasks


class JoinedTrees:
    """`tree` has a root that no row visits, whose children are the trees and a spare leaf."""

    def __init__(self, model: Forest) -> None:
        self.model, trees = model, model.trees
        sizes = [tree.node_count for tree in trees]
        self._starts = np.cumsum([0, *sizes])
        count = int(self._starts[-1])
        # Sorting by depth keeps the nodes breadth-first. The root and the spare leaf come last.
        depths = np.concatenate([*(tree.node_depths for tree in trees), [-1, 0]])
        order = np.argsort(depths, kind="stable")
        self._position = np.argsort(order)

        def joined(name: str, root: float, spare: float) -> Array:
            return np.concatenate([*(getattr(tree, name) for tree in trees), [root, spare]])[order]

        owners = np.concatenate([self.nodes(k, t.category_node) for k, t in enumerate(trees)])
        by_owner = np.argsort(owners, kind="stable")
        self.tree = Tree(
            feature=joined("feature", 0, -1),
            threshold=joined("threshold", 0, 0),
            child_count=joined("child_count", len(trees) + 1, 0),
            missing_child=joined("missing_child", 0, 0),
            other_child=joined("other_child", 0, -1),
            category_start=np.searchsorted(owners[by_owner], np.arange(count + 3)),
            category_code=np.concatenate([tree.category_code for tree in trees])[by_owner],
            category_child=np.concatenate([tree.category_child for tree in trees])[by_owner],
            value=np.zeros((count + 2, 1)),
        )
        self.parent = self.tree.parent
        self.tree_of = np.repeat([*range(len(trees)), 0], [*sizes, 2])[order]
        self.first_scores = np.array([tree.first_score for tree in trees])
        self.values = np.zeros((count + 2, max(tree.width for tree in trees)))
        """A narrower tree's values are padded with zeros."""
        for k, tree in enumerate(trees):
            self.values[self.nodes(k, np.arange(tree.node_count)), : tree.width] = tree.value
        self._first_leaf, self._leaf_count = self._leaf_ranges()

    def nodes(self, tree: int, nodes: Ints) -> Ints:
        """One tree's nodes as nodes of `self.tree`."""
        joined: Ints = self._position[self._starts[tree] + nodes]
        return joined

    def _leaf_ranges(self) -> tuple[Ints, Ints]:
        """With the leaves numbered from left to right: the first under each node, and how many."""
        tree, parent = self.tree, self.parent
        counts = tree.is_leaf.astype(np.int64)
        for level in reversed(tree.levels[1:]):
            np.add.at(counts, parent[level], counts[level])
        before = np.cumsum(counts) - counts
        first = np.zeros_like(counts)
        for level in tree.levels[1:]:
            above = parent[level]
            first[level] = first[above] + before[level] - before[tree.first_child[above]]
        return first, counts

    def is_under(self, leaves: Ints, nodes: Ints) -> Bools:
        offset = self._first_leaf[leaves] - self._first_leaf[nodes]
        is_under: Bools = (offset >= 0) & (offset < self._leaf_count[nodes])
        return is_under

    def root_of(self, nodes: Ints) -> Ints:
        roots: Ints = self.tree_of[nodes] + 1
        return roots

    @cached_property
    def _masks(self) -> LeafMasks | None:
        return LeafMasks(self.model) if LeafMasks.suits(self.model) else None

    @cached_property
    def row_cost(self) -> float:
        """Roughly the nanoseconds that `scores` takes for a row."""
        trees, columns = self.model.trees, len(self.model.used_columns)
        if self._masks is not None:
            return columns * (40 + 0.6 * len(trees)) + 12 * len(trees)
        return 25.0 * sum(tree.node_count.bit_length() for tree in trees)

    def leaves(self, matrix: Floats) -> Ints:
        """For each row of an encoded matrix, its leaf in each tree."""
        if self._masks is not None:
            own = self._masks.leaves(matrix)
        else:
            router = Router(self.model.columns, matrix)
            own = np.column_stack(list(router.leaves_of_each(self.model.trees)))
        leaves: Ints = self._position.take(own + self._starts[:-1])
        return leaves

    def scores(self, matrix: Floats) -> Floats:
        """An additive forest's raw scores, to within rounding."""
        model, width = self.model, self.values.shape[1]
        if self._masks is None:
            total = Router(model.columns, matrix).total(model.trees, model.base_scores)
            return total / model.divisor
        leaves = self.leaves(matrix)
        scores = np.tile([*model.base_scores, *[0.0] * width], (len(matrix), 1))
        for first, trees in self._groups:
            scores[:, first : first + width] += self.values.take(leaves[:, trees], 0).sum(axis=1)
        return scores[:, :-width] / model.divisor

    @cached_property
    def _groups(self) -> list[tuple[int, Ints]]:
        """The trees that feed the same scores."""
        firsts = np.unique(self.first_scores).tolist()
        return [(first, np.flatnonzero(self.first_scores == first)) for first in firsts]
