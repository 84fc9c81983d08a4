"""A forest as the tables that every language's `Forest` reads.

Every split is one test, `key >= threshold`, which NaN fails. The key is a column if missing values
go left. Otherwise it is the column's negative, and the children change places.

There are three ways to find a row's leaf, and none of them branches on a split:

- A walk takes a row down several trees at once. It serves any forest.
- A scan goes up each key's thresholds, and every test that a row passes rules out some of one
  tree's leaves (QuickScorer). It replaces the walk for small trees.
- Masks give each row of a batch a bit, so that one visit to a split routes all of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array, Floats, Ints
from treeport.exporters.languages.nodes import leaf_spans, mask_steps, numeric_nodes, set_edges
from treeport.exporters.languages.packing import pack_doubles, pack_integers
from treeport.ir import Forest
from treeport.passes.binary import binary_tree
from treeport.progress import track

LANES = 8
"""How many trees a row walks down at once."""

# A scan keeps a tree's leaves as the bits of an integer, and masks give a leaf's number as a byte.
_MAX_SCANNED_LEAVES, _MAX_MASKED_LEAVES = 32, 256
_MAX_SCANNED_SPLITS = 20_000

# In processor cycles, roughly.
_WALK_STEP_COST = 4.5
_SCAN_SPLIT_COST, _SCAN_KEY_COST = 1.3, 15.0
_MASK_SPLIT_COST, _MASK_THRESHOLD_COST, _MASK_SEARCH_COST = 7.0, 1.5, 3.0


@dataclass(frozen=True)
class ForestTables:
    """One forest's packed tables, and the sizes of the working memory that it needs."""

    data: bytes
    slot_count: int
    """How much of the frame it writes: its scores, then the negative keys."""
    width: int
    """The most scores to which one leaf adds."""
    scanned_trees: int
    test_count: int
    """This and `leaf_count` are those of its largest tree, or 0 if it never uses masks."""
    leaf_count: int


class _Thresholds:
    """Each key's thresholds, ascending and then NaN, with the keys end to end."""

    def __init__(self, keys: Ints, values: Floats, *, keep_repeats: bool = False) -> None:
        self.keys, key_numbers = np.unique(keys, return_inverse=True)
        order = np.lexsort((values, key_numbers))
        key_numbers, values = key_numbers[order], values[order]
        is_new = np.ones(len(order), bool)
        if not keep_repeats:
            is_new[1:] = (key_numbers[1:] != key_numbers[:-1]) | (values[1:] != values[:-1])
        places = is_new.cumsum() - 1 + key_numbers
        self.starts = np.cumsum([0, *(np.bincount(key_numbers[is_new]) + 1)])
        self.values, self.positions = np.full(self.starts[-1], math.nan), np.empty_like(order)
        self.values[places], self.positions[order] = values, places


def forest_tables(
    forest: Forest, input_slots: Sequence[int], first_slot: int, mask_bits: int
) -> ForestTables:
    """`input_slots` are where the used columns are in a frame. The scores go from `first_slot`."""
    layout = _Layout(forest, input_slots, first_slot)
    trees, thresholds = layout.trees, layout.thresholds
    min_rows = min(layout.min_rows_for_masks(), mask_bits + 1)
    uses_masks = min_rows <= mask_bits
    masks: Sequence[ArrayLike] = layout.masks() if uses_masks else [()] * 3
    paths: Sequence[ArrayLike] = [(), (), layout.scan()] if layout.scans else [*layout.walk(), ()]
    parts = [
        pack_integers([first_slot, min_rows]),
        pack_integers(layout.negated),
        pack_doubles(forest.base_scores),
        pack_doubles(layout.leaf_values),
        pack_doubles(thresholds.values),
        pack_integers(thresholds.keys),
        pack_integers(thresholds.starts),
        pack_integers([first_slot + tree.first_score for tree in trees]),
        pack_integers([tree.width for tree in trees]),
        pack_integers(layout.first_leaves),
        *map(pack_integers, [*paths, *masks]),
    ]
    return ForestTables(
        b"".join(parts),
        slot_count=forest.score_count + len(layout.negated),
        width=max(tree.width for tree in trees),
        scanned_trees=len(trees) * layout.scans,
        test_count=(len(thresholds.values) + len(layout.sets)) * uses_masks,
        leaf_count=layout.max_leaves * uses_masks,
    )


