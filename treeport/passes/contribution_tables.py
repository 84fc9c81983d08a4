"""TreeSHAP as lookups in tables, for a target that has no loops.

A leaf's contribution to each player depends only on the outcomes of the tests on its path. Leaves
with similar tests share their tables, and small trees turn the outcomes into a table's index.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from treeport.arrays import Bools, Floats
from treeport.errors import UnsupportedError
from treeport.ir import UNSEEN, CategorySplit, Expr, ProgramBuilder, Target, Tree, TreeDraft
from treeport.ir.contribute import Contribute
from treeport.ir.expressions import item, total
from treeport.ir.shapley import quadrature
from treeport.progress import track

MAX_TABLE_ENTRIES = 500_000
# The cost of one more table, in entries. It decides which leaves share their tables.
_TABLE_COST = 6
# Each index is a column in SQL, where a SELECT can have as few as 1,000.
_INDEXES_PER_RUN = 400


class _Bins(NamedTuple):
    """One column's values, grouped so that each of some tests has one outcome in each bin."""

    tree: Tree
    """Maps a value to the number of its bin."""
    takes_first: dict[int, Bools]
    """By test: its outcome in each bin."""

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.tree.leaves)


@dataclass
class _Group:
    """Leaves that share an index, and a table for each of their players."""

    tests: frozenset[int]
    leaves: list[int]
    """Each is the number of its branch in the `SplitTable`."""
    entries: int = 0
    cost: int = 0


def by_tables(builder: ProgramBuilder, step: Contribute) -> list[Expr]:
    tabulator = _Tabulator(step)
    groups = tabulator.groups()
    sums: list[list[Expr]] = [[] for _ in step.names]
    for start in track(range(0, len(groups), _INDEXES_PER_RUN), "Tabulating contributions"):
        batch = groups[start : start + _INDEXES_PER_RUN]
        trees = tuple(t for k, group in enumerate(batch) for t in tabulator.index_trees(group, k))
        forest = replace(step.forest, trees=trees, targets=(Target(),) * len(batch), base_scores=())
        names = [f"outcomes_{start + k + 1}" for k in range(len(batch))]
        for group, index in zip(batch, builder.run(forest, step.reads, names), strict=True):
            for player, table in tabulator.tables(group).items():
                sums[player].append(item(index, table))
        if batch[-1] is not groups[-1]:
            pairs = zip(step.names, sums, strict=True)
            sums = [
                [builder.let(f"{name}_so_far", total(own))] if own else [] for name, own in pairs
            ]
    return [total(own or [0.0]) for own in sums]


