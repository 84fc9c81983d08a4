"""The seven real engines, with tables made and queried as a user would: through the driver."""

import json
import os
import secrets
import tempfile
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import unavailable
from treeport.errors import EngineError
from treeport.jvm import spark_session
from treeport.runtimes.sql import drivers, servers
from treeport.runtimes.sql.urls import parse_url

QUICK_ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "clickhouse")
SPARK = pytest.param("spark", marks=pytest.mark.xdist_group("spark"))
TRINO = pytest.param("trino", marks=pytest.mark.xdist_group("trino"))
# Trino takes seconds to plan a query, so each test that needs it names it.
ENGINES = (*QUICK_ENGINES, SPARK)
DOCUMENTED = ("sqlserver", "bigquery", "snowflake", "oracle", "redshift")

_COLUMN_TYPES = {
    "float": {"sqlite": "REAL", "postgres": "real", "mysql": "FLOAT"},
    "double": dict.fromkeys(QUICK_ENGINES, "DOUBLE PRECISION"),
    "int64": dict.fromkeys(QUICK_ENGINES, "BIGINT"),
    "bool": dict.fromkeys(QUICK_ENGINES, "BOOLEAN"),
    "string": dict.fromkeys(QUICK_ENGINES, "TEXT"),
    "decimal128(38, 18)": dict.fromkeys(QUICK_ENGINES, "DECIMAL(38, 18)"),
    "date32[day]": dict.fromkeys(QUICK_ENGINES, "DATE"),
    "timestamp[us]": {"sqlite": "TIMESTAMP", "postgres": "timestamp", "mysql": "DATETIME(6)"},
}
_TRINO_TYPES = {
    "float": "REAL",
    "double": "DOUBLE",
    "int64": "BIGINT",
    "bool": "BOOLEAN",
    "string": "VARCHAR",
    "decimal128(38, 18)": "DECIMAL(38, 18)",
    "date32[day]": "DATE",
    "timestamp[us]": "TIMESTAMP(6)",
}


def _trino_text(value):
    if isinstance(value, float):
        return json.dumps(value)
    return None if value is None else str(value)


class Database:
    def __init__(self, dialect, connection, folder, url=None):
        self.dialect, self.connection, self.url, self._folder = dialect, connection, url, folder

    def run(self, statement):
        if self.dialect == "spark":
            return [tuple(row) for row in self.connection.sql(statement).collect()]
        if self.dialect == "clickhouse":
            lines = self.connection.query(statement, "JSONCompactEachRow").bytes().splitlines()
            return [tuple(json.loads(line)) for line in lines]
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def by_id(self, statement):
        """The rows in the order of their first column, without it."""
        return [row[1:] for row in sorted(self.run(statement), key=lambda row: row[0])]

    def lasting(self, table):
        """A table that a view can read. On Spark, `create` makes a temporary one."""
        if self.dialect != "spark":
            return table
        self.run(f"CREATE TABLE {table}_t USING parquet AS SELECT * FROM {table}")
        return f"{table}_t"

    def create(self, columns, name=None):
        """Make a table of these lists or Arrow arrays, after an `id`. Returns its name."""
        name = name or f"t_{secrets.token_hex(4)}"
        count = len(next(iter(columns.values())))
        table = pa.table({"id": range(count), **columns})
        if self.dialect in ("sqlite", "postgres", "mysql"):
            self._insert(name, table)
            return name
        if self.dialect == "trino":
            self._create_from_json(name, table)
            return name
        path = self._folder / f"{name}.parquet"
        pq.write_table(table, path)
        if self.dialect == "spark":
            self.connection.read.parquet(str(path)).createTempView(name)
        elif self.dialect == "duckdb":
            self.run(f"CREATE TABLE {name} AS FROM '{path}'")
        else:
            self.run(f"CREATE TABLE {name} ENGINE = Memory AS SELECT * FROM file('{path}')")
        return name

    def _insert(self, name, table):
        quote = "`" if self.dialect == "mysql" else '"'
        definitions = ", ".join(
            f"{quote}{field.name.replace(quote, quote * 2)}{quote} "
            + _COLUMN_TYPES[str(field.type)][self.dialect]
            for field in table.schema
        )
        self.run(f"CREATE TABLE {name} ({definitions})")
        rows = [[self._storable(value) for value in row.values()] for row in table.to_pylist()]
        marks = ", ".join(["?" if self.dialect == "sqlite" else "%s"] * table.num_columns)
        with closing(self.connection.cursor()) as cursor:
            cursor.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
        self.connection.commit()
        if self.dialect == "postgres":
            # With statistics, the planner makes the choices that it makes on a user's table.
            self.run(f"ANALYZE {name}")

    def _create_from_json(self, name, table):
        """Trino would take minutes to plan as many VALUES."""
        rows = [[_trino_text(value) for value in row.values()] for row in table.to_pylist()]
        text = json.dumps(rows).replace("'", "''")
        quoted = [field.name.replace('"', '""') for field in table.schema]
        columns = ", ".join(
            f'CAST(cells[{k + 1}] AS {_TRINO_TYPES[str(field.type)]}) AS "{quoted[k]}"'
            for k, field in enumerate(table.schema)
        )
        array = f"CAST(json_parse('{text}') AS ARRAY(ARRAY(VARCHAR)))"
        self.run(f"CREATE TABLE {name} AS SELECT {columns} FROM UNNEST({array}) AS t (cells)")

    def _storable(self, value):
        if self.dialect == "sqlite" and type(value).__name__ == "Decimal":
            return float(value)
        if self.dialect == "sqlite" and isinstance(value, date):
            return str(value)
        return None if self.dialect == "mysql" and value != value else value


_OPEN = {}


def open_database(request, dialect):
    """One per process, stopped when the tests end."""
    if dialect not in _OPEN:
        stack = ExitStack()
        request.config.add_cleanup(stack.close)
        try:
            _OPEN[dialect] = start_database(stack, dialect)
        except EngineError as error:
            unavailable(str(error))
    return _OPEN[dialect]


def start_database(stack, dialect):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if dialect == "spark":
        return Database(dialect, stack.enter_context(spark_session()), folder)
    if dialect == "clickhouse":
        return Database(dialect, stack.enter_context(drivers.clickhouse_session()), folder)
    if dialect == "postgres":
        url = stack.enter_context(servers.postgres_server())
    elif dialect == "trino":
        url = stack.enter_context(servers.trino_server())
    elif dialect == "mysql":
        # Set this to the path of MySQL's own mysqld, to test on that instead of MariaDB.
        program = os.environ.get("TREEPORT_TEST_MYSQLD")
        url = stack.enter_context(servers.mysql_server(program and Path(program)))
    else:
        url = f"{dialect}://"
    connection = stack.enter_context(closing(drivers.connect(parse_url(url))))
    return Database(dialect, connection, folder, url)


@pytest.fixture(params=ENGINES)
def database(request):
    """Each engine in turn, unless the test parametrises it indirectly."""
    return open_database(request, request.param)


def on(*engines):
    return pytest.mark.parametrize("database", engines, indirect=True)
