"""Compare a symbolic value with the real column that it stands for, or make that column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treeport.arrays import Array, Bools
from treeport.importers.tracing.symbolic.arithmetic import approximate
from treeport.importers.tracing.symbolic.nodes import evaluate, is_inexact
from treeport.importers.tracing.symbolic.tables import holds_unseen, series_of
from treeport.importers.tracing.symbolic.trace import current, node
from treeport.importers.tracing.symbolic.values import (
    Category,
    Number,
    Value,
    as_floats,
    is_na,
    objects,
)
from treeport.ir import Expr
from treeport.ir.expressions import post_order

# Tolerances relative to a column's typical size: far above rounding, far below a mistake.
_FLOAT64_TOLERANCE, _FLOAT32_TOLERANCE = 1e-9, 1e-4


def wrong_rows(value: Value, column: Any, known: dict[Expr, Array]) -> Bools:
    """The rows on which the value and the column differ. `known` has the inputs' values."""
    if isinstance(value, Number):
        wrong = _wrong_numbers(value.expr, as_floats(column), known)
    elif isinstance(value, Category):
        slots = value.key.slots(np.broadcast_to(evaluate([value.key.code], known)[0], len(column)))
        pairs = zip(value.table[slots], objects(column), strict=True)
        wrong = np.array([not _is_same(ours, theirs) for ours, theirs in pairs], dtype=bool)
        for vocabulary in value.unseen:
            wrong &= ~holds_unseen(value.table, vocabulary)[slots]
    else:
        return np.zeros(len(column), dtype=bool)
    for doubt in value.doubts:
        wrong &= ~evaluate([doubt.condition], known)[0]
    return wrong


def _is_same(ours: Any, theirs: Any) -> bool:
    if type(ours) is type(theirs) is str:
        return ours == theirs
    if is_na(ours) or is_na(theirs):
        return is_na(ours) and is_na(theirs)
    return bool(np.array_equal(ours, theirs))


def _wrong_numbers(expr: Expr, theirs: Array, known: dict[Expr, Array]) -> Bools:
    ours = evaluate([expr], known)[0]
    wrong: Bools = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if not wrong.any():
        return wrong
    nodes = post_order([expr])
    if any(map(is_inexact, nodes)) and np.isfinite(theirs).any():
        is_narrow = any(getattr(own, "op", "") == "round32" for own in nodes)
        size = np.maximum(np.abs(theirs), np.abs(theirs[np.isfinite(theirs)]).mean())
        is_close = np.abs(ours - theirs) <= size * (
            _FLOAT32_TOLERANCE if is_narrow else _FLOAT64_TOLERANCE
        )
        is_close &= np.isfinite(theirs)
        # Later steps, such as rounding, then start from the source's own bits.
        known[expr] = np.where(is_close, theirs, ours).astype(ours.dtype)
        wrong &= ~is_close
    return wrong


def real_column(value: Value) -> Any:
    """A pandas Series of the value on the sample's rows."""
    trace = current()
    if isinstance(value, Category):
        column = series_of(
            value.table[value.key.slots(trace.values_of(value.key.code))], value.dtype
        )
        return column.infer_objects()
    if not isinstance(value, Number):
        return pd.Series(np.ones(trace.row_count))
    numbers = trace.values_of(value.expr)
    if value.dtype.kind in "mM":
        read = pd.to_datetime if value.dtype.kind == "M" else pd.to_timedelta
        times = pd.Series(read(np.rint(numbers * 1e6), unit="us"))
        return times.dt.tz_localize("UTC") if getattr(value.dtype, "tz", None) else times
    is_held = value.dtype.kind == "f" or np.isfinite(numbers).all()
    return pd.Series(numbers).astype(value.dtype) if is_held else pd.Series(numbers)


def exact_or_rounded(value: Value, column: Any) -> Value:
    """The value, marked as inexact if it does not have the bits of its real column."""
    if not isinstance(value, Number) or value.dtype.kind != "f":
        return value
    if not wrong_rows(value, column, current().on_sample).any():
        return value
    return replace(value, expr=node(approximate(value.expr, value.dtype)))
