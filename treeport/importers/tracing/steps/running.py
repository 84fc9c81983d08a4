"""Run one step, by its formula if the registry has one, and otherwise by tracing its code."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from treeport import extras
from treeport.errors import TreeportError
from treeport.importers.pipelines.steps import Label
from treeport.importers.tracing.calls import handles, reason_for, refused_like
from treeport.importers.tracing.columns import Columns, checked, row_axis_of, typed
from treeport.importers.tracing.namespace import Translator
from treeport.importers.tracing.proxies import is_library, real_of
from treeport.importers.tracing.standins import StandIn, Statistic, unwrap, wrap
from treeport.importers.tracing.steps.predictions import predicted
from treeport.importers.tracing.symbolic.refusals import (
    MOVES_ROWS,
    NO_FORMULA,
    OTHER_ROWS,
    CannotTraceError,
    Place,
    Refusal,
    not_followed,
)
from treeport.importers.tracing.symbolic.trace import Use, current, node
from treeport.importers.tracing.symbolic.values import Number, Value
from treeport.importers.wrappers import Prepare

F = TypeVar("F", bound=Callable[..., Any])


class Call(NamedTuple):
    """A call of a library's step on the sample."""

    step: Any
    method: Callable[..., Any]
    given: Columns
    real: Any
    """The method's result."""


STEPS: dict[str, dict[str, Callable[[Call], list[Value]]]] = {}
"""Each formula gives a step's output values. They are keyed by package, then by class name."""


def formula(package: str, *class_names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        STEPS.setdefault(package, {}).update(dict.fromkeys(class_names, function))
        return function

    return register


class StepError(TreeportError):
    """A step raised an error on stand-ins. It may or may not do so on the real rows."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def run_step(name: str, step: Any, given: Columns, *, is_outermost: bool = False) -> Columns:
    """Run one step on stand-ins.

    A check such as `if mask.any()` is first assumed true. If that ends in an error, the check was a
    guard, and the step runs again with it false.
    """
    trace, outer = current(), current().step
    label = Label(name, "prepare") if isinstance(step, Prepare) else Label.of(name, step)
    marks, first = (len(trace.decisions), len(trace.suspects), len(trace.loops)), None
    while True:
        trace.step = label
        try:
            result = _as_columns(_transformed(step, given.copy()), step)
        except Exception as error:  # The user's code may raise anything.
            own = _described(error, label)
            first = first or own
            if (site := _guard_since(marks)) is None:
                raise first from None
            trace.knowledge.guards.add(site)
            trace.fatal, trace.explorer = None, None
            del trace.decisions[marks[0] :], trace.suspects[marks[1] :], trace.loops[marks[2] :]
            continue
        _name_outputs(step, given, result)
        trace.step = label if is_outermost else outer
        return result


def _described(error: Exception, label: Label) -> TreeportError:
    if (fatal := current().fatal) is not None:
        return fatal
    if isinstance(error, TreeportError):
        return error
    return StepError(Refusal(label, Place.of(error), "its code", reason_for(error)))


def _guard_since(marks: tuple[int, int, int]) -> object | None:
    trace = current()
    sites = [site for site, _, use in trace.decisions[marks[0] :] if use is Use.QUESTION]
    sites += [loop.site for loop in trace.loops[marks[2] :] if loop.failed_on_edge_case]
    return next((site for site in sites[-1:] if site not in trace.knowledge.guards), None)


def _transformed(step: Any, given: Columns) -> Any:
    translate, own = Translator(), StandIn(given)
    if isinstance(step, str):  # "passthrough"
        return own
    if isinstance(step, Prepare):
        result = translate(step.function)(own)
        return own if result is None else result
    return translate(step).transform(own)


def _as_columns(result: Any, step: Any) -> Columns:
    trace = current()
    if trace.fatal is not None:  # The user's code caught the error.
        raise trace.fatal
    if isinstance(result, Statistic):
        raise result._refusal.error()
    if not isinstance(columns := unwrap(result), Columns):
        has_rows = hasattr(result, "shape") or isinstance(result, list)
        reason = MOVES_ROWS if has_rows else not_followed(f"it is a {type(result).__name__}")
        raise trace.refusal("its result", reason).error()
    if columns.mask is not None:
        raise columns.mask.refusal.error()
    return in_configured_container(step, columns)


def in_configured_container(step: Any, columns: Columns) -> Columns:
    """After `set_output(transform="pandas")`, scikit-learn puts a step's result in a frame."""
    if not (hasattr(step, "set_output") and hasattr(step, "get_feature_names_out")):
        return columns
    wrapping = extras.require("sklearn.utils._set_output", "A scikit-learn step")
    if columns.is_sparse or wrapping._get_output_config("transform", step)["dense"] == "default":
        return columns
    frame = pd.DataFrame(columns.real)
    with suppress(Exception):  # As in scikit-learn, which then keeps the labels.
        frame = frame.set_axis(step.get_feature_names_out(), axis=1)
    return typed(frame, columns.values)


def _name_outputs(step: Any, given: Columns, result: Columns) -> None:
    trace, old = current(), {v.expr for v in given.values if isinstance(v, Number)}
    is_own = isinstance(step, Prepare) or not is_library(type(step)) or hasattr(step, "func")
    labels = result.labels
    if not result.is_frame:
        with suppress(Exception):  # Few custom steps have this method.
            labels = [str(name) for name in step.get_feature_names_out()]
    for label, value in zip(labels, result.values, strict=False):
        if isinstance(value, Number) and isinstance(label, str) and value.expr not in old:
            if is_own and trace.names.get(node(value.number)) not in labels:
                trace.names[node(value.number)] = label
            trace.hints.setdefault(node(value.number), label)


def formula_of(step: Any) -> Callable[[Call], list[Value]] | None:
    kinds = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(step).__mro__)
    return next((STEPS[p][name] for p, name in kinds if name in STEPS.get(p, ())), None)


