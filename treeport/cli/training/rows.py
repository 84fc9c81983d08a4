"""Split a table into features, target and weights for training."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from treeport.cli.output import print_message
from treeport.errors import InputError
from treeport.learn.examples import Examples
from treeport.learn.suspects import column_warnings, warn_each
from treeport.tables.files import read_table
from treeport.tables.table import Column, Table


def training_columns(
    table: Table, target: str, weight: str | None, drop: Sequence[str]
) -> tuple[Table, Column, Column | None]:
    """The inputs, the target and the weights, for the rows that have a target."""
    others = [target, *drop, *([] if weight is None else [weight])]
    unused = {position for name in others for position in table.positions([name])}
    if len(unused) == len(table.names):
        raise InputError(
            f"No column is left to learn from: the table has only {', '.join(table.names)}. "
            "Drop fewer, or set --separator if the columns were not told apart."
        )
    has_names, table = table.has_names, _with_answers(table, target)
    columns = [table.column_at(k) for k in range(len(table.names)) if k not in unused]
    answers = table.column(target)
    checked = [*columns, answers] if answers.holds_text else columns
    warn_each(message for column in checked for message in column_warnings(column))
    weights = None if weight is None else table.column(weight)
    return Table(columns, has_names=has_names), answers, weights


def _with_answers(table: Table, target: str) -> Table:
    values = table.column(target).values.tolist()
    has_answer = np.array([value is not None and value == value for value in values], dtype=bool)
    if has_answer.all():
        return table
    if not has_answer.any():
        raise InputError(f'The target "{target}" is empty in every row. Fill it, or name another.')
    print_message(
        f'Left out {(~has_answer).sum():,} of {len(table):,} rows, which lack "{target}".'
    )
    columns = [dataclasses.replace(c, values=c.values[has_answer]) for c in table.columns()]
    for position, column in enumerate(columns):
        # The column was floats only because of its missing values.
        if column.name == target and column.values.dtype.kind == "f" and is_whole(column):
            columns[position] = Column(target, column.values.astype(np.int64))
    return Table(columns)


def is_whole(column: Column) -> bool:
    values = column.values
    return values.dtype.kind != "f" or bool(
        ((abs(values) < 2**53) & (values == np.trunc(values))).all()
    )


def validation_rows(
    path: Path, examples: Examples, training: Table, table_options: dict[str, Any]
) -> Examples:
    features, target = examples.features, examples.target.name or ""
    texts: dict[str, Any] = {f.name: f.categories for f in features if f.is_text}
    if isinstance((examples.target.classes or [0])[0], str):
        texts[target] = examples.target.classes
    table = read_table(path, expected_columns=training.names, text_columns=texts, **table_options)
    table = _with_answers(Table(table.columns()), table.column(target).name)
    return examples.like(table, table.column(target))
