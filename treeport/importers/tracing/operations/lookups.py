"""Bins, fitted tables, dummies and text: operations whose results are found value by value."""

import copy
import datetime
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.columns import (
    Columns,
    attempt,
    dtypes_of,
    each,
    leaves,
    moved,
    nested,
    typed,
)
from treeport.importers.tracing.proxies import real_of
from treeport.importers.tracing.standins import Statistic
from treeport.importers.tracing.symbolic import arithmetic, casts, tables
from treeport.importers.tracing.symbolic.refusals import MOVES_ROWS, OTHER_ROWS, CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, expr_of, number
from treeport.importers.tracing.symbolic.values import (
    BOOL,
    FLOAT64,
    Category,
    Number,
    Refused,
    Value,
    as_float,
    is_na,
)
from treeport.ir import Const

_TEXT_METHODS = [name for name in dir(pd.Series.str) if name[0] != "_"] + ["__getitem__"]
_DATES = datetime.date | pd.Period
_TRIMS = ("str.strip", "str.lstrip", "str.rstrip")
_CATEGORY_METHODS = (
    *("add_categories", "remove_categories", "set_categories", "rename_categories"),
    *("reorder_categories", "as_ordered", "as_unordered"),
)


def _by_label(real: Any) -> dict[Any, Any]:
    return dict(real.dtypes) if isinstance(real, pd.DataFrame) else {0: real.dtype}


def _look_up_each(run: Any, keys: Sequence[Value], dtypes: dict[Any, Any]) -> list[Value]:
    """Tabulate a lookup. A key that is not found gives NaN, even in a column of booleans."""
    with_nan = {label: FLOAT64 if dtype == BOOL else dtype for label, dtype in dtypes.items()}
    return tables.tabulate(run, keys, with_nan, reads_values=False)


def looked_up_in(
    result: Result, own: Columns, table: Any, *args: Any, **kwargs: Any
) -> list[Value]:
    """Trace `map` with a dict or a Series."""

    def run(column: Any) -> Any:
        return column.map(copy.copy(table), *args, **kwargs)  # A defaultdict grows as it is read.

    def make(dtype: Any, value: Value) -> Value:
        keys = table.keys()
        if isinstance(dtype, pd.CategoricalDtype):
            dtype = pd.Series(result.real.tolist()).dtype
        if isinstance(keys, pd.IntervalIndex) and isinstance(value, Number):
            return binned(value, [*keys.left, *keys.right], run, dtype)
        if value.dtype.kind == "M" and all(isinstance(key, _DATES) for key in keys):
            return _looked_up_by_date(value, table, dtype)
        column = tables.as_category(value, among=keys)
        return _look_up_each(run, [column], {0: dtype})[0]

    return each(result, make, own)


def _looked_up_by_date(value: Value, table: Any, dtype: Any) -> Value:
    by_seconds = {as_float(key): entry for key, entry in table.items()}
    seconds = tables.as_category(replace(value, dtype=FLOAT64), among=by_seconds)
    return _look_up_each(lambda s: s.map(by_seconds), [seconds], {0: dtype})[0]


@handles("look up")
def _look_up(result: Result, own: Columns, known: Any) -> list[Value]:
    """Trace indexing one of the user's tables by a column, or by several."""
    dtypes = _by_label(result.real if result.real.ndim == 1 else pd.DataFrame(result.real))
    values = own.values if own.is_frame else [own.value]
    if refused := [value for value in values if isinstance(value, Refused)]:
        return [refused[0]] * len(dtypes)

    def run(*series: Any) -> Any:
        keys = pd.concat(series, axis=1) if own.is_frame else series[0]
        found = result.function(keys if own.is_pandas else keys.to_numpy(), known)
        return found if found.ndim == 1 else pd.DataFrame(found)

    levels = zip(*known, strict=True) if len(values) > 1 else [known]
    pairs = zip(values, levels, strict=True)
    keys = [tables.as_category(value, among=level) for value, level in pairs]
    return _look_up_each(run, keys, dtypes)


def binned(value: Value, edges: Iterable[Any], run: Any, dtype: Any) -> Value:
    """Tabulate `run`, which is constant between the edges."""
    if value.dtype.kind in "mM":
        raise CannotTraceError("it bins a date; bin a number of days instead")
    if isinstance(value, Category):
        value = tables.as_number(value)
    return tables.tabulate(run, [tables.by_intervals(value, map(as_float, edges))], {0: dtype})[0]


