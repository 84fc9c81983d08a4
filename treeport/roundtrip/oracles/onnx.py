"""The oracle for an ONNX model, run by onnxruntime."""

from copy import deepcopy
from typing import Any

import numpy as np

from treeport.arrays import Array, Bools
from treeport.errors import EngineError
from treeport.importers.onnx import convert
from treeport.importers.options import ImportOptions
from treeport.ir import UNSEEN, Answers, Feature, Rows, Scorer
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.user_tables import TAKES_CODES, model_columns
from treeport.runtimes.onnx import OnnxRuntime
from treeport.tables.frames import as_table


def oracle(original: Any, model: Scorer) -> Oracle:
    plain = convert(original, ImportOptions())
    runtime = OnnxRuntime(_taking_unknown_values(original), plain)
    pairs = list(zip(model.features, plain.features, strict=False))
    has_sets = any(
        attribute.name == "membership_values"
        for node in original.graph.node
        for attribute in node.attribute
    )

    def as_fed(rows: Rows) -> Rows:
        return Rows(tuple(_as_fed(*pair, c) for pair, c in zip(pairs, rows.columns, strict=True)))

    def answer(rows: Rows) -> Answers:
        try:
            return runtime.run(as_fed(rows))
        # Some operators refuse NaN. The caller then isolates those rows.
        except EngineError as error:
            raise ValueError(str(error).rpartition("Status Message: ")[2]) from error

    def accepts(rows: Rows) -> Bools:
        fed = as_fed(rows)
        columns = zip(plain.features, fed.columns, runtime.admit(fed).columns, strict=True)
        held = [_holds(*entry) for entry in columns]
        if has_sets:
            held += map(_is_safe_in_sets, plain.features, fed.columns)
        return np.asarray(np.all(held, axis=0))

    def answer_as_given(table: Any) -> Answers:
        """onnxruntime accepts only the graph's input types, so the columns are cast to them."""
        if any(ours.categories != theirs.categories for ours, theirs in pairs):
            raise ValueError(TAKES_CODES)
        columns = as_table(model_columns(table, model.feature_names)).columns()
        typed = zip(plain.features, columns, strict=True)
        rows = Rows(tuple(c.texts() if f.is_text else c.numbers() for f, c in typed))
        if not accepts(rows).all():
            raise ValueError("its inputs cannot hold some of the values")
        return runtime.run(rows)

    classes = tuple(t.classes or () for t in plain.targets) if plain.is_classifier else None
    return Oracle(runtime.engine, answer, accepts, classes, answer_as_given)


def _taking_unknown_values(original: Any) -> bytes:
    """Make each OneHotEncoder give zeros for unknown values, so that one cannot fail a batch."""
    proto = deepcopy(original)
    for node in proto.graph.node:
        for attribute in node.attribute if node.op_type == "OneHotEncoder" else ():
            if attribute.name == "zeros":
                attribute.i = 1
    content: bytes = proto.SerializeToString()
    return content


def _as_fed(ours: Feature, theirs: Feature, column: Array) -> Array:
    """Where `categories=` named a column's codes, the graph still takes the codes."""
    if not ours.is_named or ours.categories == theirs.categories:
        return column
    codes = ours.encode(column)
    return np.where(codes == UNSEEN, np.nan, codes)


def _holds(feature: Feature, column: Array, admitted: Array) -> Bools:
    """Whether the graph's input can hold each value."""
    if feature.is_text:
        return np.asarray(column == admitted)
    with np.errstate(invalid="ignore", over="ignore"):
        is_exact: Bools = column.astype(feature.input_dtype) == column
    if not feature.input_dtype.startswith("float"):
        return is_exact
    return is_exact | np.isnan(column) | (not feature.is_categorical)


def _is_safe_in_sets(feature: Feature, column: Array) -> Bools:
    """onnxruntime drops the fraction before it looks in some sets, though the standard does not."""
    if feature.is_text or not feature.is_categorical:
        return np.ones(len(column), bool)
    return np.asarray((column == np.trunc(column)) | (feature.encode(column) != UNSEEN))
