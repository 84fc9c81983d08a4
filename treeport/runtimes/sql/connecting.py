"""Choose where the SQL runs: the user's connection or URL, or a local engine."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any

from treeport.errors import EngineError, InputError, TreeportError
from treeport.exporters.sql.dialects import DIALECTS, Dialect
from treeport.jvm import spark_session
from treeport.runtimes.sql import drivers, servers
from treeport.runtimes.sql.engines.base import AnyDriver, Engine
from treeport.runtimes.sql.engines.embedded import ClickHouse, DuckDb, Sqlite
from treeport.runtimes.sql.engines.remote import MySql, Postgres, Redshift, Spark, Trino
from treeport.runtimes.sql.engines.translated import Translated
from treeport.runtimes.sql.urls import FORMS, Address, parse_url

_ENGINES: dict[str, type[Engine]] = {
    "sqlite": Sqlite,
    "duckdb": DuckDb,
    "postgres": Postgres,
    "mysql": MySql,
    "clickhouse": ClickHouse,
    "spark": Spark,
    "trino": Trino,
}
_DIALECT_OF_PACKAGE = {
    "sqlite3": "sqlite",
    "duckdb": "duckdb",
    "_duckdb": "duckdb",
    "psycopg": "postgres",
    "psycopg2": "postgres",
    "pymysql": "mysql",
    "MySQLdb": "mysql",
    "chdb": "clickhouse",
    "pyspark": "spark",
    "trino": "trino",
}
_SERVERS: dict[str, Callable[[], AbstractContextManager[str]]] = {
    "postgres": servers.postgres_server,
    "mysql": servers.mysql_server,
    "trino": servers.trino_server,
}
_MAX_MESSAGE_LENGTH = 500
_ON_BASE_ENGINE = (
    "This did not run on {}, but on the engine that it is built on. For the real one, pass an open "
    "connection to treeport.verify."
)


@contextmanager
def connected(connection: Any, dialect: Dialect) -> Iterator[Engine]:
    """Whatever the driver raises inside the block becomes an EngineError."""
    address = parse_url(connection) if isinstance(connection, str) else None
    failure, advice = f"Cannot connect to {dialect.title}", "Check the URL and the server."
    try:
        with ExitStack() as stack:
            if connection is None:
                engine = _own_engine(stack, dialect)
                if dialect.based_on and not engine.notes:
                    engine.notes = (_ON_BASE_ENGINE.format(dialect.title),)
            elif address is None:
                engine = _engine_for(connection, dialect)
            else:
                engine = _engine_at(stack, address, dialect)
            failure = f"{dialect.title} could not run the SQL"
            advice = "Check the connection, and any setting that the export's header names."
            yield engine
        return
    except TreeportError:
        raise
    except Exception as error:  # Drivers share no base class for their errors.
        cause = str(error).strip() or type(error).__name__
    # Raised outside the handler, so that it is not chained to an error that may show the password.
    cause = (address.redact(cause) if address else cause)[:_MAX_MESSAGE_LENGTH]
    raise EngineError(f"{failure}: {cause}\n{advice}")


def _own_engine(stack: ExitStack, dialect: Dialect) -> Engine:
    name = dialect.based_on or dialect.name
    if name not in _ENGINES or (name == "trino" and servers.find_trino() is None):
        duckdb = stack.enter_context(closing(drivers.connect(Address("duckdb"))))
        return Translated(duckdb, dialect)
    if name in _SERVERS:
        address = parse_url(stack.enter_context(_SERVERS[name]()))
        return _engine_at(stack, address, dialect)
    if name == "clickhouse":
        return ClickHouse(stack.enter_context(drivers.clickhouse_session()), dialect)
    if name == "spark":
        return Spark(stack.enter_context(spark_session()), dialect)
    return _engine_at(stack, Address(name), dialect)


def _engine_at(stack: ExitStack, address: Address, dialect: Dialect) -> Engine:
    engine_class = _engine_class(address.dialect, dialect)
    connection = stack.enter_context(closing(drivers.connect(address)))
    return engine_class(connection, dialect)


def _engine_for(connection: Any, dialect: Dialect) -> Engine:
    for kind in type(connection).__mro__:
        if theirs := _DIALECT_OF_PACKAGE.get(kind.__module__.partition(".")[0]):
            return _engine_class(theirs, dialect)(connection, dialect)
    if not hasattr(connection, "cursor"):
        raise InputError(
            f"Cannot run SQL on a {type(connection).__name__}. Pass an open DB-API connection "
            f"(from SQLAlchemy: engine.raw_connection().driver_connection), a Spark or chdb "
            f"session, or a URL such as {FORMS}."
        )
    return AnyDriver(connection, dialect)


def _engine_class(theirs: str, dialect: Dialect) -> type[Engine]:
    """The engine for a connection whose driver belongs to the dialect `theirs`."""
    if (theirs, dialect.name) == ("postgres", "redshift"):
        return Redshift
    if theirs not in (dialect.name, dialect.based_on):
        raise InputError(
            f"The SQL is for {dialect.title}, but the connection is to {DIALECTS[theirs].title}. "
            f'Export the model again with dialect="{theirs}".'
        )
    return _ENGINES[theirs]
