"""An ONNX graph as plain records, for the template to lay out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array
from treeport.names import UniqueNames

# The numbers of TensorProto.DataType, for Cast.
FLOAT, INT64, DOUBLE = 1, 7, 11

_ML_OPERATORS = {"CategoryMapper", "LabelEncoder", "TreeEnsemble", "TreeEnsembleClassifier"}


class ListOf(NamedTuple):
    """An attribute that is a list of integers, floats or texts. A bare array is a tensor."""

    values: ArrayLike


Attribute: TypeAlias = int | ListOf | Array


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    dtype: str
    """numpy's name for the element type, or "object" for text."""
    width: int | None
    """The shape is [N, width], or [N] if None."""


@dataclass(frozen=True)
class Node:
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Attribute]


class Graph:
    """Nodes in the order that they run. Each method returns the name of the tensor it made."""

    def __init__(self, inputs: Iterable[Port], reserved: Iterable[str], ml_opset: int = 5) -> None:
        self.ml_opset = ml_opset
        self.inputs = list(inputs)
        self.outputs: list[Port] = []
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}
        self._fresh = UniqueNames([*reserved, *(port.name for port in self.inputs)]).take
        self._scalars: dict[str, str] = {}
        self._made: dict[tuple[str, ...], str] = {}

    def add(
        self, name: str, operator: str, /, *inputs: str | ArrayLike, **attributes: Attribute
    ) -> str:
        """Add a node. An input that is not a tensor's name becomes a constant."""
        if self.ml_opset == 5 or attributes or not all(isinstance(i, str) for i in inputs):
            return self.add_multiple([name], operator, *inputs, **attributes)[0]
        # tract can break a graph as it merges equal nodes.
        if (key := (operator, *map(str, inputs))) not in self._made:
            [self._made[key]] = self.add_multiple([name], operator, *inputs)
        return self._made[key]

    def add_multiple(
        self, names: list[str], operator: str, /, *inputs: str | ArrayLike, **attributes: Attribute
    ) -> tuple[str, ...]:
        outputs = tuple(map(self._fresh, names))
        read = tuple(
            given if isinstance(given, str) else self.constant(f"{outputs[0]}_arg", given)
            for given in inputs
        )
        domain = "ai.onnx.ml." if operator in _ML_OPERATORS else ""
        self.nodes.append(Node(domain + operator, read, outputs, attributes))
        return outputs

    def constant(self, name: str, value: ArrayLike) -> str:
        name = self._fresh(name)
        self.constants[name] = np.asarray(value)
        return name

    def scalar(self, value: float | bool) -> str:
        """A constant that every node with this operand shares."""
        if repr(value) not in self._scalars:
            self._scalars[repr(value)] = self.constant("constant", value)
        return self._scalars[repr(value)]

    def is_nan(self, tensor: str) -> str:
        if self.ml_opset == 5:
            return self.add("is_missing", "IsNaN", tensor)
        # tract mistakes IsNaN's result for a number.
        return self.add("is_missing", "Not", self.add("is_present", "Equal", tensor, tensor))

    def columns(self, name: str, matrix: str, which: ArrayLike) -> str:
        """Some columns of a matrix. A bare index drops that axis."""
        return self.add(name, "Gather", matrix, np.asarray(which, np.int64), axis=1)

    def side_by_side(self, name: str, matrices: list[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.add(name, "Concat", *matrices, axis=1)

    def output(self, port: Port, tensor: str) -> None:
        self.nodes.append(Node("Identity", (tensor,), (port.name,), {}))
        self.outputs.append(port)
