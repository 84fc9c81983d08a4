"""The weighted median of the trees, without sorting: the smallest value with half the weight."""

from collections.abc import Sequence

import numpy as np

from treeport.exporters.sql import spelling
from treeport.exporters.sql.cases import CaseWriter, Columns, at_leaves
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.draft import Draft, StageKind
from treeport.exporters.sql.scores import TREES, leaf_values
from treeport.ir import Forest, Run

_MAX_PAIRED_TREES = 8
_RANKS = StageKind("trees", "The rank of each value among those of all leaves.")
_SEARCH = StageKind("search", "One more bit of the rank of the median.")


def weighted_median(
    draft: Draft, run: Run, writer: CaseWriter, columns: Columns, *, can_stage: bool
) -> str:
    draft.close_wide_stages()
    is_large = can_stage and len(run.forest.trees) > _MAX_PAIRED_TREES
    median = (_by_bisection if is_large else _by_pairs)(draft, run.forest, writer, columns)
    return draft.bind(StageKind("scores", "The weighted median."), run.names[0], median)


def _by_pairs(draft: Draft, model: Forest, writer: CaseWriter, columns: Columns) -> str:
    """Try each tree's value. The work grows with the square of the number of trees."""
    dialect = draft.dialect
    trees = [at_leaves(tree, next(leaf_values(dialect, tree))) for tree in model.trees]
    cases = writer.write(trees, columns)
    values = [draft.bind(TREES, f"tree_{k}", case) for k, case in enumerate(cases, start=1)]
    highest = spelling.double(dialect, max(float(t.value[t.leaves].max()) for t in model.trees))
    candidates = [
        f"CASE WHEN {_has_half(dialect, model, values, value)} THEN {value} ELSE {highest} END"
        for value in values
    ]
    return spelling.call(dialect, dialect.least, candidates, ",\n")


def _by_bisection(draft: Draft, model: Forest, writer: CaseWriter, columns: Columns) -> str:
    """Rank all leaf values, and find the median's rank one bit per stage."""
    dialect = draft.dialect
    values = np.unique(np.concatenate([tree.value[tree.leaves, 0] for tree in model.trees]))
    ranked = [
        at_leaves(tree, map(str, np.searchsorted(values, tree.value[tree.leaves, 0]).tolist()))
        for tree in model.trees
    ]
    cases = writer.write(ranked, columns)
    ranks = [draft.bind(_RANKS, f"tree_{k}", case) for k, case in enumerate(cases, start=1)]
    low = "0"
    for bit in reversed(range((len(values) - 1).bit_length())):
        is_within = _has_half(dialect, model, ranks, f"{low} + {2**bit - 1}")
        low = draft.bind(_SEARCH, "low", f"{low} + CASE WHEN {is_within} THEN 0 ELSE {2**bit} END")
    literals = [spelling.double(dialect, value) for value in values.tolist()]
    if dialect.lookup:
        return dialect.lookup.format(
            values=", ".join(literals), index=f"CAST({low} + 1 AS INTEGER)"
        )
    arms = " ".join(f"WHEN {rank} THEN {literal}" for rank, literal in enumerate(literals))
    return f"CASE {low} {arms} END"


def _has_half(dialect: Dialect, model: Forest, values: Sequence[str], bound: str) -> str:
    zero = spelling.double(dialect, 0.0)
    terms = [
        f"CASE WHEN {value} <= {bound} THEN {spelling.double(dialect, weight)} ELSE {zero} END"
        for value, weight in zip(values, model.tree_weights, strict=True)
    ]
    half = float(np.cumsum(model.tree_weights)[-1]) / 2
    return f"{spelling.total(dialect, terms)} >= {spelling.double(dialect, half)}"
