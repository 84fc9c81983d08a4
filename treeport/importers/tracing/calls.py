"""The registry of handlers, and how a pandas or numpy call reaches one.

Each call runs on the real object for the sample, and then goes to its handler in `operations`.
A call without one still works, but its result is refused if the model needs it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from treeport.errors import TreeportError
from treeport.importers.tracing.columns import (
    Columns,
    checked,
    leaves,
    nested,
    refused,
    row_axis_of,
    row_shape,
    typed,
)
from treeport.importers.tracing.proxies import Summary, real_of
from treeport.importers.tracing.symbolic import tables
from treeport.importers.tracing.symbolic.refusals import (
    OTHER_ROWS,
    CannotTraceError,
    Reason,
    Refusal,
    not_followed,
)
from treeport.importers.tracing.symbolic.trace import current

F = TypeVar("F", bound=Callable[..., Any])


class Result(NamedTuple):
    """A handler's first argument: the real call, and its result for the sample."""

    name: str
    function: Callable[..., Any]
    real: Any


class Handler(NamedTuple):
    function: Callable[..., Any]
    is_direct: bool


HANDLERS: dict[object, Handler] = {}
"""Keyed by a method's name, such as "fillna" or "dt.year", or by a library's function."""
REASONS: dict[object, Reason] = {}
"""Why some calls have no handler. It has the same keys as `HANDLERS`."""


def handles(*keys: object, direct: bool = False) -> Callable[[F], F]:
    """Register a handler for these calls.

    It gets a `Result` and the arguments, and returns `Columns` or a value for each column. A
    `direct` handler gets only the arguments, makes the real call itself, and may return anything.
    """

    def register(function: F) -> F:
        HANDLERS.update(dict.fromkeys(keys, Handler(function, direct)))
        return function

    return register


def unmasked(columns: Columns) -> Columns:
    """Fill the rows outside the mask with missing values, as pandas' alignment does."""
    if (mask := columns.mask) is None:
        return columns
    if not columns.is_pandas:
        raise current().stop(mask.refusal)
    values = [
        tables.derived([mask.test], partial(tables.choose, mask.test.truth, value, np.nan))
        for value in columns.values
    ]
    return typed(columns.real[mask.rows].reindex(columns.real.index), values)


def dispatch(key: object, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Trace a call of `function`, whose handler has this key. It takes and gives `Columns`."""
    given = [part for part in leaves((args, kwargs)) if isinstance(part, Columns)]
    key = key if isinstance(key, str) or key in HANDLERS or key in REASONS else _name_of(key)
    handler = HANDLERS.get(key)
    if kwargs.get("inplace") is True:
        overwrite(args[0], dispatch(key, function, args, {**kwargs, "inplace": False}))
        return None
    if (target := _target_of(key, args, kwargs)) is not None:
        kwargs = {name: own for name, own in kwargs.items() if name not in ("out", "copy")}
        overwrite(target, dispatch(key, function, args, kwargs))
        return target
    masks = {columns.mask and columns.mask.test.expr for columns in given}
    if len(masks) > 1 and key not in ("__setitem__", "__getitem__", "assign"):
        args, kwargs = nested(
            (args, kwargs), lambda p: unmasked(p) if isinstance(p, Columns) else p
        )
        return dispatch(key, function, args, kwargs)
    name = key if isinstance(key, str) else getattr(key, "__name__", "a call")
    name = name.removeprefix("scipy.")
    if handler and handler.is_direct:
        return _direct(name, handler, args, kwargs)
    current().count_operation()
    real = function(*real_of(args), **real_of(kwargs))
    try:
        if causes := [p._refusal for p in leaves((args, kwargs)) if isinstance(p, Summary)]:
            return refused_like(real, causes[0], given)
        if handler is None:
            raise CannotTraceError(_reason_without_handler(key, kwargs))
        for ignored in ("inplace", "copy"):
            kwargs.pop(ignored, None)
        result = handler.function(Result(name, function, real), *args, **kwargs)
        if isinstance(result, list):
            result = typed(real, result, _row_axis(real))
    except TreeportError:
        raise
    except Exception as error:  # Users pass arguments of more kinds than a handler knows.
        return refused_like(real, current().refusal(name, reason_for(error)), given)
    if isinstance(result, Columns):
        result.mask = result.mask or (given[0].mask if given else None)
        result = checked(name, result, [value for columns in given for value in columns.values])
    return result


def _target_of(key: object, args: Any, kwargs: Any) -> Columns | None:
    """The array into which a numpy function writes its result."""
    is_in_place = key is np.nan_to_num and kwargs.get("copy") is False
    target = args[0] if is_in_place else kwargs.get("out")
    return target if isinstance(target, Columns) and target.is_array else None


def _reason_without_handler(key: object, kwargs: Any) -> Reason | str:
    if key not in REASONS or kwargs.get("axis") not in (1, "columns"):
        return REASONS.get(key, "")
    return OTHER_ROWS if key == "dropna" else "along a row"


def _name_of(function: Any) -> str:
    """A key such as "scipy.boxcox", for a function whose package is slow to import."""
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return f"{package}.{getattr(function, '__name__', 'function')}"


def _row_axis(real: Any) -> int:
    if (row_axis := row_axis_of(real)) is None:
        raise CannotTraceError(OTHER_ROWS)
    return row_axis


def _direct(name: str, handler: Handler, args: Any, kwargs: Any) -> Any:
    try:
        return handler.function(*args, **kwargs)
    except CannotTraceError as error:
        raise current().stop(current().refusal(name, error.reason)) from None


def reason_for(error: Exception) -> Reason:
    if isinstance(error, CannotTraceError):
        return error.reason
    is_signature = isinstance(error, TypeError) and "argument" in str(error)
    return not_followed(
        "with these arguments" if is_signature else f"{type(error).__name__}: {error}"
    )


def all_refused(like: Columns, refusal: Refusal) -> Columns:
    return Columns(like.real, [refused("", refusal)] * len(like.values), like.row_axis)


def overwrite(target: Columns, result: Any) -> None:
    """Finish an operation in place. A result that has lost rows refuses the whole target."""
    if isinstance(result, Summary):
        result = all_refused(target, result._refusal)
    target.become(result if isinstance(result, Columns) else result._columns)


def refused_like(real: Any, refusal: Refusal, given: list[Columns]) -> Any:
    """The result of a call that is not traced. It is an error only if the model needs it."""
    if isinstance(real, tuple):
        return tuple(refused_like(part, refusal, given) for part in real)
    if (row_axis := row_axis_of(real)) is None:
        return Summary(real, refusal)
    values = [refused("", refusal)] * int(np.prod(row_shape(real, row_axis)))
    result = Columns(real, values, row_axis)
    result.mask = given[0].mask if given else None
    return result
