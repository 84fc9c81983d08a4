"""How well a learner does on rows that it has not seen."""

from typing import Any, NamedTuple

import numpy as np

from treeport import progress
from treeport.arrays import Floats
from treeport.ir.predictor import Router
from treeport.learn.algorithms import Algorithm, learn, spread_by_target
from treeport.learn.examples import Examples


class Score(NamedTuple):
    value: float
    """The accuracy, or R² in a regression."""
    baseline: float
    """The same for always answering with the commonest class, or the mean."""
    folds: int


def r_squared(truth: Floats, predicted: Floats, weights: Any = None) -> float:
    error = np.average((truth - predicted) ** 2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance if variance else error == 0)


def cross_validate(
    algorithm: Algorithm, examples: Examples, folds: int, validation: Examples | None = None
) -> Score:
    """Predict each row with a tree that was learnt from the other folds, which are stratified."""
    folds = min(folds, len(examples))
    fold_of = np.empty(len(examples), dtype=np.intp)
    fold_of[spread_by_target(examples)] = np.arange(len(examples)) % folds
    predicted = np.empty(len(examples))
    for fold in progress.track(range(folds), "Cross-validating"):
        is_held = fold_of == fold
        [tree] = learn(algorithm, examples.take(~is_held), validation).trees
        values = Router(examples.features, examples.matrix[:, is_held].T).values(tree)
        predicted[is_held] = values.argmax(axis=1) if examples.class_count else values[:, 0]
    if not examples.class_count:
        return Score(r_squared(examples.answers, predicted, examples.weights), 0.0, folds)
    accuracy = np.average(predicted == examples.answers, weights=examples.weights)
    totals = np.bincount(examples.answers, examples.weights)
    return Score(float(accuracy), float(totals.max() / totals.sum()), folds)
