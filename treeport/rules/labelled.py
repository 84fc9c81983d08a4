"""Split a user's table into features and target, and match the target to a model's classes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.errors import InputError
from treeport.tables.frames import as_column, as_table
from treeport.tables.table import Column, Table


class Labelled(NamedTuple):
    inputs: Table
    outcomes: list[Column]
    """One per target, or none. One that the user did not name has an empty name."""


def labelled(data: Any, target: Any) -> Labelled:
    """`target` is None, the name of a column of `data`, or the values themselves."""
    table = as_table(data)
    if not len(table):
        raise InputError("The data has no rows. Pass some, or leave data out.")
    if isinstance(target, str):
        [position] = table.positions([target])
        return Labelled(_TableWithoutColumn(table, position), [table.column_at(position)])
    outcomes = [] if target is None else _columns(target)
    if any(len(column.values) != len(table) for column in outcomes):
        raise InputError(
            f"The data has {len(table):,} rows, but target has {len(outcomes[0].values):,}. "
            "Give one value for each row."
        )
    return Labelled(table, outcomes)


def _columns(target: Any) -> list[Column]:
    dimensions = 1 if isinstance(target, Sequence) else len(getattr(target, "shape", ()))
    if not dimensions:
        raise InputError(f"target must be a column's name or its values, not {target!r}.")
    if dimensions == 1:
        return [as_column(target, "")]
    table = as_table(target)
    return [Column(c.name if table.has_names else "", c.values) for c in table.columns()]


class _TableWithoutColumn(Table):
    """A table without its target column, so that a model can read it by position."""

    def __init__(self, table: Table, position: int) -> None:
        self._table, self._skipped = table, position
        self.names = table.names[:position] + table.names[position + 1 :]
        self.row_count, self.has_names = table.row_count, table.has_names

    def column_at(self, position: int) -> Column:
        return self._table.column_at(position + (position >= self._skipped))


def true_values(classes: tuple[object, ...] | None, outcomes: Column) -> Floats:
    """Each row's true value or class index, and NaN where it is missing."""
    truth = _true_classes(classes, outcomes) if classes else outcomes.numbers()
    if np.isnan(truth).all() or np.isinf(truth).any():
        raise InputError(
            f'The target "{outcomes.name}" is empty or holds an infinity. Correct it, or '
            "leave the target out."
        )
    return truth


def _true_classes(classes: tuple[object, ...], outcomes: Column) -> Floats:
    indices = class_indices(classes, outcomes)
    if None in indices:
        label = outcomes.values.tolist()[indices.index(None)]
        raise InputError(
            f'The target "{outcomes.name}" holds {label!r}, which is not a class of the model: '
            f"{', '.join(map(str, classes))}. Respell its values, leave such rows out, or name the "
            "classes as the target does, with class_names (--class-names)."
        )
    return np.array(indices, dtype=np.float64)


def class_indices(classes: tuple[object, ...], outcomes: Column) -> list[float | None]:
    """Each row's place in `classes`: NaN if it is missing, and None if it is none of them."""
    # A table file has no types, so its labels may match the classes only as text.
    spelled = Column(outcomes.name, np.array(classes, dtype=object)).texts().tolist()
    index = {key: k for keys in (spelled, classes) for k, key in enumerate(keys)} | {None: math.nan}
    pairs = zip(outcomes.values.tolist(), outcomes.texts().tolist(), strict=True)
    return [index.get(label, index.get(text)) for label, text in pairs]


def label_column(labels: Iterable[object]) -> Column:
    return Column("", np.fromiter(labels, dtype=object))


def with_class_names(
    outcomes: Column, classes: tuple[object, ...], *others: tuple[object, ...]
) -> Column:
    """Translate outcomes that use other names for the classes. The real names win."""
    for names in (classes, *others):
        if names and None not in (indices := class_indices(names, outcomes)):
            at: dict[float | None, object] = dict(enumerate(classes))
            respelt = replace(label_column(map(at.get, indices)), name=outcomes.name)
            return outcomes if names is classes else respelt
    return outcomes


def positive_index(
    label: object, classes: tuple[object, ...] | None, *others: tuple[object, ...]
) -> int:
    """The position of the class that `positive_class` names."""
    if classes is None:
        raise InputError(
            "positive_class names one class of a classifier with one target. Leave it out."
        )
    if isinstance(label, str | int | float | np.generic):
        given = label_column([label])
        for labels in (classes, *others):
            if (index := class_indices(labels, given)[0]) is not None and index == index:
                return int(index)
    raise InputError(
        f"positive_class cannot be {label!r}. Choose from: {', '.join(map(str, classes))}."
    )
