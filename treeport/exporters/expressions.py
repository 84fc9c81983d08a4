"""Print a program's expressions in a language with infix operators, from a table of spellings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from treeport.ir import Call, Const, Expr
from treeport.ir.expressions import Constants, fold


class Binding(IntEnum):
    """Operator precedence, from loosest to tightest. It is the same in every language."""

    CLAUSE = 0
    """Looser than any operator, as is a qualifying clause in printed rules."""
    CONDITIONAL = 1
    OR = 2
    AND = 3
    WORD_NOT = 4
    """Python's and SQL's `not`. C's `!` is UNARY."""
    COMPARISON = 5
    SUM = 6
    PRODUCT = 7
    UNARY = 8
    ATOM = 9


@dataclass(frozen=True)
class Spelling:
    """How a language writes one op."""

    text: str
    """`{0}` and `{1}` are operands, `{all}` is all of them with commas between, and `{rest}` all
    but the first. `{table}` and `{table2}` are the names of its tables, and `{size}` the length
    of the first. For `power` and the like, `{entry}` is the first table's only number.
    """
    binding: Binding = Binding.ATOM
    """The precedence of the result. An ATOM's operands are already inside its brackets."""
    helpers: tuple[str, ...] = ()
    """The functions that the file must then define."""
    by_constant: "Spelling | None" = None
    """A plainer spelling for when the last operand is a constant other than zero."""

    def operand_texts(self, operands: Sequence["Printed"]) -> list[str]:
        """Each in brackets if it needs them here."""
        return [_bracketed(operand, self.binding, k) for k, operand in enumerate(operands)]


def infix(operator: str, binding: Binding) -> Spelling:
    return Spelling(f"{{0}} {operator} {{1}}", binding)


ARITHMETIC = {
    "add": infix("+", Binding.SUM),
    "sub": infix("-", Binding.SUM),
    "mul": infix("*", Binding.PRODUCT),
    "div": infix("/", Binding.PRODUCT),
    "neg": Spelling("-{0}", Binding.UNARY),
    "lt": infix("<", Binding.COMPARISON),
    "le": infix("<=", Binding.COMPARISON),
    "gt": infix(">", Binding.COMPARISON),
    "ge": infix(">=", Binding.COMPARISON),
    "eq": infix("==", Binding.COMPARISON),
    "ne": infix("!=", Binding.COMPARISON),
}
"""The operators that Python and the C-family languages all write alike."""

# These group from the left, so their first operand needs no brackets at their own level.
_CHAINS = (Binding.OR, Binding.AND, Binding.SUM, Binding.PRODUCT)


class Printed(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM


class ExpressionPrinter:
    """Prints expressions, and collects the tables and helpers that they use."""

    def __init__(
        self,
        spellings: Mapping[str, Spelling],
        *,
        literal: Callable[[float | bool], str],
        variable: Callable[[Expr], str],
        table_name: Callable[[int], str],
    ) -> None:
        """`variable` names an `Input` or a `Ref`. `table_name` names a table by its number."""
        self._spellings, self._literal = spellings, literal
        self._variable, self._table_name = variable, table_name
        self._name_of_table: dict[bytes, str] = {}
        self.tables: dict[str, Constants] = {}
        self.helpers: set[str] = set()

    def __call__(self, expression: Expr) -> str:
        return fold([expression], self.print)[0].text

    def print(self, node: Expr, operands: Sequence[Printed]) -> Printed:
        if isinstance(node, Const):
            text = self._literal(node.value)
            return Printed(text, Binding.UNARY if text.startswith("-") else Binding.ATOM)
        if not isinstance(node, Call):
            return Printed(self._variable(node))
        spelling, last = self._spellings[node.op], node.operands[-1]
        if spelling.by_constant and isinstance(last, Const) and last.value != 0:
            spelling = spelling.by_constant
        self.helpers.update(spelling.helpers)
        texts = spelling.operand_texts(operands)
        fields = {"all": ", ".join(texts), "rest": ", ".join(texts[1:])}
        if node.tables:
            fields |= {"size": str(len(node.tables[0])), "entry": self._literal(node.tables[0][0])}
        for field, table in zip(("table", "table2"), node.tables, strict=False):
            if f"{{{field}}}" in spelling.text:
                fields[field] = self._named(table)
        return Printed(spelling.text.format(*texts, **fields), spelling.binding)

    def _named(self, table: Constants) -> str:
        key = np.array(table).tobytes()
        if key not in self._name_of_table:
            self._name_of_table[key] = name = self._table_name(len(self.tables) + 1)
            self.tables[name] = table
        return self._name_of_table[key]


def _bracketed(operand: Printed, outer: Binding, position: int) -> str:
    is_loose = operand.binding < outer or (
        operand.binding == outer and (position > 0 or outer not in _CHAINS)
    )
    # Compilers warn of `a && b || c`, and it is hard to read.
    is_unclear = (operand.binding, outer) == (Binding.AND, Binding.OR)
    needs_brackets = outer is not Binding.ATOM and (is_loose or is_unclear)
    return f"({operand.text})" if needs_brackets else operand.text
