"""What the leaves hold, and which scores each run of trees adds to."""

from itertools import groupby

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.tables import CArray, doubles, starts, unsigned

MAX_RUN_LENGTH = 256


class Leaves:
    """Each tree's leaves from left to right; or with `share`, each distinct value once."""

    def __init__(self, forest: NodeArrays, *, share: bool, max_run: int) -> None:
        trees = forest.trees
        self.width = forest.width
        first_scores = _first_scores(forest)
        self.first_leaves = unsigned(starts(forest.leaf_counts))
        self.index: Ints = self.first_leaves.values[forest.tree] + forest.first_leaf
        """For each node that is a leaf, its row of `values`."""
        nodes = np.empty(self.first_leaves.values[-1], dtype=np.int64)
        nodes[self.index[forest.is_leaf]] = forest.order[forest.is_leaf]
        values = np.concatenate(
            [
                _padded(tree.value, tree.first_score - first, self.width)
                for tree, first in zip(trees, first_scores, strict=True)
            ]
        )[nodes]
        self.linear = _linear(forest, nodes) if any(tree.linear for tree in trees) else None
        if share and self.linear is None:
            as_bytes = values.view(np.dtype((np.void, 8 * self.width))).ravel()
            _, kept, row_of = np.unique(as_bytes, return_index=True, return_inverse=True)
            if 2 * len(kept) < len(values):  # Otherwise a tree's leaves are better kept together.
                values, self.index = values[kept], row_of[self.index]
        self.values = doubles(values)
        self.runs = unsigned(runs(forest, max_run))
        self.longest_run = int(self.runs.values[:, 1].max())

    def pad(self, count: int) -> None:
        """Add unused values, for a kernel that reads past the last tree's."""
        self.values = doubles(np.pad(self.values.values, ((0, count), (0, 0))))


def _padded(values: Floats, offset: int, width: int) -> Floats:
    if values.shape[1] == width:
        return values
    return np.pad(values, ((0, 0), (offset, width - offset - values.shape[1])))


def _first_scores(forest: NodeArrays) -> list[int]:
    return [min(tree.first_score, forest.stage.score_count - forest.width) for tree in forest.trees]


def runs(forest: NodeArrays, max_run: int) -> list[tuple[int, int, int]]:
    """First tree, count of trees and first score: trees in turn that add to the same scores."""
    found, tree = [], 0
    for score, same in groupby(_first_scores(forest)):
        end = tree + len(list(same))
        found += [(t, min(max_run, end - t), score) for t in range(tree, end, max_run)]
        tree = end
    return found


def _linear(forest: NodeArrays, nodes: Ints) -> dict[str, CArray]:
    intercepts, offsets, terms = [], [], []
    for node in nodes.tolist():
        position = int(forest.tree[node])
        tree, own = forest.trees[position], node - int(forest.roots[position])
        intercepts.append(float(tree.linear.intercept[own]) if tree.linear else 0.0)
        offsets.append(max(0, tree.first_score + forest.width - forest.stage.score_count))
        terms.append(tree.linear.terms(own) if tree.linear else [])
    return {
        "intercepts": doubles(intercepts),
        "linear_scores": unsigned(offsets),
        "first_terms": unsigned(starts([len(leaf) for leaf in terms])),
        "term_columns": unsigned([column for leaf in terms for column, _ in leaf]),
        "coefficients": doubles([coefficient for leaf in terms for _, coefficient in leaf]),
    }
