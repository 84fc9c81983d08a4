"""A graph's inputs, as a list of columns."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from treeport import limits
from treeport.errors import InputError, UnsupportedError
from treeport.importers.documents import Fields
from treeport.importers.onnx.operators import element_type
from treeport.importers.options import ImportOptions

_SETTINGS = "treeport-settings"
_INPUT_TYPES = ("float64", "float32", "bool", "object")


class Ports:
    def __init__(self, proto: onnx.ModelProto, options: ImportOptions) -> None:
        constants = {tensor.name for tensor in proto.graph.initializer}
        ports = [port for port in proto.graph.input if port.name not in constants]
        self.tensors = [(port.name, *_type_and_shape(port)) for port in ports]
        widths = [math.prod(shape) for *_, shape in self.tensors]
        limits.FEATURES.check(count := sum(widths))
        self.types = [
            t[1] for t, width in zip(self.tensors, widths, strict=True) for _ in range(width)
        ]
        self.is_own = any(entry.key == _SETTINGS for entry in proto.metadata_props)
        stored = _stored_names(proto, [port.name for port in ports], count)
        self.names = options.names(count, stored, "x{}")
        self.has_names = options.has_names(count, stored)
        self.categories: dict[int, Sequence[Any]] = {}
        """The user's names for the codes of some columns."""
        for position, name in enumerate(self.names):
            if (given := options.given_categories(position, name)) is not None:
                if self.types[position].kind != "f":
                    raise InputError(
                        f'The graph does not take "{name}" as floats, so categories cannot name '
                        "its codes. Leave it out."
                    )
                self.categories[position] = given


def _type_and_shape(port: onnx.ValueInfoProto) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """A port's element type, and its shape for one row."""
    tensor = port.type.tensor_type
    sizes = [axis.dim_value for axis in tensor.shape.dim]
    if tensor.elem_type and len(sizes) in (1, 2) and all(size > 0 for size in sizes[1:]):
        dtype = element_type(tensor.elem_type)
        if dtype.kind in "iu" or dtype.name in _INPUT_TYPES:
            return dtype, (1, *sizes[1:])
    raise UnsupportedError(
        f'The ONNX input "{port.name}" is not a table of numbers or texts with a fixed number of '
        "columns. Make the graph again, with a type such as FloatTensorType([None, 4])."
    )


def _stored_names(proto: onnx.ModelProto, inputs: list[str], count: int) -> list[str] | None:
    """The feature names, from treeport's metadata or from one input per column."""
    for entry in proto.metadata_props:
        if entry.key == _SETTINGS:
            names = Fields(json.loads(entry.value), entry.key).texts("features")
            return names if len(names) == count else None
    return inputs if len(inputs) == count > 1 else None
