"""Remove the branches that no row can reach."""

from collections.abc import Sequence

import numpy as np

from treeport.arrays import Bools
from treeport.ir import CategorySplit, Feature, Tree, TreeDraft
from treeport.ir.regions import regions


def live_tree(tree: Tree, columns: Sequence[Feature]) -> Tree:
    is_live = np.zeros(tree.node_count, dtype=bool)
    is_live[[node for node, _ in regions(tree, columns)]] = True
    if is_live.all():
        return tree
    draft = TreeDraft.of(tree)
    # Children come after their parents, so a child's stand-in is known before it is needed.
    stand_in = list(range(tree.node_count))
    for node in np.flatnonzero(is_live & ~tree.is_leaf)[::-1].tolist():
        children = [stand_in[child] for child in tree.children(node) if is_live[child]]
        if len(children) == 1:
            stand_in[node] = children[0]
            continue
        if len(children) < tree.child_count[node]:
            _renumber_children(draft, node, is_live[tree.children(node)])
        draft.children[node] = children
    return draft.finish(
        value=tree.value, statistics=tree.statistics, first_score=tree.first_score, root=stand_in[0]
    )


def _renumber_children(draft: TreeDraft, node: int, is_live: Bools) -> None:
    """What went to a dead child never arrives, so it may go to any other."""
    position = np.maximum(np.cumsum(is_live) - 1, 0).tolist()
    routes, other = draft.categorical[node]
    routes = {code: position[child] for code, child in routes.items() if is_live[child]}
    draft.categorical[node] = CategorySplit(routes, position[other])
    draft.missing_child[node] = position[draft.missing_child[node]]
