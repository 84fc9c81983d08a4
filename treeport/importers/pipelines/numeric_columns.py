"""Rewrite splits on a transformed numeric column as splits on the column itself.

Nearly all become one threshold. A step can also single out an interval, such as the numbers
below -1 under log1p. If that always goes where NaN goes, it becomes the feature's missing range.
What is left is looked up by a derived number.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.importers.pipelines.cells import MISSING, Cells
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.splits import Splits
from treeport.ir import Derived, Tree, TreeDraft, floats

_MAX_RANGES_TRIED = 8


@dataclass(frozen=True, eq=False)
class SplitGroup:
    """The splits on one input of the last step that differ only in their thresholds.

    Each distinct threshold is a test, and the tests are numbered in ascending order.
    """

    ranks: Lookup
    """For each raw value, how many of the tests send it to their second child."""
    nodes: Ints
    tests: Ints
    """The test of each node."""
    thresholds: Floats
    """Each test's threshold on the last step's input."""
    name: str
    """The name of that input."""
    nan_intervals: tuple[tuple[float, float], ...] = ()
    """The intervals of raw values that the steps turn into NaN."""

    def without_interval(self, low: float, high: float) -> "SplitGroup":
        others = tuple(interval for interval in self.nan_intervals if interval != (low, high))
        return replace(self, ranks=self.ranks.without_interval(low, high), nan_intervals=others)

    def only(self, kept: Bools) -> "SplitGroup":
        """The group with only the tests for which `kept` is true."""
        kept_below = np.append(0, np.cumsum(kept))
        uses = kept[self.tests]
        return replace(
            self,
            ranks=self.ranks.relabelled(kept_below),
            nodes=self.nodes[uses],
            tests=kept_below[self.tests[uses]],
            thresholds=self.thresholds[kept],
        )

    def crossings(self) -> "_Crossings":
        ranks, size = self.ranks.cells, len(self.thresholds) + 1
        low, high = np.minimum(ranks[:-1], ranks[1:]), np.maximum(ranks[:-1], ranks[1:])

        def total(weights: Ints | None) -> Ints:
            steps = np.bincount(low, weights, size) - np.bincount(high, weights, size)
            return np.cumsum(steps)[:-1].astype(np.int64)

        counts, cuts = total(None), np.append(self.ranks.cuts, np.inf)
        cut = np.where(counts == 1, total(np.arange(len(low))), -1)
        return _Crossings(counts, cuts[cut], ranks[0] > np.arange(size - 1))


class _Crossings(NamedTuple):
    """How each test of a group behaves along the raw column."""

    count: Ints  # type: ignore[assignment]
    """How many times its outcome changes."""
    threshold: Floats
    """Where it changes, if that happens once. Otherwise +inf."""
    starts_high: Bools
    """Whether the lowest raw values take the second child."""


def groups_of(
    splits: Splits, nodes: Ints, cells: Cells, lookup: Lookup, name: str
) -> list[SplitGroup]:
    """The splits on one input of the last step. `lookup` gives each raw number's cell."""
    if cells.feature.is_categorical:
        alike: dict[tuple[int, ...], list[int]] = {}
        for node in nodes.tolist():
            children = splits.children_by_code(node, cells.feature.category_count)
            alike.setdefault(tuple(children.tolist()), []).append(node)
            del splits.categorical[node]
        return [
            SplitGroup(
                lookup.relabelled(np.array(children)),
                np.array(own_nodes),
                np.zeros(len(own_nodes), dtype=int),
                np.zeros(1),
                name,
            )
            for children, own_nodes in alike.items()
        ]
    count, nan_intervals = len(cells.thresholds), tuple(lookup.intervals(lookup.cells == MISSING))
    groups = []
    for side in (0, 1):
        own_nodes = nodes[splits.missing_child[nodes] == side]
        tests = np.searchsorted(cells.thresholds, splits.threshold[own_nodes])
        ranks = lookup.relabelled(np.append(np.arange(count + 1), side * count))
        if len(own_nodes):
            group = SplitGroup(ranks, own_nodes, tests, cells.thresholds, name, nan_intervals)
            groups.append(group.only(np.bincount(tests, minlength=count) > 0))
    return groups


