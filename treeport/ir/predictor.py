"""The reference predictor: all rows step down a tree together, one level at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import DTypeLike

from treeport import limits
from treeport.arrays import Array, Floats, Ints
from treeport.ir.feature import UNSEEN, Feature
from treeport.ir.tree import Tree

# Small enough to stay in cache, and large enough to amortise numpy's overhead per call.
_BLOCK_ROWS = 16_384
_BLOCK_NUMBERS = 2**24
_KEPT_SHARE = 0.6
_KEYS_PER_NODE = limits.CATEGORIES.maximum + 1


def blocks(row_count: int, column_count: int = 1) -> Iterator[slice]:
    """Slices of rows to process at a time, sized for this many columns in memory."""
    size = min(_BLOCK_ROWS, max(_BLOCK_NUMBERS // max(column_count, 1), 256))
    return (slice(start, start + size) for start in range(0, row_count, size))


class _Splits:
    """The splits of several trees, with their nodes numbered end to end.

    A leaf leads to itself, so a row that has arrived can keep stepping with the others.
    """

    def __init__(self, trees: Sequence[Tree]) -> None:
        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = np.array([tree.node_count for tree in trees])
        self.roots = sizes.cumsum() - sizes
        feature, first_child = joined("feature"), joined("first_child") + self.roots.repeat(sizes)
        self.is_split = feature >= 0
        self.feature = np.maximum(feature, 0, dtype=np.intp)
        self.threshold = np.where(self.is_split, joined("threshold"), np.inf)
        self.first_child = np.where(self.is_split, first_child, np.arange(len(feature)))
        self.missing_child = joined("missing_child") * self.is_split
        self._other_child = joined("other_child")
        self.is_categorical = self._other_child >= 0
        self.has_categories = self.is_categorical.any()
        if self.has_categories:
            counts = np.concatenate([np.diff(tree.category_start) for tree in trees])
            owners = np.arange(len(counts)).repeat(counts)
            self._keys = owners * _KEYS_PER_NODE + joined("category_code")
            self._category_child = joined("category_child")

    def category_children(self, nodes: Ints, codes: Floats) -> Ints:
        others = self._other_child.take(nodes)
        if not len(keys := self._keys):
            return others
        wanted = nodes * _KEYS_PER_NODE + np.fmax(codes, UNSEEN).astype(np.int64)
        found = keys[:-1].searchsorted(wanted)
        return np.where(keys.take(found) == wanted, self._category_child.take(found), others)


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
        return self._descend(_Splits([tree]), reached)

    def leaves_of_each(self, trees: Sequence[Tree]) -> Iterator[Ints]:
        """`leaves` for each tree. With few rows, many are walked at once to save numpy calls."""
        size = max(_BLOCK_ROWS // max(self._row_count, 1), 1)
        for first in range(0, len(trees), size):
            splits = _Splits(group := trees[first : first + size])
            reached = self._descend(splits, splits.roots.repeat(self._row_count))
            yield from reached.reshape(len(group), self._row_count) - splits.roots[:, None]

    def values_of_each(self, trees: Sequence[Tree]) -> Iterator[Floats]:
        return map(self.values, trees, self.leaves_of_each(trees))

    def _descend(self, splits: _Splits, reached: Ints) -> Ints:
        """Move each node in `reached` down to a leaf. It holds one node per tree and row."""
        offset = splits.feature * self._row_count
        places = np.arange(len(reached))
        nodes, rows = reached, places % max(self._row_count, 1)
        while going := np.count_nonzero(is_going := splits.is_split.take(nodes)):
            # Dropping the rows that have arrived costs about as much as a step.
            if going < _KEPT_SHARE * len(nodes):
                reached[places] = nodes
                kept = is_going.nonzero()[0]
                places, rows, nodes = places.take(kept), rows.take(kept), nodes.take(kept)
            x = self._tested.take(offset.take(nodes) + rows)
            child = (x > splits.threshold.take(nodes)).astype(np.intp)
            if splits.has_categories:
                where = splits.is_categorical.take(nodes).nonzero()[0]
                child[where] = splits.category_children(nodes.take(where), x.take(where))
            where = np.isnan(x).nonzero()[0]
            child[where] = splits.missing_child.take(nodes.take(where))
            nodes = splits.first_child.take(nodes) + child
        reached[places] = nodes
        return reached

    def values(self, tree: Tree, leaves: Ints | None = None) -> Floats:
        """What the tree gives for each row: a column per score that it feeds."""
        leaves = self.leaves(tree) if leaves is None else leaves
        values: Floats = tree.value.take(leaves, axis=0)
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
            for tree, values in zip(trees, self.values_of_each(trees), strict=True):
                scores[:, tree.scores] += values.astype(dtype, copy=False)
        return scores.astype(np.float64, copy=False)

    def first_match(self, trees: Sequence[Tree]) -> Floats:
        scores = self.values(trees[0])
        for tree in trees[1:]:
            scores = np.where(np.isnan(scores), self.values(tree), scores)
        return scores
