"""CASE arms that give numpy's result where an engine would give another, or fail.

An engine without infinities uses the largest double instead. No arm can itself overflow or
underflow, and each gives NULL if an operand is NULL.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.ranges import SMALLEST, OpRange, Range
from treeport.ir.floats import FLOAT32_MAX, widen
from treeport.ir.ops import OPS

Arm = tuple[str, str]
"""A condition and its result, in which `{0}` and `{1}` stand for the operands.

`{last_sign}` is -1 or 1 by the sign of the last operand, even if that is a zero.
"""

_INFINITY_BITS = 0x7FF << 52


class Guards:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._inf, self._zero = self._number(math.inf), self._number(0)

    def arms(self, op: str, operands: Sequence[Range], outcome: OpRange) -> list[Arm]:
        """The arms that these operands can reach."""
        if self._dialect.missing_number != "NULL":  # Such an engine computes as numpy does.
            return []
        outcome = outcome._replace(
            overflows=outcome.overflows and self._dialect.raises_on_overflow,
            underflows=outcome.underflows and self._dialect.raises_on_underflow,
        )
        if op in ("add", "sub"):
            return list(self._of_sum("+" if op == "add" else "-", operands, outcome))
        if op == "mul" and (first := operands[0].constant):
            return list(self._of_scaling(1, operands[1], lambda x: x * first, outcome))
        if op in ("mul", "div") and (factor := operands[1].constant):
            return list(
                self._of_scaling(0, operands[0], lambda x: OPS[op].evaluate(x, factor), outcome)
            )
        if op in ("mul", "div"):
            return list((self._of_product if op == "mul" else self._of_quotient)(operands, outcome))
        return list(self._of_function(op, operands[0], outcome))

    def round32(self) -> tuple[list[Arm], str]:
        """Arms and a default result that round to float32. Some engines have no such cast."""
        spacer = self._number(1.5 * 2.0**-97)
        arms = [
            (f"ABS({{0}}) > {self._number(widen(FLOAT32_MAX))}", f"SIGN({{0}}) * {self._inf}"),
            (f"ABS({{0}}) <= {self._power(-150)}", f"{{0}} * {self._zero}"),
            (f"ABS({{0}}) < {self._power(-126)}", f"{{0}} + {spacer} - {spacer}"),
        ]
        return arms, spelling.rounded_to_float32(self._dialect, "{0}")

    def _number(self, value: float | np.ndarray) -> str:
        return spelling.number(self._dialect, float(value))

    def _power(self, exponent: int) -> str:
        return self._number(2.0**exponent)

    def _stand_ins(self, operands: Sequence[Range]) -> list[int]:
        """The positions of the operands in which the largest double may stand for infinity."""
        if self._dialect.infinity is not None:
            return []
        return [k for k, operand in enumerate(operands) if operand.may_be_infinite]

    def _is_infinite(self, position: int) -> str:
        return f"ABS({{{position}}}) = {self._inf}"

    def _at_least(self, position: int, bound: float = 1.0) -> str:
        return f"{self._dialect.greatest}(ABS({{{position}}}), {self._number(bound)})"

    def _at_most_one(self, position: int) -> str:
        return f"{self._dialect.least}(ABS({{{position}}}), {self._number(1)})"

    def _of_sum(self, sign: str, operands: Sequence[Range], outcome: OpRange) -> Iterator[Arm]:
        stand_ins, zero = self._stand_ins(operands), self._zero
        if len(stand_ins) == 2:
            yield f"{self._is_infinite(0)} AND {{0}} = {'-' * (sign == '+')}{{1}}", "NULL"
        results = (f"{{0}} + {{1}} * {zero}", f"{{0}} * {zero} {sign} {{1}}")
        yield from ((self._is_infinite(k), results[k]) for k in stand_ins)
        if outcome.overflows:
            halves = f"{self._at_least(0)} / 2 + {self._at_least(1)} / 2"
            have_one_sign = f"SIGN({{0}}) = {'-' * (sign == '-')}SIGN({{1}})"
            yield (
                f"{have_one_sign} AND {halves} >= {self._power(1023)}",
                f"SIGN({{0}}) * {self._inf}",
            )

    def _of_scaling(
        self, position: int, operand: Range, scaled: Callable[[float], float], outcome: OpRange
    ) -> Iterator[Arm]:
        """The arms for multiplying or dividing by a constant."""
        x, sign = f"{{{position}}}", "-" * (math.copysign(1, scaled(1.0)) < 0)
        if outcome.overflows or self._stand_ins([operand]):
            bound = self._number(_first(lambda size: math.isinf(scaled(size))))
            yield f"ABS({x}) >= {bound}", f"{sign}SIGN({x}) * {self._inf}"
        if outcome.underflows:
            bound = self._number(_first(lambda size: scaled(size) != 0))
            yield f"ABS({x}) < {bound}", f"{sign}{x} * {self._zero}"

    def _of_product(self, operands: Sequence[Range], outcome: OpRange) -> Iterator[Arm]:
        tests = [self._is_infinite(k) for k in self._stand_ins(operands)]
        if outcome.overflows:
            first, second = (f"{self._at_least(k)} / {self._power(512)}" for k in (0, 1))
            tests.append(f"{first} * ({second}) >= 1")
        if tests:
            yield " OR ".join(tests), f"NULLIF(SIGN({{0}}) * SIGN({{1}}), 0) * {self._inf}"
        if outcome.underflows:
            divisor = f"{self._dialect.greatest}({self._at_most_one(1)}, {self._number(SMALLEST)})"
            yield (
                f"{self._at_most_one(0)} * {self._power(600)} <= {self._power(-475)} / {divisor}",
                f"{{0}} * {self._zero} * ({{1}} * {self._zero})",
            )

    def _of_quotient(self, operands: Sequence[Range], outcome: OpRange) -> Iterator[Arm]:
        dialect, stand_ins = self._dialect, self._stand_ins(operands)
        if 0 in operands[1].points and not dialect.divides_by_zero:
            yield "{1} = 0", f"NULLIF(SIGN({{0}}), 0) * {{last_sign}} * {self._inf}"
        too_large = [self._is_infinite(0)] * (0 in stand_ins)
        too_small = [self._is_infinite(1)] * (1 in stand_ins)
        if outcome.overflows:
            dividend = f"{self._at_least(0, 2.0**-60)} / {self._power(512)}"
            too_large.append(f"{dividend} >= {self._at_most_one(1)} * {self._power(512)}")
        if outcome.underflows:
            divisor = f"{self._at_least(1)} / {self._power(535)}"
            too_small.append(f"{self._at_most_one(0)} * {self._power(540)} <= {divisor}")
        if (too_large or too_small) and all(operand.may_be_infinite for operand in operands):
            yield f"{self._is_infinite(0)} AND {self._is_infinite(1)}", "NULL"
        if too_large:
            yield " OR ".join(too_large), f"SIGN({{0}}) * SIGN({{1}}) * {self._inf}"
        if too_small:
            yield " OR ".join(too_small), f"{{0}} * {self._zero} * SIGN({{1}})"

    def _of_function(self, op: str, operand: Range, outcome: OpRange) -> Iterator[Arm]:
        if outcome.makes_nan:
            yield self._is_infinite(0) if op == "sin" else "{0} < 0", "NULL"
        if op == "log" and 0 in operand.points:
            yield "{0} = 0", self._number(-math.inf)
        if op == "exp" and outcome.overflows:
            yield f"{{0}} >= {self._number(_first(lambda x: np.exp(x) == math.inf))}", self._inf
        elif op in ("sqrt", "log", "exp") and self._stand_ins([operand]):
            yield f"{{0}} = {self._inf}", self._inf
        if op == "exp" and outcome.underflows:
            # Maths libraries differ on where the last subnormal number rounds to 0.
            yield f"{{0}} < {self._number(-745)}", self._zero


def _first(holds: Callable[[float], object]) -> float:
    """The smallest non-negative number for which a monotone test holds."""

    def as_double(bits: int) -> float:
        return float(np.int64(bits).view(np.float64))

    with np.errstate(all="ignore"):
        found = bisect_left(range(_INFINITY_BITS), True, key=lambda k: bool(holds(as_double(k))))
    return as_double(found)