class _Layout:
    """Builds one forest's tables. An array by node covers every tree's `Nodes`, end to end."""

    def __init__(self, forest: Forest, input_slots: Sequence[int], first_slot: int) -> None:
        self.trees = trees = [binary_tree(tree) for tree in forest.trees]
        self.max_leaves = max(len(tree.leaves) for tree in trees)
        self._nodes = [numeric_nodes(tree, forest.features) for tree in track(trees, "Writing")]
        self._sizes = np.array([len(nodes.source) for nodes in self._nodes])
        column = self._per_node([tree.feature for tree in trees])
        self._is_split = is_split = column >= 0

        slot = np.zeros(len(forest.features), np.int64)
        slot[list(forest.used_columns)] = input_slots
        self._key = slot[column[is_split]]
        is_swapped = np.concatenate([nodes.is_swapped for nodes in self._nodes])[is_split]
        self.negated, numbers = np.unique(self._key[is_swapped], return_inverse=True)
        self._key[is_swapped] = first_slot + forest.score_count + numbers
        at_most = np.concatenate([nodes.threshold for nodes in self._nodes])[is_split]
        with np.errstate(over="ignore"):
            above = np.where(at_most < math.inf, np.nextafter(at_most, math.inf), math.nan)

        self.sets = [
            (slot[tree.feature[node]], set_edges(tree, node, forest.features[tree.feature[node]]))
            for tree in (trees if self.max_leaves <= _MAX_MASKED_LEAVES else ())
            for node in np.flatnonzero(tree.is_categorical).tolist()
        ]
        edges = np.array([(key, code) for key, codes in self.sets for code in codes], np.int64)
        edge_keys, edge_codes = edges.reshape(-1, 2).T
        self.thresholds = _Thresholds(
            np.append(self._key, edge_keys),
            np.append(np.where(is_swapped, -at_most, above), edge_codes),
            keep_repeats=self.scans,
        )
        self._lay_out_leaves()

    def _per_node(self, arrays: Sequence[Ints]) -> Ints:
        return np.concatenate([a[n.source] for a, n in zip(arrays, self._nodes, strict=True)])

    @cached_property
    def _spans(self) -> list[tuple[Ints, Ints]]:
        return list(map(leaf_spans, self.trees))

    def _lay_out_leaves(self) -> None:
        """Store a small tree's leaves in order. A large tree's equal vectors are stored once."""
        values, self.first_leaves, self._leaf_positions, start = [], [], [], 0
        for k, tree in enumerate(self.trees):
            kept: Array = tree.value[tree.leaves]
            number: Array = np.arange(len(kept))
            if self.max_leaves <= _MAX_MASKED_LEAVES:
                number = self._spans[k][0][tree.leaves]
                kept = kept[np.argsort(number)]
            elif tree.width > 1:
                kept, number = np.unique(kept, axis=0, return_inverse=True)
            position = np.zeros(tree.node_count, np.int64)
            position[tree.leaves] = start + tree.width * number.ravel()
            values.append(kept.ravel())
            self.first_leaves.append(start)
            self._leaf_positions.append(position)
            start += kept.size
        self.leaf_values = np.concatenate(values)

    @cached_property
    def _walk_cost(self) -> float:
        """Cycles per row. Categorical splits become binary searches, which make a tree deeper."""
        depths = (
            min(tree.depth, 1.8 * math.log2(tree.node_count)) * (size / tree.node_count) ** 0.5
            for tree, size in zip(self.trees, self._sizes.tolist(), strict=True)
        )
        return _WALK_STEP_COST * float(sum(depths) + len(self.trees))

    @cached_property
    def _scan_cost(self) -> float:
        return _SCAN_SPLIT_COST * len(self._key) + _SCAN_KEY_COST * len(np.unique(self._key))

    @cached_property
    def scans(self) -> bool:
        return (
            self.max_leaves <= _MAX_SCANNED_LEAVES
            and len(self._key) <= _MAX_SCANNED_SPLITS
            and not self.sets
            and self._scan_cost < self._walk_cost
        )

    def min_rows_for_masks(self) -> int:
        """The smallest batch for which masks are faster. Most of their cost is fixed per batch."""
        searches = float((np.log2(np.diff(self.thresholds.starts)) + 2).sum())
        saving = (self._scan_cost if self.scans else self._walk_cost) - _MASK_SEARCH_COST * searches
        if self.max_leaves > _MAX_MASKED_LEAVES or saving <= 0:
            return 2**31
        cost = _MASK_SPLIT_COST * sum(len(tree.leaves) + 8 for tree in self.trees)
        cost += _MASK_THRESHOLD_COST * len(self.thresholds.values)
        cost += _MASK_THRESHOLD_COST * sum(len(codes) for _, codes in self.sets)
        return max(math.ceil(cost / saving), 2)

    @cached_property
    def _positions(self) -> Ints:
        """Where each split's threshold is, and where each leaf's values start."""
        positions = self._per_node(self._leaf_positions)
        positions[self._is_split] = self.thresholds.positions[: len(self._key)]
        return positions

    def walk(self) -> tuple[Ints, Ints]:
        """The roots. Then each node's key, its position, and the distance to its children."""
        key = np.zeros(len(self._is_split), np.int64)
        key[self._is_split] = self._key
        distance = np.concatenate([n.child - np.arange(len(n.child)) for n in self._nodes])
        # The last group of trees is filled up with the very last node, which is a leaf.
        padding = np.full(-len(self.trees) % LANES, len(key) - 1)
        roots = np.append(self._sizes.cumsum() - self._sizes, padding)
        return roots, np.column_stack([key, self._positions, distance])

    def scan(self) -> Ints:
        """For each threshold: its tree, and a bit mask of the leaves that passing it rules out."""
        tree = np.repeat(np.arange(len(self.trees)), self._sizes)
        bits = self._per_node([((1 << count) - 1) << first for first, count in self._spans])
        pairs = np.zeros((len(self.thresholds.values), 2), np.int64)
        pairs[self.thresholds.positions] = np.column_stack([tree, bits])[self._is_split]
        return pairs

    def masks(self) -> list[ArrayLike]:
        """Pairs of a set's test and one of its edges; each tree's count of splits; `mask_steps`.

        A row is in a set of categories if it passes an odd number of the set's edges.
        """
        set_tests = len(self.thresholds.values) + np.arange(len(self.sets))
        owners = np.repeat(set_tests, [len(codes) for _, codes in self.sets])
        edges = np.column_stack([owners, self.thresholds.positions[len(self._key) :]])
        positions = np.split(self._positions, self._sizes.cumsum()[:-1])
        steps, first_set = [], 0
        for k, tree in enumerate(self.trees):
            tests = np.zeros(tree.node_count, np.int64)
            tests[self._nodes[k].source] = positions[k]
            last_set = first_set + int(tree.is_categorical.sum())
            tests[tree.is_categorical], first_set = set_tests[first_set:last_set], last_set
            steps.append(mask_steps(tree, tests, self._spans[k][0]))
        return [edges, [len(own) // 2 for own in steps], np.concatenate(steps)]
