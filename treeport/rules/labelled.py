"""Part a user's table into the inputs and the true outcomes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
        return Labelled(_Without(table, position), [table.column_at(position)])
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


class _Without(Table):
    """A table less one column, so that a model without feature names can read it by position."""

    def __init__(self, table: Table, position: int) -> None:
        self._table, self._gap = table, position
        self.names = table.names[:position] + table.names[position + 1 :]
        self.row_count, self.has_names = table.row_count, table.has_names

    def column_at(self, position: int) -> Column:
        return self._table.column_at(position + (position >= self._gap))
