"""Run an SQL export on probe rows, which take the place of its table."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treeport import progress
from treeport.arrays import Array
from treeport.errors import EngineError, InputError
from treeport.exporters.export import Export, read_settings
from treeport.exporters.sql import spelling
from treeport.exporters.sql.columns import (
    NUMBER_KINDS,
    ColumnKind,
    ColumnReader,
    boolean_categories,
)
from treeport.exporters.sql.export import SqlExport
from treeport.files import read_bytes
from treeport.ir import Answers, Rows, Scorer
from treeport.ir.floats import FLOAT64_MAX
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.sql.connecting import connected
from treeport.runtimes.sql.engines.base import Engine, ResultSet
from treeport.runtimes.sql.query import ROW_NUMBER, Query, query_of
from treeport.runtimes.sql.results import answer_columns, answers_of
from treeport.tables.parsing import datetime_of

# This stays finite when multiplied by any sane coefficient. Some engines fail on overflow.
_LARGEST_LINEAR_INPUT = 1e280
# The rows times the trees that an engine scores in about a minute.
_MAX_TREE_VISITS = 20_000_000
_MIN_ROWS = 5000
_TEXT_KINDS = (ColumnKind.TEXT, ColumnKind.CHAR, ColumnKind.ENUM)


class _SentColumn(NamedTuple):
    values: list[Any]
    is_text: bool
    expression: str
    """The expression that turns the value sent into the table's column."""


def read(path: Path) -> Export:
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Export the model again.") from error
    return SqlExport(text=text, settings=read_settings(text) or {})


def open_runtime(export: Export, model: Scorer, options: RunOptions) -> Runtime:
    if options.device is not None:
        raise InputError("A device runs C, not SQL. Leave out device= (--device).")
    return SqlRuntime(query_of(export, model, options.dialect), model, options.connection)


