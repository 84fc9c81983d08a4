"""The kernel whose cost follows depth: many rows, or many trees, step down packed nodes at once."""

import math
from typing import NamedTuple

import numpy as np

from treeport.exporters.c.vector.inputs import Inputs
from treeport.exporters.c.vector.lanes import Lanes
from treeport.exporters.c.vector.leaves import Leaves
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.tables import CArray, unsigned

# Checking which rows have reached a leaf costs about as much as this many wasted steps.
_STEPS_WORTH_WASTING = 3
_CACHE_BYTES = 2**18
# Only the top of a larger tree is prefetched. It comes first, and most rows pass through it.
_MAX_LINES_AHEAD = 8


class Descent(NamedTuple):
    """How many steps walks take together."""

    first_steps: int
    is_uneven: bool
    """Whether walks that have not reached a leaf after `first_steps` continue separately."""
    later_steps: int = 3
    """The steps that those take between two checks."""


class Walk:
    """A node is an operand, a lane, and the jump to its left child.

    A leaf tests lane 0 and jumps nowhere, so steps past it are harmless. Its operand is its value.
    """

    def __init__(self, forest: NodeArrays, inputs: Inputs, lanes: Lanes, leaves: Leaves) -> None:
        jump = np.where(forest.is_leaf, 0, forest.left - np.arange(len(forest.left)))
        operand = np.where(forest.is_leaf, leaves.index.astype(inputs.key_type), lanes.operand)
        self.nodes = CArray(
            np.column_stack([a.astype(np.uint64) for a in (operand, lanes.lane, jump)]), "uint64"
        )
        self.field_type = "uint16" if max(lanes.count, jump.max()) < 2**16 else "uint32"
        self.roots = unsigned(np.append(forest.roots, 0))
        """Each tree's first node, and the first tree's again, which the next block needs first."""
        deepest, usual = int(forest.depths.max()), math.ceil(forest.usual_depth)
        is_uneven = deepest > usual + _STEPS_WORTH_WASTING
        self.descent = Descent(usual if is_uneven else deepest, is_uneven)
        field_bytes = np.dtype(self.field_type).itemsize
        self._tree_bytes = (inputs.bits // 8 + 2 * field_bytes) * len(jump) / len(forest.trees)
        self.is_large = self._tree_bytes * len(forest.trees) > _CACHE_BYTES
        """Whether a step may have to wait for its node to come from a slower cache."""

    def lines_ahead(self, steps: int) -> int:
        """The cache lines to prefetch at each of a tree's steps, so that the next is ready."""
        if not (self.is_large and steps):
            return 0
        return min(math.ceil(self._tree_bytes / 64 / steps), _MAX_LINES_AHEAD)


def cycles_per_row(forest: NodeArrays, lanes: Lanes, steps: float) -> float:
    per_step = 3.5 if forest.sets else 2.2
    return 2 * lanes.count + len(forest.trees) * (4 + per_step * steps)
