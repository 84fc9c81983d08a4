"""Bin the rows, and find the best single condition on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Feature, Tree
from treeport.ir.regions import Allowed, CodeSet, Region, Span, code_bits
from treeport.rules.summary.teacher import Teacher

_BINS = 96
_MISSING = _BINS - 1
_OTHER = 0
"""For a categorical column: the bin of rare and unseen categories."""
_MAX_COLUMNS = 40
# The cost of each extra bound, listed category or "or missing", relative to a condition.
_DETAIL = 0.35


class Test(NamedTuple):
    """A condition on one axis of the grid."""

    axis: int
    bins: Bools
    size: float
    """Its reading cost: 1 for the simplest condition."""
    passes: Bools
    """One per row."""


@dataclass(frozen=True, eq=False)
class _Axis:
    column: int
    feature: Feature
    marks: Array
    """The cuts between bins, ascending; for a categorical column, the code of bin 1, 2, ..."""

    def bins(self, values: Floats) -> Ints:
        if not self.feature.is_categorical:
            present = np.searchsorted(self.marks, values)
            return np.where(self.feature.is_missing(values), _MISSING, present)
        listed = np.where(np.isin(values, self.marks), np.searchsorted(self.marks, values) + 1, 0)
        return np.where(np.isnan(values), _MISSING, listed)

    def allowed(self, bins: Bools) -> Allowed:
        missing = bool(bins[_MISSING])
        if self.feature.is_categorical:
            other = bool(bins[_OTHER])
            named = code_bits(self.marks[bins[1 : len(self.marks) + 1] != other].tolist())
            everything = (1 << self.feature.category_count) - 1
            return CodeSet(everything & ~named if other else named, other, missing)
        inside = np.flatnonzero(bins[: len(self.marks) + 1])
        if not len(inside):
            return Span(math.inf, math.inf, missing)
        edges = [-math.inf, *self.marks.tolist(), math.inf]
        return Span(edges[inside[0]], edges[inside[-1] + 1], missing)


class Grid:
    """The columns that matter to a model, binned at the model's own thresholds."""

    def __init__(self, teacher: Teacher, matrix: Floats) -> None:
        self.axes = _axes(teacher, matrix)
        self._bins = np.zeros((len(self.axes), len(matrix)), np.intp)
        for row, axis in zip(self._bins, self.axes, strict=True):
            row[:] = axis.bins(matrix[:, axis.column])
        self._cells = np.ascontiguousarray(self._bins.T + np.arange(len(self.axes)) * _BINS)
        self._is_categorical = np.array([axis.feature.is_categorical for axis in self.axes])

    def region(self, tests: Iterable[Test]) -> Region:
        return {self.axes[t.axis].column: self.axes[t.axis].allowed(t.bins) for t in tests}

    def best_test(self, rows: Ints, gains: Floats, price: float, skipped: list[int]) -> Test | None:
        """The test whose passing rows gain most, less `price` for each unit of its size.

        None if no test beats letting every row pass.
        """
        count = len(self.axes)
        cells = self._cells.take(rows, axis=0).ravel()
        sums = np.bincount(cells, np.repeat(gains, count), count * _BINS).reshape(count, _BINS)
        present, fee = sums[:, :_MISSING], price * _DETAIL
        with_missing = np.maximum(sums[:, _MISSING] - fee, 0)
        # Each way to word a test, scored for every axis at once.
        running = np.cumsum(present, axis=1)
        total = running[:, -1]
        up_to = running.max(axis=1)
        over = total - running.min(axis=1)
        between = running - np.minimum.accumulate(running, axis=1)
        one_of = np.maximum(present[:, 1:] - fee, 0).sum(axis=1) + fee
        # Where both are equally long, "is one of" reads better than "is not".
        none_of = total + np.maximum(-present[:, 1:] - fee, 0).sum(axis=1) + fee / 2
        ranges = np.array([up_to, over, between.max(axis=1) - fee])
        sets = np.array([one_of, none_of, one_of])
        scores = np.where(self._is_categorical, sets, ranges) + with_missing
        scores[:, skipped] = -math.inf
        form, axis = divmod(int(scores.argmax()), count)
        if scores[form, axis] - price <= total[axis] + sums[axis, _MISSING]:
            return None
        if self._is_categorical[axis]:
            bins, details = _category_bins(sums[axis], fee, is_exclusion=form == 1)
        else:
            bins, details = _range_bins(running[axis], between[axis], form), int(form == 2)
        bins[_MISSING] = with_missing[axis] > 0
        size = 1 + _DETAIL * (details + int(bins[_MISSING]))
        return Test(axis, bins, size, bins.take(self._bins[axis]))


