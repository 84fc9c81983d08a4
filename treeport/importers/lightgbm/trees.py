"""One `Tree=` block as a `Tree`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

import numpy as np

from treeport import limits
from treeport.arrays import Bools, Floats, Ints
from treeport.errors import UnsupportedError
from treeport.importers.lightgbm.text import Block
from treeport.ir import (
    CategorySplit,
    Derived,
    Feature,
    LinearLeaf,
    Statistics,
    Tree,
    TreeDraft,
    build_tree,
    floats,
)
from treeport.ir.frozen import check

ZERO = float(np.float32(1e-35))
"""LightGBM turns every input of at most this size into 0 before a tree sees it."""
_BELOW_ZERO = float(floats.previous64(-ZERO))

_CATEGORICAL_BIT, _DEFAULT_LEFT_BIT, _MISSING_TYPE_SHIFT = 1, 2, 2


class MissingType(IntEnum):
    NONE = 0
    """NaN counts as 0, whatever the default side says."""
    ZERO = 1
    """NaN and 0 take the default side."""
    NAN = 2
    """NaN takes the default side."""


@dataclass(frozen=True, eq=False)
class Splits:
    """The internal nodes of a tree. Child 0 is the left."""

    feature: Ints
    threshold: Floats
    missing_type: Ints
    missing_child: Ints
    is_categorical: Bools
    left_codes: dict[int, list[int]]
    """The codes that go left at each categorical split, ascending. Others and NaN go right."""

    @property
    def zero_child(self) -> Ints:
        by_threshold = (self.threshold < 0).astype(np.int64)
        return np.where(self.missing_type == MissingType.ZERO, self.missing_child, by_threshold)


def read_splits(block: Block) -> Splits:
    count = block.integer("num_leaves") - 1
    check(count >= 0, "a tree has no leaves")
    decision, stored = block.integers("decision_type", count), block.floats("threshold", count)
    missing_type = decision >> _MISSING_TYPE_SHIFT
    if len(unknown := decision[(missing_type < 0) | (missing_type > MissingType.NAN)]):
        raise UnsupportedError(
            f"A LightGBM split has decision_type {unknown[0]}, which treeport does not know. "
            "If the file is not damaged, update treeport."
        )
    is_categorical = (decision & _CATEGORICAL_BIT) != 0
    threshold = np.where(
        (stored >= -ZERO) & (stored < ZERO), np.where(stored < 0, _BELOW_ZERO, ZERO), stored
    )
    goes_right = np.where(
        missing_type == MissingType.NONE, threshold < 0, (decision & _DEFAULT_LEFT_BIT) == 0
    )
    return Splits(
        feature=block.integers("split_feature", count),
        threshold=threshold,
        missing_type=missing_type,
        missing_child=(goes_right | is_categorical).astype(np.int64),
        is_categorical=is_categorical,
        left_codes=_left_codes(block, np.flatnonzero(is_categorical), stored[is_categorical]),
    )


def _left_codes(block: Block, nodes: Ints, set_numbers: Floats) -> dict[int, list[int]]:
    check(block.integer("num_cat") == len(nodes), "num_cat does not fit a tree's splits")
    if not len(nodes):
        return {}
    bounds = block.integers("cat_boundaries", len(nodes) + 1)
    check(
        bounds[0] == 0
        and (bounds[1:] >= bounds[:-1]).all()
        and np.array_equal(np.sort(set_numbers), np.arange(len(nodes))),
        "a split points to a category set that does not exist",
    )
    words = block.integers("cat_threshold", int(bounds[-1]))
    check(((words >= 0) & (words < 2**32)).all(), "a category set is not made of 32-bit words")
    limits.CATEGORIES.check(32 * int(np.diff(bounds).max()), "A LightGBM split")
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    sets = [np.flatnonzero(bits[32 * a : 32 * b]).tolist() for a, b in pairwise(bounds.tolist())]
    return {node: sets[int(k)] for node, k in zip(nodes.tolist(), set_numbers, strict=True)}


class TreeReader:
    """Builds the trees of one model, and any lookups that they need."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._is_named = np.array([feature.is_named for feature in features])
        self._zero_is_missing = np.array([f.missing_range is not None for f in features])
        self._lookups: dict[tuple[int, float, int], int] = {}

    @property
    def derived(self) -> tuple[Derived, ...]:
        return tuple(
            Derived(f"{self._features[key[0]].name} side {number}", _zero_split_lookup(*key))
            for number, key in enumerate(self._lookups, start=1)
        )

    def tree(self, block: Block, splits: Splits, score: int) -> Tree:
        """The splits keep their numbers, and leaf k becomes node `split_count + k`."""
        count = len(splits.feature)
        stored = np.column_stack([block.integers(k, count) for k in ("left_child", "right_child")])
        check((stored < count).all(), "a split points to a node that does not exist")
        feature, threshold = self._tests(splits)
        value = np.concatenate(
            [_internal_values(block, count), block.floats("leaf_value", count + 1)]
        )
        linear = {}
        if "is_linear" in block and block.integer("is_linear"):
            linear = self._linear_leaves(block, count)
            for node, leaf in linear.items():
                value[node] = value[node] if leaf.terms else leaf.intercept
        at_leaves = np.zeros(count + 1, dtype=np.int64)
        children = np.where(stored < 0, count + ~stored, stored).tolist() + [()] * (count + 1)
        tree = build_tree(
            feature=np.concatenate([feature, at_leaves - 1]),
            threshold=np.concatenate([threshold, at_leaves]),
            children=children,
            missing_child=np.concatenate([splits.missing_child, at_leaves]),
            value=value,
            categorical=self._category_splits(splits),
            linear=linear,
            statistics=_statistics(block, count),
            first_score=score,
        )
        check(tree.node_count == len(value), "a tree has nodes that its root does not lead to")
        return tree

    def _tests(self, splits: Splits) -> tuple[Ints, Floats]:
        """The column and threshold of each split.

        If training was continued with another `zero_as_missing`, zero is missing at only some of a
        feature's splits. Each such split that a threshold cannot express gets a derived lookup.
        """
        feature, threshold = splits.feature.copy(), splits.threshold.copy()
        is_plain = splits.is_categorical | (self._is_named | self._zero_is_missing)[feature]
        for node in np.flatnonzero(~is_plain & (splits.zero_child != (threshold < 0))):
            key = (int(feature[node]), float(threshold[node]), int(splits.missing_child[node]))
            feature[node] = len(self._features) + self._lookups.setdefault(key, len(self._lookups))
            threshold[node] = 0.5
        return feature, threshold

    def _category_splits(self, splits: Splits) -> dict[int, CategorySplit]:
        converted = {}
        for node, codes in splits.left_codes.items():
            count = self._features[splits.feature[node]].category_count
            converted[node] = CategorySplit({code: 0 for code in codes if code < count}, 1)
        # An ordered pandas category is split as a number: its code, or NaN if it is unseen.
        is_ordered = self._is_named[splits.feature] & ~splits.is_categorical
        for node in np.flatnonzero(is_ordered).tolist():
            check(not np.isnan(splits.threshold[node]), "a threshold is NaN")
            count = self._features[splits.feature[node]].category_count
            children = (np.arange(count) > splits.threshold[node]).astype(np.int64)
            children[:1] = splits.zero_child[node]
            routes = dict(enumerate(children.tolist()))
            converted[int(node)] = CategorySplit(routes, int(splits.missing_child[node]))
        return converted

    def _linear_leaves(self, block: Block, split_count: int) -> dict[int, LinearLeaf]:
        sizes = block.integers("num_features", split_count + 1).tolist()
        check(min(sizes) >= 0, "a linear leaf has a negative number of terms")
        read = block.integers("leaf_features", sum(sizes))
        check(
            ((read >= 0) & (read < len(self._features))).all(),
            "a linear leaf reads a feature that does not exist",
        )
        if len(named := read[self._is_named[read]]):
            raise UnsupportedError(
                f'A linear leaf multiplies the category code of "{self._features[named[0]].name}". '
                "Train on that column's codes as numbers, or make the category unordered."
            )
        terms = list(
            zip(read.tolist(), block.floats("leaf_coeff", len(read)).tolist(), strict=True)
        )
        spans = pairwise(np.cumsum([0, *sizes]).tolist())
        intercepts = block.floats("leaf_const", len(sizes)).tolist()
        return {
            split_count + leaf: LinearLeaf(intercepts[leaf], terms[start:stop])
            for leaf, (start, stop) in enumerate(spans)
        }


