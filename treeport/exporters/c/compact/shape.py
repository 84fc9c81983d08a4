"""The trees' shapes at one bit per node, and how a leaf finds its content.

Nodes are numbered breadth-first, tree after tree, and a split is marked. The children of the
split with s splits before it, in tree t, are then the nodes 2s + t + 1 and 2s + t + 2, so counting
marks replaces every pointer.

An unmarked node is a leaf, whose code names its content. In a forest of limited depth a few
contents fill most leaves, and the others lie at the bottom. So a mark after its tree's last split
is a rare leaf, with a content of its own and no code, which keeps the codes of the rest short.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Bools, Ints
from treeport.exporters.c.compact.tables import Table, cost, width_of
from treeport.ir import Tree

# The code that tells rare leaves from splits.
_RARE_LEAF_BITS = 8 * 24


@dataclass(frozen=True, eq=False)
class Shape:
    tables: tuple[Table, ...]
    contents: Ints
    """What to store, in the order of the numbers that leaves give."""
    built_in: int
    """So many of the first contents are known to the code, and need no storage."""
    first_rare: int | None


def pack_shape(trees: Sequence[Tree], leaves: Ints, content_bits: Ints, built_in: int = 0) -> Shape:
    """`leaves` names the content of each leaf. The first `built_in` contents can cost nothing."""
    is_leaf = np.concatenate([tree.is_leaf for tree in trees])
    sizes = Table(
        "tree_size", "The splits in each tree", np.array([t.node_count // 2 for t in trees])
    )

    def marks(is_rare: Bools) -> Table:
        bits = ~is_leaf
        bits[is_leaf] = is_rare
        return Table("marks", "A bit per node: 0 for a leaf with a code", bits, is_stream=True)

    def candidates() -> Iterator[Shape]:
        yield Shape((marks(np.zeros(len(leaves), dtype=bool)), sizes), leaves, 0, None)
        for common in _common_contents(trees, leaves, len(content_bits), built_in):
            code_of = np.full(len(content_bits), -1)
            code_of[common] = np.arange(len(common))
            is_rare = code_of[leaves] < 0
            codes = Table("code", "The content of each unmarked leaf", code_of[leaves[~is_rare]])
            contents = np.concatenate([common, leaves[is_rare]])
            first_rare = len(common) if is_rare.any() else None
            yield Shape((marks(is_rare), sizes, codes), contents, built_in, first_rare)

    def bits(shape: Shape) -> int:
        stored = int(content_bits[shape.contents[shape.built_in :]].sum())
        return cost(shape.tables) + stored + (0 if shape.first_rare is None else _RARE_LEAF_BITS)

    return min(candidates(), key=bits)


def _common_contents(
    trees: Sequence[Tree], leaves: Ints, count: int, built_in: int
) -> Iterator[Ints]:
    """For each width of code, the contents that get one: those that must, then the frequent."""
    uses = np.bincount(leaves, minlength=count)
    is_early = np.concatenate([tree.leaves < _last_split(tree) for tree in trees])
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
