"""A real pandas or numpy object for the sample's rows, with a symbolic value for each column.

To see where an operation moves columns, it is run again on tags: numbers that say which value
and which row each cell holds. An array keeps its tags, so its views share them as they do data.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treeport.arrays import Array
from treeport.importers.tracing.symbolic import tables
from treeport.importers.tracing.symbolic.casts import stored_as
from treeport.importers.tracing.symbolic.comparison import wrong_rows
from treeport.importers.tracing.symbolic.refusals import (
    MOVES_ROWS,
    OTHER_ROWS,
    CannotTraceError,
    Reason,
    Refusal,
    not_followed,
)
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import Number, Refused, Value, is_na, objects

_FIRST_TAG = 2.0**40
_ONE_COLUMN = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)


class Mask(NamedTuple):
    """The rows that a boolean mask selects. The others hold copies of a selected row."""

    test: Number
    refusal: Refusal
    """Raised if the code goes on without the other rows."""

    @property
    def rows(self) -> Array:
        return current().values_of(self.test.truth)


class Columns:
    def __init__(self, real: Any, values: Sequence[Value], row_axis: int = 0) -> None:
        self.real, self.row_axis = real, row_axis
        self.mask: Mask | None = None
        self.parent: tuple[Columns, Any] | None = None
        """The frame and label that a Series was taken from."""
        self.index_from: Columns | None = None
        """The columns that `set_index` was given. The real index still numbers the rows."""
        self._values = list(values)
        self._tags = self._new_tags() if self.is_array else None

    @property
    def is_frame(self) -> bool:
        return isinstance(self.real, pd.DataFrame)

    @property
    def is_pandas(self) -> bool:
        return isinstance(self.real, pd.DataFrame | pd.Series)

    @property
    def is_array(self) -> bool:
        return isinstance(self.real, np.ndarray) or self.is_sparse

    @property
    def is_sparse(self) -> bool:
        return hasattr(type(self.real), "tocsr")

    @property
    def labels(self) -> list[Any]:
        return self.real.columns.tolist() if self.is_frame else list(range(len(self.values)))

    @property
    def values(self) -> list[Value]:
        if self._tags is None:
            return self._values
        first_row = np.take(self._tags, 0, self.row_axis).ravel()
        numbers = (first_row - _FIRST_TAG) // current().row_count
        return [current().cells[number] for number in numbers.astype(int).tolist()]

    @property
    def value(self) -> Value:
        if len(values := self.values) != 1:
            raise CannotTraceError("it needs one column")
        return values[0]

    @property
    def cells(self) -> Array:
        """The values in the shape of one row, for broadcasting."""
        return objects(self.values).reshape(row_shape(self.real, self.row_axis))

    def _new_tags(self) -> Array:
        trace = current()
        numbers = len(trace.cells) + np.arange(len(self._values), dtype=np.float64)
        trace.cells += self._values
        along_rows = [1] * self.real.ndim
        along_rows[self.row_axis] = -1
        rows = np.arange(trace.row_count).reshape(along_rows)
        tags = numbers.reshape(row_shape(self.real, self.row_axis)) * trace.row_count + rows
        return np.asarray(tags + _FIRST_TAG)

    @property
    def tags(self) -> Any:
        """The tags, in the same kind of container as the real object."""
        if self._tags is not None:
            return self._tags
        if self.is_frame:
            return pd.DataFrame(self._new_tags(), self.real.index, self.real.columns)
        if self.is_pandas:
            return pd.Series(self._new_tags(), self.real.index, name=self.real.name)
        return self._new_tags()

    def become(self, other: "Columns") -> None:
        """Replace the contents with the result of an in-place operation."""
        if self._tags is not None:
            self.real[...] = other.real
            self._tags[...] = typed(self.real, other.values, self.row_axis).tags
            return
        self.real, self._values, self.mask = other.real, other.values, other.mask
        if self.parent is not None and _series_are_views():
            frame, label = self.parent
            frame.real[label] = self.real
            frame.values[frame.labels.index(label)] = self.value

    def column(self, position: int) -> "Columns":
        column = Columns(self.real.iloc[:, position], [self.values[position]])
        column.mask = self.mask
        return column

    def copy(self) -> "Columns":
        copied = Columns(self.real.copy(), self.values, self.row_axis)
        copied.mask = self.mask
        return copied


def _series_are_views() -> bool:
    """Before pandas 3, `df["a"].fillna(0, inplace=True)` changes the frame."""
    return int(pd.__version__.partition(".")[0]) < 3 and pd.options.mode.copy_on_write is not True


def row_shape(real: Any, row_axis: int = 0) -> tuple[int, ...]:
    return tuple(1 if axis == row_axis else size for axis, size in enumerate(real.shape))


def row_axis_of(real: Any) -> int | None:
    """The axis that runs over the sample's rows, or None if they are not all there in order."""
    count = current().row_count
    if isinstance(real, pd.DataFrame | pd.Series):
        return 0 if real.index.equals(pd.RangeIndex(count)) else None
    if isinstance(real, (np.ndarray, *_ONE_COLUMN)) or hasattr(type(real), "tocsr"):
        return real.shape.index(count) if count in real.shape else None
    return None


