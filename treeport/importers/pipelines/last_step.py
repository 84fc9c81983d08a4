"""The estimator at the end of a pipeline, which may come from any library."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from treeport import extras
from treeport.errors import InputError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.overrides import refuse_overrides
from treeport.importers.pipelines.flow import Flow, chain_of
from treeport.importers.pipelines.inputs import follow, library_column, pipeline_input
from treeport.importers.pipelines.steps import EncoderStep, dense
from treeport.importers.registry import import_source, library_of
from treeport.importers.sklearn.categories import missing_in_training
from treeport.importers.sklearn.estimators import is_a
from treeport.importers.sklearn.wrappers import unwrapped
from treeport.ir import Forest, require_forest
from treeport.tables.frames import as_table
from treeport.tables.table import Column, Table


def last_estimator(pipeline: Any) -> Any:
    return unwrapped(chain_of(pipeline)[-1][1])


def import_last_step(
    pipeline: Any, flow: Flow, sample: dict[int, Column], options: ImportOptions
) -> Forest:
    """Import the final estimator, with one feature for each of the flow's output signals."""
    name, last = chain_of(pipeline)[-1]
    refuse_overrides(last)
    # scikit-learn's estimators store their categories. Others may need to be given them.
    needs_categories = (
        library_of(last_estimator(pipeline)) != "sklearn" and not flow.output.is_sparse
    )
    inner = ImportOptions(
        feature_names=_raw_names(flow) if needs_categories else None,
        categories=_categories(pipeline, flow, options, needs_categories),
        data=_transformed(pipeline, flow, sample) if sample and needs_categories else None,
        # With a sample, `with_integers_rounded` has already handled this.
        may_be_integer_array=not sample and all(s.is_raw for s in flow.output.signals),
        missing=options.missing,
    )
    advice = "End the Pipeline with a tree model."
    model = require_forest(import_source(last, inner), "Folding the steps before it", advice)
    if len(model.features) != len(flow.output.signals):
        raise InputError(
            f'Step "{name}" takes {len(model.features)} columns, but the steps before it give '
            f"{len(flow.output.signals)}. Fit the Pipeline as a whole."
        )
    for k in inputs_with_none(pipeline):
        if (signal := flow.output.signals[k]).path:
            raise UnsupportedError(
                f'In column "{signal.raw.name}", None passed an imputer in training, and step '
                f'"{name}" took it for a category. Replace None with NaN, and train again.'
            )
    if flow.output.is_sparse and _sends_sparse_nan_right(last_estimator(pipeline)):
        trees = [replace(tree, missing_child=(~tree.is_leaf).astype(int)) for tree in model.trees]
        return replace(model, trees=tuple(trees))
    return model


def _sends_sparse_nan_right(estimator: Any) -> bool:
    """An IsolationForest accepts NaN in a sparse matrix, but before 1.10 sends it right."""
    return is_a(estimator, "IsolationForest") and not hasattr(
        estimator.estimators_[0].tree_, "split_kind"
    )


def inputs_with_none(pipeline: Any) -> list[int]:
    """The inputs in which the last step itself treats None as a category."""
    return [
        k for k, seen in missing_in_training(last_estimator(pipeline)).items() if "None" in seen
    ]


def reads_absent_as_missing(pipeline: Any, flow: Flow) -> bool:
    """XGBoost reads an entry that a sparse matrix omits as missing. Other libraries read 0."""
    return flow.output.is_sparse and library_of(last_estimator(pipeline)) == "xgboost"


def with_integers_rounded(pipeline: Any, flow: Flow, sample: dict[int, Column]) -> Flow:
    """LightGBM casts a matrix of integers to float32, so give such columns that type."""
    passed = {signal.raw for signal in flow.output.signals if signal.is_raw}
    if (
        library_of(last_estimator(pipeline)) != "lightgbm"
        or flow.output.is_frame
        or not (sample and passed)
        or any(sample[column.position].values.dtype.kind not in "biu" for column in passed)
    ):
        return flow
    row = {k: library_column(flow.raw[k], column.values[:1]) for k, column in sample.items()}
    as_given = [
        replace(c, dtype=row[c.position].dtype) if c.position in row else c for c in flow.raw
    ]
    is_frame = flow.is_frame or len({values.dtype for values in row.values()}) > 1
    table = pipeline_input(pipeline, Flow(as_given, is_frame), row)
    if dense(through_steps(pipeline, table)).dtype.kind not in "iu":
        return flow
    rounded = {column for column in passed if column.dtype == np.float64}
    dtypes = [np.dtype(np.float32) if column in rounded else column.dtype for column in flow.raw]
    return follow(pipeline, [column.name for column in flow.raw], dtypes)


def as_last_step_reads(pipeline: Any, table: Any) -> list[Column]:
    """The columns of what the steps gave, after LightGBM's cast of a matrix of integers."""
    is_integers = isinstance(table, np.ndarray) and table.dtype.kind in "iu"
    if is_integers and library_of(last_estimator(pipeline)) == "lightgbm":
        table = table.astype(np.float32)
    return as_table(table).columns()


def _raw_names(flow: Flow) -> list[str]:
    """Names for the last step's inputs, so that its messages name the user's columns."""
    names = [signal.raw.name for signal in flow.output.signals]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} (input {k})" for k, name in enumerate(names)]


def _categories(
    pipeline: Any, flow: Flow, options: ImportOptions, needs_categories: bool
) -> dict[int, list[Any]]:
    """The categories of the last step's inputs, from `categories=` or from an encoder's outputs."""
    given = {c: options.given_categories(c.position, c.name) for c in flow.raw}
    last = last_estimator(pipeline)
    hashed = set(last.get_cat_feature_indices()) if library_of(last) == "catboost" else set()
    categories, unused = {}, [column for column, values in given.items() if values is not None]
    for k, signal in enumerate(flow.output.signals):
        step, output = signal.path[-1] if signal.path else (None, 0)
        if needs_categories and signal.is_raw and (values := given[signal.raw]) is not None:
            fills = [value for value in signal.raw.imputer_values if isinstance(value, str)]
            categories[k] = list(dict.fromkeys([*values, *fills]))
            unused = [column for column in unused if column is not signal.raw]
        elif k in hashed and isinstance(step, EncoderStep):
            categories[k] = [
                int(value) for value in np.unique(step.outputs(output)) if value == value
            ]
    if unused:
        raise InputError(
            f'categories names "{unused[0].name}", but the pipeline already says how that column '
            "is read. Leave it out."
        )
    return categories


def _transformed(pipeline: Any, flow: Flow, sample: dict[int, Column]) -> Table | None:
    """The sample as the last step would see it, if any raw column reaches it as categories."""
    last = last_estimator(pipeline)
    passed = {signal.raw.position for signal in flow.output.signals if signal.is_raw}
    if library_of(last) != "catboost" and not any(sample[k].categories for k in passed):
        return None
    columns: dict[int, Any] = {}
    for position, column in sample.items():
        columns[position] = library_column(flow.raw[position], column.values)
        if column.categories is not None:
            pandas = extras.require("pandas", "A Pipeline that takes categories")
            columns[position] = pandas.Categorical(
                column.values, column.categories, column.is_ordered
            )
    table = through_steps(pipeline, pipeline_input(pipeline, flow, columns))
    return Table(as_table(table).columns(), has_names=False)


def through_steps(pipeline: Any, table: Any) -> Any:
    for name, step in chain_of(pipeline)[:-1]:
        try:
            table = step.transform(table)
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f'Step "{name}" cannot transform the rows given as data: {error}. '
                "Give rows like those that the pipeline was fitted on."
            ) from error
    return table
