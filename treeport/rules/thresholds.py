"""The shortest way to print each threshold without changing any branch.

Thresholds are exact for a stated set of inputs: every float64, numbers of up to six significant
digits, or numbers with as many decimals as a column of the user's data has. A split `x <= T`
divides that set into the numbers up to some `below` and those from some `above`. "At most below"
and "less than above" then mean the same, and the shorter is printed.
"""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Forest, Rows
from treeport.ir.regions import Span

DIGITS = 6

_ALL_DIGITS = 17
_MAX_DECIMALS = 4
# Up to here, float64 tells apart all numbers of `_MAX_DECIMALS` decimals.
_LARGEST_WITH_DECIMALS = 1e11
# Libraries that mean "above zero" split at a number as small as this.
_TINY = 1e-30


class Bound(NamedTuple):
    value: float
    inclusive: bool


class Interval(NamedTuple):
    low: Bound | None
    high: Bound | None


class _Bounds(Mapping[tuple[int, float], Bound]):
    """A mapping backed by arrays. A dict would take twelve times the memory."""

    def __init__(self) -> None:
        self._by_column: dict[int, tuple[array[float], array[float], bytes]] = {}

    def add(self, column: int, ascending: Floats, bounds: Iterable[Bound]) -> None:
        values, inclusive = zip(*bounds, strict=True)
        self._by_column[column] = array("d", ascending), array("d", values), bytes(inclusive)

    def __getitem__(self, key: tuple[int, float]) -> Bound:
        thresholds, values, inclusive = self._by_column[key[0]]
        position = bisect_left(thresholds, key[1])
        if position == len(thresholds) or thresholds[position] != key[1]:
            raise KeyError(key)
        return Bound(values[position], bool(inclusive[position]))

    def __iter__(self) -> Iterator[tuple[int, float]]:
        return ((column, t) for column, arrays in self._by_column.items() for t in arrays[0])

    def __len__(self) -> int:
        return sum(len(arrays[0]) for arrays in self._by_column.values())


@dataclass(frozen=True)
class Thresholds:
    """With no arguments, it prints every threshold in full."""

    upper: Mapping[tuple[int, float], Bound] = field(default_factory=dict)
    """By column and threshold: the short upper bound of the values that go left."""
    decimals: Mapping[int, int] = field(default_factory=dict)
    """By column: the decimals of its data. Other columns are exact to `DIGITS` digits."""
    zero_band: tuple[float, float] | None = None
    """The tiny numbers that count as 0, so that no rule has to say "more than 1e-35"."""

    @staticmethod
    def short(model: Forest, rows: Rows | None = None, *, to_decimals: bool = True) -> "Thresholds":
        """Thresholds that are exact for `rows`, and for other inputs written like them."""
        thresholds = _thresholds_by_column(model)
        seen = {column: _finite_values(rows, column) for column in thresholds}
        found = {column: _decimals(seen[column]) for column in thresholds if to_decimals}
        decimals = {column: count for column, count in found.items() if count is not None}
        thresholds = {c: values for c, values in thresholds.items() if c not in decimals}
        band = _zero_band([(values, seen[column]) for column, values in thresholds.items()])
        upper = _Bounds()
        for column, values in thresholds.items():
            padded = np.concatenate([[-np.inf], seen[column], [np.inf]])
            after = np.searchsorted(seen[column], values, side="right")
            neighbours = zip(padded[after].tolist(), padded[after + 1].tolist(), strict=True)
            bounds = (
                Bound(0.0, t >= 0) if band and abs(t) < _TINY else _to_digits(t, left, right)
                for t, (left, right) in zip(values.tolist(), neighbours, strict=True)
            )
            upper.add(column, values, bounds)
        return Thresholds(upper, decimals, band)

    def interval(self, column: int, span: Span) -> Interval:
        """The printed form of the values `span.low < x <= span.high`."""
        ends = [end if math.isfinite(end) else None for end in (span.low, span.high)]
        if column in self.decimals:
            for decimals in range(self.decimals[column], _MAX_DECIMALS + 1):
                if rounded := _to_decimals(ends[0], ends[1], decimals):
                    return rounded
        low, high = (e if e is None else self.upper.get((column, e)) or _in_full(e) for e in ends)
        if low and high and low >= high:
            # No input of the stated precision lies between the two, so print both in full.
            low, high = _in_full(span.low), _in_full(span.high)
        return Interval(_opposite(low), high)


def number_text(number: float) -> str:
    """The shortest text that reads back as this float."""
    return repr(float(number) + 0.0).removesuffix(".0")


