"""Lower a model to the ops that a language spells, and print them."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from treeport.exporters.expressions import ExpressionPrinter, Printed
from treeport.exporters.languages.record import Language
from treeport.ir import (
    UNSEEN,
    Call,
    Const,
    Expr,
    Feature,
    Input,
    Program,
    Scorer,
)
from treeport.ir.expressions import call, equal, fold, is_missing, item, post_order, where
from treeport.passes import lowering

_PASSES = (*lowering.TO_CONSTANT_SUM, lowering.drop_unread)


def lowered(model: Scorer, language: Language) -> Program:
    """Lower a model until each forest only routes rows and adds up leaves."""
    program = lowering.lower(model, _PASSES, {*language.spellings, "find"}, has_shap_loop=True)
    return lowering.rewrite(program, expression_pass=lambda value: fold([value], _tidied)[0])


def used_inputs(program: Program, results: Sequence[Expr]) -> list[int]:
    reads = (value for step in program.steps_for(results) for value in step.reads)
    return sorted(node.index for node in post_order([*results, *reads]) if isinstance(node, Input))


def _tidied(node: Expr, operands: list[Expr]) -> Expr:
    """The node with `find` written out, and without the tests that linters call redundant."""
    if not isinstance(node, Call):
        return node
    if node.op == "find":
        return _searched(operands[0], node.tables[0])
    if node.op in ("and", "or"):
        # These are `x || x` and `x && true`.
        for one, other in (operands, operands[::-1]):
            if one == other:
                return one
            if isinstance(one, Const):
                return one if one.value == (node.op == "or") else other
    return node.with_operands(operands)


def _searched(x: Expr, values: Sequence[float]) -> Expr:
    """`find` as a binary search in a table, which stays short for any number of values."""
    order = np.argsort(values)
    ascending = np.array(values)[order]
    place = call("bucket", x, tables=[ascending])
    absent = where(is_missing(x), math.nan, UNSEEN)
    return where(equal(item(place, ascending), x), item(place, order), absent)


class Printer(ExpressionPrinter):
    def __init__(
        self, language: Language, variable: Callable[[Expr], str], table_name: Callable[[int], str]
    ) -> None:
        super().__init__(
            language.spellings, literal=language.literal, variable=variable, table_name=table_name
        )
        self._language = language

    def __call__(self, expression: Expr) -> str:
        return self._language.respace(super().__call__(expression))

    def code(self, value: str, feature: Feature) -> str:
        """The caller's value if it is one of the feature's codes or NaN, and otherwise UNSEEN."""
        spelling = self._language.spellings["category"]
        self.helpers.update(spelling.helpers)
        return spelling.text.format(value, float(feature.category_count))

    def print(self, node: Expr, operands: Sequence[Printed]) -> Printed:
        if isinstance(node, Call) and node.op in ("max", "min") and len(operands) != 2:
            # A function of any number of operands would allocate an array for each call.
            return reduce(lambda a, b: self.print(node, [a, b]), operands)
        return super().print(node, operands)
