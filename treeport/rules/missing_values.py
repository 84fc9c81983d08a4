"""How a model treats missing values and unseen categories."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import reduce
from operator import and_
from typing import Literal, NamedTuple

import numpy as np

from treeport.ir import Forest, Input, Let, Program, Rows, Scorer, Value
from treeport.ir.expressions import post_order
from treeport.ir.regions import Allowed, CodeSet, Span, anything, has_present_values, narrow
from treeport.ir.walk import conditions
from treeport.rules.answers import Answered


class Treatment(NamedTuple):
    kind: Literal["like_category", "like_range", "like_missing", "own_way", "computed", "no_answer"]
    category: Value | None = None
    """A category that always gets the same answer."""
    low: float | None = None
    high: float | None = None
    """The numbers that always get the same answer, both ends included. None is an open end."""


def values_routed_like_missing(
    forest: Forest, columns: Iterable[int], *, unseen: bool = False
) -> dict[int, Allowed]:
    """By column: the values routed like a missing (or an unseen) one at every split."""
    alike = {column: anything(forest.columns[column]) for column in columns}
    for tree in forest.all_trees:
        child = tree.other_child if unseen else tree.missing_child
        for node in np.flatnonzero(np.isin(tree.feature, list(alike))).tolist():
            taken = conditions(tree, node)[child[node]]
            alike[taken.feature] = narrow(alike[taken.feature], taken)
    return alike


def treatment(model: Scorer, index: int, sample: Rows, *, unseen: bool = False) -> Treatment:
    """How the feature at `index` is treated. `sample` shows if formulas still answer."""
    readers = [(model.forests[0], index)] if isinstance(model, Forest) else []
    if isinstance(model, Program):
        lets = (step.value for step in model.steps if isinstance(step, Let))
        if Input(index) in post_order([*lets, *(output.value for output in model.outputs)]):
            return _through_formulas(model, index, sample, unseen)
        readers = [
            (run.forest, column)
            for run in model.runs
            for column, value in enumerate(run.reads)
            if value == Input(index)
        ]
    found = [
        values_routed_like_missing(forest, [column], unseen=unseen)[column]
        for forest, column in readers
    ]
    features = [forest.features[column] for forest, column in readers]
    is_linear = any(t.linear and c in t.linear.feature for f, c in readers for t in f.trees)
    if is_linear or len({(f.coding, f.missing_range) for f in features}) != 1:
        return Treatment("own_way")
    shared, feature = _intersection(found), features[0]
    if unseen and shared.missing:
        return Treatment("like_missing")
    if isinstance(shared, CodeSet):
        codes, categories = shared.codes(), feature.categories or ()
        return Treatment("like_category", categories[codes[0]]) if codes else Treatment("own_way")
    if feature.missing_range or not has_present_values(shared, feature):
        return Treatment("own_way")
    return Treatment("like_range", None, *_round_ends(shared))


def _through_formulas(model: Program, index: int, sample: Rows, unseen: bool) -> Treatment:
    feature, columns = model.features[index], list(sample.columns)
    stranger = "".join(map(str, feature.categories or ())) + "?" if feature.is_text else math.inf
    gap = None if feature.is_text else math.nan
    columns[index] = np.full(len(sample), stranger if unseen else gap, columns[index].dtype)
    before, after = (
        np.isnan(Answered.by(model, rows).values).any(axis=1)
        for rows in (sample, Rows(tuple(columns)))
    )
    return Treatment("no_answer" if after.all() and not before.all() else "computed")


def _intersection(found: Sequence[Allowed]) -> Allowed:
    missing = all(allowed.missing for allowed in found)
    if spans := [allowed for allowed in found if isinstance(allowed, Span)]:
        return Span(max(span.low for span in spans), min(span.high for span in spans), missing)
    bits = reduce(and_, (allowed.bits for allowed in found if isinstance(allowed, CodeSet)))
    return CodeSet(bits, missing=missing)


def _round_ends(span: Span) -> tuple[float | None, float | None]:
    """Short numbers just inside the span."""
    ends = ((math.nextafter(span.low, math.inf), ROUND_CEILING), (span.high, ROUND_FLOOR))
    for digits in range(3, 18):
        low, high = (float(Context(digits, way).plus(Decimal(repr(end)))) for end, way in ends)
        if low <= high:
            break
    # Libraries write "above zero" with a tiny threshold.
    high = 0.0 if low <= 0 < high < 1e-30 else high
    return None if math.isinf(span.low) else low, None if math.isinf(span.high) else high
