"""A caller's table as the row-major matrix that compiled code reads, a slice at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.exporters.c.names import unseen_code
from treeport.ir import UNSEEN, Feature, Rows, Scorer
from treeport.ir.rows import read_rows
from treeport.runtimes.c.interface import fits_integers
from treeport.tables.frames import as_column
from treeport.tables.table import Column, Table


class Feed:
    """An array that is already in the right form is never copied."""

    def __init__(self, source: Any, model: Scorer, input_type: str) -> None:
        features = model.features
        self._features, self._input_type = features, input_type
        self._matrix: Array | None = None
        if _is_number_matrix(source, len(features)) and not any(f.is_named for f in features):
            self._matrix, self.row_count = source, len(source)
            return
        pairs = zip(features, _select(source, model), strict=True)
        self._columns = [self._numbers(feature, column) for feature, column in pairs]
        self.row_count = len(self._columns[0])

    def _numbers(self, feature: Feature, column: Any) -> Array:
        if not feature.is_named:
            read = as_column(column, feature.name)
            return read.values if read.values.dtype.kind in "biuf" else read.numbers()
        distinct, positions = _factorized(column, feature.name)
        is_read = isinstance(column, Column)
        codes = feature.encode(distinct.values if is_read else _read(feature, distinct, column))
        codes[codes == UNSEEN] = unseen_code(self._input_type)
        found: Floats = np.append(codes, np.nan)[positions]
        return found

    def rows(self, span: slice) -> Array:
        if self._matrix is None:
            # Stacked first, since one transposing copy is quicker than one for each column.
            numbers = np.stack([column[span] for column in self._columns]).T
        else:
            numbers = self._matrix[span]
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

    def _check_integers(self, numbers: Array, first_row: int) -> None:
        if not (fits := fits_integers(numbers.astype(np.float64), self._input_type)).all():
            row, column = np.argwhere(~fits)[0]
            raise InputError(
                f'Row {first_row + row + 1} holds {numbers[row, column]} for "'
                f'{self._features[column].name}", which is no {self._input_type}. '
                'For fractions and missing values, compile with input_type="float64".'
            )


def _is_number_matrix(source: Any, width: int) -> bool:
    return (
        type(source) is np.ndarray and source.dtype.kind in "biuf" and source.shape[1:] == (width,)
    )


def _select(source: Any, model: Scorer) -> Sequence[Any]:
    """From a frame, a series per feature, which its library groups fast. Else a read `Column`."""
    names = model.feature_names
    if (frame := _frame(source)) is None:
        return list(map(Column, names, model.read(source).columns))
    labels = frame.columns
    positions = Table([Column(str(label), np.array([k])) for k, label in enumerate(labels)])
    chosen = positions.select(names, by_position_too=not model.has_feature_names)
    return [frame.get_column(labels[int(column.values[0])]) for column in chosen]


def _frame(source: Any) -> Any:
    """None unless the source is a frame in memory, with columns."""
    if isinstance(source, Rows | Table | np.ndarray | Mapping | list | tuple):
        return None
    import narwhals.stable.v2 as nw  # Late: slow to import.

    try:
        frame = nw.from_native(source, pass_through=True)
    except nw.exceptions.DuplicateError:  # `Scorer.read` explains it.
        return None
    return frame if isinstance(frame, nw.DataFrame) and frame.columns else None


def _read(feature: Feature, distinct: Column, series: Any) -> Array:
    """A series' distinct values, with the warnings and errors that the whole would get."""
    try:
        return read_rows(Table([distinct]), [feature]).columns[0]
    except InputError:
        as_column(series, feature.name).numbers()  # Fails too, and names the right row.
        raise


def _factorized(column: Any, name: str) -> tuple[Column, Array | slice]:
    """The values to look up, and each row's position among them: -1 if it is missing."""
    if isinstance(column, Column):
        if column.values.dtype.kind == "O":
            return column, slice(-1)
        distinct, positions = np.unique(column.values, return_inverse=True)
        return Column(name, distinct), positions
    if column.implementation.is_pandas_like():
        try:
            positions, distinct = column.to_native().factorize()
        except TypeError as error:
            raise InputError(f'Column "{name}" must hold single values: {error}.') from error
        return as_column(list(distinct), name), positions
    if column.dtype.is_numeric() or not (values := column.drop_nulls().unique().to_list()):
        return _factorized(as_column(column, name), name)
    found = column.replace_strict(values, list(range(len(values))), default=-1)
    return as_column(values, name), found.to_numpy()
