"""What every scikit-learn estimator has: a class, a fitted state, inputs and a version."""

import re
from typing import Any

import numpy as np

from treeport import extras, limits
from treeport.errors import InputError
from treeport.importers.options import ImportOptions
from treeport.importers.overrides import overridden_method
from treeport.ir import Feature, Forest, Origin


def sklearn(module: str = "") -> Any:
    """scikit-learn, or a module of it."""
    return extras.require(f"sklearn.{module}".rstrip("."), "A scikit-learn model")


def release() -> tuple[int, ...]:
    """The installed major and minor version."""
    return tuple(map(int, re.findall(r"\d+", sklearn().__version__)[:2]))


def class_names_of(estimator: object) -> list[str]:
    """The names of its scikit-learn classes, nearest first, so that subclasses work."""
    kinds = type(estimator).__mro__
    return [kind.__name__ for kind in kinds if kind.__module__.partition(".")[0] == "sklearn"]


def is_a(estimator: object, *class_names: str) -> bool:
    return not set(class_names).isdisjoint(class_names_of(estimator))


def without_samplers(estimator: Any) -> Any:
    """Unwrap an imbalanced-learn member from its Pipeline of samplers."""
    if not is_a(estimator, "Pipeline") or overridden_method(estimator):
        return estimator
    *before, last = (step for _, step in estimator.steps)
    return last if all(hasattr(step, "fit_resample") for step in before) else estimator


def column_selector(owner: Any, columns: Any) -> Any:
    """A step that does what `owner` does to its input: make it an array, and take some columns."""

    class ColumnSelector(sklearn("feature_selection").SelectorMixin, sklearn("base").BaseEstimator):  # type: ignore[misc]
        def _get_support_mask(self) -> Any:
            return np.isin(np.arange(owner.n_features_in_), columns)

        def get_support(self, indices: bool = False) -> Any:
            return columns if indices else self._get_support_mask()

        def transform(self, X: Any) -> Any:
            return (X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))[:, columns]

    step: Any = ColumnSelector()
    known = ("n_features_in_", "feature_names_in_")
    vars(step).update({name: getattr(owner, name) for name in known if hasattr(owner, name)})
    return step


def require_fitted(estimator: Any) -> None:
    try:
        sklearn("utils.validation").check_is_fitted(estimator)
    except sklearn("exceptions").NotFittedError:
        raise InputError(
            f"This {type(estimator).__name__} is not fitted. Call its fit method first."
        ) from None


def stored_names(estimator: Any) -> list[str] | None:
    """The names of the columns that it was fitted on, or None if that was an array."""
    # The second is CatBoost's spelling.
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
    if names is not None:
        return [str(name) for name in names]
    # A meta-estimator copies its members' names only under the first spelling.
    member = _first_member(estimator)
    names = None if member is None else stored_names(member)
    is_array = names is None or names == [str(k) for k in range(len(names))]
    return None if is_array else names


def _first_member(estimator: Any) -> Any:
    """The first fitted estimator to which this one passed its own input, or None."""
    if folds := getattr(estimator, "calibrated_classifiers_", None):
        return folds[0].estimator
    if is_a(estimator, "_BaseStacking", "_BaseVoting", "OneVsRestClassifier"):
        return getattr(estimator, "estimators_", [None])[0]
    if is_a(estimator, "BaseThresholdClassifier"):
        return getattr(estimator, "estimator_", estimator.estimator)
    return getattr(estimator, "best_estimator_", None)


def input_names(estimator: Any, options: ImportOptions) -> list[str]:
    limits.FEATURES.check(estimator.n_features_in_)
    return options.names(estimator.n_features_in_, stored_names(estimator), "x{}")


def origin_of(estimator: Any) -> Origin:
    return Origin("scikit-learn", sklearn().__version__, type(estimator).__name__)


def make_model(
    estimator: Any,
    options: ImportOptions,
    *,
    features: list[Feature] | None = None,
    **parts: Any,
) -> Forest:
    """A Forest of `parts`. Without `features`, all are numbers that are cast to float32."""
    if features is None:
        features = [Feature(name, cast_to_float32=True) for name in input_names(estimator, options)]
    return Forest(
        features=tuple(features),
        has_feature_names=options.has_names(len(features), stored_names(estimator)),
        origin=origin_of(estimator),
        **parts,
    )
