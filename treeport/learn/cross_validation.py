"""Cross-validation of a learner."""

import numpy as np

from treeport import progress
from treeport.ir.predictor import Router
from treeport.learn.algorithms import Algorithm, learn, stratified_order
from treeport.learn.examples import Examples
from treeport.learn.performance import ClassScores, Performance, ValueScores


def cross_validate(
    algorithm: Algorithm, examples: Examples, folds: int, validation: Examples | None = None
) -> Performance:
    """Predict each row with a tree that was learnt from the other folds, which are stratified."""
    fold_of = np.empty(len(examples), dtype=np.intp)
    fold_of[stratified_order(examples)] = np.arange(len(examples)) % folds
    predicted = np.empty(len(examples))
    for fold in progress.track(range(folds), "Cross-validating"):
        is_held = fold_of == fold
        [tree] = learn(algorithm, examples.take(~is_held), validation).trees
        values = Router(examples.features, examples.matrix[:, is_held].T).values(tree)
        predicted[is_held] = values.argmax(axis=1) if examples.class_count else values[:, 0]
    if not examples.class_count:
        return ValueScores.of(examples.answers, predicted, examples.weights)
    return ClassScores.of(examples.answers, predicted, examples.class_count, examples.weights)
