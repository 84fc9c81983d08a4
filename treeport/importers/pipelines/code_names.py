"""Apply `categories=` to an estimator that was trained on codes, as if it were an encoder."""

from dataclasses import replace

import numpy as np

from treeport.errors import InputError
from treeport.importers.options import ImportOptions
from treeport.importers.pipelines.cells import Cells
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.named_columns import rewrite_named
from treeport.importers.pipelines.splits import Splits
from treeport.ir import Feature, Forest


def name_codes(model: Forest, options: ImportOptions) -> Forest:
    """Each given feature takes its values in place of 0, 1, 2 and so on. Any other is missing."""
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