@handles(pd.cut)
def _cut(result: Result, x: Columns, bins: Any, *args: Any, **kwargs: Any) -> list[Value]:
    if np.ndim(bins) == 0:
        raise CannotTraceError(OTHER_ROWS)
    edges = [*bins.left, *bins.right] if isinstance(bins, pd.IntervalIndex) else bins

    def run(column: Any) -> Any:
        return pd.cut(column, bins, *args, **kwargs)

    return each(result, lambda dtype, value: binned(value, edges, run, dtype), x)


@handles(np.digitize)
def _digitize(result: Result, x: Columns, bins: Any, right: bool = False) -> list[Value]:
    def run(column: Any) -> Any:
        return np.digitize(column, bins, right)

    return each(result, lambda dtype, value: binned(value, bins, run, dtype), x)


@handles(np.searchsorted)
def _search(result: Result, a: Any, v: Columns, side: Any = "left") -> list[Value]:
    if isinstance(a, Columns):
        raise CannotTraceError(OTHER_ROWS)

    def run(column: Any) -> Any:
        return np.searchsorted(a, column, side)

    return each(result, lambda dtype, value: binned(value, a, run, dtype), v)


@handles(*(f"str.{name}" for name in _TEXT_METHODS))
def _text_method(result: Result, *args: Any, **kwargs: Any) -> list[Value]:
    if np.ndim(result.real) == 0:
        raise CannotTraceError(OTHER_ROWS)
    given = [part for part in leaves((args, kwargs)) if isinstance(part, Columns)]

    def run(*series: Any) -> Any:
        own = iter(series)
        real = nested((args, kwargs), lambda part: next(own) if isinstance(part, Columns) else part)
        return result.function(*real[0], **real[1])

    trims = result.name in _TRIMS and len(args) == 1 and not kwargs
    values = [columns.value for columns in given]
    return tables.tabulate(run, values, _by_label(result.real), only_trims=trims)


def _fixed_categories(value: Value) -> None:
    if isinstance(value, Category) and value.has_batch_categories:
        raise CannotTraceError(OTHER_ROWS)


@handles("cat.categories", "categories")
def _categories(result: Result, own: Columns) -> Any:
    _fixed_categories(own.value)
    return result.real


@handles("cat.codes", "codes")
def _codes(result: Result, own: Columns) -> list[Value]:
    _fixed_categories(own.value)
    return tables.tabulate(lambda s: s.cat.codes, own.values, {0: result.real.dtype})


@handles(*(f"cat.{name}" for name in _CATEGORY_METHODS))
def _category_method(result: Result, own: Columns, *args: Any, **kwargs: Any) -> list[Value]:
    value, dtype = own.value, result.real.dtype
    if not isinstance(value, Category):
        return [value]
    if result.name in ("cat.add_categories", "cat.as_ordered", "cat.as_unordered"):
        return [replace(value, dtype=dtype)]
    tables.mention(value, [*own.real.cat.categories, *dtype.categories])

    def run(column: Any) -> Any:
        return result.function(column, *args, **kwargs)

    return tables.tabulate(run, [value], {0: dtype}, reads_values=False)


def _indicator(value: Value, category: Any, dtype: Any) -> Value:
    if is_na(category):
        test = tables.derived([value], lambda: number(tables.missing_test(value), BOOL))
    else:
        test = arithmetic.ufunc("equal", operator.eq, [value, category], BOOL)
    return casts.stored_as(test, dtype)


@handles(pd.get_dummies)
def _get_dummies(
    result: Result,
    data: Columns,
    prefix: Any = None,
    prefix_sep: Any = "_",
    dummy_na: bool = False,
    columns: Any = None,
    drop_first: bool = False,
    dtype: Any = None,
) -> list[Value]:
    trace, frame = current(), data.real if data.is_frame else pd.DataFrame({0: data.real})
    if columns is None:
        kinds = ["object", "string", "category"]
        columns = frame.select_dtypes(kinds).columns if data.is_frame else [0]
    value_of = dict(zip(frame.columns, data.values, strict=True))
    values = [value for label, value in value_of.items() if label not in list(columns)]
    for label in columns:
        value, categories = value_of[label], list(pd.Categorical(frame[label]).categories)
        is_fixed = isinstance(value.dtype, pd.CategoricalDtype)
        if isinstance(value, Category | Number) and (
            not is_fixed or getattr(value, "has_batch_categories", False)
        ):
            trace.knowledge.covered |= trace.inputs_of([expr_of(value)])
            if drop_first:
                trace.suspects.append((trace.refusal("get_dummies", OTHER_ROWS), None))
        for category in [*categories, *[np.nan] * dummy_na][drop_first:]:
            name = str(result.real.columns[len(values)])
            if name != str(category):
                trace.dummies[name.removesuffix(str(category))] = value
            values.append(
                attempt("get_dummies", _indicator, value, category, np.dtype(dtype or bool))
            )
    return values


