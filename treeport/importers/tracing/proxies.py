"""The base classes of the objects that traced code gets in place of real ones."""

import operator
import sys
import sysconfig
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from treeport.importers.tracing.columns import Columns, nested
from treeport.importers.tracing.symbolic.refusals import Refusal

# These packages' functions are called as they are. Any others are traced, like the user's own.
_LIBRARIES = {
    *sys.stdlib_module_names,
    *("numpy", "pandas", "scipy", "sklearn", "polars", "pyarrow", "treeport", "joblib"),
    *("lightgbm", "xgboost", "catboost", "category_encoders", "optbinning", "skrub", "narwhals"),
} - {"__main__"}
_STANDARD_FOLDER = sysconfig.get_path("stdlib")


def is_library(owner: Any) -> bool:
    """Whether a function or class belongs to one of `_LIBRARIES`."""
    module = (
        owner.__globals__.get("__name__") if isinstance(owner, FunctionType) else owner.__module__
    )
    package = str(module).partition(".")[0]
    if package in sys.stdlib_module_names:  # A user's own module may have such a name.
        return str(getattr(sys.modules.get(package), "__file__", _STANDARD_FOLDER)).startswith(
            _STANDARD_FOLDER
        )
    return package in _LIBRARIES


class Proxy:
    """Wraps a real object, which is what code outside the trace receives."""

    _real: Any


def real_of(item: Any) -> Any:
    def unwrapped(part: Any) -> Any:
        if isinstance(part, Columns):
            return part.real
        return part._real if isinstance(part, Proxy) else part

    return nested(item, unwrapped)


ARITHMETIC_OPERATORS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide,
    "floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "and": np.bitwise_and,
    "or": np.bitwise_or, "xor": np.bitwise_xor, "matmul": np.matmul,
}  # fmt: skip
_OTHER_OPERATORS = {
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal,
    "ne": np.not_equal, "neg": np.negative, "pos": np.positive, "abs": np.absolute,
    "invert": np.invert,
}  # fmt: skip
UFUNC_OF_OPERATOR = ARITHMETIC_OPERATORS | _OTHER_OPERATORS


class Operators(Proxy):
    """Sends Python's operators and numpy's ufuncs to `_operate`."""

    # pandas and numpy then leave `real + stand_in` to the stand-in.
    __pandas_priority__ = 10_000
    __array_priority__ = 10_000

    def _operate(self, ufunc: np.ufunc, function: Callable[..., Any], *operands: Any) -> Any:
        raise NotImplementedError


def _define_operator(name: str, ufunc: np.ufunc) -> None:
    function = getattr(operator, f"__{name}__")
    setattr(Operators, f"__{name}__", lambda *xs: xs[0]._operate(ufunc, function, *xs))
    if name in ARITHMETIC_OPERATORS:
        setattr(Operators, f"__r{name}__", lambda a, b: a._operate(ufunc, function, b, a))


for _name, _ufunc in UFUNC_OF_OPERATOR.items():
    _define_operator(_name, _ufunc)


class Summary(Operators):
    """A value that was computed over the batch, and why no column may depend on it."""

    def __init__(self, real: Any, refusal: Refusal) -> None:
        self._real, self._refusal = real, refusal
