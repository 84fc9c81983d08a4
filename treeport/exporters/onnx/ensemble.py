"""Binary trees as the attributes of one TreeEnsemble node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.exporters.onnx.graph import Attribute, Graph, ListOf
from treeport.exporters.onnx.tested import FIRST_CODE, Tested
from treeport.ir import Tree

MAX_LEVELS = 5_000
"""onnxruntime loads a tree by recursion, and a few times this depth crashes the process."""

_SUM = 1
_AT_MOST, _MEMBER = 0, 6
_BELOW_EVERY_CODE = -1.0
_TENSORS = {"leaf_weights", "membership_values", "nodes_modes", "nodes_splits"}


class ScalarLeafTree(NamedTuple):
    """A tree whose leaves each add one number to one column, which is all that ONNX allows."""

    tree: Tree
    weight: Floats
    """One per node."""
    column: Ints | int
    kept: Bools | None = None
    """The splits to keep, if not all. One that is left out becomes a leaf."""


def scalar_leaf_trees(tree: Tree) -> Iterator[ScalarLeafTree]:
    """Split a tree with vector leaves: the j-th tree adds each leaf's j-th nonzero value.

    So a forest with pure leaves is written once, and not once for each class.
    """
    if tree.width == 1:
        yield ScalarLeafTree(tree, tree.value[:, 0], tree.first_score)
        return
    values = np.where(tree.is_leaf[:, None], tree.value, 0.0)
    columns = np.argsort(values == 0, axis=1, kind="stable")
    max_below, parent = np.count_nonzero(values, axis=1), tree.parent
    for level in reversed(tree.levels[1:]):
        np.maximum.at(max_below, parent[level], max_below[level])
    nodes = np.arange(tree.node_count)
    for j in range(max(max_below[0], 1)):
        column = columns[:, j]
        yield ScalarLeafTree(tree, values[nodes, column], column + tree.first_score, max_below > j)


def add_ensemble(
    graph: Graph, name: str, tested: Tested, parts: Iterable[ScalarLeafTree], width: int
) -> str:
    """A matrix of `width` columns, into which the trees are added in order."""
    pieces: defaultdict[str, list[ArrayLike]] = defaultdict(list)
    split_count = leaf_count = 0
    for part in parts:
        arrays = _tree_arrays(part, tested, split_count, leaf_count)
        for key, array in arrays.items():
            pieces[key].append(array)
        split_count += len(arrays["nodes_modes"])
        leaf_count += len(arrays["leaf_weights"])
    attributes: dict[str, Attribute] = {"n_targets": width, "aggregate_function": _SUM}
    for key, arrays_of_key in pieces.items():
        if len(joined := np.concatenate(arrays_of_key)):
            attributes[key] = joined if key in _TENSORS else ListOf(joined)
    return graph.add(name, "TreeEnsemble", tested.matrix, **attributes)


def _tree_arrays(
    part: ScalarLeafTree, tested: Tested, first_split: int, first_leaf: int
) -> dict[str, Array]:
    tree = part.tree
    is_split = ~tree.is_leaf if part.kept is None else ~tree.is_leaf & part.kept
    is_leaf = ~is_split & np.concatenate([[True], is_split[tree.parent[1:]]])
    number = np.where(is_split, first_split + is_split.cumsum(), first_leaf + is_leaf.cumsum()) - 1
    # ONNX writes a lone leaf as a split with that leaf on both sides.
    splits = np.flatnonzero(is_split) if is_split[0] else np.zeros(1, np.intp)
    true_child = (tree.other_child[splits] == 0).astype(np.intp)
    true, false = (
        np.where(is_split[0], tree.first_child[splits] + child, 0)
        for child in (true_child, 1 - true_child)
    )
    has_members, members = _members(tree, is_split)
    thresholds = np.where(tree.is_categorical, _BELOW_EVERY_CODE, tree.threshold)
    return {
        "tree_roots": np.array([first_split]),
        "nodes_featureids": _positions(tree, tested)[splits],
        "nodes_modes": np.where(has_members[splits], _MEMBER, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(has_members, 0.0, thresholds)[splits],
        "nodes_missing_value_tracks_true": (tree.missing_child[splits] == true_child) * 1,
        "nodes_trueleafs": is_leaf[true] * 1,
        "nodes_truenodeids": number[true],
        "nodes_falseleafs": is_leaf[false] * 1,
        "nodes_falsenodeids": number[false],
        "membership_values": members,
        "leaf_targetids": np.broadcast_to(part.column, tree.node_count)[is_leaf],
        "leaf_weights": part.weight[is_leaf],
    }


def _positions(tree: Tree, tested: Tested) -> Ints:
    """The column that each node reads.

    onnxruntime fuses a set test with the one below it if both read one column and their other
    branches look alike, overlooking where missing values go and which class a leaf feeds.
    Alternate levels read different copies of the column, so that it never does.
    """
    columns = np.maximum(tree.feature, 0)
    if not len(tree.category_code):
        return tested.position[columns]
    return np.where(tree.node_depths % 2, tested.twin[columns], tested.position[columns])


def _members(tree: Tree, is_split: Bools) -> tuple[Bools, Floats]:
    """Which nodes test a set, and those sets in node order, each ended by NaN."""
    if not len(tree.category_code):
        return np.zeros(tree.node_count, bool), np.empty(0)
    owner = tree.category_node
    listed = is_split[owner] & (tree.category_child != tree.other_child[owner])
    sizes = np.bincount(owner[listed], minlength=tree.node_count)
    codes = tree.category_code[listed].astype(np.float64) + FIRST_CODE
    return sizes > 0, np.insert(codes, sizes.cumsum()[sizes > 0], np.nan)
