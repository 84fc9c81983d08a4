"""CatBoost estimators, and .cbm and JSON files. A file is read without CatBoost."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from treeport.errors import InputError, UnsupportedError
from treeport.importers.catboost import cbm
from treeport.importers.catboost.document import Document
from treeport.importers.catboost.losses import Loss
from treeport.importers.catboost.original import load_binary, load_json
from treeport.importers.catboost.splits import Splits
from treeport.importers.catboost.trees import read_trees
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.ir import Forest, Origin
from treeport.progress import track


def convert(source: Any, options: ImportOptions) -> Forest:
    import catboost  # Already loaded, since the source comes from it.

    name = type(source).__name__
    if not isinstance(source, catboost.CatBoost):
        raise UnsupportedError(f"Cannot convert CatBoost's {name}. Pass a fitted estimator.")
    if not source.is_fitted():
        raise InputError(f"This {name} is not fitted. Call fit first.")
    # Not through JSON, which merges tables that differ only in their target borders.
    with tempfile.TemporaryDirectory(prefix="treeport-") as folder:
        path = Path(folder, "model.cbm")
        source.save_model(str(path))
        content = cbm.parse(path.read_bytes())
    # A sum of models has no count of its columns, and a model loaded from a file has 0.
    width = getattr(source, "n_features_in_", None) or None
    names_every_column = len(options.feature_names or ()) == width
    document = Document(content, width if names_every_column else None)
    # Only CatBoostRegressor applies exp to its scores, and only it knows when.
    prediction_type = getattr(source, "_get_default_prediction_type", lambda: "RawFormulaVal")()
    is_classifier = isinstance(source, catboost.CatBoostClassifier)
    loss = Loss(document, is_classifier=is_classifier, is_raw=prediction_type == "RawFormulaVal")
    return _model(document, loss, name, options)


def read(content: bytes, options: ImportOptions) -> Opened:
    return _opened(Document(cbm.parse(content)), partial(load_binary, content), options)


def read_json(document: Any, content: bytes, options: ImportOptions) -> Opened:
    checked = Document(document)
    return _opened(checked, partial(load_json, checked), options)


def _opened(document: Document, load: Callable[..., object], options: ImportOptions) -> Opened:
    """A file predicts as a CatBoostRegressor would, unless it is loaded as a plain CatBoost."""
    is_raw = options.saved_class == "CatBoost"
    model = _model(document, Loss(document, is_raw=is_raw), "model", options)
    return Opened(model, partial(load, model, is_raw=is_raw))


def _model(document: Document, loss: Loss, estimator: str, options: ImportOptions) -> Forest:
    shapes = read_trees(document)
    names = options.names(document.feature_count, document.names, "feature_{}")
    splits = Splits(document, {k for shape in shapes for k in shape.split_numbers}, names, options)
    outputs = loss.outputs(shapes)
    trees = [shape.tree(splits, outputs.place) for shape in track(shapes, "Converting trees")]
    return Forest(
        features=splits.features,
        trees=tuple(trees),
        targets=outputs.targets,
        base_scores=outputs.base_scores,
        derived=tuple(splits.derived),
        has_feature_names=options.has_names(document.feature_count, document.names),
        origin=Origin("CatBoost", document.version, estimator),
    )
