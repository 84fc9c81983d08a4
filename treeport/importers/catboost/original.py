"""Open a file in the installed CatBoost, for `verify`."""

import json
import tempfile
from pathlib import Path

from treeport import extras
from treeport.errors import UnsupportedError
from treeport.importers.catboost.document import MEAN_STATISTICS, Document
from treeport.ir import Forest


def load_binary(content: bytes, model: Forest, *, is_raw: bool) -> object:
    return _load(content, "cbm", is_raw or model.is_classifier)


def load_json(document: Document, model: Forest, *, is_raw: bool) -> object:
    kinds = {statistic.fields.text("ctr_type") for statistic in document.statistics}
    if misread := kinds.intersection(MEAN_STATISTICS):
        raise UnsupportedError(
            f"CatBoost misreads the fractions in a {min(misread)} table of a JSON file. "
            "To compare with the library, use the .cbm file."
        )
    # CatBoost would ignore the single bias of an old file.
    content = dict(document.root.content)
    if any(document.biases) and not isinstance(content["scale_and_bias"][1], list):
        content["scale_and_bias"] = [document.scale, list(model.base_scores)]
    try:
        text = json.dumps(content, allow_nan=False)
    except ValueError:
        raise UnsupportedError(
            "CatBoost stops reading a JSON file at a NaN, and says nothing."
        ) from None
    return _load(text.encode(), "json", is_raw or model.is_classifier)


def _load(content: bytes, file_format: str, is_plain: bool) -> object:
    catboost = extras.require("catboost", "Comparing with a CatBoost file")
    # Only a regressor's predict undoes the logarithm of a loss such as Poisson.
    original = catboost.CatBoost() if is_plain else catboost.CatBoostRegressor()
    with tempfile.TemporaryDirectory(prefix="treeport-") as folder:
        path = Path(folder, "model")
        path.write_bytes(content)
        try:
            return original.load_model(str(path), format=file_format)
        except (catboost.CatBoostError, RuntimeError, ValueError, KeyError, TypeError) as error:
            raise UnsupportedError(
                f"CatBoost {catboost.__version__} cannot read this file: {error}"
            ) from error
