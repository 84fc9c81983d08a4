"""One `Dialect` record per engine."""

from treeport.errors import InputError
from treeport.exporters.sql.dialects import documented, tested
from treeport.exporters.sql.dialects.record import Dialect

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        tested.SQLITE,
        tested.DUCKDB,
        tested.POSTGRES,
        tested.MYSQL,
        tested.CLICKHOUSE,
        tested.SPARK,
        tested.TRINO,
        documented.SQLSERVER,
        documented.BIGQUERY,
        documented.SNOWFLAKE,
        documented.ORACLE,
        documented.REDSHIFT,
        documented.ATHENA,
        documented.DATABRICKS,
    )
}

__all__ = ["DIALECTS", "Dialect", "dialect_named"]


def dialect_named(name: object) -> Dialect:
    if not isinstance(name, str) or name not in DIALECTS:
        raise InputError(f"There is no SQL dialect {name!r}. Choose from: {', '.join(DIALECTS)}.")
    return DIALECTS[name]
