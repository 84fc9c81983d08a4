"""Convert probe rows to a Pipeline's input, with each column in the type it was folded for."""

from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array, Bools
from treeport.errors import InputError
from treeport.importers.pipelines import inputs
from treeport.importers.pipelines.flow import probing
from treeport.importers.pipelines.last_step import inputs_with_none, last_estimator
from treeport.importers.pipelines.refusals import refused_by_flow
from treeport.importers.registry import library_of
from treeport.importers.sklearn.estimators import stored_names
from treeport.ir import UNSEEN, Feature, Forest, Rows
from treeport.roundtrip.oracles.boosters import code_matrix
from treeport.roundtrip.oracles.user_tables import (
    model_columns,
    require_categories,
    safe_for_boosters,
)


class PipelineFeed:
    def __init__(self, pipeline: Any, model: Forest) -> None:
        self._pipeline, self._features = pipeline, model.features
        first = inputs.first_step(pipeline)
        self._stored = stored_names(first)
        names = self._stored or [f"x{k}" for k in range(first.n_features_in_)]
        self._positions = positions_among(model.feature_names, names)
        has_all = len(model.features) == len(names)
        self._names = model.feature_names if has_all else names
        """The columns that the pipeline takes, as named in the user's table."""
        dtypes = [np.dtype(float)] * len(names)
        for position, feature in zip(self._positions, model.features, strict=True):
            dtypes[position] = np.dtype(feature.input_dtype)
        with probing():
            self._flow = inputs.follow(pipeline, names, dtypes)
            self._refused = refused_by_flow(self._flow, last_estimator(pipeline))
        self._passed = {s.raw.position for s in self._flow.output.signals if not s.path}
        signals = self._flow.output.signals
        self._with_none = {signals[k].raw.position for k in inputs_with_none(pipeline)}

    def accepts(self, rows: Rows) -> Bools:
        accepted = np.ones(len(rows), dtype=bool)
        seen = {}
        for position, feature, column in zip(
            self._positions, self._features, rows.columns, strict=True
        ):
            seen[position] = (
                column if feature.is_text else in_its_type(feature, column).astype(float)
            )
            if not feature.is_text:
                accepted &= fits_its_type(feature, column, seen[position])
            if feature.is_named and position in self._passed and self._misreads_unseen:
                accepted &= feature.encode(column) != UNSEEN
        for raw, lookup in self._refused:
            values = inputs.library_column(raw, seen[raw.position])
            if values.dtype == object:
                accepted &= np.array([not lookup.cell_of(value) for value in values], dtype=bool)
            else:
                accepted &= lookup.cells_of(values) == 0
        return accepted

    @property
    def _misreads_unseen(self) -> bool:
        """XGBoost refuses an unseen name in a frame, or before 3.3 mistakes it for another."""
        return library_of(last_estimator(self._pipeline)) == "xgboost"

    def as_given(self, table: Any) -> Any:
        table = model_columns(table, self._names, self._stored)
        pairs = zip(self._positions, self._features, strict=True)
        passed = [f for position, f in pairs if f.is_named and position in self._passed]
        if not passed:
            return table
        if library_of(last_estimator(self._pipeline)) in ("lightgbm", "xgboost"):
            require_categories(table, passed)
        return safe_for_boosters(table)

    def table(self, rows: Rows) -> Any:
        columns = {
            position: self._column(position, feature, column)
            for position, feature, column in zip(
                self._positions, self._features, rows.columns, strict=True
            )
        }
        return inputs.pipeline_input(self._pipeline, self._flow, columns)

    def _takes_codes(self, position: int, feature: Feature) -> bool:
        """Whether the user named the categories of a column that the booster reads as numbers."""
        last = last_estimator(self._pipeline)
        if library_of(last) == "lightgbm":
            return list(feature.categories or ()) not in (last.booster_.pandas_categorical or ())
        if library_of(last) != "xgboost":
            return False
        kinds = zip(self._flow.output.signals, last.get_booster().feature_types or (), strict=False)
        return not any(signal.raw.position == position and kind == "c" for signal, kind in kinds)

    def _column(self, position: int, feature: Feature, column: Array) -> Any:
        if feature.is_named and position in self._passed:
            [values] = Rows((column,)).values([feature])
            if self._takes_codes(position, feature):
                return code_matrix(Rows((column,)), [feature])[:, 0]
            if position in self._with_none:
                return np.array(values, dtype=object)
            # Before 3.1, XGBoost reads the frame's own codes.
            order = feature.categories if self._misreads_unseen else None
            pandas = extras.require("pandas", "A Pipeline that takes categories")
            return pandas.Categorical(values, order)
        if feature.is_text:
            return inputs.library_column(self._flow.raw[position], column)
        # CatBoost takes a category as an integer, but not as a float.
        are_integers = all(type(value) is int for value in feature.categories or ())
        if are_integers and feature.is_named and feature.input_dtype == "float64":
            return whole if ((whole := column.astype(np.int64)) == column).all() else column
        return in_its_type(feature, column)


def positions_among(features: list[str], names: list[str]) -> list[int]:
    """Where each feature is among the pipeline's columns, some of which it may drop."""
    if len(features) == len(names):
        return list(range(len(names)))
    position_of = {name: position for position, name in enumerate(names)}
    if absent := [name for name in features if name not in position_of]:
        raise InputError(
            f'The export reads "{absent[0]}", which is not a column of this Pipeline. '
            "Pass the model that the export was made from."
        )
    return [position_of[name] for name in features]


def in_its_type(feature: Feature, column: Array) -> Array:
    """Round to the nearest value of the feature's type, as its thresholds assume."""
    is_float = np.dtype(feature.input_dtype).kind == "f"
    with np.errstate(all="ignore"):
        below = np.floor(column)  # Subtracting a half first would round the number above -0.5.
        return (column if is_float else below + (column > below + 0.5)).astype(feature.input_dtype)


def fits_its_type(feature: Feature, column: Array, cast: Array) -> Bools:
    """Whether the feature's type can hold each value, or near enough that the model agrees."""
    is_same: Bools = (cast == column) | (np.isnan(cast) & np.isnan(column))
    if feature.is_categorical or feature.input_dtype == "float16":
        return is_same
    with np.errstate(invalid="ignore"):  # Infinity minus infinity is expected here.
        is_near: Bools = (feature.input_dtype == "float32") | (np.abs(cast - column) <= 0.5)
    return is_same | is_near
