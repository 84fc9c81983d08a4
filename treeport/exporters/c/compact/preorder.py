"""Splits in preorder, each with the size of its first subtree, for the faster encodings.

A split's first child is the next record, and its second follows the first subtree. A subtree of n
records has n + 1 leaves, so the same sizes number the leaves, and a size of 0 is a leaf. No node
needs a pointer or a flag.

The size goes in the bits that the test leaves free. A larger size takes the whole of the next
record, and an unused leaf is added so that there are still n + 1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.c.compact.splits import Field, Splits
from treeport.exporters.c.compact.tables import Encoding, PackedTable, cost
from treeport.ir import Tree

_MIN_SIZE_BITS = 3


@dataclass(frozen=True, eq=False)
class Preorder:
    splits: Ints
    """Each record's split, numbered across all trees, or -1 if the record holds a large size."""
    sizes: Ints
    """For each record, how many records its split's first subtree has."""
    leaves: Ints
    """Each leaf in preorder, numbered across all trees, or -1 if it is unused."""
    tree_sizes: PackedTable
    too_large: int | None
    """The escape value that means "the size is in the next record", if any split needs it."""
    prefers_arrays: bool
    """Whether the leaves' tables should be plain arrays too."""

    def contents(self, of_leaves: Ints) -> Ints:
        """Each leaf's content in preorder. An unused leaf gets content 0."""
        return np.where(self.leaves < 0, 0, of_leaves[self.leaves])


def in_preorder(
    trees: Sequence[Tree], forms: Iterable[Splits], encoding: Encoding
) -> tuple[Splits, Preorder]:
    """The smallest of the forms, with its records in preorder and the sizes added."""
    order = _order(trees, None, encoding)
    size_table = PackedTable("first_size", "The size of each first subtree", order.sizes).as_array()

    def size_bits(form: Splits) -> int:
        field = _size_field(form, order, encoding)
        if field is None:
            return cost([size_table])
        # Each large size takes a record and a leaf.
        return 2 * form.tables[0].width * int((order.sizes >= field.mask).sum())

    splits = min(forms, key=lambda form: cost(form.tables) + size_bits(form))
    field = _size_field(splits, order, encoding)
    if field is not None and order.sizes.max() > field.mask:
        order = _order(trees, field.mask, encoding)
    test, *others = (
        replace(table, values=table.values[order.splits])
        if table.name in ("test", "operand")
        else table
        for table in splits.tables
    )
    if field is None:
        return replace(splits, tables=(test, *others, size_table)), order
    sizes = order.sizes.astype(np.uint64)
    records = test.values | np.minimum(sizes, np.uint64(field.mask)) << np.uint64(field.shift)
    test = replace(test, values=np.where(order.splits < 0, sizes, records))
    return replace(splits, tables=(test, *others), fields=splits.fields | {"size": field}), order


def _size_field(form: Splits, order: Preorder, encoding: Encoding) -> Field | None:
    """The bits that the record has to spare, if the sizes can go there."""
    width, used = form.tables[0].width, sum(field.width for field in form.fields.values())
    field, largest = Field(used, width - used), int(order.sizes.max())
    # Large sizes at most double a subtree's records, and each must fit a record of its own.
    fits = field.width >= _MIN_SIZE_BITS and 2 * largest < 2**width
    return field if fits and (encoding < Encoding.ARRAYS or largest <= field.mask) else None


def _order(trees: Sequence[Tree], too_large: int | None, encoding: Encoding) -> Preorder:
    splits: list[int] = []
    sizes: list[int] = []
    leaves: list[int] = []
    tree_sizes, splits_before, leaves_before = [], 0, 0
    for tree in trees:
        is_leaf, first_child = tree.is_leaf.tolist(), tree.first_child.tolist()
        records, is_large = [0] * tree.node_count, [False] * tree.node_count
        for node in reversed(np.flatnonzero(~tree.is_leaf).tolist()):
            first, second = records[first_child[node] : first_child[node] + 2]
            is_large[node] = too_large is not None and first >= too_large
            records[node] = 1 + is_large[node] + first + second
        split_number = (splits_before + np.cumsum(~tree.is_leaf) - 1).tolist()
        leaf_number = (leaves_before + np.cumsum(tree.is_leaf) - 1).tolist()
        pending = [0]
        while pending:
            if is_leaf[node := pending.pop()]:
                leaves.append(leaf_number[node])
                continue
            splits += [split_number[node]] + [-1] * is_large[node]
            sizes += [records[first_child[node]]] * (1 + is_large[node])
            leaves += [-1] * is_large[node]
            pending += (first_child[node] + 1, first_child[node])
        tree_sizes.append(records[0])
        splits_before, leaves_before = split_number[-1] + 1, leaf_number[-1] + 1
    table = PackedTable("tree_size", "The records of each tree", np.array(tree_sizes)).as_array()
    prefers_arrays = encoding >= Encoding.LEAF_ARRAYS
    return Preorder(
        np.array(splits), np.array(sizes), np.array(leaves), table, too_large, prefers_arrays
    )
