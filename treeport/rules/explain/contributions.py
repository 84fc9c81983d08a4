"""How much each raw column adds to each row's raw scores."""

from typing import Literal, NamedTuple

import numpy as np

from treeport import passes
from treeport.arrays import Floats
from treeport.errors import InputError, UnsupportedError
from treeport.ir import Forest, Rows, Tree
from treeport.ir.predictor import Router
from treeport.rules.evidence import summed_upwards
from treeport.rules.explain.shapley import shapley


class Contributions(NamedTuple):
    baseline: Floats
    """One per raw score. With a row's values, it adds up to that row's score."""
    values: Floats
    """By row, feature and raw score."""
    background: Literal["training", "data", "none"]
    """Whose rows say how often each branch is taken."""


def has_contributions(model: Forest) -> bool:
    return model.is_additive and not any(tree.linear for tree in model.trees)


def contributions(model: Forest, rows: Rows, background: Rows | None = None) -> Contributions:
    if not has_contributions(model):
        raise UnsupportedError(
            "Cannot explain an ensemble with linear leaves: TreeSHAP needs each leaf to be a "
            "constant. Train it without linear_tree, or explain a summary of it: "
            "treeport.extract_rules(model, data=..., max_rules=12)."
        )
    binary = passes.make_binary(model)
    kept = [_training_weights(tree) for tree in binary.trees]
    source: Literal["training", "data", "none"]
    if background is not None:
        if not len(background):
            raise InputError("data has no rows. Pass some typical rows, or leave it out.")
        router = Router(binary.columns, binary.encode(background))
        source, weights = "data", [_counts(tree, router) for tree in binary.trees]
    elif any(weight is None for weight in kept):
        source, weights = "none", [np.ones(tree.node_count) for tree in binary.trees]
    else:
        source, weights = "training", [weight for weight in kept if weight is not None]
    baseline, values = shapley(binary, weights, binary.encode(rows))
    return Contributions(baseline, _on_features(model, values), source)


def _training_weights(tree: Tree) -> Floats | None:
    if tree.node_count == 1:
        return np.ones(1)
    return tree.statistics.samples if tree.statistics.weight is None else tree.statistics.weight


def _counts(tree: Tree, router: Router) -> Floats:
    counts = np.bincount(router.leaves(tree), minlength=tree.node_count).astype(np.float64)
    return summed_upwards(tree, counts)


def _on_features(model: Forest, values: Floats) -> Floats:
    """A derived number's contribution is shared equally among the features that it reads."""
    on_features = values[:, : len(model.features)]
    for column, derived in enumerate(model.derived, start=len(model.features)):
        # A lookup that reads nothing is a constant, and what it adds still has to go somewhere.
        read = np.unique(derived.tree.feature)[1:].tolist() or [0]
        on_features[:, read] += values[:, [column]] / len(read)
    return on_features
