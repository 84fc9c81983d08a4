"""Helpers for additive models' rules: each table's columns, and a scorecard's points."""

from collections.abc import Callable

import numpy as np

from treeport.ir import Forest, Program, Scorer, Tree
from treeport.ir.regions import Allowed, Region, Span, regions

_LIBRARIES = ("InterpretML", "optbinning")


def is_additive(model: Forest) -> bool:
    """Whether each tree is a table over the bins of one column, or of a few."""
    return model.origin.library in _LIBRARIES


def term_columns(tree: Tree) -> list[int]:
    """The columns that a tree tests, in the order first tested."""
    return list(dict.fromkeys(tree.feature[~tree.is_leaf].tolist()))


def scaled_points(model: Scorer) -> Forest | None:
    """A scorecard's second forest, which gives its points. Its trees match the first's."""
    if isinstance(model, Program) and model.output_options is None and model.extra_names:
        return model.forests[-1] if is_additive(model.forests[-1]) else None
    return None


def points_finder(points: Forest, position: int) -> Callable[[Region], float | None]:
    """A function that gives one tree's points in a region, or None if they vary there."""
    tree = points.trees[position]
    leaves = [pair for pair in regions(tree, points.columns) if tree.is_leaf[pair[0]]]

    def find(region: Region) -> float | None:
        met = [
            leaf
            for leaf, own in leaves
            if all(_overlap(own[column], region[column]) for column in own.keys() & region.keys())
        ]
        values = np.unique(tree.value[met, 0])
        return float(values[0]) if len(values) == 1 else None

    return find


def _overlap(a: Allowed, b: Allowed) -> bool:
    if a.missing and b.missing:
        return True
    if isinstance(a, Span):
        return isinstance(b, Span) and max(a.low, b.low) < min(a.high, b.high)
    return not isinstance(b, Span) and bool(a.bits & b.bits or (a.unseen and b.unseen))
