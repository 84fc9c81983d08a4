"""Feature importance, by the best measure that the model's statistics allow."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Forest, Tree
from treeport.rules.evidence import Tallies, summed_upwards
from treeport.rules.rule import is_ordered

Measure: TypeAlias = Literal["impurity", "variance", "rules", "splits"]


class Importance(NamedTuple):
    measure: Measure
    shares: Floats
    """One per column. They add up to 1, unless no split matters."""


def importance(model: Forest, tallies: Tallies | None) -> Importance:
    measure, amounts = _by_node(model, tallies)
    feature = np.concatenate([tree.feature for tree in model.trees])
    is_split = feature >= 0
    totals = np.bincount(feature[is_split], np.concatenate(amounts)[is_split], len(model.columns))
    return Importance(measure, totals / (totals.sum() or 1.0))


def _by_node(model: Forest, tallies: Tallies | None) -> tuple[Measure, list[Floats]]:
    drops = [drop for tree in model.trees if (drop := _impurity_drops(tree)) is not None]
    if len(drops) == len(model.trees) and any(drop.any() for drop in drops):
        return "impurity", drops
    if tallies is None:
        return "splits", [np.ones(tree.node_count) for tree in model.trees]
    pairs = list(zip(model.trees, (tally.rows for tally in tallies.by_tree), strict=True))
    if is_ordered(model):
        return "rules", _shared_by_conditions(pairs)
    return "variance", [_variance_explained(tree, rows) for tree, rows in pairs]


def _impurity_drops(tree: Tree) -> Floats | None:
    statistics = tree.statistics
    weight = statistics.samples if statistics.weight is None else statistics.weight
    if statistics.impurity is None or weight is None:
        return None
    drops = -_children_minus_parent(tree, weight * statistics.impurity)
    return drops.clip(0) if np.isfinite(drops).all() else None


def _shared_by_conditions(pairs: list[tuple[Tree, Floats]]) -> list[Floats]:
    """Each rule's share of the variance of a list's answers, divided among its splits.

    A split counts by the log of the factor by which it narrows the rows, so a condition that
    nearly every row meets gets almost nothing.
    """
    rules = [
        (position, leaf, rows[leaf], tree.value[leaf])
        for position, (tree, rows) in enumerate(pairs)
        for leaf in tree.leaves.tolist()
        if rows[leaf] and not np.isnan(tree.value[leaf, 0])
    ]
    total = sum(rows for _, _, rows, _ in rules) or 1.0
    usual = sum(rows * answer for _, _, rows, answer in rules) / total
    amounts = [np.zeros(tree.node_count) for tree, _ in pairs]
    for position, leaf, rows, answer in rules:
        tree, counts = pairs[position]
        parent, path = tree.parent, [leaf]
        while path[-1]:
            path.append(int(parent[path[-1]]))
        narrowing = np.diff(np.log(counts[path]))
        variance = rows * ((answer - usual) ** 2).sum()
        amounts[position][path[1:]] += variance * narrowing / (narrowing.sum() or 1.0)
    return amounts


def _variance_explained(tree: Tree, rows: Floats) -> Floats:
    """The between-children sum of squares of the tree's own answers, at each split."""
    at_leaves = np.where(tree.is_leaf, rows, 0.0)
    centred = tree.value - tree.value[tree.leaves].mean(axis=0)
    sums = summed_upwards(tree, at_leaves[:, None] * centred)
    counts = summed_upwards(tree, at_leaves)
    return _children_minus_parent(tree, (sums**2).sum(axis=1) / np.where(counts, counts, 1)).clip(0)


def _children_minus_parent(tree: Tree, amounts: Floats) -> Floats:
    below = np.bincount(tree.parent[1:], amounts[1:], tree.node_count)
    return np.where(tree.is_leaf, 0.0, below - amounts)
