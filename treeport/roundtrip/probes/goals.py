"""Faults that an export could have, each as a goal for the search in `steering`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Aggregation
from treeport.ir.predictor import Router
from treeport.roundtrip.probes.joined import JoinedTrees

# The assumed error of a faulty leaf, as a share of the spread of its tree's leaves.
_LEAF_ERROR = 0.25


@dataclass(frozen=True)
class Goals:
    """Each goal asks for a row that reaches `node` and whose answer a fault there would change."""

    rows: Floats
    """Where the search starts."""
    node: Ints
    pinned: Ints
    """A column that must keep its value, or -1."""
    sibling: Ints
    """The node that the fault leads to instead of `node`. -1 if the fault is a wrong leaf value."""
    wrong_value: Floats

    def __len__(self) -> int:
        return len(self.node)

    def take(self, which: Ints | Bools | slice) -> "Goals":
        return Goals(*(array[which] for array in self._arrays()))

    def _arrays(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    @staticmethod
    def concatenate(parts: Sequence["Goals"]) -> "Goals":
        return Goals(*map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True)))


def split_goals(
    trees: JoinedTrees, rows: Floats, matrix: Floats, splits: Ints, generator: np.random.Generator
) -> Goals:
    """One goal per row: the row has a boundary value for its split, and takes the wrong branch."""
    tree = trees.tree
    taken = Router(trees.model.columns, matrix).leaves(tree, splits)
    while (is_deeper := trees.parent[taken] != splits).any():
        taken[is_deeper] = trees.parent[taken[is_deeper]]
    first, count = tree.first_child[splits], tree.child_count[splits]
    sibling = first + (taken - first + generator.integers(1, count)) % count
    return Goals(rows, taken, tree.feature[splits], sibling, trees.values[taken])


def leaf_goals(
    trees: JoinedTrees, rows: Floats, leaves: Ints, generator: np.random.Generator, scale: float = 1
) -> Goals:
    """Two goals per leaf: a value too high and one too low, or votes for other classes."""
    model, width = trees.model, trees.values.shape[1]
    spreads = np.array([np.nan_to_num(tree.value[tree.is_leaf]).std() for tree in model.trees])
    widths = np.array([tree.width for tree in model.trees])[trees.tree_of[leaves]]
    errors = scale * _LEAF_ERROR * np.where(spreads > 0, spreads, 1)[trees.tree_of[leaves], None]
    values, scores = trees.values[leaves], generator.integers(widths)
    nothing = np.full(len(leaves), -1)
    parts = []
    for side in (0, 1):
        if model.aggregation is Aggregation.MEAN and width > 1:
            vote = np.arange(width) == ((scores + side) % widths)[:, None]
            wrong = values + scale * (vote - values)
        else:
            wrong = values + (2 * side - 1) * errors * (np.arange(width) == scores[:, None])
        goals = Goals(rows, leaves, nothing, nothing, wrong)
        parts.append(goals.take((wrong != values).any(axis=1)))
    return Goals.concatenate(parts)


def with_value(goals: Goals, column: int, value: float) -> Goals:
    rows = goals.rows.copy()
    rows[:, column] = value
    return replace(goals, rows=rows, pinned=np.full(len(goals), column))
