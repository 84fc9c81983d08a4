"""What every scikit-learn estimator has: a class, a fitted state, inputs and a version."""

import re
from typing import Any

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


def require_fitted(estimator: Any) -> None:
    try:
        sklearn("utils.validation").check_is_fitted(estimator)
    except sklearn("exceptions").NotFittedError:
        raise InputError(
            f"This {type(estimator).__name__} is not fitted. Call its fit method first."
        ) from None


def stored_names(estimator: Any) -> list[str] | None:
    # The second is CatBoost's spelling.
    names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None))
    return None if names is None else [str(name) for name in names]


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