class SqlRuntime(Runtime):
    def __init__(self, query: Query, model: Scorer, connection: Any) -> None:
        self._query, self._model, self._connection = query, model, connection
        self.gives_outputs = bool(query.probabilities) or not query.has_labels
        self._reader = ColumnReader(query.dialect, model)
        tree_count = sum(len(forest.trees) for forest in model.forests)
        self.max_rows = max(_MIN_ROWS, _MAX_TREE_VISITS // max(tree_count, 1))

    def admit(self, rows: Rows) -> Rows:
        dialect, model, reader = self._query.dialect, self._model, self._reader
        bounded = reader.linear_features if dialect.infinity else reader.computed_features
        columns: list[Array] = []
        for index, (feature, column) in enumerate(zip(model.features, rows.columns, strict=True)):
            if feature.is_text:
                held = [v if v is None or spelling.can_store(dialect, v) else None for v in column]
                columns.append(np.array(held, dtype=object))
            elif index in bounded:
                columns.append(np.clip(column, -_LARGEST_LINEAR_INPUT, _LARGEST_LINEAR_INPUT))
            else:
                largest = np.inf if dialect.infinity else FLOAT64_MAX
                columns.append(np.clip(column, -largest, largest))
            if not feature.is_text and not dialect.holds_subnormals:
                columns[-1] = np.where(np.abs(columns[-1]) < sys.float_info.min, 0.0, columns[-1])
            if not feature.is_text and not dialect.holds_negative_zero:
                columns[-1] = columns[-1] + 0.0
        for name, index in self._query.columns.items():
            if self._query.column_kinds.get(name) is ColumnKind.BOOLEAN:
                columns[index] = self._as_booleans(index, columns[index])
        return Rows(tuple(columns))

    def _as_booleans(self, index: int, column: Array) -> Array:
        false, true = self._boolean_values(index)
        if column.dtype == object:
            return np.array([v if v in (false, true) else None for v in column], dtype=object)
        # A probe stays on its side of the feature's threshold, if it has one between 0 and 1.
        thresholds = self._reader.thresholds(index)
        cut = next((t for t in thresholds.tolist() if 0 <= t < 1), 0.5)
        return np.where(np.isnan(column), np.nan, column > cut)

    def run(self, rows: Rows) -> Answers:
        """Rows with a missing number run twice, if the engine has both NULL and NaN for it."""
        query = self._query
        columns = [rows.columns[index] for index in query.columns.values()]
        has_nan = np.zeros(len(rows), dtype=bool)
        for column in columns:
            if column.dtype != object and query.dialect.holds_nan:
                has_nan |= np.isnan(column)
        again = np.flatnonzero(has_nan).tolist()
        cells = [
            [None if value != value else value for value in column.tolist()]
            + column[again].tolist()
            for column in columns
        ]
        # On ClickHouse, a bare c1 would mean the alias of a feature that has that name.
        sent = [
            self._sent(name, cells[k], columns[k].dtype == object, f"probes.c{k + 1}")
            for k, name in enumerate(query.columns)
        ]
        with connected(self._connection, query.dialect) as engine:
            self.engine = engine.name()
            result = self._fetch(engine, sent, len(rows) + len(again))
        found, absent = answer_columns(query, self._model, result)
        self.notes = notes = (*engine.notes, *[_NOT_RUN] * bool(query.other_statements), *absent)
        for row, with_nan in zip(again, found[len(rows) :], strict=True):
            if repr(with_nan) != repr(found[row]):
                found[row] = (None,) * len(with_nan)
                self.notes = (*notes, _NULL_IS_NOT_NAN)
        answers = answers_of(query, self._model, found[: len(rows)])
        return answers if query.dialect.infinity else self._with_infinities(rows, answers)

    def _with_infinities(self, rows: Rows, answers: Answers) -> Answers:
        """On an engine without infinities, NULL is the right answer where the model gives one."""
        if answers.outputs is None or not np.isnan(answers.outputs).any():
            return answers
        own = self._model.answer(rows).outputs
        if own is None or own.shape != answers.outputs.shape:
            return answers
        if (stands_in := np.isinf(own) & np.isnan(answers.outputs)).any():
            self.notes = (*self.notes, _NULL_FOR_INFINITY.format(stands_in.any(axis=1).sum()))
        return replace(answers, outputs=np.where(stands_in, own, answers.outputs))

    def _sent(self, name: str, values: list[Any], is_text: bool, cell: str) -> _SentColumn:
        """The probes of one column, in the type that was declared for it."""
        query, kind = self._query, self._query.column_kinds.get(name)
        if kind is ColumnKind.BOOLEAN:
            false, true = self._boolean_values(query.columns[name])
            numbers = [{false: 0.0, true: 1.0}.get(value) for value in values]
            no, yes = query.dialect.booleans
            return _SentColumn(
                numbers, False, f"CASE {cell} WHEN 0 THEN {no} WHEN 1 THEN {yes} END"
            )
        if self._model.features[query.columns[name]].is_date and kind not in NUMBER_KINDS:
            times = [None if value is None else datetime_of(value) for value in values]
            texts = [time and time.isoformat(" ", "microseconds") for time in times]
            typed = cell if kind in _TEXT_KINDS else query.dialect.timestamp.format(cell)
            return _SentColumn(texts, True, typed)
        if kind in _TEXT_KINDS and not is_text and query.dialect.parsed_input:
            return _SentColumn([None if v is None else json.dumps(v) for v in values], True, cell)
        return _SentColumn(values, is_text, cell)

    def _boolean_values(self, index: int) -> tuple[Any, Any]:
        """What a feature gets from a boolean column that is false, and from one that is true."""
        feature = self._model.features[index]
        return (feature.is_text and boolean_categories(feature, is_declared=True)) or (0.0, 1.0)

    def _probe_table(self, sent: Sequence[_SentColumn], source: str) -> str:
        """A subquery of the probes that has the table's columns."""
        query = self._query
        names = [ROW_NUMBER, *map(query.quoted, [*query.columns, *query.unread_kept_columns])]
        values = ["probes.c0", *(column.expression for column in sent)]
        values += ["probes.c0"] * len(query.unread_kept_columns)
        if query.dialect.trims_names:  # A list of names, unlike an alias, keeps leading spaces.
            named = f"named ({', '.join(names)}) AS (SELECT {', '.join(values)} FROM {source})"
            return f"(WITH {named} SELECT * FROM named)"
        return f"(SELECT {', '.join(map('{} AS {}'.format, values, names))} FROM {source})"

    def _fetch(self, engine: Engine, sent: Sequence[_SentColumn], count: int) -> ResultSet:
        query, dialect = self._query, self._query.dialect
        table = [[float(number) for number in range(count)], *(column.values for column in sent)]
        is_text = [False, *(column.is_text for column in sent)]
        size = max(1, engine.max_cells // len(table))
        batches = [
            engine.select(
                lambda source: query.on_rows(self._probe_table(sent, source)),
                [column[start : start + size] for column in table],
                is_text,
            )
            for start in progress.track(range(0, count, size), f"Running on {dialect.title}")
        ]
        result = ResultSet.joined(batches)
        result.rows.sort(key=lambda row: row[0])
        if [row[0] for row in result.rows] != table[0]:
            raise EngineError(
                "The SQL does not give one row for each row of its table. If it was edited, "
                "verify the export that it came from."
            )
        return result


_NULL_FOR_INFINITY = "On {:,} rows the answer is infinite, which this engine gives as NULL."
_NOT_RUN = "Only the statement that scores was run, and not the others in the file."
_NULL_IS_NOT_NAN = (
    "Some rows get one answer with NULL and another with NaN. They count as having no answer."
)
