"""What every engine offers, and the engine for any DB-API driver."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeAlias

from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect

Columns: TypeAlias = Sequence[Sequence[Any]]
"""Each holds floats or strings, and None for NULL."""
QueryBuilder: TypeAlias = Callable[[str], str]
"""Builds the whole query from a FROM item named `probes`, with the columns c0, c1 and so on."""


class ResultSet(NamedTuple):
    names: list[str]
    rows: list[tuple[Any, ...]]

    @staticmethod
    def joined(batches: Sequence["ResultSet"]) -> "ResultSet":
        return ResultSet(batches[0].names, [row for batch in batches for row in batch.rows])


class Engine(ABC):
    max_cells = 400_000
    """How many values one query carries."""
    notes: tuple[str, ...] = ()

    def __init__(self, connection: Any, dialect: Dialect) -> None:
        self.connection, self.dialect = connection, dialect

    @abstractmethod
    def name(self) -> str:
        """The engine's name and version."""

    @abstractmethod
    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        """Run the query on these rows."""

    def read(self, statement: str) -> ResultSet:
        """Run a statement that only reads, and leave the session as it was."""
        return self.execute(statement)

    def column_types(self, table: str) -> dict[str, str]:
        """The type of each column of a table or a view, whose name is spelled for the engine."""
        return {row[0]: row[1] for row in self.read(f"DESCRIBE {table}").rows}

    def value(self, statement: str) -> Any:
        return self.read(statement).rows[0][0]

    def execute(self, *statement: Any) -> ResultSet:
        """Run a statement, with its parameters if it has any, through a DB-API cursor."""
        with closing(self.connection.cursor()) as cursor:
            return result_of(cursor, *statement)


def result_of(cursor: Any, *statement: Any) -> ResultSet:
    cursor.execute(*statement)
    if not cursor.description:
        return ResultSet([], [])
    names, rows = [entry[0] for entry in cursor.description], cursor.fetchall()
    return ResultSet(names, [tuple(r.values() if isinstance(r, Mapping) else r) for r in rows])


class AnyDriver(Engine):
    """Sends the rows as a UNION of literals, which every engine reads, though slowly."""

    max_cells = 2000
    _MAX_ROWS = 200

    def name(self) -> str:
        return f"{self.dialect.title}, through {type(self.connection).__module__.split('.')[0]}"

    def column_types(self, table: str) -> dict[str, str]:
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(f"SELECT * FROM {table} WHERE 1 = 0")
            # DB-API leaves the representation of types to each driver.
            types = {entry[0]: str(entry[1]) for entry in cursor.description}
            cursor.fetchall()
        return types

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        suffix = " FROM DUAL" if self.dialect.name == "oracle" else ""
        selects = [
            "SELECT "
            + ", ".join(f"{self._literal(v, is_text[k])} AS c{k}" for k, v in enumerate(row))
            + suffix
            for row in zip(*columns, strict=True)
        ]
        batches = []
        for start in range(0, len(selects), self._MAX_ROWS):
            union = " UNION ALL ".join(selects[start : start + self._MAX_ROWS])
            batches.append(self.read(build_query(f"({union}) probes")))
        return ResultSet.joined(batches)

    def _literal(self, value: Any, is_text: bool) -> str:
        dialect = self.dialect
        if value is None:
            typed = spelling.string(dialect, "a") if is_text else spelling.double(dialect, 1.0)
            return f"NULLIF({typed}, {typed})"
        if is_text:
            return spelling.string(dialect, value)
        if math.isnan(value):
            return f"({dialect.infinity} - {dialect.infinity})"
        return spelling.number(dialect, value)
