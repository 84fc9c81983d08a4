"""How much a model leans on each column, by the best measure that its statistics allow."""

from typing import Literal, NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Model, Tree
from treeport.rules.evidence import Tallies


class Importance(NamedTuple):
    measure: Literal["impurity", "rows", "splits"]
    shares: Floats
    """One per column. They add up to 1, unless the model has no split."""


def importance(model: Model, tallies: Tallies | None) -> Importance:
    measure: Literal["impurity", "rows", "splits"]
    drops = [drop for tree in model.trees if (drop := _impurity_drops(tree)) is not None]
    if len(drops) == len(model.trees) and any(drop.any() for drop in drops):
        measure, amounts = "impurity", drops
    elif tallies:
        measure, amounts = "rows", [tally.rows for tally in tallies.by_tree]
    else:
        measure, amounts = "splits", [np.ones(tree.node_count) for tree in model.trees]
    feature = np.concatenate([tree.feature for tree in model.trees])
    is_split = feature >= 0
    totals = np.bincount(feature[is_split], np.concatenate(amounts)[is_split], len(model.columns))
    return Importance(measure, totals / (totals.sum() or 1.0))


def _impurity_drops(tree: Tree) -> Floats | None:
    statistics = tree.statistics
    weight = statistics.samples if statistics.weight is None else statistics.weight
    if statistics.impurity is None or weight is None:
        return None
    own = weight * statistics.impurity
    drops: Floats = own - np.bincount(tree.parent[1:], own[1:], tree.node_count)
    return np.where(tree.is_leaf, 0.0, drops.clip(0)) if np.isfinite(drops).all() else None
