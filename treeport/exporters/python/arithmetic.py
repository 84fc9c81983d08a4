"""Python's spelling of each op. Its helpers give numpy's answer where `math` would raise."""

from collections.abc import Sequence

from treeport.exporters.expressions import (
    ARITHMETIC,
    Binding,
    ExpressionPrinter,
    Printed,
    Spelling,
    infix,
)
from treeport.exporters.python.language import Variables, literal
from treeport.ir import Call, Const, Expr, Input, Program, calendar


def _helper(name: str, arguments: str = "{0}", *others: str) -> Spelling:
    return Spelling(f"_{name}({arguments})", helpers=(name, *others))


SPELLINGS = ARITHMETIC | {
    "div": Spelling("_divide({0}, {1})", helpers=("divide",), by_constant=ARITHMETIC["div"]),
    "and": infix("and", Binding.AND),
    "or": infix("or", Binding.OR),
    "not": Spelling("not {0}", Binding.WORD_NOT),
    "where": Spelling("{1} if {0} else {2}", Binding.CONDITIONAL),
    "number": Spelling("float({0})"),
    "is_missing": Spelling("math.isnan({0})"),
    "abs": Spelling("abs({0})"),
    "atan": Spelling("math.atan({0})"),
    "tanh": Spelling("math.tanh({0})"),
    **{name: _helper(name) for name in ("floor", "trunc", "rint", "round32")},
    **{
        name: Spelling(f'_date_part("{name}", {{0}})', helpers=("date_part",))
        for name in calendar.PARTS
    },
    **{
        name: Spelling(f"_call(math.{name}, {{0}})", helpers=("call",))
        for name in ("sqrt", "sin", "cos")
    },
    "exp": _helper("exp"),
    "log": _helper("log"),
    "sigmoid": _helper("sigmoid", "{0}", "exp"),
    "item": _helper("item", "{table}, {0}"),
    "pick": _helper("item", "[{rest}], {0}"),
    "bucket": _helper("bucket", "{table}, {0}"),
    "max": _helper("extreme", "max, [{all}]"),
    "min": _helper("extreme", "min, [{all}]"),
    "argmax": _helper("argmax", "[{all}]"),
    "weighted_median": _helper("weighted_median", "[{all}], {table}"),
}


class Printer(ExpressionPrinter):
    """The row's categories stay as their values, so an expression looks their codes up."""

    def __init__(self, program: Program, variables: Variables) -> None:
        super().__init__(
            SPELLINGS, literal=literal, variable=variables.of, table_name="_TABLE_{}".format
        )
        self._features, self._variables = program.features, variables
        self.codes: dict[str, Sequence[object]] = {}
        """By the name of a dictionary: the categories to which it gives codes."""

    def print(self, node: Expr, operands: Sequence[Printed]) -> Printed:
        if (categories := self._categories(node)) is not None:
            assert isinstance(node, Input)
            self.codes[table := f"_CODES_{node.index}"] = categories
            return Printed(f"{table}.get({self._variables.of(node)}, -1.0)")
        if isinstance(node, Call) and node.op == "eq" and isinstance(node.operands[1], Const):
            column, code = node.operands[0], node.operands[1].value
            if code in range(len(categories := self._categories(column) or ())):
                text = f"{self._variables.of(column)} == {literal(categories[int(code)])}"
                return Printed(text, Binding.COMPARISON)
        return super().print(node, operands)

    def _categories(self, node: Expr) -> Sequence[object] | None:
        return self._features[node.index].categories if isinstance(node, Input) else None
