"""The parts of a date, which a program holds as seconds since 1970.

Each part is defined by numpy's calendar, and expands into arithmetic on whole numbers.
"""

import math
from collections.abc import Callable

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir.expressions import Call, Expr, call, where

DAY = 86_400
_MAX_SECONDS = 1e13
"""About 300,000 years. A date further from 1970 than this has no parts."""
_DAYS_BEFORE_1970 = 719_468
"""From 1 March of the year 0. A year that starts in March ends with its leap day."""


def _count(times: Array, unit: str, since: str) -> Array:
    """How many whole units have passed since the start of a larger one."""
    return np.asarray(times.astype(f"M8[{unit}]") - times.astype(f"M8[{since}]")).astype(np.int64)


def _weekday_of(times: Array) -> Array:
    return np.asarray((times.astype("M8[D]").astype(np.int64) + 3) % 7)


def _floor_div(value: Expr, divisor: int) -> Call:
    return call("floor", value / divisor)


def _remainder(value: Expr, divisor: int) -> Call:
    return value - _floor_div(value, divisor) * divisor


def _epoch_day(seconds: Expr) -> Expr:
    return _floor_div(seconds, DAY).hinted("days_since_1970")


def _from_march(seconds: Expr) -> tuple[Expr, Expr]:
    """The year that began on the last 1 March, and the days since (Neri and Schneider)."""
    quarters = ((_epoch_day(seconds) + _DAYS_BEFORE_1970) * 4 + 3).hinted("quarter_days")
    century = _floor_div(quarters, 146_097).hinted("century")
    in_century = (_floor_div(quarters - century * 146_097, 4) * 4 + 3).hinted(
        "quarter_days_in_century"
    )
    years = _floor_div(in_century, 1461).hinted("years_in_century")
    days = _floor_div(in_century - years * 1461, 4).hinted("days_since_march")
    return (century * 100 + years).hinted("year_from_march"), days


def _months_from_march(seconds: Expr) -> tuple[Expr, Expr]:
    """The whole months since the last 1 March, and the days left over."""
    fifths = (_from_march(seconds)[1] * 5 + 2).hinted("fifth_days_since_march")
    months = _floor_div(fifths, 153).hinted("months_since_march")
    return months, _floor_div(fifths - months * 153, 5)


def _year(seconds: Expr) -> Expr:
    year, days = _from_march(seconds)
    return where(days >= 306, year + 1, year)


def _month(seconds: Expr) -> Expr:
    months, _ = _months_from_march(seconds)
    return where(months < 10, months + 3, months - 9)


def _day(seconds: Expr) -> Expr:
    return _months_from_march(seconds)[1] + 1


def _weekday(seconds: Expr) -> Expr:
    return _remainder((_epoch_day(seconds) + 3).hinted("days_since_a_monday"), 7)


def _day_of_year(seconds: Expr) -> Expr:
    return (_epoch_day(seconds) - days_of(_year(seconds), 1, 1)) + 1


def days_of(year: Expr, month: Expr | int, day: Expr | int) -> Expr:
    """The days from 1970 to a date. Month 13 is the next January."""
    months = (year * 12 + month - 3).hinted("months_since_year_0")
    years = _floor_div(months, 12).hinted("year_from_march")
    leap_days = _floor_div(years, 4) - _floor_div(years, 100) + _floor_div(years, 400)
    in_year = _floor_div((months - years * 12) * 153 + 2, 5) + day
    return years * 365 + leap_days + in_year - (_DAYS_BEFORE_1970 + 1)


def _part(
    define: Callable[[Array], Array], expand: Callable[[Expr], Expr]
) -> tuple[Callable[[Floats], Floats], Callable[[Expr], Expr]]:
    def evaluate(seconds: Floats) -> Floats:
        is_date = np.abs(seconds) < _MAX_SECONDS
        whole = np.floor(np.where(is_date, seconds, 0)).astype(np.int64)
        return np.where(is_date, define(np.asarray(whole).astype("M8[s]")), math.nan)

    def expand_whole_seconds(seconds: Expr) -> Expr:
        whole = where(abs(seconds) < _MAX_SECONDS, call("floor", seconds), math.nan)
        return expand(whole.hinted("whole_seconds"))

    return evaluate, expand_whole_seconds


PARTS = {
    "year": _part(lambda t: t.astype("M8[Y]").astype(np.int64) + 1970, _year),
    "month": _part(lambda t: _count(t, "M", "Y") + 1, _month),
    "day": _part(lambda t: _count(t, "D", "M") + 1, _day),
    # Monday is 0.
    "weekday": _part(_weekday_of, _weekday),
    "day_of_year": _part(lambda t: _count(t, "D", "Y") + 1, _day_of_year),
    "hour": _part(
        lambda t: _count(t, "h", "D"), lambda s: _floor_div(s - _epoch_day(s) * DAY, 3600)
    ),
    "minute": _part(lambda t: _count(t, "m", "h"), lambda s: _floor_div(_remainder(s, 3600), 60)),
    "second": _part(lambda t: _count(t, "s", "m"), lambda s: _remainder(s, 60)),
}
"""By the name of its op: each part's definition and its expansion."""
