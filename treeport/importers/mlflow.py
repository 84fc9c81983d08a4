"""MLflow's model folders and loaded pyfuncs: the model inside, with its signature's columns.

A folder is read without MLflow, and its `code` is never imported.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport import extras, limits
from treeport.errors import UnsupportedError
from treeport.files import read_bytes
from treeport.importers.documents import Fields
from treeport.importers.files import read_model_file
from treeport.importers.folders import check_version, damaged, inside, naming_file
from treeport.importers.opened import Opened
from treeport.importers.options import DeclaredColumn, ImportOptions
from treeport.importers.registry import import_source
from treeport.ir import Forest, Link, Scorer
from treeport.ir.frozen import check

_NEWEST_MAJOR = 3
# For each flavour, the key that names its file.
_PATH_KEYS = {
    "sklearn": "pickled_model",
    "lightgbm": "data",
    "xgboost": "data",
    "catboost": "data",
    "onnx": "data",
    "spark": "model_data",
}
_TYPES = {
    "boolean": bool,
    "integer": np.int32,
    "long": np.int64,
    "float": np.float32,
    "double": np.float64,
    "string": object,
}
# The arguments of XGBoost's `predict` that change its answers. A Booster's takes more of them.
_ESTIMATOR_PARAMS = ("output_margin", "iteration_range", "base_margin")
_BOOSTER_PARAMS = (
    *("output_margin", "iteration_range", "training"),
    *("pred_leaf", "pred_contribs", "pred_interactions"),
)


def read_folder(folder: Path, options: ImportOptions, *, trust_pickle: bool) -> Opened:
    with naming_file(description := inside(folder, "MLmodel")):
        fields = _read_description(description)
        flavours = fields.child("flavors")
        flavour = flavours.child(name := _flavour_of(flavours))
        path = inside(folder, flavour.text(_PATH_KEYS[name]))
        check(path.is_dir() == (name == "spark"), f"{path.name} is not a {name} model")
        # CatBoost's flavour calls the class its "model_type".
        saved_class = flavour.text("model_class", flavour.text("model_type", ""))
        options = _with_signature(options, fields.optional_child("signature"))
        options = replace(options, saved_class=saved_class)
        params = _params_in_effect(fields)
    if name == "spark":
        from treeport.importers import spark  # Late, as for every source.

        return spark.read_folder(path, options, trust_pickle=False)
    if name == "onnx":
        from treeport.importers import onnx  # As above.

        with naming_file(path):
            return onnx.read(read_bytes(path), options, folder=path.parent)
    opened = read_model_file(path, options, trust_pickle=trust_pickle)
    _refuse_params(params, opened.model)
    return opened


def _read_description(path: Path) -> Fields:
    yaml = extras.require("yaml", "Reading an MLflow folder")
    try:
        fields = Fields(yaml.safe_load(read_bytes(path)), "MLmodel")
    except yaml.YAMLError as error:
        raise damaged(error) from error
    # Truncated YAML still parses. MLflow sorts the keys, and always writes this one near the end.
    if path.with_name("python_env.yaml").exists() and "utc_time_created" not in fields:
        raise damaged(ValueError('it ends before "utc_time_created"'))
    if isinstance(version := fields.content.get("mlflow_version"), str | int | float):
        advice = "give the model's own file, from inside the folder"
        check_version("MLflow", str(version), _NEWEST_MAJOR, advice)
    return fields


def _flavour_of(flavours: Fields) -> str:
    if name := next((name for name in _PATH_KEYS if name in flavours), None):
        return name
    others = [str(name) for name in flavours.content if name != "python_function"]
    if others:
        raise UnsupportedError(
            f"This MLflow model's flavour is {others[0]}, which treeport does not read. "
            f"It reads these: {', '.join(_PATH_KEYS)}."
        )
    raise UnsupportedError(
        "This MLflow model is a Python function of its author's, which treeport does not run. "
        "Convert the tree model inside it, which mlflow.pyfunc.load_model(path)"
        ".unwrap_python_model() gives access to, or save that in its library's own flavour."
    )


def _with_signature(options: ImportOptions, signature: Fields) -> ImportOptions:
    return replace(options, declared_columns=_columns(_specs(signature, "inputs")))


def _params_in_effect(description: Fields) -> dict[str, Any]:
    """The signature's defaults that reach `predict`. Only XGBoost's flavour passes any on."""
    flavours = description.child("flavors")
    if _flavour_of(flavours) != "xgboost":
        return {}
    is_booster = flavours.child("xgboost").text("model_class", "Booster").endswith("Booster")
    specs = _specs(description.optional_child("signature"), "params")
    defaults = {spec.text("name"): spec.content.get("default") for spec in specs}
    return {
        name: value
        for name, value in defaults.items()
        if name in (_BOOSTER_PARAMS if is_booster else _ESTIMATOR_PARAMS)
        and value
        and (name, value) != ("iteration_range", [0, 0])
    }


def _refuse_params(params: dict[str, Any], model: Scorer) -> None:
    gives_margins = isinstance(model, Forest) and all(
        target.classes is None and target.link == Link() for target in model.targets
    )
    for name, value in params.items():
        if not (name == "output_margin" and gives_margins):
            raise UnsupportedError(
                f"The MLflow signature passes {name}={value} to XGBoost's predict, which an export "
                "does not do, so it would not answer as the pyfunc does. To export the model "
                "without that, give its own file from inside the folder, or pyfunc.get_raw_model()."
            )


def _specs(signature: Fields, key: str) -> list[Fields]:
    """One of the signature's lists, which MLflow stores as JSON text."""
    return Fields({key: json.loads(signature.text(key, "[]"))}, "the signature").children(key)


def _columns(specs: list[Fields]) -> list[DeclaredColumn]:
    columns = []
    for spec in specs:
        name = name if isinstance(name := spec.content.get("name"), str) else None
        if spec.text("type") != "tensor":
            kind = _TYPES.get(spec.text("type"))
            columns.append(DeclaredColumn(name, None if kind is None else np.dtype(kind)))
            continue
        tensor = spec.child("tensor-spec")
        dtype = np.dtype(tensor.text("dtype"))
        width = math.prod(tensor.integers("shape")[1:].tolist())
        limits.FEATURES.check(len(columns) + width)
        dtype = dtype if dtype.kind in "biuf" else np.dtype(object)
        columns += [DeclaredColumn(name if width == 1 else None, dtype)] * width
    return columns


def convert(pyfunc: Any, options: ImportOptions) -> Scorer:
    held, fields = held_model(pyfunc), Fields(pyfunc.metadata.to_dict(), "MLmodel")
    model = import_source(held, _with_signature(options, fields.optional_child("signature")))
    _refuse_params(_params_in_effect(fields), model)
    return model


def held_model(pyfunc: Any) -> Any:
    """The library's own object. The pyfunc passes rows on to it, but gives no probabilities."""
    if not hasattr(pyfunc, "get_raw_model"):
        raise UnsupportedError(
            f"Cannot convert MLflow's {type(pyfunc).__name__}. Pass what "
            "mlflow.pyfunc.load_model returns, or give the model's folder to treeport.load."
        )
    name = _flavour_of(Fields(pyfunc.metadata.flavors, "the flavours"))
    model = pyfunc.get_raw_model()
    if name == "onnx":  # An onnxruntime session, which keeps only the path of its graph.
        from treeport.importers.onnx import parse

        with naming_file(path := Path(model._model_path)):
            return parse(read_bytes(path), path.parent)
    return model
