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
from treeport.importers.tracing.symbolic.values import INT64, Number, Value, objects

# For each date part that can become text: its strftime directives, and a date for each value.
_TEXT_PARTS = {
    "weekday": ("aAuw", pd.date_range("2024-01-01", periods=7, freq="D"), 0),
    "month": ("bBm", pd.date_range("2024-01-01", periods=12, freq="MS"), 1),
    "day": ("d", pd.date_range("2024-01-01", periods=31, freq="D"), 1),
    "hour": ("HIp", pd.date_range("2024-01-01", periods=24, freq="h"), 0),
}
_NAMED_PARTS = {"dt.day_name": "A", "dt.month_name": "B"}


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
    if freq not in ("Y", "M", "D"):
        raise CannotTraceError("its periods are not years, months or days")
    return [_of(own, lambda time: number(dates.truncated(time.expr, freq), own.real.dtype))]


@handles("dt.strftime", *_NAMED_PARTS)
def _as_text(result: Result, own: Columns, *args: Any, **kwargs: Any) -> list[Value]:
    layout = _NAMED_PARTS.get(result.name) or "".join(re.findall("%(.)", str([args, kwargs])))
    found = [
        (name, *rest)
        for name, (directives, *rest) in _TEXT_PARTS.items()
        if set(layout) <= set(directives)
    ]
    if not found and layout != "Y":
        raise CannotTraceError("its text is not just the year, month, day, weekday or hour")

    def make(time: Number) -> Value:
        if layout == "Y":
            year = number(dates.part(time, "year"), INT64)
            return tables.tabulate(
                lambda s: s.astype(str), [year], {0: result.real.dtype}, reads_values=False
            )[0]
        name, examples, first = found[0]
        texts = result.function(pd.Series([*examples, pd.NaT, pd.NaT]), *args, **kwargs)
        key = tables.new_key(dates.part(time, name) - first, len(examples))
        return tables.from_table(key, objects(texts), result.real.dtype)

    return [_of(own, make)]
