"""The standard arithmetic operators, elementwise or along an axis."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from treeport import limits
from treeport.importers.onnx.operators import Operator
from treeport.importers.onnx.shapes import setting
from treeport.importers.onnx.tensors import (
    Cell,
    EitherText,
    Listed,
    Operand,
    Tensor,
    along,
    cells_of,
    computed,
    mapped,
    number,
    numbers_of,
    position_in,
    result_of,
)
from treeport.ir import Const, Expr, expansions
from treeport.ir.expressions import call, equal, total, where
from treeport.ir.program_builder import in_float32
from treeport.ir.target import softmax

_ROUNDED = {
    "Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div", "Sum": "sum", "Sqrt": "sqrt",
}  # fmt: skip
_FROM_MATHS_LIBRARY = {
    "Exp": "exp",
    "Log": "log",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "Sin": "sin",
}
_EXACT = {"Neg": "neg", "Abs": "abs", "Floor": "floor", "Ceil": "ceil", "Max": "max", "Min": "min"}
_TESTS = {
    "Less": "lt", "LessOrEqual": "le", "Greater": "gt", "GreaterOrEqual": "ge",
    "And": "and", "Or": "or", "Not": "not", "IsNaN": "is_missing",
}  # fmt: skip
_LOWEST_INTEGER = -(2.0**63)


def _each(op: str, operands: Sequence[Operand]) -> Any:
    return mapped(partial(call, op), *map(numbers_of, operands))


def _rounded(operator: Operator, *operands: Operand) -> Operand:
    if operands[2:] and not any(getattr(own, "is_scored", False) for own in operands):
        return reduce(partial(_rounded, operator), operands)  # A Sum rounds after each term.
    cells, dtype = _each(_ROUNDED[operator.kind], operands), operands[0].dtype
    if operator.kind == "Div" and dtype.kind in "iu":
        cells = mapped(partial(call, "trunc"), cells)
    return computed(cells, dtype, *operands)


def approximate(cells: Any, dtype: Any, *sources: Operand) -> Operand:
    """Mark a result that each runtime rounds in its own way, so it cannot be reproduced."""
    return result_of(mapped(in_float32, cells) if dtype == np.float32 else cells, dtype, *sources)


def _from_maths_library(operator: Operator, data: Operand) -> Operand:
    return approximate(_each(_FROM_MATHS_LIBRARY[operator.kind], [data]), data.dtype, data)


def _exact(operator: Operator, *operands: Operand) -> Operand:
    return result_of(_each(_EXACT[operator.kind], operands), operands[0].dtype, *operands)


def _test(operator: Operator, *operands: Operand) -> Operand:
    return result_of(_each(_TESTS[operator.kind], operands), bool, *operands)


def _equal(operator: Operator, *sides: Operand) -> Operand:
    if sides[0].dtype.kind != "O":
        return result_of(_each("eq", sides), bool, *sides)
    column, texts = sorted(sides, key=lambda side: isinstance(side, np.ndarray))
    if not isinstance(texts, np.ndarray):
        raise operator.refuse("it compares two columns of text")
    cells = mapped(lambda cell, text: position_in(cell, [text]) >= 0, cells_of(column), texts)
    return result_of(cells, bool, *sides)


def _where(operator: Operator, *operands: Operand) -> Operand:
    def either(condition: Expr, a: Cell, b: Cell) -> Cell:
        if operands[1].dtype.kind == "O":
            return EitherText(condition, a, b)
        return where(condition, number(a), number(b))

    return result_of(mapped(either, *map(cells_of, operands)), operands[1].dtype, *operands)


def _clip(operator: Operator, data: Operand, *ends: Operand | None) -> Operand:
    cells, fields = numbers_of(data), operator.attributes
    for key, op, end in zip(("min", "max"), ("max", "min"), (*ends, None, None), strict=False):
        if end is not None or key in fields:
            limit = numbers_of(np.array(fields.number(key)) if end is None else end)
            cells = mapped(partial(call, op), cells, limit)
    return result_of(cells, data.dtype, data, *ends)


def _power(operator: Operator, data: Operand, exponents: Operand) -> Operand:
    if not isinstance(exponents, np.ndarray):
        raise operator.refuse("its exponent is not a constant")
    cells = mapped(lambda x, n: call("power", x, tables=[n]), numbers_of(data), exponents)
    return approximate(cells, data.dtype, data)


def cast(operator: Operator, data: Operand, dtype: Any = None) -> Operand:
    old, new = data.dtype, operator.cast_type() if dtype is None else np.dtype(dtype)
    if old == new:
        return data
    if old.kind == "O" or not (new.kind in "biu" or new in (np.float32, np.float64)):
        raise operator.refuse(f"it casts {old.name} to {new.name}".replace("object", "text"))

    def converted(cell: Cell) -> Cell:
        if isinstance(cell, Listed) and new.kind != "b":
            with np.errstate(all="ignore"):
                values = np.array(cell.values, old).astype(new)
            return Listed(cell.position, tuple(values.tolist()))
        x = number(cell)
        if old.kind == "b" or new.kind == "b":
            return call("number", x) if old.kind == "b" else call("ne", x, 0)
        if old.kind == "f" and new.kind != "f":
            # What x86 gives for NaN and for a number out of range.
            return where(abs(x) < -_LOWEST_INTEGER, call("trunc", x), _LOWEST_INTEGER)
        is_rounded = new == np.float32 and not getattr(data, "is_scored", False)
        return call("round32", x) if is_rounded else x

    return result_of(mapped(converted, cells_of(data)), new, data)


def _within_row(operator: Operator, data: Operand, axis: int) -> int:
    """The axis, unless it is the one down the rows, which has size 1 only during import."""
    shape = data.cells.shape if isinstance(data, Tensor) else ()
    if len(shape) in (1, 2) and shape[0] == 1 and axis in (0, -len(shape)):
        raise operator.refuse("it mixes the rows of a batch")
    return axis


def _reduce(operator: Operator, data: Operand, axes: Any = None) -> Operand:
    cells, kind = numbers_of(data), operator.kind.removeprefix("Reduce")
    chosen = setting(operator, "axes", axes)
    if not chosen and isinstance(data, np.ndarray):
        chosen = list(range(cells.ndim))
    elif not chosen:
        raise operator.refuse("it reduces over all rows")

    def reduced(run: list[Expr]) -> list[Expr]:
        if kind in ("Max", "Min"):
            return [call(kind.lower(), *run)]
        if kind == "Prod":
            return [reduce(mul, run)]
        return [total(run) / len(run) if kind == "Mean" else total(run)]

    for axis in chosen:
        cells = along(reduced, cells, _within_row(operator, data, axis))
    if not operator.attributes.integer("keepdims", 1):
        cells = cells.squeeze(tuple(chosen))
    if kind in ("Max", "Min"):
        return result_of(cells, data.dtype, data)
    # Two numbers have only one order in which to be combined.
    is_exact = kind != "Mean" and numbers_of(data).size <= 2 * cells.size
    return (computed if is_exact else approximate)(cells, data.dtype, data)


def _best_position(operator: Operator, data: Operand) -> Operand:
    fields = operator.attributes
    if fields.integer("select_last_index", 0):
        raise operator.refuse("it takes the last of equal values")

    def best(run: list[Expr]) -> list[Expr]:
        return [call("argmax", *(run if operator.kind == "ArgMax" else [-x for x in run]))]

    axis = _within_row(operator, data, fields.integer("axis", 0))
    cells = along(best, numbers_of(data), axis)
    return result_of(cells if fields.integer("keepdims", 1) else cells.squeeze(axis), int, data)


def _softmax(operator: Operator, data: Operand) -> Operand:
    axis = _within_row(operator, data, operator.attributes.integer("axis", -1))
    return approximate(along(softmax, numbers_of(data), axis), data.dtype, data)


def normalized(data: Operand, norm: str, axis: int = -1) -> Operand:
    def shares(run: list[Expr]) -> list[Expr]:
        size = {
            "MAX": call("max", *run),
            "L1": total(map(abs, run)),
            "L2": call("sqrt", total(x * x for x in run)),
        }[norm]
        return [where(equal(size, 0), x, x / size) for x in run]

    return approximate(along(shares, numbers_of(data), axis), data.dtype, data)


def _lp_normalization(operator: Operator, data: Operand) -> Operand:
    fields = operator.attributes
    axis = _within_row(operator, data, fields.integer("axis", -1))
    return normalized(data, f"L{fields.integer('p', 2)}", axis)


def _sign(operator: Operator, data: Operand) -> Operand:
    cells = mapped(lambda x: where(x > 0, 1, where(x < 0, -1, x)), numbers_of(data))
    return result_of(cells, data.dtype, data)


def _running_sum(operator: Operator, data: Operand, axis: Any) -> Operand:
    if any(operator.attributes.integer(key, 0) for key in ("exclusive", "reverse")):
        raise operator.refuse()
    [chosen] = setting(operator, "axis", axis)
    cells = along(
        lambda run: list(accumulate(run)), numbers_of(data), _within_row(operator, data, chosen)
    )
    return approximate(cells, data.dtype, data)


def _top_k(operator: Operator, data: Operand, k: Any) -> list[Operand]:
    fields, [count], cells = operator.attributes, setting(operator, "k", k), numbers_of(data)
    axis = _within_row(operator, data, fields.integer("axis", -1))
    is_largest = fields.integer("largest", 1)
    limits.OPERANDS.check(cells.size * (cells.shape[axis] + count))

    def values_then_positions(run: list[Expr]) -> list[Expr]:
        places = expansions.ranks([-x for x in run] if is_largest else run)
        both = run, [Const(float(position)) for position in range(len(run))]
        return [expansions.at_rank(rank, places, own) for own in both for rank in range(count)]

    values, positions = np.split(along(values_then_positions, cells, axis), 2, axis)
    return [result_of(values, data.dtype, data), result_of(positions, np.int64, data)]


def matrix_product(operator: Operator, data: Operand, weights: Operand) -> Operand:
    if not isinstance(weights, np.ndarray) or weights.ndim not in (1, 2):
        raise operator.refuse("its second matrix is not a constant")
    cells, columns = numbers_of(data), weights.reshape(len(weights), -1).T
    limits.OPERANDS.check(cells.size * len(columns))
    # The error of a sum is proportional to its terms, not to its result.
    if data.dtype == np.float32:
        cells = mapped(in_float32, cells)
    cells = along(lambda run: [call("dot", *run, tables=[own]) for own in columns], cells, -1)
    return result_of(cells if weights.ndim == 2 else cells.squeeze(-1), data.dtype, data)


CELLWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_ROUNDED, _rounded),
    **dict.fromkeys(_FROM_MATHS_LIBRARY, _from_maths_library),
    **dict.fromkeys(_EXACT, _exact),
    **dict.fromkeys(_TESTS, _test),
    "Cast": cast,
    "Clip": _clip,
    "Equal": _equal,
    "Pow": _power,
    "Reciprocal": lambda _, x: computed(mapped(lambda v: 1 / v, numbers_of(x)), x.dtype, x),
    "Relu": lambda operator, x: _clip(operator, x, np.array(0.0)),
    "Sign": _sign,
    "Where": _where,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    **CELLWISE,
    **{f"Reduce{kind}": _reduce for kind in ("Sum", "Mean", "Prod", "Max", "Min")},
    "ArgMax": _best_position,
    "ArgMin": _best_position,
    "CumSum": _running_sum,
    "LpNormalization": _lp_normalization,
    "MatMul": matrix_product,
    "Softmax": _softmax,
    "TopK": _top_k,
}
