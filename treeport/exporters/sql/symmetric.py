"""A tree that repeats a few tests, as CatBoost's do, as a table with a leaf for each outcome.

    position = 1 + (1 if the first test holds) + (2 if the second does) + (4 if the third does) ...

A tree of depth 6 then has 6 tests to parse and plan, where a CASE has 63.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treeport.exporters.sql.inputs import SplitColumn
from treeport.ir import Tree
from treeport.ir.walk import Condition, conditions

_MAX_TESTS = 10
_MIN_USES_PER_TEST = 2
_MAX_PADDING = 4


class LeafTable(NamedTuple):
    tests: list[Condition]
    leaves: list[int]
    """The leaf for each position."""

    def position(self, inputs: Mapping[int, SplitColumn]) -> str:
        """A row's position in `leaves`, counted from 1."""
        bits = (
            f"CASE WHEN {inputs[test.feature].test(test)} THEN {2**k} ELSE 0 END"
            for k, test in enumerate(self.tests)
        )
        return " + ".join(["1", *bits])


def leaf_table(tree: Tree) -> LeafTable | None:
    """None if the tree is shorter as a CASE."""
    splits = np.flatnonzero(~tree.is_leaf).tolist()
    if tree.linear is not None or tree.child_count.max() != 2:
        return None
    bit_of_test: dict[Condition, int] = {}
    bits = np.zeros(tree.node_count, dtype=int)
    for node in splits:
        # NULL fails every test, so the test is that of the child which takes no missing value.
        test = conditions(tree, node)[1 - tree.missing_child[node]]
        bits[node] = bit_of_test.setdefault(test, len(bit_of_test))
        if len(bit_of_test) > _MAX_TESTS:
            return None
    count = len(bit_of_test)
    if len(splits) < _MIN_USES_PER_TEST * count or 2**count > _MAX_PADDING * len(tree.leaves):
        return None
    outcomes, nodes = np.arange(2**count), np.zeros(2**count, dtype=int)
    for _ in range(tree.depth):
        child = tree.missing_child[nodes] ^ (outcomes >> bits[nodes] & 1)
        nodes = np.where(tree.is_leaf[nodes], nodes, tree.first_child[nodes] + child)
    return LeafTable(list(bit_of_test), nodes.tolist())
