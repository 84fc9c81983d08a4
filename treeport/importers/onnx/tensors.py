"""A graph's tensors for one row, with an expression in each cell in place of a number."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from treeport import limits
from treeport.arrays import Array
from treeport.ir import Const, Expr, Input, Value, ops
from treeport.ir.expressions import as_expr, call, is_missing, item, where
from treeport.ir.frozen import check
from treeport.ir.program_builder import in_float32

MISSING_TEXTS = ("", "nan", "None")
"""A string tensor has no null. A missing value is the first of these that the graph knows."""


@dataclass(frozen=True, eq=False)
class RawText:
    """An input of text. Its categories are whatever the graph compares it with."""

    feature: int
    codes: dict[Value, int]


@dataclass(frozen=True, eq=False)
class Listed:
    """One of a list of constants, which may be texts, selected by its position."""

    position: Expr
    values: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class EitherText:
    condition: Expr
    if_true: "Cell"
    if_false: "Cell"


Cell: TypeAlias = Expr | RawText | Listed | EitherText


@dataclass(frozen=True, eq=False)
class Tensor:
    cells: Array
    """An object array. The graph's row axis has size 1."""
    dtype: np.dtype[Any]
    is_scored: bool = False
    """Whether it comes from trees, whose float32 sums an export does not repeat bit for bit."""


Operand: TypeAlias = Tensor | Array
"""A plain array is a constant."""


def cells_of(operand: Operand) -> Array:
    if isinstance(operand, Tensor):
        return operand.cells
    check(isinstance(operand, np.ndarray), "a node lacks one of its inputs")
    return mapped(lambda v: Listed(Const(0.0), (v,)) if isinstance(v, str) else as_expr(v), operand)


def as_cells(cells: Sequence[Any], shape: Sequence[int]) -> Array:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def mapped(function: Callable[..., Any], *arrays: Array) -> Array:
    arrays = np.broadcast_arrays(*arrays)
    limits.OPERANDS.check(arrays[0].size)
    together = zip(*(array.flat for array in arrays), strict=True)
    return as_cells([function(*cells) for cells in together], arrays[0].shape)


def along(function: Callable[[list[Any]], Sequence[Any]], cells: Array, axis: int) -> Array:
    """Replace each run of cells along an axis with the function's result."""
    moved = np.moveaxis(cells, axis, -1)
    results = [function(list(run)) for run in moved.reshape(-1, moved.shape[-1])]
    flat = [cell for result in results for cell in result]
    return np.moveaxis(as_cells(flat, (*moved.shape[:-1], -1)), -1, axis)


def result_of(cells: Array, dtype: Any, *sources: Any) -> Operand:
    """A tensor, or a constant if all of `sources` are."""
    if tensors := [source for source in sources if isinstance(source, Tensor)]:
        return Tensor(cells, np.dtype(dtype), any(tensor.is_scored for tensor in tensors))
    values = [_constant(cell) for cell in cells.flat]
    with np.errstate(all="ignore"):
        return np.array(values, object).astype(dtype).reshape(cells.shape)


def _constant(cell: Cell) -> Any:
    if isinstance(cell, Listed):
        return cell.values[int(_constant(cell.position))]
    return ops.evaluate([number(cell)], lambda _: math.nan)[0].item()


def computed(cells: Array, dtype: Any, *sources: Any) -> Operand:
    """As `result_of`, for arithmetic, which rounds to the tensor's type."""
    if np.dtype(dtype) == np.float32:
        is_scored = any(isinstance(source, Tensor) and source.is_scored for source in sources)
        cells = mapped(in_float32 if is_scored else lambda x: call("round32", x), cells)
    return result_of(cells, dtype, *sources)


def number(cell: Cell) -> Expr:
    if isinstance(cell, Listed) and not any(isinstance(value, str) for value in cell.values):
        return item(cell.position, cell.values)
    check(isinstance(cell, Expr), "a node computes with text")
    assert isinstance(cell, Expr)
    return cell


def numbers_of(operand: Operand) -> Array:
    return mapped(number, cells_of(operand))


def position_in(cell: Cell, keys: Sequence[Any], markers: Collection[str] = ()) -> Expr:
    """Where the cell's value is among `keys`, or -1. `markers` are the keys that mean missing."""
    place = {key: k for k, key in enumerate(keys) if key == key}
    if isinstance(cell, Listed):
        return item(cell.position, [place.get(value, -1) for value in cell.values])
    if isinstance(cell, EitherText):
        either = (position_in(side, keys, markers) for side in (cell.if_true, cell.if_false))
        return where(cell.condition, *either)
    are_texts = [isinstance(key, str) for key in keys]
    check(set(are_texts) <= {isinstance(cell, RawText)}, "a node compares text with numbers")
    if isinstance(cell, RawText):
        missing = next((place[text] for text in (*markers, *MISSING_TEXTS) if text in place), -1)
        named = (key for key in place if key not in markers)
        place = {cell.codes.setdefault(key, len(cell.codes)): place[key] for key in named}
        cell = Input(cell.feature)
    else:
        missing = next((k for k, key in enumerate(keys) if key != key), -1)
    found = item(call("find", cell, tables=[[*place]]) + 1, [-1, *place.values()]) if place else -1
    return where(is_missing(cell), missing, found)
