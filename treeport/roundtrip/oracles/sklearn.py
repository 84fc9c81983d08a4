"""scikit-learn's own answers."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Bools
from treeport.importers.sklearn.estimators import is_a, sklearn, stored_names
from treeport.importers.sklearn.wrappers import wrapped
from treeport.ir import Answers, Model, Rows, floats
from treeport.roundtrip.oracles.base import Oracle


def oracle(original: Any, model: Model) -> Oracle:
    inner = original
    while (below := wrapped(inner)) is not None:
        inner = below
    return Oracle(
        f"scikit-learn {sklearn().__version__}",
        partial(_answer, original, inner, model),
        partial(_accepts, inner),
        _classes(original, model),
    )


def _classes(original: Any, model: Model) -> tuple[tuple[object, ...], ...] | None:
    if not model.is_classifier:
        return None
    classes = getattr(original, "classes_", np.array([-1, 1]))
    return tuple(tuple(c.tolist()) for c in (classes if isinstance(classes, list) else [classes]))


def _accepts(inner: Any, rows: Rows) -> Bools:
    if is_a(inner, "BaseHistGradientBoosting", "IsolationForest"):
        return np.ones(len(rows), dtype=bool)
    matrix = floats.round32(np.column_stack(rows.columns))
    if is_a(inner, "BaseGradientBoosting", "BaseWeightBoosting"):
        return np.asarray(np.isfinite(matrix).all(axis=1))
    return np.asarray(~np.isinf(matrix).any(axis=1))


def _answer(original: Any, inner: Any, model: Model, rows: Rows) -> Answers:
    X = np.column_stack(rows.columns)
    if names := stored_names(inner):
        pandas = extras.require("pandas", "Checking a model that was trained on a frame")
        X = pandas.DataFrame(dict(zip(names, rows.columns, strict=True)))
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        predictions = np.asarray(original.predict(X)).reshape(len(rows), -1)
        if not model.is_classifier:
            return Answers(predictions.astype(np.float64))
        if is_a(inner, "IsolationForest"):
            anomaly = -original.score_samples(X)
            return Answers(np.column_stack([anomaly, 1 - anomaly]), tuple(predictions.T))
        outputs = original.predict_proba(X)
    return Answers(
        np.hstack(outputs) if isinstance(outputs, list) else outputs, tuple(predictions.T)
    )
