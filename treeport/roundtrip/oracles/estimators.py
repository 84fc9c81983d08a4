"""The oracle for any object with scikit-learn's `predict`, called on a table of raw columns.

It serves sources that import as programs, and knows nothing of their steps. Rows that such a source
refuses are found by catching its errors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array, Bools
from treeport.importers.pipelines.flow import chain_of
from treeport.importers.pipelines.inputs import frame_of
from treeport.importers.registry import library_of
from treeport.importers.sklearn.categories import native_categories
from treeport.importers.sklearn.estimators import is_a, sklearn, stored_names
from treeport.importers.sklearn.wrappers import wrapped
from treeport.ir import UNSEEN, Answers, Feature, Program, Rows
from treeport.names import respelt
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.boosters import code_matrix
from treeport.roundtrip.oracles.pipelines import fits_its_type, in_its_type, positions_among
from treeport.roundtrip.oracles.user_tables import TAKES_CODES, model_columns, safe_for_boosters


def oracle(original: Any, model: Program) -> Oracle:
    """For a program with an offset, the rows lack that last column."""
    feed, own = FrameFeed(original, model), table_oracle(original, model)
    answer = own.answer
    return replace(
        own,
        answer=lambda rows: answer(feed.table(rows)),
        accepts=feed.accepts,
        answer_as_given=lambda table: answer(feed.as_given(table)),
    )


def table_oracle(original: Any, model: Program) -> Oracle:
    """An oracle whose `answer` takes a table in the source's own form, rather than `Rows`."""
    has_outputs = not model.is_classifier or hasattr(original, "predict_proba")

    def answer(table: Any) -> Answers:
        # Parallel workers add their trees in no fixed order, which would move labels at ties.
        with extras.require("joblib", "scikit-learn").parallel_config("sequential"):
            predictions = original.predict(table)
            predictions = predictions.toarray() if hasattr(predictions, "toarray") else predictions
            predictions = np.reshape(predictions, (len(predictions), -1))
            if not model.is_classifier:
                return Answers(predictions.astype(np.float64))
            outputs = original.predict_proba(table) if has_outputs else None
        return Answers(_concatenated(outputs, len(model.targets)), tuple(predictions.T))

    name = f"scikit-learn {sklearn().__version__}"
    if type(original).__module__.partition(".")[0] != "sklearn":
        name = f"this {type(original).__name__}"
    return Oracle(
        name if has_outputs else f"{name} (which gives only labels)",
        answer,
        classes=_classes(original, model),
        answer_as_given=answer,
    )


def _concatenated(outputs: Any, target_count: int) -> Any:
    if outputs is None:
        return None
    if isinstance(outputs, list):
        return np.hstack(outputs).astype(np.float64)
    matrix = np.asarray(outputs, dtype=np.float64)
    if target_count == 1:
        return matrix
    # For several labels, it gives only the probability of each being present.
    return np.stack([1 - matrix, matrix], axis=2).reshape(len(matrix), -1)


def _classes(original: Any, model: Program) -> tuple[tuple[object, ...], ...] | None:
    labels = getattr(original, "classes_", None)
    if labels is None or not model.is_classifier:
        return None
    if isinstance(labels, list):
        return tuple(tuple(own.tolist()) for own in labels)
    return (tuple(labels.tolist()),) if len(model.targets) == 1 else ((0, 1),) * len(model.targets)


