"""Each leaf that a row can reach, as one rule."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treeport import progress
from treeport.arrays import Floats, Ints
from treeport.ir import Aggregation, Forest, Tree
from treeport.ir.regions import Region, regions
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


def leaf_regions(tree: Tree, model: Forest) -> list[tuple[int, Region]]:
    """The leaves that are rules, in the order of their ids."""
    is_rule = (tree.is_leaf & ~np.isnan(tree.value[:, 0])).tolist()
    return [(node, region) for node, region in regions(tree, model.columns) if is_rule[node]]


def list_rules(model: Forest) -> Iterator[Rule]:
    """The rules of a simplified model, tree by tree."""
    for position, tree in enumerate(progress.track(model.trees, "Listing rules")):
        leaves = leaf_regions(tree, model)
        for number, (leaf, region) in enumerate(leaves, start=1):
            if is_ordered(model) and len(leaves) == 1:
                name = str(position + 1)
            elif is_ordered(model) or len(model.trees) > 1:
                name = f"{position + 1}.{number}"
            else:
                name = str(number)
            yield Rule(name, position, leaf, region)
