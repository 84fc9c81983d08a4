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
from treeport.ir.contribute import Contribute
from treeport.ir.expressions import Call, Const, Expr, Input, Ref, as_expr, call
from treeport.ir.feature import Coding, Feature
from treeport.ir.forest import Derived, Forest
from treeport.ir.frozen import check
from treeport.ir.output_options import OutputOptions
from treeport.ir.program import MAX_DEPTH, Let, Output, Program, Run, Statement
from treeport.ir.scorer import Origin, Scorer
from treeport.ir.target import Cut, Link, Target
from treeport.ir.tree import LinearLeaves, Statistics, Tree

FORMAT = "treeport"
VERSION = 2
"""The newest version that this release reads."""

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
_PROGRAM_FLAGS = ("has_feature_names", "has_offset")


def save_model(model: Scorer, path: PathLike) -> None:
    content = json.dumps(to_document(model), allow_nan=False, separators=(",", ":")).encode()
    if Path(path).suffix.lower() == ".gz":
        content = gzip.compress(content, compresslevel=6, mtime=0)
    write_files({Path(path): content})


def fingerprint(model: Scorer) -> str:
    """16 hexadecimal digits that change with anything that can change the model's answers.

    They are the same on every machine, and leave out the origin and the training statistics.
    """
    document = _document(model, _tree_digest)
    forests = [step["forest"] for step in document.get("steps", ()) if "forest" in step]
    for part in (document, *forests):
        del part["origin"]
        for entry in part.get("targets", ()):
            del entry["name"]
        for entry in part.get("derived", ()):
            entry.pop("owners", None)
        for entry in part["features"]:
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


def to_document(model: Scorer) -> dict[str, Any]:
    return _document(model, _write_tree)


def _document(model: Scorer, write_tree: Callable[[Tree], object]) -> dict[str, Any]:
    """A forest is version 1, which every release reads. Only a program needs version 2."""
    if isinstance(model, Program):
        return _write_program(model, write_tree)
    assert isinstance(model, Forest)
    return {
        "format": FORMAT,
        "version": 1,
        "origin": asdict(model.origin),
        "features": [_write_feature(feature) for feature in model.features],
        "targets": [asdict(target) for target in model.targets],
        **{name: getattr(model, name) for name in _MODEL_SCALARS},
        "derived": [
            {"name": d.name, "tree": write_tree(d.tree)}
            | ({"owners": d.owners} if d.owners else {})
            for d in model.derived
        ],
        "trees": [write_tree(tree) for tree in model.trees],
    }


def from_document(document: Mapping[str, Any]) -> Scorer:
    version = document["version"]
    check(type(version) is int and version >= 1, f"{version!r} is not a format version")
    if version > VERSION:
        raise UnsupportedError(
            f"This model file has format version {version}, and this treeport reads up to "
            f"version {VERSION}. Upgrade treeport."
        )
    return _read_forest(document) if version == 1 else _read_program(document)


def _read_forest(document: Mapping[str, Any]) -> Forest:
    return Forest(
        origin=Origin(**document["origin"]),
        features=tuple(map(_read_feature, document["features"])),
        targets=tuple(map(_read_target, document["targets"])),
        derived=tuple(
            Derived(d["name"], _read_tree(d["tree"]), tuple(map(int, d.get("owners", ()))))
            for d in document["derived"]
        ),
        trees=tuple(map(_read_tree, document["trees"])),
        **{name: document[name] for name in _MODEL_SCALARS},
    )


def _write_program(program: Program, write_tree: Callable[[Tree], object]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": 2,
        "origin": asdict(program.origin),
        "features": [_write_feature(feature) for feature in program.features],
        **{name: getattr(program, name) for name in _PROGRAM_FLAGS},
        **({"output_options": options.as_json()} if (options := program.output_options) else {}),
        "outputs": [
            {
                "role": o.role,
                "value": _write_expression(o.value),
                "labels": o.labels,
                "name": o.name,
            }
            for o in program.outputs
        ],
        "steps": [_write_step(step, write_tree) for step in program.steps],
    }


def _read_program(document: Mapping[str, Any]) -> Program:
    return Program(
        origin=Origin(**document["origin"]),
        features=tuple(map(_read_feature, document["features"])),
        steps=tuple(map(_read_step, document["steps"])),
        outputs=tuple(
            Output(**{**entry, "value": _read_expression(entry["value"])})
            for entry in document["outputs"]
        ),
        output_options=OutputOptions.from_json(document.get("output_options")),
        **{name: document[name] is True for name in _PROGRAM_FLAGS},
    )


def _write_step(step: Statement, write_tree: Callable[[Tree], object]) -> dict[str, Any]:
    if isinstance(step, Let):
        return {"name": step.name, "value": _write_expression(step.value)}
    reads = list(map(_write_expression, step.reads))
    entry = {"names": step.names, "reads": reads, "forest": _document(step.forest, write_tree)}
    if isinstance(step, Contribute):
        shares = [own.tolist() for own in step.shares]
        entry |= {"method": step.method, "players": step.players, "shares": shares}
    return entry


def _read_step(entry: Mapping[str, Any]) -> Statement:
    if "forest" not in entry:
        return Let(entry["name"], _read_expression(entry["value"]))
    reads = tuple(map(_read_expression, entry["reads"]))
    forest, names = _read_forest(entry["forest"]), tuple(entry["names"])
    if "method" not in entry:
        return Run(forest, reads, names)
    players = tuple(entry["players"])
    return Contribute(forest, reads, names, players, entry["shares"], entry["method"])


def _write_expression(node: Expr) -> Any:
    if isinstance(node, Call):
        entry = {"op": node.op, "operands": list(map(_write_expression, node.operands))}
        tables = [_write_array(np.array(table)) for table in node.tables]
        return entry | {"tables": tables} if tables else entry
    if isinstance(node, Const):
        return _write_array(np.array(node.value))
    assert isinstance(node, Input | Ref)
    return {"input": node.index} if isinstance(node, Input) else {"ref": node.name}


def _read_expression(entry: Any, depth: int = 0) -> Expr:
    check(depth <= MAX_DEPTH, "an expression is nested too deeply")
    if not isinstance(entry, dict):
        return as_expr(entry)
    if "input" in entry:
        check(type(entry["input"]) is int, "a step reads no feature")
        return Input(entry["input"])
    if "ref" in entry:
        return Ref(entry["ref"])
    operands = [_read_expression(operand, depth + 1) for operand in entry["operands"]]
    return call(entry["op"], *operands, tables=entry.get("tables", ()))


def _write_feature(feature: Feature) -> dict[str, Any]:
    entry = asdict(feature)
    if not feature.needs_program:
        del entry["is_date"], entry["text_format"]  # Version 1 does not have them.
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
