"""Arrays, lists of rows and any library's data frames, as a `Table`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.tables.table import Column, Table


def as_table(source: Any) -> Table:
    if isinstance(source, Table):
        return source
    if hasattr(source, "toarray"):
        return _from_array(source.toarray())
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if isinstance(source, list | tuple):
        return _from_rows(source)
    return _FrameTable(source)


def as_column(source: Any, name: str) -> Column:
    """One column from a series, an array or a list. A series keeps its own name."""
    if isinstance(source, Column):
        return source
    if not isinstance(source, np.ndarray | list | tuple):
        import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

        series = nw.from_native(source, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_series(series, str(series.name or name))
        source = np.asarray(source)
    if isinstance(source, np.ndarray):
        if source.ndim != 1:
            raise InputError(f"{name} must be one column, but its shape is {source.shape}.")
        if source.dtype.kind in "biuf":
            return Column(name, source)
    return Column(name, _typed_array(source))


def _typed_array(values: Iterable[Any]) -> Array:
    """Python values as a numeric or boolean array if they all fit one, else as an object array."""
    items = [plain(value) for value in values]
    kinds = set(map(type, items))
    if kinds in ({bool}, {int}):
        return np.array(items)
    if float in kinds and kinds <= {int, float, type(None)}:
        # An integer too large for float64 stays an object, and `Column.numbers` reports its row.
        with suppress(OverflowError):
            return np.array(items, dtype=np.float64)
    return np.fromiter(items, dtype=object, count=len(items))


def plain(value: Any) -> Any:
    """A cell as a built-in Python value, with None for any library's missing value."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]")  # With nanosecond units, `item()` would return an integer.
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if value != value else value
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def _from_array(array: Array) -> Table:
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(
            f"The data must have rows and columns, but its shape is {array.shape}. "
            "Reshape your data: for one row, pass [row]."
        )
    if np.ma.isMaskedArray(array):
        array = np.where(np.ma.getmaskarray(array), None, array)  # type: ignore[call-overload]
    columns = [as_column(values, f"x{k}") for k, values in enumerate(np.asarray(array).T)]
    return Table(columns, has_names=False)


def _from_mapping(mapping: Mapping[Any, Any]) -> Table:
    if any(isinstance(v, str) or not isinstance(v, Iterable) for v in mapping.values()):
        raise InputError("A mapping must hold a list for each column. For one row, pass [row].")
    columns = [Column(str(k), as_column(v, str(k)).values) for k, v in mapping.items()]
    if len({len(column.values) for column in columns}) > 1:
        raise InputError("The columns differ in length. Give each a value for every row.")
    return Table(columns)


def _with_its_names(row: Any) -> Any:
    """A pandas series or a database's row as a mapping, unless its names are only positions."""
    if isinstance(row, Mapping) or not hasattr(row, "keys") or getattr(row, "ndim", 1) != 1:
        return row
    names = list(row.keys())
    return list(row) if names == list(range(len(names))) else dict(zip(names, row, strict=True))


def _from_rows(rows: Sequence[Any]) -> Table:
    rows = [row if type(row) in (list, tuple, dict) else _with_its_names(row) for row in rows]
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_mapping({name: [row.get(name) for row in rows] for name in names})
    for number, row in enumerate(rows, start=1):
        if isinstance(row, str | bytes | Mapping) or not hasattr(row, "__len__"):
            raise InputError("The data must be a list of rows. For one row, pass [row].")
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} has {len(row)} values, but row 1 has {len(rows[0])}. "
                "Write None for a missing value."
            )
    columns = [as_column(values, f"x{k}") for k, values in enumerate(zip(*rows, strict=True))]
    return Table(columns, has_names=False)


class _FrameTable(Table):
    """Converts a column only when it is asked for, so that extra columns cost nothing."""

    def __init__(self, source: Any) -> None:
        import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

        try:
            frame = nw.from_native(source, pass_through=True)
        except nw.exceptions.DuplicateError as error:
            raise InputError(f"Give each column its own name. {error}") from error
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, nw.DataFrame):
            raise InputError(
                f"Cannot read rows from a {type(source).__name__}. "
                "Pass a data frame, a 2-D array or a list of rows."
            )
        self._frame, self.frame = frame, frame.to_native()
        self._labels = frame.columns
        self.names = [str(label) for label in self._labels]
        self.row_count = len(frame)
        self.has_names = True

    def column_at(self, position: int) -> Column:
        return _from_series(self._frame.get_column(self._labels[position]), self.names[position])

    def typed_column(self, name: str) -> Any:
        return self._frame.get_column(self._labels[self.positions([name])[0]]).to_native()


def _from_series(series: Any, name: str) -> Column:
    import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

    dtype, native = series.dtype, series.to_native()
    if dtype == nw.Categorical and hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
        # pandas cannot list the categories of an Arrow dictionary, but Arrow can.
        series = nw.from_native(native.array.__arrow_array__(), series_only=True)
    # Polars shares one list of categories among all its Categorical columns.
    if dtype == nw.Enum or (dtype == nw.Categorical and not series.implementation.is_polars()):
        is_enum = dtype == nw.Enum
        declared = dtype.categories if is_enum else series.cat.get_categories().to_list()
        categories = tuple(map(plain, declared))
        return Column(
            name, _typed_array(series.to_list()), categories, nw.is_ordered_categorical(series)
        )
    if dtype.is_float() or (
        (dtype.is_integer() or dtype == nw.Boolean) and not series.null_count()
    ):
        values = series.to_numpy()
        if values.dtype.kind in "biuf":
            return Column(name, values)
    return Column(name, _typed_array(series.to_list()))
