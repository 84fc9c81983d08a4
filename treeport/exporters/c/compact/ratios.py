"""Compare columns computed from integer inputs, with no floating point.

Such a column is a fraction of two integers, each of which a double holds exactly. Its double then
depends only on the fraction, so every threshold lies between two neighbouring fractions that the
input type allows. Cross-multiplying with the lower one takes the library's branch.
"""

import operator
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from treeport.ir import Call, Const, Expr, Input, Let, Program, Ref
from treeport.ir.input_types import FLOAT_TYPES

Fraction = tuple[int, int]

_LARGEST_TERM = 2**32 - 2
_LARGEST_PRODUCT = 2**63 - 1
_MAX_OPERATIONS = 64
_SIGNS = {"add": "+", "sum": "+", "sub": "-", "mul": "*"}
_OPERATORS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


class NotIntegerError(Exception):
    """Its message completes a sentence that says why integers cannot compute the column."""


class IntegerExpr(NamedTuple):
    """An expression in integers, where `{cast}` stands before each input."""

    text: str
    low: int
    high: int
    operations: int = 0
    has_negative_zero: bool = False
    """Whether it could be -0.0 as a double, which changes the sign of a division by it."""
    inner_bound: int = 0
    """The largest magnitude of any operand on the way to it."""

    @property
    def bound(self) -> int:
        """The largest magnitude that it can have."""
        return max(-self.low, self.high)


_ONE = IntegerExpr("1", 1, 1)


