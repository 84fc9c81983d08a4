"""Run an SQL export on a database, with probe rows in place of its table."""

from treeport.runtimes.sql.runtime import open_runtime, read

__all__ = ["open_runtime", "read"]
