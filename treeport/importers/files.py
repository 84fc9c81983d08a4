"""Detect a model file's format from its content, and pass it to that importer."""

import codecs
import importlib
import json
import re
from pathlib import Path
from typing import Any

from treeport.errors import TreeportError, UnsupportedError
from treeport.files import PathLike, read_bytes
from treeport.importers import foreign
from treeport.importers.folders import DAMAGE, damaged, naming_file
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.sources import SOURCES
from treeport.ir import file

# Formats that may hold a model from any source.
_CONTAINER_OF_OPENING = {
    rb"\s*[{\[]": "json",
    rb"PK\x03\x04": "skops",
    rb"\x80[\x02-\x05]|\(d|\}q|ccopy_?reg": "pickle",
    # The compressors that joblib offers.
    rb"\x78[\x01\x5e\x9c\xda]|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22M": "pickle",
}


def read_model_file(path: PathLike, options: ImportOptions, *, trust_pickle: bool) -> Opened:
    """`path` may be a folder too."""
    if Path(path).is_dir():
        return _read_folder(Path(path), options, trust_pickle)
    content = read_bytes(path)
    with naming_file(Path(path)):
        return read_model(content, options, trust_pickle=trust_pickle)


def _read_folder(folder: Path, options: ImportOptions, trust_pickle: bool) -> Opened:
    with naming_file(folder):
        for source in SOURCES:
            if any(next(folder.glob(pattern), None) for pattern in source.folder_entries):
                read = source.importer.read_folder
                opened: Opened = read(folder, options, trust_pickle=trust_pickle)
                return opened
        raise UnsupportedError(foreign.folder_refusal(folder))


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
    except DAMAGE as error:
        raise damaged(error) from error


def _read(content: bytes, options: ImportOptions, trust_pickle: bool) -> Opened:
    if refusal := foreign.file_refusal(content):
        raise UnsupportedError(refusal)
    opened: Opened
    for source in SOURCES:
        if source.file_opening and re.match(source.file_opening, content):
            opened = source.importer.read(content, options)
            return opened
    openings = _CONTAINER_OF_OPENING.items()
    match next((kind for opening, kind in openings if re.match(opening, content)), None):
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
        case _:
            opened = _importer("dicts").read_plain_pickle(content, options) or _importer(
                "pickles"
            ).read_pickle(content, options, trust_pickle=trust_pickle)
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
    marked = (s.importer for s in SOURCES if any(key in keys for key in s.json_keys))
    importer = next(marked, None) or _importer("dicts")
    opened: Opened = importer.read_json(document, content, options)
    return opened


def _importer(name: str) -> Any:
    return importlib.import_module(f"treeport.importers.{name}")
