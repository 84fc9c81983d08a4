"""`astype`, and the other calls that change a column's type."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.columns import ABSENT, Columns, each
from treeport.importers.tracing.operations.parsing import parsed_number
from treeport.importers.tracing.operations.times import cast_period
from treeport.importers.tracing.symbolic import casts, tables
from treeport.importers.tracing.symbolic.refusals import OTHER_ROWS
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import (
    OBJECT,
    Category,
    Value,
    holds_numbers,
)


def converted(value: Value, wanted: Any, dtype: Any, *, in_numpy: bool = False) -> Value:
    """Trace `astype(wanted)`, which gave the type `dtype` for the sample."""
    if isinstance(dtype, pd.CategoricalDtype):
        return _as_categorical(value, wanted, dtype)
    if holds_numbers(dtype):
        if isinstance(value, Category) and (parsed := parsed_number(value, dtype)) is not None:
            value = parsed
        return casts.cast(value, dtype, in_numpy=in_numpy)
    if pd.api.types.pandas_dtype(wanted) == OBJECT:
        return casts.stored_as(value, OBJECT)
    run: Callable[[Any], Any] = operator.methodcaller("astype", wanted)
    if in_numpy:
        run = lambda column: column.to_numpy().astype(wanted)  # noqa: E731
    return tables.tabulate(run, [value], {0: dtype}, reads_values=False)[0]


def _as_categorical(value: Value, wanted: Any, dtype: Any) -> Value:
    if getattr(wanted, "categories", None) is not None:
        column = tables.as_category(value, among=dtype.categories)

        def run(series: Any) -> Any:
            return series.astype(object).where(series.isin(dtype.categories)).astype(dtype)

        return tables.tabulate(run, [column], {0: dtype}, reads_values=False)[0]
    if isinstance(value.dtype, pd.CategoricalDtype):
        return value
    trace = current()
    trace.suspects.append((trace.refusal("a list of categories", OTHER_ROWS), None))
    return replace(tables.as_category(value), dtype=dtype, has_batch_categories=True)


@handles("astype")
def _astype(result: Result, own: Columns, dtype: Any, errors: str = "raise") -> list[Value]:
    def make(found: Any, value: Value, wanted: Any) -> Value:
        if wanted is ABSENT or (errors == "ignore" and found == value.dtype):
            return value
        period = None if own.is_frame else own.real.dtype
        if isinstance(period, pd.PeriodDtype) and (found.kind == "i" or wanted in (str, "str")):
            return tables.derived([value], lambda: cast_period(value, period, found))
        return converted(value, wanted, found, in_numpy=own.is_array)

    return each(result, make, own, dtype, keeps_doubts=False)


@handles(pd.Categorical)
def _categorical(
    result: Result, values: Columns, categories: Any = None, ordered: Any = None, dtype: Any = None
) -> list[Value]:
    wanted = dtype or pd.CategoricalDtype(categories, bool(ordered))
    return each(result, lambda found, value: converted(value, wanted, found), values)


@handles("infer_objects", "convert_dtypes", "toarray", "todense", "tocsr", "scipy.csr_matrix")
def _same_values(result: Result, own: Columns) -> list[Value]:
    return own.values
