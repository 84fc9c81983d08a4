"""Tell a model file's format from its content, and hand it to that importer."""

import codecs
import importlib
import json
import re
import struct
from pathlib import Path
from typing import Any

from treeport.errors import InvalidModelError, TreeportError, UnsupportedError
from treeport.files import PathLike, read_bytes
from treeport.importers import foreign
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.ir import file

# The first match wins.
_FORMAT_OF_OPENING = {
    rb"\s*tree\s": "lightgbm",
    rb"CBM1": "catboost",
    rb"\{[LlIiU$#]|binf": "xgboost",
    rb"\s*[{\[]": "json",
    rb"PK\x03\x04": "skops",
    rb"\x08": "onnx",
    rb"\x80[\x02-\x05]|\(d|\}q|ccopy_?reg": "pickle",
    # The compressors that joblib offers.
    rb"\x78[\x01\x5e\x9c\xda]|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22M": "pickle",
    # XGBoost's old binary format names its objective after a fixed block of numbers.
    rb"(?s).{136}[\x04-\x20]\0{7}(reg|binary|multi|count|rank|survival):": "xgboost",
}
_IMPORTER_OF_JSON_KEY = {
    "boosters": "lightgbm",
    "learner": "xgboost",
    "Model": "xgboost",
    "features_info": "catboost",
}

# What a parser raises on a field that is absent, or of the wrong type or size.
_DAMAGE = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, struct.error)


def read_model_file(path: PathLike, options: ImportOptions, *, trust_pickle: bool) -> Opened:
    if Path(path).is_dir():
        raise UnsupportedError(f"{path}: {foreign.folder_refusal(Path(path))}")
    content = read_bytes(path)
    try:
        return read_model(content, options, trust_pickle=trust_pickle)
    except TreeportError as error:
        error.args = (f"{path}: {error}",)
        raise


def read_model(content: bytes, options: ImportOptions, *, trust_pickle: bool = False) -> Opened:
    try:
        return _read(content.removeprefix(codecs.BOM_UTF8), options, trust_pickle)
    except TreeportError:
        raise
    except RecursionError as error:
        raise UnsupportedError(
            "The file is nested more deeply than treeport reads (about 1,000 levels). "
            "Convert the model in Python, and save it as *.treeport.json, which is flat."
        ) from error
    except _DAMAGE as error:
        raise InvalidModelError(
            f"The file is damaged or cut short ({type(error).__name__}: {error}). "
            "Copy or save it again."
        ) from error


def _read(content: bytes, options: ImportOptions, trust_pickle: bool) -> Opened:
    if refusal := foreign.file_refusal(content):
        raise UnsupportedError(refusal)
    kind = next(
        (k for opening, k in _FORMAT_OF_OPENING.items() if re.match(opening, content)), None
    )
    opened: Opened
    match kind:
        case None:
            raise UnsupportedError(
                f"The file is {'not a model that treeport knows' if content else 'empty'}. "
                "Give LightGBM text, XGBoost JSON or UBJ, CatBoost .cbm or JSON, ONNX, skops, "
                "joblib or pickle, a nested dict as JSON, or a *.treeport.json file."
            )
        case "json":
            opened = _read_json(json.loads(content), content, options)
        case "skops":
            opened = _importer("pickles").read_skops(content, options)
        case "pickle":
            opened = _importer("dicts").read_plain_pickle(content, options) or _importer(
                "pickles"
            ).read_pickle(content, options, trust_pickle=trust_pickle)
        case _:
            opened = _importer(kind).read(content, options)
    return opened


def _read_json(document: Any, content: bytes, options: ImportOptions) -> Opened:
    if not isinstance(document, dict) or "tree_info" in document:
        raise UnsupportedError(
            "This JSON is not a saved model. If it came from dump_model or get_dump, it lacks "
            "details that predictions need: write the file with save_model instead."
        )
    if document.get("format") == file.FORMAT:
        return Opened(options.adopt(file.from_document(document)))
    # A nested dict has one key, which may be any feature's name.
    keys = document if len(document) > 1 else ()
    name = next((name for key, name in _IMPORTER_OF_JSON_KEY.items() if key in keys), "dicts")
    opened: Opened = _importer(name).read_json(document, content, options)
    return opened


def _importer(name: str) -> Any:
    return importlib.import_module(f"treeport.importers.{name}")
