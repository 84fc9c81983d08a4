"""The stand-ins for one row, and for one number in it."""

import datetime
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treeport.importers.tracing.cells.nearby import keys_nearby
from treeport.importers.tracing.cells.paths import (
    Cell,
    Cells,
    NeedsRefusedError,
    Unseen,
    catches_errors,
    explorer,
    plain,
)
from treeport.importers.tracing.columns import Columns, nested, refused, typed
from treeport.importers.tracing.proxies import Operators
from treeport.importers.tracing.standins import StandIn, Statistic, invoke
from treeport.importers.tracing.symbolic import arithmetic, dates, tables
from treeport.importers.tracing.symbolic.comparison import real_column
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import (
    BOOL,
    FLOAT64,
    INT64,
    Category,
    Number,
    Refused,
    Value,
    as_float,
    is_number,
    numpy_type,
    objects,
)
from treeport.ir.expressions import call, equal

_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)


def scalar_of(value: Value, *, is_python: bool = True) -> Any:
    """The object that traced code gets for one cell of a column."""
    if isinstance(value, Refused):
        if current().loops and current().loops[-1].is_running:
            raise current().stop(value.refusal)
        raise NeedsRefusedError(value)
    if isinstance(value, Category):
        return explorer().entry_of(value)
    assert isinstance(value, Number)
    explorer().doubts |= value.doubts
    if is_python and value.dtype.kind in "iuf":
        value = replace(value, dtype=FLOAT64 if value.dtype.kind == "f" else INT64)
    return Scalar(value, is_python)


def column_of(value: Value) -> Columns:
    return typed(real_column(value), [value])


def frame_of(parts: Mapping[Any, Value]) -> Columns:
    real = pd.DataFrame({label: real_column(value) for label, value in parts.items()})
    return typed(real, list(parts.values()))


def on_python_floats(function: Callable[..., Any], fallback: Callable[..., Any]) -> Any:
    """Vectorise a function of floats, using `fallback` where it raises an error."""

    def one(*numbers: float) -> float:
        try:
            return float(function(*numbers))
        except (ArithmeticError, TypeError, ValueError):
            return float(fallback(*map(np.float64, numbers)))

    def each(*columns: Any) -> Any:
        return (
            np.frompyfunc(one, len(columns), 1)(*columns).astype(np.float64)
            if any(map(np.ndim, columns))
            else one(*columns)
        )

    each.on_python_floats = True  # type: ignore[attr-defined]
    return each