@dataclass(frozen=True)
class Ratio:
    numerator: IntegerExpr
    denominator: IntegerExpr
    scale: Callable[[float], float]
    """A non-decreasing function that the column applies to the quotient."""

    @property
    def largest_number(self) -> int:
        """A bound on every number in computing the fraction and cross-multiplying it."""
        top, bottom = self.numerator, self.denominator
        return max((top.bound + 1) * bottom.bound, top.inner_bound, bottom.inner_bound)

    def limit(self, threshold: float) -> Fraction:
        """The largest possible fraction at or below the threshold, by a Stern-Brocot search."""
        top, bottom = self.numerator.bound, self.denominator.bound

        def moved(start: Fraction, step: Fraction, is_below: bool) -> Fraction:
            def goes_too_far(count: int) -> bool:
                p, q = start[0] + count * step[0], start[1] + count * step[1]
                return abs(p) > top or q > bottom or (self.scale(p / q) <= threshold) != is_below

            end = 1
            while not goes_too_far(end):
                end *= 2
            count = bisect_left(range(end), True, lo=end // 2 + 1, key=goes_too_far) - 1
            return start[0] + count * step[0], start[1] + count * step[1]

        low, high = ((0, 1), (1, 0)) if self.scale(0.0) <= threshold else ((-1, 0), (0, 1))
        while abs(low[0] + high[0]) <= top and low[1] + high[1] <= bottom:
            low = moved(low, high, is_below=True)
            high = moved(high, low, is_below=False)
        return low if low[1] else (-top - 1, 1)


class Ratios:
    """Reads a program's computed columns as ratios."""

    def __init__(self, program: Program, input_type: str) -> None:
        self._features, self._input_type = program.features, input_type
        lets = (step for step in program.steps if isinstance(step, Let))
        self._values: Mapping[Expr, Expr] = {Ref(let.name): let.value for let in lets}

    def of(self, column: Expr) -> Ratio:
        if self._input_type in FLOAT_TYPES:
            raise NotIntegerError(
                "is computed from floating-point inputs. If they are whole numbers, say so with "
                'an input_type such as "int16"'
            )
        node, steps = self._resolved(column), []
        while not self._is_whole(node) and (step := self._increasing_step(node)):
            node = step[0]
            steps.append(step[1])
        if isinstance(node, Call) and node.op == "div":
            numerator, denominator = map(self._whole, node.operands)
        else:
            numerator, denominator = self._whole(node), _ONE
        ratio = Ratio(numerator, denominator, lambda x: reduce(lambda v, f: f(v), steps[::-1], x))
        if denominator.has_negative_zero:
            raise NotIntegerError("divides by a number that could be -0.0")
        if ratio.largest_number > _LARGEST_PRODUCT:
            raise NotIntegerError("needs more than 64 bits. A narrower input_type may do")
        return ratio

    def _resolved(self, node: Expr) -> Expr:
        return self._values.get(node, node)

    def _is_whole(self, node: Expr) -> bool:
        try:
            self._whole(node)
        except NotIntegerError:
            return False
        return True

    def _increasing_step(self, node: Expr) -> tuple[Expr, Callable[[float], float]] | None:
        """If the last operation is monotone increasing, its operand and the operation."""
        if not isinstance(node, Call):
            return None
        operands = [self._resolved(operand) for operand in node.operands]
        if node.op == "round32":
            return operands[0], lambda x: float(np.float32(x))
        if node.op in ("add", "mul") and isinstance(operands[0], Const):
            operands.reverse()
        if node.op not in _OPERATORS or not isinstance(constant := operands[1], Const):
            return None
        if not np.isfinite(constant.value) or (node.op in ("mul", "div") and constant.value <= 0):
            return None
        return operands[0], lambda x: _OPERATORS[node.op](x, constant.value)

    def _whole(self, node: Expr, depth: int = 0) -> IntegerExpr:
        node = self._resolved(node)
        if isinstance(node, Input) and not self._features[node.index].is_named:
            bounds = np.iinfo(self._input_type)
            whole = IntegerExpr(f"{{cast}}row[{node.index}]", int(bounds.min), int(bounds.max))
        elif isinstance(node, Const) and float(node.value).is_integer():
            number = int(node.value)
            whole = IntegerExpr(f"({number})" if number < 0 else str(number), number, number)
            whole = whole._replace(has_negative_zero=repr(node.value) == "-0.0")
        elif isinstance(node, Call) and node.op in (*_SIGNS, "neg") and depth < _MAX_OPERATIONS:
            operands = (self._whole(operand, depth + 1) for operand in node.operands)
            if node.op == "neg":
                whole = _combined("mul", IntegerExpr("(-1)", -1, -1), next(operands))
            else:
                whole = reduce(lambda a, b: _combined(node.op, a, b), operands)
        else:
            raise NotIntegerError(
                f"is not a whole number or a ratio of two: it uses {_named(node)}"
            )
        return _checked(whole)


def _combined(op: str, a: IntegerExpr, b: IntegerExpr) -> IntegerExpr:
    apply = _OPERATORS.get(op, operator.add)
    ends = [apply(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    has_negative_zero = a.has_negative_zero and (op == "sub" or b.has_negative_zero)
    if op == "mul":
        has_negative_zero = any(
            x.has_negative_zero or (x.low <= 0 <= x.high and y.low < 0) for x, y in ((a, b), (b, a))
        )
    text, operations = f"({a.text} {_SIGNS[op]} {b.text})", a.operations + b.operations + 1
    inner = max(a.bound, a.inner_bound, b.bound, b.inner_bound)
    return _checked(IntegerExpr(text, min(ends), max(ends), operations, has_negative_zero, inner))


def _checked(whole: IntegerExpr) -> IntegerExpr:
    if whole.operations > _MAX_OPERATIONS:
        raise NotIntegerError(f"takes more than {_MAX_OPERATIONS} operations")
    if whole.bound > _LARGEST_TERM:
        raise NotIntegerError("has a term beyond 32 bits. A narrower input_type may do")
    return whole


def _named(node: Expr) -> str:
    if isinstance(node, Call):
        return f"the operation {node.op}"
    if isinstance(node, Const):
        return f"the constant {node.value!r}"
    return "a category" if isinstance(node, Input) else "another model's score"
