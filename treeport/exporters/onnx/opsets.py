"""The versions of ai.onnx.ml that can be written, and the oldest standard opset for a graph."""

from dataclasses import dataclass

from treeport.errors import InputError
from treeport.exporters.onnx.graph import Graph

# The first opset in which an operator takes what the graphs give it. The others need only 11.
_FIRST_OPSET = {"LessOrEqual": 12, "GreaterOrEqual": 12, "ReduceSum": 13}
_IR_VERSION_OF_OPSET = {11: 6, 12: 7, 13: 7, 21: 10}


@dataclass(frozen=True)
class MlOpset:
    version: int
    runtime: str
    """The oldest onnxruntime on which the tests run it."""
    min_ir_version: int
    min_opset: int = 11

    def opset(self, graph: Graph) -> int:
        return max(self.min_opset, *(_FIRST_OPSET.get(node.operator, 0) for node in graph.nodes))

    def ir_version(self, graph: Graph) -> int:
        return max(self.min_ir_version, _IR_VERSION_OF_OPSET[self.opset(graph)])


ML_OPSETS = {
    1: MlOpset(1, runtime="1.17.3", min_ir_version=6),
    3: MlOpset(3, runtime="1.17.3", min_ir_version=8),
    5: MlOpset(5, runtime="1.23", min_ir_version=10, min_opset=21),
}


def ml_opset_of(version: object) -> MlOpset:
    for known, opset in ML_OPSETS.items():
        if version == known and not isinstance(version, bool):
            return opset
    raise InputError(
        f"ml_opset must be 5, 3 or 1, not {version!r}. A runtime that takes opset 4 also takes 3, "
        "and one that takes 2 also takes 1."
    )
