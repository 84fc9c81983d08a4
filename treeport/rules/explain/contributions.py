"""Some rows' contributions, with what a reader needs beside them."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Let, Program, Ref, Role, Rows, Value, ops
from treeport.ir.expressions import Expr
from treeport.passes.attribution import Attribution
from treeport.rules.programs import decoded


class Contributions(NamedTuple):
    attribution: Attribution
    values: Floats
    """By row, raw score and column."""
    facts: list[tuple[Value | None, ...]]
    """By row: the value of each column."""


def contributions(attribution: Attribution, rows: Rows, found: Floats) -> Contributions:
    """`found` is what `Attribution.values` gives for the rows."""
    program, computed = attribution.program, attribution.computed
    columns = rows.values(program.features)
    if computed:
        features, reads = zip(*computed, strict=True)
        numbers = program.evaluate(rows, reads).T
        columns += Rows(tuple(map(decoded, features, numbers))).values(features)
    return Contributions(attribution, found[:, :, :-1], list(zip(*columns, strict=True)))


def outputs_at(program: Program, scores: Floats) -> Floats:
    """The probabilities or values for these raw scores. NaN if those alone do not decide them."""
    raw = (output.value for output in program.outputs_in(Role.RAW))
    known: dict[Expr, object] = dict(zip(raw, scores, strict=True))
    wanted = [output.value for output in program.numeric_outputs]
    for step in program.steps_for(wanted):
        if isinstance(step, Let) and Ref(step.name) not in known:
            with suppress(KeyError):
                [known[Ref(step.name)]] = ops.evaluate([step.value], known.__getitem__)
    return np.array([known.get(value, np.nan) for value in wanted], np.float64)
