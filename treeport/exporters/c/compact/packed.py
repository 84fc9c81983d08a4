"""Pack a forest's tests, tree shapes and leaves into tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array
from treeport.exporters.c.compact.ballots import BallotLeaves, pack_ballots
from treeport.exporters.c.compact.counts import CountLeaves, pack_counts
from treeport.exporters.c.compact.fixed import FixedLeaves, pack_fixed
from treeport.exporters.c.compact.keys import Keys
from treeport.exporters.c.compact.preorder import Preorder, in_preorder
from treeport.exporters.c.compact.splits import Splits, split_forms, split_limits
from treeport.exporters.c.compact.tables import Encoding, Section, cost, lay_out, word_bytes
from treeport.exporters.c.narrowing import narrow_feature, narrow_trees
from treeport.exporters.c.two_way import two_way_tree
from treeport.exporters.c.votes import find_votes
from treeport.ir import Feature, Forest, Tree


class MissingRange(NamedTuple):
    """The keys that count as missing in some columns."""

    low: int
    span: int
    columns: list[int] | None
    """None if it applies to every column that is tested."""


@dataclass(frozen=True, eq=False)
class Packed:
    trees: list[Tree]
    """The trees as stored: binary, with the derived columns' trees first."""
    keys: Keys
    splits: Splits
    ranges: list[MissingRange]
    order: Preorder | None
    """None if the nodes are stored breadth-first."""
    leaves: CountLeaves | BallotLeaves | FixedLeaves
    sections: dict[str, Section]

    @property
    def table_bytes(self) -> int:
        arrays = (table for table, _, _ in self.sections.values() if table.is_array)
        return word_bytes(self.sections.values()) + sum(
            table.width // 8 * len(table.values) for table in arrays
        )

    @property
    def index_type(self) -> str:
        """The C type for counts of bits or nodes. AVR's 16-bit unsigned is used if it is enough."""
        bits, nodes = 8 * word_bytes(self.sections.values()), sum(t.node_count for t in self.trees)
        return "unsigned" if max(bits, 2 * nodes, self.table_bytes) < 2**16 else "uint32_t"


def pack(
    model: Forest, input_type: str, encoding: Encoding = Encoding.BITS, *, has_label: bool = True
) -> Packed:
    keys = Keys(input_type, bool(model.derived))
    columns = [narrow_feature(column, input_type) for column in model.columns]
    narrowed = narrow_trees(model.all_trees, columns, input_type, len(model.features))
    trees = [two_way_tree(tree) for tree in narrowed]
    ranks = _derived_thresholds(model, trees)
    if all(tree.node_count == 1 for tree in trees):
        encoding = Encoding.BITS
    forms = split_forms(trees, columns, split_limits(trees, keys, ranks), encoding)
    order: Preorder | None = None
    if encoding is Encoding.BITS:
        splits = min(forms, key=lambda form: cost(form.tables))
    else:
        splits, order = in_preorder(trees, forms, encoding)
    leaves: CountLeaves | BallotLeaves | FixedLeaves
    if (votes := find_votes(model, trees)) is None:
        leaves = pack_fixed(model, trees, ranks, order)
    elif order is not None and len(model.targets) == 1 and len(trees) > 1:
        leaves = pack_ballots(model, votes, order, has_label=has_label)
    else:
        leaves = pack_counts(model, trees, votes, order)
    sections = lay_out([*leaves.shape.tables, *splits.tables, *leaves.tables])
    ranges = _missing_ranges(trees, columns, keys)
    return Packed(trees, keys, splits, ranges, order, leaves, sections)


def _derived_thresholds(model: Forest, trees: Sequence[Tree]) -> dict[int, Array]:
    """Each derived column's thresholds. Its rank among them can replace its value."""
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
