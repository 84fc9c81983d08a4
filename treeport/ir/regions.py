"""The region of inputs that reaches each node, as the allowed values of each tested column."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from treeport.ir.feature import Feature
from treeport.ir.tree import Tree
from treeport.ir.walk import Condition, conditions


class Span(NamedTuple):
    """The numbers with `low < x <= high`. A `low` of -inf is no bound, so -inf is included."""

    low: float = -math.inf
    high: float = math.inf
    missing: bool = True


class CodeSet(NamedTuple):
    bits: int
    """Bit k is set if code k is allowed."""
    unseen: bool = True
    missing: bool = True

    def codes(self) -> list[int]:
        packed = self.bits.to_bytes((self.bits.bit_length() + 7) // 8, "little")
        bits = np.unpackbits(np.frombuffer(packed, np.uint8), bitorder="little")
        codes: list[int] = np.flatnonzero(bits).tolist()
        return codes


Allowed: TypeAlias = Span | CodeSet
Region: TypeAlias = dict[int, Allowed]
"""By column, in the order first tested. A column that is absent may hold anything."""


def code_bits(codes: Iterable[int]) -> int:
    bits = 0
    for code in codes:
        bits |= 1 << code
    return bits


def anything(column: Feature) -> Allowed:
    if not column.is_categorical:
        return Span()
    both_booleans = column.is_boolean and column.category_count == 2
    return CodeSet((1 << column.category_count) - 1, unseen=not both_booleans)


def narrow(allowed: Allowed, condition: Condition) -> Allowed:
    missing = allowed.missing and condition.missing
    if isinstance(allowed, Span):
        if condition.operator == "<=":
            return Span(allowed.low, min(allowed.high, condition.threshold), missing)
        return Span(max(allowed.low, condition.threshold), allowed.high, missing)
    if condition.operator == "in":
        return CodeSet(allowed.bits & code_bits(condition.codes), False, missing)
    return CodeSet(allowed.bits & ~code_bits(condition.codes), allowed.unseen, missing)


def has_present_values(allowed: Allowed, column: Feature) -> bool:
    if isinstance(allowed, CodeSet):
        return allowed.bits != 0 or allowed.unseen
    if column.missing_range is not None:
        first, last = column.missing_range
        lowest = allowed.low if allowed.low == -math.inf else math.nextafter(allowed.low, math.inf)
        if first <= lowest and allowed.high <= last:
            return False
    return allowed.low < allowed.high


def branches(
    tree: Tree, node: int, region: Region, columns: Sequence[Feature]
) -> list[tuple[int, Region]]:
    """The children of a split that some row of `region` reaches, each with its own region."""
    index = int(tree.feature[node])
    column = columns[index]
    allowed = region.get(index) or anything(column)
    parts: Sequence[Allowed]
    if isinstance(allowed, Span):  # As `narrow` would, without the cost of two Conditions.
        (low, high, missing), cut = allowed, float(tree.threshold[node])
        goes_right = bool(tree.missing_child[node])
        parts = (
            Span(low, min(high, cut), missing and not goes_right),
            Span(max(low, cut), high, missing and goes_right),
        )
    else:
        parts = [narrow(allowed, condition) for condition in conditions(tree, node)]
    return [
        (child, region | {index: part})
        for child, part in enumerate(parts, int(tree.first_child[node]))
        if part.missing or has_present_values(part, column)
    ]


def regions(tree: Tree, columns: Sequence[Feature]) -> Iterator[tuple[int, Region]]:
    """Each node that some row can reach, with its region, in preorder."""
    is_split = (tree.feature >= 0).tolist()
    pending: list[tuple[int, Region]] = [(0, {})]
    while pending:
        node, region = pending.pop()
        yield node, region
        if is_split[node]:
            pending += reversed(branches(tree, node, region, columns))
