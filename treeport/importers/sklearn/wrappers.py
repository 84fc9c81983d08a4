"""Estimators that wrap another, which may come from any library."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeport.arrays import Bools, Floats
from treeport.errors import UnsupportedError
from treeport.importers.bisection import first_float
from treeport.importers.options import ImportOptions
from treeport.importers.registry import import_source
from treeport.importers.sklearn.estimators import is_a
from treeport.importers.sklearn.target_transforms import undo_transform
from treeport.ir import Cut, Forest, Link, Target


def wrapped(estimator: Any) -> Any:
    """The estimator that gets this one's input as it is, or None. Of several, the first."""
    if is_a(estimator, "Pipeline"):
        return estimator.steps[0][1] if len(estimator.steps) == 1 else None
    if is_a(estimator, "FrozenEstimator"):
        return estimator.estimator
    if is_a(estimator, "BaseSearchCV"):
        if not hasattr(estimator, "best_estimator_"):
            raise UnsupportedError(
                f"This {type(estimator).__name__} holds no model, because it ran with refit=False. "
                "Fit an estimator with its `best_params_`, and convert that."
            )
        return estimator.best_estimator_
    if is_a(estimator, "BaseThresholdClassifier"):
        return getattr(estimator, "estimator_", estimator.estimator)
    if is_a(estimator, "TransformedTargetRegressor"):
        return estimator.regressor_
    if is_a(estimator, "MultiOutputClassifier", "MultiOutputRegressor"):
        return estimator.estimators_[0]
    return None


def unwrapped(estimator: Any) -> Any:
    """The estimator or Pipeline under any number of wrappers."""
    while (inner := wrapped(estimator)) is not None:
        estimator = inner
    return estimator


def unchanged(estimator: Any, options: ImportOptions) -> Forest:
    return import_source(wrapped(estimator), options)


def transformed_target(estimator: Any, options: ImportOptions) -> Forest:
    return undo_transform(estimator.transformer_, unchanged(estimator, options))


def multi_output(estimator: Any, options: ImportOptions) -> Forest:
    models = [import_source(member, options) for member in estimator.estimators_]
    first, name = models[0], type(estimator).__name__
    shared = {(m.features, m.aggregation, m.divisor) for m in models}
    if len(shared) > 1 or not first.is_additive or any(m.derived for m in models):
        raise UnsupportedError(
            f"Cannot convert this {name} as one model: its members do not read their inputs and "
            "add their trees in the same way. Export each of its `estimators_` separately."
        )
    starts = np.cumsum([0, *(model.score_count for model in models)]).tolist()
    return replace(
        first,
        trees=tuple(
            replace(tree, first_score=start + tree.first_score)
            for model, start in zip(models, starts, strict=False)
            for tree in model.trees
        ),
        targets=tuple(target for model in models for target in model.targets),
        base_scores=tuple(score for model in models for score in model.base_scores),
    )


def fixed_threshold(estimator: Any, options: ImportOptions) -> Forest:
    threshold = estimator.threshold
    if threshold == "auto":
        threshold = 0.5 if _cuts_probability(estimator) else 0.0
    return _with_threshold(estimator, options, threshold, estimator.pos_label)


def tuned_threshold(estimator: Any, options: ImportOptions) -> Forest:
    positive_label = estimator._curve_scorer._get_pos_label()
    return _with_threshold(estimator, options, estimator.best_threshold_, positive_label)


def _cuts_probability(estimator: Any) -> bool:
    method = estimator.response_method
    return method != "decision_function" and hasattr(wrapped(estimator), "predict_proba")


def _with_threshold(
    estimator: Any, options: ImportOptions, threshold: float, positive_label: object
) -> Forest:
    """The library chooses the positive class when that class's score is at least `threshold`."""
    model = unchanged(estimator, options)
    target, labels = model.targets[0], list(wrapped(estimator).classes_)
    is_plain_pair = target.score_count == 2 and target.link == Link()
    if len(model.targets) > 1 or not (target.is_single_score_binary or is_plain_pair):
        raise UnsupportedError(
            f"Cannot convert this {type(estimator).__name__}: a threshold needs one target with "
            "two classes and a binary objective. Export the classifier inside it instead."
        )
    if positive_label is not None and positive_label not in labels:
        raise UnsupportedError(
            f"pos_label is {positive_label!r}, which is not one of the classes. Correct it."
        )
    positive = 1 if positive_label is None else labels.index(positive_label)
    if is_plain_pair:
        cut = Cut(threshold, inclusive=True, winner=positive)
    elif _cuts_probability(estimator):
        cut = _probability_cut(target, threshold, positive)
    else:
        if model.origin.library == "LightGBM":
            threshold /= model.divisor  # Its raw score for a random forest is a sum, not a mean.
        cut = Cut(threshold, inclusive=True) if positive else Cut(-threshold)
    return replace(model, targets=(replace(target, cut=cut),))


def _probability_cut(target: Target, threshold: float, positive: int) -> Cut:
    def chooses_second_class(scores: Floats) -> Bools:
        is_positive = target.outputs(scores[:, None])[:, positive] >= threshold
        return is_positive if positive else ~is_positive

    return Cut(first_float(chooses_second_class), inclusive=True)
