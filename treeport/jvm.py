"""Start a local Spark, to run a SQL export or to ask a Spark model for its answers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from treeport import extras
from treeport.errors import EngineError

# In a JVM that lives for a few queries, the optimising compiler costs more than it saves.
SHORT_LIVED_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"


@contextmanager
def spark_session(java_options: str = SHORT_LIVED_JVM) -> Iterator[Any]:
    """This process's session if it has one, else a local one."""
    pyspark = extras.require("pyspark", "Running Spark")
    sessions = extras.require("pyspark.sql", "Running Spark").SparkSession
    if pyspark.SparkContext._active_spark_context is not None:
        yield sessions.builder.getOrCreate()
        return
    has_jvm = pyspark.SparkContext._gateway is not None
    with tempfile.TemporaryDirectory(prefix="treeport-") as folder:
        settings = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.driver.extraJavaOptions": java_options,
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.sql.warehouse.dir": folder,
            "spark.local.dir": folder,
        }
        try:
            session = sessions.builder.master("local[1]").config(map=settings).getOrCreate()
        except Exception as error:  # A failure to start the JVM can surface as any exception type.
            raise EngineError(
                f"Cannot start Spark: {error}. It needs Java 17 or later on the PATH."
            ) from error
        try:
            yield session
        finally:
            session.stop()
            if not has_jvm:
                _stop_jvm(pyspark.SparkContext)


def _stop_jvm(context: Any) -> None:
    """pyspark has no call for this, and would leave the JVM running until Python exits."""
    gateway, context._gateway, context._jvm = context._gateway, None, None
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait()
