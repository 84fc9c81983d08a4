"""Rewrites of the IR. None of them changes a prediction.

The functions here rewrite a forest's trees. `lowering` rewrites a program for a target, and
`outputs` adds the steps of `with_outputs`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from treeport.ir import Feature, Forest, Tree
from treeport.passes.binary import binary_tree
from treeport.passes.simplification import live_tree, merged_tree
from treeport.progress import track


def drop_dead_branches(model: Forest) -> Forest:
    """Remove the branches that the tests above them rule out."""
    return _rewrite(model, live_tree)


def merge_equal_leaves(model: Forest) -> Forest:
    """Turn each split whose children all give the same answer into a leaf."""
    return _rewrite(model, lambda tree, _: merged_tree(tree))


def make_binary(model: Forest) -> Forest:
    """Replace each multiway split with two-way splits on the same feature."""
    return _rewrite(model, lambda tree, _: binary_tree(tree))


def simplify(model: Forest) -> Forest:
    return merge_equal_leaves(drop_dead_branches(model))


def _rewrite(model: Forest, rewrite: Callable[[Tree, Sequence[Feature]], Tree]) -> Forest:
    trees = tuple(rewrite(tree, model.columns) for tree in track(model.all_trees, "Simplifying"))
    if trees == model.all_trees:
        return model
    derived = [
        replace(old, tree=tree, owners=old.credited)
        for old, tree in zip(model.derived, trees, strict=False)
    ]
    return replace(model, derived=tuple(derived), trees=trees[len(derived) :])
