"""CalibratedClassifierCV: each fold's classifier and its calibrators, then the folds' mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.members import mean
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.composites import class_scores, ensemble_of
from treeport.importers.sklearn.estimators import origin_of, release
from treeport.ir import Const, Expr, Program, ProgramBuilder, Result, Scorer
from treeport.ir.expressions import call, equal, total, where
from treeport.ir.program_builder import in_float32
from treeport.ir.target import softmax

# Before 1.10, scikit-learn adds this to a probability before it takes the logarithm.
_SMALLEST_PROBABILITY = 1e-12


def calibrated(estimator: Any, options: ImportOptions) -> Program:
    folds = estimator.calibrated_classifiers_
    ensemble = ensemble_of(estimator, [fold.estimator for fold in folds], options)
    builder, per_fold = ensemble.builder, []
    members = zip(folds, ensemble.members, ensemble.results, strict=True)
    for number, (fold, model, result) in enumerate(members, start=1):
        name = f"calibrated_{number}" if folds[1:] else "calibrated"
        scores = _uncalibrated(fold, model, result)
        if fold.method == "temperature":
            beta = float(fold.calibrators[0].beta_)
            logits = scores if scores[1:] else [-scores[0], scores[0]]
            probabilities = softmax([beta * logit for logit in logits])
        else:
            probabilities = _by_class(builder, name, fold, scores)
        per_fold.append([builder.let(f"{name}_{k}", p) for k, p in enumerate(probabilities)])
    result = Result.of_classes(estimator.classes_, mean(per_fold), ensemble.mean_raw_scores())
    return ensemble.finish(result, origin_of(estimator))


def _uncalibrated(fold: Any, model: Scorer, result: Result) -> list[Expr]:
    """The inputs of the fold's calibrators, which depend on the installed release."""
    if release() >= (1, 10) and hasattr(fold.estimator, "predict_proba"):
        return _from_probabilities(fold.method, model, result.probabilities)
    scores = class_scores(fold.estimator, model, result)
    if fold.method != "temperature" or hasattr(fold.estimator, "decision_function"):
        return scores
    return [call("log", p + _SMALLEST_PROBABILITY) for p in _of_every_class(scores)]


def _from_probabilities(method: str, model: Scorer, probabilities: Sequence[Expr]) -> list[Expr]:
    """From 1.10, probabilities come before decision values, and most methods take their logits."""
    scores = list(probabilities[1:] if len(probabilities) == 2 else probabilities)
    if method == "isotonic":
        return scores
    is_float32 = all(part.origin.adds_in_float32 for part in (model, *model.forests))
    margin = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
    clipped = [call("min", call("max", p, margin), 1 - margin) for p in scores]
    if method == "temperature":
        logits: list[Expr] = [call("log", p) for p in _of_every_class(clipped)]
    else:
        logits = [call("log", p / (1 - p)) for p in clipped]
    return list(map(in_float32, logits)) if is_float32 else logits


def _of_every_class(probabilities: Sequence[Expr]) -> Sequence[Expr]:
    return probabilities if probabilities[1:] else [1 - probabilities[0], probabilities[0]]


def _by_class(builder: ProgramBuilder, name: str, fold: Any, scores: list[Expr]) -> list[Expr]:
    pairs = zip(fold.calibrators, scores, strict=True)
    mapped = [_one_class(fold.method, calibrator, score) for calibrator, score in pairs]
    if len(fold.classes) == 2:
        second = builder.let(name, mapped[0])
        # Interpolation can round to just above 1, which scikit-learn clips.
        return [1 - second, call("min", second, 1) if fold.method == "isotonic" else second]
    # A fold may have seen only some of the classes.
    of_class = dict(zip(fold.estimator.classes_.tolist(), mapped, strict=True))
    shares = [of_class.get(label, Const(0.0)) for label in fold.classes.tolist()]
    whole = builder.let(f"{name}_total", total(shares))
    return [where(equal(whole, 0), 1 / len(shares), share / whole) for share in shares]


def _one_class(method: str, calibrator: Any, score: Expr) -> Expr:
    if method == "sigmoid":
        return call("sigmoid", -float(calibrator.a_) * score - float(calibrator.b_))
    if method != "isotonic":
        raise UnsupportedError(
            f"Cannot convert calibration by {method!r}. Use sigmoid, isotonic or temperature."
        )
    knots = calibrator.X_thresholds_
    value = call("interpolate", score, tables=[knots, calibrator.y_thresholds_])
    return in_float32(value) if knots.dtype == np.float32 else value
