"""A region as the fewest tests that a reader needs: one per column, or none."""

from typing import NamedTuple

import numpy as np

from treeport.ir import Feature, Forest
from treeport.ir.regions import Allowed, CodeSet, Span, anything, has_present_values
from treeport.rules.gaps import followers
from treeport.rules.rule import leaf_regions
from treeport.rules.thresholds import Interval, Thresholds


class Clause(NamedTuple):
    column: int
    missing: bool
    """Whether a missing value meets it."""
    present: bool = True
    """False if only a missing value does."""
    interval: Interval = Interval(None, None)
    codes: tuple[int, ...] = ()
    negated: bool = False
    """The codes are those that do not meet it."""

    @property
    def tests_values(self) -> bool:
        """False for "is missing" and "is present"."""
        return bool(self.codes or any(self.interval))


def clause(
    model: Forest, thresholds: Thresholds, index: int, allowed: Allowed, *, shortest: bool = False
) -> Clause | None:
    """None if every value is allowed. The `shortest` list of codes ignores unseen categories."""
    column = model.columns[index]
    if not has_present_values(allowed, column):
        return Clause(index, missing=True, present=False)
    if isinstance(allowed, Span):
        found = Clause(index, allowed.missing, interval=thresholds.interval(index, allowed))
    else:
        negated = is_turned(column, allowed) != allowed.unseen if shortest else allowed.unseen
        bits = allowed.bits ^ ((1 << column.category_count) - 1) if negated else allowed.bits
        found = Clause(index, allowed.missing, codes=tuple(CodeSet(bits).codes()), negated=negated)
        if allowed[:2] == anything(column)[:2]:
            found = Clause(index, allowed.missing)
    if index >= len(model.features):  # A derived number is never missing.
        return found._replace(missing=False) if found.tests_values else None
    return found if found.tests_values or not found.missing else None


def is_turned(column: Feature, allowed: CodeSet) -> bool:
    """Whether the shorter of "is one of" and "is not" is the one that misplaces unseen values."""
    inside = allowed.bits.bit_count()
    outside = column.category_count - inside
    if not (inside and outside and column.is_named):
        return False
    return inside <= outside if allowed.unseen else outside < inside


def turned_columns(model: Forest) -> frozenset[int]:
    if not any(column.is_categorical for column in model.columns):
        return frozenset()
    return frozenset(
        index
        for tree in model.trees
        for _, region in leaf_regions(tree, model)
        for index, allowed in region.items()
        if isinstance(allowed, CodeSet) and is_turned(model.columns[index], allowed)
    )


def columns_with_learned_gaps(model: Forest) -> frozenset[int]:
    """Columns whose missing values do not just follow the crowd: training must have seen some."""
    learned = {index for index, column in enumerate(model.columns) if column.missing_range}
    for tree in model.trees:
        splits = np.flatnonzero(~tree.is_leaf)
        chosen = tree.threshold[splits] == np.inf
        if (samples := tree.statistics.samples) is not None and len(splits):
            heaviest = np.maximum.reduceat(samples, tree.first_child[splits])
            chosen |= samples[(tree.first_child + tree.missing_child)[splits]] < heaviest
        learned.update(tree.feature[splits[chosen]].tolist())
    if "Pipeline" in model.origin.estimator:
        # An imputer or an encoder gives them another value's place, whatever training saw.
        learned -= _columns_with_stand_ins(model, learned)
    return frozenset(learned)


def _columns_with_stand_ins(model: Forest, columns: set[int]) -> set[int]:
    """Those in which some one value goes the way of a missing value at every split."""
    alike = followers(model, (k for k in columns if not model.columns[k].missing_range))
    return {k for k, values in alike.items() if has_present_values(values, model.columns[k])}