def _zero_split_lookup(feature: int, threshold: float, default_child: int) -> Tree:
    """A lookup of the child, 0 or 1, for a split that treats zero and NaN as missing."""
    draft = TreeDraft()
    left, right = draft.split_numeric(0, feature, threshold, default_child)
    around_zero, beyond = (right, left) if threshold < 0 else (left, right)
    negative, rest = draft.split_numeric(around_zero, feature, _BELOW_ZERO, 0)
    zero, positive = draft.split_numeric(rest, feature, ZERO, 0)
    draft.values |= dict.fromkeys((beyond, zero), default_child)
    draft.values |= dict.fromkeys((negative, positive), 1 - default_child)
    return draft.finish()


def _internal_values(block: Block, split_count: int) -> Floats:
    if "internal_value" not in block:
        return np.zeros(split_count)
    values = block.floats("internal_value", split_count)
    return np.where(np.isfinite(values), values, 0.0)


def _statistics(block: Block, split_count: int) -> Statistics | None:
    if not split_count:
        # LightGBM reads nothing else of a single-leaf tree, and some releases leave its count
        # empty.
        counts = block.floats("leaf_count", 1) if block.get("leaf_count") else np.zeros(1)
    elif "leaf_count" in block and "internal_count" in block:
        counts = np.concatenate(
            [
                block.floats("internal_count", split_count),
                block.floats("leaf_count", split_count + 1),
            ]
        )
    else:
        return None
    check((np.isfinite(counts) & (counts >= 0)).all(), "a node's row count is not a count")
    # LightGBM's SHAP values count rows, not the hessians in leaf_weight.
    return Statistics(samples=counts, weight=counts)
