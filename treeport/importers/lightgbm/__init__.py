"""LightGBM estimators, Boosters and text files. A file is read without LightGBM."""

from functools import partial
from typing import Any

from treeport import extras
from treeport.errors import InputError, UnsupportedError
from treeport.importers import blend
from treeport.importers.lightgbm.features import read_features
from treeport.importers.lightgbm.objectives import Objective
from treeport.importers.lightgbm.text import ModelText, parse
from treeport.importers.lightgbm.trees import TreeReader, read_splits
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.wrappers import Blend, Task
from treeport.ir import Aggregation, Forest, Origin, Scorer
from treeport.ir.frozen import NO_TREES, check
from treeport.progress import track


def convert(source: Any, options: ImportOptions) -> Scorer:
    import lightgbm  # Already loaded, since the source comes from it.

    if isinstance(source, lightgbm.CVBooster):
        return blend.convert(folds_of(source), options)
    if isinstance(source, lightgbm.LGBMModel):
        booster, task = _fitted_booster(source), _task_of_estimator(source)
    elif isinstance(source, lightgbm.Booster):
        booster, task = source, Task()
    else:
        raise UnsupportedError(
            f"Cannot convert LightGBM's {type(source).__name__}. Pass a fitted estimator, a "
            "Booster or a CVBooster."
        )
    # Like predict, this stops at the best iteration.
    text = parse(booster.model_to_string())
    objective = Objective.parse(text.header.get("objective", ""))
    if hasattr(booster, "train_set") and "sigmoid" in booster.params:
        # A Booster that was never reloaded uses the exact value, but the text keeps only six
        # digits.
        objective = objective.with_sigmoid(float(booster.params["sigmoid"]))
    origin = Origin("LightGBM", lightgbm.__version__, type(source).__name__)
    return _model(text, objective, task, origin, options)


def read(content: bytes, options: ImportOptions) -> Opened:
    text = parse(content.decode("utf-8-sig", errors="replace"))
    objective = Objective.parse(text.header.get("objective", ""))
    origin = Origin("LightGBM", "", f"Booster (text format {text.header['version']})")
    return Opened(_model(text, objective, Task(), origin, options), partial(_load_booster, text))


def read_json(document: Any, content: bytes, options: ImportOptions) -> Opened:
    """What `CVBooster.save_model` writes: the text of each fold's Booster."""
    texts = document["boosters"]
    check(texts and all(isinstance(text, str) for text in texts), "its boosters are not text")
    folds = [read(text.encode(errors="replace"), options) for text in texts]
    origin = Origin("LightGBM", "", "CVBooster")
    loaders = [fold.load_original for fold in folds if fold.load_original]
    model = blend.blend_models([fold.model for fold in folds], Blend((), origin=origin))
    return Opened(model, lambda: Blend([load() for load in loaders], origin=origin))


def folds_of(cvbooster: Any) -> Blend:
    """The blend of a CVBooster's folds. Its `predict` gives one answer per fold, for averaging."""
    import lightgbm

    if not cvbooster.boosters:
        raise InputError("This CVBooster holds no model. Call cv with return_cvbooster=True.")
    return Blend(cvbooster.boosters, origin=Origin("LightGBM", lightgbm.__version__, "CVBooster"))


def _fitted_booster(estimator: Any) -> Any:
    if getattr(estimator, "_Booster", None) is None:
        raise InputError(f"This {type(estimator).__name__} is not fitted. Call fit first.")
    if not _has_fitted_state(estimator):
        raise InputError(
            f"This {type(estimator).__name__} holds a Booster, but was not fitted. "
            "Convert the Booster itself, with class_names= if it has labels."
        )
    if str(estimator.get_params().get("pred_early_stop")).lower() in ("true", "+"):
        raise UnsupportedError(
            "With pred_early_stop, LightGBM skips trees for some rows, which an export cannot do. "
            "Call set_params(pred_early_stop=False) first."
        )
    return estimator.booster_


def _has_fitted_state(estimator: Any) -> bool:
    return hasattr(estimator, "booster_") and getattr(estimator, "classes_", ()) is not None


def _task_of_estimator(estimator: Any) -> Task:
    if not hasattr(estimator, "classes_"):
        return Task(is_regression=True)
    return Task(classes=tuple(estimator.classes_))


def _model(
    text: ModelText, objective: Objective, task: Task, origin: Origin, options: ImportOptions
) -> Forest:
    score_count = text.header.integer("num_tree_per_iteration")
    check(text.trees, "it has no trees", NO_TREES)
    check(
        score_count > 0 and len(text.trees) % score_count == 0,
        "its trees do not make whole iterations",
    )
    check(text.header.integer("num_class") == score_count, "num_class does not fit the trees")
    splits = [read_splits(block) for block in track(text.trees, "Reading trees")]
    features, has_names = read_features(text, splits, options)
    reader = TreeReader(features)
    trees = [
        reader.tree(text.trees[k], splits[k], k % score_count)
        for k in track(range(len(splits)), "Converting trees")
    ]
    is_forest = "average_output" in text.header
    return Forest(
        features=features,
        trees=tuple(trees),
        targets=objective.targets(score_count, task),
        aggregation=Aggregation.MEAN if is_forest else Aggregation.SUM,
        divisor=len(trees) // score_count if is_forest else 1,
        derived=reader.derived,
        has_feature_names=has_names,
        origin=origin,
    )


def _load_booster(text: ModelText) -> object:
    lightgbm = extras.require("lightgbm", "Comparing with a LightGBM file")
    try:
        return lightgbm.Booster(model_str=text.for_library())
    except lightgbm.basic.LightGBMError as error:
        raise UnsupportedError(
            f"LightGBM {lightgbm.__version__} cannot read this file: {error}"
        ) from error
