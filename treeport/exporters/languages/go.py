"""Go 1.18 and later."""

import re
from dataclasses import replace

from treeport.exporters.expressions import Spelling
from treeport.exporters.languages.record import OPERATORS, Language, functions, helper, helpers

_PRECEDENCE = {"||": 1, "&&": 2, "+": 4, "-": 4, "*": 5, "/": 5}
_COMPARISON, _SUM, _PRODUCT = 3, 4, 5


def _split(text: str, separator: str) -> list[str]:
    """The parts between the separators that are outside all brackets."""
    parts: list[str] = []
    for piece in text.split(separator):
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += separator + piece
        else:
            parts.append(piece)
    return parts


def _as_gofmt(text: str, depth: int = 1) -> str:
    """Space an expression as gofmt does, which drops the spaces around nested arithmetic."""
    parts = _split(text, " ")
    if len(parts) == 1:
        if not (found := re.fullmatch(r"([^(]*)\((.*)\)", text)):
            return text
        arguments, is_call = _split(found[2], ", "), found[1][-1:].isalnum()
        inner = depth + (len(arguments) > 1) if is_call else max(depth - 1, 1)
        return f"{found[1]}({', '.join(_as_gofmt(argument, inner) for argument in arguments)})"
    levels = [_PRECEDENCE.get(operator, _COMPARISON) for operator in parts[1::2]]
    level = min(levels)
    last = 2 * (len(levels) - levels[::-1].index(level)) - 1
    if any(a == "-" and b.startswith("-") for a, b in zip(parts[1::2], parts[2::2], strict=True)):
        has_spaces = level < _PRODUCT
    else:
        has_spaces = level < _SUM or depth == 1
    left = _as_gofmt(" ".join(parts[:last]), depth + (levels.count(level) == 1))
    right = _as_gofmt(" ".join(parts[last + 1 :]), depth + 1)
    return (" " * has_spaces).join([left, parts[last], right])


GO = Language(
    name="go",
    title="Go",
    suffix=".go",
    keywords="""break case chan const continue default defer else fallthrough false float32 float64
        for func go goto if import init interface map math package range return select struct
        switch true type var""",
    spellings={
        **OPERATORS,
        **helpers(),
        **functions("math.{}", "abs floor ceil trunc sqrt expm1 cos atan tanh", str.title),
        # These prevent a fused multiply-add. The compiler turns a division by 2 into a product.
        "mul": helper("product", "{0}, {1}"),
        "div": replace(OPERATORS["div"], by_constant=helper("quotient", "{0}, {1}")),
        "exp": helper("exp"),
        "log": helper("log"),
        "sin": helper("sin"),
        "log1p": Spelling("math.Log1p({0})"),
        "rint": Spelling("math.RoundToEven({0})"),
        "is_missing": Spelling("math.IsNaN({0})"),
        "round32": Spelling("float64(float32({0}))"),
        "where": helper("choose", "{all}"),
        # Go's own Max and Min prefer an infinity to NaN.
        "max": helper("maximum", "{all}"),
        "min": helper("minimum", "{all}"),
    },
    nan="math.NaN()",
    infinity="math.Inf(1)",
    negative_zero="math.Copysign(0, -1)",
    escape=lambda character: f"\\U{ord(character):08x}",
    label_types={
        "text": "string",
        "boolean": "bool",
        "int": "int",
        "long": "int64",
        "float": "float64",
    },
    indent="\t",
    end="",
    declare_number="{} := {}",
    declare_boolean="{} := {}",
    declare_total="{} := {}",
    discard="_ = {}",
    arms=("if {} {{", "}} else if {} {{", "}} else {{"),
    position="{}",
    table_names=("table{}", "modelData.tables[{}]"),
    respace=_as_gofmt,
)