def with_dummies(columns: Columns, old_labels: Sequence[Any]) -> Columns:
    """Recognise the zero columns that code adds for categories that `get_dummies` did not see."""
    dummies = current().dummies
    if not (dummies and columns.is_frame):
        return columns
    values, old = list(columns.values), set(old_labels)
    for position, (label, dtype) in enumerate(
        zip(columns.labels, dtypes_of(columns.real), strict=True)
    ):
        own, prefixes = values[position], [p for p in dummies if str(label).startswith(p)]
        is_zero = isinstance(own, Number) and isinstance(own.expr, Const) and not own.expr.value
        if is_zero and prefixes and label not in old:
            source, text = dummies[prefix := max(prefixes, key=len)], label
            category = str(text).removeprefix(prefix)
            known = pd.to_numeric(category, "coerce") if isinstance(source, Number) else category
            values[position] = attempt("get_dummies", _indicator, source, known, dtype)
    return Columns(columns.real, values)


def _joined(
    result: Result, left: Columns, table: Any, keys: Any, table_keys: list[Any], how: str
) -> list[Value]:
    """The left columns, and then the table's. `table_keys` has a real column for each key."""
    if isinstance(table, Columns | Statistic):
        raise CannotTraceError(OTHER_ROWS)
    if how != "left" or pd.concat(table_keys, axis=1).duplicated().any():
        raise CannotTraceError(
            MOVES_ROWS._replace(
                advice='Join with how="left", on a table with one row for each key.'
            )
        )
    labels, width = list(leaves(keys)), len(left.values)
    values = [left.values[left.labels.index(label)] for label in labels]
    added = result.real.iloc[:, width:]

    def run(*series: Any) -> Any:
        frame = left.real.iloc[[0] * len(series[0])].reset_index(drop=True)
        for label, column in zip(labels, series, strict=True):
            frame[label] = column
        return result.function(frame).iloc[:, width:]

    def make() -> list[Value]:
        pairs = zip(values, table_keys, strict=True)
        columns = [tables.as_category(value, among=known) for value, known in pairs]
        return _look_up_each(run, columns, _by_label(added))

    refused = [value for value in values if not isinstance(value, Category | Number)]
    return [*left.values, *(refused[:1] * added.shape[1] if refused else make())]


def _index_columns(table: Any) -> list[Any]:
    return [pd.Series(table.index.get_level_values(k)) for k in range(table.index.nlevels)]


def _with_left(result: Result, *args: Any, **kwargs: Any) -> Result:
    return result._replace(function=lambda left: result.function(left, *real_of(args), **kwargs))


@handles("merge", pd.merge)
def _merge(result: Result, left: Any, right: Any, how: str = "inner", **options: Any) -> Any:
    if options.get("left_index") and options.get("right_index") and isinstance(right, Columns):
        return typed(result.real, [*left.values, *right.values])
    if not isinstance(left, Columns) or isinstance(right, Columns):
        raise CannotTraceError(OTHER_ROWS if isinstance(left, Columns) else MOVES_ROWS)
    flat = pd.DataFrame(right)
    flat = flat.reset_index(drop=not any(flat.index.names) or flat.index.name in flat.columns)
    shared = options.get("on") or [label for label in left.labels if label in flat.columns]
    table_keys = _index_columns(right)
    if not options.get("right_index"):
        table_keys = [flat[label] for label in leaves(options.get("right_on", shared))]
    result = _with_left(result, right, how, **options)
    return _joined(result, left, right, options.get("left_on", shared), table_keys, how)


@handles("join")
def _join(
    result: Result, left: Columns, other: Any, on: Any = None, how: str = "left", **options: Any
) -> Any:
    if on is None:
        tags = nested(other, lambda part: part.tags if isinstance(part, Columns) else part)
        return moved(result.real, left.tags.join(tags, how=how, **options))
    result = _with_left(result, other, on=on, how=how, **options)
    return _joined(result, left, other, on, _index_columns(real_of(other)), how)
