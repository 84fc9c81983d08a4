"""XGBoost estimators, Boosters, and JSON and UBJ files. A file is read without XGBoost."""

import math
from functools import partial
from typing import Any

from treeport.errors import InputError, UnsupportedError
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.wrappers import Task
from treeport.importers.xgboost import ubjson
from treeport.importers.xgboost.features import read_features
from treeport.importers.xgboost.learner import Learner
from treeport.importers.xgboost.objectives import Objective
from treeport.importers.xgboost.original import load_booster
from treeport.importers.xgboost.trees import Nodes
from treeport.ir import Forest, Origin
from treeport.progress import track


def convert(source: Any, options: ImportOptions) -> Forest:
    import xgboost  # Already loaded, since the source comes from it.

    name = type(source).__name__
    if isinstance(source, xgboost.Booster):
        learner = _learner_of(source)
        # Unlike an estimator's, a Booster's predict uses every round.
        return _model(learner, len(learner.trees), Task(), _missing(options), name, options)
    if not isinstance(source, xgboost.XGBModel):
        raise UnsupportedError(f"Cannot convert XGBoost's {name}. Pass an estimator or a Booster.")
    if getattr(source, "_Booster", None) is None:
        raise InputError(f"This {name} is not fitted. Call fit first.")
    learner = _learner_of(source.get_booster())
    is_classifier = isinstance(source, xgboost.XGBClassifier)
    # A one-class model still gives two probabilities. With a Booster set by hand, n_classes_ is
    # absent.
    class_count = max(getattr(source, "n_classes_", learner.class_count), 2)
    task = Task(tuple(range(class_count))) if is_classifier else Task(is_regression=True)
    missing = _missing(options, math.nan if source.missing is None else float(source.missing))
    return _model(learner, learner.best_tree_count(), task, missing, name, options)


def read(content: bytes, options: ImportOptions) -> Opened:
    """Read a file that is not JSON, which should be UBJSON."""
    if not content.startswith(b"{"):
        raise UnsupportedError(
            "This is XGBoost's legacy binary format, which XGBoost itself no longer reads. With "
            'XGBoost 2.1 installed, run xgboost.Booster(model_file=path).save_model("model.json"), '
            "and use that file."
        )
    return read_json(ubjson.parse(content), content, options)


def read_json(document: Any, content: bytes, options: ImportOptions) -> Opened:
    """Like an estimator, a file stops at its best iteration, unless it is loaded as a Booster."""
    learner = Learner(document)
    task, missing = learner.saved_wrapper()
    is_booster = options.saved_class.endswith(".Booster")
    count = len(learner.trees) if is_booster else learner.best_tree_count()
    model = _model(learner, count, task, _missing(options, missing), "Booster", options)
    return Opened(model, partial(load_booster, learner, count))


def _missing(options: ImportOptions, known: float = math.nan) -> float:
    return known if options.missing is None else float(options.missing)


def _learner_of(booster: Any) -> Learner:
    import xgboost

    try:
        return Learner(ubjson.parse(bytes(booster.save_raw("ubj"))))
    except xgboost.core.XGBoostError as error:
        raise InputError("This Booster holds no model. Train it, or load one first.") from error


def _model(
    learner: Learner,
    tree_count: int,
    task: Task,
    missing: float,
    estimator: str,
    options: ImportOptions,
) -> Forest:
    objective = Objective.of(learner)
    nodes = [Nodes(tree, learner) for tree in track(learner.trees[:tree_count], "Reading trees")]
    features, has_names = read_features(learner, nodes, missing, options)
    trees = [
        nodes[k].tree(features, int(learner.tree_scores[k]), learner.tree_weights[k], missing)
        for k in track(range(tree_count), "Converting trees")
    ]
    note = ""
    if tree_count < len(learner.trees):
        note = f"Early stopping chose the first {tree_count} of {len(learner.trees)} trees."
    return Forest(
        features=features,
        trees=tuple(trees),
        targets=objective.targets(learner.score_count, task, learner.version),
        base_scores=objective.base_margins(learner),
        sorts_outputs=objective.sorts_outputs(learner.score_count, learner.version),
        has_feature_names=has_names,
        origin=Origin("XGBoost", learner.version_text, estimator, adds_in_float32=True, note=note),
    )
