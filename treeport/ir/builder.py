"""Turn nodes in any order into a `Tree`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport import limits
from treeport.arrays import Array, Bools, Ints
from treeport.ir.frozen import check
from treeport.ir.tree import LinearLeaves, Statistics, Tree


class CategorySplit(NamedTuple):
    routes: Mapping[int, int]
    """Code to child (0, 1, ...)."""
    other_child: int
    """The child for every other code, and for an unseen value."""


class LinearLeaf(NamedTuple):
    intercept: float
    terms: Sequence[tuple[int, float]]
    """Pairs of feature and coefficient. With none, the node's own value is used."""


def build_tree(
    *,
    feature: ArrayLike,
    threshold: ArrayLike,
    children: Sequence[Sequence[int]] | Array,
    missing_child: ArrayLike,
    value: ArrayLike,
    categorical: Mapping[int, CategorySplit] | None = None,
    linear: Mapping[int, LinearLeaf] | None = None,
    statistics: Statistics | None = None,
    first_score: int = 0,
    root: int = 0,
) -> Tree:
    """Build and validate a tree from the nodes that `root` reaches.

    Every argument is indexed by the caller's own node numbers. A node with a negative
    `feature` is a leaf, and its other entries are ignored. `value` has a number or a row per node.
    """
    features, values = np.asarray(feature, dtype=np.int64), np.asarray(value, dtype=np.float64)
    thresholds, missing = np.asarray(threshold, dtype=np.float64), np.asarray(missing_child)
    statistics = statistics or Statistics()
    check(
        features.ndim == 1
        and thresholds.shape == missing.shape == features.shape == (len(children),)
        and all(a.shape[:1] == features.shape for a in (values, *statistics.arrays().values())),
        "a tree's arrays differ in size",
    )
    check((features < limits.FEATURES.maximum).all(), "a split reads a feature that does not exist")
    order, child_count = _breadth_first(features >= 0, children, root)
    is_split = features[order] >= 0
    categories = _category_arrays(order, is_split, categorical or {})
    return Tree(
        feature=np.where(is_split, features[order], -1),
        threshold=np.where(is_split & (categories["other_child"] < 0), thresholds[order], 0.0),
        child_count=child_count,
        missing_child=np.where(is_split, missing[order], 0),
        value=values[order].reshape(len(order), -1),
        first_score=int(first_score),
        linear=_linear_leaves(order, is_split, linear or {}),
        statistics=statistics.take(order),
        **categories,
    )


def _breadth_first(
    is_split: Bools, children: Sequence[Sequence[int]] | Array, root: int
) -> tuple[Ints, Ints]:
    """The nodes that `root` reaches, in order, and how many children each has."""
    if isinstance(children, np.ndarray):
        check(children.ndim == 2, "the children are not a row per node")
        sizes, flat = np.full(len(children), children.shape[1]), children.ravel()
    else:
        sizes = np.fromiter(map(len, children), np.int64, len(children))
        flat = np.fromiter(chain.from_iterable(children), np.int64)
    starts, sizes = np.cumsum(sizes) - sizes, sizes * is_split
    levels, level, reached = [], np.array([root]), 0
    while len(level):
        reached += len(level)
        check(
            level.min() >= 0 and level.max() < len(sizes),
            "a split points to a node that does not exist",
        )
        levels.append(level)
        counts = sizes[level]
        ends = counts.cumsum()
        if reached > len(sizes) or ends[-1] > len(flat):
            break  # A node was reached twice. Stop, since a cycle would never end.
        level = flat[(starts[level] - ends + counts).repeat(counts) + np.arange(ends[-1])]
    order = np.concatenate(levels)
    check(np.bincount(order).max() == 1, "a node has two parents, or is its own ancestor")
    return order, sizes[order]


def _category_arrays(
    order: Ints, is_split: Array, splits: Mapping[int, CategorySplit]
) -> dict[str, Any]:
    other_child = np.full(len(order), -1)
    sizes = np.zeros(len(order) + 1, dtype=np.int64)
    pairs: list[tuple[int, int]] = []
    for position in np.flatnonzero(is_split & np.isin(order, list(splits))) if splits else ():
        routes, other = splits[int(order[position])]
        check(other >= 0, "a categorical split has no child for other values")
        listed = sorted(pair for pair in routes.items() if pair[1] != other)
        check(
            not listed or (listed[0][0] >= 0 and listed[-1][0] < limits.CATEGORIES.maximum),
            "a category's code is out of range",
        )
        other_child[position], sizes[position + 1] = other, len(listed)
        pairs += listed
    table = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    return {
        "other_child": other_child,
        "category_start": np.cumsum(sizes),
        "category_code": table[:, 0],
        "category_child": table[:, 1],
    }


