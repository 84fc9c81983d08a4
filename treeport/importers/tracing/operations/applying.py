"""`apply`, `map` and loops, which hand the user's function a column, a row or a cell at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.cells.loops import Loop
from treeport.importers.tracing.cells.paths import as_parts, explore
from treeport.importers.tracing.cells.scalars import Row, scalar_of
from treeport.importers.tracing.columns import Columns, checked, dtypes_of, each, typed
from treeport.importers.tracing.namespace import for_cells
from treeport.importers.tracing.operations.lookups import looked_up_in
from treeport.importers.tracing.proxies import real_of
from treeport.importers.tracing.standins import ColumnIndex, StandIn, Statistic, invoke
from treeport.importers.tracing.symbolic import tables
from treeport.importers.tracing.symbolic.casts import chosen, stored_as
from treeport.importers.tracing.symbolic.refusals import OTHER_ROWS, CannotTraceError
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import OBJECT, Category, Refused, Value, objects

_MAX_VALUES_EXPLORED = 3000
"""Above this, a function runs on the real values only, so it has no result for an unseen one."""


def _on_cells(function: Any, value: Value, dtype: Any) -> dict[Any, Value] | Value:
    """Trace a function that takes one cell."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, Mapping | set | frozenset):  # As in `.map(rates.get)`.
        value = tables.derived([value], lambda: tables.as_category(value, among=owner))
    found: dict[Any, Value] | Value | None = None
    if not (isinstance(value, Category) and value.key.size > _MAX_VALUES_EXPLORED):
        found = explore(lambda: as_parts(function(scalar_of(value)), from_any=False))
        if isinstance(value, Refused) or not isinstance(found, Refused):
            return found
        if found.refusal.reason is OTHER_ROWS or not tables.as_finite_category(value):
            return found
    return tables.tabulate(lambda column: column.astype(object).map(function), [value], {0: dtype})[
        0
    ]


def _as_columns(real: Any, found: dict[Any, Value] | Value) -> list[Value]:
    if isinstance(found, Value):
        return [found] * len(dtypes_of(real))
    return [found[label] for label in real.columns] if real.ndim == 2 else list(found.values())


def _with_arguments(function: Any, args: Any, kwargs: Any) -> Any:
    function = for_cells(function)
    return (lambda cell: function(cell, *args, **kwargs)) if args or kwargs else function


@handles("map", "applymap")
def _map(
    result: Result, own: Columns, func: Any = None, na_action: Any = None, **kwargs: Any
) -> Any:
    func = kwargs.pop("arg", func)
    if isinstance(func, Columns):
        raise CannotTraceError(OTHER_ROWS)
    if not callable(func):
        return looked_up_in(result, own, func, na_action=na_action)

    def make(dtype: Any, value: Value) -> Value:
        found = _on_cells(_with_arguments(func, (), kwargs), value, dtype)
        if not isinstance(found, Value):
            raise CannotTraceError("it puts a Series in each cell")
        return (
            found if na_action is None else chosen(tables.missing_test(value), value, found, dtype)
        )

    return each(result, make, own)


@handles("apply", "agg", "aggregate", "transform", direct=True)
def _apply(own: Columns, func: Any, *args: Any, **kwargs: Any) -> Any:
    def real(table: Any, *rest: Any, **options: Any) -> Any:
        return table.apply(*rest, **options)

    if not own.is_frame:
        if isinstance(func, str) and isinstance(getattr(np, func, None), np.ufunc):
            func = getattr(np, func)
        if real_of(func) is pd.to_datetime and own.real.dtype.kind == "O":
            kwargs.setdefault("format", "mixed")  # Each cell is parsed alone.
        if _acts_on_cells(func):
            return func(StandIn(own), *args, **kwargs)
        if callable(func):
            return invoke("apply to cells", real, (own, func, *args), kwargs)
        return _named(own, func, None)
    axis, *rest = args or [kwargs.pop("axis", 0)]
    if isinstance(func, str | list | dict):
        return _named(own, func, axis)
    if axis in (1, "columns") and func is tuple:
        return ColumnIndex(own, own.real.apply(tuple, axis=1))
    if axis in (1, "columns") and not _acts_on_cells(func):
        return invoke("apply to rows", real, (own, func, axis, *rest), kwargs)
    more = kwargs.pop("args", ())
    results = {label: func(column, *more, **kwargs) for label, column in StandIn(own).items()}
    if all(isinstance(part, StandIn) for part in results.values()):
        return invoke(pd.DataFrame, pd.DataFrame, (results,), {"index": own.real.index})
    return _statistic(pd.Series(real_of(results)))


def _acts_on_cells(function: Any) -> bool:
    return isinstance(real_of(function), np.ufunc) or real_of(function) in (
        pd.to_numeric,
        pd.to_datetime,
    )


def _statistic(real: Any) -> Statistic:
    return Statistic(real, current().refusal("a summary", OTHER_ROWS))


