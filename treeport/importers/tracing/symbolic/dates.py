"""Dates and durations, which a program holds as seconds."""

import datetime
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.symbolic.refusals import CLOCK, CannotTraceError, Reason
from treeport.importers.tracing.symbolic.trace import current, node
from treeport.importers.tracing.symbolic.values import Number, as_float, is_time
from treeport.ir import Call, Const, Expr
from treeport.ir.calendar import DAY, days_of
from treeport.ir.expressions import as_expr, call, equal, is_missing, item, where

NAMED_ZONE = Reason(
    "uses a time zone other than UTC",
    "An export has no table of time zones. Give it local times without a zone, or UTC.",
)
_COMPARISONS = {
    "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "equal": "eq",
    "not_equal": "ne",
}  # fmt: skip
_NOT_A_TIME = -(2.0**63)
_MONTHS_IN = {"Y": 12, "Q": 3, "M": 1}


def require_plain_zone(dtype: Any) -> None:
    if (zone := getattr(dtype, "tz", None)) is not None and str(zone) != "UTC":
        raise CannotTraceError(NAMED_ZONE)


def is_temporal(operand: Any) -> bool:
    if isinstance(operand, Number):
        return operand.dtype.kind in "mM"
    return is_time(operand) or isinstance(operand, pd.DateOffset)


def means_now(operand: Any) -> bool:
    return isinstance(operand, str) and operand.lower() in ("now", "today")


def parsed_if_text(operand: Any) -> Any:
    """A constant that meets a column of dates, as pandas reads it."""
    if means_now(operand):
        raise CannotTraceError(CLOCK)
    return pd.Timestamp(operand) if isinstance(operand, str) else operand


def seconds(operand: Any) -> Expr:
    if isinstance(operand, Number):
        return operand.number
    if isinstance(operand, pd.DateOffset):
        return as_expr(_length(operand))
    return as_expr(as_float(parsed_if_text(operand)))


def _length(offset: Any) -> float:
    if type(offset) is pd.DateOffset and not {"years", "months"} & offset.kwds.keys():
        return datetime.timedelta(**offset.kwds).total_seconds() * int(offset.n)
    try:
        return float(offset.nanos / 10**9)
    except ValueError:
        raise CannotTraceError("a step of the calendar whose length varies") from None


def _in_microseconds(value: Expr) -> Expr:
    return call("rint", value * 1e6)


def duration(length: Expr) -> Expr:
    """A duration in seconds. It is approximate, as pandas rounds it to its own unit."""
    return call("approximately", call("whole_microseconds", length), tables=[[0, 2e-6]])


def _is_in_months(offset: Any) -> bool:
    is_plain = type(offset) is pd.DateOffset and bool({"years", "months"} & offset.kwds.keys())
    return is_plain or type(offset) in (pd.offsets.MonthEnd, pd.offsets.MonthBegin)


def _months_later(x: Expr, offset: Any) -> Expr:
    """Add an offset in months. The day is clipped to the month's end, and the time is kept."""
    count, day, time = int(offset.n), call("day", x), x - rounded(x, "D")
    if type(offset) is pd.offsets.MonthEnd:
        later = where(_is_last(x), count + 1, count + (count <= 0))
        return (_month_start(x, later) - 1) * DAY + time
    if type(offset) is pd.offsets.MonthBegin:
        return _month_start(x, where(_is_first(x), count, count + (count <= 0))) * DAY + time
    rest = dict(offset.kwds)
    months = (rest.pop("years", 0) * 12 + rest.pop("months", 0)) * count
    days = call("min", _month_start(x, months) + day, _month_start(x, months + 1)) - 1
    return days * DAY + time + datetime.timedelta(**rest).total_seconds() * count


