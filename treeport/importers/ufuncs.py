"""numpy's elementwise functions as expressions, and a stand-in array that records them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from treeport.ir import Const, Expr
from treeport.ir.expressions import as_expr, call, is_missing, where


class UntraceableError(Exception):
    """The function does something that no expression says. The message names it."""


def _power(base: Expr, exponent: Expr) -> Expr:
    if isinstance(exponent, Const) and math.isfinite(exponent.value):
        shortcuts = {2: base * base, 1: base, 0.5: call("sqrt", base), -1: 1 / base}
        return shortcuts.get(exponent.value) or call("power", base, tables=[[exponent.value]])
    if isinstance(base, Const) and base.value > 0:
        return call("exp", exponent * math.log(base.value))
    raise UntraceableError("a power whose base and exponent both vary")


_SAME_OPS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "div", "negative": "neg",
    "absolute": "abs", "fabs": "abs", "floor": "floor", "ceil": "ceil", "trunc": "trunc",
    "rint": "rint", "sqrt": "sqrt", "exp": "exp", "expm1": "expm1", "log": "log", "log1p": "log1p",
    "sin": "sin", "cos": "cos", "arctan": "atan", "tanh": "tanh", "maximum": "max",
    "minimum": "min", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge",
    "equal": "eq", "not_equal": "ne", "isnan": "is_missing", "expit": "sigmoid", "ndtr": "probit",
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
    "inv_boxcox": lambda y, rate: inverse_box_cox(y, _constant(rate)),
    "inv_boxcox1p": lambda y, rate: inverse_box_cox(y, _constant(rate)) - 1,
}
"""By the ufunc's name, for float64 operands. Some of them are scipy's."""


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
