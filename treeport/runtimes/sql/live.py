"""Read rows of the user's table, along with the query's or the view's answers for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from treeport.errors import EngineError, InputError
from treeport.exporters.export import Export
from treeport.ir import Answers, Rows, Scorer
from treeport.runtimes.base import RunOptions
from treeport.runtimes.sql.connecting import connected
from treeport.runtimes.sql.engines.base import Engine, ResultSet
from treeport.runtimes.sql.live_columns import LiveColumn, Misreading, ReadingCheck
from treeport.runtimes.sql.query import Query, query_of
from treeport.runtimes.sql.results import answer_columns, answers_of, position_of

# Drivers share no error class or code for this.
_NO_SUCH_TABLE = re.compile(
    r"does(n't| not) exist|no such table|unknown table|(cannot be|not) found|invalid object name",
    re.IGNORECASE,
)
_NO_KEY = (
    "The view has no column that tells its rows apart, so its first rows were paired with the "
    "table's. If the engine gave them in another order, export with the key in keep= (--keep)."
)


@dataclass(frozen=True)
class LiveSample:
    rows: Rows
    """As the driver gave them."""
    answers: Answers
    table: str
    view: str | None
    """The deployed view that gave the answers, or None if the export's own query did."""
    misreadings: list[Misreading]
    notes: list[str]


def read_live_sample(export: Export, model: Scorer, options: RunOptions) -> LiveSample:
    query = query_of(export, model, options.dialect)
    if query.table is None:
        raise InputError(
            "live_rows= (--live-rows) needs a table to read, and this is a bare expression. "
            "Export the model with table= (--table)."
        )
    assert options.live_rows is not None
    with connected(options.connection, query.dialect) as engine:
        return _Sampler(engine, query, model, query.table, options.live_rows).sample()


