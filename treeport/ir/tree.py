"""One tree, as read-only arrays with an entry per node."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from treeport import limits
from treeport.arrays import Bools, Floats, Ints
from treeport.ir.frozen import DIVERGED, Frozen, check


@dataclass(frozen=True, eq=False)
class Statistics(Frozen):
    """Training statistics for each node, as far as the source stored them."""

    samples: Floats | None = None
    """The number of rows."""
    weight: Floats | None = None
    """Their total weight (the cover), as the source's own SHAP values use it."""
    class_weights: Floats | None = None
    """That weight by class: one row per node."""
    impurity: Floats | None = None

    def __post_init__(self) -> None:
        self._freeze(np.float64, "samples", "weight", "class_weights", "impurity")

    def arrays(self) -> dict[str, Floats]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: array for name, array in named if array is not None}

    def take(self, nodes: Ints) -> "Statistics":
        return Statistics(**{name: array[nodes] for name, array in self.arrays().items()})


@dataclass(frozen=True, eq=False)
class LinearLeaves(Frozen):
    """A leaf with terms gives `intercept + sum(coefficient * x[feature])`, added in order.

    If one of those inputs is NaN, or the leaf has no terms, it gives `Tree.value`.
    """

    start: Ints
    """The terms of node n are `start[n]:start[n + 1]`."""
    feature: Ints
    coefficient: Floats
    intercept: Floats

    def __post_init__(self) -> None:
        self._freeze(np.int32, "start", "feature")
        self._freeze(np.float64, "coefficient", "intercept")
        check(self.intercept.ndim == 1, "the intercepts are not a list")
        _check_slices(self.start, len(self.intercept), self.feature, self.coefficient)
        check(
            np.isfinite(self.coefficient).all() and np.isfinite(self.intercept).all(),
            "a linear leaf is not finite",
            DIVERGED,
        )

    def terms(self, node: int) -> list[tuple[int, float]]:
        """Pairs of feature and coefficient."""
        span = slice(self.start[node], self.start[node + 1])
        return list(zip(self.feature[span].tolist(), self.coefficient[span].tolist(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Frozen):
    """Nodes are breadth-first with siblings adjacent: child k of n is `first_child[n] + k`.

    A numeric split has two children: 0 if `x <= threshold` in float64, else 1.
    A categorical split has two or more, and lists codes with the child of each.
    Make one with `build_tree` or `TreeDraft`.
    """

    feature: Ints
    """An index into `Forest.columns`, or -1 at a leaf."""
    threshold: Floats
    """Never NaN or -inf. With +inf, the test is "is present". 0 where unused."""
    child_count: Ints
    missing_child: Ints
    other_child: Ints
    """The child for a code that is not listed, UNSEEN too. -1 unless the split is categorical."""
    category_start: Ints
    """The listed codes of node n are `category_start[n]:category_start[n + 1]`, ascending."""
    category_code: Ints
    category_child: Ints
    value: Floats
    """One row per node. Only leaves' rows are predictions. NaN is "no match" in a rule list."""
    first_score: int = 0
    """Column j of `value` feeds the model's raw score `first_score + j`."""
    linear: LinearLeaves | None = None
    statistics: Statistics = Statistics()

    def __post_init__(self) -> None:
        self._freeze(np.int32, "feature", "child_count", "missing_child", "other_child")
        self._freeze(np.int32, "category_start", "category_code", "category_child")
        self._freeze(np.float64, "threshold", "value")
        self._check_shapes()
        self._check_splits()
        self._check_categories()

    def _check_shapes(self) -> None:
        check(self.feature.ndim == 1 and self.node_count > 0, "a tree has no nodes")
        count = self.node_count
        limits.NODES.check(count)
        per_node = [self.threshold, self.child_count, self.missing_child, self.other_child]
        if self.linear is not None:
            per_node.append(self.linear.intercept)
        check(all(array.shape == (count,) for array in per_node), "a tree's arrays differ in size")
        check(self.value.ndim == 2 and len(self.value) == count, "a node has no value")
        check(
            self.width > 0 and not np.isinf(self.value).any(),
            "a value is empty or infinite",
            DIVERGED,
        )
        check(self.linear is None or self.width == 1, "a linear leaf has several values")
        check(type(self.first_score) is int and self.first_score >= 0, "a tree feeds no score")
        for name, array in self.statistics.arrays().items():
            dimensions = 2 if name == "class_weights" else 1
            check(array.ndim == dimensions and len(array) == count, f"{name} misses some nodes")

    def _check_splits(self) -> None:
        leaf, children = self.is_leaf, self.child_count
        check(
            np.where(
                leaf, children == 0, np.where(self.is_categorical, children >= 2, children == 2)
            ).all(),
            "a node has the wrong number of children",
        )
        check(
            children.sum() + 1 == self.node_count
            and (leaf | (self.first_child > np.arange(self.node_count))).all(),
            "the nodes do not form a tree",
        )
        check(
            (leaf | ((self.missing_child >= 0) & (self.missing_child < children))).all()
            and (self.other_child < children).all(),
            "a split sends rows to a child that it lacks",
        )
        check((self.threshold > -np.inf).all(), "a threshold is NaN or minus infinity")

    def _check_categories(self) -> None:
        _check_slices(self.category_start, self.node_count, self.category_code, self.category_child)
        if len(self.category_code):
            owner, child = self.category_node, self.category_child
            check(self.is_categorical[owner].all(), "a numeric split lists categories")
            check(
                ((child >= 0) & (child < self.child_count[owner])).all(),
                "a category goes to a child that its split lacks",
            )
            ascending = (np.diff(self.category_code) > 0) | (np.diff(owner) > 0)
            check(ascending.all() and self.category_code.min() >= 0, "category codes are not valid")

    def __repr__(self) -> str:
        return f"<Tree of {self.node_count} nodes>"

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def width(self) -> int:
        return int(self.value.shape[1])

    @property
    def scores(self) -> slice:
        """The model's raw scores that this tree feeds."""
        return slice(self.first_score, self.first_score + self.width)

    @property
    def is_leaf(self) -> Bools:
        return self.feature < 0

    @property
    def is_categorical(self) -> Bools:
        return self.other_child >= 0

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def first_child(self) -> Ints:
        first: Ints = np.cumsum(self.child_count, dtype=np.int64) - self.child_count + 1
        first.flags.writeable = False
        return first

    @property
    def parent(self) -> Ints:
        """-1 at the root."""
        return np.concatenate([[-1], np.repeat(np.arange(self.node_count), self.child_count)])

    @property
    def category_node(self) -> Ints:
        """The node of each entry of `category_code`."""
        return np.repeat(np.arange(self.node_count), np.diff(self.category_start))

    @cached_property
    def levels(self) -> tuple[slice, ...]:
        """The nodes at each depth, root first."""
        levels = [slice(0, 1)]
        while (start := levels[-1].stop) < self.node_count:
            levels.append(slice(start, int(self.first_child[start])))
        return tuple(levels)

    @property
    def node_depths(self) -> Ints:
        """The number of splits above each node."""
        sizes = [level.stop - level.start for level in self.levels]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        return len(self.levels) - 1

    def leaf_counts(self) -> list[int]:
        """How many leaves are at or under each node."""
        counts: list[int] = self.is_leaf.astype(int).tolist()
        parents = self.parent.tolist()
        for node in range(self.node_count - 1, 0, -1):
            counts[parents[node]] += counts[node]
        return counts

    def children(self, node: int) -> range:
        first = int(self.first_child[node])
        return range(first, first + int(self.child_count[node]))

    def routes(self, node: int) -> dict[int, int]:
        """The listed codes of a categorical split, each with its child (0, 1, ...)."""
        span = slice(self.category_start[node], self.category_start[node + 1])
        codes, children = self.category_code[span].tolist(), self.category_child[span].tolist()
        return dict(zip(codes, children, strict=True))


def _check_slices(start: Ints, node_count: int, *entries: Ints | Floats) -> None:
    check(
        start.shape == (node_count + 1,)
        and start[0] == 0
        and (start[1:] >= start[:-1]).all()
        and all(array.shape == (start[-1],) for array in entries),
        "a tree's lists do not match their offsets",
    )
