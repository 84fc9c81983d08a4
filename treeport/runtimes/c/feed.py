"""A caller's table as the row-major matrix that compiled code reads, a slice at a time."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.exporters.c.names import unseen_code
from treeport.ir import UNSEEN, Feature, Rows, Scorer
from treeport.ir.rows import read_column
from treeport.runtimes.c.factorize import factorize
from treeport.runtimes.c.interface import fits_integers
from treeport.tables.frames import as_column
from treeport.tables.table import Column, Table

_GATHERED_TYPES = {np.dtype(np.float64): "d", np.dtype(np.float32): "f", np.dtype(np.int64): "q"}
_STRUCT = np.dtype("uintp, uintp, int64, int64")


class _Source(NamedTuple):
    """A feature's numbers; or with `positions`, its distinct numbers and which one each row has."""

    numbers: Array
    positions: Array | None = None

    def as_struct(self) -> tuple[int, int, int, int]:
        """A `treeport_column`, of `templates/c/columns.c.j2`."""
        numbers, positions = self
        address = 0 if positions is None else positions.ctypes.data
        return numbers.ctypes.data, address, numbers.strides[0], ord(_GATHERED_TYPES[numbers.dtype])


class Feed:
    """Supplies a table's rows. An array already in the right form is never copied."""

    def __init__(self, source: Any, model: Scorer, input_type: str, library: ctypes.CDLL) -> None:
        features = model.features
        self._features, self._input_type, self._library = features, input_type, library
        self._matrix: Array | None = None
        if _is_number_matrix(source, len(features)) and not any(f.is_named for f in features):
            self._matrix, self.row_count = source, len(source)
            return
        if (frame := _frame(source)) is None:
            rows = model.read(source)
            self._sources = list(map(self._from_column, features, rows.columns))
            self.row_count = len(rows)
        else:
            labels = frame.columns
            chosen = [frame.get_column(labels[k]) for k in column_positions(model, labels)]
            self._sources = list(map(self._from_series, features, chosen))
            self.row_count = len(frame)
        self._structs = np.array([source.as_struct() for source in self._sources], _STRUCT)

    def _from_column(self, feature: Feature, column: Array) -> _Source:
        """From a column of `Rows`."""
        if not feature.is_named:
            return _numbers(column)
        if feature.is_text:
            return _Source(self._codes(feature, column))
        distinct, positions = np.unique(column, return_inverse=True)
        return _Source(self._codes(feature, distinct)[positions])

    def _from_series(self, feature: Feature, series: Any) -> _Source:
        if not feature.is_named:
            dtype = getattr(series.to_native(), "dtype", None)
            if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
                return _numbers(np.asarray(series.to_native().array))
            if feature.is_date and (seconds := _seconds(series)) is not None:
                return _Source(seconds)
            column = as_column(series, feature.name)
            is_ready = column.values.dtype.kind in "biuf"
            return _numbers(column.values if is_ready else read_column(feature, column))
        distinct, positions = factorize(series, feature.name, self._library)
        try:
            values = read_column(feature, distinct)
        except InputError:
            # This fails too, with an error that names the right row.
            as_column(series, feature.name).numbers()
            raise
        codes = np.append(self._codes(feature, values), np.nan)
        is_narrow = positions.dtype == np.uint16
        return _Source(codes, positions) if is_narrow else _Source(codes[positions])

    def _codes(self, feature: Feature, values: Array) -> Array:
        codes = feature.encode(values)
        codes[codes == UNSEEN] = unseen_code(self._input_type)
        return codes

    def rows(self, span: slice) -> Array:
        numbers = self._gathered(span) if self._matrix is None else self._matrix[span]
        if numbers.dtype == self._input_type and numbers.flags.c_contiguous:
            return numbers if numbers.flags.aligned else numbers.copy()
        if not self._input_type.startswith("float"):
            self._check_integers(numbers, span.start)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(numbers, dtype=self._input_type)

    def doubles(self, span: slice) -> Floats:
        """`rows` as the IR has them, where every unseen category has one code."""
        numbers = self.rows(span).astype(np.float64, copy=False)
        if (unseen := unseen_code(self._input_type)) != UNSEEN:
            numbers[(numbers == unseen) & [f.is_named for f in self._features]] = UNSEEN
        return numbers

    def _gathered(self, span: slice) -> Array:
        if not hasattr(self._library, "treeport_gather"):  # Older pickles lack it.
            return np.stack([source.numbers[span] for source in self._sources]).T
        count, width = len(range(self.row_count)[span]), len(self._sources)
        numbers = np.empty((count, width))
        self._library.treeport_gather(
            self._structs.ctypes, *map(ctypes.c_int64, (width, span.start, count)), numbers.ctypes
        )
        return numbers

    def _check_integers(self, numbers: Array, first_row: int) -> None:
        if not (fits := fits_integers(numbers.astype(np.float64), self._input_type)).all():
            row, column = np.argwhere(~fits)[0]
            raise InputError(
                f'Row {first_row + row + 1} holds {numbers[row, column]} for "'
                f'{self._features[column].name}", which is no {self._input_type}. '
                'For fractions and missing values, compile with input_type="float64".'
            )


def _numbers(values: Array) -> _Source:
    return _Source(values if values.dtype in _GATHERED_TYPES else values.astype(np.float64))


def _seconds(series: Any) -> Floats | None:
    """As `seconds_of`, but with no Python object for each row. None if numpy cannot do the same."""
    if not series.dtype.is_temporal() or (times := series.to_numpy()).dtype.kind != "M":
        return None
    microseconds = (times.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "us")
    return None if (np.abs(microseconds) >= 2**53).any() else microseconds / 1e6


def _is_number_matrix(source: Any, width: int) -> bool:
    return (
        type(source) is np.ndarray and source.dtype.kind in "biuf" and source.shape[1:] == (width,)
    )


def column_positions(model: Scorer, labels: Sequence[Any]) -> list[int]:
    """Where each of the model's features is, among the columns that have these labels."""
    positions = Table([Column(str(label), np.array([k])) for k, label in enumerate(labels)])
    chosen = positions.select(model.feature_names, by_position_too=not model.has_feature_names)
    return [int(column.values[0]) for column in chosen]


def _frame(source: Any) -> Any:
    """None unless the source is a frame in memory, with columns."""
    if isinstance(source, Rows | Table | np.ndarray | Mapping | list | tuple):
        return None
    import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

    try:
        frame = nw.from_native(source, pass_through=True)
    except nw.exceptions.DuplicateError:  # `Scorer.read` will report it.
        return None
    return frame if isinstance(frame, nw.DataFrame) and frame.columns else None
