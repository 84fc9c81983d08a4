"""Build the matrix of doubles that a forest's splits test."""

import math
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.onnx.arithmetic import Arithmetic
from treeport.exporters.onnx.graph import Graph
from treeport.ir import Feature, Run

FIRST_CODE = 1
"""What the first category becomes. onnxruntime tests a set as a bit mask only from 1 up."""


@dataclass(frozen=True)
class Tested:
    """The matrix that splits read, and where each of the forest's features is in it."""

    matrix: str
    position: Ints
    twin: Ints
    """Where a second copy of each categorical column is: see `ensemble`."""
    numbers: str
    """The matrix's first columns, before missing ranges apply. Linear leaves read these."""


def tested_matrix(graph: Graph, arithmetic: Arithmetic, run: Run) -> Tested:
    """The forest's categorical features must already be read as codes."""
    features = run.forest.features
    numeric = [k for k, feature in enumerate(features) if not feature.is_categorical]
    categorical = [k for k in run.forest.used_columns if features[k].is_categorical]
    if not numeric and not categorical:
        categorical = [0]  # Trees without a split still need a matrix, to count its rows.
    position = np.zeros(len(features), np.int64)
    position[numeric + categorical] = range(len(numeric) + len(categorical))
    twin = position.copy()
    twin[categorical] += len(categorical)
    parts, numbers = [], ""
    if numeric:
        numbers = arithmetic.matrix([run.reads[k] for k in numeric])
        parts.append(_blank_missing_ranges(graph, numbers, [features[k] for k in numeric]))
    if categorical:
        codes = arithmetic.matrix([run.reads[k] for k in categorical])
        parts += [graph.add("codes", "Add", codes, float(FIRST_CODE))] * 2
    return Tested(graph.side_by_side("tested", parts), position, twin, numbers)


def _blank_missing_ranges(graph: Graph, numbers: str, features: list[Feature]) -> str:
    """All columns at once, since a sparse model may have a range on each of thousands."""
    if not any(feature.missing_range for feature in features):
        return numbers
    lows, highs = np.transpose([f.missing_range or (math.inf, -math.inf) for f in features])
    above = graph.add("above_low", "GreaterOrEqual", numbers, lows)
    below = graph.add("below_high", "LessOrEqual", numbers, highs)
    within = graph.add("counts_as_missing", "And", above, below)
    return graph.add("present", "Where", within, math.nan, numbers)
