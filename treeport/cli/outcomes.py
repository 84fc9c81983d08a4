"""The rows of --data with the true outcomes that --target names."""

from dataclasses import replace
from typing import Any

from treeport.cli.flags.tables import target_name
from treeport.cli.model_file import ModelFile
from treeport.cli.output import print_message
from treeport.ir import Scorer
from treeport.rules.labelled import with_class_names
from treeport.tables.cells import is_typed
from treeport.tables.files import read_table
from treeport.tables.table import Column, Table


def rules_keywords(model_file: ModelFile, model: Scorer, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `to_rules`: the flags that were given, and the rows."""
    data, target = labelled_rows(model_file, [model], given.get("target"))
    path = model_file.data if given.get("format") == "html" else None
    name = {} if path is None else {"data_name": path.name}
    return name | given | {"data": data, "target": target}


def labelled_rows(
    model_file: ModelFile, models: list[Scorer], target: str | None
) -> tuple[Table | None, str | None]:
    """The rows as these models read them, and the name of the target's column."""
    if model_file.data is None:
        return None, target
    keywords, classes = _table_keywords(model_file, models), models[0].targets[0].classes
    if target is None:
        return read_table(model_file.data, **keywords), None
    is_renamed = model_file.class_names is not None
    if classes is None:
        keywords["number_columns"].append(target)
    elif not is_renamed and any(isinstance(c, str) and not is_typed(c) for c in classes):
        keywords["text_columns"][target] = classes  # A class may be spelt "NA".
    table = read_table(model_file.data, **keywords)
    outcomes = table.column(target_name(table, target))
    if classes is not None and is_renamed:
        renamed = _with_class_names(outcomes, classes, model_file)
        columns = [renamed if c.name == renamed.name else c for c in table.columns()]
        table = Table(columns, has_names=table.has_names)
    if gaps := outcomes.texts().tolist().count(None):
        print_message(
            f'{gaps:,} of {len(table):,} rows lack "{outcomes.name}". '
            "They count only towards rows and coverage."
        )
    return table, outcomes.name


def _table_keywords(model_file: ModelFile, models: list[Scorer]) -> dict[str, Any]:
    """A column that any of the models takes as text is read as text."""
    keywords, *others = map(model_file.table_keywords, models)
    for more in others:
        for key in ("expected_columns", "number_columns"):
            keywords[key] = list(dict.fromkeys([*keywords[key], *more[key]]))
        for name, values in more["text_columns"].items():
            keywords["text_columns"][name] = (*keywords["text_columns"].get(name, ()), *values)
    numbers = [name for name in keywords["number_columns"] if name not in keywords["text_columns"]]
    return keywords | {"number_columns": numbers}


def _with_class_names(outcomes: Column, names: tuple[object, ...], model_file: ModelFile) -> Column:
    """Map the labels that --class-names replaced, which the column may still hold."""
    labels = replace(model_file, check=False).open().former_classes
    if (renamed := with_class_names(outcomes, names, labels)) is not outcomes:
        pairs = ", ".join(f"{label} as {name}" for label, name in zip(labels, names, strict=False))
        print_message(f'In "{outcomes.name}", read {pairs}.')
    return renamed
