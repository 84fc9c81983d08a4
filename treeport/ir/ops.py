"""The table of operations. What numpy computes for each is its definition, on every target."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir import calendar, expansions, floats
from treeport.ir.expressions import (
    Call,
    Const,
    Constants,
    Expr,
    call,
    equal,
    fold,
    is_missing,
    total,
    where,
)

# Maths libraries differ by a few units in the last place. This allows for sixteen.
_LAST_BITS = 2.0**-48


@dataclass(frozen=True)
class Op:
    """One operation. Its functions take the operands (as a list if variadic), then the tables."""

    name: str
    operands: str
    """A letter for each: "n" for a number and "b" for a boolean. "*" is one number or more."""
    evaluate: Callable[..., Any]
    expand: Callable[..., Expr] | None = None
    """The same value from simpler operations. Every target must spell those that have none."""
    error: Callable[..., Any] | None = None
    """A bound on the error across machines, from the result and the arguments. None if exact."""
    gives_boolean: bool = False
    table_count: int = 0
    accepts: Callable[..., Any] = lambda *_: True
    """Validates the tables. Its first argument is the number of operands."""

    @property
    def is_exact(self) -> bool:
        return self.error is None

    def arguments(self, operands: Sequence[Any], tables: Sequence[Constants]) -> tuple[Any, ...]:
        return (list(operands), *tables) if self.operands == "*" else (*operands, *tables)


def _last_bits(result: Floats, *_: Any) -> Floats:
    return _LAST_BITS * np.abs(result)


def _test(name: str, operands: str, *functions: Any) -> Op:
    return Op(name, operands, *functions, gives_boolean=True)  # type: ignore[misc]


def _function(name: str, evaluate: Any, expand: Any = None, error: Any = _last_bits) -> Op:
    """A function of one number, whose last bits depend on the machine's maths library."""
    return Op(name, "n", evaluate, expand, error)


def _is_position(index: Floats, count: int) -> Array:
    return np.asarray((index >= 0) & (index < count) & (index == np.floor(index)))


def _item(index: Floats, table: Constants) -> Floats:
    positions = np.where(_is_position(index, len(table)), index, len(table)).astype(np.intp)
    return np.asarray(np.array([*table, math.nan])[positions])


def _pick(operands: list[Floats]) -> Floats:
    index, *values = np.broadcast_arrays(*operands)
    positions = np.where(_is_position(index, len(values)), index, len(values)).astype(np.intp)
    choices = np.stack([*values, np.full(index.shape, math.nan)])
    return np.asarray(np.take_along_axis(choices, positions[None], axis=0)[0])


def _argmax(values: list[Floats]) -> Floats:
    matrix = np.stack(np.broadcast_arrays(*values))
    return np.where(np.isnan(matrix).any(axis=0), 0.0, matrix.argmax(axis=0))


def _find(x: Floats, values: Constants) -> Floats:
    order = np.argsort(values)
    nearest = order[np.minimum(np.searchsorted(values, x, sorter=order), len(values) - 1)]
    return np.where(np.isnan(x), math.nan, np.where(np.array(values)[nearest] == x, nearest, -1))


def _weighted_median(values: list[Floats], weights: Constants) -> Floats:
    matrix = np.stack(np.broadcast_arrays(*values))
    order = np.argsort(matrix, axis=0, kind="stable")
    running = np.cumsum(np.array(weights)[order], axis=0)
    rank = (running >= running[-1:] / 2).argmax(axis=0, keepdims=True)
    median = np.take_along_axis(matrix, np.take_along_axis(order, rank, axis=0), axis=0)[0]
    return np.where(np.isnan(matrix).any(axis=0), math.nan, median)


