"""Lets `skl2onnx.to_onnx` convert treeport's estimators, by splicing in treeport's own graph."""

from typing import Any

import onnx
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types

from treeport.errors import UnsupportedError
from treeport.exporters.onnx import export_onnx
from treeport.ir import Forest

_ALIAS = "TreeportTree"
_ML_DOMAIN = "ai.onnx.ml"


def register_and_declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    """The first call from skl2onnx. Only a registered class may be given options."""
    register(type(estimator))
    return _declare_outputs(estimator, scope, inputs)


def register(kind: type) -> None:
    options = {"zipmap": [False]}
    update_registered_converter(kind, _ALIAS, set_shapes, add_graph, parser=_parse, options=options)


def _parse(scope: Any, estimator: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(_ALIAS, estimator)
    operator.inputs = inputs
    operator.outputs.extend(_declare_outputs(estimator, scope, inputs))
    return operator.outputs


def _declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    model: Forest = estimator._treeport_model()
    is_double = any(isinstance(i.type, data_types.DoubleTensorType) for i in inputs)
    numbers = data_types.DoubleTensorType if is_double else data_types.FloatTensorType
    if (classes := model.targets[0].classes) is None:
        return [scope.declare_local_variable("variable", numbers())]
    labels = data_types.StringTensorType if type(classes[0]) is str else data_types.Int64TensorType
    return [
        scope.declare_local_variable("label", labels()),
        scope.declare_local_variable("probabilities", numbers()),
    ]


def set_shapes(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    *labels, numbers = operator.outputs
    numbers.type.shape = [rows, operator.raw_operator._treeport_model().output_count]
    for label in labels:
        label.type.shape = [rows]


def add_graph(scope: Any, operator: Any, container: Any) -> None:
    model: Forest = operator.raw_operator._treeport_model()
    proto = onnx.load_model_from_string(bytes(export_onnx(model)))
    graph = onnx.compose.add_prefix_graph(proto.graph, scope.get_unique_variable_name("tree") + "_")
    _require_opsets(container, {opset.domain: opset.version for opset in proto.opset_import})
    container.initializers.extend(graph.initializer)
    for node in graph.node:
        node.name = scope.get_unique_operator_name(node.op_type)
        container.nodes.append(node)
    _connect_inputs(scope, operator.inputs, list(graph.input), model, container)
    for own, variable in zip(graph.output, operator.outputs, strict=True):
        _convert(scope, container, own.name, variable.full_name, _element_type(variable))


def _require_opsets(container: Any, needed: dict[str, int]) -> None:
    targets = container.target_opset_all
    if any(targets.get(domain, version) < version for domain, version in needed.items()):
        raise UnsupportedError(
            f"treeport's trees need the ONNX opsets {needed}. Raise target_opset, or leave it out."
        )
    if isinstance(container.nodes, _Nodes):
        return  # An earlier tree of the same ensemble already did this.
    asked, nodes = _OpsetsAskedFor(), _Nodes()
    for opset in (*container.node_domain_version_pair_sets, ("", needed[""])):
        asked.add(opset)
    for node in container.nodes:
        nodes.append(node)
    container.node_domain_version_pair_sets, container.nodes = asked, nodes
    container.target_opset_all = needed | targets


class _Nodes(list[onnx.NodeProto]):
    """Refuses the operators that ai.onnx.ml 5 dropped, before the tree or after."""

    def append(self, node: onnx.NodeProto) -> None:
        if node.op_type in ("TreeEnsembleClassifier", "TreeEnsembleRegressor"):
            raise UnsupportedError(
                f"skl2onnx writes another library's trees as {node.op_type}, which cannot share "
                "a graph with treeport's TreeEnsemble. Use trees of one library only."
            )
        super().append(node)


class _OpsetsAskedFor(set[tuple[str, int]]):
    """Leaves out ai.onnx.ml, whether a node asks for it before the tree or after.

    skl2onnx lets no node ask for a version above 3, but writes a target that no node asks for.
    Its operators, but for trees, are the same in the later versions.
    """

    def add(self, opset: tuple[str, int]) -> None:
        if opset[0] != _ML_DOMAIN:
            super().add(opset)


def _connect_inputs(
    scope: Any, variables: list[Any], ports: list[Any], model: Forest, container: Any
) -> None:
    """The graph takes one matrix of doubles or, if any feature is text, a tensor per column."""
    is_text = [_element_type(variable) == onnx.TensorProto.STRING for variable in variables]
    if not any(feature.is_text for feature in model.features) and not any(is_text):
        parts = [scope.get_unique_variable_name("doubles") for _ in variables]
        for variable, part in zip(variables, parts, strict=True):
            _convert(scope, container, variable.full_name, part, onnx.TensorProto.DOUBLE)
        name = scope.get_unique_operator_name("Concat")
        container.add_node("Concat", parts, ports[0].name, name=name, axis=1)
    elif is_text == [feature.is_text for feature in model.features]:
        for variable, port in zip(variables, ports, strict=True):
            kind = port.type.tensor_type.elem_type
            _convert(scope, container, variable.full_name, port.name, kind)
    else:
        raise UnsupportedError(
            "A tree that reads text needs one input for each column, of that column's type. "
            "Give skl2onnx a data frame, or encode the text in an earlier step of the Pipeline."
        )


def _element_type(variable: Any) -> int:
    return int(variable.type.to_onnx_type().tensor_type.elem_type)


def _convert(scope: Any, container: Any, source: str, result: str, element_type: int) -> None:
    name = scope.get_unique_operator_name("Cast")
    if element_type == onnx.TensorProto.STRING:
        container.add_node("Identity", source, result, name=name)
    else:
        container.add_node("Cast", source, result, name=name, to=element_type)
