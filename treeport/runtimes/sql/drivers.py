"""Open database connections from a parsed URL."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from treeport import extras
from treeport.errors import InputError
from treeport.runtimes.sql.urls import Address

_CONNECT_SECONDS = 15
_MYSQL_OPTIONS = ("unix_socket", "charset", "ssl_ca", "ssl_cert", "ssl_key")
_CLICKHOUSE_LIMITS = ("max_query_size", "max_ast_elements", "max_expanded_ast_elements")


def connect(address: Address) -> Any:
    """A DB-API connection. A file is opened for reading only, and is never created."""
    if address.dialect == "postgres":
        return _postgres(address)
    if address.dialect == "mysql":
        return _mysql(address)
    if address.dialect == "trino":
        return _trino(address)
    in_memory = address.database in ("", ":memory:")
    if not in_memory and not Path(address.database).is_file():
        raise InputError(f"The database {address.database} does not exist. Check the path.")
    if address.dialect == "duckdb":
        duckdb = extras.require("duckdb", "Running SQL on DuckDB")
        return duckdb.connect(address.database or ":memory:", read_only=not in_memory)
    if in_memory:
        return sqlite3.connect(":memory:")
    return sqlite3.connect(f"{Path(address.database).resolve().as_uri()}?mode=ro", uri=True)


def _postgres(address: Address) -> Any:
    psycopg = extras.require("psycopg", "Running SQL on PostgreSQL")
    named = {
        "host": address.host,
        "port": address.port,
        "user": address.user,
        "password": address.password,
        "dbname": address.database,
        "connect_timeout": _CONNECT_SECONDS,
    }
    given = {key: value for key, value in named.items() if value} | address.options
    return psycopg.connect(psycopg.conninfo.make_conninfo(**given), autocommit=True)


def _mysql(address: Address) -> Any:
    pymysql = extras.require("pymysql", "Running SQL on MySQL or MariaDB")
    if not set(address.options) <= set(_MYSQL_OPTIONS):
        raise InputError(
            f"A MySQL URL takes only these options: {', '.join(_MYSQL_OPTIONS)}. "
            "For others, pass an open connection to treeport.verify."
        )
    return pymysql.connect(
        host=address.host or None,
        port=address.port or 0,
        user=address.user or None,
        password=address.password.encode(),
        database=address.database or None,
        connect_timeout=_CONNECT_SECONDS,
        autocommit=True,
        **address.options,
    )


def _trino(address: Address) -> Any:
    trino = extras.require("trino", "Running SQL on Trino")
    if not set(address.options) <= {"http_scheme"}:
        raise InputError(
            "A Trino URL takes only the option http_scheme. "
            "For others, pass an open connection to treeport.verify."
        )
    catalog, _, schema = address.database.partition("/")
    options: dict[str, Any] = dict(address.options)
    if address.password:
        login = trino.auth.BasicAuthentication(address.user, address.password)
        options = {"http_scheme": "https", "auth": login} | options
    return trino.dbapi.connect(
        host=address.host,
        port=address.port or (443 if options.get("http_scheme") == "https" else 8080),
        user=address.user or "treeport",
        catalog=catalog or None,
        schema=schema or None,
        **options,
    )


@contextmanager
def clickhouse_session() -> Iterator[Any]:
    chdb = extras.require("chdb.session", "Running SQL on ClickHouse")
    with closing(chdb.Session()) as session:
        session.query("SET " + ", ".join(f"{limit} = {2**30}" for limit in _CLICKHOUSE_LIMITS))
        yield session
