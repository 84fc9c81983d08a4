"""What every engine offers, and the engine for any DB-API driver."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, TypeAlias

from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect

Columns: TypeAlias = Sequence[Sequence[Any]]
"""Each holds floats or strings, and None for NULL."""
Aim: TypeAlias = Callable[[str], str]
"""Gives the whole query for a FROM item whose columns are c0, c1 and so on."""
Found: TypeAlias = list[tuple[Any, ...]]


class Engine(ABC):
    most_cells = 400_000
    """How many values one query carries."""
    notes: tuple[str, ...] = ()

    def __init__(self, connection: Any, dialect: Dialect) -> None:
        self.connection, self.dialect = connection, dialect

    @abstractmethod
    def name(self) -> str:
        """With the version."""

    @abstractmethod
    def select(self, aim: Aim, columns: Columns, is_text: Sequence[bool]) -> Found:
        """Run the query on these rows."""

    def fetch(self, *statement: Any) -> Found:
        """Run a statement, with its parameters if it has any, through a DB-API cursor."""
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(*statement)
            rows = cursor.fetchall() if cursor.description else []
        return [tuple(row.values() if isinstance(row, Mapping) else row) for row in rows]


class AnyDriver(Engine):
    """Sends the rows as a UNION of literals, which every engine reads, though slowly."""

    most_cells = 2000
    _MOST_ROWS = 200

    def name(self) -> str:
        return f"{self.dialect.title}, through {type(self.connection).__module__.split('.')[0]}"

    def select(self, aim: Aim, columns: Columns, is_text: Sequence[bool]) -> Found:
        suffix = " FROM DUAL" if self.dialect.name == "oracle" else ""
        selects = [
            "SELECT "
            + ", ".join(f"{self._literal(v, is_text[k])} AS c{k}" for k, v in enumerate(row))
            + suffix
            for row in zip(*columns, strict=True)
        ]
        found = []
        for start in range(0, len(selects), self._MOST_ROWS):
            union = " UNION ALL ".join(selects[start : start + self._MOST_ROWS])
            found += self.fetch(aim(f"({union}) probes"))
        return found

    def _literal(self, value: Any, is_text: bool) -> str:
        dialect = self.dialect
        if value is None:
            typed = spelling.string(dialect, "a") if is_text else spelling.double(dialect, 1.0)
            return f"NULLIF({typed}, {typed})"
        if is_text:
            return spelling.string(dialect, value)
        if math.isnan(value):
            return f"({dialect.infinity} - {dialect.infinity})"
        if math.isinf(value):
            return f"{'-' * (value < 0)}{dialect.infinity}"
        return spelling.double(dialect, value)
