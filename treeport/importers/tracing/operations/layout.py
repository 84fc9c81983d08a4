"""Operations that move, rename or repackage columns, and those that would move rows."""

from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import REASONS, Result, handles
from treeport.importers.tracing.columns import (
    Columns,
    attempt,
    dtypes_of,
    leaves,
    moved,
    nested,
    typed,
)
from treeport.importers.tracing.operations.conversions import converted
from treeport.importers.tracing.operations.lookups import with_dummies
from treeport.importers.tracing.proxies import real_of
from treeport.importers.tracing.standins import ColumnIndex, StandIn, invoke, unwrap, wrap
from treeport.importers.tracing.symbolic.casts import converted_to_number
from treeport.importers.tracing.symbolic.refusals import MOVES_ROWS, OTHER_ROWS, CannotTraceError
from treeport.importers.tracing.symbolic.values import Category, Value

_OF_OTHER_ROWS = (
    *("rank", "shift", "pct_change", "cumprod", "rolling"),
    *("expanding", "ewm", "groupby", "resample", "value_counts", "unique", "quantile", "mode"),
    *("factorize", "interpolate", "duplicated", "describe", "corr", "cov"),
    *("skew", "kurt", "kurtosis", "sem", "nlargest", "nsmallest", "argsort", "pivot_table", "item"),
    *("hasnans", "is_unique", "memory_usage", "info", "cat.remove_unused_categories"),
    *(pd.qcut, pd.factorize, pd.unique, pd.crosstab, np.unique, np.percentile, np.nanpercentile),
    *(np.quantile, np.nanquantile, np.roll, np.sort, np.argsort),
    *(np.histogram, np.corrcoef, np.bincount, np.polyfit, np.gradient),
    *(f"scipy.{name}" for name in ("zscore", "rankdata", "winsorize", "skew")),
    *(
        f"sklearn.{name}"
        for name in ("scale", "minmax_scale", "robust_scale", "quantile_transform")
    ),
)
_MOVING_ROWS = (
    *("dropna", "drop_duplicates", "sort_values", "head", "tail", "sample", "explode"),
    *("melt", "pivot", "stack", "unstack"),
)
REASONS.update(dict.fromkeys(_OF_OTHER_ROWS, OTHER_ROWS) | dict.fromkeys(_MOVING_ROWS, MOVES_ROWS))


def _tags(item: Any) -> Any:
    return nested(item, lambda part: part.tags if isinstance(part, Columns) else part)


@handles(
    *("drop", "rename", "rename_axis", "filter", "set_axis", "add_prefix", "add_suffix"),
    *("reset_index", "sort_index", "to_frame", "squeeze", "reshape", "ravel", "flatten", "take"),
    *("values", "array", "T", "transpose", "A"),
    *(pd.concat, np.c_, np.hstack, np.vstack, np.column_stack, np.stack, np.concatenate),
    *(np.append, np.delete, np.insert, np.reshape, np.ravel, np.squeeze, np.expand_dims),
    *(np.transpose, np.atleast_1d, np.atleast_2d, np.copy, np.tile, np.repeat),
)
def move(result: Result, *args: Any, **kwargs: Any) -> Columns:
    if isinstance(result.real, pd.DataFrame) and not len(result.real.columns):
        return Columns(result.real, [])
    return moved(result.real, result.function(*_tags(args), **_tags(kwargs)))


@handles("reindex")
def _reindex(result: Result, own: Columns, *args: Any, **kwargs: Any) -> Columns:
    return with_dummies(move(result, own, *args, **kwargs), own.labels)


@handles("align", direct=True)
def _align(own: Columns, other: Any, join: str = "outer", axis: Any = None, **options: Any) -> Any:
    """Give two frames the same columns, as after `get_dummies`."""
    if axis not in (1, "columns"):
        raise CannotTraceError("it aligns rows")
    labels = own.real.align(real_of(other), join, axis=1)[0].columns
    return tuple(wrap(side).reindex(columns=labels, **options) for side in (own, other))


@handles("copy", "to_dense")
def _copy(result: Result, own: Columns, *_: Any, **__: Any) -> Columns:
    copied = Columns(result.real, own.values, own.row_axis)
    copied.index_from = own.index_from
    return copied


@handles("scipy.hstack")
def _sparse_side_by_side(result: Result, blocks: Any, **_: Any) -> list[Value]:
    return [value for block in blocks for value in block.values]


@handles("select_dtypes")
def _select_dtypes(result: Result, own: Columns, *_: Any, **__: Any) -> list[Value]:
    value_of = dict(zip(own.labels, own.values, strict=True))
    return [value_of[label] for label in result.real.columns]


@handles("set_index")
def _set_index(result: Result, own: Columns, keys: Any, drop: bool = True) -> Columns:
    """The model never sees the index, so the rows keep their numbers."""
    labels = [key for key in leaves(keys) if not isinstance(key, Columns | pd.Index)]
    columns: Columns = unwrap(StandIn(own).drop(columns=labels if drop else []))
    if len(labels) == len(list(leaves(keys))):
        columns.index_from = unwrap(StandIn(own)[labels])
    return columns


@handles(pd.MultiIndex.from_frame, pd.MultiIndex.from_arrays, direct=True)
def _multi_index(keys: Any, **_: Any) -> ColumnIndex:
    if not isinstance(keys, Columns):
        keys = unwrap(invoke(pd.DataFrame, pd.DataFrame, [dict(enumerate(keys))]))
    return ColumnIndex(keys, pd.MultiIndex.from_frame(keys.real))


@handles(np.array, np.asarray, np.asanyarray, np.ascontiguousarray, "to_numpy")
def _as_array(result: Result, data: Any, dtype: Any = None, **options: Any) -> Columns:
    if isinstance(data, Columns) and "na_value" in options:
        data = unwrap(StandIn(data).fillna(options["na_value"]))
    if isinstance(data, Columns) and data.real.shape == result.real.shape:
        values, row_axis = data.values, data.row_axis
        if isinstance(data.real, np.ndarray) and result.real is data.real:
            return data
    else:
        plain = moved(np.array(nested(data, _real_array), dtype=object), np.array(_tags(data)))
        values, row_axis = plain.values, plain.row_axis
    return _in_types(result.real, values, row_axis, dtype)


def _real_array(part: Any) -> Any:
    return np.asarray(part.real) if isinstance(part, Columns) else part


def _in_types(real: Any, values: list[Value], row_axis: int, wanted: Any) -> Columns:
    if wanted is not None:
        values = [
            attempt("a cast", converted, value, wanted, dtype, in_numpy=True)
            for value, dtype in zip(values, dtypes_of(real, row_axis), strict=True)
        ]
    return typed(real, values, row_axis)


@handles(pd.DataFrame, pd.Series)
def _construct(
    result: Result, data: Any = None, *args: Any, dtype: Any = None, **kwargs: Any
) -> Any:
    plain = moved(result.real, result.function(_tags(data), *args, **kwargs))
    return plain if dtype is None else _in_types(result.real, plain.values, 0, dtype)


@handles("sklearn.check_array")
def _checked_array(result: Result, array: Columns, *_: Any, **__: Any) -> list[Value]:
    if result.real.dtype.kind != "f":
        return array.values
    return [converted_to_number(v) if isinstance(v, Category) else v for v in array.values]


@handles("sklearn.validate_data")
def _validated(result: Result, _: Any, X: Columns, *__: Any, **___: Any) -> list[Value]:
    return X.values if hasattr(result.real, "columns") else _checked_array(result, X)


@handles("pipe", direct=True)
def _pipe(own: Columns, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(StandIn(own), *wrap(args), **wrap(kwargs))
