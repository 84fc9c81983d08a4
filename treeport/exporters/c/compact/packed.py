"""A whole model, packed: its tests, its shapes and its leaves."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array
from treeport.exporters.c.compact.counts import CountLeaves, pack_counts
from treeport.exporters.c.compact.fixed import FixedLeaves, pack_fixed
from treeport.exporters.c.compact.keys import Keys
from treeport.exporters.c.compact.splits import Splits, pack_splits, split_limits
from treeport.exporters.c.compact.tables import WORD_BITS, Section, lay_out
from treeport.exporters.c.narrowing import narrow_feature, narrow_trees
from treeport.exporters.c.two_way import two_way_tree
from treeport.exporters.c.votes import find_votes
from treeport.ir import Feature, Forest, Tree


class MissingRange(NamedTuple):
    """The keys that count as missing in some columns."""

    low: int
    span: int
    columns: list[int] | None
    """None if it holds for every column that is tested."""


@dataclass(frozen=True, eq=False)
class Packed:
    trees: list[Tree]
    """As they are stored: the derived columns' first, with two children at each split."""
    keys: Keys
    splits: Splits
    ranges: list[MissingRange]
    leaves: CountLeaves | FixedLeaves
    sections: dict[str, Section]

    @property
    def table_bytes(self) -> int:
        """With the word that a read of the last entry may reach into."""
        return WORD_BITS // 8 * (1 + sum(len(section.words) for section in self.sections.values()))


def pack(model: Forest, input_type: str) -> Packed:
    keys = Keys(input_type, bool(model.derived))
    columns = [narrow_feature(column, input_type) for column in model.columns]
    narrowed = narrow_trees(model.all_trees, columns, input_type, len(model.features))
    trees = [two_way_tree(tree) for tree in narrowed]
    ranks = _derived_thresholds(model, trees)
    splits = pack_splits(trees, columns, split_limits(trees, keys, ranks))
    votes = find_votes(model, trees)
    leaves = pack_fixed(model, trees, ranks) if votes is None else pack_counts(model, trees, votes)
    sections = lay_out([*leaves.shape.tables, *splits.tables, *leaves.tables])
    return Packed(trees, keys, splits, _missing_ranges(trees, columns, keys), leaves, sections)


def _derived_thresholds(model: Forest, trees: Sequence[Tree]) -> dict[int, Array]:
    """A derived number only meets its own thresholds, so its place among them can stand for it."""
    column = np.concatenate([tree.feature for tree in trees])
    threshold = np.concatenate([tree.threshold for tree in trees])
    derived = range(len(model.features), len(model.columns))
    return {index: np.unique(threshold[column == index]) for index in derived}


def _missing_ranges(
    trees: Sequence[Tree], columns: Sequence[Feature], keys: Keys
) -> list[MissingRange]:
    tested = np.unique(np.concatenate([tree.feature[~tree.is_leaf] for tree in trees])).tolist()
    sharing = defaultdict(list)
    for index in tested:
        if bounds := columns[index].missing_range:
            sharing[keys.of(bounds[0]), keys.of(bounds[1])].append(index)
    return [
        MissingRange(low, high - low, None if indices == tested else indices)
        for (low, high), indices in sharing.items()
    ]