def compute(name: str, operands: Sequence[Any]) -> Expr:
    """Apply a ufunc that has a date or a duration among its operands."""
    if steps := [o for o in operands if isinstance(o, pd.DateOffset) and _is_in_months(o)]:
        [time] = [seconds(operand) for operand in operands if operand is not steps[0]]
        return _months_later(time, steps[0] if name == "add" else -steps[0])
    xs = [seconds(operand) for operand in operands]
    if name in _COMPARISONS:
        return call(_COMPARISONS[name], *xs)
    if name in ("add", "subtract", "multiply") or (
        name == "divide" and not is_temporal(operands[1])
    ):
        op = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div"}[name]
        return (
            call("whole_microseconds", call(op, *xs))
            if op in ("add", "sub")
            else duration(call(op, *xs))
        )
    if name in ("divide", "floor_divide"):
        ratio = _in_microseconds(xs[0]) / _in_microseconds(xs[1])
        return ratio if name == "divide" else call("floor", ratio)
    simple = {"absolute": "abs", "negative": "neg", "maximum": "max", "minimum": "min"}
    if name in (simple := simple | {"isnat": "is_missing", "isnan": "is_missing"}):
        return call(simple[name], *xs)
    raise CannotTraceError(f"{name} of a date")


def result_type(name: str, operands: Sequence[Any]) -> np.dtype[Any]:
    """The type of a result that pandas holds as objects, as it does for Python's own dates."""
    date_count = sum(
        own.dtype.kind == "M" if isinstance(own, Number) else isinstance(own, datetime.date)
        for own in operands
    )
    if name == "subtract" and date_count == 2:
        return np.dtype("m8[us]")
    if name in ("divide", "floor_divide") and is_temporal(operands[1]):
        return np.dtype(float)
    return np.dtype("M8[us]" if date_count else "m8[us]")


def rounded(x: Expr, frequency: Any, op: str = "floor") -> Expr:
    length = _length(pd.tseries.frequencies.to_offset(frequency))
    return call(op, x / length) * length


def periods_since_1970(x: Expr, unit: str) -> Expr:
    """Count years, quarters, months or days."""
    if unit == "D":
        return call("floor", x / DAY)
    months = (call("year", x) - 1970) * 12 + call("month", x) - 1
    return months if unit == "M" else call("floor", months / _MONTHS_IN[unit])


def ticks(x: Expr, dtype: Any) -> Expr:
    """The integer that numpy stores for a time of this type."""
    unit = getattr(dtype, "unit", None) or np.datetime_data(dtype)[0]
    if unit in _MONTHS_IN:
        return as_integer(periods_since_1970(x, unit), x)
    per_second = np.timedelta64(1, "s") / np.timedelta64(1, unit)  # type: ignore[arg-type]
    count = (
        _in_microseconds(x) * (per_second / 1e6)
        if per_second >= 1e6
        else call("rint", x * per_second)
    )
    return as_integer(count, x)


def as_integer(count: Expr, x: Expr) -> Expr:
    """The count, or the lowest int64 where the time is missing."""
    return where(is_missing(x), _NOT_A_TIME, count)


