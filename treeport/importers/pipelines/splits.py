"""All the splits of a model in one set of arrays, to be rewritten a column at a time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treeport.arrays import Ints
from treeport.ir import CategorySplit, LinearLeaf, Tree, TreeDraft, build_tree
from treeport.progress import track


class Splits:
    """Nodes are numbered through all the trees. Values and statistics stay with their nodes."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees
        self._starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        self.feature = np.concatenate([tree.feature for tree in trees]).astype(np.int64)
        self.threshold = np.concatenate([tree.threshold for tree in trees])
        self.missing_child = np.concatenate([tree.missing_child for tree in trees])
        self.is_swapped = np.zeros(len(self.feature), dtype=bool)
        """Whether the two children change places. `missing_child` refers to the new order."""
        self.categorical = {
            start + node: CategorySplit(tree.routes(node), int(tree.other_child[node]))
            for tree, start in zip(trees, self._starts.tolist(), strict=False)
            for node in np.flatnonzero(tree.is_categorical).tolist()
        }
        self._by_column = np.argsort(self.feature, kind="stable")
        self._sorted_columns = self.feature[self._by_column]

    def on(self, column: int) -> Ints:
        """The nodes that originally tested this column."""
        start, stop = np.searchsorted(self._sorted_columns, [column, column + 1])
        return self._by_column[start:stop]

    def children_by_code(self, node: int, category_count: int) -> Ints:
        """A categorical split's child for each code, then for an unseen and a missing value."""
        routes, other = self.categorical[node]
        children = np.full(category_count + 2, other)
        children[list(routes)] = list(routes.values())
        children[-1] = self.missing_child[node]
        return children

    def trees(self, linear_columns: dict[int, int]) -> list[Tree]:
        """The trees as rewritten. Linear leaves read the new column given for each old one."""
        categorical: list[dict[int, CategorySplit]] = [{} for _ in self._trees]
        owners = np.searchsorted(self._starts, list(self.categorical), side="right") - 1
        starts = self._starts.tolist()
        for owner, (node, split) in zip(owners.tolist(), self.categorical.items(), strict=True):
            categorical[owner][node - starts[owner]] = split
        rebuilt = []
        for k, tree in enumerate(track(self._trees, "Rewriting trees")):
            span = slice(starts[k], starts[k + 1])
            rebuilt.append(
                build_tree(
                    feature=self.feature[span],
                    threshold=self.threshold[span],
                    children=_children(tree, np.flatnonzero(self.is_swapped[span])),
                    missing_child=self.missing_child[span],
                    value=tree.value,
                    categorical=categorical[k],
                    linear=_linear_leaves(tree, linear_columns),
                    statistics=tree.statistics,
                    first_score=tree.first_score,
                )
            )
        return rebuilt


def _children(tree: Tree, swapped: Ints) -> list[range]:
    stops = tree.first_child + tree.child_count
    children = list(map(range, tree.first_child.tolist(), stops.tolist()))
    for node in swapped.tolist():
        children[node] = children[node][::-1]
    return children


def _linear_leaves(tree: Tree, columns: dict[int, int]) -> dict[int, LinearLeaf]:
    if tree.linear is None:
        return {}
    moved = [columns[column] for column in tree.linear.feature.tolist()]
    return TreeDraft.of(replace(tree, linear=replace(tree.linear, feature=np.array(moved)))).linear
