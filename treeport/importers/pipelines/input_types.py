"""The type in which a pipeline computes on each column of `data`, checked by running it.

A column's own type is only a first guess. A scaler computes on Polars' Float32 and on pandas'
nullable Float32 in float64, and a boolean beside a float32 can widen both.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import InputError, UnsupportedError, warn
from treeport.importers.as_given import as_given
from treeport.importers.pipelines.flow import Flow
from treeport.importers.pipelines.inputs import first_step, follow, library_column, pipeline_input
from treeport.importers.pipelines.last_step import as_last_step_reads, through_steps
from treeport.importers.pipelines.numeric_step import NumericStep
from treeport.importers.pipelines.signals import RawColumn
from treeport.importers.pipelines.steps import RefusedStepError
from treeport.importers.sklearn.estimators import stored_names
from treeport.ir import Forest
from treeport.tables.table import Column

_MAX_VALUES_TRIED = 250_000
_NAMES_SHOWN = 3
_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)


def with_observed_types(pipeline: Any, flow: Flow, sample: dict[int, Column], given: Any) -> Flow:
    """The flow, with column types in which the steps give the same results as on `given`."""
    if hasattr(given, "tocsr"):
        warn(
            "The export matches this Pipeline fed dense rows. On a sparse matrix, scalers round "
            "differently and XGBoost takes absent zeros as missing. To see whether that changes "
            "any answer, give the matrix to verify."
        )
        return flow
    row_count = max(_MAX_VALUES_TRIED // max(len(flow.raw), len(flow.output.signals)), 20)
    head = {k: replace(column, values=column.values[:row_count]) for k, column in sample.items()}
    numbers = [flow.raw[k] for k in head if not flow.raw[k].is_named and _holds_numbers(head[k])]
    if all(head[column.position].values.dtype == _FLOAT64 for column in numbers):
        return flow
    names = stored_names(first_step(pipeline)) or [column.name for column in flow.raw]
    table = as_given(given, names, row_count)
    if table is None or (real := _outputs(pipeline, table)) is None:
        return flow
    trial = _Trial(pipeline, flow, head, set(numbers), real)
    dtypes = [column.dtype for column in flow.raw]
    if not (wrong := trial.wrong_columns(dtypes)):
        return flow
    wide = [_FLOAT64 if column in numbers else column.dtype for column in flow.raw]
    narrow = [_FLOAT32 if column in numbers else column.dtype for column in flow.raw]
    # Changing one column's type can change its neighbours', so each choice is tried as a whole.
    for other in (wide, narrow):
        corrected = [other[c.position] if c in wrong else c.dtype for c in flow.raw]
        for choice in (corrected, other):
            if trial.wrong_columns(choice) == []:
                return follow(pipeline, [column.name for column in flow.raw], choice)
    raise UnsupportedError(
        f'The pipeline computes on column "{wrong[0].name}" of the data in a way that no float '
        "type reproduces, as when integers overflow. Give it float64 columns, in training too."
    )


def computed_and_tested(flow: Flow, last_step: Forest) -> list[RawColumn]:
    """The columns that a step computes on and a tree then tests."""
    signals = flow.output.signals
    tested = [signals[k] for k in last_step.used_columns if k < len(signals)]
    return [
        signal.raw
        for signal in tested
        if any(isinstance(step, NumericStep) for step, _ in signal.path)
    ]


def warn_of_assumed_types(columns: Iterable[RawColumn]) -> None:
    """Warn about those of the columns whose type no fitted step shows."""
    names = dict.fromkeys(
        f'"{column.name}"' for column in columns if not (column.has_known_type or column.is_named)
    )
    if names:
        shown = ", ".join([*names][:_NAMES_SHOWN]) + " and others" * (len(names) > _NAMES_SHOWN)
        warn(
            f"The export matches this Pipeline fed {shown} as float64 or integers. Fed float32, "
            "its steps round differently, and some rows take another branch. To settle the type, "
            "give rows as you feed them: treeport.convert(pipeline, data=rows), or --data. A "
            "Parquet file keeps float32, and a CSV file counts as float64."
        )


def _holds_numbers(column: Column) -> bool:
    """Integers with missing values are held as objects."""
    if column.values.dtype != object:
        return True
    return all(value is None or isinstance(value, int | float) for value in column.values)


class _Trial:
    """Runs the sample in candidate types, and compares with the user's own table."""

    def __init__(
        self,
        pipeline: Any,
        flow: Flow,
        sample: dict[int, Column],
        numbers: set[RawColumn],
        real: list[Column],
    ) -> None:
        self._pipeline, self._flow, self._real = pipeline, flow, real
        self._sample, self._numbers = sample, numbers

    def wrong_columns(self, dtypes: list[np.dtype[Any]]) -> list[RawColumn] | None:
        """The columns whose outputs differ in these types, or None if the steps refuse them."""
        raw = self._flow.raw
        try:
            flow = follow(self._pipeline, [column.name for column in raw], dtypes)
        except RefusedStepError:
            return None
        columns = {
            k: column.numbers().astype(dtypes[k])
            if raw[k] in self._numbers
            else library_column(raw[k], column.values.copy())
            for k, column in self._sample.items()
        }
        outputs = _outputs(self._pipeline, pipeline_input(self._pipeline, flow, columns))
        if outputs is None or len(outputs) != len(self._real):
            return None
        wrong = [
            signal.raw
            for signal, ours, real in zip(
                self._flow.output.signals, outputs, self._real, strict=True
            )
            if signal.raw in self._numbers
            and _holds_numbers(ours)
            and _holds_numbers(real)
            and not np.array_equal(ours.numbers(), real.numbers(), equal_nan=True)
        ]
        return list(dict.fromkeys(wrong))


def _outputs(pipeline: Any, table: Any) -> list[Column] | None:
    """None if the steps do not take the table. It may lack columns, or hold unknown values."""
    try:
        return as_last_step_reads(pipeline, through_steps(pipeline, table))
    except InputError:
        return None
