"""Store the trees' shapes at one bit per node, and map each leaf to its content (its values).

Nodes are numbered breadth-first, tree after tree, and a split is marked. The children of the
split with s splits before it, in tree t, are then the nodes 2s + t + 1 and 2s + t + 2, so counting
marks replaces every pointer.

An unmarked node is a leaf, and its code is an index into the contents. In a forest of limited
depth, most leaves share a few contents, and the rare ones are at the bottom of the trees. So a leaf
that comes after its tree's last split may be marked too. Its content is then stored in order and
needs no code, which keeps the other leaves' codes short.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Bools, Ints
from treeport.exporters.c.compact.preorder import Preorder
from treeport.exporters.c.compact.tables import PackedTable, cost, width_of
from treeport.ir import Tree

# The flash taken by the code that tells rare leaves from splits.
_RARE_LEAF_BITS = 8 * 24


@dataclass(frozen=True, eq=False)
class Shape:
    tables: tuple[PackedTable, ...]
    contents: Ints
    """The contents to store, in the order of the leaves' codes."""
    built_in: int = 0
    """How many of the first contents are built into the C, and need no storage."""
    first_rare: int | None = None
    size_bits: int = 0
    """The low bits of "tree_size", which count splits."""

    def bits(self, content_bits: Ints) -> int:
        stored = int(content_bits[self.contents[self.built_in :]].sum())
        return cost(self.tables) + stored + (0 if self.first_rare is None else _RARE_LEAF_BITS)


def pack_shape(
    trees: Sequence[Tree],
    order: Preorder | None,
    leaves: Ints,
    content_bits: Ints,
    built_in: int = 0,
) -> Shape:
    """`leaves` names the content of each leaf. The first `built_in` contents can cost nothing."""
    if order is not None:
        return _preorder_shape(order, leaves, content_bits, built_in)
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    splits = np.array([tree.node_count // 2 for tree in trees])
    size_bits, first_leaves = width_of(splits), np.cumsum(splits + 1) - (splits + 1)

    def shape_tables(is_rare: Bools) -> tuple[PackedTable, PackedTable]:
        marks = ~is_leaf
        marks[is_leaf] = is_rare
        rare = np.add.reduceat(is_rare.astype(np.int64), first_leaves)
        meaning = "The number of splits in each tree"
        if rare.any():
            meaning += ", with that of its rare leaves in the high bits"
        return (
            PackedTable(
                "marks", "A bit per node: 1 for a split or a rare leaf", marks, is_stream=True
            ),
            PackedTable("tree_size", meaning, splits | rare << size_bits),
        )

    def candidates() -> Iterator[Shape]:
        yield Shape(shape_tables(np.zeros(len(leaves), dtype=bool)), leaves, 0, None, size_bits)
        for common in _common_contents(trees, leaves, len(content_bits), built_in):
            code_of = np.full(len(content_bits), -1)
            code_of[common] = np.arange(len(common))
            is_rare = code_of[leaves] < 0
            codes = PackedTable(
                "code", "The content of each unmarked leaf", code_of[leaves[~is_rare]]
            )
            contents = np.concatenate([common, leaves[is_rare]])
            first_rare = len(common) if is_rare.any() else None
            yield Shape((*shape_tables(is_rare), codes), contents, built_in, first_rare, size_bits)

    return min(candidates(), key=lambda shape: shape.bits(content_bits))


def _preorder_shape(order: Preorder, leaves: Ints, content_bits: Ints, built_in: int) -> Shape:
    """The splits' records hold the shape, so only the leaves' contents are left to find."""
    listed = order.contents(leaves)
    code = PackedTable("code", "The content of each leaf", listed).as_array(order.prefers_arrays)
    shapes = (
        Shape((order.tree_sizes,), listed),
        Shape((order.tree_sizes, code), np.arange(len(content_bits)), built_in),
    )
    return min(shapes, key=lambda shape: shape.bits(content_bits))


def _common_contents(
    trees: Sequence[Tree], leaves: Ints, count: int, built_in: int
) -> Iterator[Ints]:
    """For each code width, the contents that get a code: required ones, then the most frequent.

    A content requires a code if it is built in, or if a leaf before its tree's last split has it.
    """
    uses = np.bincount(leaves, minlength=count)
    is_early = np.concatenate([tree.leaves < _last_split(tree) for tree in trees])
    if all(tree.node_count == 1 for tree in trees):
        is_early[:] = True  # Without splits, the C has no test for a rare leaf.
    priority = uses.copy()
    priority[leaves[is_early]] += len(leaves)
    priority[:built_in] = 3 * len(leaves)
    order = np.argsort(-priority, kind="stable")
    required = int((priority > len(leaves)).sum())
    for width in range(width_of(required - 1), width_of(count - 1) + 1):
        yield order[: min(2**width, max(required, int((priority > 1).sum())))]
    yield order


def _last_split(tree: Tree) -> int:
    return int(np.flatnonzero(~tree.is_leaf).max(initial=-1))
