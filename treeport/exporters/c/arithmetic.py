"""A program's `Let` steps as C statements, which call `templates/c/arithmetic.j2`.

Neighbouring steps that do the same to each element of an array become one loop, so that a softmax
over many classes takes no more flash or compile time than one over three.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from treeport.exporters.c.names import Names
from treeport.exporters.c.syntax import identifier, number
from treeport.exporters.expressions import (
    ARITHMETIC,
    Binding,
    ExpressionPrinter,
    Printed,
    Spelling,
    infix,
)
from treeport.ir import Call, Const, Expr, Input, Let, Program, Ref
from treeport.ir.expressions import call, fold, post_order
from treeport.ir.ops import OPS
from treeport.names import UniqueNames

_MIN_LOOP_LENGTH = 3
_MAX_INLINE_SUM_TERMS = 4


def spellings(name: str) -> dict[str, Spelling]:
    """The C for each op. A variadic op gets its operands as an array and a length."""

    def helper(function: str, arguments: str = "{all}", *others: str) -> Spelling:
        return Spelling(f"{name}_{function}({arguments})", helpers=(function, *others))

    in_math_h = ("floor", "ceil", "trunc", "rint", "sqrt", "exp", "log", "sin", "cos", "tanh")
    return ARITHMETIC | {
        **{op: Spelling(f"{op}({{0}})") for op in (*in_math_h, "atan")},
        **{op: helper(op) for op in ("round32", "sum", "max", "min")},
        "mul": helper("product"),
        "and": infix("&&", Binding.AND),
        "or": infix("||", Binding.OR),
        "not": Spelling("!{0}", Binding.UNARY),
        "where": Spelling("{0} ? {1} : {2}", Binding.CONDITIONAL),
        "abs": Spelling("fabs({0})"),
        "is_missing": Spelling("isnan({0})"),
        "power": Spelling("pow({0}, {entry})"),
        "argmax": Spelling(f"(double){name}_argmax({{all}})", helpers=("argmax",)),
        "dot": helper("dot", "{all}, {table}", "product"),
        "weighted_median": helper("median", "{all}, {table}"),
        "item": helper("item", "{0}, {table}, {size}", "position"),
        "pick": helper("item", "{all}", "position"),
        "bucket": helper("bucket", "{0}, {table}, {size}"),
    }


class Element(NamedTuple):
    array: str
    offset: int


class Writer(ExpressionPrinter):
    """Writes the bodies of functions, and collects the tables and helpers that they need."""

    def __init__(self, program: Program, names: Names, name: str, input_type: str) -> None:
        super().__init__(
            spellings(name),
            literal=lambda value: str(int(value)) if isinstance(value, bool) else number(value),
            variable=self._read,
            table_name=f"{name}_table_{{}}".format,
        )
        self._program, self._names, self._name = program, names, name
        self._cast = "" if input_type == "float64" else "(double)"
        self.longest_median = 0
        self.max_locals = 0
        """The most numbers that one function keeps on the stack."""

    def body(
        self,
        known: Mapping[Expr, Element],
        values: Sequence[Expr],
        into: Element,
        label_counts: Mapping[int, int] | None = None,
    ) -> list[str]:
        """Statements that compute the values from `row` and the `known` ones, and store them.

        A value that has a count in `label_counts` is stored as an index, or as -1 for no label.
        """
        self._places: dict[Expr, Element | str] = dict(known)
        self._lines: list[str] = []
        self._lists: dict[str, str] = {}
        self._taken, self._locals, self._is_in_loop = UniqueNames(), 0, False
        lets, values = self._needed(values)
        for start, count in self._loops([let.value for let in lets]):
            self._define(lets[start : start + count])
        labels = label_counts or {}
        for start, count in self._loops([None if k in labels else v for k, v in enumerate(values)]):
            self._assign(
                Element(into.array, into.offset + start), values[start], count, labels.get(start)
            )
        self.max_locals = max(self.max_locals, self._locals)
        return self._lines

    def _needed(self, values: Sequence[Expr]) -> tuple[list[Let], list[Expr]]:
        """The steps that need a variable, and the values with every other step inlined."""
        wanted, lets, read = set(values), [], set[Expr]()
        in_place: dict[Expr, Expr] = {}
        for step in reversed(self._program.steps):
            if isinstance(step, Let) and (ref := Ref(step.name)) not in self._places:
                if ref in read:
                    lets.append(step)
                elif ref in wanted:
                    in_place[ref] = step.value
                else:
                    continue
                read.update(post_order([step.value]))
        return lets[::-1], [in_place.get(value, value) for value in values]

    def _loops(self, values: Sequence[Expr | None]) -> Iterator[tuple[int, int]]:
        """The start and length of each run of values that one loop can compute."""
        start = 0
        while start < len(values):
            count, shape = 1, self._shape(values[start], 0)
            while (
                start + count < len(values) and self._shape(values[start + count], count) == shape
            ):
                count += 1
            count = count if count >= _MIN_LOOP_LENGTH else 1
            yield start, count
            start += count

    def _shape(self, value: Expr | None, iteration: int) -> object:
        """A key that is equal for values that one loop body gives on successive iterations."""

        def visit(node: Expr, operands: list[object]) -> object:
            if isinstance(node, Call):
                return node if OPS[node.op].operands == "*" else (node.op, node.tables, *operands)
            if isinstance(place := self._places.get(node), Element):
                return place.array, place.offset - iteration
            return repr(node)

        return object() if value is None else fold([value], visit)[0]

    def _define(self, lets: Sequence[Let]) -> None:
        first = lets[0]
        kind = "int" if first.name in self._program.boolean_names else "double"
        if len(lets) == 1:
            text, name = self(first.value), self._local(first.name, 1)
            self._lines.append(f"const {kind} {name} = {text};")
            self._places[Ref(first.name)] = name
            return
        name = self._local(first.name.removesuffix("_0"), len(lets))
        self._lines.append(f"{kind} {name}[{len(lets)}];")
        self._assign(Element(name, 0), first.value, len(lets))
        self._places.update((Ref(let.name), Element(name, k)) for k, let in enumerate(lets))

    def _assign(self, into: Element, value: Expr, count: int, labels: int | None = None) -> None:
        self._is_in_loop = count > 1
        text = self._index(value, labels) if labels else self(value)
        statement = f"{self._element(into)} = {text};"
        loop = f"for (int k = 0; k < {count}; k++) {{ {statement} }}"
        self._lines.append(loop if self._is_in_loop else statement)
        self._is_in_loop = False

    def _index(self, value: Expr, count: int) -> str:
        """A label's position as an int. The common forms never pass through a double."""
        if isinstance(value, Const):
            return str(int(value.value)) if value.value in range(count) else "-1"
        if isinstance(value, Call) and value.op == "where":
            test, *choices = value.operands
            first, second = (self._index(choice, count) for choice in choices)
            if (first, second) == ("1", "0"):
                return f"(int)({self(test)})"
            return f"({self(test)}) ? {first} : {second}"
        if isinstance(value, Call) and value.op == "argmax" and len(value.operands) <= count:
            return self(value).removeprefix("(double)")
        self.helpers.add("position")
        return f"{self._name}_position({self(value)}, {count})"

    def _local(self, wanted: str, size: int) -> str:
        """A new variable name. Its trailing underscore avoids keywords and library names."""
        self._locals += size
        stem = identifier(wanted[:40]).lower()
        return self._taken.take(stem if stem[:1].isalpha() else f"x{stem}") + "_"

    def _element(self, place: Element) -> str:
        in_loop = f"{place.offset} + k" if place.offset else "k"
        return f"{place.array}[{in_loop if self._is_in_loop else place.offset}]"

    def _read(self, node: Expr) -> str:
        if not isinstance(node, Input):
            place = self._places[node]
            return place if isinstance(place, str) else self._element(place)
        feature, position, _ = self._names.inputs[node.index]
        text = f"{self._cast}row[{self._name.upper()}_{position.name}]"
        if not feature.is_named:
            return text
        self.helpers.update(("known_code", "position"))
        return f"{self._name}_known_code({text}, {feature.category_count})"

    def print(self, node: Expr, operands: Sequence[Printed]) -> Printed:
        if not isinstance(node, Call):
            return super().print(node, operands)
        if node.op == "div" and _is_power_of_two(divisor := node.operands[1]):
            # A compiler would turn this into a product itself, and could then fuse it.
            assert isinstance(divisor, Const)
            return self.print(call("mul", 0, 0), [operands[0], Printed(number(1 / divisor.value))])
        if node.op == "sum" and len(operands) <= _MAX_INLINE_SUM_TERMS:
            return reduce(lambda a, b: self.print(call("add", 0, 0), [a, b]), operands)
        if node.op == "weighted_median":
            self.longest_median = max(self.longest_median, len(operands))
        if OPS[node.op].operands == "*":
            apart = int(node.op == "pick")
            array = self._array(node.operands[apart:], operands[apart:])
            operands = [*operands[:apart], Printed(f"{array}, {len(operands) - apart}")]
        return super().print(node, operands)

    def _array(self, nodes: Sequence[Expr], printed: Sequence[Printed]) -> str:
        """A pointer to the values: in place if they are contiguous, or else in a new array."""
        places = list(map(self._places.get, nodes))
        if isinstance(first := places[0], Element) and places == [
            Element(first.array, first.offset + k) for k in range(len(places))
        ]:
            return f"&{first.array}[{first.offset}]" if first.offset else first.array
        items = ", ".join(item.text for item in printed)
        if items not in self._lists:
            self._lists[items] = name = self._local("operands", len(nodes))
            self._lines.append(f"const double {name}[] = {{ {items} }};")
        return self._lists[items]


def _is_power_of_two(value: Expr) -> bool:
    """Whether it is a constant power of two whose reciprocal a double holds."""
    fraction, exponent = math.frexp(value.value) if isinstance(value, Const) else (0, 0)
    return abs(fraction) == 0.5 and exponent > -1022
