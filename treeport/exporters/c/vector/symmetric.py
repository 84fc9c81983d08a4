"""The kernel for symmetric trees: one test per level, each giving a bit of the leaf."""

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.c.vector.lanes import Lanes
from treeport.exporters.c.vector.masks import ALL, NONE, Masks
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.tables import CArray


def is_symmetric(forest: NodeArrays, lanes: Lanes) -> bool:
    if forest.depths.max() > 24 or (forest.leaf_counts != 1 << forest.depths).any():
        return False
    splits = np.flatnonzero(~forest.is_leaf)
    first_of_level = forest.roots[forest.tree[splits]] + (1 << forest.depth[splits]) - 1
    return len(splits) > 0 and all(
        np.array_equal(field[splits], field[first_of_level])
        for field in (lanes.lane, lanes.operand)
    )


class Symmetric:
    """Every tree has `depth` levels, root first. A shallower one starts with tests that fail."""

    name = "symmetric"

    def __init__(self, forest: NodeArrays, lanes: Lanes, masks: Masks) -> None:
        self.masks, self.leaf_bits = masks, forest.leaf_bits
        self.depth = int(forest.depths.max())
        level = np.arange(self.depth) - (self.depth - forest.depths[:, None])
        is_real = level >= 0
        nodes: Ints = forest.roots[:, None] + (1 << level.clip(min=0)) - 1
        self.splits = np.column_stack(
            [
                np.where(is_real, masks.high[nodes], ALL).ravel(),
                np.where(is_real, masks.low[nodes], NONE).ravel(),
            ]
        )
        self.lanes = CArray(np.where(is_real, lanes.lane[nodes], 0), "uint32")
        self.operands = lanes.operand[nodes]
        self.mask_count = masks.count
        self.cycles_per_block = masks.cycles_per_block + 3 * level.size + 40 * len(forest.trees)
        self.cycles_alone = 2 * lanes.count + len(forest.trees) * (2 + 1.2 * self.depth)
