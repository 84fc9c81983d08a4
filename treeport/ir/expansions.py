"""Expansions of ops into simpler ones, for targets that lack them. Short ones are in `ops.py`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from treeport.ir import floats
from treeport.ir.expressions import (
    Const,
    Constants,
    Expr,
    Operand,
    as_expr,
    call,
    equal,
    is_missing,
    item,
    total,
    where,
)

# From here up, every double is a whole number.
_FIRST_WITHOUT_FRACTION = 2.0**52
_MAX_EXACT = 2.0**50
"""Below this, a dividend and its quotient leave room for an exact remainder."""


def in_pairs(values: Sequence[Expr], join: Callable[[Expr, Expr], Expr]) -> Expr:
    """The values joined as a balanced tree, for an operation whose order does not matter."""
    level = list(values)
    while len(level) > 1:
        pairs = (level[k : k + 2] for k in range(0, len(level), 2))
        level = [join(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def by_interval(x: Expr, edges: Sequence[float], values: Sequence[Operand]) -> Expr:
    """`values[k]` for the first k at which `x <= edges[k]`, or else the last, by binary search."""
    if len(values) == 1:
        return as_expr(values[0])
    half = len(values) // 2
    below = by_interval(x, edges[: half - 1], values[:half])
    return where(x <= edges[half - 1], below, by_interval(x, edges[half:], values[half:]))


def pick(operands: Sequence[Expr]) -> Expr:
    index, *values = operands
    is_valid = (index >= 0) & (index < len(values)) & equal(index, call("floor", index))
    return where(is_valid, by_interval(index, range(len(values) - 1), values), math.nan)


def argmax(values: Sequence[Expr]) -> Expr:
    if len(values) <= 2:
        return where(values[-1] > values[0], 1, 0)
    highest, position = call("max", *values), as_expr(0)
    for k in reversed(range(len(values))):
        position = where(equal(values[k], highest), k, position)
    return position


def find(x: Expr, values: Constants) -> Expr:
    order = sorted(range(len(values)), key=values.__getitem__)
    matches = [where(equal(x, values[k]), k, -1) for k in order]
    return where(is_missing(x), math.nan, by_interval(x, sorted(values)[:-1], matches))


def interpolate(x: Expr, knots: Constants, heights: Constants) -> Expr:
    """With the same operations as `np.interp`, so that the bits agree."""
    inside = call("min", call("max", x, knots[0]), knots[-1]).hinted("clipped")
    if len(knots) == 1:
        return where(is_missing(x), math.nan, heights[0])
    slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)
    piece = call("bucket", inside, tables=[floats.previous64(knots[1:])])
    return item(piece, slopes) * (inside - item(piece, knots)) + item(piece, heights)


def ranks(values: Sequence[Expr]) -> list[Expr]:
    """Where each value comes in ascending order. Equal values keep their order."""
    return [
        total(
            [
                call("number", other <= value if j < k else other < value)
                for j, other in enumerate(values)
                if j != k
            ]
            or [0]
        )
        for k, value in enumerate(values)
    ]


def at_rank(rank: Operand, value_ranks: Sequence[Expr], values: Sequence[Operand]) -> Expr:
    pairs = zip(value_ranks, values, strict=True)
    return total(where(equal(own, rank), value, 0) for own, value in pairs)


def weighted_median(values: Sequence[Expr], weights: Constants) -> Expr:
    value_ranks = ranks(values)
    ordered = [at_rank(rank, value_ranks, weights) for rank in range(len(values))]
    # The weights are added in the order of their values, which decides how the sums round.
    running = [total(ordered[: rank + 1]) for rank in range(len(values))]
    below_half = total(call("number", weight < running[-1] / 2) for weight in running)
    return where(
        is_missing(call("max", *values)), math.nan, at_rank(below_half, value_ranks, values)
    )


def rint(x: Expr) -> Expr:
    """Adding 2**52 leaves no room for a fraction, so the addition rounds half to even."""
    size = abs(x) + _FIRST_WITHOUT_FRACTION - _FIRST_WITHOUT_FRACTION
    has_fraction = (abs(x) < _FIRST_WITHOUT_FRACTION) & call("ne", x, 0)
    return where(has_fraction, where(x < 0, -size, size), x)


def round32(x: Expr) -> Expr:
    """Veltkamp's splitting keeps the top 24 bits. Subnormal float32s have a fixed spacing."""
    spread = x * (2.0**29 + 1)
    spacer = 1.5 * 2.0**-97
    tiny = where(abs(x) <= 2.0**-150, x * 0, x + spacer - spacer)
    finite = where(abs(x) < 2.0**-126, tiny, spread - (spread - x))
    overflows = abs(x) > float(floats.widen(floats.FLOAT32_MAX))
    return where(overflows, where(x > 0, math.inf, -math.inf), finite)


