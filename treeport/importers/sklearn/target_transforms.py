"""The inverse of a TransformedTargetRegressor's transformer, as part of each target's link."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.overrides import refuse_overrides
from treeport.importers.sklearn.estimators import is_a
from treeport.ir import Forest, Link, LinkKind

# As `exp(rate * z) + offset`.
_EXPONENTIALS: dict[object, tuple[float, float]] = {
    np.exp: (1.0, 0.0),
    np.expm1: (1.0, -1.0),
    np.exp2: (math.log(2), 0.0),
}


def undo_transform(transformer: Any, model: Forest) -> Forest:
    steps = (
        [step for _, step in transformer.steps] if is_a(transformer, "Pipeline") else [transformer]
    )
    for step in (transformer, *steps):
        refuse_overrides(step, ("inverse_transform",))
    links = [target.link for target in model.targets]
    for step in reversed(steps):
        links = [_undo(step, link, column, model) for column, link in enumerate(links)]
    targets = [replace(t, link=link) for t, link in zip(model.targets, links, strict=True)]
    return replace(model, targets=tuple(targets))


def _undo(step: Any, link: Link, column: int, model: Forest) -> Link:
    """`link`, followed by the step's inverse."""
    if line := _inverse_line(step, column):
        slope, shift = line
        return replace(link, factor=link.factor * slope, offset=link.offset * slope + shift)
    function = step.inverse_func if is_a(step, "FunctionTransformer") else None
    if link.kind is LinkKind.IDENTITY and not getattr(step, "inv_kw_args", None):
        if function in _EXPONENTIALS:
            rate, offset = _EXPONENTIALS[function]
            scale, factor = rate * link.factor * link.scale, math.exp(rate * link.offset)
            return Link(LinkKind.EXP, scale, factor, offset)
        if function is np.square and link == Link() and _is_never_negative(model):
            return Link(LinkKind.SIGNED_SQUARE)
    name = getattr(function, "__name__", type(step).__name__)
    raise UnsupportedError(
        f"Cannot convert a TransformedTargetRegressor that ends with {name}: no link is exactly "
        "that function of the trees' sum. Use a scaler, or np.log or np.log1p with its inverse. "
        "Or export its `regressor_`, and undo the transformation yourself."
    )


def _inverse_line(step: Any, column: int) -> tuple[float, float] | None:
    """The slope and shift of the step's inverse, if that is a straight line."""

    def of(values: Any, is_used: bool = True, default: float = 1.0) -> float:
        return float(values[column]) if is_used else default

    if is_a(step, "StandardScaler"):
        return of(step.scale_, step.with_std), of(step.mean_, step.with_mean, 0.0)
    if is_a(step, "RobustScaler"):
        return of(step.scale_, step.with_scaling), of(step.center_, step.with_centering, 0.0)
    if is_a(step, "MinMaxScaler"):
        return 1 / of(step.scale_), -of(step.min_) / of(step.scale_)
    if is_a(step, "MaxAbsScaler"):
        return of(step.scale_), 0.0
    is_identity = is_a(step, "FunctionTransformer") and step.inverse_func is None
    return (1.0, 0.0) if is_identity or step in (None, "passthrough") else None


def _is_never_negative(model: Forest) -> bool:
    return min(model.base_scores) >= 0 and all(
        tree.linear is None and tree.value[tree.is_leaf].min() >= 0 for tree in model.trees
    )
