"""Why a model answers a row as it does: the path to a leaf, or each column's contribution."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Aggregation, Forest, Let, Program, Ref, Role, Rows, Scorer, Tree, Value, ops
from treeport.ir.expressions import Expr
from treeport.ir.predictor import Router
from treeport.ir.regions import Allowed, CodeSet, Region, Span, anything, narrow
from treeport.passes.attribution import Attribution
from treeport.rules.clauses import misplaces_unseen
from treeport.rules.programs import Outline, decoded
from treeport.rules.rule import conditions_to


class Path(NamedTuple):
    tree: int
    region: Region
    """Narrowed to this row: each column has either its allowed values, or "is missing"."""


def forest_with_path(model: Scorer) -> Forest | None:
    """The forest in which one leaf gives the whole answer, if there is one."""
    forest = Outline(model).only_forest if isinstance(model, Program) else model.forests[0]
    return forest if forest and (len(forest.trees) == 1 or not forest.is_additive) else None


def paths(model: Forest, rows: Rows) -> list[Path]:
    matrix = model.encode(rows)
    router = Router(model.columns, matrix)
    leaves = np.array([router.leaves(tree) for tree in model.trees])
    values = np.array([t.value[leaf, 0] for t, leaf in zip(model.trees, leaves, strict=True)])
    if model.aggregation is Aggregation.WEIGHTED_MEDIAN:
        deciding = (values == model.raw_scores(rows)[:, 0]).argmax(axis=0)
    else:
        deciding = np.isnan(values).argmin(axis=0)
    known: dict[tuple[int, int], Region] = {}
    found = []
    for row, position in enumerate(deciding.tolist()):
        if (key := (position, int(leaves[position, row]))) not in known:
            known[key] = _region(model, model.trees[position], key[1])
        region = {k: _as_met(model, k, allowed, matrix[row]) for k, allowed in known[key].items()}
        found.append(Path(position, region))
    return found


def _region(model: Forest, tree: Tree, leaf: int) -> Region:
    region: Region = {}
    for step in conditions_to(tree, leaf):
        allowed = region.get(step.feature) or anything(model.columns[step.feature])
        region[step.feature] = narrow(allowed, step)
    return region


def _as_met(model: Forest, column: int, allowed: Allowed, row: Floats) -> Allowed:
    feature, value = model.columns[column], row[column]
    if not (math.isnan(value) if feature.is_categorical else feature.is_missing(value)):
        if isinstance(allowed, CodeSet) and value >= 0 and misplaces_unseen(feature, allowed):
            # The row's category is a known one, so the shorter list is true for it too.
            allowed = allowed._replace(unseen=not allowed.unseen)
        return allowed._replace(missing=False)
    return CodeSet(0, unseen=False) if feature.is_categorical else Span(math.inf, math.inf)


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
