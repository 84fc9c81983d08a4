"""Rearrange a binary tree for the tables, so that missing values always take the first child."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.ir import UNSEEN, Feature, Tree


class Nodes(NamedTuple):
    """A tree with only numeric splits. Children come after their parents, side by side."""

    source: Ints
    """The node of the original tree that each one stands for."""
    threshold: Floats
    """The threshold of the test `x <= threshold`."""
    is_swapped: Bools
    """Missing values go with those above the threshold, so that child comes first."""
    child: Ints
    """A leaf is its own child."""


def numeric_nodes(tree: Tree, features: Sequence[Feature]) -> Nodes:
    nodes = _numeric(tree, features)
    order = _swapped_order(nodes.child, nodes.is_swapped)
    child = np.where(nodes.child[order] == order, np.arange(len(order)), nodes.child[order])
    return Nodes(nodes.source[order], nodes.threshold[order], nodes.is_swapped[order], child)


def leaf_spans(tree: Tree) -> tuple[Ints, Ints]:
    """For each node, the number of its first leaf, and the count of leaves in its first child."""
    counts, first = tree.leaf_counts(), [0] * tree.node_count
    leading = np.where(tree.is_leaf, 0, tree.first_child + tree.missing_child).tolist()
    trailing = (tree.first_child + 1 - tree.missing_child).tolist()
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        first[leading[node]] = first[node]
        first[trailing[node]] = first[node] + counts[leading[node]]
    return np.array(first), np.array(counts)[leading]


def mask_steps(tree: Tree, tests: Ints, leaf_numbers: Ints) -> Ints:
    """Pairs: each split's mask and test, then each leaf's mask and the bit that it toggles.

    The root's mask is number 0, and split k writes masks 2k + 1 and 2k + 2. Leaves go from the last
    down to the second. A leaf's bit is the one in which its Gray code differs from the one before.
    """
    mask = _swapped_order(tree.first_child, ~tree.is_leaf & (tree.missing_child == 1))
    leaves = tree.leaves[np.argsort(leaf_numbers[tree.leaves])][:0:-1]
    bits = np.log2(leaf_numbers[leaves] & -leaf_numbers[leaves]).astype(np.int64)
    splits = np.column_stack([mask, tests])[~tree.is_leaf]
    return np.vstack([splits, np.column_stack([mask[leaves], bits])])


def set_edges(tree: Tree, node: int, feature: Feature) -> list[int]:
    """The codes at which a categorical split changes child, starting from the child for NaN."""
    ends, children, _ = _runs(tree, node, feature)
    firsts = [UNSEEN, *(int(end) + 1 for end in ends)]
    return firsts[int(children[0] == tree.missing_child[node]) : len(ends)]


def _swapped_order(child: Ints, is_swapped: Bools) -> Ints:
    """The permutation of nodes when these splits swap their children. It is its own inverse."""
    order, first = np.arange(len(child)), child[is_swapped]
    order[first], order[first + 1] = first + 1, first
    return order


def _numeric(tree: Tree, features: Sequence[Feature]) -> Nodes:
    """A split on categories becomes a binary search over their codes."""
    numbers = np.arange(tree.node_count)
    if not tree.is_categorical.any():
        child = np.where(tree.is_leaf, numbers, tree.first_child)
        return Nodes(numbers, tree.threshold, ~tree.is_leaf & (tree.missing_child == 1), child)
    # Several runs of codes may lead to one child. Its node is then copied, but not its subtree.
    places: list[list[int]] = [[0]] + [[] for _ in numbers[1:]]
    nodes: dict[int, tuple[int, float, bool, int]] = {}
    count = 1
    for node, feature in enumerate(tree.feature.tolist()):
        if feature < 0:
            nodes.update((place, (node, 0.0, False, place)) for place in places[node])
            continue
        ends, children, missing = _runs(tree, node, features[feature])
        pending = [(places[node], 0, len(children))]
        while pending:
            copies, low, high = pending.pop()
            if high - low == 1:
                places[int(tree.first_child[node]) + children[low]] += copies
                continue
            middle = (low + high) // 2
            split = (node, ends[middle - 1], missing >= middle, count)
            nodes.update((place, split) for place in copies)
            pending += [([count], low, middle), ([count + 1], middle, high)]
            count += 2
    return Nodes(*map(np.array, zip(*(nodes[place] for place in range(count)), strict=True)))


def _runs(tree: Tree, node: int, feature: Feature) -> tuple[list[float], list[int], int]:
    """Cut a split's values into runs that go to one child.

    Returns each run's last value, each run's child, and the run that missing values follow.
    """
    missing, other = int(tree.missing_child[node]), int(tree.other_child[node])
    if other < 0:
        return [float(tree.threshold[node])], [0, 1], missing
    routes = tree.routes(node)
    codes = {UNSEEN, feature.category_count - 1, *routes, *(code - 1 for code in routes)}
    ends: list[float] = []
    children: list[int] = []
    for code in sorted(codes):
        if children and children[-1] == routes.get(code, other):
            ends[-1] = float(code)
        else:
            ends.append(float(code))
            children.append(routes.get(code, other))
    if len(children) == 1:
        children.append(1 - children[0])  # No code is above the last end, but NaN may go there.
    return ends, children, children.index(missing)
