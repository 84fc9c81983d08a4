"""Turn multiway splits into two-way ones whose sets of categories are cheap to store."""

import math

import numpy as np

from treeport.ir import CategorySplit, Tree, TreeDraft
from treeport.passes.binary import binary_tree


def two_way_tree(tree: Tree) -> Tree:
    """Make a tree binary, sorting children by code so that each half is a range of codes.

    Scattered halves would each need a bit for every category: a table of quadratic size.
    """
    multiway = np.flatnonzero(tree.child_count > 2).tolist()
    if not multiway:
        return tree
    draft = TreeDraft.of(tree)
    for node in multiway:
        children, (routes, other) = draft.children[node], draft.categorical[node]
        lowest = [math.inf] * len(children)
        for code, child in routes.items():
            lowest[child] = min(lowest[child], code)
        order = np.argsort(lowest, kind="stable")
        place = np.argsort(order).tolist()
        draft.children[node] = [children[child] for child in order.tolist()]
        draft.missing_child[node] = place[draft.missing_child[node]]
        moved = {code: place[child] for code, child in routes.items()}
        draft.categorical[node] = CategorySplit(moved, place[other])
    return binary_tree(
        draft.finish(value=tree.value, statistics=tree.statistics, first_score=tree.first_score)
    )
