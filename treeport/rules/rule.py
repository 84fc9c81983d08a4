"""Each reachable leaf as one rule, numbered in the same way in print and in SQL."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeport import passes, progress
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
    """Whether one rule gives a row's whole answer, rather than part of a score."""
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
    """Each rule's tree and leaf, in id order. Regions would take too much memory."""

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


class RuleIds(NamedTuple):
    model: Forest
    """The simplified model, whose nodes `by_tree` numbers."""
    by_tree: tuple[Ints, ...]
    """For each tree, an id per node. It is 0 at a split, and at a leaf that is no rule."""


def rule_ids(model: Forest) -> RuleIds:
    """Number each tree's reachable leaves from 1, in preorder.

    Under first match a whole tree is one rule, so its matching leaves all get its position.
    """
    simple, by_tree = passes.simplify(model), []
    for position, tree in enumerate(progress.track(simple.trees, "Numbering rules"), start=1):
        leaves = [leaf for leaf, _ in leaf_regions(tree, simple)]
        ids = np.zeros(tree.node_count, dtype=np.int64)
        ids[leaves] = position if is_ordered(simple) else np.arange(1, len(leaves) + 1)
        by_tree.append(ids)
    return RuleIds(simple, tuple(by_tree))
