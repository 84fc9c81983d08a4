"""LightGBM's own `predict`."""

import warnings
from typing import Any

import numpy as np

from treeport.ir import Answers, Forest, Rows
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.boosters import (
    category_frame,
    class_lists,
    code_matrix,
    from_outputs,
)
from treeport.roundtrip.oracles.user_tables import (
    model_columns,
    require_categories,
    safe_for_boosters,
)


def oracle(original: Any, model: Forest) -> Oracle:
    import lightgbm  # Already loaded, since the source comes from it.

    booster = getattr(original, "booster_", original)
    named = [list(feature.categories or ()) for feature in model.features if feature.is_named]
    # Given a frame, LightGBM finds the codes itself. It cannot if the names are the user's.
    by_name = bool(named) and named == booster.pandas_categorical
    has_labels = model.is_classifier and hasattr(original, "classes_")

    def answer(rows: Rows) -> Answers:
        if by_name:
            table = category_frame(rows, model.features, booster.feature_name())
        else:
            table = code_matrix(rows, model.features)
        return predict(table)

    def answer_as_given(table: Any) -> Answers:
        table = safe_for_boosters(model_columns(table, model.feature_names))
        require_categories(table, model.features)
        return predict(table)

    def predict(table: Any) -> Answers:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            warnings.filterwarnings("ignore", "Constructing a Categorical")
            if has_labels:
                return Answers(
                    original.predict_proba(table), (np.asarray(original.predict(table)),)
                )
            return from_outputs(original.predict(table), model)

    classes = (tuple(original.classes_.tolist()),) if has_labels else class_lists(model)
    return Oracle(f"LightGBM {lightgbm.__version__}", answer, None, classes, answer_as_given)
