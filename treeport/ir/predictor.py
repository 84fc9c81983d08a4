"""The reference predictor: all rows step down a tree together, one level at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from treeport import limits
from treeport.arrays import Floats, Ints
from treeport.ir.feature import Feature
from treeport.ir.tree import Tree

# Few enough rows to stay in cache, and enough to hide numpy's cost per call.
_BLOCK_ROWS = 16_384
_KEYS_PER_NODE = limits.CATEGORIES.most + 1


def blocks(row_count: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, row_count, _BLOCK_ROWS))


class Router:
    """Sends the rows of one encoded matrix (`Forest.encode`) down any number of trees."""

    def __init__(self, columns: Sequence[Feature], matrix: Floats) -> None:
        self._matrix = matrix
        self._row_count = len(matrix)
        tested = np.array(matrix, order="F")
        for index, column in enumerate(columns):
            if column.missing_range is not None and not column.is_categorical:
                tested[column.is_missing(tested[:, index]), index] = np.nan
        self._tested = tested.ravel(order="F")

    def leaves(self, tree: Tree, start: Ints | None = None) -> Ints:
        """The leaf that each row reaches, from the root or from its own `start` node."""
        reached = np.zeros(self._row_count, np.intp) if start is None else start.astype(np.intp)
        offset = tree.feature.astype(np.intp) * self._row_count
        has_categories = tree.is_categorical.any()
        keys = tree.category_node * _KEYS_PER_NODE + tree.category_code if has_categories else None
        rows = np.flatnonzero(tree.feature[reached] >= 0)
        nodes = reached[rows]
        while len(rows):
            x = self._tested[offset[nodes] + rows]
            child = (x > tree.threshold[nodes]).astype(np.intp)
            missing = np.isnan(x)
            if keys is not None:
                where = np.flatnonzero((tree.other_child[nodes] >= 0) & ~missing)
                child[where] = _category_children(tree, keys, nodes[where], x[where])
            if missing.any():
                child[missing] = tree.missing_child[nodes[missing]]
            nodes = tree.first_child[nodes] + child
            if (arrived := tree.feature[nodes] < 0).any():
                reached[rows[arrived]] = nodes[arrived]
                rows, nodes = rows[~arrived], nodes[~arrived]
        return reached

    def values(self, tree: Tree, leaves: Ints | None = None) -> Floats:
        """What the tree gives for each row: a column per score that it feeds."""
        leaves = self.leaves(tree) if leaves is None else leaves
        values: Floats = tree.value[leaves]
        if (linear := tree.linear) is None:
            return values
        first, term_counts = linear.start[leaves], np.diff(linear.start)[leaves]
        total, usable = linear.intercept[leaves], term_counts > 0
        for position in range(term_counts.max(initial=0)):
            rows = np.flatnonzero(term_counts > position)
            terms = first[rows] + position
            x = self._matrix[rows, linear.feature[terms]]
            usable[rows[np.isnan(x)]] = False
            with np.errstate(over="ignore", invalid="ignore"):
                total[rows] += linear.coefficient[terms] * x
        return np.where(usable[:, None], total[:, None], values)

    def total(
        self, trees: Sequence[Tree], base_scores: Sequence[float], dtype: DTypeLike = np.float64
    ) -> Floats:
        scores = np.tile(np.array(base_scores, dtype), (self._row_count, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            for tree in trees:
                scores[:, tree.scores] += self.values(tree).astype(dtype, copy=False)
        return scores.astype(np.float64, copy=False)

    def weighted_median(self, trees: Sequence[Tree], weights: Sequence[float]) -> Floats:
        values = np.hstack([self.values(tree) for tree in trees])
        order = np.argsort(values, axis=1, kind="stable")
        cumulative = np.cumsum(np.array(weights)[order], axis=1)
        median = (cumulative >= cumulative[:, -1:] / 2).argmax(axis=1, keepdims=True)
        return np.take_along_axis(values, np.take_along_axis(order, median, axis=1), axis=1)

    def first_match(self, trees: Sequence[Tree]) -> Floats:
        scores = self.values(trees[0])
        for tree in trees[1:]:
            scores = np.where(np.isnan(scores), self.values(tree), scores)
        return scores


def _category_children(tree: Tree, keys: Ints, nodes: Ints, codes: Floats) -> Ints:
    if not len(keys):
        return tree.other_child[nodes]
    wanted = nodes * _KEYS_PER_NODE + codes.astype(np.int64)
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[found] == wanted, tree.category_child[found], tree.other_child[nodes])
