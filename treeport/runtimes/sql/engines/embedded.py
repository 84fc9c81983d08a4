"""The engines that run inside this process: SQLite, DuckDB and ClickHouse (chdb)."""

import json
import sqlite3
import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any

from treeport.runtimes.sql.engines.base import Aim, Columns, Engine, Found


class Sqlite(Engine):
    # The default limit on parameters.
    most_cells = 32_766

    def name(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def select(self, aim: Aim, columns: Columns, is_text: Sequence[bool]) -> Found:
        names = ", ".join(f"column{k + 1} AS c{k}" for k in range(len(columns)))
        rows = ", ".join([f"({', '.join('?' * len(columns))})"] * len(columns[0]))
        values = list(chain.from_iterable(zip(*columns, strict=True)))
        return self.fetch(aim(f"(SELECT {names} FROM (VALUES {rows}))"), values)


class DuckDb(Engine):
    """A cursor here is a connection of its own, outside the user's transaction."""

    def name(self) -> str:
        return f"DuckDB {self.fetch('SELECT version()')[0][0].removeprefix('v')}"

    def select(self, aim: Aim, columns: Columns, is_text: Sequence[bool]) -> Found:
        # One string per column, since the driver converts a list's items slowly.
        lists = [
            """from_json(?, '["VARCHAR"]')""" if text else "CAST(? AS DOUBLE[])" for text in is_text
        ]
        values = [
            json.dumps(column) if text else json.dumps(column).replace("null", "NULL")
            for column, text in zip(columns, is_text, strict=True)
        ]
        unnested = ", ".join(f"unnest({items}) AS c{k}" for k, items in enumerate(lists))
        return self.fetch(aim(f"(SELECT {unnested}) probes"), values)


class ClickHouse(Engine):
    """Takes a chdb session or connection."""

    def name(self) -> str:
        return f"ClickHouse {self._query('SELECT version()')[0][0]}"

    def select(self, aim: Aim, columns: Columns, is_text: Sequence[bool]) -> Found:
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
        query = aim(f"(SELECT {', '.join(read)} FROM {table})")
        return self._query(query, rows=lines.encode().hex())

    def _query(self, query: str, **parameters: str) -> Found:
        query += "\nSETTINGS output_format_json_quote_denormals = 1"
        query += ", output_format_json_quote_64bit_integers = 0"
        text = self.connection.query(query, "JSONCompact", params=parameters).bytes()
        document = json.loads(text)
        is_double = ["Float" in column["type"] for column in document["meta"]]
        return [tuple(map(_decoded, row, is_double)) for row in document["data"]]


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def _decoded(value: Any, is_double: bool) -> Any:
    return float(value) if is_double and value is not None else value
