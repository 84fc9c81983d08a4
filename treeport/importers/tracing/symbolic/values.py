"""The symbolic value of one column."""

import datetime
import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treeport.arrays import Array
from treeport.importers.tracing.symbolic.nodes import is_test
from treeport.importers.tracing.symbolic.refusals import Refusal
from treeport.ir import Expr
from treeport.ir.expressions import call

FLOAT64, FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)
INT64, BOOL, OBJECT = np.dtype(np.int64), np.dtype(bool), np.dtype(object)
UNSEEN_TEXT = "(any other value)"
_TIMES = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64 | pd.Period


@dataclass(eq=False)
class Vocabulary:
    """The values that a trace tells apart in a column that may hold others too."""

    identity: object
    """The same in every pass over the steps."""
    source: Expr
    values: list[Any]
    unseen: Any
    """Stands for all other values. That is sound while code only tests it for equality."""

    @property
    def is_text(self) -> bool:
        return isinstance(self.unseen, str)


@dataclass(frozen=True, eq=False)
class Key:
    """Picks a slot in a table: one for each code, then one for unseen and one for missing."""

    code: Expr
    size: int
    vocabulary: Vocabulary | None = None
    """None if no value is unseen."""

    @property
    def codes(self) -> Array:
        """The code of each slot."""
        return np.array([*range(self.size), -1 if self.vocabulary else math.nan, math.nan])

    def slots(self, codes: Array) -> Array:
        known = np.where(codes < 0, self.size, codes)
        return np.where(np.isnan(codes), self.size + 1, known).astype(np.intp)


class Doubt(NamedTuple):
    """Rows for which the trace does not know a value. The export gives them no answer."""

    condition: Expr
    vocabulary: Vocabulary | None = None
    only_trims: bool = False
    """Whether the code only strips spaces and blank cells."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Value:
    dtype: Any
    """A numpy or pandas type."""
    doubts: frozenset[Doubt] = frozenset()


@dataclass(frozen=True, eq=False)
class Number(Value):
    """A number, a boolean, or a date or duration in seconds."""

    expr: Expr

    @property
    def number(self) -> Expr:
        return call("number", self.expr) if is_test(self.expr) else self.expr

    @property
    def truth(self) -> Expr:
        if is_test(self.expr):
            return self.expr
        return self.expr > 0.5 if self.dtype.kind == "b" else call("ne", self.expr, 0)


@dataclass(frozen=True, eq=False)
class Category(Value):
    """One of a few objects, such as text. Any function of it is found by running the real code."""

    key: Key
    table: Array
    """An object for each slot."""
    unseen: frozenset[Vocabulary] = field(default=frozenset())
    """The vocabularies whose unseen values it still holds unchanged."""
    has_batch_categories: bool = False
    """Whether its categorical type lists just the values that happen to be in the batch."""


@dataclass(frozen=True, eq=False)
class Refused(Value):
    refusal: Refusal


def numpy_type(dtype: Any) -> np.dtype[Any]:
    """The type in which numbers of this type are computed. Objects are Python's floats."""
    plain = getattr(dtype, "numpy_dtype", dtype)
    return plain if isinstance(plain, np.dtype) and plain.kind in "biuf" else FLOAT64


def is_nullable(dtype: Any) -> bool:
    return hasattr(dtype, "numpy_dtype")


def holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "biufmM"


def is_na(value: Any) -> bool:
    return value is None or (pd.api.types.is_scalar(value) and bool(pd.isna(value)))


def is_time(value: Any) -> bool:
    """Whether it is a date or a duration, as a constant."""
    return isinstance(value, _TIMES)


def is_number(value: Any) -> bool:
    """Whether a constant can be held as a float."""
    return isinstance(value, Real | np.bool_) or is_na(value) or is_time(value)


def as_float(value: Any) -> float:
    """A constant as a program holds it. NaN if it is not a number."""
    if is_na(value) or not is_number(value):
        return math.nan
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(pd.Timedelta(value).as_unit("us").value / 10**9)
    if is_time(value):
        start = value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)
        return int(start.as_unit("us").asm8.astype(np.int64)) / 10**6
    return float(value)


def as_floats(column: Any) -> Array:
    """A real column as a program holds it."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column, dtype=np.float64)
    if isinstance(column.dtype, pd.PeriodDtype):
        return as_floats(column.dt.start_time)
    if column.dtype.kind in "mM":
        if isinstance(column.dtype, pd.ArrowDtype):
            column = column.astype(f"{column.dtype.kind}8[us]")
        times = pd.Series(column).dt.as_unit("us").array
        return np.where(times.isna(), math.nan, times.asi8 / 10**6)
    return np.array([as_float(value) for value in pd.Series(column).tolist()], dtype=np.float64)


def objects(values: Any) -> Array:
    listed = values.tolist() if hasattr(values, "tolist") else list(values)
    return np.fromiter(listed, dtype=object, count=len(listed))
