"""The inverse of a TransformedTargetRegressor's transformer, applied to the regressor's values.

Where a forest's link can hold it, the model stays a plain forest. Otherwise it becomes steps.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.overrides import refuse_overrides
from treeport.importers.sklearn.estimators import is_a
from treeport.importers.ufuncs import Symbol, UntraceableError, inverse_box_cox
from treeport.ir import Expr, Forest, Link, LinkKind, Scorer
from treeport.ir.expressions import call, where
from treeport.ir.program_builder import opened
from treeport.ir.target import on_columns

# As `exp(rate * z) + offset`.
_EXPONENTIALS: dict[object, tuple[float, float]] = {
    np.exp: (1.0, 0.0),
    np.expm1: (1.0, -1.0),
    np.exp2: (math.log(2), 0.0),
}
# A traced function must agree with the real one on these.
_TRIAL_VALUES = (-30.5, -2.0, -0.3, 0.0, 0.25, 1.0, 3.0, 17.5, 400.0)
# QuantileTransformer treats a probability this close to 0 or 1 as the end of its range.
_QUANTILE_MARGIN = 1e-7


def undo_transform(transformer: Any, model: Scorer) -> Scorer:
    steps = _flattened(transformer)
    if isinstance(model, Forest) and (folded := _folded_into_links(steps[::-1], model)):
        return folded
    builder, result = opened(model)
    predictions = []
    for column, output in enumerate(result.predictions):
        value = output.value
        for step in reversed(steps):
            value = _inverse(step, value, column)
        predictions.append(replace(output, value=value))
    return builder.build_like(model, replace(result, predictions=predictions))


def _flattened(transformer: Any) -> list[Any]:
    refuse_overrides(transformer, ("inverse_transform",))
    if not is_a(transformer, "Pipeline"):
        return [transformer]
    return [step for _, part in transformer.steps for step in _flattened(part)]


def _folded_into_links(steps: list[Any], model: Forest) -> Forest | None:
    targets = []
    for column, target in enumerate(model.targets):
        link: Link | None = target.link
        for step in steps:
            link = link and _link_after(step, link, column, model)
        if link is None:
            return None
        targets.append(replace(target, link=link))
    return replace(model, targets=tuple(targets))


def _link_after(step: Any, link: Link, column: int, model: Forest) -> Link | None:
    """`link`, followed by the step's inverse, if that is a link too."""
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
    return None


def _inverse(step: Any, value: Expr, column: int) -> Expr:
    if line := _inverse_line(step, column):
        return value if line == (1, 0) else value * line[0] + line[1]
    if is_a(step, "FunctionTransformer"):
        return _traced(step, value)
    if is_a(step, "PowerTransformer"):
        value = _inverse(step._scaler, value, column) if step.standardize else value
        rate = float(step.lambdas_[column])
        if step.method == "box-cox":
            return inverse_box_cox(value, rate)
        below = 1 - inverse_box_cox(-value, 2 - rate)
        return where(value >= 0, inverse_box_cox(value, rate) - 1, below)
    if is_a(step, "QuantileTransformer"):
        quantiles = step.quantiles_[:, column]
        if step.output_distribution == "normal":
            share = call("probit", value)
            value = where(
                share - _QUANTILE_MARGIN < 0, 0, where(share + _QUANTILE_MARGIN > 1, 1, share)
            )
        return call("interpolate", value, tables=[step.references_, quantiles])
    raise _refusal(type(step).__name__, "treeport does not know its inverse")


def _traced(step: Any, value: Expr) -> Expr:
    function, keywords = step.inverse_func, step.inv_kw_args or {}
    name = getattr(function, "__name__", type(function).__name__)
    # scipy's distributions turn their argument into an array, so they cannot be traced.
    is_normal = name == "cdf" and type(getattr(function, "__self__", None)).__name__ == "norm_gen"

    def expression(operand: Expr) -> Expr:
        if is_normal:
            return call("probit", operand)
        try:
            traced = function(Symbol(operand), **keywords)
        except UntraceableError as error:
            raise _refusal(name, f"it uses {error}") from None
        except Exception as error:  # It is the user's code, and can raise anything.
            raise _refusal(name, f"it cannot be followed ({error})") from error
        if not isinstance(traced, Symbol):
            raise _refusal(name, "it does not return a function of its argument")
        return traced.value

    trial = np.array(_TRIAL_VALUES)[:, None]
    ours = on_columns(lambda columns: [expression(columns[0])], trial)
    with np.errstate(all="ignore"):
        theirs = function(trial.copy(), **keywords)
    if not np.allclose(ours, theirs, rtol=1e-12, atol=1e-14, equal_nan=True):
        raise _refusal(name, "its values are not those of the numpy functions that it calls")
    return expression(value)


def _refusal(name: str, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"Cannot convert a TransformedTargetRegressor that ends with {name}: {reason}. Write the "
        "inverse with arithmetic and numpy's elementwise functions, such as np.exp, or use one of "
        "scikit-learn's scalers. Or export its `regressor_`, and undo the transformation yourself."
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