def _linear_leaves(
    order: Ints, is_split: Array, leaves: Mapping[int, LinearLeaf]
) -> LinearLeaves | None:
    if not leaves:
        return None
    constant = LinearLeaf(0.0, ())
    laid_out = [leaves.get(node, constant) for node in np.where(is_split, -1, order).tolist()]
    terms = [term for leaf in laid_out for term in leaf.terms]
    if not terms:
        return None
    check(
        all(0 <= feature < limits.FEATURES.maximum for feature, _ in terms),
        "a linear leaf reads a feature that does not exist",
    )
    return LinearLeaves(
        start=np.cumsum([0, *(len(leaf.terms) for leaf in laid_out)]),
        feature=np.array([feature for feature, _ in terms]),
        coefficient=np.array([coefficient for _, coefficient in terms]),
        intercept=np.array([leaf.intercept for leaf in laid_out]),
    )


@dataclass
class TreeDraft:
    """A tree grown from the top: node 0 is the root, and a split returns its new children.

    A node is a leaf until it is split. `finish` calls `build_tree`.
    """

    feature: list[int] = field(default_factory=lambda: [-1])
    threshold: list[float] = field(default_factory=lambda: [0.0])
    children: list[Sequence[int]] = field(default_factory=lambda: [()])
    missing_child: list[int] = field(default_factory=lambda: [0])
    categorical: dict[int, CategorySplit] = field(default_factory=dict)
    linear: dict[int, LinearLeaf] = field(default_factory=dict)
    values: dict[int, ArrayLike] = field(default_factory=dict)
    """Set one for every leaf, unless `finish` is given them. Other nodes default to zeros."""

    @classmethod
    def of(cls, tree: Tree) -> "TreeDraft":
        """An editable copy of a tree's splits and linear leaves. Pass its values to `finish`."""
        first, stop = tree.first_child.tolist(), (tree.first_child + tree.child_count).tolist()
        draft = cls(
            feature=tree.feature.tolist(),
            threshold=tree.threshold.tolist(),
            children=list(map(range, first, stop)),
            missing_child=tree.missing_child.tolist(),
        )
        for node in np.flatnonzero(tree.is_categorical).tolist():
            draft.categorical[node] = CategorySplit(tree.routes(node), int(tree.other_child[node]))
        if (linear := tree.linear) is not None:
            for leaf in tree.leaves.tolist():
                draft.linear[leaf] = LinearLeaf(float(linear.intercept[leaf]), linear.terms(leaf))
        return draft

    def __len__(self) -> int:
        return len(self.feature)

    def split_numeric(self, node: int, feature: int, threshold: float, missing_child: int) -> range:
        self.threshold[node] = threshold
        return self._split(node, feature, 2, missing_child)

    def split_categorical(
        self,
        node: int,
        feature: int,
        split: CategorySplit,
        missing_child: int,
        child_count: int = 2,
    ) -> range:
        self.categorical[node] = split
        return self._split(node, feature, child_count, missing_child)

    def _split(self, node: int, feature: int, child_count: int, missing_child: int) -> range:
        self.feature[node], self.missing_child[node] = feature, missing_child
        self.children[node] = children = self.add_leaves(child_count)
        return children

    def add_leaves(self, count: int) -> range:
        """Add detached nodes. They join the tree once they are set as some node's children."""
        added = range(len(self), len(self) + count)
        limits.NODES.check(added.stop)
        self.feature += [-1] * count
        self.threshold += [0.0] * count
        self.children += [()] * count
        self.missing_child += [0] * count
        return added

    def finish(
        self,
        *,
        value: ArrayLike | None = None,
        statistics: Statistics | None = None,
        first_score: int = 0,
        root: int = 0,
    ) -> Tree:
        if value is None:
            leaves = (node for node, feature in enumerate(self.feature) if feature < 0)
            check(all(leaf in self.values for leaf in leaves), "a leaf has no value")
            given = np.array(list(self.values.values()), dtype=np.float64)
            value = np.zeros((len(self), *given.shape[1:]))
            value[list(self.values)] = given
        return build_tree(
            feature=self.feature,
            threshold=self.threshold,
            children=self.children,
            missing_child=self.missing_child,
            value=value,
            categorical=self.categorical,
            linear=self.linear,
            statistics=statistics,
            first_score=first_score,
            root=root,
        )