def round_to_digits(number: float) -> float:
    return float(f"{number:.{DIGITS}g}")


def _opposite(bound: Bound | None) -> Bound | None:
    return None if bound is None else Bound(bound.value, not bound.inclusive)


def _shortest(bounds: list[Bound]) -> Bound:
    return min(bounds, key=lambda bound: (math.isinf(bound.value), len(number_text(bound.value))))


def _in_full(threshold: float) -> Bound:
    return _shortest([Bound(threshold, True), Bound(math.nextafter(threshold, math.inf), False)])


def _to_digits(threshold: float, left: float, right: float) -> Bound:
    """`left` and `right` are the data's nearest values, which may call for more digits."""
    written, following = Decimal(repr(threshold)), math.nextafter(threshold, math.inf)
    for digits in range(DIGITS, _ALL_DIGITS):
        context = Context(prec=digits, rounding=ROUND_FLOOR)
        floor = context.plus(written)
        below, above = float(floor), max(float(context.next_plus(floor)), following)
        fitting = [Bound(below, True)] if left <= below else []
        fitting += [Bound(above, False)] if above <= right else []
        if fitting:
            return _shortest(fitting)
    return _in_full(threshold)


def _to_decimals(low: float | None, high: float | None, decimals: int) -> Interval | None:
    """None if no number with these decimals lies in the range, or its ends are too large."""
    if any(abs(end) > _LARGEST_WITH_DECIMALS for end in (low, high) if end is not None):
        return None
    step = Decimal(1).scaleb(-decimals)

    def sides(threshold: float) -> list[Bound]:
        floor = Decimal(repr(threshold)).quantize(step, ROUND_FLOOR, Context())
        return [Bound(float(floor), True), Bound(float(Context().add(floor, step)), False)]

    if low is None or high is None:
        below, above = (None if end is None else _shortest(sides(end)) for end in (low, high))
        return Interval(_opposite(below), above)
    (before, first), (last, after) = sides(low), sides(high)
    if first.value > last.value:
        return None
    ends = Bound(first.value, True), last
    if first.value == last.value:
        return Interval(*ends)
    return Interval(_plainer(ends[0], Bound(before.value, False)), _plainer(last, after))


def _plainer(inclusive: Bound, exclusive: Bound) -> Bound:
    """Prefer "10 to 20", unless that would turn "over 14" into "14.0001 to"."""
    saved = len(number_text(inclusive.value)) - len(number_text(exclusive.value))
    return exclusive if saved > 2 else inclusive


def _thresholds_by_column(model: Forest) -> dict[int, Floats]:
    """The distinct finite thresholds on each numeric feature. Derived numbers are left in full."""
    trees = model.all_trees
    feature = np.concatenate([np.where(tree.is_categorical, -1, tree.feature) for tree in trees])
    threshold = np.concatenate([tree.threshold for tree in trees])
    kept = np.flatnonzero((feature >= 0) & (feature < len(model.features)) & (threshold < np.inf))
    kept = kept[np.argsort(feature[kept])]
    columns, starts = np.unique(feature[kept], return_index=True)
    groups = np.split(threshold[kept], starts)[1:]
    return dict(zip(columns.tolist(), map(np.unique, groups), strict=True))


def _finite_values(rows: Rows | None, column: int) -> Floats:
    values = np.empty(0) if rows is None else rows.columns[column]
    return np.unique(values[np.isfinite(values)])


def _decimals(values: Floats) -> int | None:
    if not len(values) or np.abs(values).max() > _LARGEST_WITH_DECIMALS:
        return None
    counts = range(_MAX_DECIMALS + 1)
    return next((count for count in counts if (values.round(count) == values).all()), None)


def _zero_band(columns: list[tuple[Floats, Floats]]) -> tuple[float, float] | None:
    """From each column's thresholds and data: a range around 0 that no split cuts through."""
    tiny = {t for thresholds, _ in columns for t in thresholds[abs(thresholds) < _TINY].tolist()}
    negative, positive = [t for t in tiny if t < 0], [t for t in tiny if t >= 0]
    data_is_tiny = any(((abs(seen) < _TINY) & (seen != 0)).any() for _, seen in columns)
    if not any(tiny) or len(negative) > 1 or len(positive) > 1 or data_is_tiny:
        return None
    context = Context(prec=DIGITS, rounding=ROUND_FLOOR)
    low, high = 0.0, 0.0
    if negative:
        following = float(context.next_plus(context.plus(Decimal(repr(negative[0])))))
        low = max(following, math.nextafter(negative[0], math.inf))
    if positive:
        high = float(context.plus(Decimal(repr(positive[0]))))
    return low, high
