"""A program's steps as formulas for people to read, in no particular language."""

from collections.abc import Callable, Sequence

from treeport.exporters.expressions import (
    ARITHMETIC,
    Binding,
    ExpressionPrinter,
    Printed,
    Spelling,
    infix,
)
from treeport.ir import Call, Const, Expr, Input, Program, Ref
from treeport.ir.ops import OPS

_SPELLINGS = (
    {name: Spelling(f"{name}({{all}})") for name in OPS}
    | ARITHMETIC
    | {
        "eq": infix("=", Binding.COMPARISON),
        "and": infix("and", Binding.AND),
        "or": infix("or", Binding.OR),
        "not": Spelling("not {0}", Binding.WORD_NOT),
        "where": Spelling("{1} if {0} else {2}", Binding.CONDITIONAL),
        "power": Spelling("power({0}, {entry})"),
        "item": Spelling("{table}[{0}]"),
        "find": Spelling("find({0}, {table})"),
        "bucket": Spelling("bucket({0}, {table})"),
        "interpolate": Spelling("interpolate({0}, {table}, {table2})"),
    }
)


def _short(value: float | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "missing" if value != value else f"{value:.6g}"


class Formulas(ExpressionPrinter):
    def __init__(self, program: Program, literal: Callable[[float | bool], str] = _short) -> None:
        super().__init__(
            _SPELLINGS, literal=literal, variable=self._name, table_name="table_{}".format
        )
        self._features = program.features

    def _name(self, node: Expr) -> str:
        assert isinstance(node, Input | Ref)
        return self._features[node.index].name if isinstance(node, Input) else node.name

    def print(self, node: Expr, operands: Sequence[Printed]) -> Printed:
        if not isinstance(node, Call):
            return super().print(node, operands)
        if node.op == "approximately":
            return operands[0]
        if node.op == "dot":
            pairs = zip(node.operands, operands, node.tables[0], strict=True)
            operands = [
                self.print(Const(weight) * value, [self.print(Const(weight), []), text])
                for value, text, weight in pairs
            ]
        if node.op not in ("sum", "dot"):
            return super().print(node, operands)
        text, addition = operands[0], node.operands[0] + node.operands[0]
        for operand in operands[1:]:
            text = super().print(addition, [text, operand])
        return text