def _category_bins(sums: Floats, fee: float, *, is_exclusion: bool) -> tuple[Bools, int]:
    listed = (-sums if is_exclusion else sums) > fee
    listed[[_OTHER, _MISSING]] = False
    return listed != is_exclusion, int(listed.sum()) - 1


def _range_bins(running: Floats, between: Floats, form: int) -> Bools:
    stop = (running.argmax(), len(running) - 1, between.argmax())[form] + 1
    start = 0 if form == 0 else running[:stop].argmin() + 1
    bins = np.zeros(_BINS, bool)
    bins[start:stop] = True
    return bins


class _Splits(NamedTuple):
    """The splits of every tree, on the teacher's columns."""

    column: Ints
    """-1 at a leaf, and at a split on anything else."""
    threshold: Floats
    weight: Floats


def _splits(teacher: Teacher) -> _Splits:
    place = {feature.name: index for index, feature in enumerate(teacher.columns)}
    parts = [_Splits(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))]
    for forest in teacher.forests:
        columns = np.array([*(place.get(column.name, -1) for column in forest.columns), -1])
        parts += [
            _Splits(columns[t.feature], t.threshold, _node_weights(t)) for t in forest.all_trees
        ]
    return _Splits(*map(np.concatenate, zip(*parts, strict=True)))


def _axes(teacher: Teacher, matrix: Floats) -> list[_Axis]:
    splits, columns = _splits(teacher), teacher.columns
    importance = np.bincount(splits.column + 1, splits.weight, len(columns) + 1)[1:]
    # A date's number means nothing to a reader. The columns that are computed from it do.
    inputs = [index for index in teacher.used if not teacher.features[index].is_date]
    used, axes = [*inputs, *range(len(teacher.features), len(columns))], []
    for index in sorted(sorted(used, key=lambda k: -importance[k])[:_MAX_COLUMNS]):
        feature, values, here = columns[index], matrix[:, index], splits.column == index
        if feature.is_categorical:
            codes, counts = np.unique(values[values >= 0].astype(np.int64), return_counts=True)
            marks: Array = np.sort(codes[np.argsort(-counts, kind="stable")[: _MISSING - 1]])
        else:
            present = values[~feature.is_missing(values)]
            marks = _cuts(present, splits.threshold[here], splits.weight[here], teacher.is_smooth)
        axes.append(_Axis(index, feature, marks))
    return axes


def _node_weights(tree: Tree) -> Floats:
    """A rough measure of how much each split matters: more near the root of a strong tree."""
    spread = np.nan_to_num(tree.value[tree.leaves]).std(axis=0).sum()
    weights: Floats = 0.5**tree.node_depths * spread
    return weights


def _cuts(values: Floats, thresholds: Floats, weights: Floats, is_smooth: bool) -> Floats:
    """The model's most important thresholds, and others spread evenly over the rows."""
    values = np.sort(values)
    shares = np.linspace(0, 1, _MISSING // 2, endpoint=False)[1:]
    if is_smooth and len(values):
        thresholds = np.append(thresholds, values[(shares * len(values)).astype(int)])
        weights = np.append(weights, np.zeros(len(shares)))
    ranks = np.searchsorted(values, thresholds, side="right")
    divides = (ranks > 0) & (ranks < len(values))
    ranks, first, group = np.unique(ranks[divides], return_index=True, return_inverse=True)
    cuts: Floats = thresholds[divides][first]
    if len(cuts) < _MISSING:
        return cuts
    priority = np.bincount(group, weights[divides])
    priority[np.minimum(np.searchsorted(ranks, shares * len(values)), len(ranks) - 1)] = math.inf
    return np.sort(cuts[np.argsort(-priority, kind="stable")[: _MISSING - 1]])
