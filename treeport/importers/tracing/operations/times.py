"""The `.dt` accessor, and the same parts of a `DatetimeIndex`."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.columns import Columns
from treeport.importers.tracing.symbolic import dates, tables
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import number
from treeport.importers.tracing.symbolic.values import INT64, Number, Value, is_na, objects
from treeport.ir import Expr
from treeport.ir.expressions import as_expr

# For each date part that can become text: its strftime directives, and a date for each value.
_TEXT_PARTS = {
    "weekday": ("aAuw", pd.date_range("2024-01-01", periods=7, freq="D"), 0),
    "month": ("bBm", pd.date_range("2024-01-01", periods=12, freq="MS"), 1),
    "day": ("d", pd.date_range("2024-01-01", periods=31, freq="D"), 1),
    "hour": ("HIp", pd.date_range("2024-01-01", periods=24, freq="h"), 0),
}
_NAMED_PARTS = {"dt.day_name": "%A", "dt.month_name": "%B"}
# For each strftime directive that writes digits: its date part and its width.
_DIGIT_PARTS = {
    "%Y": ("year", 4), "%q": ("quarter", 1), "%m": ("month", 2), "%d": ("day", 2),
    "%H": ("hour", 2), "%M": ("minute", 2), "%S": ("second", 2), "%j": ("dayofyear", 3),
    "%G": ("iso_year", 4), "%V": ("week", 2),
}  # fmt: skip
_MAX_DIGITS = 15
"""A float holds no more."""
_PERIOD_LAYOUTS = {"Y": "%Y", "Q": "%YQ%q", "M": "%Y-%m", "D": "%Y-%m-%d"}


def _of(own: Columns, make: Any) -> Value:
    return tables.derived([own.value], lambda: make(_time(own.value)))


def _time(value: Value) -> Number:
    return (
        value if isinstance(value, Number) else replace(tables.as_number(value), dtype=value.dtype)
    )


@handles(*(f"dt.{name}" for name in dates.DATE_PARTS | dates.DURATION_PARTS), *dates.DATE_PARTS)
def _part(result: Result, own: Columns) -> list[Value]:
    name = result.name.removeprefix("dt.")
    dtype = own.real.dtype if name == "date" else result.real.dtype
    return [_of(own, lambda time: number(dates.part(time, name), dtype))]


@handles("dt.isocalendar")
def _iso_calendar(result: Result, own: Columns) -> list[Value]:
    return [
        _of(own, lambda time, name=name: number(dates.part(time, name), result.real.dtypes.iloc[0]))
        for name in ("iso_year", "week", "isoweekday")
    ]


@handles("dt.floor", "dt.ceil", "dt.round")
def _rounded(result: Result, own: Columns, freq: Any) -> list[Value]:
    op = result.name.removeprefix("dt.").replace("round", "rint")
    return [_of(own, lambda time: number(dates.rounded(time.expr, freq, op), result.real.dtype))]


@handles("dt.tz_localize", "dt.tz_convert", "dt.as_unit")
def _same_instant(result: Result, own: Columns, *_: Any, **__: Any) -> list[Value]:
    dates.require_plain_zone(dtype := result.real.dtype)
    return [_of(own, lambda time: number(dates.truncated(time.expr, result.real.dt.unit), dtype))]


@handles("dt.to_period")
def _period(result: Result, own: Columns, freq: str) -> list[Value]:
    """A period is held as its start."""
    unit = _unit_of(result.real.dtype)
    return [_of(own, lambda time: number(dates.truncated(time.expr, unit), own.real.dtype))]


def _unit_of(dtype: Any) -> str:
    for unit in _PERIOD_LAYOUTS:
        if dtype == pd.PeriodDtype(unit):
            return unit
    raise CannotTraceError("its periods are not calendar years, quarters, months or days")


def cast_period(value: Value, period: Any, dtype: Any) -> Value:
    """Trace `astype` for a column of periods, to integers or to text."""
    start, unit = _time(value), _unit_of(period)
    if dtype.kind != "i":
        return _digits_as_text(start, _PERIOD_LAYOUTS[unit], dtype)
    return number(dates.as_integer(dates.periods_since_1970(start.expr, unit), start.expr), dtype)


@handles("dt.strftime", *_NAMED_PARTS)
def _as_text(result: Result, own: Columns, date_format: str = "", **options: Any) -> list[Value]:
    layout, dtype = _NAMED_PARTS.get(result.name, date_format), result.real.dtype
    arguments = [date_format] if date_format else []

    def make(time: Number) -> Value:
        for name, (directives, examples, first) in _TEXT_PARTS.items():
            if set(re.findall("%(.)", layout)) <= set(directives):
                column = pd.Series([*examples, pd.NaT, pd.NaT])
                texts = result.function(column, *arguments, **options)
                key = tables.new_key(dates.part(time, name) - first, len(examples))
                return tables.from_table(key, objects(texts), dtype)
        return _digits_as_text(time, layout, dtype)

    return [_of(own, make)]


def _digits_as_text(time: Number, layout: str, dtype: Any) -> Value:
    """Text such as "2024-02", as a table over the number that its digits spell."""
    digits, template = _digits(time, layout)
    numbers = tables.as_category(number(digits, INT64))
    width = template.count("{}")
    texts = [n if is_na(n) else template.format(*str(n).zfill(width)) for n in numbers.table]
    for vocabulary in numbers.unseen:
        texts[numbers.key.size] = str(vocabulary.unseen)
    return replace(numbers, table=objects(texts), dtype=dtype)


def _digits(time: Number, layout: str) -> tuple[Expr, str]:
    """The number that the layout's digits spell, and the layout with "{}" for each digit."""
    digits, template = None, ""
    for piece in re.findall("%?.", layout):
        if piece in _DIGIT_PARTS:
            name, width = _DIGIT_PARTS[piece]
            part = dates.part(time, name)
        elif piece.isdecimal():
            part, width = as_expr(int(piece)), 1
        elif piece[0] in "%{}":
            raise CannotTraceError(f"its format has {piece} beside other parts of the date")
        else:
            template += piece
            continue
        digits = part if digits is None else digits * 10**width + part
        template += "{}" * width
    if digits is None or template.count("{}") > _MAX_DIGITS:
        raise CannotTraceError(f"its format has more than {_MAX_DIGITS} digits")
    return digits, template
