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


def oracle(original: Any, model: Forest) -> Oracle:
    import lightgbm  # The original's own package, so it is loaded already.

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

    def answer_as_given(source: Any) -> Answers | None:
        """It casts an array of integers to float32, but reads those of a frame in full."""
        return predict(source) if isinstance(source, np.ndarray) and not named else None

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
