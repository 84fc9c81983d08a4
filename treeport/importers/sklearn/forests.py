"""Single trees, and the ensembles that average them."""

from typing import Any

import numpy as np

from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import is_a, make_model, without_samplers
from treeport.importers.sklearn.trees import TreeInputs, members, predictions, read_tree
from treeport.ir import Aggregation, Forest, Target, Tree


def single_tree(estimator: Any, options: ImportOptions) -> Forest:
    inputs = TreeInputs(estimator, options)
    trees, targets = [_tree(estimator, inputs)], _targets(estimator)
    return make_model(estimator, options, features=inputs.features, trees=trees, targets=targets)


def forest(estimator: Any, options: ImportOptions) -> Forest:
    inputs = TreeInputs(estimator, options)
    return _mean(estimator, options, inputs, [_tree(tree, inputs) for tree in members(estimator)])


def bags_plain_trees(estimator: Any) -> bool:
    return all(
        is_a(member, "BaseDecisionTree") for member in map(without_samplers, estimator.estimators_)
    )


def bagging(estimator: Any, options: ImportOptions) -> Forest:
    inputs, trees = TreeInputs(estimator, options), []
    for member, columns in zip(members(estimator), estimator.estimators_features_, strict=True):
        value, fractions = predictions(member), None
        if is_a(estimator, "ClassifierMixin"):
            # A member knows only the classes in its own sample, by their positions.
            fractions = np.zeros((len(value), len(estimator.classes_)))
            fractions[:, member.classes_] = value
            value = fractions
        trees.append(
            read_tree(member, value, inputs=inputs, class_fractions=fractions, columns=columns)
        )
    return _mean(estimator, options, inputs, trees)


def _mean(estimator: Any, options: ImportOptions, inputs: TreeInputs, trees: list[Tree]) -> Forest:
    is_classifier = is_a(estimator, "ClassifierMixin")
    return make_model(
        estimator,
        options,
        features=inputs.features,
        trees=trees,
        targets=_targets(
            estimator if is_classifier else without_samplers(estimator.estimators_[0])
        ),
        aggregation=Aggregation.MEAN,
        divisor=len(trees),
    )


def _tree(estimator: Any, inputs: TreeInputs) -> Tree:
    value = predictions(estimator)
    has_classes = is_a(estimator, "ClassifierMixin") and estimator.n_outputs_ == 1
    return read_tree(
        estimator, value, inputs=inputs, class_fractions=value if has_classes else None
    )


def _targets(estimator: Any) -> list[Target]:
    if not is_a(estimator, "ClassifierMixin"):
        return [Target()] * int(estimator.n_outputs_)
    classes = estimator.classes_
    per_target = classes if isinstance(classes, list) else [classes]
    return [Target(tuple(labels), len(labels)) for labels in per_target]
