"""The objects that traced code gets in place of frames, columns, arrays and their statistics."""

import datetime
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import dispatch, overwrite, refused_like
from treeport.importers.tracing.columns import (
    Columns,
    Mask,
    nested,
    of_constants,
    row_axis_of,
)
from treeport.importers.tracing.proxies import (
    ARITHMETIC_OPERATORS,
    Operators,
    Proxy,
    Summary,
    real_of,
)
from treeport.importers.tracing.symbolic.refusals import (
    BATCH_SIZE,
    CLOCK,
    OTHER_ROWS,
    TRACED_MARK,
    CannotTraceError,
    Place,
    Refusal,
    not_followed,
)
from treeport.importers.tracing.symbolic.trace import Decision, Use, current
from treeport.ir import Expr


def unwrap(item: Any) -> Any:
    """Unwrap an argument from traced code. Anything with an entry per row becomes `Columns`."""

    def change(part: Any) -> Any:
        if isinstance(part, StandIn):
            return part._columns
        if isinstance(part, list | tuple) and len(part) == current().row_count:
            for loop in reversed(current().loops):
                if (collected := loop.collected(part)) is not None:
                    return collected
            return of_constants(np.array(part)) or part if len(set(map(repr, part))) == 1 else part
        if isinstance(part, np.ndarray | pd.Series | pd.DataFrame):
            return of_constants(part) or part
        return part._unwrap() if hasattr(type(part), "_unwrap") else part

    return nested(item, change)


def wrap(item: Any) -> Any:
    """Wrap a result for traced code."""

    def change(part: Any) -> Any:
        if type(part) is Summary:
            return Statistic(part._real, part._refusal)
        return StandIn(part) if isinstance(part, Columns) else part

    return nested(item, change)


def invoke(key: object, function: Callable[..., Any], args: Any, kwargs: Any = None) -> Any:
    """Trace a call that traced code makes. `key` picks its handler."""
    return wrap(dispatch(key, function, *unwrap((tuple(args), dict(kwargs or {})))))


