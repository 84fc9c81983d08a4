"""From raw scores to the graph's outputs: links and labels."""

from collections.abc import Sequence

import numpy as np

from treeport.arrays import Array
from treeport.exporters.onnx.graph import DOUBLE, INT64, Graph, Port
from treeport.ir import Forest, Link, LinkKind, Target, Value


def label_tensors(classes: Sequence[Sequence[Value]]) -> list[Array]:
    """Each target's labels as the `label` output spells them, all in one type.

    As in skl2onnx, booleans and whole numbers are int64.
    """
    labels = [label for listed in classes for label in listed]
    numbers = [label for label in labels if not isinstance(label, str)]
    if len(numbers) == len(labels):
        if all(number == int(number) and abs(number) < 2**63 for number in numbers):
            return [np.array([int(label) for label in listed], np.int64) for listed in classes]
        if all(float(number) == number for number in numbers):
            return [np.array(listed, np.float64) for listed in classes]
    return [np.array([str(label) for label in listed], object) for listed in classes]


def add_outputs(graph: Graph, model: Forest, scores: str) -> None:
    if len(model.targets) == 1 or (
        not model.is_classifier and len({target.link for target in model.targets}) == 1
    ):
        parts = [(model.targets[0], scores)]
    else:
        parts = [
            (target, graph.columns("target_scores", scores, range(span.start, span.stop)))
            for target, span in zip(model.targets, model.score_slices, strict=True)
        ]
    outputs = graph.side_by_side("outputs", [_target_outputs(graph, *part) for part in parts])
    if model.is_classifier:
        _add_labels(graph, parts)
        graph.output(Port("probabilities", "float64", model.output_count), outputs)
        return
    if model.sorts_outputs:
        count = np.array([model.output_count], np.int64)
        outputs, _ = graph.add_multiple(["sorted", "order"], "TopK", outputs, count, largest=0)
    graph.output(Port("variable", "float64", model.output_count), outputs)


def _add_labels(graph: Graph, parts: list[tuple[Target, str]]) -> None:
    tensors = label_tensors([target.classes or () for target, _ in parts])
    columns = [
        graph.add("target_label", "Gather", graph.constant("classes", tensor), index)
        for tensor, index in zip(tensors, [_class_index(graph, *p) for p in parts], strict=True)
    ]
    if len(parts) == 1:
        labels, width = graph.columns("flat_label", columns[0], 0), None
    else:
        labels, width = graph.side_by_side("labels", columns), len(parts)
    graph.output(Port("label", tensors[0].dtype.name, width), labels)


def _class_index(graph: Graph, target: Target, scores: str) -> str:
    if (cut := target.cut) is None:
        return graph.add("class_index", "ArgMax", scores, axis=1)
    if target.score_count > 1:
        scores = graph.columns("deciding_score", scores, [target.cut_score])
    second = graph.add("wins", "GreaterOrEqual" if cut.inclusive else "Greater", scores, cut.value)
    if cut.winner == 0:
        second = graph.add("loses", "Not", second)
    return graph.add("class_index", "Cast", second, to=INT64)


def _target_outputs(graph: Graph, target: Target, scores: str) -> str:
    linked = _link(graph, target.link, scores)
    if not target.is_single_score_binary:
        return linked
    return graph.side_by_side("both", [graph.add("complement", "Sub", 1.0, linked), linked])


def _link(graph: Graph, link: Link, z: str) -> str:
    if link.scale != 1:
        z = graph.add("scaled", "Mul", z, link.scale)
    z = _function(graph, link.kind, z)
    if link.factor != 1:
        z = graph.add("stretched", "Mul", z, link.factor)
    return z if link.offset == 0 else graph.add("shifted", "Add", z, link.offset)


def _function(graph: Graph, kind: LinkKind, z: str) -> str:
    match kind:
        case LinkKind.IDENTITY:
            return z
        case LinkKind.SIGMOID:
            # onnxruntime's own Sigmoid gives 0 for every probability under 1e-16.
            odds = graph.add("odds_against", "Exp", graph.add("negated", "Neg", z))
            return graph.add("sigmoid", "Reciprocal", graph.add("odds_plus_one", "Add", odds, 1.0))
        case LinkKind.SOFTMAX:
            return graph.add("softmax", "Softmax", z, axis=1)
        case LinkKind.EXP:
            return graph.add("exp", "Exp", z)
        case LinkKind.SOFTPLUS:
            return _softplus(graph, z)
        case LinkKind.SIGNED_SQUARE:
            return graph.add("signed_square", "Mul", z, graph.add("size", "Abs", z))
        case LinkKind.STEP:
            return graph.add("step", "Cast", graph.add("positive", "Greater", z, 0.0), to=DOUBLE)


def _softplus(graph: Graph, z: str) -> str:
    """`max(z, 0) + log1p(exp(-|z|))`. onnxruntime has neither Softplus nor log1p in double."""
    small = graph.add("small", "Exp", graph.add("negated", "Neg", graph.add("size", "Abs", z)))
    rounded = graph.add("one_plus_small", "Add", small, 1.0)
    # What the addition rounded away, put back through the slope of the logarithm.
    lost = graph.add("lost", "Sub", small, graph.add("kept", "Sub", rounded, 1.0))
    correction = graph.add("correction", "Div", lost, rounded)
    log1p = graph.add("log1p", "Add", graph.add("log", "Log", rounded), correction)
    return graph.add("softplus", "Add", graph.add("positive_part", "Relu", z), log1p)
