"""The steps of category_encoders, optbinning and skrub. feature-engine's are traced as code."""

import copy
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.columns import Columns, leaves
from treeport.importers.tracing.operations.conversions import converted
from treeport.importers.tracing.operations.parsing import parsed_date
from treeport.importers.tracing.steps.columnwise import tabulated
from treeport.importers.tracing.steps.containers import inner_step
from treeport.importers.tracing.steps.running import Call, formula, run_step
from treeport.importers.tracing.symbolic import dates, tables
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT32,
    FLOAT64,
    Category,
    Number,
    Refused,
    Value,
)

_BLANKS = (" ", "  ", "   ", "\t")
"""skrub treats any run of white space as missing. An export lists only these."""


@formula(
    "category_encoders",
    *("BackwardDifferenceEncoder", "BaseNEncoder", "BinaryEncoder", "CatBoostEncoder"),
    *("CountEncoder", "GLMMEncoder", "GrayEncoder", "HelmertEncoder", "JamesSteinEncoder"),
    *("LeaveOneOutEncoder", "MEstimateEncoder", "OneHotEncoder", "OrdinalEncoder"),
    *("PolynomialEncoder", "QuantileEncoder", "RankHotEncoder", "SumEncoder", "TargetEncoder"),
    "WOEEncoder",
)
def _category_encoder(call: Call) -> list[Value]:
    encoder, given = call.step, call.given
    labels = given.labels if given.is_frame else list(encoder.feature_names_in_)
    if isinstance(given.real, pd.Series):
        labels = list(encoder.cols)
    value_of = dict(zip(labels, given.values, strict=True))
    passed = {
        position: value_of[label]
        for position, label in enumerate(encoder.feature_names_out_)
        if label in value_of and label not in encoder.cols
    }
    listed = {
        labels.index(label): partial(tables.as_category, among=[*_known_values(encoder, label)])
        for label in encoder.cols
    }
    return tabulated(call, listed, passed=passed)


def _known_values(encoder: Any, label: Any) -> Iterator[Any]:
    """The keys of each table that the encoder keeps for a column."""
    for attribute in vars(encoder).values():
        held = attribute
        if isinstance(attribute, list):
            held = {own.get("col"): own.get("mapping") for own in held if isinstance(own, dict)}
        if type(held).__module__.startswith("category_encoders."):
            yield from _known_values(held, label)
        elif isinstance(held, Mapping) and hasattr(table := held.get(label), "keys"):
            yield from table.index if isinstance(table, pd.DataFrame) else table.keys()  # type: ignore[union-attr]


@formula("optbinning", "BinningProcess")
def _binning_process(call: Call) -> list[Value]:
    process, given, values = call.step, call.given, []
    for position in process.get_support(indices=True):
        name = process.variable_names[position]
        alone = copy.copy(process)
        alone._support = np.arange(len(process.variable_names)) == position
        own = given.labels.index(name) if given.is_frame else position
        listed = partial(_in_bins, process.get_binned_variable(name))
        single = Call(alone, alone.transform, given, alone.transform(given.real))
        values += tabulated(single, {own: listed})
    return values


@formula("optbinning", "OptimalBinning", "ContinuousOptimalBinning", "MulticlassOptimalBinning")
def _binning(call: Call) -> list[Value]:
    return tabulated(call, {0: partial(_in_bins, call.step)})


def _in_bins(binning: Any, value: Value) -> Category:
    special = [code for code in leaves(binning.special_codes) if code is not None]
    special = [own for code in special for own in np.ravel(code).tolist()]
    if getattr(binning, "dtype", "numerical") == "numerical":
        return tables.by_intervals(tables.as_number(value), [*binning.splits, *special])
    return tables.as_category(value, among=[*special, *(v for bin in binning.splits for v in bin)])


@formula("skrub", "TableVectorizer", "Cleaner")
def _vectoriser(call: Call) -> list[Value]:
    columns, name = call.given, current().step.name
    for _, step in call.step._pipeline.steps:
        columns = run_step(name, step, columns)
    return columns.values


@formula("skrub", "SelectCols", "DropCols", "CheckInputDataFrame")
def _selection(call: Call) -> list[Value]:
    values = call.given.values
    if len(values) == call.real.shape[1] and type(call.step).__name__ == "CheckInputDataFrame":
        return values
    return [values[call.given.labels.index(label)] for label in call.real.columns]


@formula("skrub", "ApplyToEachCol")
def _each_column(call: Call) -> list[Value]:
    applier, given, values = call.step, call.given, []
    for position, label in enumerate(given.labels):
        column, step = given.column(position), applier.transformers_.get(label)
        if step is None or applier.keep_original:
            values.append(column.value)
        if step is not None and applier.input_to_outputs_[label]:
            if not getattr(step, "__single_column_transformer__", False):
                column = Columns(column.real.to_frame(), column.values)
            values += inner_step(str(label), step, column).values
    return values


@formula("skrub", "DropUninformative", "PassThrough")
def _unchanged(call: Call) -> list[Value]:
    return call.given.values


@formula("skrub", "CleanNullStrings", "CleanCategories", "ToStr", "ToCategorical")
def _cleaned(call: Call) -> list[Value]:
    value, dtype = call.given.value, call.real.dtype
    if isinstance(value, Refused) or (
        isinstance(value, Number) and call.real.equals(call.given.real)
    ):
        return [value]
    column = tables.as_category(value)
    if nulls := getattr(call.step, "null_strings_", None):
        tables.mention(column, [*nulls, *_BLANKS])

    def run(series: Any) -> Any:
        return call.method(series.rename(call.given.real.name))

    return tables.tabulate(run, [column], {0: dtype}, reads_values=False)


@formula("skrub", "ToFloat", "ToFloat32")
def _to_float(call: Call) -> list[Value]:
    value = call.given.value
    if getattr(call.step, "_needs_str_replace", False):
        return _by_text(call)
    return [value if isinstance(value, Refused) else converted(value, FLOAT32, FLOAT32)]


@formula("skrub", "ToDatetime")
def _to_datetime(call: Call) -> list[Value]:
    value = call.given.value
    if not isinstance(value, Category):
        return [value]
    parsed = parsed_date(value, call.real.dtype, {"format": call.step.format_})
    return [parsed] if parsed else _by_text(call)


@formula("skrub", "StringEncoder", "MinHashEncoder")
def _by_text(call: Call) -> list[Value]:
    return tabulated(call, {0: tables.as_category}, reads_values=True)


@formula("skrub", "DatetimeEncoder")
def _date_parts(call: Call) -> list[Value]:
    encoder, time = call.step, call.given.value
    if encoder.periodic_encoding is not None:
        raise CannotTraceError("it has a periodic_encoding")
    spellings = {"total_seconds": "timestamp", "weekday": "isoweekday"}

    def part(name: str) -> Value:
        return number(dates.part(tables.as_number(time), spellings.get(name, name)), FLOAT64)

    return [tables.derived([time], partial(part, name)) for name in encoder.extracted_features_]
