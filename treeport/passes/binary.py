"""Replace multiway splits with balanced two-way ones."""

from dataclasses import replace

import numpy as np

from treeport.ir import CategorySplit, Tree, TreeDraft


def binary_tree(tree: Tree) -> Tree:
    pending = np.flatnonzero(tree.child_count > 2).tolist()
    if not pending:
        return tree
    draft = TreeDraft.of(tree)
    # For each added node: the adjacent nodes of `tree` that it groups.
    groups: list[slice] = []
    while pending:
        node = pending.pop()
        children, missing = draft.children[node], draft.missing_child[node]
        routes, other = draft.categorical[node]
        half = len(children) // 2
        sides = []
        for part in (range(half), range(half, len(children))):
            if len(part) == 1:
                sides.append(children[part[0]])
                continue
            side = draft.add_leaves(1)[0]
            draft.feature[side] = draft.feature[node]
            draft.children[side] = children[part.start : part.stop]
            draft.missing_child[side] = missing - part.start if missing in part else 0
            draft.categorical[side] = CategorySplit(
                {code: child - part.start for code, child in routes.items() if child in part},
                other - part.start if other in part else 0,
            )
            groups.append(slice(children[part[0]], children[part[-1]] + 1))
            sides.append(side)
            if len(part) > 2:
                pending.append(side)
        draft.children[node], draft.missing_child[node] = sides, int(missing >= half)
        draft.categorical[node] = CategorySplit(
            {code: int(child >= half) for code, child in routes.items()}, int(other >= half)
        )
    # Counts add up. An impurity does not, so the added nodes have none.
    totals = {
        name: np.concatenate([array, [array[group].sum(axis=0) for group in groups]])
        for name, array in tree.statistics.arrays().items()
    }
    if "impurity" in totals:
        totals["impurity"][tree.node_count :] = np.nan
    return draft.finish(
        value=np.vstack([tree.value, np.zeros((len(groups), tree.width))]),
        statistics=replace(tree.statistics, **totals),
        first_score=tree.first_score,
    )
