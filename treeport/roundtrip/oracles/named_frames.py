"""Sources that pick their columns from a frame by name: EBMs, Scorecards and FLAML's AutoML."""

from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array, Bools
from treeport.errors import InputError
from treeport.importers.flaml import raw_columns
from treeport.importers.registry import library_of
from treeport.ir import Answers, Feature, Program, Rows, Scorer
from treeport.ir.output_options import SCORE
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.user_tables import model_columns

_SECONDS_IN_PANDAS = 9e9


def oracle(original: Any, model: Scorer) -> Oracle:
    pandas = extras.require("pandas", "Checking a model that was fitted on a frame")
    labels, spare = _columns_of(original)
    if labels and len(labels) != len(model.features):
        raise InputError(
            f"This {type(original).__name__} takes {len(labels)} columns, and the export "
            f"{len(model.features)}. Pass the model that the export was made from."
        )
    is_scorecard = hasattr(original, "binning_process_")
    has_points = is_scorecard and isinstance(model, Program) and model.output_options is None

    def answer(frame: Any) -> Answers:
        if labels:
            frame = frame.set_axis(labels, axis=1).assign(**dict.fromkeys(spare, 0))
        else:
            frame = frame.to_numpy()
        predictions = np.asarray(original.predict(frame))
        points = {SCORE: np.asarray(original.score(frame))} if has_points else {}
        if not model.is_classifier:
            return Answers(predictions.astype(np.float64)[:, None], None, points)
        return Answers(
            np.asarray(original.predict_proba(frame), np.float64), (predictions,), points
        )

    def answer_rows(rows: Rows) -> Answers:
        columns = (_typed(*pair) for pair in zip(model.features, rows.columns, strict=True))
        return answer(pandas.concat([pandas.Series(c, dtype=c.dtype) for c in columns], axis=1))

    def accepts(rows: Rows) -> Bools:
        """Dates must be whole seconds in pandas' range, since pandas would round any others."""
        pairs = zip(model.features, rows.columns, strict=True)
        dates = np.array([c for f, c in pairs if f.is_date]).reshape(-1, len(rows))
        is_held = (dates == np.floor(dates)) & (np.abs(dates) < _SECONDS_IN_PANDAS)
        return np.asarray((is_held | np.isnan(dates)).all(axis=0))

    def answer_as_given(table: Any) -> Answers:
        table = model_columns(table, model.feature_names)
        return answer(table.to_pandas() if hasattr(table, "to_pandas") else pandas.DataFrame(table))

    classes = None
    if model.is_classifier:
        classes = (tuple((original.estimator_ if is_scorecard else original).classes_.tolist()),)
    return Oracle(f"this {type(original).__name__}", answer_rows, accepts, classes, answer_as_given)


def _columns_of(original: Any) -> tuple[list[Any], list[str]]:
    """The labels of the model's features, and of any columns that it asks for but does not read."""
    if library_of(original) == "flaml":
        return raw_columns(original), []
    if not hasattr(original, "binning_process_"):
        return list(original.feature_names_in_), []
    process = original.binning_process_
    chosen = list(process.get_support(names=True))
    return chosen, [name for name in process.variable_names if name not in chosen]


def _typed(feature: Feature, column: Array) -> Any:
    if feature.is_date:
        return extras.require("pandas", "A date").to_datetime(column, unit="s")
    # FLAML fills a missing category only in a column that is not of floats.
    return np.array(Rows((column,)).values([feature])[0], object) if feature.is_named else column
