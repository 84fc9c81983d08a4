"""Range analysis of a query's numbers, which shows where arithmetic needs no guard."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Floats
from treeport.ir import Forest
from treeport.ir.floats import FLOAT64_MAX
from treeport.ir.ops import OPS

SMALLEST = math.ulp(0.0)
_KEEP_WHOLE = ("add", "sub", "mul", "neg", "abs", "max", "min")


@dataclass(frozen=True, eq=False)
class Range:
    points: Floats
    """The bounds of its negative and of its positive values, plus any of 0, infinity and NaN."""
    is_whole: bool = False

    @staticmethod
    def around(values: ArrayLike, *, is_whole: bool = False) -> "Range":
        given = np.asarray(values, dtype=np.float64).ravel()
        finite = given[np.isfinite(given)]
        sides = [side for side in (finite[finite < 0], finite[finite > 0]) if len(side)]
        ends = [end for side in sides for end in (side.min(), side.max())]
        zeros = [0.0, -0.0] if (finite == 0).any() else []
        return Range(np.array([*ends, *zeros, *np.unique(given[~np.isfinite(given)])]), is_whole)

    @staticmethod
    def of_only(values: ArrayLike) -> "Range":
        """The range of a number that is always one of these values."""
        given = np.asarray(values, dtype=np.float64)
        return Range.around(given, is_whole=bool(np.array_equal(given, np.floor(given), True)))

    @staticmethod
    def of_any(ranges: Sequence["Range"]) -> "Range":
        points = np.concatenate([own.points for own in ranges])
        return Range.around(points, is_whole=all(own.is_whole for own in ranges))

    @property
    def may_be_missing(self) -> bool:
        return bool(np.isnan(self.points).any())

    @property
    def may_be_infinite(self) -> bool:
        return bool(np.isinf(self.points).any())

    @property
    def present(self) -> "Range":
        return Range(self.points[~np.isnan(self.points)], self.is_whole)

    def within(self, limit: float) -> "Range":
        """The range of its values whose magnitude is known to be at most `limit`."""
        return Range.around(np.clip(self.present.points, -limit, limit), is_whole=self.is_whole)

    @property
    def constant(self) -> float | None:
        """Its only value, if that is finite."""
        first = float(self.points[0])
        return first if math.isfinite(first) and (self.points == first).all() else None


ANY_FINITE = Range.around([-FLOAT64_MAX, -SMALLEST, 0, SMALLEST, FLOAT64_MAX, math.nan])
ANY = Range.around([*ANY_FINITE.points, -math.inf, math.inf])
# Seconds since 1970, to the microsecond. No engine's calendar reaches these ends.
FINITE_DATES = Range.around([-1e19, -1e-7, 0, 1e-7, 1e19, math.nan])
DATES = Range.around([*FINITE_DATES.points, -math.inf, math.inf])


class OpRange(NamedTuple):
    """The range of an op's result, and which exceptional cases can occur."""

    values: Range
    overflows: bool
    underflows: bool
    makes_nan: bool


def op_range(op: str, operands: Sequence[Range]) -> OpRange:
    """For `sin`, or an op that is monotone while its operands keep their signs."""
    corners = np.array(np.meshgrid(*(operand.points for operand in operands)))
    with np.errstate(all="ignore"):
        results = OPS[op].evaluate(*OPS[op].arguments(list(corners), ()))
    is_ordinary = (np.isfinite(corners) & (corners != 0)).all(axis=0)
    too_large = results[is_ordinary & np.isinf(results)]
    too_small = results[is_ordinary & (results == 0) & (op in ("mul", "div", "exp"))]
    points = [*results.flat, *np.copysign(FLOAT64_MAX, too_large)]
    points += [*np.copysign(SMALLEST, too_small), *((-1, 1) if op == "sin" else ())]
    if step := _smallest_result(op, operands):
        present = [point for point in points if not math.isnan(point)] or [math.nan]
        points += np.clip([-step, 0, step], min(present), max(present)).tolist()
    is_whole = op == "floor" or (op in _KEEP_WHOLE and all(own.is_whole for own in operands))
    return OpRange(
        Range.around(points, is_whole=is_whole),
        overflows=len(too_large) > 0,
        underflows=len(too_small) > 0,
        makes_nan=bool((np.isnan(results) & ~np.isnan(corners).any(axis=0)).any()),
    )


def _smallest_result(op: str, operands: Sequence[Range]) -> float | None:
    """The smallest nonzero magnitude, for an op that can cross 0 between the corners."""
    if op in ("add", "sub"):
        return _last_place(np.concatenate([operand.points for operand in operands]))
    return {"floor": 1.0, "log": 2.0**-54, "sin": SMALLEST}.get(op)


def _last_place(terms: Floats) -> float:
    """Every sum of such terms is a multiple of this."""
    sizes = np.abs(terms[np.isfinite(terms) & (terms != 0)])
    return math.ulp(sizes.min(initial=1.0))


def score_ranges(forest: Forest) -> list[Range]:
    """For a forest without linear leaves."""
    leaves = [tree.value[tree.leaves] for tree in forest.trees]
    if not forest.is_additive:
        return [Range.of_only(column) for column in np.vstack(leaves).T]
    lows, highs = np.array(forest.base_scores), np.array(forest.base_scores)
    for tree, values in zip(forest.trees, leaves, strict=True):
        lows[tree.scores] += values.min(axis=0)
        highs[tree.scores] += values.max(axis=0)
    terms = np.concatenate([forest.base_scores, *(values.ravel() for values in leaves)])
    step, is_whole = _last_place(terms), Range.of_only(terms).is_whole and forest.divisor == 1
    near_zero = np.clip([[-step], [0], [step]], lows, highs)
    totals = np.vstack([lows, near_zero, highs]) / forest.divisor
    return [Range.around(column, is_whole=is_whole) for column in totals.T]
