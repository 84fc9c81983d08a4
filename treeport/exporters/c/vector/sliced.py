"""The kernel for trees of any shape: each split divides a mask of rows between its children."""

import numpy as np

from treeport.exporters.c.vector.masks import Masks
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.tables import starts, unsigned

# Leaves' masks are read in eights, so up to seven past a tree's last.
_SPARE_MASKS = 8


class Sliced:
    """A node's rows are kept in the mask of its leftmost leaf, so a left child inherits them."""

    name = "sliced"

    def __init__(self, forest: NodeArrays, masks: Masks) -> None:
        self.masks, self.leaf_bits = masks, forest.leaf_bits
        splits = np.flatnonzero(~forest.is_leaf)
        own, right = forest.first_leaf[splits], forest.first_leaf[forest.left[splits] + 1]
        self.splits = np.column_stack(
            [masks.high[splits], masks.low[splits], masks.count + own, masks.count + right]
        )
        self.first_splits = unsigned(starts(forest.leaf_counts - 1))
        self.mask_count = masks.count + int(forest.leaf_counts.max()) + _SPARE_MASKS
        self.cycles_per_block = masks.cycles_per_block + 4 * len(splits) + 100 * len(forest.trees)
