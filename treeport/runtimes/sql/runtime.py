"""The `Runtime` for SQL: rows in, answers out, on whichever engine `connecting` gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Array
from treeport.errors import EngineError, InputError
from treeport.exporters.export import Export, read_settings
from treeport.exporters.sql import spelling
from treeport.exporters.sql.export import SqlExport
from treeport.files import read_bytes
from treeport.ir import Answers, Forest, Rows
from treeport.ir.floats import FLOAT64_MAX
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.sql.connecting import connected
from treeport.runtimes.sql.engines.base import Engine
from treeport.runtimes.sql.query import ROW_NUMBER, Query, query_of

# Times any sane coefficient, this is still finite. Some engines raise an error on overflow.
_LARGEST_LINEAR_INPUT = 1e280
# The rows times the trees that an engine scores in about a minute.
_MOST_TREE_VISITS = 20_000_000
_FEWEST_ROWS = 5000


def read(path: Path) -> Export:
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Export the model again.") from error
    return SqlExport(text=text, settings=read_settings(text) or {})


def open_runtime(export: Export, model: Forest, options: RunOptions) -> Runtime:
    if options.device is not None:
        raise InputError("A device runs C, not SQL. Leave out device= (--device).")
    return SqlRuntime(query_of(export, model, options.dialect), model, options.connection)


class SqlRuntime(Runtime):
    def __init__(self, query: Query, model: Forest, connection: Any) -> None:
        self._query, self._model, self._connection = query, model, connection
        self.gives_outputs = bool(query.probabilities) or not query.has_labels
        self.most_rows = max(_FEWEST_ROWS, _MOST_TREE_VISITS // len(model.trees))

    def admit(self, rows: Rows) -> Rows:
        dialect, model = self._query.dialect, self._model
        linear = {k for tree in model.trees if tree.linear for k in tree.linear.feature.tolist()}
        columns: list[Array] = []
        for index, (feature, column) in enumerate(zip(model.features, rows.columns, strict=True)):
            if feature.is_text:
                held = [v if v is None or spelling.holds(dialect, v) else None for v in column]
                columns.append(np.array(held, dtype=object))
            elif index in linear:
                columns.append(np.clip(column, -_LARGEST_LINEAR_INPUT, _LARGEST_LINEAR_INPUT))
            else:
                largest = np.inf if dialect.infinity else FLOAT64_MAX
                columns.append(np.clip(column, -largest, largest))
        return Rows(tuple(columns))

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
        with connected(self._connection, query.dialect) as engine:
            notes = engine.notes + (_NOT_RUN,) * bool(query.other_statements)
            self.engine, self.notes = engine.name(), notes
            found = self._fetch(engine, cells, [c.dtype == object for c in columns], rows, again)
        for row, with_nan in zip(again, found[len(rows) :], strict=True):
            if repr(with_nan) != repr(found[row]):
                found[row] = (None,) * len(with_nan)
                self.notes = (*notes, _NULL_IS_NOT_NAN)
        return self._answers(found[: len(rows)])

    def _fetch(
        self,
        engine: Engine,
        cells: list[list[Any]],
        is_text: list[bool],
        rows: Rows,
        again: list[int],
    ) -> list[tuple[Any, ...]]:
        query, dialect = self._query, self._query.dialect
        count = len(rows) + len(again)
        fold = str.lower if dialect.names_ignore_case else str
        read = set(map(fold, query.columns))
        named = [f"c0 AS {ROW_NUMBER}"]
        named += [
            f"c{k} AS {spelling.identifier(dialect, name)}"
            for k, name in enumerate(query.columns, start=1)
        ]
        named += [
            f"c0 AS {spelling.identifier(dialect, name)}"
            for name in query.keep
            if fold(name) not in read
        ]
        head = spelling.finished(f"(SELECT {', '.join(named)} FROM ")
        table = [[float(number) for number in range(count)], *cells]
        size = max(1, engine.most_cells // len(table))
        found = []
        for start in progress.track(range(0, count, size), f"Running on {dialect.title}"):
            batch = [column[start : start + size] for column in table]
            found += engine.select(
                lambda source: query.reading(f"{head}{source})"), batch, [False, *is_text]
            )
        found.sort(key=lambda row: row[0])
        first = 1 + len(query.keep)
        last = first + query.predictions + query.probabilities
        if [row[0] for row in found] != table[0] or len(found[0]) < last:
            raise EngineError(
                "The SQL does not give one row for each row of its table, with the columns that "
                "its header names. If it was edited, verify the export that it came from."
            )
        return [row[first:last] for row in found]

    def _answers(self, found: Sequence[tuple[Any, ...]]) -> Answers:
        query, columns = self._query, list(zip(*found, strict=True))
        if not query.has_labels:
            return Answers(_numbers(columns))
        labels = tuple(np.array(column, dtype=object) for column in columns[: query.predictions])
        probabilities = columns[query.predictions :]
        return Answers(_numbers(probabilities) if probabilities else None, labels)


_NOT_RUN = "Only the statement that scores was run, and not the others in the file."
_NULL_IS_NOT_NAN = (
    "Some rows get one answer with NULL and another with NaN. They count as having no answer."
)


def _numbers(columns: Sequence[Sequence[Any]]) -> Array:
    try:
        return np.array(columns, dtype=np.float64).T
    except (TypeError, ValueError) as error:
        raise EngineError(
            f"The SQL gives something other than numbers ({error}). Export the model again."
        ) from error
