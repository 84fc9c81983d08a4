"""The few rows of `data=` that are traced, and the inputs that their columns become."""

import datetime
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from treeport.arrays import Array, Ints
from treeport.errors import InputError
from treeport.importers.options import ImportOptions
from treeport.importers.tracing.columns import Columns, refused, typed
from treeport.importers.tracing.symbolic import dates, tables
from treeport.importers.tracing.symbolic.nodes import Span
from treeport.importers.tracing.symbolic.refusals import CannotTraceError, Reason
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT32,
    UNSEEN_TEXT,
    Category,
    Value,
    Vocabulary,
    as_floats,
    is_number,
    numpy_type,
    objects,
)
from treeport.ir import Feature, Input
from treeport.ir.expressions import call

_ROW_COUNTS = (211, 223)
"""Primes, so that an array's shape shows which of its axes goes down the rows."""
_MAX_LISTED = 40
"""A text column with more values in the sample lists only those that the code needs."""
_MAX_COVERED = 3000
_ROWS_SEARCHED_FOR_MISSING = 20_000
_NO_TYPE = Reason(
    "holds values that an export cannot take",
    "Give it as numbers, text, booleans or dates, with one kind in each column.",
)


@dataclass(frozen=True, eq=False)
class Sample:
    options: ImportOptions
    chosen: Ints
    """The positions of the sampled rows in `data`."""
    positions: list[int]
    """The positions of the sampled columns."""
    labels: list[Any] | None
    """The column labels that the first step expects. None if it takes an array."""
    parses_dates: bool = False

    @staticmethod
    def of(options: ImportOptions, first_step: Any) -> "Sample":
        data = options.data
        assert data is not None
        if not len(data):
            raise InputError("data= has no rows. Give some rows like those of training.")
        stored = getattr(first_step, "feature_names_in_", None)
        labels, positions = None if stored is None else list(stored), list(range(len(data.names)))
        if labels is not None and data.has_names:
            is_renamed = options.feature_names and set(options.feature_names) <= set(data.names)
            positions = data.positions(options.feature_names if is_renamed else [*map(str, labels)])  # type: ignore[arg-type]
        elif data.has_names:
            labels = list(
                getattr(data.frame, "columns", ()) if _is_pandas(data.frame) else data.names
            )
        elif labels is not None:
            # This raises an error if the number of columns is wrong.
            data.select([str(label) for label in labels])
        count = next(count for count in _ROW_COUNTS if count != len(positions))
        chosen = np.resize(np.linspace(0, len(data) - 1, min(count, len(data))).astype(int), count)
        return Sample(options, chosen, positions, labels)._with_missing_values()

    def rows(self, which: Ints | slice, columns: Sequence[int] | None = None) -> Any:
        """Rows of `data` as a frame of the sample's columns, or of some of them."""
        data, given = self.options.data, self.options.data_as_given
        assert data is not None
        columns = range(len(self.positions)) if columns is None else columns
        positions = [self.positions[k] for k in columns]
        if _is_pandas(data.frame):
            frame = data.frame.iloc[which].iloc[:, positions].copy()
        elif data.frame is not None:
            import narwhals.stable.v2 as nw  # Imported late because it is slow.

            rows = which if isinstance(which, slice) else which.tolist()
            frame = nw.from_native(data.frame, eager_only=True)[rows, positions].to_pandas()
        elif type(given) is np.ndarray and given.ndim == 2:
            frame = pd.DataFrame(
                given[which][:, positions], dtype=given.dtype if given.dtype == object else None
            )
        else:
            frame = pd.DataFrame({k: _filled(data.column_at(k).values[which]) for k in positions})
        labels = columns if self.labels is None else [self.labels[k] for k in columns]
        if all(isinstance(label, str) for label in labels):
            # pandas 3 would hold them in Arrow, which makes each new column much slower to add.
            labels = pd.Index(labels, dtype=object)
        frame = frame.reset_index(drop=True).set_axis(labels, axis=1)
        return frame.apply(_as_dates) if self.parses_dates else frame

    def with_own_index(self) -> Any:
        """The sampled rows under their labels in `data`. None if those are just row numbers."""
        data = self.options.data
        if data is None or not _is_pandas(data.frame) or self.labels is None:
            return None
        index, rows = data.frame.index, np.unique(self.chosen)
        if index.names == [None] and index.equals(pd.RangeIndex(len(index))):
            return None
        return self.rows(rows).set_axis(index[rows])

    def _with_missing_values(self) -> "Sample":
        """Add rows with rare missing values, which can change a column's type or be None."""
        assert self.options.data is not None
        searched = self.rows(slice(_ROWS_SEARCHED_FOR_MISSING)).isna().to_numpy()
        is_absent = searched.any(axis=0) & ~self.rows(self.chosen).isna().to_numpy().any(axis=0)
        rows = np.unique(searched.argmax(axis=0)[is_absent])[: len(self.chosen) // 2]
        return replace(self, chosen=np.append(self.chosen[: len(self.chosen) - len(rows)], rows))

    def covering(self, columns: set[int]) -> "Sample":
        """Add a row for each value that these columns hold anywhere in `data`."""
        chosen = self.chosen
        for column in sorted(columns):
            codes, values = pd.factorize(self.rows(slice(None), [column]).iloc[:, 0])
            if len(values) <= _MAX_COVERED:
                found, first = np.unique(codes, return_index=True)
                chosen = np.append(chosen, first[~np.isin(found, codes[chosen])])
        return self if len(chosen) == len(self.chosen) else replace(self, chosen=chosen)

    def other_input_formats(self) -> Iterator["Sample"]:
        """Other ways to read the rows if the steps fail: with dates parsed, or as an array."""
        if self.options.data is not None and self.options.data.frame is None:
            yield replace(self, parses_dates=True)
        if self.labels is not None:
            yield replace(self, labels=None)

    def given(self, frame: Any) -> Any:
        """A copy of some rows, as the first step takes them."""
        return frame.to_numpy(copy=True) if self.labels is None else frame.copy()


def _is_pandas(frame: Any) -> bool:
    return isinstance(frame, pd.DataFrame)


def _filled(values: Any) -> Any:
    """Replace None with NaN, as pandas would on reading a file."""
    if values.dtype != object:
        return values
    return pd.Series([math.nan if value is None else value for value in values])


def _as_dates(column: Any) -> Any:
    if pd.api.types.infer_dtype(column) == "string":
        with suppress(ValueError):
            return pd.to_datetime(column, format="ISO8601")
    return column


def missing_marker(column: Any) -> Any:
    """The object that stands for a missing value in a text column."""
    values = column.array
    rows = np.flatnonzero(values.isna())
    return values[rows[0]] if len(rows) else getattr(column.dtype, "na_value", math.nan)


def inputs_of(sample: Sample) -> tuple[Columns, list[Feature]]:
    """The first step's input, and a feature for each of its columns."""
    trace, values, features = current(), [], []
    for position, (name, column) in enumerate(zip(trace.input_names, trace.inputs, strict=True)):
        try:
            feature = _feature(name, position, column, sample.options)
            values.append(_value(feature, Input(position), column))
        except CannotTraceError as error:
            feature = Feature(name)
            values.append(refused(f'the column "{name}"', error.reason))
        features.append(feature)
    return typed(sample.given(trace.sample), values), features


def _feature(name: str, position: int, column: Any, options: ImportOptions) -> Feature:
    dtype = column.dtype
    if dtype.kind in "biuf":
        plain = numpy_type(dtype)
        return Feature(name, input_dtype=plain.name if plain.itemsize < 8 else "float64")
    present = column.dropna().tolist()
    if dtype.kind == "M" or (present and all(isinstance(v, datetime.date) for v in present)):
        dates.require_plain_zone(pd.Series(present).dtype)
        return Feature(name, is_date=True)
    declared = list(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else []
    if all(isinstance(value, str) for value in [*present, *declared]):
        seen = set(present)
        known = {*declared, *(options.given_categories(position, name) or ())}
        known |= seen if len(seen) <= _MAX_LISTED else {text for text in seen if not text.strip()}
        known |= current().knowledge.values.get(position, {}).keys()
        return Feature(name, sorted(map(str, known)) or [""])
    if all(isinstance(value, bool | np.bool_) for value in present):
        return Feature(name, (False, True))
    if dtype.kind != "m" and all(map(is_number, present)):
        return Feature(name)
    raise CannotTraceError(_NO_TYPE)


def texts_of(column: Any) -> Array:
    """A column's objects, with None for each missing one."""
    texts: Array = np.asarray(column, dtype=object).copy()  # In pandas 2, np.array does not copy.
    texts[pd.isna(texts)] = None
    return texts


def encoded(feature: Feature, column: Any) -> Any:
    """A raw column as a program reads it."""
    if feature.is_text:
        return feature.encode(texts_of(column))
    return as_floats(column)


def _value(feature: Feature, own: Input, column: Any) -> Value:
    trace, dtype = current(), column.dtype
    trace.on_sample[own] = encoded(feature, column)
    if feature.is_named:
        known, marker = list(feature.categories or ()), missing_marker(column)
        vocabulary = Vocabulary(own.index, own, known, UNSEEN_TEXT) if feature.is_text else None
        table = objects([*known, UNSEEN_TEXT if vocabulary else marker, marker])
        unseen = frozenset([vocabulary] if vocabulary else ())
        return Category(tables.new_key(own, len(known), vocabulary), table, unseen, dtype=dtype)
    if feature.is_date:
        return number(own, dtype if dtype.kind == "M" else np.dtype("M8[us]"))
    if isinstance(dtype, pd.CategoricalDtype):
        trace.knowledge.values.setdefault(("number", len(trace.open_keys)), {}).update(
            dict.fromkeys(dtype.categories)
        )
        return replace(tables.as_category(number(own, dtype.categories.dtype)), dtype=dtype)
    plain = np.dtype(feature.input_dtype)
    if plain.kind in "biu":
        ends = (0, 1) if plain.kind == "b" else (np.iinfo(plain).min, np.iinfo(plain).max)
        trace.graph.spans[own] = Span(*ends, is_whole=True)
    if plain == np.float16:
        raise CannotTraceError(_NO_TYPE)
    return number(call("round32", own) if plain == FLOAT32 else own, dtype)
