"""The `*.treeport.json` file. docs/model-file.md describes it."""

import gzip
import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Array
from treeport.errors import UnsupportedError
from treeport.files import PathLike, write_files
from treeport.ir.feature import Coding, Feature
from treeport.ir.forest import Derived, Forest, Origin
from treeport.ir.frozen import check
from treeport.ir.target import Cut, Link, Target
from treeport.ir.tree import LinearLeaves, Statistics, Tree

FORMAT = "treeport"
VERSION = 1

_TREE_INTEGERS = (
    "feature",
    "child_count",
    "missing_child",
    "other_child",
    "category_start",
    "category_code",
    "category_child",
)
_TREE_FLOATS = ("threshold", "value")
_LINEAR_INTEGERS = ("start", "feature")
_LINEAR_FLOATS = ("coefficient", "intercept")
_MODEL_SCALARS = (
    "base_scores",
    "aggregation",
    "divisor",
    "tree_weights",
    "sorts_outputs",
    "has_feature_names",
)


def save_model(model: Forest, path: PathLike) -> None:
    content = json.dumps(to_document(model), allow_nan=False, separators=(",", ":")).encode()
    if Path(path).suffix.lower() == ".gz":
        content = gzip.compress(content, compresslevel=6, mtime=0)
    write_files({Path(path): content})


def fingerprint(model: Forest) -> str:
    """16 hexadecimal digits that change with anything that can change the model's answers.

    They are the same on every machine, and leave out the origin and the training statistics.
    """
    document = _document(model, _tree_digest)
    del document["origin"]
    for entry in document["targets"]:
        del entry["name"]
    for entry in document["features"]:
        del entry["cast_to_float32"], entry["compared_strictly"], entry["input_dtype"]
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]


def _tree_digest(tree: Tree) -> str:
    arrays = [getattr(tree, name) for name in (*_TREE_INTEGERS, "threshold")]
    arrays.append(np.nan_to_num(tree.value[tree.leaves], nan=np.inf))
    if tree.linear is not None:
        arrays += [getattr(tree.linear, name) for name in _LINEAR_INTEGERS + _LINEAR_FLOATS]
    digest = hashlib.sha256(f"{tree.first_score} {[array.size for array in arrays]}".encode())
    for array in arrays:
        digest.update(array.astype("<f8").tobytes())
    return digest.hexdigest()


def to_document(model: Forest) -> dict[str, Any]:
    return _document(model, _write_tree)


def _document(model: Forest, write_tree: Callable[[Tree], object]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "origin": asdict(model.origin),
        "features": [_write_feature(feature) for feature in model.features],
        "targets": [asdict(target) for target in model.targets],
        **{name: getattr(model, name) for name in _MODEL_SCALARS},
        "derived": [{"name": d.name, "tree": write_tree(d.tree)} for d in model.derived],
        "trees": [write_tree(tree) for tree in model.trees],
    }


def from_document(document: Mapping[str, Any]) -> Forest:
    version = document["version"]
    check(type(version) is int and version >= 1, f"{version!r} is not a format version")
    if version > VERSION:
        raise UnsupportedError(
            f"This model file has format version {version}, and this treeport reads up to "
            f"version {VERSION}. Upgrade treeport."
        )
    return Forest(
        origin=Origin(**document["origin"]),
        features=tuple(map(_read_feature, document["features"])),
        targets=tuple(map(_read_target, document["targets"])),
        derived=tuple(Derived(d["name"], _read_tree(d["tree"])) for d in document["derived"]),
        trees=tuple(map(_read_tree, document["trees"])),
        **{name: document[name] for name in _MODEL_SCALARS},
    )


def _write_feature(feature: Feature) -> dict[str, Any]:
    entry = asdict(feature)
    if feature.is_coded:
        entry["categories"] = feature.category_count
    if feature.missing_range is not None:
        entry["missing_range"] = _write_array(np.array(feature.missing_range))
    return entry


def _read_feature(entry: Mapping[str, Any]) -> Feature:
    if entry["coding"] == Coding.EXACT:
        return Feature(**entry)
    limits.CATEGORIES.check(entry["categories"])
    return Feature(**{**entry, "categories": range(entry["categories"])})


def _read_target(entry: Mapping[str, Any]) -> Target:
    cut = None if entry["cut"] is None else Cut(**entry["cut"])
    return Target(**{**entry, "link": Link(**entry["link"]), "cut": cut})


def _write_tree(tree: Tree) -> dict[str, Any]:
    entry: dict[str, Any] = {"first_score": tree.first_score}
    entry |= _write_arrays(tree, _TREE_INTEGERS + _TREE_FLOATS)
    entry["statistics"] = _write_arrays(tree.statistics, tuple(tree.statistics.arrays()))
    if tree.linear is not None:
        entry["linear"] = _write_arrays(tree.linear, _LINEAR_INTEGERS + _LINEAR_FLOATS)
    return entry


def _read_tree(entry: Mapping[str, Any]) -> Tree:
    linear = entry.get("linear")
    return Tree(
        **_read_arrays(entry, _TREE_INTEGERS, _TREE_FLOATS),
        first_score=entry["first_score"],
        statistics=Statistics(**entry["statistics"]),
        linear=None
        if linear is None
        else LinearLeaves(**_read_arrays(linear, _LINEAR_INTEGERS, _LINEAR_FLOATS)),
    )


def _write_arrays(owner: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: _write_array(getattr(owner, name)) for name in names}


def _write_array(array: Array) -> Any:
    """JSON has no infinity or NaN, so those are the strings that `float` reads back."""
    if np.isfinite(array).all():
        return array.tolist()
    entries = [x if math.isfinite(x) else str(x) for x in array.ravel().tolist()]
    return np.array(entries, dtype=object).reshape(array.shape).tolist()


def _read_arrays(
    entry: Mapping[str, Any], integers: tuple[str, ...], floats: tuple[str, ...]
) -> dict[str, Any]:
    for name in integers:
        fits = all(type(number) is int and abs(number) < 2**31 for number in entry[name])
        check(fits, f"{name} holds something other than indices")
    return {name: entry[name] for name in integers + floats}
