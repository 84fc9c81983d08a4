"""Leaves in fixed point, with as few bits as the tolerance allows."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.precision import FixedPoint, allowed_error
from treeport.exporters.c.compact.preorder import Preorder
from treeport.exporters.c.compact.shape import Shape, pack_shape
from treeport.exporters.c.compact.tables import PackedTable, width_of
from treeport.ir import Aggregation, Forest, LinkKind, Target, Tree

# Leaves room in 64 bits for the sign, and for the span between two extremes.
_MAX_BITS = 60
_LARGEST_EXPONENT = 900
# An upper bound on the rounding error of the library's own sum, in fixed-point units.
_SUM_ERROR = 1 / 64


class Decision(NamedTuple):
    """How one target's label follows from its sums.

    With a cut, the winning class needs a sum of `least`. Otherwise the label is the first class
    within `margin` of the highest.
    """

    least: int = 0
    margin: int = 0


@dataclass(frozen=True, eq=False)
class FixedLeaves:
    template: ClassVar[str] = "c/compact/fixed.c.j2"
    shape: Shape
    tables: tuple[PackedTable, ...]
    width: int
    """The number of values in each leaf."""
    bases: list[int]
    """Each sum's initial value. It includes the trees' minima, so the leaves are unsigned."""
    decisions: list[Decision]
    step_margins: dict[int, int]
    """For each score that a step link reads, the largest sum that may be a rounded 0."""
    fixed_point: FixedPoint


def pack_fixed(
    model: Forest, trees: Sequence[Tree], ranks: dict[int, Array], order: Preorder | None
) -> FixedLeaves:
    """`trees` are the lookups of the derived columns in `ranks`, and then the model's own."""
    lookups, own = trees[: len(ranks)], trees[len(ranks) :]
    sums = _Sums.of(model, own)
    width, unit = sums.leaves[0].shape[1], _unit(sums, model)
    scaled = sums.map(lambda values: values / unit)
    whole = scaled.map(np.rint)
    errors = scaled.rounding_errors() if sums.adds else np.zeros_like(sums.bases)
    spans = zip(model.targets, model.score_slices, strict=True)
    one = model.divisor / unit
    decisions = [_decision(target, errors[span], unit, model.divisor) for target, span in spans]
    if model.is_classifier and not sums.adds:
        for exact, rounded in zip(sums.leaves, whole.leaves, strict=True):
            _keep_labels(model, decisions, exact / model.divisor, rounded)
    starts, stored = _unsigned(whole, model.aggregation is Aggregation.FIRST_MATCH)
    looked_up = [
        np.pad(np.searchsorted(ordered, tree.value[tree.is_leaf]), ((0, 0), (0, width - 1)))
        for tree, ordered in zip(lookups, ranks.values(), strict=True)
    ]
    contents: Array = np.vstack([*looked_up, *stored])
    distinct, index = np.unique(contents, axis=0, return_inverse=True)
    content_bits = np.full(len(distinct), width * width_of(distinct))
    shape = pack_shape(trees, order, index.ravel(), content_bits)
    tables = [PackedTable("value", "The values of each leaf", distinct[shape.contents].ravel())]
    if width < model.score_count:
        meaning = "The first score that each tree adds to"
        tables.append(PackedTable("first_score", meaning, np.array(sums.firsts)))
    tables = [table.as_array(order is not None and order.prefers_arrays) for table in tables]
    bound = 2 * whole.bound() + max(abs(least) + margin for least, margin in decisions) + 2
    error = math.ceil(scaled.rounding_errors().max() + (not sums.adds))
    fixed_point = FixedPoint("int32" if bound + error < 2**31 else "int64", one, error)
    margins = _step_margins(model, errors)
    return FixedLeaves(shape, tuple(tables), width, starts, decisions, margins, fixed_point)


def leaf_unit(model: Forest) -> float:
    """The power of two to which the layout rounds leaves, when no option asks for fewer bits."""
    return _unit(_Sums.of(model, model.trees), model)


def _widened(tree: Tree, first: int, width: int) -> Floats:
    before = tree.first_score - first
    return np.pad(tree.value[tree.is_leaf], ((0, 0), (before, width - before - tree.width)))


