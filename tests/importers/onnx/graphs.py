"""Small ONNX graphs, written out in full."""

import onnx
from onnx import helper

STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [2.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}


def ml(kind, inputs, outputs, **attributes):
    return helper.make_node(kind, inputs, outputs, domain="ai.onnx.ml", **attributes)


def graph(nodes, outputs, input_type=onnx.TensorProto.FLOAT):
    inputs = [helper.make_tensor_value_info("X", input_type, [None, 1])]
    outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 3)]
    body = helper.make_graph(nodes, "test", inputs, outputs)
    return helper.make_model(body, opset_imports=opsets, ir_version=8)


def regressor(before=(), after=(), input_type=onnx.TensorProto.FLOAT, **changes):
    leaves = {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0]}
    attributes = STUMP | leaves | {"target_weights": [1.0, 3.0], "n_targets": 1} | changes
    read = before[-1].output if before else ["X"]
    nodes = [*before, ml("TreeEnsembleRegressor", read, ["y"], **attributes), *after]
    return graph(nodes, nodes[-1].output, input_type)


def classifier(weights, labels=(10, 20), **changes):
    """`weights` maps each class to its weight in the two leaves."""
    leaves = {
        "class_treeids": [0, 0] * len(weights),
        "class_nodeids": [1, 2] * len(weights),
        "class_ids": [k for k in weights for _ in range(2)],
        "class_weights": [weight for pair in weights.values() for weight in pair],
        "classlabels_int64s": list(labels),
    }
    node = ml("TreeEnsembleClassifier", ["X"], ["label", "p"], **STUMP | leaves | changes)
    return graph([node], node.output)
