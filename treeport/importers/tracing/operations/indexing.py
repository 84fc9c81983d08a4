"""Reading and writing columns, and the rows that a mask picks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import all_refused, handles, refused_like, unmasked
from treeport.importers.tracing.cells.loops import Loop
from treeport.importers.tracing.cells.scalars import Row
from treeport.importers.tracing.columns import (
    ABSENT,
    Columns,
    Mask,
    attempt,
    broadcast,
    checked,
    dtypes_of,
    leaves,
    moved,
    refused,
    typed,
)
from treeport.importers.tracing.operations.lookups import with_dummies
from treeport.importers.tracing.proxies import real_of
from treeport.importers.tracing.standins import (
    LoopValue,
    PickedRows,
    RowCount,
    StandIn,
    Statistic,
    unwrap,
    wrap,
)
from treeport.importers.tracing.symbolic import tables
from treeport.importers.tracing.symbolic.casts import chosen
from treeport.importers.tracing.symbolic.refusals import (
    MOVES_ROWS,
    OTHER_ROWS,
    ROW_BY_NUMBER,
    CannotTraceError,
)
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import BOOL, Number, Refused, Value

_ALL = slice(None)


def _is_all(key: Any) -> bool:
    if isinstance(key, pd.RangeIndex):
        return len(key) == current().row_count
    return key is Ellipsis or (isinstance(key, slice) and key == _ALL)


def _split(own: Columns, accessor: str | None, key: Any) -> tuple[Any, Any]:
    """Split a pandas key into a row key and a column key."""
    if callable(key):
        key = unwrap(key(StandIn(own)))
    if accessor is not None:
        return key if isinstance(key, tuple) and own.is_frame else (key, _ALL)
    is_of_rows = isinstance(key, Columns | PickedRows | slice) or not own.is_frame
    return (key, _ALL) if is_of_rows else (_ALL, key)


def _test_of(rows: Any) -> Value | None:
    """The key's condition on each row, if the key is a mask."""
    if isinstance(rows, PickedRows):
        return rows._test
    if not (isinstance(rows, Columns) and rows.real.ndim == 1):
        return None
    value = rows.value
    if not isinstance(value, Refused) and rows.real.dtype.kind not in "bO":
        return None
    return tables.derived([value], lambda: number(tables.as_number(value).truth, BOOL))


def _picked(own: Columns, test: Value) -> Columns:
    trace = current()
    if isinstance(test, Refused):
        return all_refused(own, test.refusal)
    assert isinstance(test, Number)
    if own.mask is not None:
        both = number(own.mask.test.truth & test.truth, BOOL)
        test = tables.as_number(tables.derived([own.mask.test, test], lambda: both))
    mask = Mask(test, trace.refusal("a filter", MOVES_ROWS))
    rows = np.arange(trace.row_count)
    if mask.rows.any():  # Code that is meant for the picked rows may fail on the others.
        rows = np.where(mask.rows, rows, mask.rows.argmax())
    real = own.real.take(rows, axis=own.row_axis)
    result = Columns(
        real.set_axis(own.real.index) if own.is_pandas else real, own.values, own.row_axis
    )
    result.mask = mask
    return result


def _positions(own: Columns, accessor: str | None, key: Any) -> Any:
    """The position of the key's column, or an array of positions."""
    if accessor in ("iloc", "iat"):
        return np.arange(len(own.labels))[key]
    if accessor is None and isinstance(key, str) and own.real.columns.is_unique:
        return own.real.columns.get_loc(key)
    found = pd.Series(range(len(own.labels)), own.real.columns).loc[key]
    return found.to_numpy() if isinstance(found, pd.Series) else found


def _usable(key: Any) -> Any:
    """Unwrap a column key. One such as `df.isna().any()` is allowed here, and checked later."""
    if isinstance(key, Statistic):
        return key._real_if_checkable()
    return list(key) if isinstance(key, Iterator) else key


def _cell_in_loop(own: Columns, accessor: str | None, key: Any) -> tuple[Loop, Columns, Any] | None:
    """The loop, container and column, if the key names a running loop's current row."""
    row, label = key if isinstance(key, tuple) and len(key) == 2 else (key, _ALL)
    if (own.is_frame and accessor is None) or own.row_axis or not (loop := Loop.at(row)):
        return None
    if own.real.ndim == 1:
        return (loop, *own.parent) if own.parent else (loop, own, 0)
    if label is not _ALL and not np.isscalar(label):
        return None
    is_position = label is not _ALL and accessor not in ("loc", "at")
    return loop, own, own.labels[label] if is_position else label


