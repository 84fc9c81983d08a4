"""Read a CSV, TSV, xlsx or Parquet file as a `Table`."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.extras import require
from treeport.files import PathLike
from treeport.tables.body import warn_about
from treeport.tables.cells import Cells, ColumnParser
from treeport.tables.frames import as_table
from treeport.tables.layout import Layout, find_layout
from treeport.tables.options import TableKeywords, TableOptions
from treeport.tables.sources import open_delimited, open_workbook, reading
from treeport.tables.table import Column, Table, loosely

_BATCH_CELLS = 500_000
_CHUNK_CELLS = 20_000
_MIN_ROWS_SUMMED = 8


def read_table(path: PathLike, **keywords: Unpack[TableKeywords]) -> Table:
    """The whole file. The format goes by the name's ending; `TableOptions` has the keywords."""
    [table] = _read(Path(path), TableOptions(**keywords), batch_cells=None)
    return table


def read_batches(
    path: PathLike, *, batch_cells: int = _BATCH_CELLS, **keywords: Unpack[TableKeywords]
) -> Iterator[Table]:
    """The file as one or more tables of about `batch_cells` cells, so that memory is bounded.

    A column that the keywords do not mention may have a different type in each.
    """
    return _read(Path(path), TableOptions(**keywords), batch_cells)


def _warn_of_unlabelled_total(path: Path, table: Table) -> None:
    if summed := next(filter(_ends_in_its_sum, table.columns()), None):
        warn_about(
            path,
            f'The last value of "{summed.name}" is the sum of those above it, and is read as '
            "data. If that row holds totals, delete it.",
        )


def _ends_in_its_sum(column: Column) -> bool:
    if column.values.dtype.kind not in "iuf" or len(column.values) < _MIN_ROWS_SUMMED:
        return False
    above, last = column.values[:-1], float(column.values[-1])
    if not (np.isfinite(last) and last) or (np.abs(above) >= abs(last)).any():
        return False
    with np.errstate(over="ignore"):
        # The cells and their total may each have been rounded for display.
        return math.isclose(np.nansum(above, dtype=np.float64), last, rel_tol=1e-4)


def _read(path: Path, options: TableOptions, batch_cells: int | None) -> Iterator[Table]:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"Cannot read {suffix} files. Save {path} as .xlsx or as CSV.")
    try:
        if suffix in (".parquet", ".pq"):
            yield from _read_parquet(path, batch_cells)
            return
        opener = open_workbook if suffix in (".xlsx", ".xlsm") else open_delimited
        with opener(path, options) as source:
            layout = find_layout(source, path, options)
            parser = ColumnParser(path, source.separator, options)
            for table in _typed_batches(layout, parser, options, batch_cells):
                if batch_cells is None:
                    _warn_of_unlabelled_total(path, table)
                yield table
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


class _Batch(Table):
    """A batch from a text file or workbook. It keeps the raw cells, so that they can be copied."""

    def __init__(self, typed: list[Column], cells: list[Cells], *, has_names: bool) -> None:
        super().__init__(typed, has_names=has_names)
        self._cells = cells

    def text_column(self, name: str) -> Array:
        cells = self._cells[self.positions([name])[0]].unpack()
        return np.array([cell.strip() or None for cell in cells], dtype=object)


def _typed_batches(
    layout: Layout, parser: ColumnParser, options: TableOptions, batch_cells: int | None
) -> Iterator[Table]:
    width = len(layout.names)
    roles = _roles(layout.names, options)
    chunk_rows = max(1, min(_CHUNK_CELLS, batch_cells or _CHUNK_CELLS) // width)
    chunk = list(islice(layout.rows, chunk_rows))
    while True:
        columns = [Cells(name, role) for name, role in zip(layout.names, roles, strict=True)]
        lines: list[int] = []
        while chunk and (batch_cells is None or len(lines) * width < batch_cells):
            numbers, rows = zip(*chunk, strict=True)
            lines += numbers
            for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
                column.add(cells)
            chunk = list(islice(layout.rows, chunk_rows))
        values = parser.read(columns, lines)
        typed = list(map(Column, layout.names, values))
        if batch_cells is None:
            yield Table(typed, has_names=layout.has_names)
        else:
            yield _Batch(typed, columns, has_names=layout.has_names)
        if not chunk:
            return


def _roles(names: Sequence[str], options: TableOptions) -> list[str | None]:
    """The caller's name for each column, matched as `Table.select` will match it."""
    wanted = {*options.expected_columns, *options.number_columns, *options.text_columns}
    loose = {loosely(name): name for name in sorted(wanted.difference(names))}
    roles = [name if name in wanted else loose.get(loosely(name)) for name in names]
    if len(names) == len(options.expected_columns) and not any(roles):
        return list(options.expected_columns)
    return roles


def _read_parquet(path: Path, batch_cells: int | None) -> Iterator[Table]:
    parquet = require("pyarrow.parquet", "Reading a Parquet file")
    with path.open("rb") as stream, reading(path, "Parquet"):
        file = parquet.ParquetFile(stream)
        # pandas saves an unnamed index as a column.
        names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
        if batch_cells is None or not file.metadata.num_rows:
            yield _from_arrow(file.read(names))
            return
        for batch in file.iter_batches(max(1, batch_cells // len(names)), columns=names):
            yield _from_arrow(batch)


def _from_arrow(rows: Any) -> Table:
    return as_table(require("pyarrow", "Reading a Parquet file").table(rows))
