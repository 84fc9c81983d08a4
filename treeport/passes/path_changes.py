"""Contributions along a row's own path, as a forest with a raw score for each player."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.ir import CategorySplit, Expr, ProgramBuilder, Target, Tree, build_tree
from treeport.ir.contribute import Contribute
from treeport.progress import track


def by_forest(builder: ProgramBuilder, step: Contribute) -> list[Expr]:
    pairs = zip(track(step.forest.trees, "Following the paths"), step.shares, strict=True)
    trees = tuple(own for pair in pairs for own in _by_player(*pair, np.array(step.players)))
    targets = (Target(),) * len(step.names)
    forest = replace(step.forest, trees=trees, targets=targets, base_scores=())
    return builder.run(forest, step.reads, step.names)


def _by_player(tree: Tree, shares: Floats, players: Ints) -> Iterator[Tree]:
    """For each player, a copy of the tree whose leaves are that player's contributions.

    Subtrees that hold none of the player's splits are pruned.
    """
    splits, parent = np.flatnonzero(~tree.is_leaf), tree.parent
    own, position = np.unique(players[tree.feature[splits]], return_inverse=True)
    is_own_split = np.zeros((tree.node_count, len(own)), bool)
    is_own_split[splits, position] = True
    share = np.append(1.0, np.column_stack([shares, 1 - shares]))
    mean, is_needed = np.where(tree.is_leaf, tree.value[:, 0], 0.0), is_own_split.copy()
    for level in reversed(tree.levels[1:]):
        above = parent[level][::2]
        mean[above] = (share[level] * mean[level]).reshape(-1, 2).sum(axis=1)
        is_needed[above] |= is_needed[level][::2] | is_needed[level][1::2]
    changes = is_own_split[parent] * (mean - mean[parent])[:, None]
    changes[0] = 0
    for level in tree.levels[1:]:
        changes[level] += changes[parent[level]]
    categorical = {
        node: CategorySplit(tree.routes(node), int(tree.other_child[node]))
        for node in np.flatnonzero(tree.is_categorical).tolist()
    }
    for k, player in enumerate(own.tolist()):
        yield build_tree(
            feature=np.where(is_needed[:, k], tree.feature, -1),
            threshold=tree.threshold,
            children=tree.first_child[:, None] + np.arange(2),
            missing_child=tree.missing_child,
            value=np.where(is_needed[:, k], 0.0, changes[:, k]),
            categorical=categorical,
            first_score=player,
        )