@handles("__getitem__", direct=True)
def _get(own: Columns, accessor: str | None, key: Any) -> Any:
    if cell := _cell_in_loop(own, accessor, key):
        loop, holder, label = cell
        if label is _ALL:
            return Row(dict(zip(own.labels, own.values, strict=True)), is_python=False)
        return loop.read(
            holder, label, dict(zip(holder.labels, holder.values, strict=True)).get(label)
        )
    if not own.is_pandas:
        return _get_cells(own, key)
    if isinstance(key, Columns) and key.is_frame:
        return StandIn(own).where(StandIn(key))
    rows, labels = _split(own, accessor, key)
    if not _is_all(labels):
        positions = _positions(own, accessor, labels := _usable(labels))
        if np.ndim(positions):
            frame = Columns(own.real.iloc[:, positions], [own.values[k] for k in positions])
            frame.mask, own = own.mask, frame
        else:
            column = own.column(int(positions))
            column.parent, own = (own, column.real.name), column
    if _is_all(rows):
        return own
    if (test := _test_of(rows)) is not None:
        return _picked(own, test)
    real = getattr(own.real, accessor) if accessor in ("loc", "iloc") else own.real.loc
    return _of_some_rows(real[real_of(rows)], rows, own)


def _of_some_rows(real: Any, rows: Any, own: Columns) -> Any:
    reason = ROW_BY_NUMBER if isinstance(rows, int | np.integer) else MOVES_ROWS
    refusal = rows._refusal if isinstance(rows, Statistic) else current().refusal("a row", reason)
    return refused_like(real, refusal, [own])


def _array_key(own: Columns, key: Any) -> tuple[Any, tuple[Any, ...]]:
    """The row part of an array's key, and the key with `:` in its place."""
    parts = list(key) if isinstance(key, tuple) else [key]
    axes = [k for k, part in enumerate(parts) if part is not None]
    if any(part is Ellipsis for part in parts) or len(axes) <= own.row_axis:
        return _ALL, tuple(parts)
    rows, parts[axes[own.row_axis]] = parts[axes[own.row_axis]], _ALL
    return rows, tuple(map(_usable, parts))


def _get_cells(own: Columns, key: Any) -> Any:
    rows, rest = _array_key(own, key)
    test = _test_of(rows)
    if any(isinstance(part, Columns) for part in leaves((rest, () if test else rows))):
        refusal = current().refusal(
            "an index", CannotTraceError("it picks cells one by one").reason
        )
        return refused_like(own.real[real_of(key)], refusal, [own])
    if not (test or _is_all(rows)):
        return _of_some_rows(own.real[real_of(key)], rows, own)
    rest = rest if own.is_array else rest[0]
    result = moved(own.real[rest], own.tags[rest])
    result.mask = own.mask
    return _picked(result, test) if test else result


@handles("__setitem__", direct=True)
def _set(own: Columns, accessor: str | None, key: Any, value: Any) -> None:
    if (
        (cell := _cell_in_loop(own, accessor, key))
        and cell[2] is not _ALL
        and isinstance(value, LoopValue)
    ):
        cell[0].write(cell[1], cell[2], value._cell)
        return
    value = unwrap(value._cell) if isinstance(value, LoopValue) else value
    if isinstance(key, Columns) and key.real.ndim == 2:
        whole, mask, new = wrap((own, key, value))
        if isinstance(value, Columns) and not own.is_pandas:
            raise CannotTraceError("it picks cells one by one")
        own.become(unwrap(whole.mask(mask, new) if own.is_pandas else np.where(mask, new, whole)))
        return
    rows, rest = _split(own, accessor, key) if own.is_pandas else _array_key(own, key)
    if (test := _test_of(rows)) is None and not _is_all(rows):
        raise CannotTraceError(ROW_BY_NUMBER if isinstance(rows, int | np.integer) else OTHER_ROWS)
    value = _aligned(value, test, own)
    if own.is_pandas:
        _set_columns(own, accessor, _usable(rest), test, value)
    else:
        _set_cells(own, rest, test, value)


def _aligned(value: Any, test: Value | None, own: Columns) -> Any:
    if not isinstance(value, Columns) or value.mask is None:
        return value
    tests = [test, own.mask and own.mask.test]
    is_same = any(isinstance(t, Number) and t.expr is value.mask.test.expr for t in tests)
    return value if is_same else unmasked(value)


def _picked_rows(test: Value | None) -> Any:
    if not isinstance(test, Number):
        return _ALL
    return current().values_of(test.truth).copy()


def _real_value(value: Any, rows: Any) -> Any:
    if isinstance(value, Statistic) and rows is not _ALL and np.ndim(value._real):
        return np.nan  # It is refused, and may have a value for each of some other rows.
    is_picked = isinstance(value, Columns) and (value.mask is not None or value.is_pandas)
    return value.real[rows] if is_picked and rows is not _ALL else real_of(value)