def ticks_divided(a: Expr, b: Expr) -> Expr | None:
    """`a // b`, if `a` is from `ticks`. Such counts are too large for the general formula."""
    match a, b:
        case (
            Call("where", (missing, Const(lowest), Call("mul", (microseconds, Const(scale))))),
            Const(divisor),
        ) if lowest == _NOT_A_TIME and divisor > 0 and divisor % scale == 0:
            quotient = call("floor", microseconds / (divisor / scale))
            return where(missing, int(lowest) // int(divisor), quotient)
    return None


def _part(name: str) -> Callable[[Expr], Expr]:
    return lambda x: call(name, x)


def _month_start(x: Expr, later: Expr | int = 0) -> Expr:
    return days_of(call("year", x), call("month", x) + later, 1)


def _bounded(value: Expr, low: int, high: int) -> Expr:
    """Record the range of a whole number, so that functions of it can be tabulated."""
    graph, value = current().graph, node(value)
    graph.spans[value] = graph.span(value)._replace(low=low, high=high, is_whole=True)
    return value


def _days_in_month(x: Expr) -> Expr:
    return _bounded(_month_start(x, 1) - _month_start(x), 28, 31)


def _thursday(x: Expr) -> Expr:
    """The Thursday of the date's ISO week, which decides that week's year."""
    return x + (3 - call("weekday", x)) * DAY


def _in_months(x: Expr, *months: int) -> Expr:
    return equal(item(call("month", x), [month in months for month in range(13)]), 1)


def _is_first(x: Expr) -> Expr:
    return equal(call("day", x), 1)


def _is_last(x: Expr) -> Expr:
    return equal(call("day", x + DAY), 1)


def _is_leap_year(x: Expr) -> Expr:
    year = call("year", x)
    return equal(days_of(year, 3, 1) - days_of(year, 2, 1), 29)


DATE_PARTS: dict[str, Callable[[Expr], Expr]] = {
    **{name: _part(name) for name in ("year", "month", "day", "hour", "minute", "second")},
    **dict.fromkeys(("weekday", "dayofweek", "day_of_week"), _part("weekday")),
    **dict.fromkeys(("dayofyear", "day_of_year"), _part("day_of_year")),
    **dict.fromkeys(("days_in_month", "daysinmonth"), _days_in_month),
    **dict.fromkeys(("date", "normalize"), lambda x: rounded(x, "D")),
    **dict.fromkeys(
        ("week", "weekofyear"), lambda x: call("ceil", call("day_of_year", _thursday(x)) / 7)
    ),
    "iso_year": lambda x: call("year", _thursday(x)),
    "isoweekday": lambda x: call("weekday", x) + 1,
    "quarter": lambda x: call("ceil", call("month", x) / 3),
    "microsecond": lambda x: _in_microseconds(x - call("floor", x)),
    "is_month_start": _is_first,
    "is_month_end": _is_last,
    "is_quarter_start": lambda x: _is_first(x) & _in_months(x, 1, 4, 7, 10),
    "is_quarter_end": lambda x: _is_last(x) & _in_months(x, 3, 6, 9, 12),
    "is_year_start": lambda x: _is_first(x) & _in_months(x, 1),
    "is_year_end": lambda x: _is_last(x) & _in_months(x, 12),
    "is_leap_year": _is_leap_year,
    "toordinal": lambda x: call("floor", x / DAY) + datetime.date(1970, 1, 1).toordinal(),
    **dict.fromkeys(("timestamp", "start_time", "to_timestamp"), lambda x: x),
}
DURATION_PARTS: dict[str, Callable[[Expr], Expr]] = {
    "days": lambda x: call("floor", x / DAY),
    "seconds": lambda x: call("floor", x) - rounded(x, "D"),
    "total_seconds": lambda x: x,
}


def part(value: Number, name: str) -> Expr:
    parts = DURATION_PARTS if value.dtype.kind == "m" else DATE_PARTS
    if name not in parts:
        raise CannotTraceError()
    return parts[name](value.expr)


def truncated(x: Expr, unit: str) -> Expr:
    """Truncate a date to one of numpy's units, or to its quarter."""
    if unit in _MONTHS_IN:
        month = 1 if unit == "Y" else call("month", x)
        first = call("ceil", month / 3) * 3 - 2 if unit == "Q" else month
        return days_of(call("year", x), first, 1) * DAY
    length = np.timedelta64(1, unit) / np.timedelta64(1, "s")  # type: ignore[call-overload]
    return call("floor", x / length) * length if length > 1e-6 else x


def assembled(year: Expr, month: Expr, day: Expr) -> Expr:
    """The date of these parts, or missing if there is none."""
    date = days_of(year, month, day) * DAY
    return where(equal(call("day", date), day) & equal(call("month", date), month), date, math.nan)


def of_digits(x: Expr) -> Expr:
    """The date that a number such as 20240229 spells, or missing if there is none."""
    year, months = call("floor", x / 10_000), call("floor", x / 100)
    date = assembled(year, months - year * 100, x - months * 100)
    return where((year >= 1000) & (year <= 9999), date, math.nan)
