"""The engines that run in another process: PostgreSQL, MySQL or MariaDB, Spark and Trino."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, groupby

from treeport.exporters.sql import spelling
from treeport.runtimes.sql.engines.base import AnyDriver, Columns, Engine, QueryBuilder, ResultSet

_POSTGRES_IDLE = 0
# Users name their own enums and domains, so those give "enum" and the domain's base type.
_POSTGRES_COLUMNS = """\
SELECT attname::text, CASE typtype WHEN 'e' THEN 'enum'
  WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = to_regclass({}) AND attnum > 0 ORDER BY attnum"""


class Postgres(Engine):
    def name(self) -> str:
        return f"PostgreSQL {self.value('SHOW server_version').split()[0]}"

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        # Not sent as a parameter: the driver would then read each % in the export as a placeholder.
        spelled = [
            column if text else [None if value is None else repr(value) for value in column]
            for column, text in zip(columns, is_text, strict=True)
        ]
        rows = json.dumps(list(zip(*spelled, strict=True))).replace("$", "\\u0024")
        read = ", ".join(
            f"(cells ->> {k})::{'text' if text else 'float8'} AS c{k}"
            for k, text in enumerate(is_text)
        )
        source = f"(SELECT {read} FROM jsonb_array_elements($${rows}$$) AS cells OFFSET 0) probes"
        return self.read(build_query(source))

    def column_types(self, table: str) -> dict[str, str]:
        relation = spelling.string(self.dialect, table)
        return dict(self.read(_POSTGRES_COLUMNS.format(relation)).rows)

    def read(self, statement: str) -> ResultSet:
        with self._rolled_back():
            self.execute("SET LOCAL transaction_read_only = on")
            self.execute("SET LOCAL jit = off")
            # Below 1, the server would round the doubles that it sends.
            self.execute("SET LOCAL extra_float_digits = 3")
            return self.execute(statement)

    @contextmanager
    def _rolled_back(self) -> Iterator[None]:
        """Leave the session and any open transaction as they were, after an error too."""
        if self.connection.info.transaction_status != _POSTGRES_IDLE:
            self.execute("SAVEPOINT treeport")
            undo = ["ROLLBACK TO SAVEPOINT treeport", "RELEASE SAVEPOINT treeport"]
        elif self.connection.autocommit:
            self.execute("BEGIN")
            undo = ["ROLLBACK"]
        else:
            undo = []  # The driver opens a transaction, and has to be the one to end it.
        try:
            yield
        finally:
            # If the connection is lost, the first error is the one that says why.
            with suppress(self.connection.OperationalError, self.connection.InterfaceError):
                for statement in undo:
                    self.execute(statement)
                if not undo:
                    self.connection.rollback()


class Redshift(AnyDriver):
    """It speaks PostgreSQL's protocol, but lacks the JSON functions that carry rows there."""

    def name(self) -> str:
        version = self.value("SELECT version()")
        return "Redshift" if "Redshift" in version else " ".join(version.split()[:2])


class MySql(Engine):
    # About 4 MB, of the 16 MB that MariaDB takes in one query.
    max_cells = 100_000

    def name(self) -> str:
        version = self.value("SELECT VERSION()")
        return f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.partition('-')[0]}"

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        # Hexadecimal text and quoted numbers depend on neither sql_mode nor the JSON parser's
        # precision.
        rows = [
            {
                f"c{k}": value.encode().hex() if is_text[k] else repr(value)
                for k, value in enumerate(row)
                if value is not None
            }
            for row in zip(*columns, strict=True)
        ]
        types = ", ".join(
            f"c{k} {'TEXT' if text else 'DOUBLE'} PATH '$.c{k}'" for k, text in enumerate(is_text)
        )
        read = ", ".join(
            f"CONVERT(UNHEX(c{k}) USING utf8mb4) AS c{k}" if text else f"c{k}"
            for k, text in enumerate(is_text)
        )
        table = f"JSON_TABLE('{json.dumps(rows)}', '$[*]' COLUMNS ({types})) AS cells"
        return self.execute(
            build_query(f"(SELECT {read} FROM {table} {self.dialect.fence}) probes")
        )


class Spark(Engine):
    def name(self) -> str:
        return f"Spark {self.connection.version}"

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        names = [f"c{k}" for k in range(len(columns))]
        rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        types = ", ".join(
            f"{name}: {'STRING' if text else 'DOUBLE'}"
            for name, text in zip(names, is_text, strict=True)
        )
        text = f"CAST(X'{json.dumps(rows).encode().hex()}' AS STRING)"
        source = f"(SELECT inline(from_json({text}, 'ARRAY<STRUCT<{types}>>'))) probes"
        return self.read(build_query(source))

    def read(self, statement: str) -> ResultSet:
        frame = self.connection.sql(statement)
        return ResultSet(frame.columns, [tuple(row) for row in frame.collect()])

    def column_types(self, table: str) -> dict[str, str]:
        return dict(self.connection.sql(f"SELECT * FROM {table}").dtypes)


class Trino(Engine):
    # A query's text may be 1,000,000 characters by default, and the export needs most of them.
    _MAX_CHARACTERS = 990_000
    _MIN_CHARACTERS = 50_000
    # A query that is longer than the default by itself shows that the limit was raised.
    _RAISED_CHARACTERS = 1_000_000

    def name(self) -> str:
        return f"Trino {self.value('SELECT version()')}"

    def select(
        self, build_query: QueryBuilder, columns: Columns, is_text: Sequence[bool]
    ) -> ResultSet:
        spelled = [
            column if text else [None if value is None else json.dumps(value) for value in column]
            for column, text in zip(columns, is_text, strict=True)
        ]
        read = ", ".join(
            f"CAST(cells[{k + 1}] AS {'VARCHAR' if text else 'DOUBLE'}) AS c{k}"
            for k, text in enumerate(is_text)
        )

        def query(rows: Sequence[str]) -> str:
            text = f"[{','.join(rows)}]".replace("'", "''")
            array = f"CAST(json_parse('{text}') AS ARRAY(ARRAY(VARCHAR)))"
            return build_query(f"(SELECT {read} FROM UNNEST({array}) AS sent (cells)) probes")

        room = self._MAX_CHARACTERS - len(query([]))
        room = self._RAISED_CHARACTERS if room < 0 else max(room, self._MIN_CHARACTERS)
        rows = [json.dumps(row, separators=(",", ":")) for row in zip(*spelled, strict=True)]
        ends = accumulate(len(row) + row.count("'") + 1 for row in rows)
        batches = groupby(zip(ends, rows, strict=True), key=lambda pair: pair[0] // room)
        return ResultSet.joined([self.read(query([row for _, row in rows])) for _, rows in batches])
