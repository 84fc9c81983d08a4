"""From the graph's inputs to the matrix of doubles that the trees test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.onnx.graph import DOUBLE, FLOAT, Graph, Port
from treeport.ir import Coding, Feature, Forest, Value

MATRIX_NAME = "X"
OUTPUT_NAMES = ("label", "probabilities", "variable")

# A string tensor has no null. onnxruntime turns NaN, None and pandas' NA into the last three.
_MISSING_TEXTS = ("", "nan", "None", "<NA>")

FIRST_CODE = 1
"""What the first category becomes. onnxruntime tests a set as a bit mask only from 1 up."""


@dataclass(frozen=True)
class Tested:
    """The matrix that splits read, and where each of the model's columns is in it."""

    matrix: str
    width: int
    position: Ints
    twin: Ints
    """Where a second copy of each categorical column is: see `ensemble`."""
    raw: list[str]
    """The parts of the same matrix before missing ranges apply, which linear leaves read."""


def missing_texts(feature: Feature) -> list[str]:
    """The texts that stand for a missing value. A category always means itself."""
    categories = set(feature.categories or ())
    spares = (f"<missing {k}>" for k in count(1))
    free = [text for text in _MISSING_TEXTS if text not in categories]
    return free or [next(text for text in spares if text not in categories)]


def input_ports(model: Forest, input_type: str) -> list[Port]:
    if not any(feature.is_text for feature in model.features):
        return [Port(MATRIX_NAME, input_type, len(model.features))]
    pairs = zip(input_names(model.feature_names), model.features, strict=True)
    return [Port(name, "object" if feature.is_text else input_type, 1) for name, feature in pairs]


def input_names(features: Sequence[str]) -> list[str]:
    """For a graph with an input per feature."""
    taken = {*features, *OUTPUT_NAMES}
    return [
        next(new for k in count(1) if (new := name + "_" * k) not in taken)
        if name in ("", *OUTPUT_NAMES)
        else name
        for name in features
    ]


def read_inputs(graph: Graph, model: Forest) -> Tested:
    numeric = [k for k, feature in enumerate(model.features) if not feature.is_text]
    position = np.zeros(len(model.columns), np.int64)
    position[numeric] = range(len(numeric))
    numbers = present = ""
    if numeric:
        ports = [port for port in graph.inputs if port.dtype != "object"]
        numbers = graph.side_by_side("numbers", [port.name for port in ports])
        if ports[0].dtype != "float64":
            numbers = graph.add("doubles", "Cast", numbers, to=DOUBLE)
        present = _blank_missing_ranges(graph, numbers, [model.features[k] for k in numeric])
    categorical = [k for k in model.used_columns if model.columns[k].is_categorical]
    if not numeric and not categorical:
        categorical = [0]  # Trees without a split still need a matrix to count the rows of.
    listed = _listed_codes(model)
    codes = []
    for k in categorical:
        feature = model.features[k]
        if feature.is_text:
            column = graph.inputs[k].name
        else:
            column = graph.columns(f"column_{k}", present, [position[k]])
        codes.append(_encode(graph, f"code_{k}", column, feature, listed.get(k, set())))
    position[categorical] = len(numeric) + np.arange(len(codes))
    twin = position.copy()
    twin[categorical] += len(codes)
    matrix = graph.side_by_side("tested", [present] * bool(numeric) + codes + codes)
    raw = [numbers] * bool(numeric) + codes + codes
    return Tested(matrix, len(numeric) + 2 * len(codes), position, twin, raw)


def _blank_missing_ranges(graph: Graph, numbers: str, features: list[Feature]) -> str:
    if not any(feature.missing_range for feature in features):
        return numbers
    lows, highs = np.transpose([f.missing_range or (math.inf, -math.inf) for f in features])
    above = graph.add("above_low", "GreaterOrEqual", numbers, lows)
    below = graph.add("below_high", "LessOrEqual", numbers, highs)
    within = graph.add("counts_as_missing", "And", above, below)
    return graph.add("present", "Where", within, math.nan, numbers)


def _listed_codes(model: Forest) -> dict[int, set[int]]:
    """By column: the codes that some split names. Every other one goes where an unseen one does."""
    listed: dict[int, set[int]] = {}
    for tree in model.all_trees:
        columns = tree.feature[tree.category_node]
        for column in np.unique(columns).tolist():
            listed.setdefault(column, set()).update(tree.category_code[columns == column].tolist())
    return listed


def _encode(graph: Graph, name: str, column: str, feature: Feature, listed: set[int]) -> str:
    """A category's code, counted from FIRST_CODE; 0 if unseen, and NaN if missing."""
    if feature.coding is Coding.FLOOR32:
        rounded = graph.add("rounded", "Cast", column, to=FLOAT)
        column = graph.add("whole", "Floor", graph.add("widened", "Cast", rounded, to=DOUBLE))
    elif feature.coding is Coding.TRUNCATE:
        size = graph.add("whole_size", "Floor", graph.add("size", "Abs", column))
        column = graph.add("whole", "Mul", graph.add("sign", "Sign", column), size)
    categories = feature.categories or ()
    codes = sorted(listed) if feature.is_coded else range(len(categories))
    missing: Sequence[Value] = missing_texts(feature) if feature.is_text else (math.nan,)
    keys = [*(categories[code] for code in codes), *missing]
    return graph.add(
        name,
        "LabelEncoder",
        column,
        keys_tensor=np.array(keys, dtype=object if feature.is_text else np.float64),
        values_tensor=np.array([*codes, *[math.nan] * len(missing)]) + FIRST_CODE,
        default_tensor=np.zeros(1),
    )
