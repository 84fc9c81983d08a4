"""Augment the user's rows with similar ones, for the model to label."""

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Rows
from treeport.rules.summary.teacher import Teacher

_MAX_ROWS = 80_000
_MAX_CELLS = 20_000_000
_MAX_TREE_STEPS = 300_000_000
_MIN_ROWS = 2_000
_COPIES_PER_ROW = 30
_SWAP_SHARE = 0.3
# A column with fewer distinct values is a rating or a count, and has nothing between them.
_MIN_VALUES_TO_BLEND = 20


def max_rows(teacher: Teacher) -> int:
    """How many rows to label: fewer for a wide table or a large model, to take seconds."""
    trees = [tree for forest in teacher.forests for tree in forest.all_trees]
    steps = sum(tree.node_count.bit_length() for tree in trees)
    width = max([len(teacher.features), *(len(forest.columns) for forest in teacher.forests)])
    affordable = min(_MAX_CELLS // width, _MAX_TREE_STEPS // max(steps, 1))
    return min(max(affordable, _MIN_ROWS), _MAX_ROWS)


def sample_size(teacher: Teacher, real: Rows) -> int:
    return min(max_rows(teacher), len(real) * _COPIES_PER_ROW)


def enlarge(teacher: Teacher, real: Rows, rng: np.random.Generator) -> Rows:
    """The rows, then copies in which some values come from other rows.

    A few thousand rows seldom show the model's decision boundaries. The copies do, and they stay
    near real rows, so that no rule is spent on inputs that never occur.
    """
    count = sample_size(teacher, real) - len(real)
    copies = real.take(np.arange(count) % len(real))
    for index in teacher.used:
        column = copies.columns[index]
        swapped = np.flatnonzero(rng.random(count) < _SWAP_SHARE)
        column[swapped] = rng.choice(real.columns[index], len(swapped))
        if not teacher.features[index].is_categorical:
            blend(column, real.columns[index], rng)
    return Rows.concatenate([real, copies])


def blend(column: Floats, seen: Floats, rng: np.random.Generator) -> None:
    """Move each value that was seen only once some way towards a neighbouring one."""
    values, counts = np.unique(seen[np.isfinite(seen)], return_counts=True)
    if len(values) < _MIN_VALUES_TO_BLEND:
        return
    which = np.flatnonzero(np.isin(column, values[counts == 1]))
    rank = np.searchsorted(values, column[which]) + rng.choice((-1, 1), len(which))
    share = rng.random(len(which))
    moved = column[which] * (1 - share) + values[np.clip(rank, 0, len(values) - 1)] * share
    column[which] = np.round(moved) if (values == np.round(values)).all() else moved
