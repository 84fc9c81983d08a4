"""The number of each rule, which is the same on paper and in SQL."""

from typing import NamedTuple

import numpy as np

from treeport import passes, progress
from treeport.arrays import Ints
from treeport.ir import Forest
from treeport.rules.rule import is_ordered, leaf_regions


class RuleIds(NamedTuple):
    model: Forest
    """The simplified model, whose nodes `by_tree` numbers."""
    by_tree: tuple[Ints, ...]
    """For each tree, an id per node. It is 0 at a split, and at a leaf that is no rule."""


def rule_ids(model: Forest) -> RuleIds:
    """Number each tree's reachable leaves from 1, in preorder.

    Under first match a whole tree is one rule, so its matching leaves all get its position.
    """
    simple, by_tree = passes.simplify(model), []
    for position, tree in enumerate(progress.track(simple.trees, "Numbering rules"), start=1):
        leaves = [leaf for leaf, _ in leaf_regions(tree, simple)]
        ids = np.zeros(tree.node_count, dtype=np.int64)
        ids[leaves] = position if is_ordered(simple) else np.arange(1, len(leaves) + 1)
        by_tree.append(ids)
    return RuleIds(simple, tuple(by_tree))
