"""CatBoost's own `predict`."""

from typing import Any

import numpy as np

from treeport.arrays import Array, Bools
from treeport.ir import Answers, Feature, Forest, Rows
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.boosters import class_lists, from_outputs
from treeport.roundtrip.oracles.user_tables import model_columns, safe_for_boosters


def oracle(original: Any, model: Forest) -> Oracle:
    import catboost  # Already loaded, since the source comes from it.

    categorical = [k for k, feature in enumerate(model.features) if feature.is_categorical]
    is_multilabel = model.is_classifier and len(model.targets) > 1

    def answer(rows: Rows) -> Answers:
        table = np.column_stack(list(map(_as_fed, model.features, rows.columns)))
        places = _training_positions(original, len(model.features))
        padded = np.zeros((len(table), places[-1] + 1), table.dtype)
        padded[:, places] = table
        cat_features = [places[k] for k in categorical] or None
        return predict(catboost.Pool(padded, cat_features=cat_features, thread_count=1))

    def answer_as_given(table: Any) -> Answers:
        table = model_columns(table, model.feature_names, original.feature_names_)
        return predict(safe_for_boosters(table, takes_arrow=False))

    def predict(pool: Any) -> Answers:
        if not model.is_classifier:
            return from_outputs(original.predict(pool, thread_count=1), model)
        probabilities = original.predict(pool, prediction_type="Probability", thread_count=1)
        labels = original.predict(pool, prediction_type="Class", thread_count=1)
        if is_multilabel:
            probabilities = from_outputs(probabilities, model).outputs
        return Answers(probabilities, tuple(labels.reshape(len(labels), -1).T))

    def accepts(rows: Rows) -> Bools:
        """A category must be text or an integer, and cannot be missing."""
        accepted = np.ones(len(rows), dtype=bool)
        for position in categorical:
            column = rows.columns[position]
            if column.dtype == object:
                accepted &= np.array([value is not None for value in column], dtype=bool)
            else:
                accepted &= (np.abs(column) < 2**63) & (column == np.trunc(column))
        return accepted

    classes = class_lists(model)
    if model.is_classifier and not is_multilabel and len(original.classes_):
        classes = (tuple(original.classes_.tolist()),)
    return Oracle(f"CatBoost {catboost.__version__}", answer, accepts, classes, answer_as_given)


def _training_positions(original: Any, count: int) -> list[int]:
    """After `drop_unused_features`, a Pool still needs a column for each dropped feature."""
    kept = sorted([*original.get_borders(), *original.get_cat_feature_indices()])
    return kept if len(kept) == count else list(range(count))


def _as_fed(feature: Feature, column: Array) -> Array:
    if feature.is_categorical and not feature.is_text:
        return column.astype(np.int64).astype(object)
    return column
