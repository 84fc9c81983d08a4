"""Rewrite splits on a transformed categorical column as splits on its categories."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import InputError
from treeport.importers.options import ImportOptions
from treeport.importers.pipelines.cells import Cells
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.splits import Splits
from treeport.ir import CategorySplit, Feature, Forest


def rewrite_named(
    splits: Splits, nodes: list[int], cells: Cells, lookup: Lookup, code_of: Mapping[Any, int]
) -> None:
    """Make each node a split on the raw categories. `lookup` gives each raw value's cell."""
    listed = code_of if len(lookup.cuts) else [v for v in lookup.points if v in code_of]
    codes = np.array([code_of[value] for value in listed], dtype=int)
    # The last two entries are the cells of an unseen value and of a missing one.
    reached = np.array([*map(lookup.cell_of, listed), lookup.cells[0], lookup.missing])
    rewritten: dict[object, tuple[CategorySplit, int]] = {}
    ranks = np.searchsorted(cells.thresholds, splits.threshold[nodes]).tolist()
    for node, rank, missing in zip(nodes, ranks, splits.missing_child[nodes].tolist(), strict=True):
        key = node if cells.feature.is_categorical else (rank, missing)
        if key not in rewritten:
            if cells.feature.is_categorical:
                children = splits.children_by_code(node, cells.feature.category_count)[reached]
            else:
                children = np.where(reached < 0, missing, reached > rank)
            other, differs = int(children[-2]), children[:-2] != children[-2]
            routes = dict(
                zip(codes[differs].tolist(), children[:-2][differs].tolist(), strict=True)
            )
            rewritten[key] = CategorySplit(routes, other), int(children[-1])
        splits.categorical[node], splits.missing_child[node] = rewritten[key]


def name_codes(model: Forest, options: ImportOptions) -> Forest:
    """Apply `categories=` to a model that was trained on codes, as if it were an encoder.

    Each listed feature takes its values in place of 0, 1, 2 and so on. Any other value is missing.
    """
    splits, features = Splits(model.trees), list(model.features)
    for position, coded in enumerate(model.features):
        values = options.given_categories(position, coded.name)
        if values is None or set(values) == set(coded.categories or ()):
            continue
        if coded.is_text:
            raise InputError(
                f'categories names "{coded.name}", whose values the model already holds. '
                "Leave it out."
            )
        features[position] = named = Feature(coded.name, values)
        code_of = {value: code for code, value in enumerate(named.categories or ())}
        nodes = splits.on(position)
        cells = Cells(coded, np.unique(splits.threshold[nodes]))
        by_code = cells.lookup()
        by_value: dict[object, int] = {v: by_code.cell_of(code) for v, code in code_of.items()}
        lookup = Lookup.flat(by_code.missing, by_code.missing, by_value)
        rewrite_named(splits, nodes.tolist(), cells, lookup, code_of)
    return replace(model, features=tuple(features), trees=tuple(splits.trees({})))
