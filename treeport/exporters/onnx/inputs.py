"""The graph's inputs: one matrix of numbers, or a tensor for each column if any is text."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count

import numpy as np

from treeport.arrays import Floats
from treeport.exporters.onnx.graph import DOUBLE, INT64, Graph, ListOf, Port
from treeport.ir import UNSEEN, Feature, Program, Role, Value

MATRIX_NAME = "X"
OUTPUT_NAMES = ("label", "probabilities", "variable")

# A string tensor has no null. onnxruntime turns NaN, None and pandas' NA into the last three.
_MISSING_TEXTS = ("", "nan", "None", "<NA>")


def output_names(program: Program) -> list[str]:
    extras = (str(output.name) for output in program.outputs_in(Role.EXTRA))
    return [*OUTPUT_NAMES, *extras]


def missing_texts(feature: Feature) -> list[str]:
    """The texts that stand for a missing value. A category always means itself."""
    categories = set(feature.categories or ())
    spares = (f"<missing {k}>" for k in count(1))
    free = [text for text in _MISSING_TEXTS if text not in categories]
    return free or [next(text for text in spares if text not in categories)]


def input_ports(program: Program, input_type: str) -> list[Port]:
    if not any(feature.is_text for feature in program.features):
        return [Port(MATRIX_NAME, input_type, len(program.features))]
    names = input_names(program.feature_names, output_names(program))
    pairs = zip(names, program.features, strict=True)
    return [Port(name, "object" if feature.is_text else input_type, 1) for name, feature in pairs]


def input_names(features: Sequence[str], outputs: Sequence[str] = OUTPUT_NAMES) -> list[str]:
    """The input names of a graph that has one input per feature."""
    reserved = {"", *outputs}
    taken = {*features, *reserved}
    return [
        next(new for k in count(1) if (new := name + "_" * k) not in taken)
        if name in reserved
        else name
        for name in features
    ]


class Inputs:
    def __init__(self, graph: Graph, features: Sequence[Feature]) -> None:
        self._graph, self._features = graph, features
        numeric = [index for index, feature in enumerate(features) if not feature.is_text]
        self._column_of = {index: column for column, index in enumerate(numeric)}

    def place(self, index: int) -> tuple[str, int, int] | None:
        """For a plain number: the matrix that holds it, its column, and the matrix's width."""
        if self._features[index].is_named:
            return None
        return self._numbers, self._column_of[index], len(self._column_of)

    def code(self, index: int) -> str:
        """The code tensor of a feature with named categories."""
        graph, feature = self._graph, self._features[index]
        codes = {category: code for code, category in enumerate(feature.categories or ())}
        if feature.is_text:
            return encode(graph, graph.inputs[index].name, codes, missing_texts(feature))
        return encode(
            graph, graph.columns("column", self._numbers, [self._column_of[index]]), codes
        )

    @cached_property
    def _numbers(self) -> str:
        ports = [port for port in self._graph.inputs if port.dtype != "object"]
        numbers = self._graph.side_by_side("numbers", [port.name for port in ports])
        if ports[0].dtype == "float64":
            return numbers
        return self._graph.add("doubles", "Cast", numbers, to=DOUBLE)


def encode(
    graph: Graph, column: str, codes: Mapping[Value, int], missing: Sequence[Value] = (math.nan,)
) -> str:
    """Each value's code, UNSEEN for any other, and NaN for those that mean missing."""
    is_text = isinstance(missing[0], str)
    if graph.ml_opset < 5:
        return _mapped(graph, column, codes, missing) if is_text else _matched(graph, column, codes)
    return graph.add(
        "code",
        "LabelEncoder",
        column,
        keys_tensor=np.array([*codes, *missing], dtype=object if is_text else np.float64),
        values_tensor=np.array([*codes.values(), *[math.nan] * len(missing)]),
        default_tensor=np.array([UNSEEN], np.float64),
    )


def _mapped(graph: Graph, column: str, codes: Mapping[Value, int], missing: Sequence[Value]) -> str:
    """The old LabelEncoder has no doubles, and tract has only CategoryMapper."""
    texts = [*codes, *missing]
    position = graph.add(
        "text_position",
        "CategoryMapper",
        column,
        cats_strings=ListOf(np.array(texts, object)),
        cats_int64s=ListOf(np.arange(len(texts))),
        default_int64=len(texts),
    )
    return graph.add(
        "code", "Gather", [*codes.values(), *[math.nan] * len(missing), UNSEEN], position
    )


def _matched(graph: Graph, column: str, codes: Mapping[Value, int]) -> str:
    """A binary search among the numbers, and then a test for equality."""
    ascending = sorted(codes, key=float)
    numbers = np.array([*ascending, math.inf], np.float64)
    position = search(graph, column, [numbers])
    is_found = graph.add(
        "is_found", "Equal", graph.add("nearest", "Gather", numbers, position), column
    )
    listed = np.array([*map(codes.get, ascending), UNSEEN], np.float64)
    code = graph.add(
        "code", "Where", is_found, graph.add("code", "Gather", listed, position), float(UNSEEN)
    )
    return graph.add("code", "Where", graph.is_nan(column), column, code)


def search(graph: Graph, matrix: str, tables: Sequence[Floats]) -> str:
    """How many entries of its column's table are below each cell. A table's last is infinity."""
    spans = np.array(list(map(len, tables)))
    table = graph.constant("sorted", np.concatenate(tables))
    position = first = graph.constant("first", spans.cumsum() - spans)
    while position == first or (spans > 1).any():
        halves = spans // 2
        middle = graph.add("middle", "Add", position, np.maximum(halves - 1, 0))
        is_above = graph.add(
            "is_above", "Greater", matrix, graph.add("cut", "Gather", table, middle)
        )
        step = graph.add("step", "Mul", graph.add("ones", "Cast", is_above, to=INT64), halves)
        position, spans = graph.add("position", "Add", position, step), spans - halves
    return graph.add("rank", "Sub", position, first)
