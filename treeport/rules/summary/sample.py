"""More rows like the user's, for the model to label."""

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Forest, Rows

_MOST_ROWS = 80_000
_MOST_CELLS = 20_000_000
_MOST_TREE_STEPS = 300_000_000
_FEWEST_ROWS = 2_000
_COPIES_PER_ROW = 30
_SWAP_SHARE = 0.3
# A column with fewer distinct values is a rating or a count, and has nothing between them.
_FEWEST_VALUES_TO_BLEND = 20


def most_rows(model: Forest) -> int:
    """Fewer for a wide table or a large model, so that labelling them takes seconds."""
    steps = sum(tree.node_count.bit_length() for tree in model.all_trees)
    affordable = min(_MOST_CELLS // len(model.columns), _MOST_TREE_STEPS // steps)
    return min(max(affordable, _FEWEST_ROWS), _MOST_ROWS)


def enlarge(model: Forest, real: Rows, rng: np.random.Generator) -> Rows:
    """The rows, then copies in which some values come from other rows.

    A few thousand rows seldom show where the model changes its mind. The copies do, and they stay
    near real rows, so that no rule is spent on inputs that never occur.
    """
    count = min(most_rows(model), len(real) * _COPIES_PER_ROW) - len(real)
    copies = real.take(np.arange(count) % len(real))
    used = set(model.used_columns)
    for index, (feature, column) in enumerate(zip(model.features, copies.columns, strict=True)):
        if index in used:
            swapped = np.flatnonzero(rng.random(count) < _SWAP_SHARE)
            column[swapped] = rng.choice(real.columns[index], len(swapped))
            if not feature.is_categorical:
                _blend(column, real.columns[index], rng)
    return Rows.concatenate([real, copies])


def _blend(column: Floats, seen: Floats, rng: np.random.Generator) -> None:
    """Move each value that was seen only once some way towards a neighbouring one."""
    values, counts = np.unique(seen[np.isfinite(seen)], return_counts=True)
    if len(values) < _FEWEST_VALUES_TO_BLEND:
        return
    which = np.flatnonzero(np.isin(column, values[counts == 1]))
    rank = np.searchsorted(values, column[which]) + rng.choice((-1, 1), len(which))
    share = rng.random(len(which))
    moved = column[which] * (1 - share) + values[np.clip(rank, 0, len(values) - 1)] * share
    column[which] = np.round(moved) if (values == np.round(values)).all() else moved
