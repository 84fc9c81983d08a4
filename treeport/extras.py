"""Import optional packages late, and name the extra that installs each."""

import importlib
from typing import Any

from treeport.errors import EngineError

_EXTRA_OF_PACKAGE = {
    "catboost": "catboost",
    "chdb": "clickhouse",
    "duckdb": "duckdb",
    "joblib": "sklearn",
    "lightgbm": "lightgbm",
    "onnxruntime": "onnx",
    "openpyxl": "tables",
    "pandas": "sklearn",
    "psycopg": "postgres",
    "pyarrow": "tables",
    "clevercsv": "tables",
    "pymysql": "mysql",
    "pyspark": "spark",
    "skl2onnx": "skl2onnx",
    "sklearn": "sklearn",
    "skops": "skops",
    "sqlglot": "sqlglot",
    "trino": "trino",
    "xgboost": "xgboost",
    "yaml": "mlflow",
}


def require(module: str, purpose: str, *, extra: str | None = None) -> Any:
    """Import `module`. `purpose` starts the error's sentence: "Reading a Parquet file"."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EngineError(
            f"{purpose} needs {package}, which cannot be imported ({error}). "
            f'Install it with: pip install "treeport[{extra or _EXTRA_OF_PACKAGE[package]}]"'
        ) from error
