"""Exact TreeSHAP, for all the nodes of a level and a block of rows at once.

On the way to a leaf, let z_j be the share of training rows that the tests on column j let
through, and o_j be 1 if this row passes them all. With f_j(t) = z_j (1 - t) + o_j t, the leaf
adds to column i

    value * integral over 0 <= t <= 1 of (o_i - z_i) * product of f_j(t) for every j but i.

That is a polynomial in t, so Gauss-Legendre quadrature gives it exactly. One sweep down the tree
builds the products, one sweep up adds them over the leaves, and each branch is credited with the
change that it makes to (o_i - z_i) / f_i(t).
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from treeport import limits, progress
from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Forest, Tree

_GROVE_NODES = 1024
_BLOCK_NUMBERS = 2**18
_KEYS_PER_NODE = limits.CATEGORIES.most + 1


class Shapley(NamedTuple):
    baseline: Floats
    """The mean of each raw score."""
    values: Floats
    """By row, column and raw score."""


def shapley(model: Forest, weights: Sequence[Floats], matrix: Floats) -> Shapley:
    """For a sum or mean of binary trees with constant leaves. `weights` has an array per tree."""
    tested = np.array(matrix.T)
    for index, column in enumerate(model.columns):
        if not column.is_categorical:
            tested[index, column.is_missing(tested[index])] = np.nan
    baseline = np.array(model.base_scores)
    values = np.zeros((len(model.columns) * model.score_count, len(matrix)))
    for chosen in progress.track(list(_groups(model.trees)), "Explaining"):
        grove = _Grove([model.trees[k] for k in chosen], [weights[k] for k in chosen])
        baseline += grove.means(model.score_count)
        for start in range(0, len(matrix), grove.block_rows):
            block = slice(start, start + grove.block_rows)
            grove.add_values(values[:, block], tested[:, block], model.score_count)
    by_row = values.T.reshape(len(matrix), len(model.columns), model.score_count)
    return Shapley(baseline / model.divisor, by_row / model.divisor)


def _groups(trees: Sequence[Tree]) -> Iterator[list[int]]:
    """Runs of trees with leaves of one width, large enough to hide numpy's cost per call."""
    batch = np.cumsum([tree.node_count for tree in trees]) // _GROVE_NODES
    return (
        list(run) for _, run in groupby(range(len(trees)), lambda k: (batch[k], trees[k].width))
    )


