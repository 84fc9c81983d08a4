"""scikit-learn's trees and ensembles, and the estimators that wrap them or any other source."""

from collections.abc import Callable
from inspect import isabstract
from typing import Any, TypeAlias

from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn import (
    adaboost,
    boosting,
    calibration,
    forests,
    histogram,
    isolation,
    linear,
    stacking,
    voting,
    wrappers,
)
from treeport.importers.sklearn.estimators import class_names_of, require_fitted
from treeport.ir import Forest, Scorer

Converter: TypeAlias = Callable[[Any, ImportOptions], Scorer]

# By the name of the estimator's class, or of a base of it.
CONVERTERS: dict[str, Converter] = {
    "DecisionTreeClassifier": forests.single_tree,
    "DecisionTreeRegressor": forests.single_tree,
    "ExtraTreeClassifier": forests.single_tree,
    "ExtraTreeRegressor": forests.single_tree,
    "RandomForestClassifier": forests.forest,
    "RandomForestRegressor": forests.forest,
    "ExtraTreesClassifier": forests.forest,
    "ExtraTreesRegressor": forests.forest,
    "BaggingClassifier": voting.bagging,
    "BaggingRegressor": voting.bagging,
    "GradientBoostingClassifier": boosting.gradient_boosting,
    "GradientBoostingRegressor": boosting.gradient_boosting,
    "HistGradientBoostingClassifier": histogram.histogram_boosting,
    "HistGradientBoostingRegressor": histogram.histogram_boosting,
    "AdaBoostClassifier": adaboost.classifier,
    "AdaBoostRegressor": adaboost.regressor,
    "IsolationForest": isolation.isolation_forest,
    "CalibratedClassifierCV": calibration.calibrated,
    "VotingClassifier": voting.voting,
    "VotingRegressor": voting.voting,
    "OneVsRestClassifier": voting.one_vs_rest,
    "StackingClassifier": stacking.stacking,
    "StackingRegressor": stacking.stacking,
    "BaseSGDRegressor": linear.linear_model,
    "LinearClassifierMixin": linear.linear_model,
    "LinearModel": linear.linear_model,
    "_GeneralizedLinearRegressor": linear.linear_model,
    "BaseSearchCV": wrappers.unchanged,
    "FrozenEstimator": wrappers.unchanged,
    "RFE": wrappers.unchanged,
    "SelfTrainingClassifier": wrappers.unchanged,
    "FixedThresholdClassifier": wrappers.fixed_threshold,
    "TunedThresholdClassifierCV": wrappers.tuned_threshold,
    "TransformedTargetRegressor": wrappers.transformed_target,
    "MultiOutputClassifier": wrappers.multi_output,
    "MultiOutputRegressor": wrappers.multi_output,
}

_WORKAROUNDS = {
    "OneVsOneClassifier": "Trees handle many classes themselves: train one without the wrapper.",
    "_BaseChain": "Convert each of its `estimators_`, and give each the earlier ones' predictions.",
}


def supports(kind: type) -> bool:
    """Whether this scikit-learn class is a model or a pipeline step that can be converted."""
    names = {base.__name__ for base in kind.__mro__}
    return not (isabstract(kind) or names.isdisjoint([*CONVERTERS, "Pipeline", "TransformerMixin"]))


def convert(source: Any, options: ImportOptions) -> Scorer:
    names = class_names_of(source)
    if "Pipeline" in names:
        from treeport.importers import pipelines  # Late: that package imports this one.

        return pipelines.convert(source, options)
    if wrappers.is_search(source):
        names = ["BaseSearchCV"]
    if converter := next((CONVERTERS[name] for name in names if name in CONVERTERS), None):
        # This wrapper needs no fit of its own around a fitted classifier.
        if converter is not wrappers.fixed_threshold:
            require_fitted(source)
        model = converter(source, options)
        if options.categories and isinstance(model, Forest) and wrappers.wrapped(source) is None:
            from treeport.importers.pipelines.named_columns import name_codes  # Late, as above.

            return name_codes(model, options)
        return model
    workaround = next(
        (_WORKAROUNDS[name] for name in names if name in _WORKAROUNDS),
        "Train a DecisionTree, RandomForest, ExtraTrees, GradientBoosting, HistGradientBoosting, "
        "AdaBoost, Bagging, IsolationForest or linear estimator, alone or in a Pipeline.",
    )
    raise UnsupportedError(
        f"Cannot convert a {type(source).__name__}: it is not a tree model that treeport "
        f"supports. {workaround}"
    )