@dataclass(frozen=True)
class _Sums:
    """The terms of the raw scores: the bases, and each tree's leaves and first score."""

    leaves: list[Floats]
    firsts: list[int]
    bases: Floats
    adds: bool
    """False if one leaf is the whole answer."""

    @classmethod
    def of(cls, model: Forest, trees: Sequence[Tree]) -> "_Sums":
        width = max(tree.width for tree in trees)
        firsts = [min(tree.first_score, model.score_count - width) for tree in trees]
        leaves = [_widened(tree, first, width) for tree, first in zip(trees, firsts, strict=True)]
        bases = np.array(model.base_scores)
        if model.is_additive and (len(trees) > 1 or width < model.score_count):
            return cls(leaves, firsts, bases, adds=True)
        return cls([values + bases for values in leaves], firsts, np.zeros_like(bases), adds=False)

    def map(self, function: Callable[[Floats], Floats]) -> "_Sums":
        leaves = [function(values) for values in self.leaves]
        return replace(self, leaves=leaves, bases=function(self.bases))

    def largest(self) -> Floats:
        """An upper bound on each score's magnitude."""
        totals = np.abs(self.bases)
        for values, first in zip(self.leaves, self.firsts, strict=True):
            span, sizes = slice(first, first + values.shape[1]), np.abs(np.nan_to_num(values))
            join = np.add if self.adds else np.maximum
            totals[span] = join(totals[span], sizes.max(axis=0))
        return totals

    def bound(self) -> float:
        return float(self.largest().max())

    def rounding_errors(self) -> Floats:
        return self.map(lambda values: values - np.rint(values)).largest()


def _unit(sums: _Sums, model: Forest) -> float:
    """The largest power of two to which the terms can be rounded within the tolerance."""
    bound, allowed = sums.bound(), allowed_error(model) * model.divisor
    if not bound:
        return 1.0
    if not 2.0**-_LARGEST_EXPONENT < bound < 2.0**_LARGEST_EXPONENT:
        raise UnsupportedError(
            f"The compact layout cannot hold scores that reach {bound:.3g} in fixed point. "
            'Rescale the target, or use layout="branches".'
        )
    coarsest = math.frexp(bound)[1]

    def is_enough(bits: int) -> bool:
        unit = 2.0 ** (coarsest - bits)
        error = float(sums.map(lambda values: values / unit).rounding_errors().max())
        # Once anything is rounded, one unit may decide a label, so it must be small too.
        return not error or max(error, 1) * unit <= allowed

    # A finer grid holds every point of a coarser one, so the error never grows with the bits.
    return 2.0 ** (coarsest - bisect_left(range(_MAX_BITS), True, key=is_enough))


def _decision(target: Target, errors: Floats, unit: float, divisor: float) -> Decision:
    """Sums that differ only by rounding count as tied, and follow the library's rule."""
    if target.cut is None:
        return Decision(margin=math.floor(2 * errors.max() + _SUM_ERROR) if errors.any() else 0)
    cut, end = target.cut, 2**_MAX_BITS
    error = float(errors[target.cut_score]) + _SUM_ERROR if errors.any() else 0.0

    def wins(total: int) -> bool:
        if cut.inclusive:
            return (total + error) * unit / divisor >= cut.value
        return (total - error) * unit / divisor > cut.value

    return Decision(least=bisect_left(range(-end, end), True, key=wins) - end)


def _step_margins(model: Forest, errors: Floats) -> dict[int, int]:
    return {
        score: margin
        for target, span in zip(model.targets, model.score_slices, strict=True)
        if target.link.kind is LinkKind.STEP
        for score in range(span.start, span.stop)
        if (margin := math.floor(errors[score] + _SUM_ERROR))
    }


def _keep_labels(model: Forest, decisions: list[Decision], exact: Floats, rounded: Floats) -> None:
    """Where a leaf is the whole answer, move it by one unit if rounding changed its label."""
    matches = np.flatnonzero(~np.isnan(exact[:, 0]))
    for target, span, (least, _) in zip(model.targets, model.score_slices, decisions, strict=True):
        labels = target.class_indices(exact[matches, span])
        if target.cut is None:
            changed = rounded[matches, span].argmax(axis=1) != labels
            rounded[matches[changed], span.start + labels[changed]] += 1
        else:
            cells = matches, span.start + target.cut_score
            wins, loses = np.maximum(rounded[cells], least), np.minimum(rounded[cells], least - 1)
            rounded[cells] = np.where(labels == target.cut.winner, wins, loses)


def _unsigned(whole: _Sums, is_rule_list: bool) -> tuple[list[int], list[Ints]]:
    """What the sums start from, and what each leaf adds. A rule that fails to match adds zeros."""
    leaves = [np.nan_to_num(values).astype(np.int64) for values in whole.leaves]
    if not whole.adds:
        lowest = np.nanmin(np.vstack(whole.leaves), axis=0).astype(np.int64) - is_rule_list
        pairs = zip(whole.leaves, leaves, strict=True)
        return lowest.tolist(), [np.where(np.isnan(old), 0, new - lowest) for old, new in pairs]
    starts = whole.bases.astype(np.int64)
    for values, first in zip(leaves, whole.firsts, strict=True):
        starts[first : first + values.shape[1]] += values.min(axis=0)
    return starts.tolist(), [values - values.min(axis=0) for values in leaves]
