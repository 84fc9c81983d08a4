"""Ensembles that average or count their members' answers: voting, bagging and one-vs-rest."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.members import Ensemble, import_member, mean
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn import forests
from treeport.importers.sklearn.composites import (
    class_scores,
    ensemble_of,
    joined,
    one_hot,
    predicted_numbers,
)
from treeport.importers.sklearn.estimators import column_selector, is_a, origin_of, sklearn
from treeport.ir import Const, Expr, Output, Program, Result, Role, Scorer
from treeport.ir.expressions import call, equal, total, where


def voting(estimator: Any, options: ImportOptions) -> Program:
    ensemble = ensemble_of(estimator, estimator.estimators_, options)
    weights = estimator._weights_not_none
    if not is_a(estimator, "ClassifierMixin"):
        values = mean([result.values for result in ensemble.results], weights)
        result = Result.of_values(values, ensemble.mean_raw_scores(weights))
    elif estimator.voting == "soft":
        probabilities = mean([result.probabilities for result in ensemble.results], weights)
        raw = ensemble.mean_raw_scores(weights)
        result = Result.of_classes(estimator.classes_, probabilities, raw)
    else:
        result = _hard_vote(ensemble, estimator.classes_, weights or [1] * len(ensemble.results))
    return ensemble.finish(result, origin_of(estimator))


def _hard_vote(ensemble: Ensemble, classes: Any, weights: list[float]) -> Result:
    """scikit-learn gives no probabilities, so ours are the shares of the vote."""
    votes = [
        ensemble.builder.let(f"vote_{number}", predicted_numbers(result)[0])
        for number, result in enumerate(ensemble.results, start=1)
    ]
    pairs = list(zip(votes, weights, strict=True))
    tallies = [
        ensemble.builder.let(f"votes_for_{k}", total(where(equal(v, k), w, 0) for v, w in pairs))
        for k in range(len(classes))
    ]
    shares = [tally / float(np.sum(weights)) for tally in tallies]
    return Result.of_classes(classes, shares, label=call("argmax", *tallies))


def bagging(estimator: Any, options: ImportOptions) -> Scorer:
    if forests.bags_plain_trees(estimator):
        return forests.bagging(estimator, options)
    models = []
    for member, columns in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        steps = (*options.steps_before, ("bagged columns", column_selector(estimator, columns)))
        models.append(import_member(member, replace(options, steps_before=steps)))
    ensemble = joined(estimator, models, options)
    raw = ensemble.mean_raw_scores()
    if not is_a(estimator, "ClassifierMixin"):
        result = Result.of_values(mean([result.values for result in ensemble.results]), raw)
        return ensemble.finish(result, origin_of(estimator))
    rows = []
    for model, result in zip(models, ensemble.results, strict=True):
        # A member knows only the classes in its own sample, by their positions.
        own = dict(zip(model.targets[0].classes or (), result.probabilities, strict=True))
        rows.append([own.get(k, Const(0.0)) for k in range(len(estimator.classes_))])
    result = Result.of_classes(estimator.classes_, mean(rows), raw)
    return ensemble.finish(result, origin_of(estimator))


def one_vs_rest(estimator: Any, options: ImportOptions) -> Program:
    members = estimator.estimators_
    # A label that every row had, or none, gets a constant in place of a fitted member.
    fitted = [member for member in members if not is_a(member, "_ConstantPredictor")]
    if not fitted or not all(map(sklearn("base").is_classifier, fitted)):
        raise UnsupportedError(
            "Cannot convert a OneVsRestClassifier that holds no fitted classifier. Give it a "
            "classifier as its estimator, and train it on at least two classes."
        )
    ensemble = ensemble_of(estimator, fitted, options)
    imported = iter(zip(ensemble.members, ensemble.results, strict=True))
    scores: list[Expr] = []
    probabilities: list[Expr] = []
    for member in members:
        if is_a(member, "_ConstantPredictor"):
            scores.append(Const(float(member.y_[0])))
            probabilities.append(scores[-1])
        else:
            model, result = next(imported)
            scores += class_scores(member, model, result)
            probabilities.append(result.probabilities[1])
    has_margins = hasattr(members[0], "decision_function") and members[0] in fitted
    wins = [where(score > (0.0 if has_margins else 0.5), 1, 0) for score in scores]
    if estimator.multilabel_:
        predictions = [Output(Role.PREDICTION, label, (0, 1)) for label in wins]
        result = Result(predictions, [p for own in probabilities for p in (1 - own, own)], scores)
    elif len(members) == 1:
        result = Result.of_classes(
            estimator.classes_, [1 - probabilities[0], *probabilities], scores, wins[0]
        )
    else:
        label = call("argmax", *scores)
        shares = _normalised(probabilities)
        if not hasattr(estimator, "predict_proba"):
            shares = one_hot(label, len(scores))
        result = Result.of_classes(estimator.classes_, shares, scores, label)
    return ensemble.finish(result, origin_of(estimator))


def _normalised(probabilities: list[Expr]) -> list[Expr]:
    whole = total(probabilities)
    return [where(equal(whole, 0), 0, p / whole) for p in probabilities]