def method(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Trace a method or a property of the first argument, such as "fillna" or "dt.year"."""

    def function(real: Any, /, *rest: Any, **keywords: Any) -> Any:
        found = operator.attrgetter(name)(real)
        return found(*rest, **keywords) if inspect.isroutine(found) else found

    return invoke(name, function, args, kwargs)


_METADATA = ("columns", "dtype", "dtypes", "ndim", "index", "name", "attrs", "axes", "keys")


def operate(ufunc: np.ufunc, function: Callable[..., Any], *operands: Any) -> Any:
    if ufunc is np.matmul:
        return invoke(np.matmul, function, operands)
    return invoke("ufunc", lambda _, __, *reals: function(*reals), (ufunc, function, *operands))


class StandIn(Operators):
    _columns: Columns

    def __init__(self, columns: Columns) -> None:
        object.__setattr__(self, "_columns", columns)

    @property
    def _real(self) -> Any:
        return self._columns.real

    def _operate(self, ufunc: np.ufunc, function: Callable[..., Any], *operands: Any) -> Any:
        return operate(ufunc, function, *operands)

    def __getattr__(self, name: str) -> Any:
        real = self._columns.real
        if self._columns.is_frame and name in real.columns and not hasattr(type(real), name):
            return self[name]
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "index" and (mask := self._columns.mask) is not None:
            return PickedRows(real.index, mask)
        if name == "index" and self._columns.index_from is not None:
            return ColumnIndex(self._columns.index_from, real.index)
        if name in _METADATA:
            current().has_read_index |= name == "index"
            return getattr(real, name)
        if name in ("shape", "size", "empty"):
            return self._measure(name)
        if name in ("str", "dt", "cat", "loc", "iloc", "at", "iat"):
            getattr(real, name)
            return Accessor(self, name)
        if inspect.isroutine(getattr(real, name)):
            return partial(method, name, self)
        return method(name, self)

    def _measure(self, name: str) -> Any:
        columns = self._columns
        if (mask := columns.mask) is not None:
            # As for `any`, assume that the mask selects some row.
            some = columns.real[np.append(True, mask.rows[1:])]
            return Statistic(
                getattr(some, name), current().refusal(name, OTHER_ROWS), mask.test.truth
            )
        if name == "empty":
            return columns.real.empty
        if name == "size":
            width = len(columns.values)
            return _made_from_row_count(columns.real.size, lambda size: size * width)
        sizes = enumerate(columns.real.shape)
        return tuple(RowCount(size) if k == columns.row_axis else size for k, size in sizes)

    def __setattr__(self, name: str, value: Any) -> None:
        columns = self._columns
        if columns.is_frame and name in columns.real.columns and name not in _METADATA:
            self[name] = value
        else:
            columns.real = columns.real.copy(deep=False) if columns.is_pandas else columns.real
            setattr(columns.real, name, real_of(value))
            if row_axis_of(columns.real) is None:
                raise current().stop(current().refusal("a new index", not_followed()))

    def __len__(self) -> int:
        if self._columns.mask is not None:
            raise current().stop(current().refusal("a count of rows", OTHER_ROWS))
        return int(self._real.shape[0])

    def __getitem__(self, key: Any) -> Any:
        return invoke("__getitem__", operator.getitem, (self, None, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        invoke("__setitem__", operator.setitem, (self, None, key, _wrapped_in_loop(value)))

    def __delitem__(self, key: Any) -> None:
        self.drop(columns=key, inplace=True)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._real if self._columns.is_frame else method("__iter__", self))

    def __contains__(self, item: Any) -> bool:
        if self._columns.is_frame:
            return item in self._real
        return bool(Statistic(item in self._real, current().refusal("`in`", OTHER_ROWS)))

    def __bool__(self) -> bool:
        return bool(self._real)  # It raises the library's own error.

    def __round__(self, decimals: int = 0) -> Any:
        return self.round(decimals)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, _: object) -> Any:
        return self.copy()

    def __repr__(self) -> str:
        return repr(self._real)

    def __array__(self, *_: Any, **__: Any) -> Any:
        reason = not_followed("it hands a column to code that treeport cannot see into")
        raise current().stop(current().refusal("a call", reason))

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
        if how == "__call__" and not options:
            return operate(ufunc, ufunc, *inputs)
        key = "ufunc with options" if how == "__call__" else f"ufunc.{how}"
        return invoke(
            key, lambda _, *xs, **kw: getattr(ufunc, how)(*xs, **kw), (ufunc, *inputs), options
        )

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return invoke(function, function, args, kwargs)


def _define_in_place(name: str) -> None:
    def in_place(self: StandIn, other: Any) -> StandIn:
        overwrite(self._columns, getattr(self, f"__{name}__")(other))
        return self

    setattr(StandIn, f"__i{name}__", in_place)


for _name in ARITHMETIC_OPERATORS:
    _define_in_place(_name)


class ColumnIndex(Proxy):
    """An index or a Series of tuples made from columns, for looking rows up in a table."""

    def __init__(self, keys: Columns, real: Any) -> None:
        self._keys, self._real = keys, real
        self._refusal = current().refusal("a key", not_followed("it puts a tuple in each cell"))

    def map(self, mapper: Any) -> Any:
        if len(self._keys.values) == 1:
            return StandIn(self._keys.column(0)).map(mapper)
        if not hasattr(mapper, "keys"):
            raise CannotTraceError("it maps an index of several columns with a function")
        return self._look_up(lambda index: pd.Series(index.map(mapper)), mapper.keys())

    def _look_up(self, find: Callable[[Any], Any], known: Any) -> Any:
        """Trace `find`, which looks a real index up in a table whose keys are `known`."""

        def run(keys: Any, _: Any) -> Any:
            is_single = keys.shape[1] == 1
            return find(pd.Index(keys.iloc[:, 0]) if is_single else pd.MultiIndex.from_frame(keys))

        return invoke("look up", run, (self._keys, set(known)))

    def _unwrap(self) -> Any:
        if isinstance(self._real, pd.RangeIndex):
            return self._real
        return refused_like(pd.Series(self._real), self._refusal, [])

    def __len__(self) -> int:
        return len(self._real)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if len(self._keys.values) == 1 and self._keys.values[0].dtype.kind == "M":
            return getattr(invoke(pd.DatetimeIndex, pd.DatetimeIndex, [self._keys.column(0)]), name)
        return getattr(self._real, name)


class LoopValue:
    """Wraps a value assigned inside a loop. It may be one row's, so `unwrap` must skip it."""

    def __init__(self, cell: Any) -> None:
        self._cell = cell


def _wrapped_in_loop(value: Any) -> Any:
    return value if current().explorer is None else LoopValue(value)


class Accessor:
    """Such as `.str`, `.dt` or `.loc`."""

    def __init__(self, owner: StandIn, name: str) -> None:
        self._owner, self._name = owner, name

    def __getattr__(self, name: str) -> Any:
        found = getattr(getattr(self._owner._real, self._name), name)
        traced = partial(method, f"{self._name}.{name}", self._owner)
        return traced if inspect.isroutine(found) else traced()

    def __getitem__(self, key: Any) -> Any:
        if self._name == "str":
            return method("str.__getitem__", self._owner, key)
        return invoke("__getitem__", operator.getitem, (self._owner, self._name, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        invoke(
            "__setitem__", operator.setitem, (self._owner, self._name, key, _wrapped_in_loop(value))
        )


class Statistic(Summary):
    """A value computed over the batch. Code may print it, or check it and raise an error."""

    def __init__(self, real: Any, refusal: Refusal, about: Expr | None = None) -> None:
        """`about` is a row test, if the statistic only says whether some row passes it."""
        super().__init__(real, refusal)
        self._about = about

    def _derive(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        real = function(*real_of(args), **real_of(kwargs))
        if isinstance(real, tuple) or row_axis_of(real) is not None:
            return wrap(refused_like(real, self._refusal, []))
        return Statistic(real, self._refusal, self._about)

    def _operate(self, ufunc: np.ufunc, function: Callable[..., Any], *operands: Any) -> Any:
        if any(isinstance(operand, StandIn) for operand in operands):
            return operate(ufunc, function, *operands)
        if any(isinstance(o, Operators) and not isinstance(o, Statistic) for o in operands):
            raise current().stop(self._refusal)
        result = self._derive(function, *operands)
        is_count = any(isinstance(o, int | float) and o not in (0, 1) for o in operands)
        return (
            Statistic(result._real, self._refusal)
            if is_count and isinstance(result, Statistic)
            else result
        )

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
        return self._operate(ufunc, partial(getattr(ufunc, how), **options), *inputs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._real, name)
        return found if name in ("columns", "dtype", "dtypes") else self._derive(lambda: found)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._derive(self._real, *args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self._derive(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._real[real_of(key)] = real_of(value)

    def __round__(self, *decimals: int) -> Any:
        return self._derive(round, self, *decimals)

    def __format__(self, spec: str) -> str:
        if self._refusal.reason is CLOCK and isinstance(self._real, datetime.date):
            # Code may parse today's date back from its text.
            return format(self._real_or_varied(self._real - datetime.timedelta(days=400)), spec)
        return format(self._real, spec)

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        return repr(self._real)

    def __bool__(self) -> bool:
        """The real truth value, or its opposite in the run that tries the other branch."""
        return bool(self._real) != self._is_varied(
            Use.TEST if self._about is None else Use.QUESTION
        )

    def _is_varied(self, use: Use) -> bool:
        """Record a use, and say whether this run must give it another value than the real one."""
        trace, place = current(), Place.here()
        site = place and (place.code, place.instruction)
        trace.decisions.append(Decision(site, self._refusal, use))
        if not (is_varied := site in trace.knowledge.guards):
            trace.suspects.append((self._refusal, self._about))
        return is_varied

    def _real_or_varied(self, other: Any) -> Any:
        """The real object, or `other` in the run that shows whether any column depends on it."""
        if self._about is not None:
            return self._real_if_checkable()
        return other if self._is_varied(Use.VALUE) else self._real

    def _real_if_checkable(self) -> Any:
        """Return the real object, if the later check can show whether that was safe."""
        if self._about is None:
            raise current().stop(self._refusal)
        current().suspects.append((self._refusal, self._about))
        return self._real

    def __iter__(self) -> Iterator[Any]:
        return iter(self._real_or_varied(()))

    def __len__(self) -> int:
        return len(self._real_if_checkable())

    def __array__(self, dtype: Any = None, **_: Any) -> Any:
        return np.asarray(self._real_if_checkable(), dtype)

    def __float__(self) -> float:
        return float(self._real_or_varied(abs(float(self._real)) * 2 + 3))

    def __int__(self) -> int:
        return int(self._real_or_varied(abs(int(self._real)) * 2 + 3))

    def __hash__(self) -> int:
        return hash(self._real_if_checkable())


class PickedRows(Statistic):
    """The index of the rows that a mask has picked. As a key, it picks them again."""

    def __init__(self, index: Any, mask: Mask) -> None:
        super().__init__(index[np.append(True, mask.rows[1:])], mask.refusal, mask.test.truth)
        self._test = mask.test


class RowCount(int):
    """The size of the batch, or a number made from it. No column may depend on it."""

    at_size: Callable[[int], int] | None = None
    """For a number made from the size: its value in a batch of another size."""

    def _operate(self, function: Callable[[Any, Any], Any], other: Any) -> Any:
        if isinstance(other, Operators):
            return NotImplemented
        result, is_traced = function(int(self), other), TRACED_MARK in sys._getframe(2).f_globals
        if isinstance(other, RowCount) or not (is_traced and isinstance(other, Real)):
            return result

        def at_size(size: int) -> Any:
            return function(size if self.at_size is None else self.at_size(size), other)

        if not isinstance(result, bool | np.bool_):
            return _made_from_row_count(result, at_size) if type(result) is int else result
        # Sizes 0 and 1 are left to the check on single rows, and an equal one is a list's length.
        sizes = (2, max(2, other), sys.maxsize)
        if other == int(self) or len({bool(at_size(size)) for size in sizes}) == 1:
            return result
        return Statistic(result, current().refusal("the number of rows", BATCH_SIZE))


def _made_from_row_count(value: int, at_size: Callable[[int], int]) -> RowCount:
    count = RowCount(value)
    count.at_size = at_size
    return count


def _define_on_row_count(name: str) -> None:
    function = getattr(operator, name.removeprefix("r"))  # Only add and mul are reflected.
    setattr(RowCount, f"__{name}__", lambda self, other: self._operate(function, other))


for _name in ("lt", "le", "gt", "ge", "eq", "ne", "add", "radd", "sub", "mul", "rmul", "floordiv"):
    _define_on_row_count(_name)
