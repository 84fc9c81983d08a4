"""The oracle for treeport's own estimators and rule sets, through their public methods."""

from typing import Any

import numpy as np

from treeport import __version__
from treeport.ir import Answers, Forest, Rows
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.user_tables import model_columns


def oracle(original: Any, model: Forest) -> Oracle:
    own: Forest = original._treeport_model()

    def answer(rows: Rows) -> Answers:
        # By position, since `feature_names` may have renamed the columns.
        return predict(np.array(rows.values(model.features), dtype=object).T)

    def answer_as_given(table: Any) -> Answers:
        return predict(model_columns(table, model.feature_names, own.feature_names))

    def predict(table: Any) -> Answers:
        predictions = np.asarray(original.predict(table))
        predictions = predictions.reshape(len(predictions), -1)
        if not own.is_classifier:
            return Answers(predictions.astype(np.float64))
        gives_probabilities = hasattr(original, "predict_proba")
        outputs = original.predict_proba(table) if gives_probabilities else None
        return Answers(outputs, tuple(predictions.T))

    classes = tuple(target.classes or () for target in own.targets) if own.is_classifier else None
    name = f"treeport {__version__} {type(original).__name__}"
    return Oracle(name, answer, None, classes, answer_as_given)
