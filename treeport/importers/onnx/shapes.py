"""The operators that only rearrange or select elements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Array
from treeport.importers.onnx.operators import Operator
from treeport.importers.onnx.tensors import (
    Listed,
    Operand,
    Tensor,
    as_cells,
    cells_of,
    mapped,
    number,
    numbers_of,
    result_of,
)
from treeport.ir.expressions import call


def _content(operand: Operand) -> Array:
    return operand.cells if isinstance(operand, Tensor) else operand


def _moved(operand: Operand, move: Callable[[Array], Any]) -> Operand:
    if isinstance(operand, Tensor):
        return Tensor(move(operand.cells), operand.dtype, operand.is_scored)
    return np.asarray(move(operand))


def setting(operator: Operator, key: str, given: Any = None) -> list[int]:
    """Whole numbers that are an attribute in older opsets, and a constant input in newer ones."""
    if isinstance(given, Tensor):
        raise operator.refuse(f"it computes its {key} from the row")
    values = operator.attributes.integers(key) if given is None else given.ravel()
    return [int(value) for value in values]


def _sizes(operator: Operator, given: Any) -> list[int]:
    limits.OPERANDS.check(abs(math.prod(sizes := setting(operator, "shape", given))))
    return sizes


def reshape(operator: Operator, data: Operand, shape: Any) -> Operand:
    own = _content(data).shape
    sizes = [size or own[k] for k, size in enumerate(_sizes(operator, shape))]
    return _moved(data, lambda cells: cells.reshape(sizes))


def flatten(operator: Operator, data: Operand) -> Operand:
    rows = math.prod(_content(data).shape[: operator.attributes.integer("axis", 1)])
    return _moved(data, lambda cells: cells.reshape(rows, -1))


def squeeze(operator: Operator, data: Operand, axes: Any = None) -> Operand:
    # Without axes it would also drop the row axis, which has size 1 only during import.
    chosen = setting(operator, "axes", axes) or [
        k for k, size in enumerate(_content(data).shape) if k and size == 1
    ]
    return _moved(data, lambda cells: cells.squeeze(tuple(chosen)))


def unsqueeze(operator: Operator, data: Operand, axes: Any = None) -> Operand:
    return _moved(data, lambda cells: np.expand_dims(cells, setting(operator, "axes", axes)))


def transpose(operator: Operator, data: Operand) -> Operand:
    return _moved(data, lambda cells: cells.transpose(setting(operator, "perm") or None))


def expand(operator: Operator, data: Operand, shape: Any) -> Operand:
    sizes = np.broadcast_shapes(_content(data).shape, tuple(_sizes(operator, shape)))
    return _moved(data, lambda cells: np.broadcast_to(cells, sizes))


def tile(operator: Operator, data: Operand, repeats: Any) -> Operand:
    limits.OPERANDS.check(_content(data).size * math.prod(counts := _sizes(operator, repeats)))
    return _moved(data, lambda cells: np.tile(cells, counts))


def zip_map(operator: Operator, data: Operand) -> Operand:
    labels = [operator.attributes.items(f"classlabels_{kind}") for kind in ("int64s", "strings")]
    if max(map(len, labels)) != _content(data).size:
        raise operator.refuse("the graph lacks a probability for some class, so it cannot run")
    return data


def slice_(operator: Operator, data: Operand, *given: Any) -> Operand:
    keys = ("starts", "ends", "axes", "steps")
    starts, ends, axes, steps = map(setting, [operator] * 4, keys, [*given, *[None] * 4])
    spans = [slice(None)] * _content(data).ndim
    for k, axis in enumerate(axes or range(len(starts))):
        spans[axis] = slice(starts[k], ends[k], steps[k] if steps else 1)
    return _moved(data, lambda cells: cells[tuple(spans)])


def concat(operator: Operator, *parts: Operand) -> Operand:
    limits.OPERANDS.check(sum(_content(part).size for part in parts))
    cells = np.concatenate([cells_of(part) for part in parts], operator.attributes.integer("axis"))
    return result_of(cells, parts[0].dtype, *parts)


def shape_of(operator: Operator, data: Operand) -> Operand:
    sizes, fields = np.array(_content(data).shape, np.int64), operator.attributes
    return sizes[fields.integer("start", 0) : fields.integer("end", len(sizes))]


def constant_of_shape(operator: Operator, shape: Any) -> Operand:
    value = np.asarray(operator.attributes.content.get("value", np.float32(0)))
    return np.full(_sizes(operator, shape), value.item(), value.dtype)


def _chosen(run: Array, index: Any) -> Any:
    """The entry of a run of constants, or of cells, at an index that the row decides."""
    if run.dtype != object or all(isinstance(value, str) for value in run):
        return Listed(number(index), tuple(run.tolist()))
    return call("pick", number(index), *map(number, run))


def _take(data: Operand, indices: Operand, axis: int) -> Operand:
    if isinstance(indices, np.ndarray):
        limits.OPERANDS.check(indices.size * _content(data).size // _content(data).shape[axis])
        positions = np.arange(_content(data).size).reshape(_content(data).shape)
        taken = positions.take(indices, axis)
        return _moved(data, lambda cells: cells.ravel()[np.ravel(taken)].reshape(np.shape(taken)))
    content, wanted = _content(data), indices.cells
    runs = np.moveaxis(content, axis := axis % content.ndim, -1)
    limits.OPERANDS.check(content.size * wanted.size)
    chosen = [_chosen(run, k) for run in runs.reshape(-1, runs.shape[-1]) for k in wanted.flat]
    cells = as_cells(chosen, (*runs.shape[:-1], *wanted.shape))
    cells = np.moveaxis(cells, range(-wanted.ndim, 0), range(axis, axis + wanted.ndim))
    return result_of(cells, data.dtype, data, indices)


def gather(operator: Operator, data: Operand, indices: Operand) -> Operand:
    return _take(data, indices, operator.attributes.integer("axis", 0))


def extract_features(operator: Operator, data: Operand, indices: Operand) -> Operand:
    return _take(_moved(data, np.atleast_2d), _moved(indices, np.ravel), -1)


def gather_elements(operator: Operator, data: Operand, indices: Operand) -> Operand:
    axis = operator.attributes.integer("axis", 0)
    runs, wanted = (np.moveaxis(a, axis, -1) for a in (_content(data), numbers_of(indices)))
    rows = as_cells(list(np.ndindex(wanted.shape[:-1])), (*wanted.shape[:-1], 1))
    cells = mapped(lambda row, index: _chosen(runs[row], index), rows, wanted)
    return result_of(np.moveaxis(cells, -1, axis), data.dtype, data, indices)


OPERATORS: dict[str, Callable[..., Any]] = {
    "ArrayFeatureExtractor": extract_features,
    "Concat": concat,
    "ConstantOfShape": constant_of_shape,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherElements": gather_elements,
    "Reshape": reshape,
    "Shape": shape_of,
    "Slice": slice_,
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
    "ZipMap": zip_map,
}
