"""numpy's elementwise functions as expressions, and a stand-in array that records them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from treeport.ir import Const, Expr
from treeport.ir.expressions import as_expr, call, equal, is_missing, where


class UntraceableError(Exception):
    """The function does something that no expression can represent. The message names it."""


def _power(base: Expr, exponent: Expr) -> Expr:
    if isinstance(exponent, Const) and math.isfinite(exponent.value):
        shortcuts: dict[float, Expr] = {
            2: base * base,
            1: base,
            0.5: call("sqrt", base),
            -1: 1 / base,
        }
        shortcuts |= {0: Const(1.0), 3: base * base * base, 4: (base * base) * (base * base)}
        return shortcuts.get(exponent.value) or call("power", base, tables=[[exponent.value]])
    is_whole = equal(exponent, call("floor", exponent))
    is_odd = is_whole & call("ne", exponent / 2, call("floor", exponent / 2))
    size = call("exp", exponent * call("log", abs(base)))
    if isinstance(base, Const) and base.value > 0 and base.value != 1:
        return size
    size = where(equal(exponent, 0) | equal(abs(base), 1) & is_whole | equal(base, 1), 1, size)
    has_no_root = (base < 0) & (base > -math.inf) & ~is_whole
    return where(has_no_root, math.nan, where(is_odd & ((base < 0) | (1 / base < 0)), -size, size))


def _with_sign_of(x: Expr, size: Expr) -> Expr:
    return where((x < 0) | (1 / x < 0), -size, size)


def _arctan2(y: Expr, x: Expr) -> Expr:
    slope = where(equal(y, 0) & ~is_missing(x), 0, where(equal(abs(y), abs(x)), 1, abs(y / x)))
    angle = call("atan", slope)
    return _with_sign_of(y, where((x < 0) | (1 / x < 0), math.pi - angle, angle))


def _arcsinh(x: Expr) -> Expr:
    size = abs(x)
    small = call("log1p", size + size * size / (1 + call("sqrt", 1 + size * size)))
    return _with_sign_of(x, where(size > 1e9, call("log", size) + math.log(2), small))


def _hypot(a: Expr, b: Expr) -> Expr:
    large, small = call("max", abs(a), abs(b)), call("min", abs(a), abs(b))
    size = large * call("sqrt", 1 + (small / large) * (small / large))
    is_infinite = equal(abs(a), math.inf) | equal(abs(b), math.inf)
    return where(is_infinite, math.inf, where(equal(large, 0), 0, size))


def _ignoring_nan(op: str) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: where(is_missing(a), b, where(is_missing(b), a, call(op, a, b)))


def box_cox(logarithm: Expr, rate: float) -> Expr:
    """The Box-Cox transform of a number, given its logarithm."""
    return call("expm1", rate * logarithm) / rate if abs(rate) > 1e-19 else logarithm


_SAME_OPS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg",
    "absolute": "abs", "fabs": "abs", "floor": "floor", "ceil": "ceil", "trunc": "trunc",
    "rint": "rint", "sqrt": "sqrt", "exp": "exp", "expm1": "expm1", "log": "log", "log1p": "log1p",
    "sin": "sin", "cos": "cos", "arctan": "atan", "tanh": "tanh", "maximum": "max",
    "minimum": "min", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge",
    "equal": "eq", "not_equal": "ne", "isnan": "is_missing", "expit": "sigmoid", "ndtr": "probit",
    "floor_divide": "floor_div", "remainder": "mod",
}  # fmt: skip

UFUNCS: dict[str, Callable[..., Expr]] = {
    **{name: partial(call, op) for name, op in _SAME_OPS.items()},
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "power": _power,
    "exp2": lambda x: _power(Const(2.0), x),
    "exp10": lambda x: _power(Const(10.0), x),
    "log2": lambda x: call("log", x) / math.log(2),
    "log10": lambda x: call("log", x) / math.log(10),
    "logit": lambda p: call("log", p / (1 - p)),
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, where(is_missing(x), x, 0))),
    "sinh": lambda x: (call("expm1", x) - call("expm1", -x)) / 2,
    "cosh": lambda x: (call("exp", x) + call("exp", -x)) / 2,
    "float_power": _power,
    "fmax": _ignoring_nan("max"),
    "fmin": _ignoring_nan("min"),
    "isinf": lambda x: equal(abs(x), math.inf),
    "isfinite": lambda x: abs(x) < math.inf,
    "copysign": lambda size, x: _with_sign_of(x, abs(size)),
    "heaviside": lambda x, middle: where(
        x > 0, 1, where(x < 0, 0, where(is_missing(x), x, middle))
    ),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / math.pi)),
    "tan": lambda x: call("sin", x) / call("cos", x),
    "arcsin": lambda x: call("atan", x / call("sqrt", (1 - x) * (1 + x))),
    "arccos": lambda x: 2 * call("atan", call("sqrt", (1 - x) / (1 + x))),
    "arctan2": _arctan2,
    "arcsinh": _arcsinh,
    "arctanh": lambda x: (call("log1p", x) - call("log1p", -x)) / 2,
    "cbrt": lambda x: _with_sign_of(x, call("power", abs(x), tables=[[1 / 3]])),
    "hypot": _hypot,
    "logaddexp": lambda a, b: call("max", a, b) + call("softplus", -abs(a - b)),
    "boxcox": lambda x, rate: box_cox(call("log", x), _constant(rate)),
    "boxcox1p": lambda x, rate: box_cox(call("log1p", x), _constant(rate)),
    "inv_boxcox": lambda y, rate: inverse_box_cox(y, _constant(rate)),
    "inv_boxcox1p": lambda y, rate: inverse_box_cox(y, _constant(rate)) - 1,
}
"""By the ufunc's name, for float64 operands. Some of them are scipy's."""

_AROUND_ZERO = (-5e-324, 0.0)
_AROUND_MINUS_ONE = (math.nextafter(-1, -2), -1.0)

EDGES: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("log", "log2", "log10", "sqrt", "square", "absolute", "fabs"), _AROUND_ZERO),
    **dict.fromkeys(("power", "float_power", "cosh", "boxcox"), _AROUND_ZERO),
    **dict.fromkeys(("log1p", "boxcox1p"), _AROUND_MINUS_ONE),
    **dict.fromkeys(("arcsin", "arccos", "arctanh"), (*_AROUND_MINUS_ONE, 1.0)),
    "logit": (*_AROUND_ZERO, 1.0),
    **dict.fromkeys(("exp", "exp2", "exp10", "expm1", "cbrt", "sinh", "arcsinh"), ()),
    **dict.fromkeys(("arctan", "tanh", "expit", "ndtr", "radians", "deg2rad"), ()),
    **dict.fromkeys(
        ("floor", "ceil", "rint", "trunc", "sign", "negative", "positive", "isnan"), ()
    ),
    # These take a constant too.
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "maximum", "minimum"), ()),
    **dict.fromkeys(("fmax", "fmin", "greater", "greater_equal", "less", "less_equal"), ()),
}
"""For each piecewise monotone ufunc: its turning points and the ends of its domain."""


def inverse_box_cox(y: Expr, rate: float) -> Expr:
    return call("exp", call("log1p", rate * y) / rate if rate else y)


def _constant(value: Expr) -> float:
    if not isinstance(value, Const):
        raise UntraceableError("a parameter that varies")
    return value.value


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for an array of float64, and keeps the expression of each element."""

    def __init__(self, value: Expr) -> None:
        self.value = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        # An operator such as `+=` names the symbol as `out`, and then keeps the result.
        if method != "__call__" or ufunc.__name__ not in UFUNCS or set(keywords) - {"out"}:
            raise UntraceableError(ufunc.__name__)
        return Symbol(UFUNCS[ufunc.__name__](*map(_operand, inputs)))

    def __array_function__(self, function: Any, _: Any, args: Any, keywords: Any) -> Any:
        if function is np.clip:
            return (
                self.clip(*args[1:], *keywords.values()) if len(keywords) != 1 else NotImplemented
            )
        if function is np.where:
            return Symbol(where(*map(_operand, args)))
        if function in (np.round, np.around):
            return self.round(*args[1:], **keywords)
        raise UntraceableError(function.__name__)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise UntraceableError("a conversion to an array")

    def __bool__(self) -> bool:
        raise UntraceableError("an `if` on the values")

    def clip(self, min: Any = None, max: Any = None) -> Any:
        raised = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def round(self, decimals: int = 0) -> Any:
        scale = 10.0 ** abs(decimals)
        return np.rint(self * scale) / scale if decimals >= 0 else np.rint(self / scale) * scale


def _operand(given: Any) -> Expr:
    if isinstance(given, Symbol):
        return given.value
    if np.size(given) != 1:
        raise UntraceableError("an array of constants")
    return as_expr(float(np.ravel(given)[0]))
