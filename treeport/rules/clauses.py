"""Turn a region into the fewest conditions a reader needs: at most one per column."""

from typing import NamedTuple

import numpy as np

from treeport.ir import Feature, Forest
from treeport.ir.regions import Allowed, CodeSet, Span, anything, has_present_values
from treeport.rules.missing_values import values_routed_like_missing
from treeport.rules.rule import leaf_regions
from treeport.rules.thresholds import Interval, Thresholds


class Clause(NamedTuple):
    column: int
    missing: bool
    """Whether a missing value meets it."""
    present: bool = True
    """False if only a missing value meets it."""
    interval: Interval = Interval(None, None)
    codes: tuple[int, ...] = ()
    negated: bool = False
    """Whether `codes` lists the categories that fail it."""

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
        negated = (
            misplaces_unseen(column, allowed) != allowed.unseen if shortest else allowed.unseen
        )
        bits = allowed.bits ^ ((1 << column.category_count) - 1) if negated else allowed.bits
        found = Clause(index, allowed.missing, codes=tuple(CodeSet(bits).codes()), negated=negated)
        if allowed[:2] == anything(column)[:2]:
            found = Clause(index, allowed.missing)
    if index >= len(model.features):  # A derived number is never missing.
        return found._replace(missing=False) if found.tests_values else None
    return found if found.tests_values or not found.missing else None


def misplaces_unseen(column: Feature, allowed: CodeSet) -> bool:
    """Whether the shorter of "is one of" and "is not" would be wrong for unseen values."""
    inside = allowed.bits.bit_count()
    outside = column.category_count - inside
    if not (inside and outside and column.is_named):
        return False
    return inside <= outside if allowed.unseen else outside < inside


def columns_misplacing_unseen(model: Forest) -> frozenset[int]:
    if not any(column.is_categorical for column in model.columns):
        return frozenset()
    return frozenset(
        index
        for tree in model.trees
        for _, region in leaf_regions(tree, model)
        for index, allowed in region.items()
        if isinstance(allowed, CodeSet) and misplaces_unseen(model.columns[index], allowed)
    )


def columns_with_learned_missing(model: Forest) -> frozenset[int]:
    """Columns in which training must have seen missing values.

    The sign is that missing values do not simply follow the largest branch.
    """
    learned = {index for index, column in enumerate(model.columns) if column.missing_range}
    for tree in model.trees:
        splits = np.flatnonzero(~tree.is_leaf)
        chosen = tree.threshold[splits] == np.inf
        if (samples := tree.statistics.samples) is not None and len(splits):
            heaviest = np.maximum.reduceat(samples, tree.first_child[splits])
            chosen |= samples[(tree.first_child + tree.missing_child)[splits]] < heaviest
        learned.update(tree.feature[splits[chosen]].tolist())
    if "Pipeline" in model.origin.estimator:
        # An imputer or an encoder routes them like another value, whatever training saw.
        learned -= _columns_with_imputed_values(model, learned)
    return frozenset(learned)


def _columns_with_imputed_values(model: Forest, columns: set[int]) -> set[int]:
    """The columns in which some value takes the same branch as missing at every split."""
    alike = values_routed_like_missing(
        model, (k for k in columns if not model.columns[k].missing_range)
    )
    return {k for k, values in alike.items() if has_present_values(values, model.columns[k])}
