"""Open a file in the installed XGBoost, for `verify`, unless that release would misread it."""

import json
import re
from typing import Any

import numpy as np

from treeport import extras
from treeport.errors import UnsupportedError
from treeport.importers.documents import Fields
from treeport.importers.xgboost.learner import Learner, Version
from treeport.importers.xgboost.objectives import Objective
from treeport.ir.frozen import check

_FLOAT_ARRAYS = ("base_weights", "leaf_weights", "loss_changes", "split_conditions", "sum_hessian")
_INTEGER_ARRAYS = (
    *("left_children", "right_children", "parents", "split_indices", "split_type"),
    *("categories", "categories_nodes", "categories_segments", "categories_sizes"),
)


def load_booster(learner: Learner, tree_count: int) -> object:
    """A Booster whose `predict` uses the first `tree_count` trees."""
    xgboost = extras.require("xgboost", "Comparing with an XGBoost file")
    installed = tuple(map(int, re.findall(r"\d+", xgboost.__version__)[:3]))
    if part := _misread_part(learner, installed):
        raise UnsupportedError(
            f"XGBoost {xgboost.__version__} would misread {part} of this file from XGBoost "
            f"{learner.version_text}. To compare with the library, install that release."
        )
    try:
        with xgboost.config_context(verbosity=0):
            booster = xgboost.Booster(model_file=bytearray(_as_written(learner)))
            if tree_count < len(learner.trees):
                return booster[: learner.round_starts().index(tree_count)]
            booster.num_features()  # The settings are checked at first use.
            return booster
    except (xgboost.core.XGBoostError, UnicodeError) as error:
        raise UnsupportedError(
            f"XGBoost {xgboost.__version__} cannot read this file: {str(error).splitlines()[0]}"
        ) from error


def _misread_part(learner: Learner, installed: Version) -> str | None:
    objective, count = Objective.of(learner), learner.score_count
    has_vectors = any(
        t.child("tree_param").integer("size_leaf_vector", 1) > 1 for t in learner.trees
    )
    is_weighted = (learner.tree_weights != 1).any() and learner.booster.text("name") != "dart"
    reads_weights = installed >= ((3, 4) if "weight_drop" in learner.ensemble else (3, 3))
    has_leaf_table = "leaf_weights" in learner.trees[0]
    differences = {
        "the DART weights": is_weighted and not reads_weights,
        "the vector leaves": has_vectors
        and (installed < (2, 0) or has_leaf_table != (installed >= (3, 2))),
        "the base score": (installed < (3, 1) <= learner.version)
        or objective.base_margins(learner, installed) != objective.base_margins(learner),
        "the order of the quantiles": objective.sorts_outputs(count, installed)
        != objective.sorts_outputs(count, learner.version),
    }
    return next((part for part, differs in differences.items() if differs), None)


def _as_written(learner: Learner) -> bytes:
    """The document in XGBoost's own JSON, which tells 1.0 from 1 and has no \\u escapes."""
    trees = [_typed_tree(tree, number) for number, tree in enumerate(learner.trees)]
    ensemble = dict(learner.ensemble.content, trees=trees)
    if "cats" in learner.ensemble:
        # Probe rows go in as codes, and XGBoost reads these offsets unchecked.
        ensemble["cats"] = {"enc": [], "feature_segments": [], "sorted_idx": []}
    booster = dict(learner.booster.content)
    if "gbtree" in booster:
        booster["gbtree"] = dict(booster["gbtree"], model=ensemble)
    else:
        booster["model"] = ensemble
    for holder in (booster, ensemble):
        if "weight_drop" in holder:
            holder["weight_drop"] = learner.tree_weights
    document = dict(learner.root.content)
    document["learner"] = dict(learner.fields.content, gradient_booster=booster)
    text = json.dumps(document, ensure_ascii=False, default=np.ndarray.tolist)
    return text.encode(errors="replace")


def _typed_tree(tree: Fields, number: int) -> dict[str, Any]:
    typed = dict(tree.content, id=number)
    typed |= {key: tree.floats(key) for key in _FLOAT_ARRAYS if key in tree}
    typed |= {key: tree.integers(key) for key in _INTEGER_ARRAYS if key in tree}
    count = len(typed["left_children"])
    typed["default_left"] = tree.flags("default_left", count).astype(int)
    # XGBoost follows these without a check, though predictions do not need them.
    parents = tree.integers("parents", count)[1:]
    check(((parents >= 0) & (parents < count)).all(), "a node's parent does not exist")
    return typed
