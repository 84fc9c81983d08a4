"""A program's expressions as ONNX nodes. Each value is a tensor of shape [N, 1]."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from treeport.exporters.onnx.graph import DOUBLE, FLOAT, INT64, Graph
from treeport.exporters.onnx.inputs import Inputs, encode
from treeport.ir import Call, Const, Expr, Input, Ref
from treeport.ir.expressions import Constants, fold

# onnxruntime's own Sigmoid gives 0 for every probability under 1e-16, and its Max and Min do not
# always pass NaN on. Those ops are expanded, as are all that it has only for float32.
_OPERATORS = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "neg": "Neg", "abs": "Abs", "floor": "Floor",
    "sqrt": "Sqrt", "exp": "Exp", "sin": "Sin", "lt": "Less", "le": "LessOrEqual",
    "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal", "and": "And", "or": "Or", "not": "Not",
    "where": "Where",
}  # fmt: skip


class Arithmetic:
    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        self._graph, self._inputs = graph, inputs
        self._tensors: dict[Expr, str] = {}
        self._places: dict[Expr, tuple[str, int, int]] = {}
        """For a forest's score: its matrix, its column there, and the matrix's width."""

    def bind(self, name: str, value: Expr) -> None:
        self._tensors[Ref(name)] = fold([value], self._tensor)[0]

    def bind_columns(self, names: Sequence[str], matrix: str) -> None:
        self._places |= {Ref(name): (matrix, k, len(names)) for k, name in enumerate(names)}

    def column(self, value: Expr) -> str:
        """The tensor of an `Input`, a `Ref` or a `Const`."""
        return self._spread(value, self._tensor(value, []))

    def matrix(self, values: Sequence[Expr], tensors: Sequence[str] = ()) -> str:
        """The values side by side. Columns of one matrix are taken from it in one step."""
        places = [self._place(value) for value in values]
        if all(places) and len({place[0] for place in places if place}) == 1:
            matrix, _, width = places[0] or ("", 0, 0)
            which = [place[1] for place in places if place]
            is_whole = which == list(range(width))
            return matrix if is_whole else self._graph.columns("columns", matrix, which)
        columns = map(self._spread, values, tensors or [self._tensor(v, []) for v in values])
        return self._graph.side_by_side("matrix", list(columns))

    def position(self, index: str, count: int) -> str:
        """Indices as integers, with `count` for any that is not valid in a list that long."""
        add = self._graph.add
        within = add(
            "within",
            "And",
            add("from_first", "GreaterOrEqual", index, 0.0),
            add("before_end", "Less", index, float(count)),
        )
        is_whole = add("is_whole", "Equal", index, add("whole", "Floor", index))
        valid = add("valid", "Where", add("is_valid", "And", within, is_whole), index, float(count))
        return add("position", "Cast", valid, to=INT64)

    def _place(self, value: Expr) -> tuple[str, int, int] | None:
        return (
            self._inputs.place(value.index) if isinstance(value, Input) else self._places.get(value)
        )

    def _tensor(self, node: Expr, operands: list[str]) -> str:
        graph = self._graph
        if isinstance(node, Call):
            if node.op in _OPERATORS:
                return graph.add(node.op, _OPERATORS[node.op], *operands)
            return _SEQUENCES[node.op](self, node, operands, *node.tables)
        if isinstance(node, Const):
            return graph.scalar(node.value)
        if node not in self._tensors:
            if self._place(node):
                self._tensors[node] = self.matrix([node])
            else:
                assert isinstance(node, Input)
                self._tensors[node] = self._inputs.code(node.index)
        return self._tensors[node]

    def _spread(self, value: Expr, tensor: str) -> str:
        if not isinstance(value, Const):
            return tensor
        return self._graph.add("constant_column", "Expand", tensor, self._column_shape)

    @cached_property
    def _column_shape(self) -> str:
        return self._graph.add("column_shape", "Shape", self.column(Input(0)))

    def _divide(self, node: Call, operands: list[str]) -> str:
        # onnxruntime would rewrite `1 / x * y` as `y / x`, which rounds differently.
        if isinstance(one := node.operands[0], Const) and one.value == 1:
            return self._graph.add("reciprocal", "Reciprocal", operands[1])
        return self._graph.add("div", "Div", *operands)

    def _is_missing(self, _: Call, operands: list[str]) -> str:
        return self._graph.is_nan(operands[0])

    def _log(self, _: Call, operands: list[str]) -> str:
        add, [x] = self._graph.add, operands
        if self._graph.ml_opset == 5:
            return add("log", "Log", x)
        # Older runtimes take every subnormal number for the smallest normal one.
        scaled = add("log", "Log", add("scaled", "Mul", x, 2.0**64))
        tiny = add("log", "Sub", scaled, 64 * math.log(2))
        return add(
            "log", "Where", add("is_tiny", "Less", x, 2.0**-1022), tiny, add("log", "Log", x)
        )

    def _round32(self, _: Call, operands: list[str]) -> str:
        rounded = self._graph.add("rounded", "Cast", *operands, to=FLOAT)
        return self._graph.add("round32", "Cast", rounded, to=DOUBLE)

    def _item(self, _: Call, operands: list[str], table: Constants) -> str:
        position = self.position(operands[0], len(table))
        return self._graph.add("item", "Gather", [*table, math.nan], position)

    def _find(self, _: Call, operands: list[str], values: Constants) -> str:
        return encode(self._graph, operands[0], dict(zip(values, range(len(values)), strict=True)))

    def _bucket(self, _: Call, operands: list[str], edges: Constants) -> str:
        add, [x] = self._graph.add, operands
        passed = add("passed", "Cast", add("is_above", "Greater", x, edges), to=DOUBLE)
        count = add("count", "ReduceSum", passed, np.ones(1, np.int64))
        return add("bucket", "Where", self._graph.is_nan(x), x, count)

    def _argmax(self, node: Call, operands: list[str]) -> str:
        add, matrix = self._graph.add, self.matrix(node.operands, operands)
        first = add("first", "Cast", add("highest", "ArgMax", matrix, axis=1), to=DOUBLE)
        return add("argmax", "Where", self._has_missing(matrix), 0.0, first)

    def _weighted_median(self, node: Call, operands: list[str], weights: Constants) -> str:
        graph, matrix = self._graph, self.matrix(node.operands, operands)
        ascending, order = graph.add_multiple(
            ["ascending", "order"], "TopK", matrix, np.array([len(weights)], np.int64), largest=0
        )
        ordered = graph.add("weights", "Gather", weights, order)
        running = graph.add("running_weight", "CumSum", ordered, np.int64(1))
        half = graph.add("half_weight", "Div", graph.columns("all_weight", running, [-1]), 2.0)
        reached = graph.add("reached", "GreaterOrEqual", running, half)
        rank = graph.add("rank", "ArgMax", graph.add("ones", "Where", reached, 1.0, 0.0), axis=1)
        median = graph.add("median", "GatherElements", ascending, rank, axis=1)
        return graph.add("weighted_median", "Where", self._has_missing(matrix), math.nan, median)

    def _has_missing(self, matrix: str) -> str:
        add = self._graph.add
        gaps = add("gaps", "Cast", self._graph.is_nan(matrix), to=DOUBLE)
        count = add("gap_count", "ReduceSum", gaps, np.ones(1, np.int64))
        return add("has_missing", "Greater", count, 0.0)


_SEQUENCES: dict[str, Callable[..., str]] = {
    "div": Arithmetic._divide,
    "is_missing": Arithmetic._is_missing,
    "log": Arithmetic._log,
    "round32": Arithmetic._round32,
    "item": Arithmetic._item,
    "find": Arithmetic._find,
    "bucket": Arithmetic._bucket,
    "argmax": Arithmetic._argmax,
    "weighted_median": Arithmetic._weighted_median,
}

SPELLED = {*_OPERATORS, *_SEQUENCES}
