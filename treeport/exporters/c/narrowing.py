"""Fit trees to the type of their inputs, so that no test in the C is always true or false."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treeport.ir import Feature, Tree, TreeDraft
from treeport.ir.floats import FLOAT64_MAX
from treeport.ir.input_types import FLOAT_TYPES, round_down
from treeport.passes.simplification import live_tree, merged_tree
from treeport.progress import track


def round_up(value: float, input_type: str) -> float:
    """The smallest value of the type at or above `value`.

    It may exceed an integer type's maximum.
    """
    if input_type in FLOAT_TYPES:
        return -float(round_down(-value, input_type))
    return float(max(np.ceil(value), np.iinfo(input_type).min))


def narrow_feature(feature: Feature, input_type: str) -> Feature:
    """The feature with its missing range clipped to the values that the type holds."""
    if feature.missing_range is None:
        return feature
    low = round_up(feature.missing_range[0], input_type)
    high = float(round_down(feature.missing_range[1], input_type))
    return replace(feature, missing_range=(low, high) if low <= high else None)


def narrow_trees(
    trees: Sequence[Tree], columns: Sequence[Feature], input_type: str, input_count: int
) -> list[Tree]:
    """Equivalent trees for inputs of this type, without the branches that those cannot reach.

    The first `input_count` columns are inputs, already narrowed. A threshold of +inf is left only
    where the split tells missing values from present ones.
    """
    can_be_missing = np.array([column.missing_range is not None for column in columns])
    can_be_missing[:input_count] |= input_type in FLOAT_TYPES
    narrowed = []
    for tree in track(trees, "Moving thresholds"):
        moved = _move_thresholds(tree, input_type, input_count)
        # Where no value can be missing, the missing branch must not keep a dead subtree alive.
        follows = np.maximum(moved.other_child, 0)
        missing_child = np.where(can_be_missing[moved.feature], moved.missing_child, follows)
        live = live_tree(replace(moved, missing_child=missing_child), columns)
        narrowed.append(merged_tree(live))
    return narrowed


def _move_thresholds(tree: Tree, input_type: str, input_count: int) -> Tree:
    on_input = ~tree.is_leaf & ~tree.is_categorical & (tree.feature < input_count)
    # A tree cannot hold -inf, so that one is rounded again when it is written.
    rounded = np.maximum(round_down(tree.threshold, input_type), -FLOAT64_MAX)
    if input_type in FLOAT_TYPES:
        return replace(tree, threshold=np.where(on_input, rounded, tree.threshold))
    bounds = np.iinfo(input_type)
    inside = np.where((rounded >= bounds.min) & (rounded < bounds.max), rounded, math.inf)
    tree = replace(tree, threshold=np.where(on_input, inside, tree.threshold))
    below_all = np.flatnonzero(on_input & (rounded < bounds.min)).tolist()
    if not below_all:
        return tree
    draft = TreeDraft.of(tree)
    for node in below_all:
        draft.children[node] = draft.children[node][::-1]
        draft.missing_child[node] = 1 - draft.missing_child[node]
    return draft.finish(value=tree.value, first_score=tree.first_score)
