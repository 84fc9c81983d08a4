"""The `tree_` of one fitted decision tree, which most ensembles are made of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Floats, Ints
from treeport.errors import UnsupportedError
from treeport.importers.overrides import refuse_overrides
from treeport.importers.sklearn.estimators import is_a
from treeport.ir import Statistics, Tree, build_tree, floats
from treeport.ir.frozen import check

_NO_CHILD = -1


def members(ensemble: Any) -> Iterable[Any]:
    """The ensemble's `estimators_`, which must be decision trees."""
    for member in ensemble.estimators_:
        if not is_a(member, "BaseDecisionTree"):
            raise UnsupportedError(
                f"Cannot convert a {type(ensemble).__name__} of {type(member).__name__} "
                "estimators. Train it with a decision tree as its `estimator`."
            )
        refuse_overrides(member)
    return progress.track(ensemble.estimators_, "Reading trees")


def predictions(estimator: Any) -> Floats:
    """A row per node: a value per target, or each target's class fractions laid end to end."""
    nodes = estimator.tree_
    if is_a(estimator, "ClassifierMixin") and nodes.value[0, 0].sum() > 1.5:
        raise UnsupportedError(
            "This tree holds class counts, as scikit-learn did before version 1.4. "
            "Train it again with a newer version."
        )
    return np.hstack([nodes.value[:, k, :count] for k, count in enumerate(nodes.n_classes)])


def read_tree(
    estimator: Any,
    value: Floats,
    *,
    class_fractions: Floats | None = None,
    columns: Ints | None = None,
    first_score: int = 0,
) -> Tree:
    """The tree with `value` at its nodes. It was trained on `columns` of the model's inputs."""
    nodes = estimator.tree_
    is_split = nodes.children_left != _NO_CHILD
    feature = np.where(is_split, nodes.feature, 0)
    width = estimator.n_features_in_ if columns is None else len(columns)
    check(
        0 <= feature.min() <= feature.max() < width, "a split reads a feature that does not exist"
    )
    weight = nodes.weighted_n_node_samples
    return build_tree(
        feature=np.where(is_split, feature if columns is None else columns[feature], -1),
        threshold=floats.widen(nodes.threshold),
        children=np.column_stack([nodes.children_left, nodes.children_right]),
        missing_child=nodes.missing_go_to_left == 0,
        value=value,
        first_score=first_score,
        statistics=Statistics(
            samples=nodes.n_node_samples,
            weight=weight,
            class_weights=None if class_fractions is None else class_fractions * weight[:, None],
            impurity=nodes.impurity,
        ),
    )