class _Grove:
    """Several trees as one, level by level. Below the roots, nodes come in pairs of siblings."""

    def __init__(self, trees: list[Tree], weights: list[Floats]) -> None:
        depth = np.concatenate([tree.node_depths for tree in trees])
        order = np.argsort(depth, kind="stable")

        def joined(arrays: Sequence[Ints | Floats]) -> Array:
            return np.concatenate(arrays)[order]

        self._levels = [slice(*ends) for ends in pairwise([0, *np.bincount(depth).cumsum()])]
        self._value = joined([np.where(tree.is_leaf[:, None], tree.value, 0) for tree in trees])
        self._score = joined([np.full(tree.node_count, tree.first_score) for tree in trees])
        column = joined([tree.feature for tree in trees]).astype(np.intp)
        self._splits = np.flatnonzero(column >= 0)
        self._column = column[self._splits]
        self._threshold = joined([tree.threshold for tree in trees])[self._splits]
        self._missing_child = joined([tree.missing_child for tree in trees])[self._splits]
        self._other_child = joined([tree.other_child for tree in trees])[self._splits]
        self._listed = _listed_keys(trees, np.argsort(order))
        self._parent = np.concatenate([np.full(len(trees), -1), np.repeat(self._splits, 2)])
        self._share = _shares(joined(weights), len(trees))
        self._earlier = _earlier_tests(self._parent, np.append(column, -1)[self._parent])
        self._ratios, self._credits = self._tables(min(depth.max(), len(np.unique(self._column))))
        self.block_rows = max(_BLOCK_NUMBERS // (self._value.size * self._ratios.shape[1]), 1)

    def means(self, score_count: int) -> Floats:
        reach = self._share.copy()
        for level in self._levels[1:]:
            reach[level] *= reach[self._parent[level]]
        scores = self._score[:, None] + np.arange(self._value.shape[1])
        means: Array = np.bincount(
            scores.ravel(), (reach[:, None] * self._value).ravel(), score_count
        )
        return means

    def _tables(self, most_columns: int) -> tuple[Floats, Floats]:
        """What each branch does to the product, and its credit, at each point of the quadrature.

        There are three rows per node, for a row that had already failed a test on this column,
        that fails now, and that passes. None divides by a share, which may be 0.
        """
        points, widths = np.polynomial.legendre.leggauss(max((most_columns + 1) // 2, 1))
        t = (points + 1) / 2
        z = np.append(self._share, 1.0)  # The last entry stands for "no earlier test".
        for level in self._levels[1:]:
            z[level] *= z[self._earlier[level]]
        now, before = z[:-1, None], z[self._earlier, None]
        f_now, f_before = now * (1 - t) + t, before * (1 - t) + t
        unchanged = np.broadcast_to(self._share[:, None], f_now.shape)
        ratios = np.stack([unchanged, now * (1 - t) / f_before, f_now / f_before], axis=1)
        had = (1 - before) / f_before
        credits = np.stack([0 * had, -1 / (1 - t) - had, (1 - now) / f_now - had], axis=1)
        return ratios.reshape(-1, len(t)), (credits * widths / 2).reshape(-1, len(t))

    def add_values(self, totals: Floats, tested: Floats, score_count: int) -> None:
        """`tested` has a row per column, and `totals` one per column and score."""
        if not len(self._splits):
            return
        states, roots = self._states(tested), self._levels[0]
        products = np.empty((*states.shape, self._ratios.shape[1]))
        products[roots] = 1
        for level in self._levels[1:]:
            above = products.take(self._parent[level], axis=0)
            np.multiply(above, self._ratios.take(states[level], axis=0), out=products[level])
        sums = products[:, None] * self._value[:, :, None, None]
        for level in reversed(self._levels[1:]):
            sums[self._parent[level][::2]] = sums[level][::2] + sums[level][1::2]
        branches = slice(roots.stop, None)
        credits = self._credits.take(states[branches], axis=0)
        earned = np.einsum("nwrq,nrq->nwr", sums[branches], credits)
        first = self._column * score_count + self._score[self._splits]
        places, place = np.unique(first[:, None] + np.arange(sums.shape[1]), return_inverse=True)
        cells = place.reshape(-1, 1) * tested.shape[1] + np.arange(tested.shape[1])
        by_place = np.bincount(cells.ravel(), (earned[::2] + earned[1::2]).ravel())
        totals[places] += by_place.reshape(len(places), -1)

    def _states(self, tested: Floats) -> Ints:
        """By node and row: which row of the tables applies."""
        passes = np.ones((len(self._parent) + 1, tested.shape[1]), bool)
        goes_right, first = self._goes_right(tested), self._levels[0].stop
        passes[first:-1:2], passes[first + 1 : -1 : 2] = ~goes_right, goes_right
        for level in self._levels[1:]:
            passes[level] &= passes[self._earlier[level]]
        return 3 * np.arange(len(self._parent))[:, None] + passes[:-1] + passes[self._earlier]

    def _goes_right(self, tested: Floats) -> Bools:
        """By split and row, whether or not the row reaches that split."""
        x = tested[self._column]
        right = x > self._threshold[:, None]
        if len(sets := np.flatnonzero(self._other_child >= 0)):
            keys = self._splits[sets, None] * _KEYS_PER_NODE + np.nan_to_num(x[sets]).astype(int)
            is_listed = self._listed[np.searchsorted(self._listed, keys)] == keys
            right[sets] = is_listed != self._other_child[sets, None]
        return np.where(np.isnan(x), self._missing_child[:, None] == 1, right)


def _listed_keys(trees: list[Tree], number: Ints) -> Ints:
    """Each pair of a node and a code that does not go where unseen ones do; then an end mark."""
    keys, start = [np.array([np.iinfo(np.int64).max])], 0
    for tree in trees:
        if len(tree.category_code):
            owner = tree.category_node
            apart = tree.category_child != tree.other_child[owner]
            keys.append((number[start + owner] * _KEYS_PER_NODE + tree.category_code)[apart])
        start += tree.node_count
    return np.sort(np.concatenate(keys))


def _shares(weight: Floats, root_count: int) -> Floats:
    """Each node's share of its parent's rows. Where no row came, siblings share equally."""
    pairs = np.maximum(np.nan_to_num(weight[root_count:]), 0).reshape(-1, 2)
    total = pairs.sum(axis=1, keepdims=True)
    shares = np.divide(pairs, total, out=np.full(pairs.shape, 0.5), where=total > 0)
    return np.concatenate([np.ones(root_count), shares.ravel()])


def _earlier_tests(parent: Ints, column: Ints) -> Ints:
    """For each node: the nearest ancestor that a test on the same column leads to, or -1."""
    earlier = np.full(len(parent), -1)
    nodes = np.flatnonzero(parent >= 0)
    above = parent[nodes]
    while len(nodes):
        found = column[above] == column[nodes]
        earlier[nodes[found]] = above[found]
        climbing = ~found & (parent[above] >= 0)
        nodes, above = nodes[climbing], parent[above[climbing]]
    return earlier
