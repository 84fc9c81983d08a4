"""Estimators that wrap another, which may come from any library."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeport.arrays import Bools, Floats
from treeport.errors import UnsupportedError
from treeport.importers.bisection import first_float
from treeport.importers.members import import_member
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.composites import decision_values, joined
from treeport.importers.sklearn.estimators import column_selector, is_a, origin_of, sklearn
from treeport.importers.sklearn.forests import bags_plain_trees
from treeport.importers.sklearn.target_transforms import undo_transform
from treeport.ir import Cut, Forest, Link, Result, Scorer, Target
from treeport.ir.expressions import where
from treeport.ir.program_builder import opened

_OWNERS = (
    "Pipeline",
    "CalibratedClassifierCV",
    "OneVsRestClassifier",
    "_BaseStacking",
    "_BaseVoting",
)


def is_search(estimator: Any) -> bool:
    """Whether it is a hyperparameter search. Others, such as Optuna's, are recognised by name."""
    is_named_so = type(estimator).__name__.endswith("SearchCV")
    return is_named_so or is_a(estimator, "BaseSearchCV") or hasattr(estimator, "best_estimator_")


def wrapped(estimator: Any) -> Any:
    """The inner estimator that gets this one's input unchanged (the first, if several), or None."""
    if is_a(estimator, "Pipeline"):
        return estimator.steps[0][1] if len(estimator.steps) == 1 else None
    if is_a(estimator, "FrozenEstimator"):
        return estimator.estimator
    if is_search(estimator):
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
    if is_a(estimator, "RFE", "SelfTrainingClassifier") and hasattr(estimator, "estimator_"):
        return _as_pipeline(estimator)
    return None


def _as_pipeline(owner: Any) -> Any:
    """The Pipeline that predicts as an estimator does that passes on an array of its columns."""
    columns = np.flatnonzero(getattr(owner, "support_", np.ones(owner.n_features_in_)))
    steps = [("columns", column_selector(owner, columns)), ("estimator", owner.estimator_)]
    return sklearn("pipeline").Pipeline(steps)


def unwrapped(estimator: Any) -> Any:
    """The estimator or Pipeline under any number of wrappers."""
    while (inner := wrapped(estimator)) is not None:
        estimator = inner
    return estimator


def has_members(estimator: Any) -> bool:
    """Whether, inside any wrappers, it is a Pipeline or a meta-estimator."""
    estimator = unwrapped(estimator)
    if is_a(estimator, "BaseBagging") and hasattr(estimator, "estimators_"):
        return not bags_plain_trees(estimator)
    return is_a(estimator, *_OWNERS)


def unchanged(estimator: Any, options: ImportOptions) -> Scorer:
    return import_member(wrapped(estimator), options)


def transformed_target(estimator: Any, options: ImportOptions) -> Scorer:
    return undo_transform(estimator.transformer_, unchanged(estimator, options))


def multi_output(estimator: Any, options: ImportOptions) -> Scorer:
    models = [import_member(member, options) for member in estimator.estimators_]
    forests = [m for m in models if isinstance(m, Forest) and m.is_additive and not m.derived]
    if forests == models and len({(f.features, f.aggregation, f.divisor) for f in forests}) == 1:
        return _as_one_forest(forests)
    ensemble = joined(estimator, models, options)
    outputs = [output for result in ensemble.results for output in result.outputs]
    return ensemble.finish(Result.of_outputs(outputs), origin_of(estimator))


def _as_one_forest(models: list[Forest]) -> Forest:
    """Merge the forests. Each keeps its own scores, so no sum changes its order."""
    starts = np.cumsum([0, *(model.score_count for model in models)]).tolist()
    return replace(
        models[0],
        trees=tuple(
            replace(tree, first_score=start + tree.first_score)
            for model, start in zip(models, starts, strict=False)
            for tree in model.trees
        ),
        targets=tuple(target for model in models for target in model.targets),
        base_scores=tuple(score for model in models for score in model.base_scores),
    )


def fixed_threshold(estimator: Any, options: ImportOptions) -> Scorer:
    threshold = estimator.threshold
    if threshold == "auto":
        threshold = 0.5 if _cuts_probability(estimator) else 0.0
    return _with_threshold(estimator, options, threshold, estimator.pos_label)


def tuned_threshold(estimator: Any, options: ImportOptions) -> Scorer:
    positive_label = estimator._curve_scorer._get_pos_label()
    return _with_threshold(estimator, options, estimator.best_threshold_, positive_label)


def _cuts_probability(estimator: Any) -> bool:
    method = estimator.response_method
    return method != "decision_function" and hasattr(wrapped(estimator), "predict_proba")


def _with_threshold(
    estimator: Any, options: ImportOptions, threshold: float, positive_label: object
) -> Scorer:
    """The library chooses the positive class when that class's score is at least `threshold`."""
    model, labels = unchanged(estimator, options), list(wrapped(estimator).classes_)
    if len(model.targets) > 1 or len(labels) != 2:
        raise UnsupportedError(
            f"Cannot convert this {type(estimator).__name__}: a threshold needs one target with "
            "two classes. Export the classifier inside it instead."
        )
    if positive_label is not None and positive_label not in labels:
        raise UnsupportedError(
            f"pos_label is {positive_label!r}, which is not one of the classes. Correct it."
        )
    positive = 1 if positive_label is None else labels.index(positive_label)
    if isinstance(model, Forest) and (cut := _cut(estimator, model, threshold, positive)):
        return replace(model, targets=(replace(model.targets[0], cut=cut),))
    builder, result = opened(model)
    if _cuts_probability(estimator):
        score = result.probabilities[positive]
    else:
        [margin] = decision_values(wrapped(estimator), model, result)
        score = margin if positive else -margin
    label = replace(result.predictions[0], value=where(score >= threshold, positive, 1 - positive))
    result = builder.without_label_for_missing(replace(result, predictions=[label]))
    return builder.build_like(model, result)


def _cut(estimator: Any, model: Forest, threshold: float, positive: int) -> Cut | None:
    """The threshold as a test on one raw score, if it is one."""
    [target] = model.targets
    if target.score_count == 2:
        return Cut(threshold, inclusive=True, winner=positive) if target.link == Link() else None
    if _cuts_probability(estimator):
        return _probability_cut(target, threshold, positive)
    if model.origin.library == "LightGBM":
        threshold /= model.divisor  # Its raw score for a random forest is a sum, not a mean.
    return Cut(threshold, inclusive=True) if positive else Cut(-threshold)


def _probability_cut(target: Target, threshold: float, positive: int) -> Cut:
    def chooses_second_class(scores: Floats) -> Bools:
        is_positive = target.outputs(scores[:, None])[:, positive] >= threshold
        return is_positive if positive else ~is_positive

    return Cut(first_float(chooses_second_class), inclusive=True)