def _floor_div(a: Floats, b: Floats) -> Floats:
    return np.where(expansions.can_divide_exactly(a, b) | (b == 0), a // b, math.nan)


def _mod(a: Floats, b: Floats) -> Floats:
    return np.where(expansions.can_divide_exactly(a, b), a % b, math.nan)


def _products(values: list[Any], weights: Constants) -> list[Any]:
    return [weight * value for value, weight in zip(values, weights, strict=True)]


def _add_in_order(values: list[Any]) -> Any:
    return reduce(operator.add, values)


def _extreme(name: str, function: Any, beats: Callable[[Expr, Expr], Expr]) -> Op:
    def either(a: Expr, b: Expr) -> Expr:
        return where(beats(a, b) | is_missing(a), a, b)

    return Op(
        name, "*", lambda xs: reduce(function, xs), lambda xs: expansions.in_pairs(xs, either)
    )


def _ascends(table: Constants) -> bool:
    return bool((np.diff(table) > 0).all() and not np.isnan(table).any())


def _normal_cdf(z: Floats) -> Floats:
    return np.asarray(np.vectorize(math.erfc, otypes=[float])(z / -math.sqrt(2)) / 2)


_PRIMITIVES = (
    Op("add", "nn", np.add),
    Op("sub", "nn", np.subtract),
    Op("mul", "nn", np.multiply),
    Op("div", "nn", np.divide),
    Op("abs", "n", np.abs),
    Op("floor", "n", np.floor),
    Op("sqrt", "n", np.sqrt),
    _function("exp", np.exp),
    _function("log", np.log),
    _function("sin", np.sin),
    # A comparison with a missing value is false.
    _test("lt", "nn", np.less),
    _test("le", "nn", np.less_equal),
    _test("eq", "nn", np.equal),
    _test("and", "bb", np.logical_and),
    _test("not", "b", np.logical_not),
    _test("is_missing", "n", np.isnan),
    Op("where", "bnn", np.where),
    # The table's entry at a position, or missing if the operand is not a position in it.
    Op("item", "n", _item, table_count=1),
)

_ARITHMETIC = (
    Op("neg", "n", np.negative, lambda x: -1 * x),
    _test("gt", "nn", np.greater, lambda a, b: b < a),
    _test("ge", "nn", np.greater_equal, lambda a, b: b <= a),
    _test("ne", "nn", np.not_equal, lambda a, b: ~equal(a, b)),
    _test("or", "bb", np.logical_or, lambda a, b: ~(~a & ~b)),
    Op("number", "b", lambda x: np.where(x, 1.0, 0.0), lambda x: where(x, 1, 0)),
    Op("ceil", "n", np.ceil, lambda x: -call("floor", -x)),
    Op("trunc", "n", np.trunc, lambda x: where(x < 0, call("ceil", x), call("floor", x))),
    Op("rint", "n", np.rint, expansions.rint),
    Op("round32", "n", floats.round32, expansions.round32),
    # As in Python, but missing if the dividend or the quotient passes 2**50.
    Op("floor_div", "nn", _floor_div, lambda a, b: expansions.divided(a, b)[0]),
    Op("mod", "nn", _mod, lambda a, b: expansions.divided(a, b)[1]),
    _function("log1p", np.log1p, expansions.log1p),
    _function("expm1", np.expm1, expansions.expm1),
    _function("tanh", np.tanh, expansions.tanh),
    _function(
        "cos",
        np.cos,
        lambda x: 1 - 2 * (half := call("sin", x / 2)) * half,
        error=lambda *_: _LAST_BITS,
    ),
    _function("atan", np.arctan, expansions.atan),
    Op(
        "power",
        "n",
        lambda x, exponents: np.power(x, np.full(np.shape(x), exponents[0])),
        expansions.power,
        # The expansion's exp multiplies the error of its logarithm.
        error=lambda result, *_: _last_bits(result) * (1 + np.abs(np.log(np.abs(result)))),
        table_count=1,
        accepts=lambda _, exponents: len(exponents) == 1 and math.isfinite(exponents[0]),
    ),
    # The identity. It records the source's own relative and absolute error, such as that of
    # float32.
    Op(
        "approximately",
        "n",
        lambda x, _: x,
        lambda x, _: x,
        error=lambda result, _, errors: errors[0] * np.abs(result) + errors[1],
        table_count=1,
        accepts=lambda _, errors: len(errors) == 2 and all(0 <= e <= 1e-3 for e in errors),
    ),
)

_OVER_LISTS = (
    Op("sum", "*", _add_in_order, _add_in_order),
    # A matrix product. Sources add its terms in an order that depends on the machine.
    Op(
        "dot",
        "*",
        lambda xs, weights: _add_in_order(_products(xs, weights)),
        lambda xs, weights: total(_products(xs, weights)),
        error=lambda _, xs, weights: _LAST_BITS * sum(map(np.abs, _products(xs, weights))),
        table_count=1,
        accepts=lambda count, weights: count == len(weights),
    ),
    # These two are missing if any operand is.
    _extreme("max", np.maximum, operator.gt),
    _extreme("min", np.minimum, operator.lt),
    # The position of the first highest operand, or 0 if any is missing.
    Op("argmax", "*", _argmax, expansions.argmax),
    # As `item`, but the first operand chooses among the others.
    Op("pick", "*", _pick, expansions.pick, accepts=lambda count: count > 1),
    # The smallest operand at which the running weight reaches half of the whole.
    Op(
        "weighted_median",
        "*",
        _weighted_median,
        expansions.weighted_median,
        table_count=1,
        accepts=lambda count, weights: (
            count == len(weights) and all(0 <= weight < math.inf for weight in weights)
        ),
    ),
)

_OVER_TABLES = (
    # The position of the operand in the table, or -1.
    Op(
        "find",
        "n",
        _find,
        expansions.find,
        table_count=1,
        accepts=lambda _, values: _ascends(tuple(sorted(values))),
    ),
    # How many edges are below the operand.
    Op(
        "bucket",
        "n",
        lambda x, edges: np.where(np.isnan(x), math.nan, np.searchsorted(edges, x)),
        lambda x, edges: where(
            is_missing(x), math.nan, expansions.by_interval(x, edges, range(len(edges) + 1))
        ),
        table_count=1,
        accepts=lambda _, edges: _ascends(edges),
    ),
    # Piecewise linear interpolation, constant beyond the ends.
    Op(
        "interpolate",
        "n",
        lambda x, knots, heights: np.where(np.isnan(x), math.nan, np.interp(x, knots, heights)),
        expansions.interpolate,
        table_count=2,
        accepts=lambda _, knots, heights: (
            len(knots) == len(heights) and _ascends(knots) and np.isfinite([knots, heights]).all()
        ),
    ),
)

# Inverse link functions, which turn a raw score into an output.
_LINKS = (
    _function("sigmoid", lambda z: 1 / (1 + np.exp(-z)), lambda z: 1 / (1 + call("exp", -z))),
    _function(
        "softplus",
        lambda z: np.logaddexp(0, z),
        lambda z: call("max", z, 0) + call("log1p", call("exp", -abs(z))),
    ),
    Op("signed_square", "n", lambda z: z * np.abs(z), lambda z: z * abs(z)),
    Op("step", "n", lambda z: np.where(z > 0, 1.0, 0.0), lambda z: call("number", z > 0)),
    _function("probit", _normal_cdf, expansions.normal_cdf, error=lambda *_: _LAST_BITS),
)

_DATES = (
    *(Op(name, "n", *functions) for name, functions in calendar.PARTS.items()),
    # Seconds, to the nearest microsecond. It undoes the rounding in a sum or difference of times.
    Op(
        "whole_microseconds",
        "n",
        lambda x: np.rint(x * 1e6) / 1e6,
        lambda x: call("rint", x * 1e6) / 1e6,
    ),
)

OPS = {
    op.name: op for op in _PRIMITIVES + _ARITHMETIC + _OVER_LISTS + _OVER_TABLES + _LINKS + _DATES
}


def apply(node: Call, operands: Sequence[Array]) -> Array:
    """The call's value, given those of its operands."""
    op = OPS[node.op]
    with np.errstate(all="ignore"):
        return np.asarray(op.evaluate(*op.arguments(operands, node.tables)))


def error_of(node: Call, operands: Sequence[Array], result: Array) -> Floats:
    """How far the source's or an engine's value may be from `result`. 0 if that is not finite."""
    op = OPS[node.op]
    with np.errstate(all="ignore"):
        error = op.error(result, *op.arguments(operands, node.tables)) if op.error else 0.0
    return np.where(np.isfinite(error) & np.isfinite(result), error, 0.0)


def evaluate(
    roots: Sequence[Expr],
    read: Callable[[Expr], Any],
    apply: Callable[[Call, Sequence[Array]], Array] = apply,
) -> list[Array]:
    """Evaluate each root. `read` supplies each `Input` and `Ref`. A constant gives a 0-d array."""

    def visit(node: Expr, operands: list[Array]) -> Array:
        if isinstance(node, Call):
            return apply(node, operands)
        return np.asarray(node.value if isinstance(node, Const) else read(node))

    return fold(roots, visit)
