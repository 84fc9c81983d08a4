"""FLAML's AutoML: its best learner, behind the preprocessing that FLAML applies to a frame."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from treeport.errors import InputError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.pipelines.described import filled, fold, looked_up, raw_signal
from treeport.importers.pipelines.signals import RawColumn
from treeport.importers.pipelines.steps import Label
from treeport.importers.registry import import_source, library_of
from treeport.ir import Expr, Feature, Forest, Input, ProgramBuilder, Scorer
from treeport.ir.expressions import call, is_missing, item, where
from treeport.ir.renaming import with_classes, with_feature_names, with_fields

_MISSING = "__NAN__"
"""FLAML's category for a missing or unseen value."""
_STEP = Label("preprocessing", "DataTransformer")
_TASKS = ("binary", "multiclass", "classification", "regression", "rank")
# The classes whose `_preprocess` at most turns categories into codes or text.
_PLAIN_LEARNERS = ("SKLearnEstimator", "LGBMEstimator", "CatBoostEstimator")
_ORDINAL_OF_1970 = 719163
_DATE_PARTS: dict[str, Callable[[Expr], Expr]] = {
    "": lambda seconds: call("floor", seconds / 86400) + _ORDINAL_OF_1970,
    "year_": lambda seconds: call("year", seconds),
    "month_": lambda seconds: call("month", seconds),
    "day_": lambda seconds: call("day", seconds),
    "hour_": lambda seconds: call("hour", seconds),
    "minute_": lambda seconds: call("minute", seconds),
    "second_": lambda seconds: call("second", seconds),
    "dayofweek_": lambda seconds: call("weekday", seconds),
    "dayofyear_": lambda seconds: call("day_of_year", seconds),
    "quarter_": lambda seconds: call("ceil", call("month", seconds) / 3),
}


@dataclass(frozen=True)
class _Input:
    """One column as the learner gets it."""

    column: Any
    """The raw column's label."""
    fill: Any
    """The replacement for a missing value or an unseen category."""
    table: dict[Any, Any] | None = None
    """What each category becomes."""
    date_part: str | None = None


def convert(automl: Any, options: ImportOptions) -> Scorer:
    estimator = _best_estimator(automl)
    if not (columns := raw_columns(automl)):
        model = import_source(estimator, options)  # An array, or skip_transform.
    else:
        names = options.names(len(columns), columns, "")
        model = with_feature_names(
            _with_preprocessing(automl._transformer, estimator, columns, names), names
        )
    if model.is_classifier and automl._label_transformer:
        model = with_classes(model, [automl._label_transformer.classes_])
    version = import_module("flaml").__version__
    note = f"{model.origin.note} It is the best model of FLAML {version}, with its preprocessing."
    return with_fields(model, origin=replace(model.origin, note=note.strip()))


def _best_estimator(automl: Any) -> Any:
    """The best learner as its own library's object, without FLAML's wrapper."""
    if not hasattr(automl, "best_model_for_estimator"):
        raise UnsupportedError(
            f"Cannot convert FLAML's {type(automl).__name__}. Pass the AutoML object itself, "
            "which also holds the preprocessing."
        )
    if (learner := automl.model) is None:
        raise InputError("This AutoML holds no model. Call fit, with a budget that is enough.")
    if (task := automl._state.task.name) not in _TASKS:
        raise UnsupportedError(
            f'Cannot convert an AutoML whose task is "{task}". '
            "treeport reads classification, regression and ranking."
        )
    if library_of(learner) != "sklearn":
        return _unwrapped(learner)
    if getattr(automl._transformer, "_cat_columns", None):
        # Its last learner numbers the categories anew in each batch.
        raise UnsupportedError(
            "Cannot convert an AutoML that stacks its learners on columns of categories. "
            "Fit it with ensemble=False."
        )
    stack = copy.copy(learner)
    stack.estimators_ = [_unwrapped(member) for member in learner.estimators_]
    if library_of(stack.final_estimator_) == "flaml":
        stack.final_estimator_ = _unwrapped(stack.final_estimator_)
    return stack


def _unwrapped(learner: Any) -> Any:
    if learner._preprocess.__qualname__.partition(".")[0] not in _PLAIN_LEARNERS:
        raise UnsupportedError(
            f"This AutoML uses a {type(learner).__name__}, which treeport does not read. Fit it "
            'with an estimator_list from: "lgbm", "xgboost", "xgb_limitdepth", "catboost", "rf", '
            '"extra_tree", "histgb", "lrl1", "lrl2".'
        )
    return learner.estimator


def raw_columns(automl: Any) -> list[Any]:
    """The labels of the columns that FLAML kept, categories first. The training order is lost."""
    steps = automl._transformer
    if not hasattr(steps, "_cat_columns"):
        return []
    parts = _date_parts(steps).keys() - set(steps._datetime_columns)
    return [*steps._cat_columns, *(name for name in steps._num_columns if name not in parts)]


