"""A stand-in for the engines that cannot run here: sqlglot's translation, on DuckDB."""

from collections.abc import Sequence
from typing import Any

from treeport import extras
from treeport.exporters.sql.dialects import Dialect
from treeport.runtimes.sql.engines.base import Columns, QueryBuilder, ResultSet
from treeport.runtimes.sql.engines.embedded import DuckDb

_SQLGLOT_NAMES = {"sqlserver": "tsql"}
_PROBES = "treeport_probes"


class Translated(DuckDb):
    def __init__(self, connection: Any, dialect: Dialect) -> None:
        super().__init__(connection, dialect)
        self._sqlglot = extras.require("sqlglot", f"Checking SQL for {dialect.title} without it")
        self.notes = (
            f"This did not run on {dialect.title}: sqlglot translated the SQL for DuckDB. "
            "For the real engine, pass an open DB-API connection to treeport.verify.",
        )

    def name(self) -> str:
        return f"{super().name()}, as translated by sqlglot {self._sqlglot.__version__}"

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        translation = self._translate(build_query(_PROBES))
        return super().select(lambda rows: translation.replace(_PROBES, rows), columns, is_text)

    def _translate(self, query: str) -> str:
        sqlglot, name = self._sqlglot, self.dialect.name
        parsed = sqlglot.parse_one(query, read=_SQLGLOT_NAMES.get(name, name))
        # DuckDB has none of these collations, and already compares exactly.
        for collation in list(parsed.find_all(sqlglot.exp.Collate)):
            collation.replace(collation.this)
        text: str = parsed.sql(
            "duckdb", comments=False, copy=False, unsupported_level=sqlglot.ErrorLevel.IGNORE
        )
        return text
