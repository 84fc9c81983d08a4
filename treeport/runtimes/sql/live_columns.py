"""Compare what the driver gives for each column of a table with what the query reads there."""

import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from treeport.arrays import Array, Bools
from treeport.errors import EngineError, InputError
from treeport.exporters.sql.columns import (
    ColumnKind,
    ColumnReader,
    boolean_categories,
    has_trailing_spaces,
    kind_of,
)
from treeport.ir import Rows, Scorer
from treeport.runtimes.sql.engines.base import Engine
from treeport.runtimes.sql.query import Query
from treeport.tables.parsing import seconds_of
from treeport.tables.table import Column


@dataclass(frozen=True)
class LiveColumn:
    name: str
    feature: int
    type_name: str

    @property
    def kind(self) -> ColumnKind | None:
        return kind_of(self.type_name)

    def __str__(self) -> str:
        return f'"{self.name}" ({self.type_name or "no type"})'


@dataclass(frozen=True)
class Misreading:
    """A column whose values in the query differ from the driver's enough to change a split."""

    column: LiveColumn
    rows: Bools
    driver_value: Any
    query_value: Any
    fix: str

    def __str__(self) -> str:
        return (
            f"Column {self.column} is read differently in {self.rows.sum():,} rows: the driver "
            f"gives {self.driver_value!r} where the query reads {self.query_value!r}. {self.fix}"
        )


class ReadingCheck:
    def __init__(
        self,
        engine: Engine,
        query: Query,
        model: Scorer,
        first_rows: Callable[[Sequence[str]], str],
    ) -> None:
        """`first_rows` gives a SELECT of some expressions on the sampled rows."""
        self._engine, self._query, self._model, self._first_rows = engine, query, model, first_rows
        self._reader = ColumnReader(query.dialect, model)

    def model_rows(
        self, columns: Sequence[LiveColumn], raw: Sequence[Sequence[Any]], count: int
    ) -> tuple[Rows, list[str]]:
        """The driver's values as the model takes them, and notes on text that is not a number."""
        # No split reads the other features, and every library accepts these values for them.
        arrays = [
            np.full(count, (f.categories or [0])[0], object if f.is_text else np.float64)
            for f in self._model.features
        ]
        notes = []
        for column, values in zip(columns, raw, strict=True):
            arrays[column.feature] = self._from_driver(column, values)
            if words := self._non_numbers(column, values):
                notes.append(
                    f"Column {column} holds text that is not a number in {len(words):,} rows, such "
                    f"as {words[0]!r}. It counts as missing."
                )
        return Rows(tuple(arrays)), notes

    def misreadings(
        self, columns: Sequence[LiveColumn], raw: Sequence[Sequence[Any]]
    ) -> list[Misreading]:
        found = []
        for column, values in zip(columns, raw, strict=True):
            wrong = self._misread_values(column, self._query.input_expression(column.name))
            if not wrong:
                continue
            rows = np.array([repr(value) in wrong for value in values])
            found.append(Misreading(column, rows, *next(iter(wrong.values())), self._fix(column)))
        return found

    def raise_if_unreadable(self, columns: Sequence[LiveColumn]) -> None:
        """Raise an error that names the column, if the query failed because it cannot read one."""
        for column in columns:
            self._values(column, "1")  # If even this fails, no column is to blame.
            try:
                self._values(column, self._query.input_expression(column.name))
            except Exception as error:  # Drivers share no base class for their errors.
                cause = str(error).strip().partition("\n")[0][:200]
                raise EngineError(
                    f"The query cannot read column {column}: {cause}\n{self._fix(column)}"
                ) from None

    def _quoted(self, column: LiveColumn) -> str:
        return self._query.quoted(column.name)

    def _values(self, column: LiveColumn, reading: str) -> list[tuple[Any, ...]]:
        expressions = [f"{self._quoted(column)} AS treeport_raw", f"{reading} AS treeport_read"]
        return self._engine.read(self._first_rows(expressions)).rows

    def _misread_values(self, column: LiveColumn, reading: str) -> dict[str, tuple[Any, Any]]:
        """Pairs of the driver's value and a different one from `reading`, by the first's repr."""
        feature, pairs = self._model.features[column.feature], self._values(column, reading)
        given = [value for value, _ in pairs]
        if feature.is_text:
            suffix = self._query.dialect.text_suffix
            texts = _texts([value for _, value in pairs])
            read = np.array([text and text.removesuffix(suffix) for text in texts], dtype=object)
        else:
            read = np.array([_number(value) for _, value in pairs])
        sides = [
            self._reader.bins(column.feature, values)
            for values in (self._from_driver(column, given), read)
        ]
        differ = ((sides[0] != sides[1]) & ~(np.isnan(sides[0]) & np.isnan(sides[1]))).any(axis=1)
        shown = read.tolist()
        return {repr(given[k]): (given[k], shown[k]) for k in np.flatnonzero(differ).tolist()}

    def _fix(self, column: LiveColumn) -> str:
        """Advice for the column. A suggested fix has been tried on the same rows."""
        if (kind := column.kind) is not None:
            try:
                reading = self._reader.reading(column.feature, self._quoted(column), kind)
                is_fixed = not self._misread_values(column, reading)
            except Exception:  # The exporter or the engine refuses that reading too.
                is_fixed = False
            if is_fixed:
                return (
                    f'Export again with column_types={{"{column.name}": "{kind}"}} '
                    f"(--column-type {shlex.quote(f'{column.name}={kind}')})."
                )
        return "Convert the column in a view, to the values that the model was trained on."

    def _non_numbers(self, column: LiveColumn, values: Sequence[Any]) -> list[str]:
        if (feature := self._model.features[column.feature]).is_text or feature.is_date:
            return []
        return [value for value in values if isinstance(value, str) and math.isnan(_number(value))]

    def _from_driver(self, column: LiveColumn, values: Sequence[Any]) -> Array:
        feature = self._model.features[column.feature]
        if feature.is_date:
            return seconds_of(Column(column.name, np.array(values, dtype=object)), "")
        if not feature.is_text:
            if any(isinstance(value, date | time | timedelta) for value in values):
                raise InputError(
                    f"Column {column} holds dates or times, and the model takes a number there. "
                    "Convert the column in a view, as it was converted for training."
                )
            if column.kind is ColumnKind.BOOLEAN:
                values = [int.from_bytes(v) if isinstance(v, bytes) else v for v in values]
            return np.array(list(map(_number, values)))
        is_boolean = self._query.column_kinds.get(column.name) is ColumnKind.BOOLEAN
        if words := boolean_categories(feature, is_declared=is_boolean):
            # Engines without a boolean type give 0 and 1.
            values = [words[v] if isinstance(v, int) and v in (0, 1) else v for v in values]
        if column.kind is ColumnKind.CHAR and self._query.dialect.padded_input:
            # The query leaves the padding out for a model that was trained without it.
            is_unpadded = not has_trailing_spaces(feature)
            values = [value and value.rstrip(" ") if is_unpadded else value for value in values]
        return _texts(values)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _texts(values: Sequence[Any]) -> Array:
    decoded = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]
    return Column("", np.fromiter(decoded, dtype=object, count=len(decoded))).texts()
