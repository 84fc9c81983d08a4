"""A table of scores over the bins of one or more columns, as a tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir import CategorySplit, Statistics, Tree, TreeDraft


@dataclass(frozen=True)
class Axis:
    """One column of a table. Its last bin is for a missing value.

    Before that, a numeric column has a bin for each interval. A categorical column has one for
    each code, and then one for an unseen value.
    """

    feature: int
    cuts: Floats | None
    """The inclusive upper end of each interval but the last. None for categories."""


def term_tree(axes: Sequence[Axis], scores: Floats, weights: Floats) -> Tree:
    """`weights` has the training rows in each bin. The last axis of `scores` is classes."""
    draft = TreeDraft()
    totals: dict[int, float] = {}
    pending = [(0, 0, scores, weights)]
    while pending:
        node, depth, own_scores, own_weights = pending.pop()
        if depth == len(axes):
            draft.values[node], totals[node] = own_scores, float(own_weights)
            continue
        split = _by_category if axes[depth].cuts is None else _by_interval
        pending += (
            (leaf, depth + 1, own_scores[places[0]], own_weights[places].sum(axis=0))
            for leaf, places in split(draft, node, axes[depth], own_scores)
        )
    weight = np.zeros(len(draft))
    for node in reversed(range(len(draft))):
        weight[node] = totals.get(node, 0) + sum(weight[child] for child in draft.children[node])
    return draft.finish(statistics=Statistics(samples=weight, weight=weight))


def _by_category(
    draft: TreeDraft, node: int, axis: Axis, scores: Floats
) -> list[tuple[int, Array]]:
    """Split the node. Returns each new leaf with its bins, which all score the same."""
    number_of: dict[bytes, int] = {}
    child_of = np.array([number_of.setdefault(row.tobytes(), len(number_of)) for row in scores])
    leaves: Sequence[int] = [node]
    if len(number_of) > 1:
        *listed, unseen, missing = child_of.tolist()
        split = CategorySplit(dict(enumerate(listed)), unseen)
        leaves = draft.split_categorical(node, axis.feature, split, missing, len(number_of))
    return [(leaf, np.flatnonzero(child_of == k)) for k, leaf in enumerate(leaves)]


def _by_interval(
    draft: TreeDraft, node: int, axis: Axis, scores: Floats
) -> list[tuple[int, Array]]:
    """Like `_by_category`, but with a test for a missing value and then a binary search."""
    assert axis.cuts is not None
    rows = scores.reshape(len(scores), -1)
    if (rows == rows[0]).all():
        return [(node, np.arange(len(rows)))]
    starts = np.flatnonzero((rows[1:-1] != rows[:-2]).any(axis=1)) + 1
    intervals = np.split(np.arange(len(rows) - 1), starts)
    present, missing = draft.split_numeric(node, axis.feature, np.inf, 1)
    leaves, pending = [(missing, np.array([len(rows) - 1]))], [(present, 0, len(intervals) - 1)]
    while pending:
        node, first, last = pending.pop()
        if first == last:
            leaves.append((node, intervals[first]))
            continue
        middle = (first + last) // 2
        left, right = draft.split_numeric(node, axis.feature, axis.cuts[intervals[middle][-1]], 0)
        pending += [(left, first, middle), (right, middle + 1, last)]
    return leaves
