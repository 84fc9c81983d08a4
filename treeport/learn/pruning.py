"""Prune a grown tree in place, by cost-complexity or against validation rows."""

import heapq

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.learn.examples import Examples
from treeport.learn.nodes import Node, positions_by_branch

# An alpha from the pruning path must prune its step despite rounding errors.
_RELATIVE_TIE = 1e-12


def prune_by_cost_complexity(root: Node, alpha: float) -> None:
    """Keep the smallest subtree that minimises total impurity plus `alpha` per leaf."""
    minimum: dict[Node, float] = {}
    for node in reversed(root.top_down()):
        as_leaf = node.impurity * node.weight / root.weight + alpha
        as_split = sum(minimum.pop(child) for child in node.children) if node.split else np.inf
        if as_leaf <= as_split * (1 + _RELATIVE_TIE):
            node.make_leaf()
        minimum[node] = min(as_leaf, as_split)


def cost_complexity_path(root: Node) -> tuple[Floats, Floats]:
    """Each alpha at which another split is pruned, and the impurity of the leaves that remain."""
    # Per subtree: its leaves' cost, and a heap of (-alpha, rise in cost, leaves lost) per step.
    below: dict[Node, tuple[float, list[tuple[float, float, int]]]] = {}
    for node in reversed(root.top_down()):
        cost = node.impurity * node.weight / root.weight
        if node.split is None:
            below[node] = (cost, [])
            continue
        parts = sorted((below.pop(child) for child in node.children), key=lambda p: len(p[1]))
        steps = parts[-1][1]
        for step in (step for _, smaller in parts[:-1] for step in smaller):
            heapq.heappush(steps, step)
        rise = cost - sum(c.impurity * c.weight / root.weight for c in node.children)
        lost = len(node.children) - 1
        # A split below with a higher alpha is pruned together with this one.
        while steps and -steps[0][0] >= rise / lost:
            _, more_rise, more_lost = heapq.heappop(steps)
            rise, lost = rise + more_rise, lost + more_lost
        heapq.heappush(steps, (-rise / lost, rise, lost))
        below[node] = (sum(leaves_cost for leaves_cost, _ in parts), steps)
    leaves_cost, steps = below[root]
    steps.sort(reverse=True)
    alphas = np.array([0.0, *(max(-step[0], 0.0) for step in steps)])
    return alphas, np.cumsum([leaves_cost, *(step[1] for step in steps)])


def pre_prune(root: Node, validation: Examples) -> None:
    """Keep a split only if its children, as leaves, do better on the validation rows."""
    errors = _errors_as_leaves(root, validation)
    for node in root.top_down():
        if sum(errors[child] for child in node.children) >= errors[node] * (1 - _RELATIVE_TIE):
            node.make_leaf()


def post_prune(root: Node, validation: Examples) -> None:
    """From the bottom up, keep a subtree only if it does better than a leaf on those rows."""
    errors = _errors_as_leaves(root, validation)
    for node in reversed(root.top_down()):
        as_split = sum(errors[child] for child in node.children)
        if node.split and as_split < errors[node] * (1 - _RELATIVE_TIE):
            errors[node] = as_split
        else:
            node.make_leaf()


def _errors_as_leaves(root: Node, validation: Examples) -> dict[Node, float]:
    errors = {}
    pending: list[tuple[Node, Ints]] = [(root, np.arange(len(validation)))]
    while pending:
        node, rows = pending.pop()
        answers = validation.answers[rows]
        is_classifier = validation.class_count > 0
        each = answers != node.value.argmax() if is_classifier else (answers - node.value[0]) ** 2
        weighted = each if validation.weights is None else each * validation.weights[rows]
        errors[node] = float(weighted.sum())
        if split := node.split:
            branches = split.place(validation.matrix[split.feature][rows], *node.fallbacks())
            parts = positions_by_branch(branches, split.branch_count)
            pending += [(c, rows[part]) for c, part in zip(node.children, parts, strict=True)]
    return errors
