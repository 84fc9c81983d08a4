"""A table and its target column, checked and encoded for training."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Array, Bools, Floats, Ints
from treeport.errors import InputError
from treeport.ir import Feature, Target, Value
from treeport.ir.feature import plain_values
from treeport.ir.rows import read_rows
from treeport.tables.table import Column, Table

MISSING_RANK = np.iinfo(np.int32).max
# Small enough that a sum of squares cannot overflow float64.
_LARGEST_TARGET = 1e140


@dataclass(frozen=True, eq=False)
class Examples:
    features: tuple[Feature, ...]
    matrix: Floats
    """A row per feature and a column per example: numbers or category codes, NaN if missing."""
    target: Target
    answers: Array
    """Each example's class index, or its number in a regression."""
    weights: Floats | None = None
    has_names: bool = True

    def __len__(self) -> int:
        return len(self.answers)

    def take(self, rows: Ints | Bools) -> "Examples":
        weights = None if self.weights is None else self.weights[rows]
        matrix = np.ascontiguousarray(self.matrix[:, rows])
        return replace(self, matrix=matrix, answers=self.answers[rows], weights=weights)

    def like(self, table: Table, answers: Column) -> "Examples":
        """Encode other rows as these were encoded.

        A class not seen in training gets the index -1.
        """
        _check_length(table, answers.values, "y_val")
        rows = read_rows(table, self.features, by_position_too=not self.has_names)
        matrix = np.array([f.encode(c) for f, c in zip(self.features, rows.columns, strict=True)])
        if self.target.classes is None:
            return Examples(self.features, matrix, self.target, _numbers_to_predict(answers))
        index = {label: k for k, label in enumerate(self.target.classes)}
        indices = np.array([index.get(label, -1) for label in answers.values.tolist()])
        if (indices < 0).all():
            raise InputError("No label in y_val is a class of y. Spell the labels the same way.")
        return Examples(self.features, matrix, self.target, indices)

    @property
    def class_count(self) -> int:
        """0 in a regression."""
        return len(self.target.classes or ())

    @cached_property
    def numeric(self) -> Ints:
        return np.flatnonzero([not feature.is_categorical for feature in self.features])

    @cached_property
    def categorical(self) -> list[int]:
        return [k for k, feature in enumerate(self.features) if feature.is_categorical]

    @cached_property
    def ranges(self) -> Floats:
        """Each feature's maximum minus its minimum."""
        with np.errstate(over="ignore"):
            ranges: Floats = np.fmax.reduce(self.matrix, 1) - np.fmin.reduce(self.matrix, 1)
        return ranges

    @cached_property
    def ranks(self) -> Ints:
        """For each numeric feature, every value's rank among its distinct values."""
        ranks = np.full((len(self.numeric), len(self)), MISSING_RANK, dtype=np.int32)
        for row, feature in zip(ranks, self.numeric, strict=True):
            known = ~np.isnan(self.matrix[feature])
            row[known] = np.unique(self.matrix[feature][known], return_inverse=True)[1]
        return ranks


def encode_examples(
    table: Table,
    answers: Column,
    weights: Column | None = None,
    *,
    is_regression: bool = False,
    categorical: Sequence[Any] | None = None,
    integers_are_categories: bool = False,
) -> Examples:
    """`categorical` picks numeric columns that are categories, by name, position or mask."""
    if not len(table):
        raise InputError("There are no rows to learn from. Give at least one.")
    if not table.names:
        raise InputError(
            f"The data has 0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required."
        )
    _check_length(table, answers.values, "y")
    _refuse_complex(answers)
    encoded: Array
    if is_regression:
        target, encoded = Target(name=answers.name), _numbers_to_predict(answers)
    else:
        target, encoded = _classes(answers)
    row_weights = None if weights is None else _weights(table, weights)
    # Rows of zero weight are dropped first, so that they add no category or threshold.
    kept = slice(None) if row_weights is None else row_weights > 0
    chosen = chosen_positions(table, categorical)
    features, matrix = [], np.empty((len(table.names), len(encoded[kept])))
    for position in range(len(table.names)):
        column = table.column_at(position)
        column = replace(column, values=column.values[kept])
        by_default = categorical is None and integers_are_categories and holds_integers(column)
        feature, matrix[position] = _encode(column, by_default or position in chosen)
        features.append(feature)
    row_weights = None if row_weights is None else row_weights[kept]
    return Examples(tuple(features), matrix, target, encoded[kept], row_weights, table.has_names)


def holds_integers(column: Column) -> bool:
    values = column.values
    if values.dtype == object:
        return all(value is None or type(value) is int for value in values)
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    # A missing value turns a column of integers into floats.
    gaps = np.isnan(values)
    return bool(gaps.any() and (gaps | (values == np.trunc(values))).all())