class FrameFeed:
    """Converts `Rows` to the kind of frame or array that the source was fitted on."""

    def __init__(self, original: Any, model: Program) -> None:
        self._features = model.features[: len(model.features) - model.has_offset]
        first, own = _first_estimator(original), [feature.name for feature in self._features]
        self._stored = stored_names(first)
        count = getattr(first, "n_features_in_", None)
        if count is None and model.has_feature_names:
            self._stored = own  # A user's own class need not record what it was fitted on.
        names = self._stored or [f"x{k}" for k in range(count or len(own))]
        self._positions = positions_among(own, names)
        if self._stored:
            # A meta-estimator may have copied "a_b" from LightGBM, while its members need "a b".
            self._stored = respelt(self._stored, like=own)
        self._names = own if len(own) == len(names) else names
        parts = list(_nested_estimators(original))
        self._native = {library_of(part) for part in parts if _takes_category_columns(part)}
        # One member may take a column of integers as categories, and another as numbers.
        self._categorical = {
            feature.name
            for forest in model.forests
            if forest.origin.library.lower() in self._native
            for feature in forest.features
            if feature.is_named
        }
        # Categories that no part of the source holds are the user's names for its codes.
        self._takes_codes = (
            library_of(original) == "sklearn"
            and any(feature.is_named for feature in self._features)
            and not (self._native or any(map(_may_hold_categories, parts)))
        )
        self._with_none = {name for part in parts for name in _columns_with_none(part)}
        self._with_none.update(name for part in parts for name in _imputed_columns_with_none(part))
        self._objects = {name for part in parts for name in _columns_of_objects(part)}
        # CatBoost takes a category as an integer, but not as a float.
        self._integers = {
            feature.name
            for forest in model.forests
            if forest.origin.library == "CatBoost"
            for feature in forest.features
            if feature.is_named and all(type(value) is int for value in feature.categories or ())
        }

    def accepts(self, rows: Rows) -> Bools:
        accepted = np.ones(len(rows), dtype=bool)
        for feature, column in zip(self._features, rows.columns, strict=True):
            if not feature.is_text:
                accepted &= fits_its_type(
                    feature, column, in_its_type(feature, column).astype(float)
                )
            if feature.name in self._integers and not feature.is_text:
                accepted &= (column == np.trunc(column)) & (np.abs(column) <= 2**53)
            if feature.is_named and "xgboost" in self._native:
                # XGBoost refuses an unseen name in a frame, or before 3.3 mistakes it for another.
                accepted &= feature.encode(column) != UNSEEN
        return accepted

    def as_given(self, table: Any) -> Any:
        if self._takes_codes:
            raise ValueError(TAKES_CODES)
        table = model_columns(table, self._names, self._stored)
        return safe_for_boosters(table) if self._native else table

    def table(self, rows: Rows) -> Any:
        # Zeros stand for the columns that the source drops.
        columns: list[Any] = [np.zeros(len(rows))] * len(self._names)
        labels: Sequence[Any] = self._stored or range(len(columns))
        for position, feature, column in zip(
            self._positions, self._features, rows.columns, strict=True
        ):
            columns[position] = self._column(feature, column, labels[position])
        if self._stored is None and all(column.dtype.kind != "O" for column in columns):
            return np.column_stack(columns)
        return frame_of(labels, columns, "Checking a model that was fitted on a frame")

    def _column(self, feature: Feature, column: Array, label: object) -> Any:
        if feature.is_named and self._takes_codes:
            return code_matrix(Rows((column,)), [feature])[:, 0]
        if (feature.is_named and self._native) or feature.name in self._categorical:
            [values] = Rows((column,)).values([feature])
            known = dict.fromkeys([*(feature.categories or ()), *values])
            listed = [value for value in known if value is not None]
            return extras.require("pandas", "Comparing categories").Categorical(values, listed)
        if feature.is_text or label in self._objects:
            gap = None if label in self._with_none else np.nan
            is_missing = [value is None or value != value for value in column]
            return np.where(is_missing, gap, column.astype(object))  # type: ignore[arg-type]
        if feature.name in self._integers:
            return column.astype(np.int64)
        return in_its_type(feature, column)


def _first_estimator(source: Any) -> Any:
    """The estimator that received the raw columns in training."""
    while True:
        if is_a(source, "Pipeline") and (chain := chain_of(source)):
            source = chain[0][1]
        elif (inner := wrapped(source)) is not None:
            source = inner
        else:
            return source


def _nested_estimators(source: object) -> Iterator[Any]:
    """The source, and every estimator that it holds, however deeply."""
    pending, seen = [source], {id(source)}
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            held = list(part)
        else:
            yield part
            held = list(getattr(part, "__dict__", {}).values())
        for value in held:
            is_holder = isinstance(value, list | tuple) or library_of(value) is not None
            if is_holder and id(value) not in seen:
                seen.add(id(value))
                pending.append(value)


def _takes_category_columns(part: Any) -> bool:
    """LightGBM and XGBoost find a name's code only in a frame's category column."""
    known = getattr(part, "__dict__", {})
    if library_of(part) == "lightgbm":
        return bool(known.get("pandas_categorical"))
    return library_of(part) == "xgboost" and "handle" in known and "c" in (part.feature_types or ())


def _may_hold_categories(part: Any) -> bool:
    if is_a(part, "Pipeline") or library_of(part) not in ("sklearn", "lightgbm", "xgboost"):
        return True
    return bool(native_categories(part))


def _encoded_columns(part: Any) -> Iterator[tuple[str, Any]]:
    """Each column of an encoder that was fitted on a frame, with its categories."""
    known = getattr(part, "__dict__", {})
    return zip(known.get("feature_names_in_", ()), known.get("categories_", ()), strict=False)


def _columns_of_objects(part: Any) -> list[str]:
    """An encoder that was fitted on numbers in an object column fails on a numeric one."""
    pairs = _encoded_columns(part)
    return [name for name, values in pairs if getattr(values, "dtype", None) == np.dtype(object)]


def _columns_with_none(part: Any) -> list[str]:
    """The columns whose missing values were None in training. scikit-learn tells None from NaN."""
    known = getattr(part, "__dict__", {})
    if known.get("missing_values", np.nan) is None:
        return list(known.get("feature_names_in_", ()))
    pairs = _encoded_columns(part)
    return [name for name, values in pairs if any(value is None for value in values)]


def _imputed_columns_with_none(part: Any) -> Iterator[str]:
    """No NaN passes an imputer, so one after it was a None that pandas turned into NaN."""
    steps = [step for _, step in chain_of(part)] if is_a(part, "Pipeline") else []
    for first, second in pairwise(steps):
        if is_a(first, "SimpleImputer") and hasattr(second, "categories_"):
            pairs = zip(stored_names(second) or (), second.categories_, strict=False)
            yield from (name for name, values in pairs if any(v != v for v in values))
