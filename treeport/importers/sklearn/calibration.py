"""CalibratedClassifierCV: each fold's classifier and its calibrators, then the folds' mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.members import mean
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.composites import class_scores, ensemble_of
from treeport.importers.sklearn.estimators import origin_of
from treeport.ir import Const, Expr, Program, ProgramBuilder, Result
from treeport.ir.expressions import call, equal, total, where
from treeport.ir.program_builder import in_float32
from treeport.ir.target import softmax

# scikit-learn adds this to a probability before it takes the logarithm.
_SMALLEST_PROBABILITY = 1e-12


def calibrated(estimator: Any, options: ImportOptions) -> Program:
    folds = estimator.calibrated_classifiers_
    ensemble = ensemble_of(estimator, [fold.estimator for fold in folds], options)
    builder, per_fold = ensemble.builder, []
    members = zip(folds, ensemble.members, ensemble.results, strict=True)
    for number, (fold, model, result) in enumerate(members, start=1):
        name = f"calibrated_{number}" if folds[1:] else "calibrated"
        scores = class_scores(fold.estimator, model, result)
        if fold.method == "temperature":
            probabilities = _by_temperature(fold, scores)
        else:
            probabilities = _by_class(builder, name, fold, scores)
        per_fold.append([builder.let(f"{name}_{k}", p) for k, p in enumerate(probabilities)])
    result = Result.of_classes(estimator.classes_, mean(per_fold), ensemble.mean_raw_scores())
    return ensemble.finish(result, origin_of(estimator))


def _by_class(builder: ProgramBuilder, name: str, fold: Any, scores: list[Expr]) -> list[Expr]:
    pairs = zip(fold.calibrators, scores, strict=True)
    mapped = [_one_class(fold.method, calibrator, score) for calibrator, score in pairs]
    if len(fold.classes) == 2:
        second = builder.let(name, mapped[0])
        # Interpolation can round to just above 1, which scikit-learn takes back.
        return [1 - second, call("min", second, 1) if fold.method == "isotonic" else second]
    # A fold may have seen only some of the classes.
    of_class = dict(zip(fold.estimator.classes_.tolist(), mapped, strict=True))
    shares = [of_class.get(label, Const(0.0)) for label in fold.classes.tolist()]
    whole = builder.let(f"{name}_total", total(shares))
    return [where(equal(whole, 0), 1 / len(shares), share / whole) for share in shares]


def _one_class(method: str, calibrator: Any, score: Expr) -> Expr:
    if method == "sigmoid":
        return call("sigmoid", -(float(calibrator.a_) * score + float(calibrator.b_)))
    if method != "isotonic":
        raise UnsupportedError(
            f"Cannot convert calibration by {method!r}. Use sigmoid, isotonic or temperature."
        )
    knots = calibrator.X_thresholds_
    value = call("interpolate", score, tables=[knots, calibrator.y_thresholds_])
    return in_float32(value) if knots.dtype == np.float32 else value


def _by_temperature(fold: Any, scores: Sequence[Expr]) -> list[Expr]:
    if hasattr(fold.estimator, "decision_function"):
        logits = scores if scores[1:] else [-scores[0], scores[0]]
    else:
        probabilities = scores if scores[1:] else [1 - scores[0], scores[0]]
        logits = [call("log", p + _SMALLEST_PROBABILITY) for p in probabilities]
    return softmax([float(fold.calibrators[0].beta_) * logit for logit in logits])
