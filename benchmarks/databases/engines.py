"""Each engine on one thread, with the rows in a table named scored_rows."""

import json
import sqlite3
from contextlib import closing, contextmanager

from treeport.jvm import spark_session
from treeport.runtimes.sql import drivers, servers
from treeport.runtimes.sql.urls import parse_url


def _definition(frame, kind):
    return f"CREATE TABLE scored_rows ({', '.join(f'{name} {kind}' for name in frame)})"


def _runner(connection):
    def run(query):
        with closing(connection.cursor()) as cursor:
            cursor.execute(query)
            return cursor.fetchone() if cursor.description else None

    return run


@contextmanager
def sqlite(frame, parquet):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(_definition(frame, "REAL"))
        marks = ", ".join("?" * frame.shape[1])
        connection.executemany(f"INSERT INTO scored_rows VALUES ({marks})", frame.values.tolist())
        yield _runner(connection)


@contextmanager
def duckdb(frame, parquet):
    import duckdb

    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"CREATE TABLE scored_rows AS FROM '{parquet}'")
        yield _runner(connection)


@contextmanager
def postgres(frame, parquet):
    with servers.postgres_server() as url, drivers.connect(parse_url(url)) as connection:
        connection.execute(_definition(frame, "float8"))
        with connection.cursor().copy("COPY scored_rows FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["float8"] * frame.shape[1])
            for row in frame.values.tolist():
                copy.write_row(row)
        connection.execute("VACUUM ANALYZE scored_rows")
        # Every contender gets the setting that treeport's header names.
        connection.execute("SET jit = off; SET max_parallel_workers_per_gather = 0")
        yield _runner(connection)


@contextmanager
def mysql(frame, parquet):
    with servers.mysql_server() as url, drivers.connect(parse_url(url)) as connection:
        run = _runner(connection)
        run(_definition(frame, "DOUBLE"))
        for start in range(0, len(frame), 10_000):
            rows = json.dumps(frame.values[start : start + 10_000].tolist())[1:-1]
            run("INSERT INTO scored_rows VALUES " + rows.replace("[", "(").replace("]", ")"))
        yield run


@contextmanager
def clickhouse(frame, parquet):
    with drivers.clickhouse_session() as session:
        session.query("SET max_threads = 1")
        types = ", ".join(f"{name} Float64" for name in frame)
        session.query(
            "CREATE OR REPLACE TABLE scored_rows ENGINE = Memory"
            f" AS SELECT * FROM file('{parquet}', Parquet, '{types}')"
        )
        yield lambda query: json.loads(session.query(query, "JSONCompactEachRow").bytes() or "[]")


@contextmanager
def spark(frame, parquet):
    # The JVM's own defaults, as on a cluster.
    with spark_session(java_options="") as session:
        session.read.parquet(str(parquet)).createOrReplaceTempView("scored_rows")
        yield lambda query: session.sql(query).first()


ENGINES = {
    engine.__name__: engine for engine in (sqlite, duckdb, postgres, mysql, clickhouse, spark)
}
