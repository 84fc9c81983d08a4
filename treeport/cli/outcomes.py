"""The rows of --data with the true outcomes that --target names."""

from dataclasses import replace

import numpy as np

from treeport.cli.common import ModelFile, tell
from treeport.cli.flags.tables import target_name
from treeport.ir import Scorer
from treeport.rules.evidence import class_indices
from treeport.tables.cells import is_typed
from treeport.tables.files import read_table
from treeport.tables.table import Column, Table


def labelled_rows(
    model_file: ModelFile, model: Scorer, target: str | None
) -> tuple[Table | None, str | None]:
    """The `data` and `target` of `to_rules`."""
    if model_file.data is None or target is None:
        return model_file.rows(model), target
    keywords, classes = model_file.table_keywords(model), model.targets[0].classes
    is_renamed = model_file.class_names is not None
    if classes is None:
        keywords["number_columns"].append(target)
    elif not is_renamed and any(isinstance(c, str) and not is_typed(c) for c in classes):
        keywords["text_columns"][target] = classes  # "NA" may be one of them.
    table = read_table(model_file.data, **keywords)
    outcomes = table.column(target_name(table, target))
    if classes is not None and is_renamed:
        renamed = _with_class_names(outcomes, classes, model_file)
        columns = [renamed if c.name == renamed.name else c for c in table.columns()]
        table = Table(columns, has_names=table.has_names)
    if gaps := outcomes.texts().tolist().count(None):
        tell(
            f'{gaps:,} of {len(table):,} rows lack "{outcomes.name}". '
            "They count only towards rows and coverage."
        )
    return table, outcomes.name


def _with_class_names(outcomes: Column, names: tuple[object, ...], model_file: ModelFile) -> Column:
    """The column may hold the labels that --class-names replaced. If it fits both, names win."""
    if None not in class_indices(names, outcomes):
        return outcomes
    labels = replace(model_file, class_names=None).open().model.targets[0].classes or ()
    indices = class_indices(labels, outcomes)
    if None in indices:
        return outcomes
    pairs = ", ".join(f"{label} as {name}" for label, name in zip(labels, names, strict=False))
    tell(f'In "{outcomes.name}", read {pairs}.')
    name_at: dict[float | None, object] = dict(enumerate(names))
    return Column(outcomes.name, np.array(list(map(name_at.get, indices)), dtype=object))
