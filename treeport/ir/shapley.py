"""Contributions in numpy, for all the splits of a level and a block of rows at once.

A player's Shapley value is an integral, over t from 0 to 1, of how the tree's expected value
changes with the chance of knowing that player, when every player is known with chance t.

At one split, let q be the share of training that took side 0, and z the share that passed the
player's tests above. Let d be 1 - q if the row takes side 0, -q if it takes side 1, and 0 if it
failed one of those tests. With r = 1 / (z (1 - t) + t), the chance of side 0 is q + d t r. A sweep
down the tree multiplies these into the chance of reaching each split, and a sweep up averages the
leaves with them. The split then adds to its player's integrand

    d z r^2 * (the chance of reaching it) * (the mean on side 0 - the mean on side 1).

In all that is a polynomial of lower degree than the number of players on a path, so Gauss-Legendre
quadrature with half as many points is exact.
"""

from functools import cache

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.ir.split_table import SplitTable

# Small enough to stay in cache, and large enough to amortise numpy's overhead per call.
_BLOCK_NUMBERS = 2**19


@cache
def quadrature(player_count: int) -> tuple[Floats, Floats]:
    """The points, between 0 and 1, and the weights for paths with up to this many players."""
    points, weights = np.polynomial.legendre.leggauss((player_count + 1) // 2)
    return (points + 1) / 2, weights / 2


def add_shapley_values(totals: Floats, table: SplitTable, columns: Floats) -> None:
    """`totals` has a row for each player, and `columns` one for each column that is tested."""
    points, weights = quadrature(int(table.player_count.max()))
    inverse = 1 / (table.passed[:, None] * (1 - points) + points)
    tilt, gain = points * inverse, table.passed[:, None] * inverse**2 * weights
    size = max(_BLOCK_NUMBERS // tilt.size, 8)
    for start in range(0, columns.shape[1], size):
        block = slice(start, start + size)
        deviation = _deviations(table, columns[:, block])
        _credit(totals[:, block], table.player, deviation * _effects(table, deviation, tilt, gain))


def _deviations(table: SplitTable, columns: Floats) -> Floats:
    """The d of the module's docstring, for each split and row."""
    first = table.takes_first(np.arange(len(table)), columns[table.column])
    # By branch. The last row stands for "no earlier test".
    passes = np.ones((2 * len(table) + 1, columns.shape[1]), bool)
    passes[:-1:2], passes[1::2] = first, ~first
    pairs = passes[:-1].reshape(len(table), 2, -1)
    for level in table.levels[1:]:
        pairs[level] &= passes[table.earlier[level], None]
    return np.asarray((first - table.share[:, None]) * passes[table.earlier])


def _effects(table: SplitTable, deviation: Floats, tilt: Floats, gain: Floats) -> Floats:
    """By split and row: the integral that d is multiplied by."""
    chances: list[Floats] = []
    reaches: list[Floats] = []
    for level in table.levels:
        chance = tilt[level, :, None] * deviation[level, None]
        chance += table.share[level, None, None]
        if not chances:
            reach = np.ones_like(chance)
        else:
            entry = table.entry[level]
            above = entry // 2 - (level.start - len(chances[-1]))
            reach = chances[-1][above]
            reach -= (entry % 2)[:, None, None]
            np.abs(reach, out=reach)
            reach *= reaches[-1][above]
        chances.append(chance)
        reaches.append(reach)
    effects, below = np.empty_like(deviation), np.empty((0, *chances[0].shape[1:]))
    for level in reversed(table.levels):
        mean, reach = chances.pop(), reaches.pop()
        gap, second = (_on_side(table, level, side, below) for side in (0, 1))
        gap -= second
        reach *= gap
        effects[level] = (gain[level, None] @ reach)[:, 0]
        mean *= gap
        mean += second
        below = mean
    return effects


def _on_side(table: SplitTable, level: slice, side: int, below: Floats) -> Floats:
    """The mean on one side of each of a level's splits, given those of the next level."""
    child = table.child[level, side]
    means = np.empty((len(child), *below.shape[1:]))
    means[child < 0] = table.value[level, side][child < 0, None, None]
    means[child >= 0] = below[child[child >= 0] - level.stop]
    return means


def add_path_changes(totals: Floats, table: SplitTable, columns: Floats) -> None:
    """As `add_shapley_values`, but each split on the row's path adds what it does to the mean."""
    first, second = table.means().T
    size = max(_BLOCK_NUMBERS // len(table), 8)
    for start in range(0, columns.shape[1], size):
        block = slice(start, start + size)
        goes_first = table.takes_first(np.arange(len(table)), columns[table.column, block])
        is_reached = np.ones_like(goes_first)
        for level in table.levels[1:]:
            above, side = np.divmod(table.entry[level], 2)
            is_reached[level] = is_reached[above] & (goes_first[above] != side[:, None])
        changes = (goes_first - table.share[:, None]) * (first - second)[:, None]
        _credit(totals[:, block], table.player, changes * is_reached)


def _credit(totals: Floats, players: Ints, amounts: Floats) -> None:
    order = np.argsort(players, kind="stable")
    distinct, starts = np.unique(players[order], return_index=True)
    totals[distinct] += np.add.reduceat(amounts[order], starts)
