"""What the trees read, traced back to one input wherever their splits can test that directly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from treeport.arrays import Array, Floats
from treeport.importers.bisection import NumberLine, last_true
from treeport.ir import UNSEEN, Call, Const, Expr, Feature, Input, Ref, Value, ops
from treeport.ir.expressions import post_order

_FLOAT64 = np.dtype(np.float64)


class Lookup(NamedTuple):
    categories: tuple[Value, ...]
    numbers: Array
    """What each category becomes, then an unseen value, then a missing one."""


@dataclass(frozen=True, eq=False)
class Column:
    """A function of one feature. Without a lookup, it is non-decreasing."""

    feature: int
    input_type: np.dtype[Any] = _FLOAT64
    value: Expr = field(default_factory=lambda: Input(0))
    lookup: Lookup | None = None

    def apply(self, numbers: Array) -> Floats:
        [result] = ops.evaluate([self.value], lambda _: numbers.astype(np.float64))
        return np.broadcast_to(result, numbers.shape)

    def if_missing(self) -> float:
        return float(self.apply(np.array([math.nan]))[0])

    def thresholds(self, bounds: Floats) -> Floats:
        """The T for which `x <= T` means that the column is at most each bound; NaN if never."""
        line = NumberLine.of(self.input_type)
        first, last = line.ends
        first -= line.is_float  # Include minus infinity.

        def holds(positions: Array) -> Array:
            return self.apply(line.values(positions)) <= bounds

        low, high = np.full(len(bounds), first), np.full(len(bounds), last)
        found = line.thresholds(last_true(holds, low, high))
        return np.where(holds(high), math.inf, np.where(holds(low), found, math.nan))


@dataclass
class Inputs:
    """The graph's columns, and how its nodes use each, as far as they have been read."""

    names: Sequence[str]
    types: Sequence[np.dtype[Any]]
    named: dict[int, dict[Value, int]] = field(default_factory=dict)
    """The codes of each column of text, and of each whose codes the user has named."""
    tested: dict[int, dict[Value, int]] = field(default_factory=dict)
    """The same for numbers that are only tested for equality."""
    ordered: set[int] = field(default_factory=set)

    def codes(self, position: int) -> dict[Value, int]:
        return (
            self.named[position] if position in self.named else self.tested.setdefault(position, {})
        )

    def feature(self, position: int) -> Feature:
        name, dtype = self.names[position], self.types[position]
        codes = self.named.get(position, self.tested.get(position))
        categories = None if codes is None else tuple(codes)
        if dtype.kind == "O":
            # A feature counts as text by its categories, so even an unread one needs a category.
            return Feature(name, categories or ("",))
        feature = Feature(name, categories, input_dtype=dtype.name)
        return replace(feature, cast_to_float32=dtype == np.float32 and categories is None)

    def column(self, value: Expr, *, may_name_numbers: bool) -> Column | None:
        """None if the value depends on several inputs, or on one in a way that does not fold."""
        nodes = post_order([value])
        match [node for node in nodes if isinstance(node, Input | Ref)]:
            case [Input(position)]:
                column = Column(position, self.types[position], value)
            case _:
                return None
        if position in self.named:
            categories = tuple(self.named[position])
            probes = [*range(len(categories)), UNSEEN]
        elif _is_increasing(value):
            return column
        elif may_name_numbers and (numbers := _numbers_tested(nodes)):
            categories, probes = tuple(map(whole_if_possible, numbers)), [*numbers, math.inf]
        else:
            return None
        return replace(
            column, lookup=Lookup(categories, column.apply(np.array([*probes, math.nan])))
        )


def _is_increasing(value: Expr) -> bool:
    while isinstance(value, Call):
        match value.op, value.operands:
            case (("round32" | "floor" | "ceil"), [inner]):
                value = inner
            case "number", [Call("gt" | "ge", (inner, Const()))]:
                value = inner
            case "where", [Call("is_missing", (tested,)), Const(), inner] if tested is inner:
                value = inner
            case (("add" | "sub" | "max" | "min"), [inner, Const(n)]) | (
                "add",
                [Const(n), inner],
            ) if math.isfinite(n):
                value = inner
            case (("mul" | "div"), [inner, Const(n)]) | ("mul", [Const(n), inner]) if (
                0 < n < math.inf
            ):
                value = inner
            case _:
                return False
    return True


def _numbers_tested(nodes: Sequence[Expr]) -> list[float]:
    """The numbers with which the input is compared for equality, if it has no other use."""
    copies: set[Expr] = {node for node in nodes if isinstance(node, Input)}
    numbers: list[float] = []
    for node in nodes:
        if isinstance(node, Call) and copies.intersection(node.operands):
            match node.op, node.operands:
                case "round32", _:
                    copies.add(node)
                case "find", _:
                    numbers += node.tables[0]
                case "eq", [_, Const(n)]:
                    numbers.append(n)
                case op, _ if op != "is_missing":
                    return []
    return list(dict.fromkeys(numbers)) if all(map(math.isfinite, numbers)) else []


def whole_if_possible(value: Value) -> Value:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value
