"""Recode a forest's categories to lists that it shares with other forests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from treeport.arrays import Ints
from treeport.ir.feature import Feature, Value
from treeport.ir.forest import Derived, Forest
from treeport.ir.tree import Tree


def with_categories(forest: Forest, categories: Mapping[int, Sequence[Value]]) -> Forest:
    """The forest with longer category lists, by feature. New categories are routed as unseen."""
    features, new_codes = list(forest.features), {}
    for index, listed in categories.items():
        if (own := features[index].categories) != listed:
            code_of = {category: code for code, category in enumerate(listed)}
            new_codes[index] = np.array([code_of[category] for category in own or ()], np.int32)
            features[index] = Feature(features[index].name, listed)
    if not new_codes:
        return forest
    return replace(
        forest,
        features=tuple(features),
        trees=tuple(_recoded(tree, new_codes) for tree in forest.trees),
        derived=tuple(
            Derived(d.name, _recoded(d.tree, new_codes), d.credited) for d in forest.derived
        ),
    )


def _recoded(tree: Tree, new_codes: Mapping[int, Ints]) -> Tree:
    nodes, codes = tree.category_node, tree.category_code.copy()
    columns = tree.feature[nodes]
    for column in new_codes.keys() & set(columns.tolist()):
        codes[columns == column] = new_codes[column][codes[columns == column]]
    order = np.lexsort((codes, nodes))
    return replace(tree, category_code=codes[order], category_child=tree.category_child[order])
