"""The parts of a date, which a program holds as seconds since 1970.

Each part is defined by numpy's calendar, and expands into arithmetic on whole numbers.
"""

import math
from collections.abc import Callable

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir.expressions import Expr, call, where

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


def _over(value: Expr, divisor: int) -> Expr:
    return call("floor", value / divisor)


def _remainder(value: Expr, divisor: int) -> Expr:
    return value - _over(value, divisor) * divisor


def _from_march(seconds: Expr) -> tuple[Expr, Expr]:
    """The year that began on the last 1 March, and the days since (Neri and Schneider)."""
    quarters = (_over(seconds, DAY) + _DAYS_BEFORE_1970) * 4 + 3
    in_century = _over(_remainder(quarters, 146_097), 4) * 4 + 3
    year = _over(quarters, 146_097) * 100 + _over(in_century, 1461)
    return year, _over(_remainder(in_century, 1461), 4)


def _year(seconds: Expr) -> Expr:
    year, days = _from_march(seconds)
    return where(days >= 306, year + 1, year)


def _month(seconds: Expr) -> Expr:
    months = _over(_from_march(seconds)[1] * 5 + 2, 153)
    return where(months < 10, months + 3, months - 9)


def _day(seconds: Expr) -> Expr:
    return _over(_remainder(_from_march(seconds)[1] * 5 + 2, 153), 5) + 1


def _weekday(seconds: Expr) -> Expr:
    return _remainder(_over(seconds, DAY) + 3, 7)


def _day_of_year(seconds: Expr) -> Expr:
    return (_over(seconds, DAY) - days_of(_year(seconds), 1, 1)) + 1


def days_of(year: Expr, month: Expr | int, day: Expr | int) -> Expr:
    """The days from 1970 to a date. Month 13 is the next January."""
    months = year * 12 + month - 3
    years = _over(months, 12)
    leap_days = _over(years, 4) - _over(years, 100) + _over(years, 400)
    in_year = _over(_remainder(months, 12) * 153 + 2, 5) + day
    return years * 365 + leap_days + in_year - (_DAYS_BEFORE_1970 + 1)


def _part(
    define: Callable[[Array], Array], expand: Callable[[Expr], Expr]
) -> tuple[Callable[[Floats], Floats], Callable[[Expr], Expr]]:
    def evaluate(seconds: Floats) -> Floats:
        is_date = np.abs(seconds) < _MAX_SECONDS
        whole = np.floor(np.where(is_date, seconds, 0)).astype(np.int64)
        return np.where(is_date, define(np.asarray(whole).astype("M8[s]")), math.nan)

    return evaluate, lambda x: expand(where(abs(x) < _MAX_SECONDS, call("floor", x), math.nan))


PARTS = {
    "year": _part(lambda t: t.astype("M8[Y]").astype(np.int64) + 1970, _year),
    "month": _part(lambda t: _count(t, "M", "Y") + 1, _month),
    "day": _part(lambda t: _count(t, "D", "M") + 1, _day),
    # Monday is 0.
    "weekday": _part(_weekday_of, _weekday),
    "day_of_year": _part(lambda t: _count(t, "D", "Y") + 1, _day_of_year),
    "hour": _part(lambda t: _count(t, "h", "D"), lambda s: _over(_remainder(s, DAY), 3600)),
    "minute": _part(lambda t: _count(t, "m", "h"), lambda s: _over(_remainder(s, 3600), 60)),
    "second": _part(lambda t: _count(t, "s", "m"), lambda s: _remainder(s, 60)),
}
"""By the name of its op: each part's definition and its expansion."""
