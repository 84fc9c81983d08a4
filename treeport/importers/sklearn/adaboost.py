"""AdaBoost: a weighted vote of classifiers, or the weighted median of regressors."""

from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import make_model
from treeport.importers.sklearn.trees import TreeInputs, members, predictions, read_tree
from treeport.ir import Aggregation, Forest, Link, LinkKind, Target


def regressor(estimator: Any, options: ImportOptions) -> Forest:
    inputs = TreeInputs(estimator, options)
    trees = [read_tree(member, predictions(member), inputs=inputs) for member in members(estimator)]
    weights = estimator.estimator_weights_[: len(trees)]
    if not weights.any():  # Boosting stopped at its first tree, before weighing it.
        weights = np.ones(len(trees))
    return make_model(
        estimator,
        options,
        features=inputs.features,
        trees=trees,
        aggregation=Aggregation.WEIGHTED_MEDIAN,
        tree_weights=tuple(weights),
    )


def classifier(estimator: Any, options: ImportOptions) -> Forest:
    classes, weights = tuple(estimator.classes_), estimator.estimator_weights_
    # The default before scikit-learn 1.6, which removed it.
    is_real = getattr(estimator, "algorithm", None) == "SAMME.R"
    inputs, trees = TreeInputs(estimator, options), []
    # There are more weights than trees if boosting stopped early.
    for member, weight in zip(members(estimator), weights, strict=False):
        fractions = predictions(member)
        if len(classes) == 1:
            value = fractions * weight
        else:
            value = _log_odds(fractions) if is_real else _votes(fractions, weight)
        if len(classes) == 2:
            value = value[:, 1] - value[:, 0]
        trees.append(read_tree(member, value, inputs=inputs, class_fractions=fractions))
    return make_model(
        estimator,
        options,
        features=inputs.features,
        trees=trees,
        targets=[_target(classes)],
        aggregation=Aggregation.MEAN,
        divisor=weights.sum(),
    )


def _target(classes: tuple[Any, ...]) -> Target:
    if len(classes) <= 2:
        return Target(classes, 1, Link(LinkKind.SIGMOID) if len(classes) == 2 else Link())
    return Target(classes, len(classes), Link(LinkKind.SOFTMAX, scale=1 / (len(classes) - 1)))


def _votes(fractions: Floats, weight: float) -> Floats:
    count = fractions.shape[1]
    is_chosen = fractions.argmax(axis=1, keepdims=True) == np.arange(count)
    return np.where(is_chosen, weight, -1 / (count - 1) * weight)


def _log_odds(fractions: Floats) -> Floats:
    count = fractions.shape[1]
    logs = np.log(np.maximum(fractions, np.finfo(np.float64).eps))
    return np.asarray((count - 1) * (logs - 1 / count * logs.sum(axis=1, keepdims=True)))
