"""One entry of "trees" as a `Tree`."""

from collections.abc import Sequence

import numpy as np

from treeport import limits
from treeport.arrays import Floats
from treeport.importers.documents import Fields, not_understood
from treeport.importers.xgboost.learner import Learner
from treeport.ir import CategorySplit, Feature, Statistics, Tree, build_tree, floats
from treeport.ir.frozen import check

_NO_CHILD = -1
_NUMERIC, _CATEGORICAL = 0, 1
# Pruning leaves a node in the arrays, with every bit of its feature set.
_PRUNED_FEATURE = 2**31 - 1


class Nodes:
    """A tree's arrays, under XGBoost's own node numbers. Child 0 is the left."""

    def __init__(self, tree: Fields, learner: Learner) -> None:
        settings = tree.child("tree_param")
        count = settings.integer("num_nodes")
        self._left = tree.integers("left_children", count)
        self._right = tree.integers("right_children", count)
        self._condition = floats.round32(tree.floats("split_conditions", count))
        self._missing_child = (~tree.flags("default_left", count)).astype(np.int64)
        stored = tree.integers("split_indices", count)
        is_split = (self._left != _NO_CHILD) & (stored != _PRUNED_FEATURE)
        check(
            ((stored[is_split] >= 0) & (stored[is_split] < learner.feature_count)).all(),
            "a split reads a feature that does not exist",
        )
        self.feature = np.where(is_split, stored, -1)
        # XGBoost 1.0 did not count its pruned nodes.
        self._live_count = count - settings.integer(
            "num_deleted", (stored == _PRUNED_FEATURE).sum()
        )
        self.right_codes = {
            node: codes for node, codes in _category_sets(tree, count).items() if is_split[node]
        }
        """The codes that go right at each categorical split. Other present values go left."""
        width = max(settings.integer("size_leaf_vector", 1), 1)
        check(width in (1, learner.score_count), "a leaf's size does not fit the outputs")
        self._value = self._condition[:, None] if width == 1 else self._leaf_vectors(tree, width)
        self._cover = (
            floats.round32(tree.floats("sum_hessian", count)) if "sum_hessian" in tree else None
        )

    def _leaf_vectors(self, tree: Fields, width: int) -> Floats:
        if "leaf_weights" not in tree:
            stored = tree.floats("base_weights", len(self._left) * width)
            return floats.round32(stored).reshape(-1, width)
        # From 3.2, a leaf's right child is its row in a table of leaves.
        is_leaf = self.feature < 0
        rows = self._right[is_leaf]
        table = floats.round32(tree.floats("leaf_weights", len(rows) * width)).reshape(-1, width)
        check(((rows >= 0) & (rows < len(table))).all(), "a leaf has no value")
        values = np.zeros((len(is_leaf), width))
        values[is_leaf] = table[rows]
        return values

    def tree(self, features: Sequence[Feature], score: int, weight: float, missing: float) -> Tree:
        threshold = floats.widen(floats.previous32(self._condition))
        categorical = self._category_splits(features, threshold, missing)
        # Nothing is below minus infinity, so that split only asks whether the value is present.
        swap = self._condition == -np.inf
        swap[list(categorical)] = False
        children = np.column_stack([self._left, self._right])
        check(
            self._cover is None or (np.isfinite(self._cover) & (self._cover >= 0)).all(),
            "a node's cover is not a weight",
        )
        tree = build_tree(
            feature=self.feature,
            threshold=np.where(swap, np.inf, threshold),
            children=np.where(swap[:, None], children[:, ::-1], children),
            missing_child=self._missing_child ^ swap,
            value=np.where(self.feature[:, None] < 0, self._value, 0.0) * weight,
            categorical=categorical,
            statistics=Statistics(weight=self._cover),
            first_score=score,
        )
        check(
            tree.node_count == self._live_count, "a tree has nodes that its root does not lead to"
        )
        return tree

    def _category_splits(
        self, features: Sequence[Feature], threshold: Floats, missing: float
    ) -> dict[int, CategorySplit]:
        splits = {}
        for node, position in enumerate(self.feature.tolist()):
            if position < 0 or not (feature := features[position]).is_categorical:
                continue
            missing_child = int(self._missing_child[node])
            if node in self.right_codes:
                routes, other_child = dict.fromkeys(self.right_codes[node], 1), 0
            else:
                # Names were given for a column of codes that was trained as numbers.
                check(feature.is_named, "a feature is split both as a number and as a category")
                check(not np.isnan(threshold[node]), "a threshold is NaN")
                routes = {k: int(k > threshold[node]) for k in range(feature.category_count)}
                other_child = missing_child
            if feature.is_named and missing.is_integer() and 0 <= missing < feature.category_count:
                routes[int(missing)] = missing_child
            splits[node] = CategorySplit(routes, other_child)
        return splits


def _category_sets(tree: Fields, node_count: int) -> dict[int, list[int]]:
    kinds = tree.integers("split_type", node_count) if "split_type" in tree else np.zeros(0, int)
    if len(unknown := kinds[(kinds != _NUMERIC) & (kinds != _CATEGORICAL)]):
        raise not_understood("The XGBoost split_type", unknown[0])
    nodes = tree.integers("categories_nodes")
    check(np.array_equal(nodes, np.flatnonzero(kinds)), "a categorical split has no categories")
    if not len(nodes):
        return {}
    codes = tree.integers("categories")
    starts = tree.integers("categories_segments", len(nodes))
    sizes = tree.integers("categories_sizes", len(nodes))
    check(
        ((sizes > 0) & (sizes <= len(codes))).all()
        and np.array_equal(starts, np.cumsum(sizes) - sizes)
        and sizes.sum() == len(codes)
        and codes.min() >= 0,
        "a tree's categories do not match their offsets",
    )
    limits.CATEGORIES.check(int(codes.max()) + 1, "An XGBoost split")
    sets = (part.tolist() for part in np.split(codes, starts[1:]))
    return dict(zip(nodes.tolist(), sets, strict=True))