def product_error(a: Expr, b: Expr) -> Expr:
    """The rounding error of `a * b`, by Dekker's splitting of each factor into two halves."""
    a_high, b_high = ((spread := x * (2.0**27 + 1)) - (spread - x) for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def can_divide_exactly(a: Any, b: Any) -> Any:
    """Whether `divided` is exact for these operands, which may be expressions or arrays."""
    is_moderate = (abs(a) < _MAX_EXACT) & (abs(a / b) < _MAX_EXACT) & (abs(b) > 1e-270)
    return (abs(a) < abs(b)) | is_moderate


def divided(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Python's `divmod`. The rounded quotient can be one too high, which the remainder shows."""
    if isinstance(b, Const) and 1 <= b.value < _MAX_EXACT and b.value % 1 == 0:
        # Such a quotient never rounds up to a whole number, unless it underflows to zero.
        whole = where((a < 0) & (a > -1), -1, call("floor", a / b))
        whole = where(abs(a) < _MAX_EXACT, whole, math.nan).hinted("quotient")
        return whole, a - whole * b
    quotient = where(abs(a) < abs(b), 0, call("floor", a / b)).hinted("quotient")
    rest = where(abs(a) < abs(b), a, a - quotient * b - product_error(quotient, b)).hinted(
        "remainder"
    )
    is_over = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))
    is_exact = can_divide_exactly(a, b)
    return (
        where(
            is_exact, where(is_over, quotient - 1, quotient), where(equal(b, 0), a / b, math.nan)
        ),
        where(is_exact, where(is_over, rest + b, rest), math.nan),
    )


def log1p(x: Expr) -> Expr:
    """The correction factor cancels the rounding error of `1 + x`."""
    rounded = 1 + x
    corrected = call("log", rounded) * (x / (rounded - 1))
    return where(equal(rounded, 1) | equal(x, math.inf), x, corrected)


def expm1(x: Expr) -> Expr:
    """Near 0, the correction factor cancels the rounding error of `exp`."""
    power = call("exp", x)
    corrected = where(equal(power, 1), x, (power - 1) * (x / call("log", power)))
    return where(abs(x) < 0.5, corrected, power - 1)


def tanh(x: Expr) -> Expr:
    shrunk = call("expm1", -2 * abs(x))
    size = -shrunk / (shrunk + 2)
    return where(x < 0, -size, size)


def power(x: Expr, exponents: Constants) -> Expr:
    [exponent] = exponents
    if exponent == 0:
        return as_expr(1)
    size = call("exp", exponent * call("log", abs(x)))
    if not exponent.is_integer():
        return where((x < 0) & (x > -math.inf), math.nan, size)
    return where(1 / x < 0, -size, where(x < 0, -size, size)) if exponent % 2 else size


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """By Horner's rule, with the highest power first."""
    value = as_expr(coefficients[0])
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


def atan(x: Expr) -> Expr:
    """The angle is halved twice, after which twelve terms of the series are enough."""
    small = where(abs(x) > 1, 1 / x, x)
    for _ in range(2):
        small = small / (1 + call("sqrt", 1 + small * small))
    series = [(-1) ** k / (2 * k + 1) for k in reversed(range(12))]
    angle = 4 * small * polynomial(small * small, series)
    return where(abs(x) > 1, where(x > 0, math.pi / 2, -math.pi / 2) - angle, angle)


# Approximation 5666 of Hart's "Computer Approximations" (1968), scaled for the normal tail.
_TAIL_NUMERATOR = (
    3.52624965998911e-02, 0.700383064443688, 6.37396220353165, 33.912866078383,
    112.079291497871, 221.213596169931, 220.206867912376,
)  # fmt: skip
_TAIL_DENOMINATOR = (
    8.83883476483184e-02, 1.75566716318264, 16.064177579207, 86.7807322029461,
    296.564248779674, 637.333633378831, 793.826512519948, 440.413735824752,
)  # fmt: skip


def normal_cdf(z: Expr) -> Expr:
    size = call("min", abs(z), 40)
    ratio = polynomial(size, _TAIL_NUMERATOR) / polynomial(size, _TAIL_DENOMINATOR)
    tail = call("exp", size * size / -2) * ratio
    return where(z > 0, 1 - tail, tail)
