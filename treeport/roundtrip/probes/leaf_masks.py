"""Route rows through many small trees at once, with QuickScorer's bit masks.

This is several times faster than walking each tree, and routing dominates the search's time.
"""

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.ir import Forest

_MAX_LEAVES = 64
_MAX_MASKS = 8_000_000
_FLOAT32_FRACTION_BITS, _FLOAT32_BIAS = 23, 127


class LeafMasks:
    """Each bin of each column has a word per tree, with a bit for each leaf that it allows."""

    @staticmethod
    def suits(model: Forest) -> bool:
        bins = sum(len(cuts) + 2 for cuts in _bin_edges(model).values())
        return bins * len(model.trees) <= _MAX_MASKS and all(
            len(tree.leaves) <= _MAX_LEAVES and tree.linear is None for tree in model.trees
        )

    def __init__(self, model: Forest) -> None:
        trees, self._columns, self._edges = model.trees, model.columns, _bin_edges(model)
        width = 32 if max(len(tree.leaves) for tree in trees) <= 32 else 64
        word, every = np.dtype(f"uint{width}"), 2**width - 1
        self._leaf_of = np.zeros((len(trees), width), np.int64)
        self._all_leaves = np.array([2 ** len(tree.leaves) - 1 for tree in trees], word)
        # The last bin is for missing values.
        self._masks = {
            c: np.full((len(e) + 2, len(trees)), every, word) for c, e in self._edges.items()
        }
        for k, tree in enumerate(trees):
            self._leaf_of[k, : len(tree.leaves)] = tree.leaves
            under, parents = [0] * tree.node_count, tree.parent.tolist()
            for bit, leaf in enumerate(tree.leaves.tolist()):
                under[leaf] = 1 << bit
            for node in range(tree.node_count - 1, 0, -1):
                under[parents[node]] |= under[node]
            for node in np.flatnonzero(~tree.is_leaf).tolist():
                allowed = np.array(
                    [every ^ under[node] | under[c] for c in tree.children(node)], word
                )
                column = int(tree.feature[node])
                masks, edges = self._masks[column][:, k], self._edges[column]
                if tree.other_child[node] < 0:
                    children = np.arange(len(masks)) > edges.searchsorted(tree.threshold[node])
                    children = children.astype(np.intp)
                else:
                    children = np.full(len(masks), tree.other_child[node])
                    listed = slice(tree.category_start[node], tree.category_start[node + 1])
                    bins = edges.searchsorted(tree.category_code[listed])
                    children[bins] = tree.category_child[listed]
                children[-1] = tree.missing_child[node]
                masks &= allowed[children]

    def leaves(self, matrix: Floats) -> Ints:
        """For each row of an encoded matrix, its leaf in each tree."""
        words: Array = np.tile(self._all_leaves, (len(matrix), 1))
        for column, masks in self._masks.items():
            values, feature = matrix[:, column], self._columns[column]
            bins = self._edges[column].searchsorted(values)
            bins[np.isnan(values) if feature.is_categorical else feature.is_missing(values)] = -1
            words &= masks[bins]
        # One bit is left in each word, and a float's exponent tells which.
        bits = (words.astype(np.float32).view(np.int32) >> _FLOAT32_FRACTION_BITS) - _FLOAT32_BIAS
        leaves: Ints = self._leaf_of.take(
            bits + np.arange(0, self._leaf_of.size, self._leaf_of.shape[1])
        )
        return leaves


def _bin_edges(model: Forest) -> dict[int, Floats]:
    """For each column that is tested, the highest value of each bin. A code has a bin to itself."""
    features = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    owners = np.concatenate([tree.feature[tree.category_node] for tree in model.trees])
    codes = np.concatenate([tree.category_code for tree in model.trees])
    columns = np.concatenate([features, owners, owners])
    edges = np.concatenate([thresholds, codes, codes - 0.5])
    order = np.argsort(columns, kind="stable")
    tested, starts = np.unique(columns[order], return_index=True)
    parts = zip(tested.tolist(), np.split(edges[order], starts[1:]), strict=True)
    return {column: np.unique(part) for column, part in parts if column >= 0}
