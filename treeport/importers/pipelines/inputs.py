"""A pipeline's raw columns: their names and types, and rows of them as the pipeline takes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array
from treeport.errors import InputError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.pipelines.flow import CONTAINERS, Flow, chain_of
from treeport.importers.pipelines.signals import RawColumn, working_dtype
from treeport.importers.pipelines.steps import Label
from treeport.importers.pipelines.transformers import READERS, unfoldable
from treeport.importers.sklearn.estimators import input_names, is_a, stored_names
from treeport.tables.table import Column


def first_step(pipeline: Any) -> Any:
    """The step that saw the raw columns in training."""
    chain = chain_of(pipeline)
    if not chain:
        raise UnsupportedError("This Pipeline has no steps. End it with a tree model, and fit it.")
    name, step = chain[0]
    if hasattr(step, "n_features_in_"):
        return step
    if is_a(step, *READERS, *CONTAINERS, "FunctionTransformer", "SelectorMixin"):
        raise InputError("This Pipeline is not fitted. Call its fit method first.")
    raise unfoldable(Label.of(name, step))


def follow(pipeline: Any, names: Sequence[str], dtypes: Sequence[np.dtype[Any]]) -> Flow:
    raw = [RawColumn(k, *column) for k, column in enumerate(zip(names, dtypes, strict=True))]
    is_frame = stored_names(first_step(pipeline)) is not None or len(set(dtypes)) > 1
    return Flow(raw, is_frame).follow(chain_of(pipeline)[:-1])


def follow_sample(pipeline: Any, options: ImportOptions) -> tuple[Flow, dict[int, Column]]:
    """The flow for the types that `data` shows, and the columns of `data` by position.

    Without `data`, a column is float32 if a step shows that it was so in training, else float64.
    """
    names = input_names(first_step(pipeline), options)
    flow = follow(pipeline, names, [np.dtype(float)] * len(names))
    sample = _sample(flow, stored_names(first_step(pipeline)), options)
    dtypes = [np.dtype(np.float32 if column.was_float32 else float) for column in flow.raw]
    declared = options.declared_types(names)
    for position, dtype in (declared | {k: c.values.dtype for k, c in sample.items()}).items():
        dtypes[position] = working_dtype(dtype)
    if any(dtype != np.float64 for dtype in dtypes):
        flow = follow(pipeline, names, dtypes)
    for position in declared:
        flow.raw[position].has_known_type = True
    return flow, sample


def needed_columns(flow: Flow) -> list[RawColumn]:
    """The raw columns that the pipeline does not simply drop."""
    passed = {signal.raw for signal in flow.output.signals}
    return [column for column in flow.raw if column.is_read or column in passed]


def _sample(flow: Flow, stored: list[str] | None, options: ImportOptions) -> dict[int, Column]:
    if (data := options.data) is None:
        return {}
    if not data.has_names or (stored is None and len(data.names) == len(flow.raw)):
        names = [column.name for column in flow.raw]
        return dict(enumerate(data.select(names, by_position_too=True)))
    needed = needed_columns(flow)
    try:
        columns = data.select([column.name for column in needed])
    except InputError:
        if stored is None or options.feature_names is None:
            raise
        columns = data.select([stored[column.position] for column in needed])
    return {raw.position: column for raw, column in zip(needed, columns, strict=True)}


def pipeline_input(pipeline: Any, flow: Flow, columns: dict[int, Any]) -> Any:
    """A frame or a matrix of the columns, by position. Zeros stand for those that are dropped."""
    filler: Array = np.zeros(len(next(iter(columns.values()))))
    ordered = [_as_in_training(raw, columns.get(raw.position, filler)) for raw in flow.raw]
    if not flow.is_frame and all(getattr(c.dtype, "kind", "O") != "O" for c in ordered):
        return np.column_stack([np.asarray(c, flow.raw[0].dtype) for c in ordered])
    return frame_of(stored_names(first_step(pipeline)) or range(len(ordered)), ordered)


def frame_of(
    names: Sequence[Any], columns: Sequence[Any], purpose: str = "A Pipeline that takes a frame"
) -> Any:
    """A pandas frame that keeps each column's dtype. pandas would otherwise turn None into NaN."""
    pandas = extras.require("pandas", purpose)
    return pandas.DataFrame(
        {name: pandas.Series(c, dtype=c.dtype) for name, c in zip(names, columns, strict=True)}
    )


def _as_in_training(raw: RawColumn, values: Any) -> Any:
    """An encoder that was fitted on numbers in an object column fails on a numeric one."""
    if not (raw.was_object and raw.is_named) or values.dtype.kind not in "biuf":
        return values
    return np.where(np.isnan(values) & raw.missing_is_none, None, values.astype(object))


def library_column(raw: RawColumn, values: Array) -> Array:
    """Objects with None for missing, as the pipeline saw such a column in training."""
    if raw.missing_is_none or values.dtype != object:
        return values
    return np.where([value is None for value in values], np.nan, values)
