"""Grows a tree depth first. Each algorithm supplies how splits are searched and chosen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from treeport import limits
from treeport.learn.categories import best_category_split
from treeport.learn.examples import Examples
from treeport.learn.nodes import Node, Sample, Split
from treeport.learn.search import SLACK, Search
from treeport.learn.thresholds import best_thresholds

Choice: TypeAlias = Callable[[Sequence[Split], float], Split | None]
"""Picks one of the features' best splits, given the tolerance within which scores tie."""


class Visit(NamedTuple):
    """What the grower did at one node. Visits come depth first."""

    node: Node
    depth: int
    branch: int
    """Which of its parent's children the node is."""
    candidates: Sequence[Split]


def highest_gain(candidates: Sequence[Split], tie: float) -> Split | None:
    minimum = max((split.gain for split in candidates), default=0.0) - tie
    return next((split for split in candidates if split.gain >= minimum), None)


def candidate_splits(sample: Sample, search: Search, tie: float) -> list[Split]:
    """The best split on each feature that has one, in column order."""
    splits = best_thresholds(sample, search, tie)
    for feature in sample.examples.categorical:
        if split := best_category_split(sample, feature, search, tie):
            splits.append(split)
    return sorted(splits, key=lambda split: split.feature)


@dataclass(frozen=True)
class Grower:
    search: Search
    choose: Choice
    max_depth: int | None
    min_samples_split: float
    min_impurity: float
    min_gain: float

    def visits(self, examples: Examples) -> Iterator[Visit]:
        """Grow a tree, whose root is the first visit's node."""
        pending = [(Node(np.empty(0)), Sample.whole(examples), 0, 0)]
        node_count = 1
        while pending:
            node, sample, depth, branch = pending.pop()
            node.measure(sample, self.search.criterion)
            candidates = []
            if self._may_split(node, depth):
                tie = self.search.tie(node.impurity)
                candidates = candidate_splits(sample, self.search, tie)
                split = self.choose(candidates, tie)
                if split and split.gain >= self.min_gain:
                    parts = sample.divide(split)
                    limits.NODES.check(node_count := node_count + len(parts))
                    node.split, node.children = split, [Node(node.value) for _ in parts]
                    for k in reversed(range(len(parts))):
                        pending.append((node.children[k], parts[k], depth + 1, k))
            yield Visit(node, depth, branch, candidates)

    def _may_split(self, node: Node, depth: int) -> bool:
        size = node.weight if self.search.follows_j48 else node.size
        return (
            depth != self.max_depth
            and node.impurity > self.min_impurity
            and size >= max(self.min_samples_split, 2 * self.search.min_samples_leaf) - SLACK
        )
