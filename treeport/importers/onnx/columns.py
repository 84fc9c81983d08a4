"""What a graph does to its inputs before the trees read them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treeport.arrays import Array, Floats
from treeport.importers.bisection import NumberLine, last_true
from treeport.importers.onnx.operators import Operator
from treeport.ir import Value

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


class Lookup(NamedTuple):
    categories: tuple[Value, ...]
    numbers: Array
    """What each category becomes, then an unseen value, then a missing one."""


@dataclass(frozen=True, eq=False)
class Column:
    """One input column after steps that never reverse the order of two numbers."""

    feature: int
    input_type: np.dtype[Any]
    steps: tuple[Callable[[Array], Array], ...] = ()
    lookup: Lookup | None = None
    """If the column is looked up first, the steps apply to the result."""

    def then(self, step: Callable[[Array], Array]) -> "Column":
        return replace(self, steps=(*self.steps, step))

    def apply(self, numbers: Array) -> Floats:
        with np.errstate(all="ignore"):
            for step in self.steps:
                numbers = step(numbers)
        return numbers.astype(np.float64)

    def if_missing(self) -> float:
        if self.input_type.kind != "f":
            return math.nan
        return float(self.apply(np.array([math.nan], self.input_type))[0])

    def thresholds(self, bounds: Floats) -> Floats:
        """The T for which `x <= T` means that the column is at most each bound; NaN if never."""
        line = NumberLine.of(self.input_type)
        first, last = line.ends
        first -= line.is_float  # Minus infinity too.

        def holds(positions: Array) -> Array:
            return self.apply(line.values(positions)) <= bounds

        low, high = np.full(len(bounds), first), np.full(len(bounds), last)
        found = line.thresholds(last_true(holds, low, high))
        return np.where(holds(high), math.inf, np.where(holds(low), found, math.nan))


@dataclass(frozen=True)
class Matrix:
    columns: tuple[Column, ...]
    dtype: np.dtype[Any]


def transform(operator: Operator, matrix: Matrix, others: list[Any]) -> Matrix:
    """The result of an operator whose first input is `matrix`."""
    axis = operator.attributes.integer("axis", 0)
    match operator.kind, others:
        case "Concat", _ if axis in (1, -1) and all(isinstance(m, Matrix) for m in others):
            return replace(matrix, columns=sum((m.columns for m in others), matrix.columns))
        case "Gather", [np.ndarray(ndim=1) as which] if axis in (1, -1):
            return replace(matrix, columns=tuple(matrix.columns[k] for k in which.tolist()))
        case "ArrayFeatureExtractor", [np.ndarray() as which]:
            return replace(matrix, columns=tuple(matrix.columns[k] for k in which.ravel().tolist()))
        case "LabelEncoder", [] if "keys_tensor" in operator.attributes:
            return _looked_up(operator, matrix)
        case _ if matrix.dtype.kind not in "iuf":
            raise operator.refuse()
        case "Cast", [] if (dtype := operator.cast_type()) in (np.float32, np.float64):
            return _cast(matrix, dtype)
        case "Scaler", []:
            return _scaled(operator, matrix)
        case "Imputer", [] if math.isnan(operator.attributes.number("replaced_value_float", 0)):
            fills = operator.attributes.floats("imputed_value_floats")
            return _each(matrix, lambda x, fill: np.where(np.isnan(x), fill, x), fills)
        case kind, [np.ndarray() as numbers] if kind in _ARITHMETIC and matrix.dtype.kind == "f":
            return _arithmetic(operator, kind, matrix, numbers)
    raise operator.refuse()


def _each(matrix: Matrix, function: Callable[[Array, Any], Array], numbers: Array) -> Matrix:
    """Apply a function with one number per column, in the matrix's own type."""
    spread = np.broadcast_to(numbers.astype(matrix.dtype), (1, len(matrix.columns)))[0]

    def step(number: Any) -> Callable[[Array], Array]:
        return lambda x: function(x, number)

    columns = (c.then(step(number)) for c, number in zip(matrix.columns, spread, strict=True))
    return replace(matrix, columns=tuple(columns))


def _cast(matrix: Matrix, dtype: np.dtype[Any]) -> Matrix:
    return Matrix(tuple(c.then(lambda x: x.astype(dtype)) for c in matrix.columns), dtype)


def _arithmetic(operator: Operator, kind: str, matrix: Matrix, numbers: Array) -> Matrix:
    if not np.isfinite(numbers).all() or (kind in ("Mul", "Div") and (numbers <= 0).any()):
        raise operator.refuse("it scales by a number that is not positive, or not finite")
    return _each(matrix, _ARITHMETIC[kind], numbers)


def _scaled(operator: Operator, matrix: Matrix) -> Matrix:
    """Scaler computes in double only for a double input, and always gives float32."""
    float32 = np.dtype(np.float32)
    if matrix.dtype != np.float64:
        matrix = _cast(matrix, float32)
    matrix = _arithmetic(operator, "Sub", matrix, operator.attributes.floats("offset"))
    return _cast(_arithmetic(operator, "Mul", matrix, operator.attributes.floats("scale")), float32)


def _looked_up(operator: Operator, matrix: Matrix) -> Matrix:
    """Texts that become NaN stand for a missing value, as in treeport's own exports."""
    fields = operator.attributes
    keys, values = fields.items("keys_tensor"), np.asarray(fields["values_tensor"])
    if values.dtype.kind != "f" or any(c.steps or c.lookup for c in matrix.columns):
        raise operator.refuse()
    unseen = fields.floats("default_tensor", 1)[0] if "default_tensor" in fields else 0.0
    named, missing = {}, unseen
    for key, value in zip(keys, values.tolist(), strict=True):
        if key != key or (isinstance(key, str) and math.isnan(value)):
            missing = value
        else:
            named[whole_if_possible(key)] = value
    lookup = Lookup(tuple(named), np.array([*named.values(), unseen, missing], values.dtype))
    return Matrix(tuple(replace(c, lookup=lookup) for c in matrix.columns), values.dtype)


def whole_if_possible(value: Value) -> Value:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value
