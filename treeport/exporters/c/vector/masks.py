"""Splits as evaluated on a block of rows: a few masks, each with one bit per row.

A value's rank is the number of its column's thresholds below it, and is read as two digits.
A ladder has a mask for each value of a digit: the rows whose digit is at least that. So the rows
above the threshold of rank (h, l) are `high[h] & (high[h + 1] | low[l + 1])`, and a column of 255
thresholds needs 34 masks, not 255. A set of categories is the union of its groups' masks.
"""

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.c.vector.inputs import Inputs
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.ranking import Ranking, ranking
from treeport.exporters.c.vector.tables import CArray, starts, unsigned

ALL, NONE = 0, 1
"""The first two masks. As a high ladder, they pass the low mask through."""
UNION_SIZE = 7
MAX_RANK_BITS = 16


class Masks:
    def __init__(self, forest: NodeArrays, inputs: Inputs) -> None:
        self.count = 2
        self.high, self.low = np.full((2, len(forest.column)), ALL)
        """For each split: its mask in a high ladder, and its mask in a low one."""
        splits = np.flatnonzero(forest.is_numeric)
        splits = splits[np.argsort(forest.column[splits], kind="stable")]
        by_column = np.split(splits, np.searchsorted(forest.column[splits], inputs.numeric))[1:]
        self.rankings: list[Ranking] = []
        self.rank_bits: list[int] = []
        self.ladders = unsigned([self._rank(forest, inputs, nodes) for nodes in by_column])
        self.first_groups = {
            column: self._take(categorical.group_count)
            for column, categorical in inputs.categorical.items()
        }
        self.unions, self.first_unions = self._unite(forest, inputs)

    def _take(self, count: int) -> int:
        self.count += count
        return self.count - count

    def _rank(self, forest: NodeArrays, inputs: Inputs, nodes: Ints) -> tuple[int, ...]:
        """Bits, the highest rank of a present value, and where its three ladders start."""
        cuts, ranks = np.unique(np.append(inputs.thresholds[nodes], np.inf), return_inverse=True)
        bits = len(cuts).bit_length()
        low_bits, right = bits // 2, forest.missing_right[nodes]
        self.rankings.append(ranking(cuts))
        self.rank_bits.append(bits)
        low = self._take((1 << low_bits) + 1)
        high = self._take((1 << (bits - low_bits)) + 1)
        # Missing values rank highest. Splits that send them left use a ladder without them.
        if right.all():
            present = 0
        else:
            present = self._take((1 << (bits - low_bits)) + 1) if right.any() else high
        self.high[nodes] = np.where(right, high, present) + (ranks[:-1] >> low_bits)
        self.low[nodes] = low + (ranks[:-1] & ((1 << low_bits) - 1)) + 1
        return bits, len(cuts) - 1, low, high, present

    def _unite(self, forest: NodeArrays, inputs: Inputs) -> tuple[Ints, CArray]:
        """The unions to compute, as a target mask and its sources; and each tree's first."""
        unions: list[list[int]] = []
        counts = np.zeros(len(forest.trees), dtype=np.int64)
        first_free, tree = self.count, -1
        for node in np.flatnonzero(forest.set_of >= 0).tolist():
            if forest.tree[node] != tree:  # Each tree reuses the masks of the one before.
                tree, mask_of = forest.tree[node], dict[int, int]()
                free = first_free
            number = int(forest.set_of[node])
            if number not in mask_of:
                members = forest.sets[number]
                parts = [self.first_groups[members.column] + g for g in inputs.groups(members)]
                while len(parts) > 1:
                    joined, parts = parts[-UNION_SIZE:], [*parts[:-UNION_SIZE], free]
                    unions.append([free, *joined, *[NONE] * (UNION_SIZE - len(joined))])
                    counts[tree] += 1
                mask_of[number] = parts[0] if parts else NONE
                free += mask_of[number] == free
                self.count = max(self.count, free)
            self.low[node] = mask_of[number]
        return np.array(unions, np.int64).reshape(-1, UNION_SIZE + 1), unsigned(starts(counts))

    @property
    def cycles_per_row(self) -> float:
        return sum(r.cycles for r in self.rankings) + 6 * len(self.first_groups)

    @property
    def cycles_per_block(self) -> float:
        return 2 * self.count + 100 * len(self.rank_bits) + 6 * len(self.unions)