class _Sampler:
    def __init__(self, engine: Engine, query: Query, model: Scorer, table: str, count: int) -> None:
        self._engine, self._query, self._model = engine, query, model
        self._table, self._count = table, count
        self._notes: list[str] = []
        # The table's raw values are selected beside the answers under these names.
        self._raw_names = [f"treeport_raw_{k}" for k in range(len(query.columns))]

    def sample(self) -> LiveSample:
        query, model = self._query, self._model
        columns = self._columns()
        check = ReadingCheck(self._engine, query, model, self._first_rows)
        try:
            result = self._engine.read(self._scoring_query())
        except Exception:  # Drivers share no base class for their errors.
            check.raise_if_unreadable(columns)
            raise
        if not result.rows:
            raise InputError(
                f"The table {self._table} is empty. Leave out live_rows= (--live-rows)."
            )
        view = query.view
        if view and (in_view := list(self._column_types(view))):
            result = self._through_view(view, in_view, result)
        elif view:
            self._notes.append(f"The view {view} is not deployed, so the export's query was run.")
            view = None
        answers, absent = answer_columns(query, model, result)
        raw = [[row[k] for row in result.rows] for k in range(len(columns))]
        rows, unparsed = check.model_rows(columns, raw, len(result.rows))
        misreadings = check.misreadings(columns, raw)
        notes = [*self._notes, *absent, *unparsed]
        found = answers_of(query, model, answers)
        return LiveSample(rows, found, self._table, view, misreadings, notes)

    def _columns(self) -> list[LiveColumn]:
        query = self._query
        if not (types := self._column_types(self._table)):
            raise InputError(
                f"The connection has no table {self._table}. Connect to the database that holds "
                "it, or export the model with its full name in table= (--table)."
            )
        names, type_of = list(types), {}
        for name in (*query.columns, *query.keep):
            if (position := position_of([name], names, query.dialect)) is None:
                option = "columns= (--column)" if name in query.columns else "keep= (--keep)"
                raise InputError(
                    f'The table {self._table} has no column "{name}". Its columns are: '
                    f"{', '.join(names[:50])}. Export again with the right name in {option}."
                )
            type_of[name] = types[names[position]]
        return [LiveColumn(name, index, type_of[name]) for name, index in query.columns.items()]

    def _limited(self, select: str, count: int) -> str:
        return self._query.dialect.first_rows.format(select=select, count=count)

    def _first_rows(self, expressions: Sequence[str]) -> str:
        select = f"SELECT {', '.join(expressions) or '1 AS treeport_one'} FROM {self._table}"
        return self._limited(select, self._count)

    def _raw_values(self) -> list[str]:
        pairs = zip(self._query.columns, self._raw_names, strict=True)
        return [f"{self._query.quoted(column)} AS {name}" for column, name in pairs]

    def _scoring_query(self) -> str:
        """The export's own text on the first rows, with their raw values before its columns."""
        query = self._query
        needed = map(self._query.quoted, [*query.columns, *query.unread_kept_columns])
        rows = self._first_rows([*self._raw_values(), *needed])
        return query.on_rows(f"({rows})", self._raw_names)

    def _column_types(self, table: str) -> dict[str, str]:
        """Empty if there is no such table or view."""
        try:
            return self._engine.column_types(table)
        except Exception as error:  # Drivers share no base class for their errors.
            if _NO_SUCH_TABLE.search(str(error)):
                return {}
            raise

    def _through_view(self, view: str, in_view: Sequence[str], own: ResultSet) -> ResultSet:
        """Like `own`, with the view's columns in the place of the query's."""
        for key in self._possible_keys(own, in_view):
            if joined := self._joined(view, key, len(own.rows)):
                return joined
        theirs = self._engine.read(self._limited(f"SELECT * FROM {view}", self._count))
        self._check_row_count(view, len(theirs.rows), len(own.rows))
        answers = [answer_columns(self._query, self._model, result)[0] for result in (own, theirs)]
        if sorted(map(repr, answers[0])) == sorted(map(repr, answers[1])):
            return own
        self._notes.append(_NO_KEY)
        width = len(self._raw_names)
        rows = [ours[:width] + other for ours, other in zip(own.rows, theirs.rows, strict=True)]
        return ResultSet([*self._raw_names, *theirs.names], rows)

    def _possible_keys(self, own: ResultSet, in_view: Sequence[str]) -> list[list[str]]:
        """Candidate unique keys among the kept columns: each alone, then all together."""
        dialect = self._query.dialect
        kept = [n for n in self._query.keep if position_of([n], in_view, dialect) is not None]
        keys = [[name] for name in kept] + [kept] * (len(kept) > 1)
        return [key for key in keys if self._is_unique(own, key)]

    def _is_unique(self, result: ResultSet, key: Sequence[str]) -> bool:
        positions = [position_of([name], result.names, self._query.dialect) for name in key]
        values = [[None if k is None else row[k] for k in positions] for row in result.rows]
        return len({repr(value) for value in values if None not in value}) == len(values)

    def _joined(self, view: str, key: Sequence[str], count: int) -> ResultSet | None:
        """None if the key repeats in the rest of the table."""
        quoted = list(map(self._query.quoted, key))
        keys = [f"{name} AS treeport_key_{k}" for k, name in enumerate(quoted)]
        tests = [f"treeport_key_{k} = treeport_view.{name}" for k, name in enumerate(quoted)]
        select = (
            f"SELECT {', '.join([*self._raw_names, 'treeport_view.*'])} "
            f"FROM ({self._first_rows([*self._raw_values(), *keys])}) treeport_sample "
            f"JOIN {view} treeport_view ON {' AND '.join(tests)}"
        )
        joined = self._engine.read(self._limited(select, count + 1))
        if not self._is_unique(joined, key):
            return None
        self._check_row_count(view, len(joined.rows), count)
        return joined

    def _check_row_count(self, view: str, found: int, expected: int) -> None:
        if found != expected:
            raise EngineError(
                f"The view {view} gives {found:,} rows for {expected:,} rows of {self._table}. If "
                "it was edited or reads another table, deploy it again with replace=True "
                "(--replace)."
            )
