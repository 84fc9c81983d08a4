"""Collapse the splits that decide nothing."""

import numpy as np

from treeport.ir import Tree, TreeDraft


def merged_tree(tree: Tree) -> Tree:
    value = tree.value.copy()
    is_constant = tree.is_leaf
    if tree.linear is not None:
        is_constant &= np.diff(tree.linear.start) == 0
    parents = tree.parent
    for level in reversed(tree.levels[1:]):
        parent = parents[level]
        own, eldest = value[level], value[tree.first_child[parent]]
        agrees = is_constant[level] & ((own == eldest) | (np.isnan(own) & np.isnan(eldest))).all(1)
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
