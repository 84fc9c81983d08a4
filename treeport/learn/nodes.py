"""A tree while it is grown and pruned, and the rows that reach each of its nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.learn.criteria import Criterion
from treeport.learn.examples import Examples

MISSING = -1
"""Stands for the branch of a row whose value is missing."""


class Split(NamedTuple):
    feature: int
    gain: float
    threshold: float = 0.0
    branches: Sequence[Sequence[int]] | None = None
    """For a categorical feature: the codes that take each branch."""
    missing_branch: int | None = None
    """Where training chose to send missing values, if it did."""
    other_branch: int | None = None
    """Where the codes that are not listed go, if that is fixed."""
    information: float = 0.0
    """The entropy of the branches' weights, with the missing rows as one more branch."""

    @property
    def branch_count(self) -> int:
        return 2 if self.branches is None else len(self.branches)

    @property
    def gain_ratio(self) -> float:
        return self.gain / self.information if self.information > 0 else 0.0

    def place(self, values: Floats, missing: int, other: int) -> Ints:
        """The branch of each encoded value."""
        if self.branches is None:
            return np.where(np.isnan(values), missing, values > self.threshold)
        branch_of = {code: k for k, codes in enumerate(self.branches) for code in codes}
        codes, inverse = np.unique(values, return_inverse=True)
        found = [missing if code != code else branch_of.get(code, other) for code in codes.tolist()]
        return np.array(found, dtype=np.intp)[inverse]


class Sample:
    """The examples that reach a node. A row with a missing value above may count as a fraction."""

    def __init__(self, examples: Examples, rows: Ints, shares: Floats | None = None) -> None:
        self.examples, self.rows, self.shares = examples, rows, shares
        self.answers = examples.answers[rows]
        self.weights = shares
        """None if every row weighs 1."""
        if examples.weights is not None:
            self.weights = examples.weights[rows] * (1 if shares is None else shares)
        self.size = float(len(rows) if shares is None else shares.sum())
        self.weight = self.size if self.weights is None else float(self.weights.sum())

    @staticmethod
    def whole(examples: Examples) -> "Sample":
        return Sample(examples, np.arange(len(examples)))

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, feature: int) -> Floats:
        values: Floats = self.examples.matrix[feature][self.rows]
        return values

    @cached_property
    def totals(self) -> Floats:
        """The weight of each class, or the weighted sum of the target."""
        if count := self.examples.class_count:
            return np.bincount(self.answers, self.weights, count).astype(np.float64)
        return np.array([_weighted(self.answers, self.weights).sum()])

    @cached_property
    def classes(self) -> list[int]:
        """The classes that occur in this sample."""
        return [k for k, weight in enumerate(self.totals.tolist()) if weight > 0]

    @cached_property
    def deviations(self) -> Floats:
        """The regression target minus its mean. Squaring large raw values would lose precision."""
        deviations: Floats = self.answers - self.totals[0] / self.weight
        return deviations

    @property
    def is_pure(self) -> bool:
        return bool((self.answers == self.answers[:1]).all())

    def impurity(self, criterion: Criterion) -> float:
        if self.is_pure:
            return 0.0
        if criterion.of_shares is None:
            return float(_weighted(np.square(self.deviations), self.weights).sum() / self.weight)
        return criterion.of_shares(self.totals / self.weight)

    def channels(self, order: Ints, weights: Floats | None) -> Iterator[Array]:
        """What the rows add to each channel. `weights` are already in that `order`."""
        if not self.examples.class_count:
            yield _weighted(self.deviations.take(order), weights)
            return
        answers = self.answers.take(order)
        for index in self.classes:
            yield _weighted(answers == index, weights)

    def channels_by(self, groups: Ints, count: int) -> Floats:
        """A row of channels for each of `count` groups."""
        if not (width := self.examples.class_count):
            sums = np.bincount(groups, _weighted(self.deviations, self.weights), count)
            return sums.astype(np.float64)[:, None]
        cells = np.bincount(groups * width + self.answers, self.weights, count * width)
        return cells.reshape(count, width)[:, self.classes].astype(np.float64)

    def divide(self, split: Split) -> list["Sample"]:
        """The sample of each branch. Rows that have no branch are spread over all, by weight."""
        missing = MISSING if split.missing_branch is None else split.missing_branch
        other = MISSING if split.other_branch is None else split.other_branch
        branches = split.place(self.values(split.feature), missing, other)
        unrouted, *placed = positions_by_branch(branches + 1, split.branch_count + 1)
        if not len(unrouted):
            return [self._subset(positions) for positions in placed]
        weights = np.bincount(branches + 1, self.weights, split.branch_count + 1)[1:]
        fractions = weights / weights.sum() if weights.any() else np.ones(len(placed)) / len(placed)
        return [
            self._subset_with_missing(positions, unrouted, fraction)
            if fraction
            else self._subset(positions)
            for positions, fraction in zip(placed, fractions.tolist(), strict=True)
        ]

    def _subset(self, positions: Ints) -> "Sample":
        shares = None if self.shares is None else self.shares[positions]
        return Sample(self.examples, self.rows[positions], shares)

    def _subset_with_missing(self, positions: Ints, unrouted: Ints, fraction: float) -> "Sample":
        both = np.concatenate([positions, unrouted])
        shares = np.ones(len(both)) if self.shares is None else self.shares[both]
        shares[len(positions) :] *= fraction
        return Sample(self.examples, self.rows[both], shares)


def positions_by_branch(branches: Ints, count: int) -> list[Ints]:
    if count <= 4:
        return [np.flatnonzero(branches == branch) for branch in range(count)]
    ends = np.cumsum(np.bincount(branches, minlength=count))
    return np.split(np.argsort(branches, kind="stable"), ends[:-1])


def _weighted(values: Array, weights: Floats | None) -> Array:
    return values if weights is None else values * weights


@dataclass(eq=False, repr=False, slots=True)
class Node:
    value: Floats
    """The classes' shares, or the mean. A node that no row reaches has its parent's."""
    size: float = 0.0
    weight: float = 0.0
    totals: Floats | None = None
    impurity: float = 0.0
    split: Split | None = None
    children: Sequence["Node"] = ()

    def measure(self, sample: Sample, criterion: Criterion) -> None:
        self.size, self.weight, self.totals = sample.size, sample.weight, sample.totals
        self.impurity = sample.impurity(criterion)
        if sample.weight:
            is_constant = not (self.impurity or sample.examples.class_count)
            # Adding and dividing could move a constant target by a rounding error.
            self.value = sample.answers[:1].copy() if is_constant else sample.totals / sample.weight

    def make_leaf(self) -> None:
        self.split, self.children = None, ()

    def fallbacks(self) -> tuple[int, int]:
        """The branch of a missing value and of an unlisted category: by default, the heaviest."""
        assert self.split is not None
        split, weights = self.split, [child.weight for child in self.children]
        heaviest = weights.index(max(weights))
        return (
            heaviest if split.missing_branch is None else split.missing_branch,
            heaviest if split.other_branch is None else split.other_branch,
        )

    def top_down(self) -> list["Node"]:
        """This node and all below it, parents before their children."""
        nodes = [self]
        for node in nodes:  # The list grows during the loop.
            nodes.extend(node.children)
        return nodes
