"""A stand-in for the engines that cannot run here: sqlglot's translation, on DuckDB."""

from collections.abc import Sequence
from typing import Any

from treeport import extras
from treeport.exporters.sql.dialects import Dialect
from treeport.runtimes.sql.engines.base import Aim, Columns, Found
from treeport.runtimes.sql.engines.embedded import DuckDb

_SQLGLOT_NAMES = {"sqlserver": "tsql"}
_PROBES = "treeport_probes"
_CONSTANTS = {"BINARY_DOUBLE_NAN": "NaN", "BINARY_DOUBLE_INFINITY": "Infinity", "INFINITY": "inf"}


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

    def select(self, aim: Aim, columns: Columns, is_text: Sequence[bool]) -> Found:
        translation = self._translate(aim(_PROBES))
        return super().select(lambda rows: translation.replace(_PROBES, rows), columns, is_text)

    def _translate(self, query: str) -> str:
        sqlglot, name = self._sqlglot, self.dialect.name
        parsed = sqlglot.parse_one(query, read=_SQLGLOT_NAMES.get(name, name))
        for node in reversed(list(parsed.walk())):
            if (replacement := self._for_duckdb(node)) is not None:
                node.replace(replacement)
        text: str = parsed.sql(
            "duckdb", comments=False, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE
        )
        return text

    def _for_duckdb(self, node: Any) -> Any:
        """What sqlglot does not translate. None for any other node."""
        exp = self._sqlglot.exp
        if isinstance(node, exp.Collate):
            return node.this  # DuckDB already compares exactly.
        if isinstance(node, exp.Column | exp.Anonymous) and node.name.upper() in _CONSTANTS:
            return exp.cast(exp.Literal.string(_CONSTANTS[node.name.upper()]), "DOUBLE")
        return None
