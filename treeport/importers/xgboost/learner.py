"""The parts of an XGBoost document, wherever each release has put them."""

import json
import math
from typing import Any, TypeAlias

import numpy as np

from treeport import limits
from treeport.arrays import Floats
from treeport.errors import UnsupportedError
from treeport.importers.documents import Fields, not_understood
from treeport.importers.wrappers import Task
from treeport.ir import floats
from treeport.ir.frozen import NO_TREES, check, invalid

Version: TypeAlias = tuple[int, ...]

_OLDEST, _NEWEST = (1, 0), (3, 5)


class Learner:
    def __init__(self, document: Any) -> None:
        root = Fields(document, "the file")
        # A checkpoint, or the state of a pickled Booster, wraps the model.
        self.root = root.child("Model") if "Model" in root else root
        self.version: Version = tuple(self.root.integers("version", 3).tolist())
        self.version_text = ".".join(map(str, self.version))
        if not _OLDEST <= self.version[:2] <= _NEWEST:
            # Minor releases have moved tree weights and changed outputs, with no other sign.
            raise UnsupportedError(
                f"The model was saved by XGBoost {self.version_text}, and treeport knows the "
                "formats of 1.0 to 3.5. Update treeport, or train with one of those releases."
            )
        self.fields = self.root.child("learner")
        self.attributes = self.fields.optional_child("attributes")
        self.settings = self.fields.child("learner_model_param")
        self.feature_count = self.settings.integer("num_feature")
        self.class_count = self.settings.integer("num_class", 0)
        self.score_count = max(self.class_count, self.settings.integer("num_target", 1), 1)
        limits.FEATURES.check(self.feature_count)
        limits.OUTPUTS.check(self.score_count)
        self.booster = self.fields.child("gradient_booster")
        self.ensemble = _ensemble(self.booster)
        self.trees = self.ensemble.children("trees")
        check(self.feature_count > 0 and self.trees, "it has no features or no trees", NO_TREES)
        check(
            self.ensemble.child("gbtree_model_param").integer("num_trees") == len(self.trees),
            "some of its trees are absent",
        )
        self.tree_scores = self.ensemble.integers("tree_info", len(self.trees))
        self.tree_weights = self._tree_weights()

    def _tree_weights(self) -> Floats:
        """DART's weights lie beside the ensemble up to 3.3, and inside it from 3.4."""
        weights = np.ones(len(self.trees))
        for holder in (self.ensemble, self.booster):
            if "weight_drop" in holder:
                stored = holder.floats("weight_drop")
                check(len(stored) in (0, len(weights)), "some trees have no DART weight")
                weights[: len(stored)] = floats.round32(stored)
        check(np.isfinite(weights).all(), "a DART weight is not finite")
        return weights

    def base_scores(self) -> Floats:
        """One per output, before the inverse link. Stored as "5E-1", or from 3.1 as "[a,b]"."""
        try:
            scores = [
                float(word) for word in self.settings.text("base_score").strip("[]").split(",")
            ]
        except ValueError:
            raise invalid("its base_score is not a list of numbers") from None
        check(len(scores) in (1, self.score_count), "the base scores do not fit the outputs")
        return np.broadcast_to(floats.round32(scores), self.score_count)

    def round_starts(self) -> list[int]:
        """The first tree of each round, and then the number of trees."""
        count = len(self.trees)
        if "iteration_indptr" in self.ensemble:
            starts = self.ensemble.integers("iteration_indptr")
            check(
                len(starts)
                and starts[0] == 0
                and starts[-1] == count
                and (np.diff(starts) >= 0).all(),
                "its rounds do not fit its trees",
            )
            return list(starts.tolist())
        parallel = self.ensemble.child("gbtree_model_param").integer("num_parallel_tree", 1)
        check(parallel > 0 and count % (parallel * self.score_count) == 0, "a round lacks trees")
        return list(range(0, count + 1, parallel * self.score_count))

    def best_tree_count(self) -> int:
        """How many trees an estimator's `predict` uses: fewer than all after early stopping."""
        starts = self.round_starts()
        rounds = self.attributes.integer("best_iteration", len(starts)) + 1
        if self.version < (1, 6):
            # These files lack num_parallel_tree, so each parallel tree reads as a round.
            rounds = self.attributes.integer("best_ntree_limit", rounds)
        check(rounds > 0, "its best_iteration is negative")
        return starts[min(rounds, len(starts) - 1)]

    def saved_wrapper(self) -> tuple[Task, float]:
        """The task of the estimator that saved the file, and its `missing`, kept before 2.0."""
        try:
            saved = Fields(json.loads(self.attributes.text("scikit_learn", "{}")), "scikit_learn")
        except (ValueError, RecursionError):
            raise invalid("its scikit_learn attribute is not a JSON object") from None
        missing = saved.number("missing", math.nan)
        kind = saved.text("_estimator_type", "") or saved.text("type", "")
        if "classifier" not in kind.lower():
            return Task(is_regression=bool(kind)), missing
        # Up to 1.5 the estimator encoded the labels itself.
        labels = saved.optional_child("_le").items("classes_")
        return Task(tuple(labels or range(max(self.class_count, 2)))), missing


def _ensemble(booster: Fields) -> Fields:
    name = booster.text("name")
    if name == "gblinear":
        raise UnsupportedError(
            'This XGBoost model is linear (booster="gblinear"), and has no trees to export. '
            'Train it with booster="gbtree".'
        )
    if name not in ("gbtree", "dart"):
        raise not_understood("The XGBoost booster", name)
    return (booster.child("gbtree") if "gbtree" in booster else booster).child("model")
