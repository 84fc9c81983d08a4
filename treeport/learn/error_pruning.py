"""C4.5's error-based pruning, which estimates test errors pessimistically from training errors."""

import math
from collections.abc import Iterator
from statistics import NormalDist

from treeport.learn.criteria import ENTROPY
from treeport.learn.nodes import Node, Sample
from treeport.learn.search import SLACK

# J48's margins, in rows: the smaller tree wins unless it is worse by more than this.
_COLLAPSE_MARGIN = 1e-3
_PRUNING_MARGIN = 0.1 + SLACK


def collapse(root: Node) -> None:
    """Undo each subtree that makes no fewer training errors than a leaf would."""
    nodes = root.top_down()
    errors: dict[Node, float] = {}
    for node in reversed(nodes):
        errors[node] = sum(errors[c] for c in node.children) if node.split else _errors(node)
    for node in nodes:
        if errors[node] >= _errors(node) - _COLLAPSE_MARGIN:
            node.make_leaf()


def _errors(node: Node) -> float:
    return node.weight * (1 - float(node.value.max()))


class ErrorPruner:
    def __init__(self, confidence: float, subtree_raising: bool) -> None:
        self._confidence, self._subtree_raising = confidence, subtree_raising
        self._z = NormalDist().inv_cdf(1 - confidence)

    def prune(self, root: Node, sample: Sample) -> None:
        """From the bottom up, replace a subtree by a leaf or by its own largest branch."""
        estimates: dict[Node, float] = {}
        pending = [(root, sample, False)]
        while pending:
            node, sample, children_are_pruned = pending.pop()
            if node.split is None:
                estimates[node] = self._estimate(sample)
            elif not children_are_pruned:
                pending.append((node, sample, True))
                parts = sample.divide(node.split)
                pending += [(c, part, False) for c, part in zip(node.children, parts, strict=True)]
            else:
                estimates[node] = sum(estimates.pop(child) for child in node.children)
                if self._shrink(node, sample, estimates[node]):
                    pending.append((node, sample, False))

    def _shrink(self, node: Node, sample: Sample, as_subtree: float) -> bool:
        maximum = max(child.weight for child in node.children)
        largest = next(c for c in reversed(node.children) if c.weight >= maximum - SLACK)
        as_leaf, as_branch = self._estimate(sample), math.inf
        if self._subtree_raising and largest.split:
            reached = _distribute(largest, sample)
            as_branch = sum(self._estimate(part) for n, part in reached if n.split is None)
        if as_leaf < min(as_subtree, as_branch) + _PRUNING_MARGIN:
            node.make_leaf()
            return True
        if as_branch >= as_subtree + _PRUNING_MARGIN:
            return False
        node.split, node.children = largest.split, largest.children
        for below, part in _distribute(node, sample):
            below.measure(part, ENTROPY)
            for child in below.children:
                child.value = below.value
        return True

    def _estimate(self, sample: Sample) -> float:
        """The upper confidence limit of the errors that a leaf for these rows would make."""
        if sample.weight < SLACK:
            return 0.0
        return self._upper_limit(sample.weight, max(sample.weight - float(sample.totals.max()), 0))

    def _upper_limit(self, rows: float, errors: float) -> float:
        if errors < 1:
            # The normal approximation fails here, so interpolate from the exact limit for 0 errors.
            for_none = rows * (1 - math.pow(self._confidence, 1 / rows))
            extra_for_one = self._upper_limit(rows, 1) - 1
            return errors + for_none + errors * (extra_for_one - for_none)
        if errors + 0.5 >= rows:
            return max(rows, errors)
        rate, z = (errors + 0.5) / rows, self._z
        spread = z * math.sqrt(rate * (1 - rate) / rows + (z / (2 * rows)) ** 2)
        return rows * (rate + z * z / (2 * rows) + spread) / (1 + z * z / rows)


def _distribute(top: Node, sample: Sample) -> Iterator[tuple[Node, Sample]]:
    """Each node from `top` down, with the rows of `sample` that reach it."""
    pending = [(top, sample)]
    while pending:
        node, sample = pending.pop()
        yield node, sample
        if node.split:
            pending += zip(node.children, sample.divide(node.split), strict=True)