class _Tabulator:
    def __init__(self, step: Contribute) -> None:
        self._step, self._table = step, (table := step.table())
        self._codes = table.listed_codes()
        # Equal tests are identified by the first split that makes them.
        first: dict[object, int] = {}
        arrays = (table.column, table.threshold, table.missing_side, table.other_side)
        self._test = [
            first.setdefault((*key, *self._codes.get(split, ())), split)
            for split, key in enumerate(zip(*(array.tolist() for array in arrays), strict=True))
        ]
        self._column, self._entry = table.column.tolist(), table.entry.tolist()
        self._bins = cache(self._find_bins)

    def groups(self) -> list[_Group]:
        """Group the leaves. Raises before filling any table if they would be too large."""
        by_tests: dict[frozenset[int], _Group] = {}
        entries = 0
        for group in self._merged_neighbours():
            if group.tests in by_tests:
                by_tests[group.tests].leaves += group.leaves
            elif (entries := entries + group.entries) <= MAX_TABLE_ENTRIES:
                by_tests[group.tests] = group
            else:
                trees = self._step.forest.trees
                raise UnsupportedError(
                    f"This target looks exact contributions up in tables, and {len(trees):,} trees "
                    f"of depth {max(tree.depth for tree in trees)} need more than its limit of "
                    f'{MAX_TABLE_ENTRIES:,} entries. Use method="path" (--method path), train '
                    "with a max_depth of 4 or 5, or export to a language such as C or Python."
                )
        return list(by_tests.values())

    def _merged_neighbours(self) -> Iterator[_Group]:
        """Each leaf joins the group before it, if that is cheaper than keeping them apart."""
        children, last = self._table.child.tolist(), None
        pending = list(reversed(range(self._table.levels[0].stop)))
        while pending:
            split = pending.pop()
            pending += (child for child in reversed(children[split]) if child >= 0)
            if leaves := [2 * split + side for side in (0, 1) if children[split][side] < 0]:
                tests = frozenset(self._test[branch // 2] for branch in self._path(leaves[0]))
                group = self._group(tests, leaves)
                if last is not None:
                    both = self._group(last.tests | tests, last.leaves + leaves)
                    if both.cost <= last.cost + group.cost and both.entries <= MAX_TABLE_ENTRIES:
                        group = both
                    else:
                        yield last
                last = group
        assert last is not None
        yield last

    def _group(self, tests: frozenset[int], leaves: list[int]) -> _Group:
        size = math.prod(bins.count for bins in self._bins_by_column(tests))
        players = len({self._step.players[self._column[test]] for test in tests})
        return _Group(tests, leaves, players * size, players * (size + _TABLE_COST))

    def _path(self, branch: int) -> Iterator[int]:
        while branch >= 0:
            yield branch
            branch = self._entry[branch // 2]

    def _bins_by_column(self, tests: frozenset[int]) -> list[_Bins]:
        by_column = defaultdict(list)
        for test in sorted(tests):
            by_column[self._column[test]].append(test)
        return [self._bins(tuple(own)) for own in by_column.values()]

    def _find_bins(self, tests: tuple[int, ...]) -> _Bins:
        """Split sample values by the tests, until no test separates the samples in a bin."""
        table, splits = self._table, np.array(tests)
        if is_categorical := table.other_side[tests[0]] >= 0:
            values = [*{code for test in tests for code in self._codes[test]}, UNSEEN, math.nan]
        else:
            values = [*table.threshold[splits], math.inf, math.nan]
        outcomes = table.takes_first(splits, np.tile(values, (len(tests), 1)))
        draft, examples = TreeDraft(), list[int]()
        pending = [(0, np.arange(len(values)))]
        while pending:
            node, members = pending.pop()
            counts = outcomes[:, members].sum(axis=1)
            best = int(np.abs(2 * counts - len(members)).argmin())
            if counts[best] in (0, len(members)):
                draft.values[node] = len(examples)
                examples.append(members[0])
                continue
            test, first = tests[best], outcomes[best, members]
            column, missing = self._column[test], int(table.missing_side[test])
            if is_categorical:
                other = int(table.other_side[test])
                routes = CategorySplit(dict.fromkeys(self._codes[test], 1 - other), other)
                sides = draft.split_categorical(node, column, routes, missing)
            else:
                sides = draft.split_numeric(node, column, float(table.threshold[test]), missing)
            pending += [(sides[1], members[~first]), (sides[0], members[first])]
        return _Bins(draft.finish(), dict(zip(tests, outcomes[:, examples], strict=True)))

    def _strides(self, group: _Group) -> list[tuple[_Bins, int]]:
        """Each column's bins, and what its bin's number is multiplied by in the index."""
        columns = self._bins_by_column(group.tests)
        strides = accumulate((bins.count for bins in columns), mul, initial=1)
        return list(zip(columns, strides, strict=False))

    def index_trees(self, group: _Group, score: int) -> Iterator[Tree]:
        for bins, stride in self._strides(group):
            yield replace(bins.tree, value=bins.tree.value * stride, first_score=score)

    def tables(self, group: _Group) -> dict[int, Floats]:
        """The group's table for each player."""
        strides, table = self._strides(group), self._table
        index = np.arange(math.prod(bins.count for bins, _ in strides))
        takes_first = {
            test: outcomes[index // stride % bins.count]
            for bins, stride in strides
            for test, outcomes in bins.takes_first.items()
        }
        tables: defaultdict[int, Floats] = defaultdict(lambda: np.zeros(len(index)))
        for leaf in group.leaves:
            passes: dict[int, Bools] = {}
            shares: dict[int, float] = {}
            for split, side in (divmod(branch, 2) for branch in self._path(leaf)):
                player = self._step.players[self._column[split]]
                passes[player] = passes.get(player, True) & (takes_first[self._test[split]] != side)
                shares[player] = shares.get(player, 1.0) * abs(side - table.share[split])
            parts = _shapley_parts(list(passes.values()), list(shares.values()))
            for player, part in zip(passes, parts, strict=True):
                tables[player] += table.value.flat[leaf] * part
        return {player: values for player, values in tables.items() if values.any()}


def _shapley_parts(passes: Sequence[Bools], shares: Sequence[float]) -> Floats:
    """By player and index: the part of a leaf's value that the player gets."""
    points, weights = quadrature(len(shares))
    share = np.array(shares)[:, None]
    gap = np.array(passes) - share
    factors = share[:, :, None] + gap[:, :, None] * points
    # A factor is zero only where its player's gap is zero too.
    others = factors.prod(axis=0) / np.where(factors > 0, factors, 1)
    return np.asarray(gap * (others @ weights))
