"""Convert symbolic values between dtypes, as pandas and numpy do."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.symbolic import dates, tables
from treeport.importers.tracing.symbolic.nodes import Span, is_test
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, node, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT32,
    FLOAT64,
    OBJECT,
    Category,
    Number,
    Value,
    holds_numbers,
    is_na,
    is_nullable,
    is_number,
    numpy_type,
)
from treeport.ir import Expr
from treeport.ir.expressions import call, is_missing, where


def as_numeric(operand: Any) -> Any:
    """Convert an object column to a number, if all its known values are numbers."""
    if isinstance(operand, Category) and operand.dtype == OBJECT:
        known = operand.table[: operand.key.size]
        if any(not is_na(entry) for entry in known) and all(map(is_number, known)):
            return tables.as_number(operand)
    return operand


def converted_to_number(value: Value) -> Number:
    """The value as a library converts it. That reads any text left in it, which may spell one."""
    own = tables.as_number(value)
    if not isinstance(value, Category):
        return own
    doubts = [d for d in tables.doubts_on_reading(value) if d.vocabulary and d.vocabulary.is_text]
    return replace(own, doubts=own.doubts.union(doubts))


def narrowed(expr: Expr, dtype: np.dtype[Any]) -> Expr:
    """An exact result as a narrow type holds it: rounded, or wrapped around."""
    if dtype == FLOAT64 or dtype.kind == "b":
        return expr
    expr = node(expr)
    span = current().graph.span(expr)
    if dtype == FLOAT32:
        is_held = getattr(expr, "op", "") == "round32" or (
            span.is_whole and max(-span.low, span.high) <= 2**24
        )
        return expr if is_held else call("round32", expr)
    if dtype.kind == "f":
        raise CannotTraceError(f"it computes in {dtype}")
    bounds = np.iinfo(dtype)
    if dtype.itemsize == 8 or (bounds.min <= span.low and span.high <= bounds.max):
        return expr
    size = 2.0**bounds.bits
    wrapped = node(expr - call("floor", (expr - bounds.min) / size) * size)
    current().graph.spans[wrapped] = Span(bounds.min, bounds.max, span.is_whole)
    return wrapped


def in_type(value: Number, dtype: np.dtype[Any]) -> Expr:
    """The value as an operand of arithmetic in `dtype`, rounded if that type cannot hold it."""
    is_rounded = dtype.kind == "f" and not np.can_cast(numpy_type(value.dtype), dtype)
    return node(narrowed(value.number, dtype) if is_rounded else value.number)


def stored_as(value: Value, dtype: Any) -> Value:
    """The value after pandas or numpy has implicitly converted it to this type."""

    def make() -> Value:
        if (dtype == OBJECT or isinstance(dtype, pd.PeriodDtype)) and isinstance(value, Number):
            return replace(value, dtype=FLOAT64) if value.dtype == FLOAT32 else value
        if not holds_numbers(dtype):
            category = tables.as_category(value)
            if isinstance(value, Number) and dtype.kind in "US":
                return cast(value, dtype)
            return replace(category, dtype=dtype)
        dates.require_plain_zone(dtype)
        own = tables.as_number(value)
        if dtype.kind in "bmM":
            return replace(own, dtype=dtype)
        return number(in_type(own, numpy_type(dtype)), dtype)

    return (
        value
        if value.dtype is dtype or (type(value.dtype) is type(dtype) and value.dtype == dtype)
        else tables.derived([value], make)
    )


def cast(value: Value, dtype: Any, *, in_numpy: bool = False) -> Value:
    """`astype`, from a number or to one."""

    def make() -> Value:
        if isinstance(value, Category) and not isinstance(as_numeric(value), Number):
            [result] = tables.tabulate(lambda column: column.astype(dtype), [value], {0: dtype})
            return result
        own = converted_to_number(value)
        return tables.derived([own], lambda: of_number(own))

    def of_number(own: Number) -> Value:
        if dtype.kind in "US":
            text = tables.tabulate(
                lambda s: s.to_numpy().astype(str), [own], {0: OBJECT}, reads_values=False
            )
            return text[0]
        if own.dtype.kind in "mM" and dtype.kind in "iuf":
            return stored_as(number(dates.ticks(own.expr, own.dtype), FLOAT64), dtype)
        if dtype.kind in "mM":
            return _cast_to_time(own, dtype)
        if dtype.kind == "b":
            keeps_missing = is_nullable(dtype) and not is_test(own.expr)
            return number(
                where(is_missing(own.expr), math.nan, call("number", own.truth))
                if keeps_missing
                else own.truth,
                dtype,
            )
        if dtype.kind not in "iu":
            return stored_as(own, dtype)
        whole, plain = node(own.number), numpy_type(dtype)
        if not current().graph.span(whole).is_whole:
            whole = call("trunc", whole)
        if plain.itemsize < 4:
            whole = narrowed(whole, plain)
        if in_numpy and own.dtype.kind == "f":
            whole = where(
                is_missing(own.number), float(np.full(8, math.nan).astype(plain)[0]), whole
            )
        return number(whole, dtype)

    return tables.derived([value], make)


def _cast_to_time(value: Number, dtype: Any) -> Number:
    dates.require_plain_zone(dtype)
    unit = getattr(dtype, "unit", None) or np.datetime_data(dtype)[0]
    if value.dtype.kind not in "mM":
        raise CannotTraceError("a number is cast to a time")
    return number(dates.truncated(value.expr, unit), dtype)


def in_column(operand: Any, dtype: Any) -> Number:
    """A value or a constant as a column of numbers of this type holds it."""
    if dtype.kind == "M":
        operand = dates.parsed_if_text(operand)
    return tables.as_number(stored_as(tables.constant(operand), dtype))


def chosen(condition: Expr, if_true: Any, if_false: Any, dtype: Any) -> Value:
    """Choose between two values or constants, in a column that had this type for the sample."""
    sides = [if_true, if_false]
    if dtype.kind in "US":
        sides = [
            cast(side, dtype)
            if isinstance(side, Number)
            else side
            if isinstance(side, Value)
            else str(side)
            for side in sides
        ]
    elif holds_numbers(dtype) and dtype.kind != "M" and any(isinstance(s, str) for s in sides):
        dtype = OBJECT  # No row of the sample got the text.
    elif holds_numbers(dtype) and dtype.kind != "b":
        sides = [tables.derived([side], partial(in_column, side, dtype)) for side in sides]
    return tables.choose(condition, sides[0], sides[1], dtype)
