"""scikit-learn's own `predict`, for its estimators and for Pipelines that end in anything."""

from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Bools
from treeport.importers.pipelines.inputs import frame_of
from treeport.importers.pipelines.last_step import last_estimator
from treeport.importers.pipelines.refusals import refused_by_estimator
from treeport.importers.registry import library_of
from treeport.importers.sklearn.categories import missing_in_training, native_categories
from treeport.importers.sklearn.estimators import is_a, sklearn, stored_names
from treeport.importers.sklearn.wrappers import unwrapped, wrapped
from treeport.ir import UNSEEN, Answers, Forest, Rows
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.pipelines import PipelineFeed
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.roundtrip.oracles.user_tables import TAKES_CODES, model_columns


def oracle(original: Any, model: Forest) -> Oracle:
    if (
        is_a(original, "BaseSearchCV", "FrozenEstimator", "Pipeline")
        and wrapped(original) is not None
    ):
        return oracle_of(wrapped(original), model)  # These wrappers only delegate.
    inner = unwrapped(original)
    feed: PipelineFeed | _EstimatorFeed
    if is_a(inner, "Pipeline"):
        feed, inner = PipelineFeed(inner, model), last_estimator(inner)
    elif library_of(inner) == "sklearn" and not hasattr(inner, "_treeport_model"):
        feed = _EstimatorFeed(inner, model)
    else:
        feed = PipelineFeed(sklearn("pipeline").make_pipeline(inner), model)
    is_detector = is_a(inner, "IsolationForest")

    def answer(table: Any) -> Answers:
        # Parallel workers add their trees in no fixed order, which would move labels at ties.
        with extras.require("joblib", "scikit-learn").parallel_config("sequential"):
            predictions = np.asarray(original.predict(table))
            predictions = predictions.reshape(len(predictions), -1)
            if not model.is_classifier:
                return Answers(predictions.astype(np.float64))
            outputs = _anomaly(original, table) if is_detector else original.predict_proba(table)
        if isinstance(outputs, list):
            outputs = np.hstack(outputs)
        return Answers(np.asarray(outputs, dtype=np.float64), tuple(predictions.T))

    classes = None
    if model.is_classifier:
        labels = np.array([-1, 1]) if is_detector else original.classes_
        classes = tuple(
            tuple(c.tolist()) for c in (labels if isinstance(labels, list) else [labels])
        )
    return Oracle(
        f"scikit-learn {sklearn().__version__}",
        lambda rows: answer(feed.table(rows)),
        feed.accepts,
        classes,
        lambda table: answer(feed.as_given(table)),
    )


def _anomaly(detector: Any, table: Any) -> Any:
    score = -detector.score_samples(table)
    return np.column_stack([score, 1 - score])


class _EstimatorFeed:
    """Converts `Rows` to the input of an estimator that has no Pipeline."""

    def __init__(self, estimator: Any, model: Forest) -> None:
        self._estimator, self._features = estimator, model.features

    def as_given(self, table: Any) -> Any:
        native = native_categories(self._estimator)
        if any(f.is_named and k not in native for k, f in enumerate(self._features)):
            raise ValueError(TAKES_CODES)
        names = [feature.name for feature in self._features]
        return model_columns(table, names, stored_names(self._estimator))

    def _columns(self, rows: Rows) -> list[Any]:
        native = native_categories(self._estimator)
        columns = list(rows.columns)
        for k, feature in enumerate(self._features):
            # Categories that the estimator does not hold are the user's names for its codes.
            if feature.is_named and list(feature.categories or ()) != native.get(k):
                codes = feature.encode(columns[k])
                columns[k] = np.where(codes == UNSEEN, np.nan, codes)
        return columns

    def accepts(self, rows: Rows) -> Bools:
        refused = refused_by_estimator(self._estimator)
        if refused.is_constant:
            return np.ones(len(rows), dtype=bool)
        numbers = [column for column in self._columns(rows) if column.dtype != object]
        return np.asarray(~refused.cells_of(numbers or [np.zeros(len(rows))]).any(axis=0))

    def table(self, rows: Rows) -> Any:
        columns = self._columns(rows)
        for k, seen in missing_in_training(self._estimator).items():
            if "None" in seen:
                [values] = Rows((columns[k],)).values([self._features[k]])
                columns[k] = np.array(values, dtype=object)
        if names := stored_names(self._estimator):
            return frame_of(names, columns, "Checking a model that was fitted on a frame")
        return np.column_stack(columns)
