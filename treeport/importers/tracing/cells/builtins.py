"""Python's own functions, such as `int`, `max` and `math.log`, for one row's values."""

import datetime
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.cells import scalars
from treeport.importers.tracing.cells.loops import RowNumbers
from treeport.importers.tracing.cells.paths import Unseen, catches_errors, explorer
from treeport.importers.tracing.cells.scalars import Row, Scalar
from treeport.importers.tracing.columns import leaves
from treeport.importers.tracing.proxies import Proxy, real_of
from treeport.importers.tracing.standins import RowCount, StandIn, Statistic, unwrap
from treeport.importers.tracing.symbolic import arithmetic, casts, tables
from treeport.importers.tracing.symbolic.refusals import OTHER_ROWS, CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import BOOL, FLOAT64, OBJECT, objects
from treeport.ir.expressions import call

_MATH = {
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "pow": "power",
    "asinh": "arcsinh", "atanh": "arctanh",
}  # fmt: skip


_NA_TESTS = {pd.isna: True, pd.notna: False}


def on_cells(function: Any, args: Any, kwargs: Any) -> Any:
    """Trace a library call on one row's values."""
    first = args[0] if args else None
    if function in _NA_TESTS and isinstance(first, Unseen | Scalar):
        missing = False if isinstance(first, Unseen) else tables.missing_test(first._value)
        is_na: Any = Scalar(number(missing, BOOL), is_python=True)
        return is_na if _NA_TESTS[function] else Scalar(number(~is_na._value.expr, BOOL), True)
    is_method = (
        isinstance(first, Scalar)
        and getattr(type(first._real), function.__name__, None) is function
    )
    if is_method or (isinstance(first, Row) and hasattr(pd.Series, function.__name__)):
        return getattr(first, function.__name__)(*args[1:], **kwargs)
    if isinstance(first, Row):  # As in `np.nanmax(row)`.
        return scalars.on_scalars(function, (list(first), *args[1:]), kwargs)
    if not any(isinstance(part, Scalar) for part in leaves((args, kwargs))):
        return function(*real_of(unwrap(args)), **real_of(unwrap(kwargs)))
    if function in (datetime.timedelta, pd.Timedelta) and not args:
        parts = (on_cells(pd.to_timedelta, [n], {"unit": unit}) for unit, n in kwargs.items())
        return reduce(operator.add, parts)
    if getattr(function, "__module__", None) != "math":
        is_python = getattr(function, "__module__", None) in (
            "functools",
            "_functools",
            "_operator",
            "_bisect",
        )
        return (
            function(*args, **kwargs) if is_python else scalars.on_scalars(function, args, kwargs)
        )
    if function in (math.floor, math.ceil, math.trunc):
        return function(*args)
    if function is math.log and len(args) == 2:
        return on_cells(math.log, args[:1], {}) / (math.log(args[1]))
    if (ufunc := getattr(np, _MATH.get(function.__name__, function.__name__), None)) is None:
        raise CannotTraceError()
    if function.__name__.startswith(("log", "sqrt")) and catches_errors():
        least = {"log1p": -1, "sqrt": -math.ulp(0)}.get(function.__name__, 0)
        if args[0] <= least:
            raise ValueError("math domain error")
    values = [part._value if isinstance(part, Scalar) else part for part in args]
    dtype = BOOL if function.__name__.startswith("is") else FLOAT64
    real = scalars.on_python_floats(function, ufunc)
    return scalars.scalar_of(arithmetic.ufunc(ufunc.__name__, ufunc, values, dtype, on_arrays=real))


class TypeProxy(Proxy):
    """Wraps a class, so `isinstance(x, int | float)` must work with it."""

    def __or__(self, other: Any) -> Any:
        return self._real | real_of(other)

    def __ror__(self, other: Any) -> Any:
        return real_of(other) | self._real


class _Conversion(TypeProxy):
    """`int`, `float`, `str` or `bool`, for code that gets one row at a time."""

    def __init__(self, kind: type) -> None:
        self._real, self.dtype = kind, np.dtype(kind)

    def __eq__(self, other: object) -> bool:
        return self._real is real_of(other)

    def __hash__(self) -> int:
        return hash(self._real)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __call__(self, *args: Any) -> Any:
        cell, kind = args[0] if args else None, self._real
        if isinstance(cell, Unseen):
            is_same = kind is str and isinstance(cell._real, str)
            return cell if is_same else bool(cell) if kind is bool else kind(cell._read())
        if not isinstance(cell, Scalar):
            return kind(*args)
        value = cell._value
        if kind is str:
            numbers = tables.as_category(value)
            texts = objects(map(str, numbers.table))
            return explorer().entry_of(replace(numbers, table=texts, dtype=OBJECT))
        if kind is int and value.dtype.kind == "f":
            if catches_errors() and operator.ne(cell, cell):
                raise ValueError("cannot convert float NaN to integer")
            return Scalar(number(call("trunc", value.expr), np.dtype(int)), is_python=True)
        return Scalar(casts.cast(value, np.dtype(kind)), is_python=True)


CONVERSIONS = {kind.__name__: _Conversion(kind) for kind in (int, float, str, bool)}


def range_of(*args: Any) -> Any:
    is_over_rows = (
        isinstance(args[-1], RowCount) and not args[-1].at_size and args[:-1] in ((), (0,))
    )
    return RowNumbers() if is_over_rows else range(*args)


def over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a builtin such as `max`, whose result for a whole column is a statistic."""

    def shim(*args: Any, **kwargs: Any) -> Any:
        first = args[0] if args else None
        if isinstance(first, StandIn) and first.ndim == 1 and len(args) == 1:
            if function in (any, all, sum):
                return getattr(first, function.__name__)()
            return Statistic(
                function(first._real), current().refusal(function.__name__, OTHER_ROWS)
            )
        if statistics := [part for part in args if isinstance(part, Statistic)]:
            return statistics[0]._derive(function, *args, **kwargs)
        if (
            function in (min, max)
            and len(args) > 1
            and not kwargs
            and any(isinstance(a, Scalar) for a in args)
        ):
            return reduce(partial(_extreme, operator.lt if function is min else operator.gt), args)
        return function(*args, **kwargs)

    return shim


def _extreme(beats: Callable[[Any, Any], Any], best: Any, other: Any) -> Any:
    """One step of Python's `min` or `max`, without forking the path."""
    if not isinstance(test := beats(other, best), Scalar):
        return other if test else best
    sides = (side._value if isinstance(side, Scalar) else side for side in (other, best))
    return scalars.scalar_of(tables.choose(test._value.truth, *sides))
