"""The engines that run inside this process: SQLite, DuckDB and ClickHouse (chdb)."""

import json
import re
import sqlite3
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from treeport.runtimes.sql.engines.base import Columns, Engine, QueryBuilder, ResultSet, result_of
from treeport.runtimes.sql.query import name_parts


class Sqlite(Engine):
    # The default limit on parameters.
    max_cells = 32_766

    def name(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def column_types(self, table: str) -> dict[str, str]:
        *schema, name = name_parts(table, self.dialect)
        rows = self.read(f"PRAGMA {'.'.join([*schema, 'table_xinfo'])}({name})").rows
        return {row[1]: row[2] for row in rows}

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        names = ", ".join(f"column{k + 1} AS c{k}" for k in range(len(columns)))
        rows = ", ".join([f"({', '.join('?' * len(columns))})"] * len(columns[0]))
        values = list(chain.from_iterable(zip(*columns, strict=True)))
        return self.execute(build_query(f"(SELECT {names} FROM (VALUES {rows})) probes"), values)


class DuckDb(Engine):
    """A cursor here is a connection of its own, outside the user's transaction."""

    def read(self, statement: str) -> ResultSet:
        # Only the user's own connection sees their temporary tables and their current schema.
        return result_of(self.connection, statement)

    def name(self) -> str:
        return f"DuckDB {self.execute('SELECT version()').rows[0][0].removeprefix('v')}"

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        # One string per column, since the driver converts a list's items slowly.
        lists = [
            """from_json(?, '["VARCHAR"]')""" if text else "CAST(? AS DOUBLE[])" for text in is_text
        ]
        values = [
            json.dumps(column) if text else json.dumps(column).replace("null", "NULL")
            for column, text in zip(columns, is_text, strict=True)
        ]
        unnested = ", ".join(f"unnest({items}) AS c{k}" for k, items in enumerate(lists))
        return self.execute(build_query(f"(SELECT {unnested}) probes"), values)


class ClickHouse(Engine):
    """Takes a chdb session or connection."""

    def name(self) -> str:
        return f"ClickHouse {self.value('SELECT version()')}"

    def read(self, statement: str) -> ResultSet:
        return self._query(statement)

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        # Doubles travel as their bits, since the engine's quick parser can be one step off.
        sent = [
            column if text else [None if value is None else _bits(value) for value in column]
            for column, text in zip(columns, is_text, strict=True)
        ]
        lines = "\n".join(map(json.dumps, zip(*sent, strict=True)))
        types = [f"c{k} Nullable({'String' if t else 'UInt64'})" for k, t in enumerate(is_text)]
        read = [
            f"c{k}" if text else f"reinterpretAsFloat64(c{k}) AS c{k}"
            for k, text in enumerate(is_text)
        ]
        table = f"format(JSONCompactEachRow, '{', '.join(types)}', unhex({{rows:String}}))"
        query = build_query(f"(SELECT {', '.join(read)} FROM {table}) probes")
        return self._query(query, rows=lines.encode().hex())

    def _query(self, query: str, **parameters: str) -> ResultSet:
        query += "\nSETTINGS output_format_json_quote_denormals = 1"
        query += ", output_format_json_quote_64bit_integers = 0"
        text = self.connection.query(query, "JSONCompact", params=parameters).bytes()
        document = json.loads(text)
        types = [column["type"] for column in document["meta"]]
        rows = [tuple(map(_decoded, row, types)) for row in document["data"]]
        return ResultSet([column["name"] for column in document["meta"]], rows)


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def _decoded(value: Any, type_name: str) -> Any:
    """As a native driver gives it, which widens a Float32 where JSON prints it."""
    if value is None or not re.fullmatch(r"(\w+\()*Float\d+\)*", type_name):
        return value
    return float(np.float32(value) if "Float32" in type_name else value)