class Scalar(Operators, Cell):
    """One row's number or date."""

    def __init__(self, value: Value, is_python: bool) -> None:
        assert isinstance(value, Number)
        self._value, self._is_python = value, is_python

    @property
    def _real(self) -> Any:
        """An example value of the same type."""
        kind = self._value.dtype.kind
        if kind in "mM":
            return (
                pd.Timedelta(days=1)
                if kind == "m"
                else pd.Timestamp(0, tz=getattr(self._value.dtype, "tz", None))
            )
        one = numpy_type(self._value.dtype).type(1)
        return one.item() if self._is_python else one

    def _unwrap(self) -> Columns:
        return Columns(real_column(self._value).to_numpy(), [self._value])

    def _operate(self, ufunc: np.ufunc, function: Callable[..., Any], *operands: Any) -> Any:
        for operand in operands:
            if isinstance(operand, Statistic):
                raise NeedsRefusedError(refused("", operand._refusal))
            if ufunc in _COMPARISONS and isinstance(operand, np.ndarray | pd.Series | pd.Index):
                known = self._as_compared_with(np.ravel(operand).tolist(), ufunc)
                return function(*(known if own is self else own for own in operands))
            if isinstance(operand, StandIn | np.ndarray | pd.Series | list | tuple):
                return NotImplemented
        are_numbers = all(
            isinstance(o, Scalar) or (is_number(o) and o is not None) for o in operands
        )
        if ufunc in (np.equal, np.not_equal) and not (are_numbers or self._value.dtype.kind == "M"):
            return ufunc is np.not_equal
        key = (ufunc, function, *map(_identity, operands))
        result, is_python = current().remembered(key, lambda: _computed(ufunc, function, operands))
        if is_python and _divides(ufunc) and catches_errors() and not operands[1]:
            raise ZeroDivisionError("division by zero")
        return scalar_of(result, is_python=is_python)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
        if how != "__call__" or options:
            return NotImplemented
        has_array = any(isinstance(operand, np.ndarray) and operand.ndim for operand in inputs)
        if has_array and ufunc not in _COMPARISONS:
            raise CannotTraceError("it combines one row's value with an array")
        return self._operate(
            ufunc, ufunc, *(x[()] if isinstance(x, np.ndarray) else x for x in inputs)
        )

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return on_scalars(function, args, kwargs)

    def __bool__(self) -> bool:
        return self._value.dtype.kind == "M" or explorer().decide(self._value.truth)

    def _whole(self, op: str) -> "Scalar":
        return Scalar(number(call(op, self._value.number), INT64), is_python=True)

    def __floor__(self) -> "Scalar":
        return self._whole("floor")

    def __ceil__(self) -> "Scalar":
        return self._whole("ceil")

    def __trunc__(self) -> "Scalar":
        return self._whole("trunc")

    def __round__(self, decimals: int | None = None) -> Any:
        if decimals is None:
            return self._whole("rint")
        if self._is_python and self._value.dtype.kind == "f":
            return Scalar(
                number(arithmetic.rounded_by_python(self._value, decimals), FLOAT64), True
            )
        return Scalar(arithmetic.rounded(self._value, decimals, self._value.dtype), self._is_python)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return operator.floordiv(self, other), operator.mod(self, other)

    def _known(self) -> Any:
        """The concrete number, found by forking the path on each possible value."""
        return explorer().entry_of(tables.as_category(self._value))

    def __index__(self) -> int:
        known = self._known()
        return operator.index(known._read() if isinstance(known, Unseen) else known)

    def __float__(self) -> float:
        raise CannotTraceError("it hands a number to code that treeport cannot see into")

    def __format__(self, spec: str) -> str:
        return format(self._known(), spec)

    def __str__(self) -> str:
        return str(self._known())

    def __hash__(self) -> int:
        if self._value.dtype.kind == "M":  # As in `day in HOLIDAYS`.
            return self._hash_of_date()
        if tables.as_finite_category(self._value):
            return hash(self._known())
        if not (keys := {key for key in keys_nearby() if isinstance(key, Real)}):
            raise CannotTraceError("it looks a number up in a table that treeport cannot find")
        return hash(self._among(keys))

    def _hash_of_date(self) -> int:
        """Fork the path on each date that a table in sight holds."""
        if not (known := {as_float(k): k for k in keys_nearby() if isinstance(k, datetime.date)}):
            raise CannotTraceError("a date is used as a category")
        seconds = replace(self._value, dtype=FLOAT64)
        return hash(known.get(Scalar(seconds, is_python=True)._among(known)))

    def _among(self, keys: Iterable[Any]) -> Any:
        """The key that the number equals on this path, or else a number that is no key."""
        known = explorer().entry_of(tables.as_category(self._value, among=keys))
        return known._real if isinstance(known, Unseen) else known

    def _as_compared_with(self, table: list[Any], ufunc: np.ufunc) -> Any:
        """A real number that compares with each of the table's as this one does, on this path."""
        if self._value.dtype.kind in "mM":
            raise CannotTraceError("it compares one row's date with an array")
        if ufunc in (np.equal, np.not_equal):
            return self._among(table)
        return explorer().entry_of(tables.by_intervals(self._value, map(as_float, table)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found, value = getattr(self._real, name), self._value
        if name in ("item", "to_pydatetime"):
            return lambda: scalar_of(value)
        if name == "is_integer":
            return lambda: Scalar(
                number(equal(value.number, call("floor", value.number)), BOOL), True
            )
        if name == "isocalendar":
            parts = [self._part(own, 1) for own in ("iso_year", "week", "isoweekday")]
            return lambda: _IsoDate(*parts)
        if value.dtype.kind in "mM" and name in dates.DATE_PARTS | dates.DURATION_PARTS:
            return (
                (lambda: self._part(name, found())) if callable(found) else self._part(name, found)
            )
        if not callable(found):
            raise CannotTraceError()

        def on_column(*args: Any, **kwargs: Any) -> Any:
            column = StandIn(column_of(value))
            result = getattr(column.dt if value.dtype.kind in "mM" else column, name)(
                *args, **kwargs
            )
            return _as_scalar(result)

        return on_column

    def _part(self, name: str, example: Any) -> "Scalar":
        dtype = self._value.dtype if isinstance(example, datetime.date) else np.dtype(type(example))
        return Scalar(number(dates.part(self._value, name), dtype), is_python=True)


class _IsoDate(NamedTuple):
    year: Scalar
    week: Scalar
    weekday: Scalar


def _identity(operand: Any) -> object:
    if not isinstance(operand, Scalar):
        return type(operand), repr(operand)
    value = operand._value
    return value.expr, value.dtype, value.doubts, operand._is_python


def _computed(ufunc: np.ufunc, function: Any, operands: Sequence[Any]) -> tuple[Value, bool]:
    """The result, and whether it is a number of Python's own, as an example shows."""
    examples = [o._real if isinstance(o, Scalar) else o for o in operands]
    if _divides(ufunc):
        examples[1] = examples[1] or 1
    example = function(*examples)
    is_python = not isinstance(example, np.generic)
    is_plain = isinstance(example, bool | float)
    dtype = np.dtype(type(example)) if is_plain else pd.Series([example]).dtype
    values = [o._value if isinstance(o, Scalar) else o for o in operands]
    real = on_python_floats(function, ufunc) if is_python else function
    return arithmetic.ufunc(ufunc.__name__, function, values, dtype, on_arrays=real), is_python


def _divides(ufunc: np.ufunc) -> bool:
    return ufunc in (np.divide, np.floor_divide, np.remainder)


def _as_scalar(result: Any) -> Any:
    if isinstance(result, Statistic):
        raise NeedsRefusedError(refused("", result._refusal))
    return scalar_of(result._columns.value, is_python=False)


def on_scalars(function: Any, args: Any, kwargs: Any) -> Any:
    """Trace a library call on one row's numbers as the same call on whole columns."""
    if args and isinstance(args[0], list | tuple | np.ndarray):  # Such as np.mean([a, b]).
        cells = [plain(part) for part in args[0]]
        matrix = StandIn(frame_of(dict(enumerate(map(tables.constant, cells))))).to_numpy()
        return _as_scalar(invoke(function, function, (matrix, *args[1:]), {"axis": 1, **kwargs}))
    args, kwargs = nested((args, kwargs), lambda p: p._unwrap() if isinstance(p, Scalar) else p)
    return _as_scalar(invoke(function, function, args, kwargs))


class Row(Cells):
    """One row of a frame. A cell forks the path only when the code reads it."""

    def __init__(self, cells: Mapping[Any, Any], *, is_python: bool) -> None:
        vars(self).update(_cells=dict(cells), _is_python=is_python)

    _is_python: bool

    @property
    def _real(self) -> Any:
        return pd.Series(index=list(self._cells), dtype=object)

    def __getitem__(self, label: Any) -> Any:
        if isinstance(label, list | pd.Index):
            return Row({own: self._cells[own] for own in label}, is_python=self._is_python)
        if label not in self._cells and isinstance(label, int):
            label = list(self._cells)[label]
        cell = self._cells[label]
        return scalar_of(cell, is_python=self._is_python) if isinstance(cell, Value) else cell

    def __setitem__(self, label: Any, cell: Any) -> None:
        self._cells[label] = cell

    def __contains__(self, label: Any) -> bool:
        return label in self._cells

    def __iter__(self) -> Iterator[Any]:
        return (self[label] for label in self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __getattr__(self, name: str) -> Any:
        if name in self._cells and not hasattr(pd.Series, name):
            return self[name]
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "loc":
            return self
        if name == "iloc":
            return Row(dict(enumerate(self._cells.values())), is_python=self._is_python)
        if name == "index":
            return pd.Index(list(self._cells))
        if name == "values":
            return objects(list(self))
        if not callable(getattr(pd.Series, name)):
            raise CannotTraceError()
        return lambda *args, **kwargs: self._across(name, args, kwargs)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self._cells else default

    def copy(self) -> "Row":
        return Row(self._cells, is_python=self._is_python)

    def keys(self) -> Iterable[Any]:
        return self._cells.keys()

    def items(self) -> Iterator[tuple[Any, Any]]:
        return zip(self._cells, self, strict=True)

    def tolist(self) -> list[Any]:
        return list(self)

    def to_dict(self) -> dict[Any, Any]:
        return dict(self.items())

    def _across(self, name: str, args: Any, kwargs: Any) -> Any:
        """Trace a method of the row as the frame's method with `axis=1`."""
        cells = {label: tables.constant(plain(cell)) for label, cell in self._cells.items()}
        is_reduction = name in REDUCTIONS
        frame = StandIn(frame_of(cells))
        result = getattr(frame, name)(*args, **kwargs, **{"axis": 1} if is_reduction else {})
        if is_reduction or isinstance(result, Statistic):
            return _as_scalar(result)
        return Row(dict(zip(result.columns, result._columns.values, strict=True)), is_python=False)


for _name in ["eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "pow", "invert"]:
    setattr(
        Row, f"__{_name}__", lambda self, *args, _name=_name: self._across(f"__{_name}__", args, {})
    )

REDUCTIONS = (
    *("sum", "prod", "mean", "median", "std", "var", "min", "max", "any", "all", "count"),
    *("nunique", "idxmin", "idxmax", "argmin", "argmax"),
)