def _named(own: Columns, func: Any, axis: Any) -> Any:
    """Trace named functions, as in `agg("sum", axis=1)` or `agg(["min", "max"], axis=1)`."""
    if axis not in (1, "columns") or isinstance(func, dict):
        return _statistic(own.real.agg(real_of(func)))
    if isinstance(func, str):
        return getattr(StandIn(own), func)(axis=1)
    results = {getattr(one, "__name__", one): _apply(own, one, 1) for one in func}
    return invoke(pd.DataFrame, pd.DataFrame, (results,))


@handles("apply to cells")
def _apply_to_cells(result: Result, own: Columns, func: Any, args: Any = (), **kwargs: Any) -> Any:
    found = _on_cells(_with_arguments(func, args, kwargs), own.value, dtypes_of(result.real)[0])
    return _as_columns(result.real, found)


def _row_of(own: Columns) -> Callable[[], Row]:
    """A factory of row stand-ins. pandas gives a row one dtype, and `object` has Python numbers."""
    dtype = own.real.iloc[:1].to_numpy().dtype
    cells = {
        label: value if isinstance(value, Refused) else stored_as(value, dtype)
        for label, value in zip(own.labels, own.values, strict=True)
    }
    return partial(Row, cells, is_python=dtype == OBJECT)


@handles("apply to rows")
def _apply_to_rows(
    result: Result,
    own: Columns,
    func: Any,
    axis: Any,
    raw: bool = False,
    result_type: Any = None,
    args: Any = (),
    **kwargs: Any,
) -> Any:
    row, function = _row_of(own), _with_arguments(func, args, kwargs)

    def run() -> Any:
        return as_parts(function(row().values if raw else row()), from_any=result_type == "expand")

    return _as_columns(result.real, explore(run))


@handles(np.apply_along_axis)
def _apply_along_rows(result: Result, function: Any, axis: int, own: Columns, *args: Any) -> Any:
    if own.real.ndim != 2 or axis % 2 == own.row_axis:
        raise CannotTraceError(OTHER_ROWS)

    def run() -> Any:
        row = objects([scalar_of(value, is_python=False) for value in own.values])
        return as_parts(function(row, *args), from_any=True)

    found = explore(run)
    return [found] * len(dtypes_of(result.real)) if isinstance(found, Value) else [*found.values()]


@handles("vectorized", direct=True)
def _vectorized(function: Any, types: Any, *args: Any) -> Any:
    def run() -> Any:
        return function(*(scalar_of(a.value) if isinstance(a, Columns) else a for a in args))

    real = np.vectorize(function, otypes=types)(*real_of(args))
    if types is None and real.dtype.kind in "iu":
        current().suspects.append((current().refusal("np.vectorize's type", OTHER_ROWS), None))
    return typed(real, _as_columns(real, explore(run)))


@handles("__iter__", direct=True)
def _iterate(own: Columns) -> Iterator[Any]:
    if own.row_axis != 0:
        return iter([StandIn(own)[k] for k in range(len(own.real))])
    if own.mask is not None:
        raise current().stop(own.mask.refusal)
    values, is_python = own.values, own.is_pandas
    if own.real.ndim == 1:
        return Loop.over(lambda: scalar_of(values[0], is_python=is_python))
    return Loop.over(lambda: objects([scalar_of(value, is_python=False) for value in values]))


@handles("tolist", "to_list", direct=True)
def _to_list(own: Columns) -> Any:
    return StandIn(own).to_numpy() if own.is_pandas else own


@handles("iterrows", direct=True)
def _iterate_rows(own: Columns) -> Iterator[Any]:
    return enumerate(Loop.over(_row_of(own)))


@handles("itertuples", direct=True)
def _iterate_tuples(own: Columns, index: bool = True, name: Any = "Pandas") -> Iterator[Any]:
    labels = [
        own if str(own).isidentifier() else f"_{k}" for k, own in enumerate(own.labels, index)
    ]
    cells = dict(zip(labels, own.values, strict=True))
    cells = {"Index": _statistic(0), **cells} if index else cells
    return Loop.over(partial(Row, cells, is_python=True))


@handles("to_dict", direct=True)
def _to_dict(own: Columns, orient: str = "dict") -> Any:
    if orient != "records":
        return _statistic(own.real.to_dict(orient) if own.is_frame else own.real.to_dict())
    cells = dict(zip(own.labels, own.values, strict=True))
    return Loop.over(partial(Row, cells, is_python=True))


@handles("combine", direct=True)
def _combine(own: Columns, other: Columns, func: Any) -> Any:
    if own.is_frame or not isinstance(other, Columns):
        raise CannotTraceError("it does not combine two columns")
    real, function = own.real.combine(other.real, func), for_cells(func)
    found = explore(lambda: function(scalar_of(own.value), scalar_of(other.value)))
    return checked("combine", typed(real, _as_columns(real, found)))
