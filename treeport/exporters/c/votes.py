"""Recover the class counts behind a forest's leaves.

From counts, integers alone can repeat the library's arithmetic to the last bit, which is what
decides a tie such as 1/3 + 2/3 against 1. `templates/c/votes.j2` does that.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.ir import Forest, Link, Tree

# Twice this still fits the 16-bit unsigned int of a small device.
LARGEST_TOTAL = 2**15 - 1
# The precision of the first, quick count. Only a close result is counted again, exactly.
QUICK_BITS = 7


class Votes(NamedTuple):
    counts: Ints
    """A row per distinct leaf, and a column per class. Each target's counts have the same sum."""
    leaves: Ints
    """The row for each leaf of each tree in turn."""

    @property
    def count_type(self) -> str:
        return "uint8" if self.counts.max() < 2**8 else "uint16"

    def with_pure_leaves_first(self) -> "Votes":
        """The same votes for one target, reordered so that row k is the pure leaf of class k."""
        classes, is_pure = self.counts.shape[1], self.counts.sum(axis=1) == 1
        rows = np.where(is_pure, self.counts.argmax(axis=1), classes + np.cumsum(~is_pure) - 1)
        counts = np.vstack([np.eye(classes, dtype=np.int64), self.counts[~is_pure]])
        return Votes(counts, rows[self.leaves])


def find_votes(model: Forest, trees: Sequence[Tree]) -> Votes | None:
    """The counts, or None unless the model adds leaves that are exact fractions of few votes."""
    is_plain_forest = (
        model.is_classifier
        and model.is_additive
        and not (model.derived or any(model.base_scores))
        and model.divisor in (1, len(trees))
        and len(trees) <= LARGEST_TOTAL
        and all(target.cut is None and target.link == Link() for target in model.targets)
        and all(tree.width == model.score_count and tree.linear is None for tree in trees)
    )
    if not is_plain_forest:
        return None
    values = np.vstack([tree.value[tree.is_leaf] for tree in trees])
    shares, leaves = np.unique(values, axis=0, return_inverse=True)
    totals = _common_denominators(shares, LARGEST_TOTAL // len(model.targets))
    if totals is None:
        return None
    counts = np.rint(shares * totals[:, None]).astype(np.int64)
    if any((counts[:, span].sum(axis=1) != totals).any() for span in model.score_slices):
        return None
    return Votes(counts, leaves.ravel())


def _common_denominators(shares: Floats, largest: int) -> Ints | None:
    distinct, positions = np.unique(shares, return_inverse=True)
    denominators = []
    for share in distinct.tolist():
        fraction = Fraction(share).limit_denominator(largest)
        if not 0 <= share <= 1 or float(fraction) != share:
            return None
        denominators.append(fraction.denominator)
    totals = np.ones(len(shares), dtype=np.int64)
    for column in np.array(denominators)[positions].reshape(shares.shape).T:
        totals = np.lcm(totals, column)
        if totals.max() > largest:
            return None
    return totals
