"""The kernel for large trees: masks for the splits that most rows pass, and a walk below them."""

import numpy as np

from treeport.exporters.c.vector.inputs import Inputs
from treeport.exporters.c.vector.leaves import runs
from treeport.exporters.c.vector.masks import Masks
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.sliced import Sliced
from treeport.exporters.c.vector.tables import starts, unsigned
from treeport.exporters.c.vector.walk import Descent

MAX_RUN_LENGTH = 100
"""The rows' exits from this many trees are kept on the stack at once."""


class Hybrid(Sliced):
    """A tree's top is sliced as a tree of its own. Its leaves are exits, from which rows walk."""

    name = "hybrid"

    def __init__(self, forest: NodeArrays, inputs: Inputs, max_exits: int) -> None:
        """`max_exits` is at most 256, since a row's exit is one byte."""
        top = forest.top(max_exits)
        super().__init__(top, Masks(top, inputs))
        lefts = forest.left[~top.is_leaf]
        nodes = np.concatenate([forest.roots, lefts, lefts + 1])
        exits = nodes[top.is_leaf[nodes]]
        exits = exits[np.lexsort((top.first_leaf[exits], forest.tree[exits]))]
        self.exits = unsigned(exits - forest.roots[forest.tree[exits]])
        """For each exit, from left to right, how many nodes after its root it lies."""
        self.first_exits = unsigned(starts(top.leaf_counts))
        self.run_lengths = [count for _, count, _ in runs(forest, MAX_RUN_LENGTH)]
        self.usual_steps = forest.usual_depth - top.usual_depth
        self.descent = Descent(round(self.usual_steps) + 1, is_uneven=True, later_steps=2)
