"""Encoders and bins, whose outputs are found by running the step on each value of a column."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.pipelines.steps import dense
from treeport.importers.tracing.columns import constant_column, dtypes_of, real_columns
from treeport.importers.tracing.steps.running import Call
from treeport.importers.tracing.symbolic import tables
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.values import Category, Refused, Value


def tabulated(
    call: Call,
    as_category: Mapping[int, Callable[[Value], Category]],
    *,
    passed: Mapping[int, Value] | None = None,
    reads_values: bool = False,
) -> list[Value]:
    """The outputs of a step in which each depends on one input in `as_category`, or is `passed`."""
    found = dict(passed or {})
    for position, listed in as_category.items():
        if isinstance(value := call.given.values[position], Refused):
            return [value] * len(dtypes_of(call.real))
        own = _of_one_column(call, position, listed(value), reads_values)
        if own.keys() & found.keys():
            raise CannotTraceError("one of its outputs depends on several columns")
        found |= own
    columns = enumerate(real_columns(call.real))
    return [found.get(k) or constant_column(column) for k, column in columns]


def _of_one_column(
    call: Call, position: int, value: Category, reads_values: bool
) -> dict[int, Value]:
    dtypes, usual = dtypes_of(call.real), _as_frame(call.real[:1])
    changes, results = np.zeros(len(dtypes), dtype=bool), {}

    def run(column: Any) -> Any:
        if (key := repr(column.tolist())) not in results:
            results[key] = result = _as_frame(call.method(_with_column(call, position, column)))
            ours, theirs = result.to_numpy(), usual.to_numpy()
            ours, theirs = (np.where(pd.isna(own), np.inf, own) for own in (ours, theirs))
            changes[:] |= (ours != theirs).any(axis=0)
        return results[key]

    tables.tabulate(run, [value], {})  # This finds the outputs that depend on the column.
    own = {k: dtypes[k] for k in np.flatnonzero(changes).tolist()}
    return dict(
        zip(own, tables.tabulate(run, [value], own, reads_values=reads_values), strict=True)
    )


def _as_frame(output: Any) -> Any:
    frame = pd.DataFrame(output if isinstance(output, pd.DataFrame | pd.Series) else dense(output))
    return frame.set_axis(range(frame.shape[1]), axis=1)


def _with_column(call: Call, position: int, column: Any) -> Any:
    """The sample's first row, repeated with each of these values."""
    real = call.given.real
    if real.ndim == 1:
        return column.rename(real.name) if call.given.is_pandas else column.to_numpy()
    if call.given.is_frame:
        frame = real.iloc[[0] * len(column)].reset_index(drop=True)
        frame.isetitem(position, column)
        return frame
    matrix, values = np.repeat(dense(real[:1]), len(column), axis=0), column.to_numpy()
    is_text = object in (matrix.dtype, values.dtype) or matrix.dtype.kind in "US"
    matrix = matrix.astype(object if is_text else np.result_type(matrix, values))
    matrix[:, position] = values
    return matrix
