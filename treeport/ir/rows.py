"""A model's input rows and its answers, in the common form in which all engines are compared."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import warn
from treeport.ir.feature import Feature, Value
from treeport.tables.frames import as_table
from treeport.tables.parsing import parsed_numbers, seconds_of
from treeport.tables.table import Column, Table

_NOT_TEXT = {
    "whole numbers, perhaps codes": re.compile(r"-?\d+(\.0)?"),
    "booleans": re.compile("True|False"),
}


@dataclass(frozen=True, eq=False)
class Rows:
    """Raw inputs, a column per feature.

    A text feature's column holds `str` objects, and None where missing. Every other
    column is float64 (booleans as 0 and 1), and NaN where missing.
    """

    columns: tuple[Array, ...]

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, which: Array | slice) -> "Rows":
        return Rows(tuple(column[which] for column in self.columns))

    @staticmethod
    def concatenate(parts: Sequence["Rows"]) -> "Rows":
        return Rows(tuple(map(np.concatenate, zip(*(p.columns for p in parts), strict=True))))

    def values(self, features: Sequence[Feature]) -> list[list[Value | None]]:
        """The columns as a user would type them: categories in their own type, None if missing."""
        return [
            _typed(feature, column) for feature, column in zip(features, self.columns, strict=True)
        ]


def _typed(feature: Feature, column: Array) -> list[Value | None]:
    values = [None if value != value else value for value in column.tolist()]
    if feature.is_named and not feature.is_text:
        typed: dict[Any, Value] = {category: category for category in feature.categories or ()}
        return [typed.get(value, value) for value in values]
    return values


@dataclass(frozen=True, eq=False)
class Answers:
    """The predictions of a model, a library or an export for some rows."""

    outputs: Floats | None
    """A row per input row: probabilities or regression values. None if only labels are given."""
    labels: tuple[Array, ...] | None = None
    """A column of labels per target. None for regression."""
    extras: Mapping[str, Array] = field(default_factory=dict)
    """A program's extra outputs, by name."""

    def take(self, which: Array | slice) -> "Answers":
        return Answers(
            None if self.outputs is None else self.outputs[which],
            self.labels and tuple(np.asarray(labels)[which] for labels in self.labels),
            {name: column[which] for name, column in self.extras.items()},
        )

    def predictions(self) -> Array:
        """As `predict` returns them: flat for one target, else a column per target."""
        if self.labels is None:
            assert self.outputs is not None
            return self.outputs[:, 0] if self.outputs.shape[1] == 1 else self.outputs
        if len(self.labels) == 1:
            return self.labels[0]
        mixed = len({column.dtype.kind for column in self.labels}) > 1
        return np.column_stack([c.astype(object) if mixed else c for c in self.labels])


def read_rows(
    source: Any,
    features: Sequence[Feature],
    *,
    by_position_too: bool = False,
    target_name: str | None = None,
) -> Rows:
    if isinstance(source, Rows):
        return source
    names = [feature.name for feature in features]
    table = as_table(source)
    if not table.has_names and {*names, target_name} <= set(table.names):
        # The table has the training file's layout, so its placeholder names identify the columns.
        table = Table([table.column(name) for name in names])
    columns = table.select(names, by_position_too=by_position_too)
    return Rows(tuple(read_column(*pair) for pair in zip(features, columns, strict=True)))


def read_column(feature: Feature, column: Column) -> Array:
    if feature.is_date:
        return seconds_of(column, feature.text_format)
    if feature.text_format is not None:
        return parsed_numbers(column)
    return _categories(feature, column) if feature.is_text else column.numbers()


def _categories(feature: Feature, column: Column) -> Array:
    texts, known = column.texts(), feature.categories or ()
    if len(known) > 1 and any(texts) and (kind := mistaken_kind(texts, known)):
        warn(
            f'Column "{column.name}" holds only {kind}, and each counts as an unseen category. '
            f"Give the model's own text, such as {known[0]!r}."
        )
    return texts


def mistaken_kind(texts: Iterable[str | None], known: Sequence[Value]) -> str | None:
    """Detect numbers or booleans given for a text feature. Returns their description, or None."""
    for kind, spelling in _NOT_TEXT.items():
        if all(text is None or spelling.fullmatch(text) for text in texts):
            return None if any(spelling.fullmatch(str(value)) for value in known) else kind
    return None
