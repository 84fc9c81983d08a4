"""Rewrite a lookup on a value as a lookup on the one deeper value that it depends on."""

from collections.abc import Sequence

import numpy as np

from treeport.arrays import Array, Bools, Floats
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.numeric_step import NumericStep
from treeport.importers.pipelines.steps import Label
from treeport.importers.tracing.symbolic.nodes import Computed, evaluate
from treeport.ir import Call, Const, Expr, floats
from treeport.ir.expressions import post_order

_MAX_PIECES = 1000
"""Each `abs` may double the pieces. Past this, the export computes the value instead."""
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
# Each is monotone in one operand while the others are constant.
_MONOTONE = {
    *("add", "sub", "mul", "div", "sum", "neg", "abs", "sqrt", "max", "min"),
    *("floor", "ceil", "trunc", "rint", "round32"),
}


def pulled_back(lookup: Lookup, top: Expr, base: Expr) -> Lookup | None:
    """The lookup on `base`, or None unless `top` is piecewise monotone with known pieces."""
    ends: dict[Expr, Floats] = {base: np.array([floats.FLOAT64_MAX])}
    for node in post_order([top], skip={base}):
        if isinstance(node, Call):
            varying = [o for o in dict.fromkeys(node.operands) if not isinstance(o, Const)]
            cuts = np.unique(np.concatenate([ends[operand] for operand in varying]))
            if len(varying) == 1 and len(edges := np.unique(_edges(node))):
                if len(edges) > _MAX_PIECES:
                    return None
                each = Lookup(edges, np.arange(len(edges) + 1), -1)
                found = each if varying[0] == base else _bisected(each, varying[0], base, cuts)
                cuts = np.union1d(cuts, found.cuts[np.isfinite(found.cuts)])
            if len(cuts) > _MAX_PIECES or not _is_monotone(node, varying, base, cuts):
                return None
            ends[node] = cuts
    pulled = _bisected(lookup, top, base, ends[top])
    # No threshold tells minus infinity from the lowest finite number.
    lowest = lookup.cells_of(evaluate([top], {base: np.array([-np.inf])})[0])
    return pulled if lowest == pulled.cells[0] else None


def _bisected(lookup: Lookup, top: Expr, base: Expr, cuts: Floats) -> Lookup:
    def transform(matrix: Array) -> Array:
        return evaluate([top], {base: matrix[:, 0]})[0][:, None]

    step = NumericStep(Label("", ""), transform, np.ones(1), np.zeros(1, int), lambda _: cuts)
    with np.errstate(all="ignore"):
        return step.pull_back([(0, lookup)])[0]


def _edges(node: Call) -> Sequence[float] | Floats:
    """The values of the one varying operand at which the node may turn or jump."""
    if isinstance(node, Computed):
        return node.edges or ()
    points: Sequence[float] = ()
    if node.op in _COMPARISONS:
        points = [o.value for o in node.operands if isinstance(o, Const) and o.value == o.value]
    elif node.op in ("find", "bucket", "interpolate"):
        points = node.tables[0]
    elif node.op in ("abs", "sqrt") or (node.op == "mul" and len(set(node.operands)) == 1):
        points = [0.0]
    return np.append(floats.previous64(points), points)


def _is_monotone(node: Call, varying: list[Expr], base: Expr, cuts: Floats) -> bool:
    first = np.append(-floats.FLOAT64_MAX, floats.next64(cuts))
    results = evaluate([node, *varying], {base: np.stack([first, np.append(cuts, np.inf)])})
    own, *operands = (result.astype(np.float64) for result in results)
    moving = np.sum([_differ(*ends) for ends in operands], axis=0)
    if (np.isnan(own[0]) != np.isnan(own[1])).any():
        return False
    if isinstance(node, Computed):
        return node.edges is not None and len(varying) == 1
    if node.op in ("where", "is_missing"):  # A test is constant in each piece.
        return True
    if node.op in (*_COMPARISONS, "find", "bucket", "interpolate") and len(varying) == 1:
        return not (node.op in _COMPARISONS and len(set(node.operands)) == 1)
    if node.op == "div" and node.operands[1] in varying:
        divisors = operands[varying.index(node.operands[1])]
        if (
            len(set(node.operands)) == 1
            or (divisors == 0).any()
            or _differ(*np.sign(divisors)).any()
        ):
            return False
    return bool(moving.max() <= (node.op in _MONOTONE))


def _differ(a: Floats, b: Floats) -> Bools:
    return np.asarray((a != b) & ~(np.isnan(a) & np.isnan(b)))