@handles("estimator", direct=True)
def _on_estimator(estimator: Any, method: Any, name: str, args: Any, kwargs: Any) -> Any:
    """Trace a method of a library's estimator."""
    trace, (given, *rest) = current(), unwrap(args or [kwargs.pop("X")])
    if name == "transform" and type(estimator).__name__ == "FunctionTransformer":
        return _function(estimator, given)
    if name.startswith("predict") and hasattr(estimator, "steps") and isinstance(given, Columns):
        *before, (_, last) = estimator.steps
        for step_name, step in before:
            given = run_step(f"{trace.step.name}__{step_name}", step, given)
        return getattr(Translator()(last), name)(StandIn(given))
    own = given.real.copy() if isinstance(given, Columns) else real_of(given)
    real = method(own, *real_of(rest), **real_of(kwargs))
    if isinstance(given, Statistic):
        return wrap(refused_like(real, given._refusal, []))
    try:
        if "fit" in name or not isinstance(given, Columns):
            raise CannotTraceError(OTHER_ROWS if "fit" in name else "it is given a list")
        if row_axis_of(real) is None:
            raise CannotTraceError("it does not give a pandas frame or an array of its rows")
        result = typed(real, _outputs(name, Call(estimator, method, given, real)))
    except TreeportError:
        raise
    except Exception as error:  # A library's step can have more settings than a formula knows.
        refusal = trace.refusal(type(estimator).__name__, reason_for(error))
        if name == "fit":
            raise trace.stop(refusal) from None
        return wrap(refused_like(real, refusal, []))
    result.mask = given.mask
    return StandIn(checked(type(estimator).__name__, result, given.values))


def _outputs(name: str, call: Call) -> list[Value]:
    if name == "_validate_data":
        return call.given.values
    if name != "transform":
        return predicted(call.step, name, call.given, call.real)
    if (function := formula_of(call.step)) is None:
        raise CannotTraceError(NO_FORMULA)
    return function(call)


def _function(transformer: Any, given: Any) -> Any:
    """Trace a FunctionTransformer."""
    translate, own = Translator(), StandIn(given) if isinstance(given, Columns) else given
    if transformer.validate:
        check = extras.require("sklearn.utils", "A FunctionTransformer").check_array
        own = translate(check)(own, accept_sparse=transformer.accept_sparse)
    if transformer.func is not None:
        own = translate(transformer.func)(own, **translate(transformer.kw_args or {}))
    if transformer.feature_names_out is not None and hasattr(own, "columns"):
        own = own.set_axis(transformer.get_feature_names_out(), axis=1)
    return own
