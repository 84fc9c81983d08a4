"""ONNX models as a source.

The graph is run on descriptions instead of numbers: columns of the input, then scores, then a
choice of class. An operator that does something else to them is refused by name.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from treeport import limits
from treeport.errors import InputError, TreeportError, UnsupportedError
from treeport.files import read_bytes
from treeport.importers.documents import Fields
from treeport.importers.folders import blaming, inside
from treeport.importers.onnx.columns import Column, Lookup, Matrix, transform
from treeport.importers.onnx.ensembles import TREE_OPERATORS, adds_in_float32, read_ensemble
from treeport.importers.onnx.operators import Operator, as_array, element_type
from treeport.importers.onnx.scores import Choice, Scores, finish
from treeport.importers.onnx.trees import Kinds
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.ir import Aggregation, Feature, Forest, LinkKind, Origin, Target
from treeport.ir.frozen import check, invalid

_INPUT_TYPES = ("float64", "float32", "object")


def read(content: bytes, options: ImportOptions, folder: Path | None = None) -> Opened:
    proto = parse(content, folder)
    return Opened(convert(proto, options), lambda: proto)


def parse(content: bytes, folder: Path | None = None) -> onnx.ModelProto:
    """With `folder`, large tensors may be in files of their own there."""
    try:
        proto = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise invalid("the ONNX file is damaged or cut short") from error
    for tensor in proto.graph.initializer:
        if folder is not None and external_data_helper.uses_external_data(tensor):
            where = {entry.key: entry.value for entry in tensor.external_data}
            with blaming(path := inside(folder, where["location"])):
                data = read_bytes(path)[int(where.get("offset", 0)) :]
                check(len(data) >= (size := int(where.get("length", len(data)))), "it is cut short")
            tensor.raw_data, tensor.data_location = data[:size], onnx.TensorProto.DEFAULT
            del tensor.external_data[:]
    return proto


def convert(source: object, options: ImportOptions) -> Forest:
    if not isinstance(source, onnx.ModelProto):
        raise InputError(f"Cannot convert an ONNX {type(source).__name__}. Pass the ModelProto.")
    try:
        return _Reader(source, options).model()
    except TreeportError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise invalid(f"its tensors do not fit together ({error})") from error


class _Reader:
    def __init__(self, proto: onnx.ModelProto, options: ImportOptions) -> None:
        self._proto, self._kinds, self._is_float32 = proto, Kinds(), False
        graph = proto.graph
        check(graph.node and graph.output, "the ONNX graph is empty")
        if not any(node.op_type in TREE_OPERATORS for node in graph.node):
            raise UnsupportedError(
                f"The ONNX graph has no trees: it uses none of {', '.join(TREE_OPERATORS)}. "
                "Convert the model that it was made from instead."
            )
        self._values: dict[str, Any] = {t.name: as_array(t) for t in graph.initializer}
        ports = [port for port in graph.input if port.name not in self._values]
        shapes = [_shape(port) for port in ports]
        limits.FEATURES.check(count := sum(width for _, width in shapes))
        self._types = [dtype for dtype, width in shapes for _ in range(width)]
        stored = _stored_names(proto, [port.name for port in ports], count)
        self._names = options.names(count, stored, "x{}")
        self._has_names = options.has_names(count, stored)
        columns = (self._column(k, options) for k in range(count))
        for port, (dtype, width) in zip(ports, shapes, strict=True):
            self._values[port.name] = Matrix(tuple(next(columns) for _ in range(width)), dtype)

    def _column(self, position: int, options: ImportOptions) -> Column:
        dtype = self._types[position]
        categories = options.given_categories(position, self._names[position])
        if categories is None:
            return Column(position, dtype)
        if dtype.kind != "f":
            raise InputError(
                f'The graph does not take "{self._names[position]}" as floats, so categories '
                "cannot name its codes. Leave it out."
            )
        codes = np.array([*range(len(categories)), math.nan, math.nan], dtype)
        return Column(position, dtype, lookup=Lookup(tuple(categories), codes))

    def model(self) -> Forest:
        for node in self._proto.graph.node:
            results = self._run(Operator.of(node), [self._value(name) for name in node.input])
            self._values.update(zip(node.output, results, strict=False))
        scores, targets = _answer([self._value(port.name) for port in self._proto.graph.output])
        proto, raw = self._proto, scores.raw
        producer = f"{proto.producer_name!s} {proto.producer_version!s}".strip()
        return Forest(
            features=tuple(map(self._feature, range(len(self._names)))),
            trees=raw.trees,
            targets=targets,
            base_scores=raw.base,
            aggregation=Aggregation.SUM if raw.divisor == 1 else Aggregation.MEAN,
            divisor=raw.divisor,
            has_feature_names=self._has_names,
            origin=Origin("ONNX", "", producer and f"by {producer}", self._is_float32),
        )

    def _value(self, name: str) -> Any:
        check(name in self._values, f'no node or input gives the tensor "{name}"')
        return self._values[name]

    def _run(self, operator: Operator, inputs: list[Any]) -> list[Any]:
        match operator.kind, inputs:
            case "Identity", [_]:
                return inputs
            case "Constant", [] if "value" in operator.attributes:
                return [operator.attributes["value"]]
            case kind, [Matrix() as matrix] if kind in TREE_OPERATORS:
                check(matrix.dtype.kind in "iuf", "the trees read text")
                self._is_float32 |= adds_in_float32(operator, matrix)
                return read_ensemble(operator, matrix, self._kinds)
            case _, [Matrix() as matrix, *others]:
                return [transform(operator, matrix, others)]
        self._is_float32 |= operator.kind == "Cast" and operator.cast_type() == np.float32
        return [finish(operator, inputs)]

    def _feature(self, position: int) -> Feature:
        name, dtype = self._names[position], self._types[position]
        categories = tuple(self._kinds.codes[position]) if position in self._kinds.codes else None
        if dtype.kind == "O":
            # A feature is text by its categories, so one that no tree reads needs one too.
            return Feature(name, categories or ("",))
        feature = Feature(name, categories, input_dtype=dtype.name)
        return replace(feature, cast_to_float32=dtype == np.float32 and categories is None)


def _shape(port: onnx.ValueInfoProto) -> tuple[np.dtype[Any], int]:
    tensor = port.type.tensor_type
    if tensor.elem_type and len(tensor.shape.dim) == 2 and tensor.shape.dim[1].dim_value > 0:
        dtype = element_type(tensor.elem_type)
        if dtype.kind in "iu" or dtype.name in _INPUT_TYPES:
            return dtype, tensor.shape.dim[1].dim_value
    raise UnsupportedError(
        f'The ONNX input "{port.name}" is not a table of numbers or texts with a fixed number of '
        "columns. Make the graph again, with a type such as FloatTensorType([None, 4])."
    )


def _stored_names(proto: onnx.ModelProto, inputs: list[str], count: int) -> list[str] | None:
    """treeport's own exports list them. Other graphs may have an input for each column."""
    for entry in proto.metadata_props:
        if entry.key == "treeport-settings":
            names = Fields(json.loads(entry.value), entry.key).texts("features")
            return names if len(names) == count else None
    return inputs if len(inputs) == count > 1 else None


def _answer(outputs: list[Any]) -> tuple[Scores, tuple[Target, ...]]:
    match outputs:
        case [Scores(is_paired=False) as scores]:
            if scores.link.kind is not LinkKind.SOFTMAX:
                return scores, (Target(link=scores.link),) * len(scores.raw.base)
        case [Choice() as choice, Scores() as scores] if choice.raw is scores.raw:
            count = len(scores.raw.base)
            classes = choice.classes or tuple(range(count + scores.is_paired))
            if len(classes) == count + scores.is_paired and scores.is_paired <= bool(choice.cut):
                return scores, (Target(classes, count, scores.link, choice.cut),)
    raise UnsupportedError(
        "The ONNX graph's outputs are neither one prediction, nor a label and the probabilities "
        "that it was chosen from. Convert the model that the graph was made from instead."
    )
