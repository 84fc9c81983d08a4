"""Write batches of columns as CSV, TSV or Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.extras import require

_STARTS_A_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?")


def as_text_cell(text: str) -> str:
    """Add a leading apostrophe to any text that a spreadsheet would run as a formula."""
    return f"'{text}" if _STARTS_A_FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def is_parquet(suffix: str) -> bool:
    return suffix.lower() in (".parquet", ".pq")


def write_batches(stream: BinaryIO, batches: Iterable[Mapping[str, Array]], suffix: str) -> None:
    """For Parquet, a column may also be pyarrow's, and then keeps its type."""
    match suffix.lower():
        case other if is_parquet(other):
            _write_parquet(stream, batches)
        case ".xlsx" | ".xls" | ".ods" | ".json" | ".gz" | ".zip" | ".feather" | ".arrow":
            raise InputError(f"Cannot write {suffix}. End the name in .csv, .tsv or .parquet.")
        case other:
            _write_delimited(stream, batches, "\t" if other == ".tsv" else ",")


def _write_delimited(
    stream: BinaryIO, batches: Iterable[Mapping[str, Array]], separator: str
) -> None:
    for number, batch in enumerate(batches):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, lineterminator="\n")
        if number == 0:
            writer.writerow(map(as_text_cell, batch))
        writer.writerows(zip(*map(_cells, batch.values()), strict=True))
        stream.write(text.getvalue().encode())
    stream.flush()


def _cells(column: Array) -> list[Any]:
    values: list[Any] = column.tolist()
    if column.dtype.kind == "f":
        return [value if value == value else None for value in values]
    return [as_text_cell(value) if isinstance(value, str) else value for value in values]


def _write_parquet(stream: BinaryIO, batches: Iterable[Mapping[str, Array]]) -> None:
    arrow, parquet = (require(m, "Writing a Parquet file") for m in ("pyarrow", "pyarrow.parquet"))
    with ExitStack() as stack:
        writer = None
        for batch in batches:
            table = arrow.table(
                {
                    name: arrow.array(column, arrow.string()) if _holds_objects(column) else column
                    for name, column in batch.items()
                }
            )
            writer = writer or stack.enter_context(parquet.ParquetWriter(stream, table.schema))
            writer.write_table(table)


def _holds_objects(column: object) -> bool:
    return isinstance(column, np.ndarray) and column.dtype == object