def _encode(column: Column, as_categories: bool) -> tuple[Feature, Floats]:
    values = column.values
    _refuse_complex(column)
    kinds = set(map(type, values)) - {type(None)} if values.dtype == object else set()
    is_declared = column.categories is not None
    holds_times = any(issubclass(kind, datetime.date | datetime.timedelta) for kind in kinds)
    if holds_times and not (is_declared or as_categories):
        raise InputError(
            f'Column "{column.name}" holds dates or times. Turn it into numbers, such as days or '
            "months, or leave it out."
        )
    if not all(issubclass(kind, Number) for kind in kinds):
        values = column.texts()
        declared = Column("", np.array(column.categories or (), dtype=object)).texts().tolist()
        return _categorical(column.name, values, set(values) - {None}, declared)
    numbers = column.numbers()
    if np.isinf(numbers).any():
        raise InputError(
            f'Column "{column.name}" holds an infinity in row {np.isinf(numbers).argmax() + 1}. '
            "Replace it with a finite number, or leave it empty."
        )
    is_boolean = values.dtype == bool or kinds == {bool}
    if not (is_boolean or as_categories or is_declared):
        return Feature(column.name), numbers
    present = np.unique(numbers[~np.isnan(numbers)]).tolist()
    kind = bool if is_boolean else int if all(v.is_integer() for v in present) else float
    if kind is int and values.dtype.kind in "iu":
        # Not rounded to float, so that Feature can refuse huge integers.
        present = np.unique(values).tolist()
    return _categorical(column.name, numbers, set(map(kind, present)), column.categories or ())


def _categorical(
    name: str, values: Array, present: set[Any], declared: Sequence[Any]
) -> tuple[Feature, Floats]:
    if not present:
        return Feature(name), np.full(len(values), np.nan)
    place = {value: position for position, value in enumerate(declared)}
    feature = Feature(name, sorted(present, key=lambda value: (place.get(value, 0), value)))
    return feature, feature.encode(values)


def _refuse_complex(column: Column) -> None:
    if column.values.dtype == object and complex in map(type, column.values):
        raise InputError(f'Complex data not supported: split "{column.name}" into real columns.')


def chosen_positions(table: Table, chosen: Sequence[Any] | None) -> set[int]:
    if chosen is None:
        return set()
    if isinstance(chosen, str) or not hasattr(chosen, "__iter__"):
        raise InputError(f"categorical_features must be a list of columns, not {chosen!r}.")
    keys = [key.item() if isinstance(key, np.generic) else key for key in chosen]
    count = len(table.names)
    if len(keys) == count and all(type(key) is bool for key in keys):
        return set(np.flatnonzero(keys).tolist())
    positions = [key for key in keys if not isinstance(key, str)]
    if wrong := [key for key in positions if type(key) is not int or not -count <= key < count]:
        raise InputError(
            f"categorical_features holds {wrong[0]!r}, but the data has {count} columns. Give "
            "names, positions from 0, or True or False for every column."
        )
    names = [key for key in keys if isinstance(key, str)]
    return {position % count for position in positions} | set(table.positions(names))


def _classes(column: Column) -> tuple[Target, Ints]:
    labels = column.values.tolist()
    try:
        distinct = set(labels)
    except TypeError as error:
        raise InputError(
            f'The target "{column.name}" must hold one label in each row ({error}).'
        ) from error
    if any(label is None or label != label or label in (np.inf, -np.inf) for label in distinct):
        raise InputError(
            f'The target "{column.name}" is missing (NaN) or an infinity in some rows. '
            "Leave those rows out."
        )
    if any(isinstance(label, float) and not label.is_integer() for label in distinct):
        raise InputError(
            f'Unknown label type: the target "{column.name}" is continuous, and a classifier '
            "needs classes. Use CART for regression, or turn the labels into text."
        )
    limits.OUTPUTS.check(len(distinct), f'The target "{column.name}"')
    classes: list[Value] = sorted(plain_values(distinct, "class labels"))
    index = {label: position for position, label in enumerate(classes)}
    indices = np.fromiter(map(index.__getitem__, labels), np.int16, len(labels))
    return Target(tuple(classes), len(classes), name=column.name), indices


def _numbers_to_predict(column: Column) -> Floats:
    numbers = column.numbers()
    if not (np.abs(numbers) <= _LARGEST_TARGET).all():
        raise InputError(
            f'The target "{column.name}" is missing (NaN), an infinity or too large in some rows. '
            "Leave those rows out."
        )
    return numbers


def _weights(table: Table, column: Column) -> Floats:
    _check_length(table, column.values, "sample_weight")
    weights = column.numbers()
    if not ((weights >= 0) & (weights <= _LARGEST_TARGET)).all():
        raise InputError("A sample weight is negative, missing or too large. Correct it.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some row a positive weight.")
    return weights


def _check_length(table: Table, values: Array, name: str) -> None:
    if len(values) != len(table):
        raise InputError(
            f"The data has {len(table)} rows, but {name} has {len(values)}. Give one for each row."
        )
