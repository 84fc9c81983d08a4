"""Simplify one tree: remove branches that no row reaches, and splits that decide nothing."""

from collections.abc import Sequence

import numpy as np

from treeport.arrays import Bools
from treeport.ir import CategorySplit, Feature, Tree, TreeDraft
from treeport.ir.regions import regions


def live_tree(tree: Tree, columns: Sequence[Feature]) -> Tree:
    """The tree without the branches that the tests above them rule out."""
    is_live = np.zeros(tree.node_count, dtype=bool)
    is_live[[node for node, _ in regions(tree, columns)]] = True
    if is_live.all():
        return tree
    draft = TreeDraft.of(tree)
    # Children come after their parents, so going backwards finds each replacement in time.
    replacement = list(range(tree.node_count))
    for node in np.flatnonzero(is_live & ~tree.is_leaf)[::-1].tolist():
        children = [replacement[child] for child in tree.children(node) if is_live[child]]
        if len(children) == 1:
            replacement[node] = children[0]
            continue
        if len(children) < tree.child_count[node]:
            _renumber_children(draft, node, is_live[tree.children(node)])
        draft.children[node] = children
    return draft.finish(
        value=tree.value,
        statistics=tree.statistics,
        first_score=tree.first_score,
        root=replacement[0],
    )


def _renumber_children(draft: TreeDraft, node: int, is_live: Bools) -> None:
    """No row reaches a dead child, so its routes may point to any live one."""
    position = np.maximum(np.cumsum(is_live) - 1, 0).tolist()
    routes, other = draft.categorical[node]
    routes = {code: position[child] for code, child in routes.items() if is_live[child]}
    draft.categorical[node] = CategorySplit(routes, position[other])
    draft.missing_child[node] = position[draft.missing_child[node]]


def merged_tree(tree: Tree) -> Tree:
    """The tree with a leaf in place of each subtree whose leaves are all equal."""
    value = tree.value.copy()
    is_constant = tree.is_leaf
    if tree.linear is not None:
        is_constant &= np.diff(tree.linear.start) == 0
    parents = tree.parent
    for level in reversed(tree.levels[1:]):
        parent = parents[level]
        own, first_sibling = value[level], value[tree.first_child[parent]]
        agrees = is_constant[level] & (
            (own == first_sibling) | (np.isnan(own) & np.isnan(first_sibling))
        ).all(1)
        merged = np.setdiff1d(parent, parent[~agrees])
        is_constant[merged] = True
        value[merged] = value[tree.first_child[merged]]
    collapsed = np.flatnonzero(is_constant & ~tree.is_leaf)
    if not len(collapsed):
        return tree
    draft = TreeDraft.of(tree)
    for node in collapsed.tolist():
        draft.feature[node] = -1
    return draft.finish(value=value, statistics=tree.statistics, first_score=tree.first_score)