def with_missing_range(
    groups: list[SplitGroup],
) -> tuple[list[SplitGroup], tuple[float, float] | None]:
    """Choose the missing range, if any, that leaves the fewest tests to derive."""

    def derived_count(some: list[SplitGroup]) -> int:
        return sum(int((group.crossings().count > 1).sum()) for group in some)

    best, best_range, fewest = groups, None, derived_count(groups)
    if not fewest:
        return best, None
    candidates = dict.fromkeys(
        interval
        for ranks in (group.ranks for group in groups)
        for interval in ranks.intervals(ranks.cells == ranks.missing)
        if all(_goes_with_missing(other.ranks, *interval) for other in groups)
    )
    for low, high in list(candidates)[:_MAX_RANGES_TRIED]:
        closed = [group.without_interval(low, high) for group in groups]
        if (count := derived_count(closed)) < fewest and _may_count_as_missing(groups, low, high):
            first = low if low == -np.inf else float(floats.next64(low))
            best, best_range, fewest = closed, (first, high), count
    return best, best_range


def _may_count_as_missing(groups: list[SplitGroup], low: float, high: float) -> bool:
    """False for an ordinary band of numbers, since rules that called it missing would mislead."""
    is_one_value = floats.round32(floats.next64(low)) == floats.round32(high)
    becomes_nan = any((low, high) in group.nan_intervals for group in groups)
    return low == -np.inf or bool(is_one_value) or becomes_nan


def _goes_with_missing(ranks: Lookup, low: float, high: float) -> bool:
    first, last = np.searchsorted(ranks.cuts, low, "right"), np.searchsorted(ranks.cuts, high)
    return bool(first == last and ranks.cells[first] == ranks.missing)


def rewrite_simple(splits: Splits, group: SplitGroup) -> SplitGroup | None:
    """Rewrite the tests that are one threshold, and return the rest."""
    count, threshold, starts_high = group.crossings()
    is_simple = count[group.tests] <= 1
    nodes, tests = group.nodes[is_simple], group.tests[is_simple]
    splits.threshold[nodes] = threshold[tests]
    splits.is_swapped[nodes] = starts_high[tests]
    splits.missing_child[nodes] = (group.ranks.missing > tests) != starts_high[tests]
    return None if is_simple.all() else group.only(count > 1)


def derive(splits: Splits, group: SplitGroup, feature: int, feature_name: str) -> Derived:
    """Make a derived number on which each test is one threshold, and update the nodes."""
    name, thresholds = _readable_name(group, feature_name)
    # Each rank is represented by the lowest threshold that it does not exceed.
    values = np.array([*np.clip(thresholds, -1e300, 1e300), np.inf])
    for rank in np.flatnonzero(np.append(thresholds, np.inf) == np.inf).tolist():
        below = values[rank - 1] if rank else 0.0
        values[rank] = below + max(1.0, abs(below))
    splits.threshold[group.nodes] = values[group.tests]
    splits.missing_child[group.nodes] = 0
    return Derived(name, _search_tree(feature, group.ranks, values))


def _readable_name(group: SplitGroup, feature_name: str) -> tuple[str, Floats]:
    """A name for the derived number, and thresholds in the units that the name implies."""
    ranks, closed = group.ranks, group
    for interval in group.nan_intervals:
        closed = closed.without_interval(*interval)
    count, thresholds, starts_high = closed.crossings()
    if group.nan_intervals and (count == 1).all() and not starts_high.any():
        occurring = np.setdiff1d([*ranks.cells, ranks.missing], [0, len(thresholds)])
        if (thresholds[occurring] > thresholds[occurring - 1]).all():
            where = " or ".join(_described(*interval) for interval in group.nan_intervals)
            end = "highest" if ranks.cells_of(group.nan_intervals[0][1]) else "lowest"
            return f"{feature_name} (as its {end} when {where})", thresholds
    if len(group.thresholds) == 1 and len(ranks.cuts) <= 4:
        inner = int(ranks.cells[1])
        where = " or ".join(_described(*part) for part in ranks.intervals(ranks.cells == inner))
        return f"{feature_name} is {'' if inner else 'not '}{where}", np.zeros(1)
    return group.name, group.thresholds


def _described(low: float, high: float) -> str:
    first, last = (f"{round(end, 30) + 0.0:.6g}" for end in (low, high))
    if low == -np.inf or high == np.inf:
        return f"below {last}" if low == -np.inf else f"above {first}"
    return last if first == last else f"from {first} to {last}"


def _search_tree(feature: int, ranks: Lookup, values: Floats) -> Tree:
    """A balanced tree over the intervals, under a test for a missing value."""
    draft, cuts = TreeDraft(), ranks.cuts.tolist()
    present, missing = draft.split_numeric(0, feature, np.inf, 1)
    draft.values[missing] = values[ranks.missing]
    pending = [(present, 0, len(cuts))]
    while pending:
        node, first, last = pending.pop()
        if first == last:
            draft.values[node] = values[ranks.cells[first]]
            continue
        middle = (first + last) // 2
        left, right = draft.split_numeric(node, feature, cuts[middle], 0)
        pending += [(left, first, middle), (right, middle + 1, last)]
    return draft.finish()
