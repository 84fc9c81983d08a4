"""The splits of many binary trees in one table, with the statistics that TreeSHAP needs."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from treeport import limits
from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir.tree import Tree

_KEYS_PER_SPLIT = limits.CATEGORIES.maximum + 1


class SplitTable:
    """Each array has an entry per split. The splits are in order of depth, and then of tree.

    A branch is numbered `2 * split + side`, where side 0 leads to the first child. A player is
    what a split's effect is credited to: a feature, or a combination of features.
    """

    def __init__(self, trees: Sequence[Tree], shares: Sequence[Floats], players: Ints) -> None:
        """`shares` has an array for each tree, and `players` an entry for each column."""

        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = np.array([tree.node_count for tree in trees])
        owner, column = np.arange(len(trees)).repeat(sizes), joined("feature")
        splits = np.flatnonzero(column >= 0)
        order = np.argsort(joined("node_depths")[splits], kind="stable")
        nodes = splits[order]
        number = np.full(len(column), -1)
        number[nodes] = np.arange(len(nodes))
        children = (joined("first_child") + (sizes.cumsum() - sizes)[owner])[nodes, None] + [0, 1]

        self.tree, self.depth = owner[nodes], joined("node_depths")[nodes]
        self.column = column[nodes].astype(np.intp)
        self.player: Ints = players[self.column]
        self.threshold = joined("threshold")[nodes]
        self.missing_side, self.other_side = (
            joined(name)[nodes] for name in ("missing_child", "other_child")
        )
        self.share: Floats = np.concatenate(shares)[order]
        """How much of the split's training weight took side 0."""
        self.child: Ints = number[children]
        """By side: the next split, or -1 for a leaf."""
        self.value: Floats = np.where(self.child < 0, joined("value")[children, 0], 0.0)
        """By side: the leaf's value."""
        self.levels = [slice(*ends) for ends in pairwise([0, *np.bincount(self.depth).cumsum()])]
        self.entry = np.full(len(nodes), -1)
        """The branch that leads to the split, or -1 at a root."""
        self.entry[self.child[self.child >= 0]] = np.flatnonzero(self.child >= 0)
        self.earlier = self._earlier_branches()
        """The nearest branch above whose split has the same player, or -1."""
        self.passed, self.player_count = self._along_paths()
        """The share of training weight that passed the same player's tests above the split, and
        the number of players on the path to it.
        """

        counts = np.concatenate([np.diff(tree.category_start) for tree in trees])
        listed = number.repeat(counts)
        leaves_other_side = joined("category_child") != self.other_side[listed]
        self._keys = np.sort(
            (listed * _KEYS_PER_SPLIT + joined("category_code"))[leaves_other_side]
        )

    def __len__(self) -> int:
        return len(self.column)

    def listed_codes(self) -> dict[int, tuple[int, ...]]:
        """By categorical split: the codes, ascending, that do not go to its `other_side`."""
        splits = np.flatnonzero(self.other_side >= 0)
        ends = np.searchsorted(self._keys, (splits + 1) * _KEYS_PER_SPLIT).tolist()
        codes = (self._keys % _KEYS_PER_SPLIT).tolist()
        spans = zip(splits.tolist(), pairwise([0, *ends]), strict=True)
        return {split: tuple(codes[start:end]) for split, (start, end) in spans}

    def means(self) -> Floats:
        """By split and side: the mean of the leaves below, weighted by training share."""
        means = self.value.copy()
        for level in reversed(self.levels[1:]):
            first, second = means[level].T
            means.ravel()[self.entry[level]] = second + self.share[level] * (first - second)
        return means

    def takes_first(self, splits: Ints, values: Floats) -> Bools:
        """Whether each value takes side 0. `values` has one row for each of `splits`."""
        first = values <= self.threshold[splits, None]
        if len(sets := np.flatnonzero(self.other_side[splits] >= 0)):
            codes = np.nan_to_num(values[sets], nan=-1).astype(np.int64)
            keys = splits[sets, None] * _KEYS_PER_SPLIT + codes
            is_listed = np.append(self._keys, -2)[np.searchsorted(self._keys, keys)] == keys
            first[sets] = is_listed == self.other_side[splits[sets], None]
        return np.where(np.isnan(values), self.missing_side[splits, None] == 0, first)

    def _earlier_branches(self) -> Ints:
        earlier = np.full(len(self), -1)
        splits = np.flatnonzero(self.entry >= 0)
        above = self.entry[splits]
        while len(splits):
            is_found = self.player[above // 2] == self.player[splits]
            earlier[splits[is_found]] = above[is_found]
            above = self.entry[above // 2]
            goes_on = ~is_found & (above >= 0)
            splits, above = splits[goes_on], above[goes_on]
        return earlier

    def _along_paths(self) -> tuple[Floats, Ints]:
        passed, counts = np.ones(len(self)), np.ones(len(self), np.int64)
        by_branch = np.column_stack([self.share, 1 - self.share]).ravel()
        for level in self.levels[1:]:
            earlier = self.earlier[level]
            passed[level] = np.where(earlier < 0, 1, passed[earlier // 2] * by_branch[earlier])
            counts[level] = counts[self.entry[level] // 2] + (earlier < 0)
        return passed, counts