def real_columns(real: Any, row_axis: int = 0) -> list[Any]:
    if isinstance(real, pd.DataFrame):
        return [column for _, column in real.items()]
    if isinstance(real, _ONE_COLUMN):
        return [real]
    dense = real.toarray() if hasattr(real, "toarray") else np.asarray(real)
    return list(np.moveaxis(dense, row_axis, -1).reshape(-1, dense.shape[row_axis]))


def dtypes_of(real: Any, row_axis: int = 0) -> list[Any]:
    if isinstance(real, pd.DataFrame):
        return list(real.dtypes.to_numpy())
    return [real.dtype] * int(np.prod(row_shape(real, row_axis)))


def refused(subject: str, reason: Reason | Refusal) -> Refused:
    refusal = reason if isinstance(reason, Refusal) else current().refusal(subject, reason)
    return Refused(refusal, dtype=np.dtype(object))


def attempt(subject: str, make: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
    """Call `make`, or return a `Refused`, which is an error only if the model needs it."""
    try:
        return make(*arguments, **options)
    except CannotTraceError as error:
        return refused(subject, error.reason)


def typed(real: Any, values: Sequence[Value], row_axis: int = 0) -> Columns:
    """Pair `real` with the values, converted to its columns' types."""
    dtypes = dtypes_of(real, row_axis)
    if len(values) != len(dtypes):
        raise CannotTraceError("it gives other columns than treeport expects")
    pairs = zip(values, dtypes, strict=True)
    stored = [
        value if value.dtype is dtype else attempt("a change of type", stored_as, value, dtype)
        for value, dtype in pairs
    ]
    return Columns(real, stored, row_axis)


def checked(subject: str, columns: Columns, before: Sequence[Value] = ()) -> Columns:
    """Refuse any value that differs from its real column. Those in `before` are trusted."""
    trusted, values = set(before), list(columns.values)
    if all(value in trusted for value in values):
        return columns
    # Making a Series of every column would slow down each assignment to a wide frame.
    reals = [] if columns.is_frame else real_columns(columns.real, columns.row_axis)
    for position in range(len(values)):
        if values[position] not in trusted:
            real = columns.real.iloc[:, position] if columns.is_frame else reals[position]
            wrong = wrong_rows(values[position], real, current().on_sample)
            if (wrong if columns.mask is None else wrong & columns.mask.rows).any():
                reason = not_followed("its real result is not the one that treeport works out")
                values[position] = refused(subject, reason)
    if values == columns.values:
        return columns
    result = Columns(columns.real, values, columns.row_axis)
    result.mask = columns.mask
    return result


def constant_column(real: Any) -> Value:
    """The value of a column made without any input. It is refused unless it is constant."""
    entries = objects(real)
    first = entries[0]
    if all(
        entry is first or (is_na(entry) if is_na(first) else entry == first) for entry in entries
    ):
        return tables.constant(first, real.dtype)
    return refused("a column made from row numbers or random numbers", OTHER_ROWS)


def of_constants(real: Any) -> Columns | None:
    """Wrap an object such as `np.zeros(len(X))`. None if it lacks the sample's rows."""
    if (row_axis := row_axis_of(real)) is None or isinstance(real, pd.Index):
        return None
    return Columns(real, [constant_column(c) for c in real_columns(real, row_axis)], row_axis)


def moved(real: Any, tags: Any) -> Columns:
    """The result of an operation that only moves cells, read from where it put their tags."""
    trace = current()
    rows = np.arange(trace.row_count)
    if (row_axis := row_axis_of(tags)) is None:
        raise CannotTraceError(MOVES_ROWS if np.ndim(tags) else OTHER_ROWS)
    values = []
    for position, column in enumerate(real_columns(tags, row_axis)):
        try:
            starts = np.asarray(column, dtype=np.float64) - _FIRST_TAG - rows
        except (TypeError, ValueError):
            starts = np.full(len(rows), -_FIRST_TAG)
        if starts[0] >= 0 and (starts == starts[0]).all() and starts[0] % trace.row_count == 0:
            values.append(trace.cells[int(starts[0]) // trace.row_count])
        elif (starts >= -trace.row_count).any():
            values.append(refused("a move of cells", OTHER_ROWS))
        else:
            values.append(constant_column(real_columns(real, row_axis)[position]))
    result = typed(real, values, row_axis)
    is_view = isinstance(tags, np.ndarray) and result.is_array and result.values == values
    if is_view and tags.dtype == np.float64 and (tags >= _FIRST_TAG).all():
        result._tags = tags
    return result


def nested(item: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to the item, and then inside any lists, tuples and dicts."""
    changed = change(item)
    if type(changed) in (list, tuple):
        return type(changed)([nested(part, change) for part in changed])
    if type(changed) is dict:
        return {key: nested(part, change) for key, part in changed.items()}
    return changed


def leaves(item: Any) -> Iterator[Any]:
    if type(item) in (list, tuple, dict):
        for part in item.values() if isinstance(item, dict) else item:
            yield from leaves(part)
    else:
        yield item


ABSENT: Any = object()


def broadcast(operand: Any, real: Any, row_axis: int = 0, *, by_rows: bool = False) -> list[Any]:
    """Broadcast the operand to the columns of `real`, as pandas and numpy align it.

    With `by_rows`, one column is paired with each column of a frame. A label that is not in a
    mapping gives ABSENT.
    """
    shape = row_shape(real, row_axis)
    count = int(np.prod(shape))
    if isinstance(real, pd.DataFrame):
        if isinstance(operand, Columns) and operand.is_frame:
            if operand.real.columns.equals(real.columns):
                return operand.values
            operand = dict(zip(operand.labels, operand.values, strict=True))
        if isinstance(operand, Mapping | pd.Series):
            found = (operand.get(label, ABSENT) for label in real.columns)
            return [own.value if isinstance(own, Columns) else own for own in found]
    if isinstance(operand, Columns):
        if by_rows and operand.real.ndim == 1:
            return [operand.value] * count
        if operand.real.ndim - operand.row_axis != real.ndim - row_axis:
            raise CannotTraceError(OTHER_ROWS)
        return list(np.broadcast_to(operand.cells, shape).ravel())
    if isinstance(operand, list | tuple | np.ndarray | pd.Series | pd.Index):
        try:
            return list(np.broadcast_to(np.asarray(operand), shape).ravel())
        except ValueError:
            raise CannotTraceError(OTHER_ROWS) from None
    return [operand] * count


def each(
    result: Any,
    make: Callable[..., Value],
    *operands: Any,
    by_rows: bool = False,
    keeps_doubts: bool = True,
) -> list[Value]:
    """Call `make` for each result column, with its dtype and its part of each operand."""
    if (row_axis := row_axis_of(result.real)) is None:
        raise CannotTraceError(OTHER_ROWS)

    def one(dtype: Any, *own: Any) -> Value:
        sources = [part for part in own if keeps_doubts or isinstance(part, Refused)]
        return tables.derived(sources, lambda: make(dtype, *own))

    parts = [broadcast(operand, result.real, row_axis, by_rows=by_rows) for operand in operands]
    columns = zip(dtypes_of(result.real, row_axis), *parts, strict=True)
    return [attempt(result.name, one, *column) for column in columns]
