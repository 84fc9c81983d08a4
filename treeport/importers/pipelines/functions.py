"""Find what a FunctionTransformer's function does, by calling it on a proxy object.

The proxy allows only elementwise operations that are monotone between known edges.
"""

import io
import math
import operator
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from treeport.arrays import Array
from treeport.importers.ufuncs import EDGES

# For these exponents an older numpy can round x**p and np.power(x, p) differently.
_AMBIGUOUS_EXPONENTS = (0.5, 1, 2) if np.lib.NumpyVersion(np.__version__) < "2.3.0" else ()

_MAY_HAVE_POLES = ("divide", "power", "float_power", "boxcox", "boxcox1p")
_COMPARISONS = ("greater", "greater_equal", "less", "less_equal")


class Operation(NamedTuple):
    name: str
    apply: Callable[[Array], Array]
    edges: tuple[float, ...] = ()
    is_ambiguous_on_frames: bool = False
    """pandas turns np.power into the operator, and Polars does not."""

    @property
    def is_comparison(self) -> bool:
        return self.name in _COMPARISONS

    @property
    def keeps_frame(self) -> bool:
        """If False, it first converts a frame's columns into one array of a single type."""
        return self.name != "nan_to_num"


def operations_of(transformer: Any) -> tuple[Operation, ...] | None:
    """The function's operations, or None if it does something that the proxy forbids."""
    result = _called_on(_Proxy(), transformer)
    return result.operations if isinstance(result, _Proxy) else None


def may_treat_frames_apart(transformer: Any) -> bool:
    """Whether the function inspects its input, and so may treat the proxy unlike a frame."""
    if getattr(transformer, "func", None) is None or not hasattr(transformer, "feature_names_in_"):
        return False
    _called_on(proxy := _Proxy(), transformer)
    return bool(proxy.questions)


def _called_on(proxy: "_Proxy", transformer: Any) -> Any:
    try:
        with redirect_stdout(io.StringIO()):  # Standard output may be the export's.
            return transformer.func(proxy, **transformer.kw_args or {})
    except Exception:  # The function is the user's, and may fail on the stand-in in any way.
        return None


@dataclass(frozen=True, eq=False)
class _Proxy(NDArrayOperatorsMixin):
    operations: tuple[Operation, ...] = ()
    questions: list[str] = field(default_factory=list)
    """The attributes that `hasattr` and `isinstance` have asked this proxy or a later one for."""

    def _then(self, *operation: Any) -> "_Proxy":
        return _Proxy((*self.operations, Operation(*operation)), self.questions)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        self.questions.append("__class__")
        return _Proxy

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_"):
            self.questions.append(name)
        raise AttributeError(name)

    def __pow__(self, exponent: Any) -> Any:
        return self._compute("power", operator.pow, self, exponent)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        return self._compute(ufunc.__name__, ufunc, *inputs)

    def _compute(self, name: str, function: Callable[..., Array], *inputs: Any) -> Any:
        constants = [value for value in inputs if value is not self]
        # A negative power and a division by the data have a pole, where the two zeros differ.
        has_pole = name in _MAY_HAVE_POLES and (inputs[0] is not self or inputs[1] <= 0)
        if (
            name not in EDGES
            or len(constants) != len(inputs) - 1
            or not all(isinstance(value, Real) and not math.isnan(value) for value in constants)
            or has_pole
        ):
            return NotImplemented
        return self._then(
            name,
            lambda x: function(*(x if value is self else value for value in inputs)),
            EDGES[name],
            function is np.power and inputs[1] in _AMBIGUOUS_EXPONENTS,
        )

    def __array__(self, *_: object, **__: object) -> Array:
        raise TypeError("the stand-in holds no values")

    def __bool__(self) -> bool:
        raise TypeError("the stand-in holds no values")

    def __array_function__(self, function: Any, _: object, args: Any, kwargs: Any) -> Any:
        if function in (np.round, np.around):
            return self.round(*args[1:], **kwargs)
        if function is np.nan_to_num and len(args) == 1 and kwargs.keys() <= {"nan"}:
            return self._then("nan_to_num", lambda x: np.nan_to_num(x, **kwargs))
        if function is not np.clip:
            return NotImplemented
        return self.clip(*args[1:], **{k.removeprefix("a_"): v for k, v in kwargs.items()})

    def clip(
        self, min: Any = None, max: Any = None, *, lower: Any = None, upper: Any = None
    ) -> Any:
        low, high = (lower if min is None else min), (upper if max is None else max)
        raised = self if low is None else np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    def round(self, decimals: int = 0) -> "_Proxy":
        places = operator.index(decimals)
        return self._then("round", lambda x: np.round(x, places))

    def astype(self, dtype: Any) -> "_Proxy":
        if np.dtype(dtype).kind != "f":
            raise TypeError("only a cast to a float keeps NaN")
        return self._then("astype", lambda x: x.astype(dtype))

    def fillna(self, value: object) -> "_Proxy":
        if not isinstance(value, Real):
            raise TypeError("only a number keeps the column numeric")
        fill = float(value)
        return self._then("fillna", lambda x: np.where(np.isnan(x), fill, x).astype(x.dtype))

    def toarray(self) -> "_Proxy":
        return self

    copy = toarray
