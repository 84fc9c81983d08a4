"""Python's spelling of names, literals and tests."""

import builtins
import keyword
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from treeport.ir import Feature, Forest, Link, LinkKind, Tree
from treeport.ir.walk import Condition

# Notebooks and `site` add to `builtins`, and the code must not depend on where it was made.
_BUILTINS = {n for n, v in vars(builtins).items() if getattr(v, "__module__", "") == "builtins"}
# The generated module's private names start with "_", which no variable's does.
_RESERVED = {*keyword.kwlist, *_BUILTINS, "open", "math", "row", "FEATURES", "CLASSES"}
_LONGEST_NAME = 40


class Variable(NamedTuple):
    feature: Feature
    name: str
    tested: str
    """The variable that splits read. It differs where a range of numbers counts as missing."""


def variables_of(model: Forest) -> list[Variable]:
    taken, uses = set(_RESERVED), dict[str, int]()

    def unique(wish: str) -> str:
        name = wish
        while name in taken:
            uses[wish] = uses.get(wish, 1) + 1
            name = f"{wish}_{uses[wish]}"
        taken.add(name)
        return name

    variables = []
    for feature in model.columns:
        name = unique(_identifier(feature.name))
        has_two = feature.missing_range is not None and not feature.is_categorical
        variables.append(Variable(feature, name, unique(f"{name}_or_nan") if has_two else name))
    return variables


def _identifier(text: str) -> str:
    # Python reads names in this normal form, so two that differ only outside it would collide.
    letters = (c if f"x{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text))
    name = re.sub("_+", "_", "".join(letters))[:_LONGEST_NAME].strip("_")
    return unicodedata.normalize("NFKC", name if name.isidentifier() else f"x{name}")


def literal(value: object) -> str:
    if isinstance(value, float):
        if math.isfinite(value):
            return repr(float(value))
        return "math.nan" if math.isnan(value) else "math.inf" if value > 0 else "-math.inf"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {"'", '"'} & set(value) else text


def comment(text: object) -> str:
    """Text that stays on one comment line."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def expression(condition: Condition, variables: Sequence[Variable]) -> str:
    column, operator, threshold, codes, missing = condition
    feature, _, name = variables[column]
    if feature.categories is None:
        if threshold == math.inf:
            is_met = "True" if operator == "<=" else "False"
            if missing == (operator == "<="):
                return is_met
            return f"math.isnan({name})" if missing else f"not math.isnan({name})"
        if missing:
            return f"not {name} {'>' if operator == '<=' else '<='} {threshold!r}"
        return f"{name} {operator} {threshold!r}"
    is_in = operator == "in"
    members = [literal(feature.categories[code]) for code in codes]
    if missing == is_in:
        if not members:
            return f"{name} is None" if is_in else f"{name} is not None"
        members.append("None")
    if len(members) == 1 and feature.is_boolean:
        return f"{name} {'is' if is_in else 'is not'} {members[0]}"
    if len(members) == 1:
        return f"{name} {'==' if is_in else '!='} {members[0]}"
    return f"{name} {operator} {{{', '.join(members)}}}" if members else str(not is_in)


def leaf_values(
    values: list[float], tree: Tree, node: int, variables: Sequence[Variable]
) -> list[str]:
    """An expression for each score that a leaf feeds."""
    if tree.linear is None or not (terms := tree.linear.terms(node)):
        return list(map(literal, values))
    pairs = ", ".join(f"({weight!r}, {variables[column].name})" for column, weight in terms)
    return [f"_linear({values[0]!r}, {float(tree.linear.intercept[node])!r}, {pairs})"]


def additions(tree: Tree, variables: Sequence[Variable]) -> dict[int, str]:
    """For each leaf, the line that adds it to the running scores. Adding zero needs nothing."""
    leaves, first = tree.leaves.tolist(), tree.first_score
    if tree.linear is not None:
        terms = (leaf_values(tree.value[leaf].tolist(), tree, leaf, variables) for leaf in leaves)
        lines = [f"_score_{first} += {term}" for [term] in terms]
    elif tree.width == 1:
        lines = [f"_score_{first} += {value!r}" for value in tree.value[leaves, 0].tolist()]
    else:
        lines = [
            "; ".join([f"_score_{k} += {v!r}" for k, v in enumerate(values, first) if v]) or "pass"
            for values in tree.value[leaves].tolist()
        ]
    return dict(zip(leaves, lines, strict=True))


def linked(score: str, link: Link) -> str:
    """The link of one score. For softmax, which needs them all, only the scaling."""
    text = score if link.scale == 1 else f"{link.scale!r} * {score}"
    if link.kind is LinkKind.SOFTMAX:
        return text
    return affine(text if link.kind is LinkKind.IDENTITY else f"_{link.kind}({text})", link)


def affine(text: str, link: Link) -> str:
    if link.factor != 1:
        text = f"{link.factor!r} * ({text})"
    return text if link.offset == 0 else f"{text} + {link.offset!r}"


FILTERS = {
    function.__name__: function
    for function in (literal, comment, expression, leaf_values, additions, linked, affine)
}
