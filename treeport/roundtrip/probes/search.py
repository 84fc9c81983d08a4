"""Find the inputs that put a row where a probe needs it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Forest, Tree
from treeport.ir.regions import Region, Span, branches

# Both searches can take exponential time, so they give up after this many steps.
_MAX_STEPS = 200


def region_where_split_matters(
    model: Forest, tree: Tree, node: int, region: Region
) -> Region | None:
    """A region in which the two sides of a numeric split lead to different leaf values.

    Only there can a wrong threshold show in the answer. The result leaves the split's own
    column as `region` has it.
    """
    column, threshold = int(tree.feature[node]), float(tree.threshold[node])
    left, right = tree.children(node)
    below = Span(math.nextafter(threshold, -math.inf), threshold, missing=False)
    above = Span(threshold, math.nextafter(threshold, math.inf), missing=False)
    steps = iter(range(_MAX_STEPS))

    def leaves(start: int, within: Region) -> Iterator[tuple[int, Region]]:
        pending = [(start, within)]
        while pending and next(steps, None) is not None:
            reached, narrowed = pending.pop()
            if tree.feature[reached] < 0:
                yield reached, narrowed
            else:
                pending += branches(tree, reached, narrowed, model.columns)

    for left_leaf, left_region in leaves(left, region | {column: below}):
        for right_leaf, both in leaves(right, left_region | {column: above}):
            if tree.value[left_leaf].tolist() != tree.value[right_leaf].tolist():
                return both | {column: region.get(column, Span())}
    return None


@dataclass
class Solution:
    region: Region | None
    """Bounds on the features only. None if no solution exists or none was found."""
    gave_up: bool = False


class DerivedSolver:
    """Turns bounds on derived numbers into bounds on the features that they are looked up from."""

    def __init__(self, model: Forest) -> None:
        self._model = model
        self._extents = [_value_extents(derived.tree) for derived in model.derived]

    def solve(self, region: Region) -> Solution:
        model, first = self._model, len(self._model.features)
        goals = [(k - first, s) for k, s in region.items() if k >= first and isinstance(s, Span)]
        if not goals:
            return Solution(region)
        pending = [(0, 0, {k: allowed for k, allowed in region.items() if k < first})]
        for _ in range(_MAX_STEPS):
            if not pending:
                return Solution(None)
            goal, node, narrowed = pending.pop()
            lookup, span = goals[goal]
            lowest, highest = self._extents[lookup]
            if lowest[node] > span.low and highest[node] <= span.high:
                if goal + 1 == len(goals):
                    return Solution(narrowed)
                pending.append((goal + 1, 0, narrowed))
            elif highest[node] > span.low and lowest[node] <= span.high:
                below = branches(model.derived[lookup].tree, node, narrowed, model.features)
                pending += [
                    (goal, child, within)
                    # Unseen values come last, since some libraries refuse them.
                    for child, within in reversed(below)
                    if highest[child] > span.low and lowest[child] <= span.high
                ]
        return Solution(None, gave_up=True)


def _value_extents(tree: Tree) -> tuple[list[float], list[float]]:
    """The lowest and highest leaf under each node."""
    lowest: Floats = np.where(tree.is_leaf, tree.value[:, 0], np.inf)
    highest: Floats = np.where(tree.is_leaf, tree.value[:, 0], -np.inf)
    parents = tree.parent
    for level in reversed(tree.levels[1:]):
        np.minimum.at(lowest, parents[level], lowest[level])
        np.maximum.at(highest, parents[level], highest[level])
    return lowest.tolist(), highest.tolist()
