"""A Spark model's own `transform`."""

from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array, Bools
from treeport.errors import EngineError, InputError
from treeport.importers.pipelines.signals import RawColumn
from treeport.importers.spark import live
from treeport.importers.spark.pipeline import Reading, read_pipeline
from treeport.ir import Answers, Feature, Rows, Scorer
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.pipelines import fits_its_type, in_its_type

_ROW_NUMBER = "treeport_row"
_LARGEST_EXACT_INTEGER = 2**53


def oracle(original: Any, model: Scorer) -> Oracle:
    stages, features = live.stages_of(original), model.features
    names = [raw.name for raw in read_pipeline(stages, lambda _: None).columns]
    if len(names) != len(features):
        raise InputError(
            f"The Spark model takes {len(names)} columns, and the export {len(features)}. "
            "Pass the model that the export was made from."
        )
    types = {
        n: np.dtype(object if f.is_text else f.input_dtype)
        for n, f in zip(names, features, strict=True)
    }
    reading, spark = read_pipeline(stages, types.get), live.session()

    def accepts(rows: Rows) -> Bools:
        typed = [_typed(*pair) for pair in zip(features, rows.columns, strict=True)]
        accepted = ~reading.frame.is_refused(reading.columns, typed)
        for raw, feature, column, cast in zip(
            reading.columns, features, rows.columns, typed, strict=True
        ):
            if not feature.is_text:
                accepted &= fits_its_type(feature, column, cast)
            if feature.input_dtype == "int64":
                needs_nan = np.isnan(column) & (raw in reading.frame.as_nan)
                accepted &= ~(needs_nan | (np.abs(column) > _LARGEST_EXACT_INTEGER))
        return accepted

    def answer(rows: Rows) -> Answers:
        frame = _frame(spark, reading, features, rows)
        return _answers(original.transform(frame), reading, model, len(rows))

    classes = (reading.classes(model.output_count),) if model.is_classifier else None
    return Oracle(f"Spark {spark.version}", answer, accepts, classes)


def _typed(feature: Feature, column: Array) -> Array:
    """Each number as the nearest of the column's type, still held as a float64."""
    if feature.is_text:
        return column
    return np.where(np.isnan(column), column, in_its_type(feature, column))


def _frame(spark: Any, reading: Reading, features: tuple[Feature, ...], rows: Rows) -> Any:
    """Built through Arrow, which keeps null apart from NaN and needs no Python worker."""
    arrow = extras.require("pyarrow", "Giving rows to Spark")
    columns: dict[RawColumn, Any] = {}
    for raw, feature, column in zip(reading.columns, features, rows.columns, strict=True):
        if feature.is_text:
            columns[raw] = arrow.array(column, arrow.string())
        else:
            is_null = np.isnan(column) & (raw not in reading.frame.as_nan)
            columns[raw] = arrow.array(in_its_type(feature, column), mask=is_null)
    table = {_ROW_NUMBER: arrow.array(np.arange(len(rows)))}
    for name, places in reading.frame.raw_vectors.items():
        matrix = np.column_stack([columns.pop(raw).to_numpy() for raw in places])
        table[name] = arrow.array(matrix.astype(np.float64).tolist())
    table |= {raw.name: values for raw, values in columns.items()}
    if (label := reading.label_column) is not None:
        table[label.name] = arrow.array([reading.frame.any_value(label)] * len(rows))
    frame = spark.createDataFrame(arrow.table(table)).coalesce(1)
    to_vector = extras.require("pyspark.ml.functions", "A Spark model").array_to_vector
    for name in reading.frame.raw_vectors:
        frame = frame.withColumn(name, to_vector(_column(name)))
    return frame


def _answers(scored: Any, reading: Reading, model: Scorer, row_count: int) -> Answers:
    params = reading.model.params
    names = [_ROW_NUMBER, params.text("predictionCol")]
    if model.is_classifier:
        if reading.namer is not None:
            names[1] = reading.namer.params.text("outputCol")
        names += filter(None, [params.text("probabilityCol")])
    results = sorted(scored.select(*map(_column, names)).collect(), key=lambda row: row[0])
    if len(results) != row_count:
        raise EngineError(f"Spark answered only {len(results):,} of {row_count:,} rows.")
    predictions = np.array([row[1] for row in results])
    if not model.is_classifier:
        return Answers(predictions[:, None])
    outputs = np.array([row[2].toArray() for row in results]) if names[2:] else None
    return Answers(outputs, (predictions,))


def _column(name: str) -> Any:
    """The name is quoted, since Spark reads a dot as access to a struct's field."""
    quoted = name.replace("`", "``")
    return extras.require("pyspark.sql.functions", "A Spark model").col(f"`{quoted}`")
