"""Python's spelling of names, literals and tests."""

import builtins
import keyword
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from treeport.ir import Const, Expr, Feature, Input, Program, Ref, Run, Tree
from treeport.ir.walk import Condition
from treeport.names import UniqueNames

# Notebooks and `site` add to `builtins`, and the code must not depend on where it was made.
_BUILTINS = {n for n, v in vars(builtins).items() if getattr(v, "__module__", "") == "builtins"}
# The generated module's private names start with "_", which no variable's does.
_RESERVED = {*keyword.kwlist, *_BUILTINS, "open", "math", "row", "outputs", "FEATURES", "CLASSES"}
_MAX_NAME_LENGTH = 40


class Variable(NamedTuple):
    """A forest's feature, and the variable that holds it."""

    feature: Feature
    name: str


class Variables:
    """A Python variable for each of a program's inputs and names."""

    def __init__(self, program: Program) -> None:
        self._unique = UniqueNames(_RESERVED)
        self.inputs = [self._new(feature.name) for feature in program.features]
        self._bound = {name: self._new(name) for step in program.steps for name in step.names}

    def of_name(self, name: str) -> str:
        return self._bound[name]

    def of(self, node: Expr) -> str:
        assert isinstance(node, Input | Ref)
        return self.inputs[node.index] if isinstance(node, Input) else self._bound[node.name]

    def of_run(self, run: Run) -> list[Variable]:
        return [
            Variable(feature, self._new(feature.name) if isinstance(node, Const) else self.of(node))
            for feature, node in zip(run.forest.features, run.reads, strict=True)
        ]

    def _new(self, text: str) -> str:
        return self._unique.take(_identifier(text))


def _identifier(text: str) -> str:
    # Python reads names in this normal form, so two that differ only outside it would collide.
    letters = (c if f"x{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text))
    name = re.sub("_+", "_", "".join(letters))[:_MAX_NAME_LENGTH].strip("_")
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
    feature, name = variables[column]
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
    if feature.is_coded:
        # A computed code is a float, which is NaN where a category's value would be None.
        test = f"{name} in {{{', '.join(members)}}}" if members else "False"
        test = f"{test} or {name} != {name}" if missing == is_in else test
        return test if is_in else f"not ({test})"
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


FILTERS = {
    function.__name__: function
    for function in (literal, comment, expression, leaf_values, additions)
}
