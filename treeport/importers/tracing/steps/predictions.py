"""Hand traced columns to a model: the one after the steps, or one that their code calls."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treeport.errors import InputError, TreeportError
from treeport.importers.options import ImportOptions
from treeport.importers.registry import import_source
from treeport.importers.sklearn.composites import decision_values
from treeport.importers.sklearn.estimators import is_a
from treeport.importers.tracing.columns import Columns, attempt, dtypes_of
from treeport.importers.tracing.operations.parsing import parsed_date, parsed_number
from treeport.importers.tracing.symbolic import arithmetic, casts, tables
from treeport.importers.tracing.symbolic.nodes import Predicted
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, expr_of, node, number
from treeport.importers.tracing.symbolic.values import (
    FLOAT64,
    Category,
    Number,
    Refused,
    Value,
    is_na,
    objects,
)
from treeport.ir import Expr, Feature, ProgramBuilder, Result, Rows, Scorer
from treeport.ir.expressions import call
from treeport.ir.program_builder import code_of
from treeport.tables.frames import as_table
from treeport.tables.table import Column


def options_for(real: Any) -> ImportOptions:
    """The options for importing the model that receives these rows."""
    rows = real.toarray() if hasattr(real, "toarray") else real
    rows = rows if rows.ndim == 2 else np.asarray(rows)[:, None]
    return ImportOptions(
        data=as_table(rows),
        data_as_given=rows,
        may_be_integer_array=False,
        is_sparse=hasattr(real, "toarray"),
    )


def positions_read(model: Scorer, given: Columns) -> list[int]:
    """The column position of each of the model's features."""
    position_of = {str(label): k for k, label in enumerate(given.labels)} if given.is_frame else {}
    if all(name in position_of for name in model.feature_names):
        return [position_of[name] for name in model.feature_names]
    if len(model.features) != len(given.values):
        absent = [name for name in model.feature_names if name not in position_of]
        raise InputError(
            f"The model takes {len(model.features)} columns, but the code before it gives "
            f"{len(given.values)} for the rows of data="
            + f', without "{absent[0]}"' * given.is_frame
            + ". Give the rows that it was trained on, with just the columns of training."
        )
    return list(range(len(model.features)))


def reads_of(model: Scorer, given: Columns) -> list[Value]:
    """What each feature reads: a number, or the code of a named category."""
    trace, pairs = current(), list(zip(model.features, positions_read(model, given), strict=True))
    if any(forest.origin.library == "CatBoost" for forest in model.forests):
        # CatBoost rejects floats as categories.
        named = [given.values[k] for feature, k in pairs if feature.is_named]
        trace.integer_inputs |= trace.inputs_of(v.expr for v in named if isinstance(v, Number))
    for feature, k in pairs:
        # LightGBM casts a matrix to float32 only while it holds integers alone.
        if feature.input_dtype == "float32" and given.values[k].dtype == np.int64:
            trace.integer_inputs |= trace.inputs_of([expr_of(given.values[k])])
    return [attempt(f'"{f.name}"', _as_read_by, f, given.values[k]) for f, k in pairs]


def _as_read_by(feature: Feature, value: Value) -> Value:
    if isinstance(value, Refused):
        return value
    if feature.is_text:
        column = tables.as_category(value, among=feature.categories)
        present = objects([None if is_na(entry) else entry for entry in column.table])
        codes = feature.encode(Column("", present).texts())
        read: Value = number(tables.looked_up(column.key, codes), FLOAT64)
        return replace(read, doubts=column.doubts)
    if isinstance(value, Category) and not isinstance(casts.as_numeric(value), Number):
        value = _parsed(feature, value) or value
    own = casts.converted_to_number(value)
    expr = code_of(own.number, feature) if feature.is_named else own.number
    return replace(own, expr=node(expr), dtype=FLOAT64)


def _parsed(feature: Feature, value: Category) -> Value | None:
    if feature.is_date:
        return parsed_date(value, np.dtype("M8[us]"), {"format": feature.text_format or None})
    return parsed_number(value, FLOAT64)


def predicted(estimator: Any, method: str, given: Columns, real: Any) -> list[Value]:
    dtypes = dtypes_of(real)
    if is_a(estimator, "_BaseKMeans") and method == "predict":

        def nearest() -> Value:
            # As in the library, the row's own square is left out of each distance.
            centres = estimator.cluster_centers_
            scores = arithmetic.linear(
                given.values, 2 * centres.T, -(centres**2).sum(axis=1), centres.dtype
            )
            position = node(call("argmax", *(tables.as_number(own).number for own in scores)))
            return tables.from_table(*_positions(position, range(len(scores))), dtypes[0])

        return [tables.derived(given.values, nearest)]
    model = _imported(estimator, given)
    reads = reads_of(model, given)

    def column(position: int, dtype: Any) -> Value:
        pick = partial(_output, estimator, model, method, position)
        operands = tuple(tables.as_number(read).number for read in reads)
        identity = f"{method} {id(estimator)} {position}"
        value = node(
            Predicted(
                identity, operands, function=_on_columns(model, pick), formula=pick, model=model
            )
        )
        if method == "predict" and model.is_classifier:
            return tables.from_table(*_positions(value, model.targets[position].classes), dtype)
        return number(arithmetic.approximate(value, dtype), dtype)

    return [tables.derived(reads, partial(column, *pair)) for pair in enumerate(dtypes)]


def _positions(position: Expr, labels: Any) -> tuple[Any, Any]:
    return tables.new_key(position, len(labels)), objects([*labels, math.nan, math.nan])


def _imported(estimator: Any, given: Columns) -> Scorer:
    known = current().knowledge.models
    if id(estimator) not in known:
        try:
            known[id(estimator)] = estimator, import_source(estimator, options_for(given.real))
        except TreeportError as error:
            raise CannotTraceError(str(error).partition(". ")[0]) from None
    model: Scorer = known[id(estimator)][1]
    return model


def _output(estimator: Any, model: Scorer, method: str, position: int, result: Result) -> Expr:
    if method == "predict":
        return result.values[position]
    if method == "predict_proba":
        return result.probabilities[position]
    if is_a(estimator, "IsolationForest"):
        return -result.probabilities[0] - float(estimator.offset_) * (method != "score_samples")
    return decision_values(estimator, model, result)[position]


def _on_columns(model: Scorer, pick: Callable[[Result], Expr]) -> Callable[..., Any]:
    builder = ProgramBuilder([Feature(name) for name in model.feature_names])
    # A bare input would be matched to the model's categories by value, and these are codes.
    result = builder.include(model, [own * 1 for own in builder.inputs])
    program = builder.build(Result.of_values([pick(result)]))
    return lambda *columns: program.answer(Rows(columns)).predictions()
