"""The graph's outputs, in the names and types that skl2onnx gives them."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from treeport.arrays import Array
from treeport.exporters.onnx.arithmetic import Arithmetic
from treeport.exporters.onnx.graph import Graph, Port
from treeport.ir import Output, Program, Role, Value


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


def no_label(tensor: Array) -> Value:
    """The placeholder for "no label" among these labels, since a tensor has no null."""
    if tensor.dtype == object:
        return next(text for k in count() if (text := " " * k) not in tensor)
    return math.nan if tensor.dtype.kind == "f" else int(np.iinfo(np.int64).min)


def add_outputs(graph: Graph, arithmetic: Arithmetic, program: Program) -> None:
    def labels(output: Output, tensor: Array) -> str:
        position = arithmetic.position(arithmetic.column(output.value), len(tensor))
        listed = graph.constant("labels", np.array([*tensor, no_label(tensor)], tensor.dtype))
        return graph.add("chosen", "Gather", listed, position)

    def flat(name: str, dtype: str, column: str) -> None:
        graph.output(Port(name, dtype, None), graph.columns("flat", column, 0))

    if program.is_classifier:
        predictions = program.outputs_in(Role.PREDICTION)
        tensors = label_tensors([output.labels or () for output in predictions])
        columns, dtype = list(map(labels, predictions, tensors)), tensors[0].dtype.name
        if len(columns) == 1:
            flat("label", dtype, columns[0])
        else:
            graph.output(Port("label", dtype, len(columns)), graph.side_by_side("chosen", columns))
    numbers = arithmetic.matrix([output.value for output in program.numeric_outputs])
    name = "probabilities" if program.is_classifier else "variable"
    graph.output(Port(name, "float64", program.output_count), numbers)
    for output in program.outputs_in(Role.EXTRA):
        if output.labels is None:
            flat(str(output.name), "float64", arithmetic.column(output.value))
        else:
            [tensor] = label_tensors([output.labels])
            flat(str(output.name), tensor.dtype.name, labels(output, tensor))
