"""Arithmetic on one row's values.

A value is a float64, where NaN means missing, or a boolean. A category is its code. Python's
operators build expressions, so `1 / (1 + call("exp", -z))` is one. `ops.py` defines each operation.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Constants: TypeAlias = tuple[float, ...]
T = TypeVar("T")


class Expr:
    """The base of `Const`, `Input`, `Ref` and `Call`."""

    # Without this, a numpy number on the left of an operator would make an array of objects.
    __array_ufunc__ = None

    def __add__(self, other: "Operand") -> "Call":
        return call("add", self, other)

    def __radd__(self, other: float) -> "Call":
        return call("add", other, self)

    def __sub__(self, other: "Operand") -> "Call":
        return call("sub", self, other)

    def __rsub__(self, other: float) -> "Call":
        return call("sub", other, self)

    def __mul__(self, other: "Operand") -> "Call":
        return call("mul", self, other)

    def __rmul__(self, other: float) -> "Call":
        return call("mul", other, self)

    def __truediv__(self, other: "Operand") -> "Call":
        return call("div", self, other)

    def __rtruediv__(self, other: float) -> "Call":
        return call("div", other, self)

    def __neg__(self) -> "Call":
        return call("neg", self)

    def __abs__(self) -> "Call":
        return call("abs", self)

    def __lt__(self, other: "Operand") -> "Call":
        return call("lt", self, other)

    def __le__(self, other: "Operand") -> "Call":
        return call("le", self, other)

    def __gt__(self, other: "Operand") -> "Call":
        return call("gt", self, other)

    def __ge__(self, other: "Operand") -> "Call":
        return call("ge", self, other)

    def __and__(self, other: "Operand") -> "Call":
        return call("and", self, other)

    def __or__(self, other: "Operand") -> "Call":
        return call("or", self, other)

    def __invert__(self) -> "Call":
        return call("not", self)


Operand: TypeAlias = Expr | float | bool


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: float | bool


@dataclass(frozen=True)
class Input(Expr):
    """One of the program's features: its number, or its category's code (UNSEEN if it has none)."""

    index: int


@dataclass(frozen=True)
class Ref(Expr):
    """The value that an earlier step bound to this name."""

    name: str


@dataclass(frozen=True, eq=False)
class Call(Expr):
    op: str
    operands: tuple[Expr, ...]
    tables: tuple[Constants, ...] = ()
    """Constants that belong to the operation, such as the edges of `bucket`."""
    hint: str = ""
    """A name for its variable, in case the builder moves it into a step of its own."""

    def with_operands(self, operands: Iterable[Expr]) -> "Call":
        return Call(self.op, tuple(operands), self.tables, self.hint)

    def hinted(self, name: str) -> "Call":
        return Call(self.op, self.operands, self.tables, name)


def as_expr(operand: Operand) -> Expr:
    if isinstance(operand, Expr):
        return operand
    return Const(bool(operand) if isinstance(operand, bool | np.bool_) else float(operand))


def call(op: str, *operands: Operand, tables: Sequence[ArrayLike] = ()) -> Call:
    lists = (tuple(np.asarray(table, dtype=np.float64).ravel().tolist()) for table in tables)
    return Call(op, tuple(map(as_expr, operands)), tuple(lists))


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Call:
    return call("where", condition, if_true, if_false)


def equal(left: Operand, right: Operand) -> Call:
    return call("eq", left, right)


def is_missing(value: Operand) -> Call:
    return call("is_missing", value)


def item(index: Operand, table: ArrayLike) -> Call:
    return call("item", index, tables=[table])


def total(terms: Iterable[Operand]) -> Expr:
    """The terms added from left to right."""
    listed = list(terms)
    return as_expr(listed[0]) if len(listed) == 1 else call("sum", *listed)


def post_order(roots: Iterable[Expr], skip: Container[Expr] = ()) -> list[Expr]:
    """Each distinct node once, after its operands, leaving out those at or under `skip`."""
    ordered: list[Expr] = []
    seen: set[Expr] = set()
    # Each entry is a node, with the operands that are still to be visited.
    pending: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while pending:
        for node in pending[-1][1]:
            if node not in seen and node not in skip:
                seen.add(node)
                if isinstance(node, Call):
                    pending.append((node, iter(node.operands)))
                    break
                ordered.append(node)
        else:
            if (finished := pending.pop()[0]) is not None:
                ordered.append(finished)
    return ordered


def fold(roots: Sequence[Expr], visit: Callable[[Expr, list[T]], T]) -> list[T]:
    """Each root's result, where `visit` gets a node and the results of its operands."""
    results: dict[Expr, T] = {}
    for node in post_order(roots):
        operands = node.operands if isinstance(node, Call) else ()
        results[node] = visit(node, [results[operand] for operand in operands])
    return [results[root] for root in roots]
