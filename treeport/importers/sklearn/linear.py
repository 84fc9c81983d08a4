"""Linear models: alone, as the final estimator of a stack, or as members of a vote."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.composites import one_hot
from treeport.importers.sklearn.estimators import input_names, is_a, origin_of, stored_names
from treeport.ir import Const, Expr, Feature, Program, ProgramBuilder, Result
from treeport.ir.expressions import call, total, where
from treeport.ir.program_builder import in_float32
from treeport.ir.target import softmax

_INVERSE_LINKS = {"IdentityLink": None, "LogLink": "exp"}


def linear_model(estimator: Any, options: ImportOptions) -> Program:
    names = input_names(estimator, options)
    builder = ProgramBuilder([Feature(name) for name in names])
    stored = estimator.coef_
    weights = np.atleast_2d(stored.toarray() if hasattr(stored, "toarray") else stored)
    intercepts = np.broadcast_to(estimator.intercept_, len(weights))
    is_float32 = weights.dtype == np.float32
    scores = []
    for k, (row, intercept) in enumerate(zip(weights, intercepts.tolist(), strict=True)):
        # A weight of zero still needs its input, as in scikit-learn, where 0 times NaN is NaN.
        terms = [in_float32(x) for x in builder.inputs] if is_float32 else builder.inputs
        score = call("dot", *terms, tables=[row]) + intercept
        scores.append(builder.let(f"score_{k}" if len(weights) > 1 else "score", score))
    if is_a(estimator, "ClassifierMixin"):
        result = builder.without_label_for_missing(_classes(estimator, scores))
    else:
        result = Result.of_values(_values(estimator, scores), scores)
    return builder.build(
        result,
        has_feature_names=options.has_names(len(names), stored_names(estimator)),
        origin=replace(origin_of(estimator), adds_in_float32=is_float32),
    )


def _values(estimator: Any, scores: list[Expr]) -> list[Expr]:
    if not is_a(estimator, "_GeneralizedLinearRegressor"):
        return scores
    op = _INVERSE_LINKS[type(estimator._base_loss.link).__name__]
    return [call(op, score) for score in scores] if op else scores


def _classes(estimator: Any, scores: list[Expr]) -> Result:
    classes = estimator.classes_
    if len(scores) != (1 if len(classes) == 2 else len(classes)) or _is_multilabel(estimator):
        raise UnsupportedError(
            f"Cannot convert a {type(estimator).__name__} with several labels for each row. Train "
            "one for each label, inside a MultiOutputClassifier."
        )
    label = call("argmax", *scores) if scores[1:] else where(scores[0] > 0, 1, 0)
    if not hasattr(estimator, "predict_proba"):
        return Result.of_classes(classes, one_hot(label, len(classes)), scores, label)
    if _is_multinomial(estimator):
        probabilities = softmax(scores if scores[1:] else [-scores[0], scores[0]])
    else:
        is_huber = getattr(estimator, "loss", None) == "modified_huber"
        probabilities = [
            (call("min", call("max", z, -1), 1) + 1) / 2 if is_huber else call("sigmoid", z)
            for z in scores
        ]
        whole = total(probabilities)
        shares: list[Expr] = [
            where(whole <= 0, Const(1 / len(classes)), p / whole) for p in probabilities
        ]
        probabilities = shares if scores[1:] else [1 - probabilities[0], *probabilities]
    return Result.of_classes(classes, probabilities, scores, label)


def _is_multilabel(estimator: Any) -> bool:
    binarizer = getattr(estimator, "_label_binarizer", None)
    return binarizer is not None and binarizer.y_type_.startswith("multilabel")


def _is_multinomial(estimator: Any) -> bool:
    """Before scikit-learn 1.8, `multi_class` and the solver could choose otherwise."""
    if not is_a(estimator, "LogisticRegression", "LinearDiscriminantAnalysis"):
        return False
    chosen = getattr(estimator, "multi_class", None)
    if chosen in ("ovr", "multinomial"):
        return bool(chosen == "multinomial")
    return len(estimator.classes_) > 2 and estimator.solver != "liblinear"