def _date_parts(steps: Any) -> dict[Any, tuple[Any, str]]:
    """For each number that FLAML may take from a date: the date's column, and the part."""
    dates = steps._datetime_columns
    return {f"{part}{c}" if part else c: (c, part) for c in dates for part in _DATE_PARTS}


def _with_preprocessing(steps: Any, estimator: Any, columns: list[Any], names: list[str]) -> Scorer:
    estimator, tables = _on_categories(estimator, _categories(steps))
    inputs = [*tables, *_numbers(steps)]
    known = {
        k: [*dict.fromkeys([*each.table.values(), each.fill])]
        for k, each in enumerate(inputs)
        if each.table is not None and isinstance(each.fill, str)
    }
    inner = import_source(estimator, ImportOptions(categories=known, may_be_integer_array=False))
    if isinstance(inner, Forest) and not steps._datetime_columns:
        return _folded(inner, inputs, columns, names)
    return _as_steps(inner, inputs, columns, names)


def _categories(steps: Any) -> dict[Any, list[Any]]:
    """For each categorical column, the list whose positions FLAML uses as codes."""
    if encoder := getattr(steps, "_ordinal_encoder", None):
        lists = ([*dict.fromkeys([*values, _MISSING])] for values in encoder.categories_)
        return dict(zip(steps._cat_columns, lists, strict=True))
    if steps._cat_columns and not getattr(steps, "_cat_categories", None):
        raise UnsupportedError(
            "The FLAML that fitted this AutoML numbers categories anew in each batch, so a row's "
            "answer depends on the other rows. Update FLAML, and fit it again."
        )
    return {column: list(steps._cat_categories[column]) for column in steps._cat_columns}


def _on_categories(estimator: Any, categories: dict[Any, list[Any]]) -> tuple[Any, list[_Input]]:
    """The estimator, and what it gets for each category: a code, or for CatBoost text."""
    library, own_lists = library_of(estimator), list(categories.values())
    if library == "lightgbm" and categories:
        # LightGBM has its own lists, which may mix numbers with text. The copy takes their codes.
        own_lists, estimator = estimator.booster_.pandas_categorical, copy.deepcopy(estimator)
        estimator.booster_.pandas_categorical = None
    inputs = []
    for (column, values), own in zip(categories.items(), own_lists, strict=True):
        code_of = {v: str(v) if library == "catboost" else float(k) for k, v in enumerate(own)}
        table = {v: code_of.get(v, math.nan) for v in values if v != _MISSING}
        inputs.append(_Input(column, code_of.get(_MISSING, math.nan), table))
    return estimator, inputs


def _numbers(steps: Any) -> list[_Input]:
    if not steps._num_columns:
        return []
    medians = steps.transformer.named_transformers_["continuous"].statistics_.tolist()
    parts, inputs = _date_parts(steps), []
    for name, median in zip(steps._num_columns, medians, strict=True):
        column, part = parts.get(name, (name, None))
        inputs.append(_Input(column, median, date_part=part))
    return inputs


def _folded(inner: Forest, inputs: list[_Input], columns: list[Any], names: list[str]) -> Forest:
    raw = {c: RawColumn(k, names[k], np.dtype(np.float64)) for k, c in enumerate(columns)}
    signals = [
        filled(raw_signal(raw[each.column]), _STEP, each.fill)
        if each.table is None
        else looked_up(
            raw_signal(raw[each.column]), _STEP, each.table, unseen=each.fill, missing=each.fill
        )
        for each in inputs
    ]
    return fold(inner, signals, list(raw.values()))


def _as_steps(inner: Scorer, inputs: list[_Input], columns: list[Any], names: list[str]) -> Scorer:
    """The preprocessing as a program's steps, since dates and non-forests cannot be folded."""
    input_of = {each.column: each for each in inputs}
    features = [
        Feature(
            name, None if each.table is None else [*each.table], is_date=each.date_part is not None
        )
        for name, each in zip(names, map(input_of.__getitem__, columns), strict=True)
    ]
    builder, reads = ProgramBuilder(features), []
    for each, feature in zip(inputs, inner.features, strict=True):
        value: Expr = Input(columns.index(each.column))
        if each.table is not None:
            entries = np.array([each.fill, *each.table.values()], object)
            codes = feature.encode(entries) if feature.is_named else entries
            reads.append(item(where(is_missing(value), 0, value + 1), codes))
        else:
            value = value if each.date_part is None else _DATE_PARTS[each.date_part](value)
            reads.append(where(is_missing(value), each.fill, value))
    return builder.build(builder.include(inner, reads), origin=inner.origin)
