"""What a trace needs to know about its expressions: their values, their ranges and their inputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir import Call, Const, Expr, Scorer, ops
from treeport.ir.expressions import as_expr, post_order


@dataclass(frozen=True, eq=False, kw_only=True)
class Computed(Call):
    """A call of the source's own function. Folding uses that, and an export prints `formula`.

    Two with the same `op` and operands must be the same function.
    """

    function: Callable[..., Floats]
    formula: Callable[..., Expr]
    edges: tuple[float, ...] | None = None
    """The function of one operand is monotone or NaN between these. None if it is periodic."""
    is_exact: bool = False
    """Whether the formula matches the function bit for bit."""
    beyond_formula: Callable[..., Expr] | None = None
    """A test for the operands on which the formula does not hold."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Predicted(Computed):
    """An output of a model that the code calls. Its formula takes that model's `Result`."""

    model: Scorer


def evaluate(roots: Sequence[Expr], known: dict[Expr, Array]) -> list[Array]:
    """The roots' values. `known` has those of the inputs, and gains those of every node."""
    for node in post_order(roots, skip=known):
        if isinstance(node, Const):
            known[node] = np.asarray(node.value)
            continue
        assert isinstance(node, Call)
        known[node] = _apply(node, [known[operand] for operand in node.operands])
    return [known[root] for root in roots]


def _apply(node: Call, operands: list[Array]) -> Array:
    if not isinstance(node, Computed):
        return ops.apply(node, operands)
    columns = np.broadcast_arrays(*operands)
    with np.errstate(all="ignore"):
        result = node.function(*(column.ravel() for column in columns))
    return np.asarray(result, dtype=np.float64).reshape(columns[0].shape)


def is_test(node: Expr) -> bool:
    """Whether it gives a boolean, as opposed to a number."""
    if isinstance(node, Const):
        return isinstance(node.value, bool)
    return type(node) is Call and ops.OPS[node.op].gives_boolean


def is_inexact(node: Expr) -> bool:
    if isinstance(node, Computed):
        return not node.is_exact
    return isinstance(node, Call) and not ops.OPS[node.op].is_exact


class Span(NamedTuple):
    """Bounds on a node's values, apart from NaN."""

    low: float = -math.inf
    high: float = math.inf
    is_whole: bool = False

    @property
    def size(self) -> float:
        """How many values it allows."""
        return self.high - self.low + 1 if self.is_whole else math.inf

    @staticmethod
    def of(numbers: Sequence[float] | Array, are_whole: bool | None = None) -> "Span":
        present = np.asarray(numbers, dtype=np.float64)
        present = present[~np.isnan(present)]
        if not len(present):
            return Span(math.inf, -math.inf, True)
        is_whole = bool((present == np.floor(present)).all()) if are_whole is None else are_whole
        return Span(float(present.min()), float(present.max()), is_whole)


_FIXED_SPANS = {
    "number": (0, 1), "year": (1, 9999), "month": (1, 12), "day": (1, 31),
    "weekday": (0, 6), "day_of_year": (1, 366), "hour": (0, 23), "minute": (0, 59),
    "second": (0, 59),
}  # fmt: skip
_ROUNDINGS = ("floor", "ceil", "trunc", "rint")
# Ops whose extremes lie at the ends of their operands' ranges.
_BY_CORNERS = (*_ROUNDINGS, "add", "sub", "mul", "neg", "round32", "max", "min")


class Graph:
    """The nodes of one trace. Equal expressions are interned, so they compare by identity."""

    def __init__(self) -> None:
        self._nodes: dict[object, Expr] = {}
        self._canonical: dict[Expr, Expr] = {}
        self._parents: dict[Expr, Expr | None] = {}
        self.spans: dict[Expr, Span] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def add(self, root: Expr) -> Expr:
        for node in post_order([root], skip=self._canonical):
            merged = self._canonical[node] = self._merged(node)
            self._canonical[merged] = merged
        return self._canonical[root]

    def _merged(self, node: Expr) -> Expr:
        if isinstance(node, Call):
            operands = tuple(self._canonical[operand] for operand in node.operands)
            if node.op == "where" and isinstance(operands[0], Const):
                return operands[1 if operands[0].value else 2]
            if node.op == "where" and operands[1] is operands[2]:
                return operands[1]
            if node.op == "and" and (fixed := [c for c in operands if isinstance(c, Const)]):
                return operands[operands[0] is fixed[0]] if fixed[0].value else fixed[0]
            if node.op == "not" and isinstance(inner := operands[0], Call) and inner.op == "not":
                return inner.operands[0]
            node = replace(node, operands=operands)
            if not all(isinstance(operand, Const) for operand in operands):
                tables = (np.array(table).tobytes() for table in node.tables)
                return self._nodes.setdefault((node.op, operands, *tables), node)
            node = as_expr(evaluate([node], {})[0].item())
        return self._nodes.setdefault(repr(node.value) if isinstance(node, Const) else node, node)

    def dominators(self, root: Expr) -> list[Expr]:
        """The root, and then its dominators: each deeper node that all its inputs pass through."""
        for node in post_order([root], skip=self._parents):
            operands = node.operands if isinstance(node, Call) else ()
            chains = [self._chain(o) for o in dict.fromkeys(operands) if not isinstance(o, Const)]
            shared = set.intersection(*map(set, chains)) if chains else set()
            self._parents[node] = next(n for n in chains[0] if n in shared) if shared else None
        return self._chain(root)

    def _chain(self, node: Expr) -> list[Expr]:
        chain = [node]
        while (parent := self._parents[chain[-1]]) is not None:
            chain.append(parent)
        return chain

    def span(self, root: Expr) -> Span:
        for node in post_order([root], skip=self.spans):
            self.spans[node] = self._span(node)
        return self.spans[root]

    def _span(self, node: Expr) -> Span:
        if isinstance(node, Const):
            return Span.of([node.value])
        if not isinstance(node, Call):
            return Span()
        if is_test(node) or node.op in _FIXED_SPANS:
            return Span(*_FIXED_SPANS.get(node.op, (0, 1)), True)
        if node.op in ("item", "find", "bucket"):
            size = len(node.tables[0])
            ends = {"item": node.tables[0], "find": (-1, size - 1), "bucket": (0, size)}
            return Span.of(ends[node.op])
        spans = [self.spans[operand] for operand in node.operands]
        if node.op == "where":
            _, a, b = spans
            return Span(min(a.low, b.low), max(a.high, b.high), a.is_whole and b.is_whole)
        is_whole = node.op in _ROUNDINGS or all(span.is_whole for span in spans)
        if node.op == "abs":
            return Span(0, max(-spans[0].low, spans[0].high), is_whole)
        is_by_constant = node.op == "div" and spans[1].low == spans[1].high != 0
        if not (is_by_constant or (node.op in _BY_CORNERS and len(spans) <= 2)):
            return Span()
        corners = ops.apply(node, np.meshgrid(*(np.array(s[:2], dtype=float) for s in spans)))
        is_whole &= not is_by_constant
        return Span(is_whole=is_whole) if np.isnan(corners).any() else Span.of(corners, is_whole)