def _assigned(test: Value | None, new: Any, old: Any, dtype: Any) -> Value:
    """A column's value after `new` is assigned to the rows that pass the test."""
    if isinstance(new, Statistic):
        return refused("", new._refusal)
    if isinstance(new, RowCount):
        raise CannotTraceError(OTHER_ROWS)
    new = np.nan if new is ABSENT else new
    if test is None:
        return tables.constant(new, dtype)
    return tables.derived([test], lambda: chosen(tables.as_number(test).truth, new, old, dtype))


def _new_values(
    test: Value | None, value: Any, olds: list[Any], target: Any, axis: int = 0
) -> list[Value]:
    try:
        news = broadcast(value, target, axis, by_rows=isinstance(target, pd.DataFrame))
    except CannotTraceError as error:
        news = [refused("a column", error.reason)] * len(olds)
    columns = zip(news, olds, dtypes_of(target, axis), strict=True)
    return [attempt("an assignment", _assigned, test, *column) for column in columns]


def _set_columns(
    own: Columns, accessor: str | None, key: Any, test: Value | None, value: Any
) -> None:
    real, rows = own.real.copy(), _picked_rows(test)
    if not own.is_frame:
        real[rows] = _real_value(value, rows)
        result = typed(real, _new_values(test, value, own.values, real))
    else:
        if accessor is None and test is None and not _is_all(key):
            real[key] = real_of(value)
        else:
            indexer = real.iloc if accessor in ("iloc", "iat") else real.loc
            indexer[rows, key] = _real_value(value, rows)
        values = [*own.values, *[tables.constant(np.nan)] * (real.shape[1] - len(own.values))]
        positions = _positions(Columns(real, values), accessor, key)
        target, listed = real.iloc[:, positions], np.atleast_1d(positions).tolist()
        if isinstance(value, Columns) and (accessor != "loc" or target.ndim == 1):
            value = _in_order(value, target)
        news = _new_values(test, value, [values[k] for k in listed], target)
        for position, new in zip(listed, news, strict=True):
            current().name(new, real.columns[position], in_place_of=values[position])
            values[position] = new
        result = with_dummies(typed(real, values), own.labels)
    result.mask = own.mask
    trusted = [*own.values, *(value.values if isinstance(value, Columns) and test is None else ())]
    own.become(checked("an assignment", result, trusted))


def _in_order(value: Columns, target: Any) -> Columns:
    """Give the value the target's labels and shape, for an assignment by position."""
    is_same_width = len(value.values) == (target.shape[1] if target.ndim == 2 else 1)
    return Columns(target, value.values) if is_same_width else value


def _set_cells(own: Columns, key: tuple[Any, ...], test: Value | None, value: Any) -> None:
    view, rows = moved(own.real[key], own.tags[key]), _picked_rows(test)
    real = view.real.copy()
    real[(_ALL,) * view.row_axis + (rows,)] = np.asarray(_real_value(value, rows))
    if isinstance(value, Columns) and real.dtype.kind in "iu":
        value = unwrap(StandIn(value).astype(real.dtype))
    values = _new_values(test, value, view.values, real, view.row_axis)
    result = checked("an assignment", typed(real, values, view.row_axis))
    own.real[key], own.tags[key] = real, result.tags


@handles("assign", direct=True)
def _assign(own: Columns, /, **columns: Any) -> Any:
    frame = StandIn(own.copy())
    for label, value in wrap(columns).items():
        is_function = callable(value) and not isinstance(value, Statistic)
        frame[label] = value(frame) if is_function else value
    return frame


@handles("insert", direct=True)
def _insert(
    own: Columns, loc: int, column: Any, value: Any, allow_duplicates: bool = False
) -> None:
    labels = own.labels
    StandIn(own)[column] = wrap(value)
    own.become(_get(own, None, [*labels[:loc], column, *labels[loc:]]))


@handles("pop", direct=True)
def _pop(own: Columns, item: Any) -> Any:
    column = _get(own, None, item)
    column.parent = None
    del StandIn(own)[item]
    return column


@handles("get", direct=True)
def _get_or(own: Columns, key: Any, default: Any = None) -> Any:
    return _get(own, None, key) if all(k in own.labels for k in leaves(key)) else default


@handles("items", direct=True)
def _items(own: Columns) -> Any:
    if not own.is_frame:
        return zip(own.real.index, StandIn(own), strict=True)
    return iter([(label, StandIn(own.column(k))) for k, label in enumerate(own.labels)])
