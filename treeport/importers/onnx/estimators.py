"""The ai.onnx.ml operators other than trees: scalers, imputers, encoders and linear models."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.importers.onnx.arithmetic import approximate, cast, matrix_product, normalized
from treeport.importers.onnx.operators import Operator
from treeport.importers.onnx.tensors import (
    Cell,
    Listed,
    Operand,
    Tensor,
    along,
    cells_of,
    computed,
    mapped,
    numbers_of,
    position_in,
    result_of,
)
from treeport.ir import Expr, Link, Value
from treeport.ir.expressions import call, equal, is_missing, where
from treeport.ir.frozen import check

_LIST_TYPES = {"strings": object, "int64s": np.int64, "floats": np.float32}
_DEFAULTS = {"O": ("string", "_Unused"), "i": ("int64", -1), "f": ("float", -0.0)}


def _scaler(operator: Operator, data: Operand) -> Operand:
    """It computes in double only for a double input, and always gives float32."""
    data = data if data.dtype == np.float64 else cast(operator, data, np.float32)
    for op, key in (("sub", "offset"), ("mul", "scale")):
        numbers = operator.attributes.floats(key)
        cells = mapped(lambda x, n, op=op: call(op, x, n), numbers_of(data), numbers)
        data = computed(cells, data.dtype, data)
    return cast(operator, data, np.float32)


def _imputer(operator: Operator, data: Operand) -> Operand:
    fields, kind = operator.attributes, "float" if data.dtype.kind == "f" else "int64"
    marker = fields.number(f"replaced_value_{kind}", 0)

    def filled(x: Expr, fill: float) -> Expr:
        return where(is_missing(x) if math.isnan(marker) else equal(x, marker), fill, x)

    fills = fields.floats(f"imputed_value_{kind}s")
    return result_of(mapped(filled, numbers_of(data), fills), data.dtype, data)


def _binarizer(operator: Operator, data: Operand) -> Operand:
    cut = operator.attributes.number("threshold", 0)
    return result_of(mapped(lambda x: call("number", x > cut), numbers_of(data)), data.dtype, data)


def _normalizer(operator: Operator, data: Operand) -> Operand:
    return normalized(cast(operator, data, np.float32), operator.attributes.text("norm", "MAX"))


def _listed(operator: Operator, prefix: str) -> Array:
    fields = operator.attributes
    if f"{prefix}_tensor" in fields:
        return np.asarray(fields[f"{prefix}_tensor"]).ravel()
    for suffix, dtype in _LIST_TYPES.items():
        if f"{prefix}_{suffix}" in fields:
            return np.array(fields.items(f"{prefix}_{suffix}"), dtype)
    raise operator.refuse(f"it has no {prefix}")


def _label_encoder(operator: Operator, data: Operand) -> Operand:
    fields = operator.attributes
    keys, values = _listed(operator, "keys").tolist(), _listed(operator, "values")
    suffix, default = _DEFAULTS[values.dtype.kind]
    default = fields.content.get("default_tensor", fields.content.get(f"default_{suffix}", default))
    entries = (np.array(default, values.dtype).item(), *values.tolist())
    check(len(keys) == len(values), "a LabelEncoder's keys and values differ in number")
    # In treeport's own exports, the texts that become NaN stand for a missing value.
    is_own = "keys_tensor" in fields and values.dtype == np.float64
    markers = [k for k, v in zip(keys, entries[1:], strict=True) if is_own and v != v and k == k]

    def encoded(cell: Cell) -> Cell:
        return Listed(position_in(cell, keys, markers) + 1, entries)

    return result_of(mapped(encoded, cells_of(data)), values.dtype, data)


def _one_hot_encoder(operator: Operator, data: Operand) -> Operand:
    """One-hot encode. An unknown value gives zeros, even where the operator would fail."""
    keys = _listed(operator, "cats").tolist()
    data = cast(operator, data, np.int64) if data.dtype.kind in "bf" else data
    positions = mapped(lambda cell: position_in(cell, keys), cells_of(data))
    cells = mapped(
        lambda found, k: call("number", equal(found, k)), positions[..., None], np.arange(len(keys))
    )
    return result_of(cells, np.float32, data)


def _linear_scores(operator: Operator, data: Operand) -> Array:
    fields, data = operator.attributes, cast(operator, data, np.float32)
    weights = fields.floats("coefficients").reshape(-1, cells_of(data).shape[-1])
    sums = cells_of(matrix_product(operator, data, weights.T))
    intercepts = fields.floats("intercepts") if "intercepts" in fields else np.zeros(1)
    return mapped(lambda x, intercept: x + intercept, sums, intercepts)


def _linear_regressor(operator: Operator, data: Operand) -> Operand:
    if operator.link() != Link():
        raise operator.refuse("runtimes disagree on its post_transform")
    return _scored(approximate(_linear_scores(operator, data), np.float32, data))


def _linear_classifier(operator: Operator, data: Operand) -> list[Operand]:
    fields, scores = operator.attributes, _linear_scores(operator, data)
    texts = fields.texts("classlabels_strings")
    classes: tuple[Value, ...] = tuple(texts or fields.integers("classlabels_ints").tolist())
    if scores.shape[-1] != len(classes):
        raise operator.refuse("runtimes disagree on a classifier with one score")
    labels = along(lambda run: [Listed(call("argmax", *run), classes)], scores, -1)[..., 0]
    outputs = approximate(along(operator.link().expressions, scores, -1), np.float32, data)
    return [_scored(result_of(labels, object if texts else np.int64, data)), _scored(outputs)]


def _scored(result: Operand) -> Operand:
    return replace(result, is_scored=True) if isinstance(result, Tensor) else result


OPERATORS: dict[str, Callable[..., Any]] = {
    "Binarizer": _binarizer,
    "Imputer": _imputer,
    "LabelEncoder": _label_encoder,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "Normalizer": _normalizer,
    "OneHotEncoder": _one_hot_encoder,
    "Scaler": _scaler,
}
