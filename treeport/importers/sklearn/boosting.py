"""GradientBoosting, and the losses that it shares with HistGradientBoosting."""

from typing import Any

import numpy as np

from treeport import progress
from treeport.arrays import Floats
from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import is_a, make_model
from treeport.importers.sklearn.trees import predictions, read_tree
from treeport.ir import Cut, Forest, Link, LinkKind, Target

# By the class of the loss's own link.
_LINKS = {
    "IdentityLink": Link(),
    "LogLink": Link(LinkKind.EXP),
    "LogitLink": Link(LinkKind.SIGMOID),
    "HalfLogitLink": Link(LinkKind.SIGMOID, scale=2),
    "MultinomialLogit": Link(LinkKind.SOFTMAX),
}


def gradient_boosting(estimator: Any, options: ImportOptions) -> Forest:
    trees = [
        read_tree(member, estimator.learning_rate * predictions(member), first_score=score)
        for stage in progress.track(estimator.estimators_, "Reading trees")
        for score, member in enumerate(stage)
    ]
    return make_model(
        estimator,
        options,
        trees=trees,
        targets=[boosted_target(estimator, zero_is_second_class=True)],
        base_scores=tuple(_initial_scores(estimator)),
    )


def boosted_target(estimator: Any, *, zero_is_second_class: bool) -> Target:
    link_name = type(estimator._loss.link).__name__
    if link_name not in _LINKS:
        raise UnsupportedError(
            f"Cannot convert a loss with the link {link_name}. Train with a built-in loss."
        )
    if not is_a(estimator, "ClassifierMixin"):
        return Target(link=_LINKS[link_name])
    if len(estimator.classes_) < 2:
        raise UnsupportedError(
            f"This {type(estimator).__name__} was trained on one class, so it has nothing to "
            "decide. Train it on rows of two classes or more."
        )
    score_count = int(estimator.n_trees_per_iteration_)
    cut = Cut(inclusive=zero_is_second_class) if score_count == 1 else None
    return Target(tuple(estimator.classes_), score_count, _LINKS[link_name], cut)


def _initial_scores(estimator: Any) -> Floats:
    init = estimator.init_
    is_constant = isinstance(init, str) or (
        is_a(init, "DummyClassifier", "DummyRegressor") and init.strategy != "stratified"
    )
    if not is_constant:
        raise UnsupportedError(
            f"Cannot convert a {type(estimator).__name__} whose `init` is a "
            f"{type(init).__name__}: its starting score differs from row to row. "
            'Train with the default `init`, or with init="zero".'
        )
    scores: Floats = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0]
    return scores
