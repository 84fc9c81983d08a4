"""One node of a graph, with its attributes as plain values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from treeport.arrays import Array
from treeport.errors import UnsupportedError
from treeport.importers.documents import Fields
from treeport.ir import Link, LinkKind

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_LINKS = {"NONE": LinkKind.IDENTITY, "SOFTMAX": LinkKind.SOFTMAX, "LOGISTIC": LinkKind.SIGMOID}


@dataclass(frozen=True)
class Operator:
    kind: str
    label: str
    attributes: Fields

    @staticmethod
    def of(node: onnx.NodeProto) -> "Operator":
        kind = node.op_type if node.domain in _DOMAINS else f"{node.domain}.{node.op_type}"
        values = {a.name: _plain(onnx.helper.get_attribute_value(a)) for a in node.attribute}
        name = node.name or ", ".join(node.output)
        return Operator(kind, f'"{name}" ({kind})', Fields(values, kind))

    def refuse(self, why: str = "treeport does not read this use of it") -> UnsupportedError:
        return UnsupportedError(
            f"Cannot import the ONNX node {self.label}: {why}. "
            "Convert the model that the graph was made from instead."
        )

    def choice(self, key: str, names: tuple[str, ...], default: str) -> str:
        """An enumerated attribute by name. TreeEnsemble stores it as a number."""
        given = self.attributes.content.get(key, default)
        return names[given] if isinstance(given, int) and 0 <= given < len(names) else str(given)

    def link(self) -> Link:
        if (name := self.choice("post_transform", _TRANSFORMS, "NONE")) not in _LINKS:
            raise self.refuse(f"its post_transform is {name}")
        return Link(_LINKS[name])

    def cast_type(self) -> np.dtype[Any]:
        return element_type(self.attributes.integer("to"))


def element_type(number: int) -> np.dtype[Any]:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(number))


def as_array(tensor: onnx.TensorProto) -> Array:
    if onnx.external_data_helper.uses_external_data(tensor):
        raise UnsupportedError(
            f'The ONNX tensor "{tensor.name}" is stored in another file. '
            "Open the model with onnx.load, and pass it to treeport.convert."
        )
    return onnx.numpy_helper.to_array(tensor)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list) and value and isinstance(value[0], bytes):
        return [text.decode() for text in value]
    return as_array(value) if isinstance(value, onnx.TensorProto) else value
