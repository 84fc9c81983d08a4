"""Each leaf that a row can reach, as one rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeport import progress
from treeport.arrays import Array, Floats, Ints
from treeport.ir import Aggregation, Forest, Tree
from treeport.ir.regions import Region, branches, regions
from treeport.ir.walk import Condition, conditions


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    """Such as "7" in a single tree or an ordered list, or "3.7" in the third tree of several."""
    tree: int
    leaf: int
    region: Region


def is_ordered(model: Forest) -> bool:
    return model.aggregation is Aggregation.FIRST_MATCH


def answers_directly(model: Forest) -> bool:
    """Whether one rule gives a row's whole answer, as opposed to a score to work on."""
    return is_ordered(model) or (len(model.trees) == 1 and model.trees[0].linear is None)


def node_scores(model: Forest, tree: Tree, nodes: Ints) -> Floats:
    """For a model that answers directly: the raw scores of rows that end at these nodes."""
    scores = np.tile(model.base_scores, (len(nodes), 1))
    scores[:, tree.scores] += tree.value[nodes]
    return scores / model.divisor


def conditions_to(tree: Tree, node: int) -> list[Condition]:
    """The conditions on the way to a node, from the root down."""
    steps = []
    while node:
        parent = int(np.searchsorted(tree.first_child, node, side="right")) - 1
        steps.append(conditions(tree, parent)[node - tree.first_child[parent]])
        node = parent
    return steps[::-1]


def leaf_regions(tree: Tree, model: Forest) -> Iterator[tuple[int, Region]]:
    """The leaves that are rules, in the order of their ids."""
    is_rule = (tree.is_leaf & ~np.isnan(tree.value[:, 0])).tolist()
    return ((node, region) for node, region in regions(tree, model.columns) if is_rule[node])


class RuleIndex(NamedTuple):
    """Where each rule is, in the order of their ids. Regions are too large to keep for all."""

    trees: Ints
    leaves: Ints
    starts: Ints
    """For each tree, the position of its first rule; then the number of rules."""

    def gather(self, by_tree: Sequence[Array]) -> Array:
        """Each rule's entry, from an array for each tree with an entry for each node."""
        spans = pairwise(self.starts.tolist())
        pairs = zip(by_tree, spans, strict=True)
        return np.concatenate([entries[self.leaves[a:b]] for entries, (a, b) in pairs])


def index_rules(model: Forest) -> RuleIndex:
    """The rules of a simplified model, tree by tree."""
    leaves = [
        np.fromiter((leaf for leaf, _ in leaf_regions(tree, model)), np.int64)
        for tree in progress.track(model.trees, "Listing rules")
    ]
    counts = list(map(len, leaves))
    trees = np.repeat(np.arange(len(leaves)), counts)
    return RuleIndex(trees, np.concatenate(leaves), np.cumsum([0, *counts]))


def regions_at(tree: Tree, model: Forest, nodes: Ints) -> Iterator[Region]:
    """Each node's region. It is quickest in preorder, where neighbours share most of their path."""
    parent, known = tree.parent, dict[int, Region]({0: {}})
    for node in nodes.tolist():
        path = [node]
        while path[-1] not in known:
            path.append(int(parent[path[-1]]))
        for split in path[:0:-1]:
            known.update(branches(tree, split, known[split], model.columns))
        yield known[node]
