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
class Ladder:
    """Nested tests on a raw column: test k takes its second child where the rank exceeds k."""

    ranks: Lookup
    nodes: Ints
    tests: Ints
    """The test of each node."""
    thresholds: Floats
    """Each test's threshold on the last step's input."""
    name: str
    """The name of that input."""
    holes: tuple[tuple[float, float], ...] = ()
    """The intervals of raw values that the steps turn into NaN."""

    def closed_over(self, low: float, high: float) -> "Ladder":
        holes = tuple(hole for hole in self.holes if hole != (low, high))
        return replace(self, ranks=self.ranks.closed_over(low, high), holes=holes)

    def only(self, kept: Bools) -> "Ladder":
        """The ladder with only the tests that are marked."""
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
    """How each test of a ladder behaves along the raw column."""

    count: Ints  # type: ignore[assignment]
    """How many times its outcome changes."""
    threshold: Floats
    """Where it changes, if that happens once. Otherwise +inf."""
    starts_high: Bools


def ladders_of(
    splits: Splits, nodes: Ints, cells: Cells, lookup: Lookup, name: str
) -> list[Ladder]:
    """The splits on one input of the last step. `lookup` gives each raw number's cell."""
    if cells.feature.is_categorical:
        alike: dict[tuple[int, ...], list[int]] = {}
        for node in nodes.tolist():
            children = splits.children_by_code(node, cells.feature.category_count)
            alike.setdefault(tuple(children.tolist()), []).append(node)
            del splits.categorical[node]
        return [
            Ladder(
                lookup.relabelled(np.array(children)),
                np.array(group),
                np.zeros(len(group), dtype=int),
                np.zeros(1),
                name,
            )
            for children, group in alike.items()
        ]
    count, holes = len(cells.thresholds), tuple(lookup.intervals(lookup.cells == MISSING))
    ladders = []
    for side in (0, 1):
        group = nodes[splits.missing_child[nodes] == side]
        tests = np.searchsorted(cells.thresholds, splits.threshold[group])
        ranks = lookup.relabelled(np.append(np.arange(count + 1), side * count))
        if len(group):
            ladder = Ladder(ranks, group, tests, cells.thresholds, name, holes)
            ladders.append(ladder.only(np.bincount(tests, minlength=count) > 0))
    return ladders


def with_missing_range(ladders: list[Ladder]) -> tuple[list[Ladder], tuple[float, float] | None]:
    """Choose the missing range, if any, that leaves the fewest tests to derive."""

    def derived_count(some: list[Ladder]) -> int:
        return sum(int((ladder.crossings().count > 1).sum()) for ladder in some)

    best, best_range, fewest = ladders, None, derived_count(ladders)
    if not fewest:
        return best, None
    candidates = dict.fromkeys(
        interval
        for ranks in (ladder.ranks for ladder in ladders)
        for interval in ranks.intervals(ranks.cells == ranks.missing)
        if all(_is_as_missing(other.ranks, *interval) for other in ladders)
    )
    for low, high in list(candidates)[:_MAX_RANGES_TRIED]:
        closed = [ladder.closed_over(low, high) for ladder in ladders]
        if (count := derived_count(closed)) < fewest and _is_hole(ladders, low, high):
            first = low if low == -np.inf else float(floats.next64(low))
            best, best_range, fewest = closed, (first, high), count
    return best, best_range


def _is_hole(ladders: list[Ladder], low: float, high: float) -> bool:
    """Whether an interval may be called missing. An ordinary band would mislead in rules."""
    is_one_value = floats.round32(floats.next64(low)) == floats.round32(high)
    is_edge = low == -np.inf
    return is_edge or bool(is_one_value) or any((low, high) in ladder.holes for ladder in ladders)


def _is_as_missing(ranks: Lookup, low: float, high: float) -> bool:
    first, last = np.searchsorted(ranks.cuts, low, "right"), np.searchsorted(ranks.cuts, high)
    return bool(first == last and ranks.cells[first] == ranks.missing)


def rewrite_simple(splits: Splits, ladder: Ladder) -> Ladder | None:
    """Rewrite the tests that are one threshold, and return the rest."""
    count, threshold, starts_high = ladder.crossings()
    is_simple = count[ladder.tests] <= 1
    nodes, tests = ladder.nodes[is_simple], ladder.tests[is_simple]
    splits.threshold[nodes] = threshold[tests]
    splits.is_swapped[nodes] = starts_high[tests]
    splits.missing_child[nodes] = (ladder.ranks.missing > tests) != starts_high[tests]
    return None if is_simple.all() else ladder.only(count > 1)


def derive(splits: Splits, ladder: Ladder, feature: int, feature_name: str) -> Derived:
    """Make a derived number on which each test is one threshold, and update the nodes."""
    name, thresholds = _in_plain_terms(ladder, feature_name)
    # The value for each rank: the threshold that it does not exceed.
    values = np.array([*np.clip(thresholds, -1e300, 1e300), np.inf])
    for rank in np.flatnonzero(np.append(thresholds, np.inf) == np.inf).tolist():
        below = values[rank - 1] if rank else 0.0
        values[rank] = below + max(1.0, abs(below))
    splits.threshold[ladder.nodes] = values[ladder.tests]
    splits.missing_child[ladder.nodes] = 0
    return Derived(name, _search_tree(feature, ladder.ranks, values))


def _in_plain_terms(ladder: Ladder, feature_name: str) -> tuple[str, Floats]:
    """A name for the derived number, and thresholds in the units that the name implies."""
    ranks, closed = ladder.ranks, ladder
    for hole in ladder.holes:
        closed = closed.closed_over(*hole)
    count, thresholds, starts_high = closed.crossings()
    if ladder.holes and (count == 1).all() and not starts_high.any():
        occurring = np.setdiff1d([*ranks.cells, ranks.missing], [0, len(thresholds)])
        if (thresholds[occurring] > thresholds[occurring - 1]).all():
            where = " or ".join(_described(*hole) for hole in ladder.holes)
            end = "highest" if ranks.cells_of(ladder.holes[0][1]) else "lowest"
            return f"{feature_name} (as its {end} when {where})", thresholds
    if len(ladder.thresholds) == 1 and len(ranks.cuts) <= 4:
        inner = int(ranks.cells[1])
        where = " or ".join(_described(*part) for part in ranks.intervals(ranks.cells == inner))
        return f"{feature_name} is {'' if inner else 'not '}{where}", np.zeros(1)
    return ladder.name, ladder.thresholds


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
