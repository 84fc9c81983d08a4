"""Nested-dict trees, from memory, JSON files and pickles. `dict_format.py` has the format."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Floats
from treeport.errors import InputError, InvalidModelError, UnsupportedError
from treeport.importers.dict_format import (
    OTHER_KEY,
    Comparison,
    comparison_of,
    distinct_splits,
    is_missing_key,
    open_split,
    value_keys,
)
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.plain_pickles import NotPlainError, load_plain
from treeport.ir import CategorySplit, Feature, Forest, Origin, Target, TreeDraft
from treeport.ir.feature import plain_values

_ORIGIN = Origin(
    library="nested dict",
    note="At each split, a missing or unseen value without a key took the dict's first branch.",
)
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d\d?)?", re.ASCII)
_MAX_PROBABILITIES = 100_000_000


def convert(source: Mapping[Any, Any], options: ImportOptions) -> Forest:
    return _convert(source, options, from_json=False)


def read_json(document: Mapping[str, Any], content: bytes, options: ImportOptions) -> Opened:
    return Opened(_convert(document, options, from_json=True))


def read_plain_pickle(content: bytes, options: ImportOptions) -> Opened | None:
    """None if the pickle names a class, and so needs trust."""
    try:
        source = load_plain(content)
    except NotPlainError:
        return None
    if not isinstance(source, dict):
        raise UnsupportedError(
            f"The pickle holds a {type(source).__name__}. Save a model or a nested dict in it."
        )
    return Opened(convert(source, options))


@dataclass(frozen=True)
class _Input:
    position: int
    feature: Feature
    code_of_key: Mapping[Any, int]


def _convert(root: Mapping[Any, Any], options: ImportOptions, *, from_json: bool) -> Forest:
    splits_of: dict[Any, list[Mapping[Any, Any]]] = {}
    for key, branches in map(open_split, distinct_splits(root)):
        splits_of.setdefault(key, []).append(branches)
    names, positions, has_names = _arrange(list(splits_of), options)
    features = [Feature(name) for name in names]
    inputs = {}
    for key, position in zip(splits_of, positions, strict=True):
        inputs[key] = _describe(position, names[position], splits_of[key], options, from_json)
        features[position] = inputs[key].feature
    has_text = any(feature.is_text for feature in features)
    for position in set(range(len(names))).difference(positions):
        # No split shows this feature's type. Text accepts any value, but would slow a numeric
        # model.
        name = names[position]
        anything = (OTHER_KEY,) if has_text or _holds_text(name, options) else None
        features[position] = Feature(name, options.given_categories(position, name) or anything)
    draft, labels = _lay_out(root, inputs)
    target, values = _leaves(labels, len(draft), options)
    trees = (draft.finish(value=values),)
    return Forest(tuple(features), trees, (target,), has_feature_names=has_names, origin=_ORIGIN)


def _arrange(keys: list[Any], options: ImportOptions) -> tuple[list[str], list[int], bool]:
    """The model's feature names, the position of each key, and whether the names are real."""
    used = [str(key) for key in keys]
    given = None if options.feature_names is None else list(options.feature_names)
    if given is not None and set(used) <= set(given):
        place = {name: position for position, name in enumerate(given)}
        return given, [place[name] for name in used], True
    are_numbered = all(re.fullmatch(r"x?(0|[1-9]\d{0,8})", name, re.ASCII) for name in used)
    # Without other evidence, "x1" or "2019" is a name like any other.
    if are_numbered and (given is not None or "x0" in used or str not in map(type, keys)):
        positions = [int(name.removeprefix("x")) for name in used]
        limits.FEATURES.check(max(positions) + 1)
        count = max(max(positions) + 1, len(given or ()))
        return options.names(count, None, "x{}"), positions, options.has_names(count, None)
    if given is not None:
        absent = next(name for name in used if name not in given)
        raise InputError(
            f'The dict splits on "{absent}", which feature_names lacks. A dict does not record '
            "the order of the columns, so give all of their names, in order."
        )
    columns = options.data.names if options.data is not None else []
    place = {name: position for position, name in enumerate(columns)}
    order = sorted(range(len(used)), key=lambda k: place.get(used[k], len(place)))
    return [used[k] for k in order], np.argsort(order).tolist(), True


def _describe(
    position: int,
    name: str,
    splits: Sequence[Mapping[Any, Any]],
    options: ImportOptions,
    from_json: bool,
) -> _Input:
    given = options.given_categories(position, name)
    is_text = any(isinstance(v, str) for v in given) if given else _holds_text(name, options)
    comparisons = [comparison_of(branches) is not None for branches in splits]
    if all(comparisons) and given is None and not is_text:
        return _Input(position, Feature(name), {})
    keys = list(dict.fromkeys(key for branches in splits for key in value_keys(branches)))
    values = keys
    # JSON turns every key into text.
    if from_json and not is_text and all(map(_JSON_SCALAR.fullmatch, keys)):
        values = [json.loads(key) for key in keys]
    categories = plain_values(dict.fromkeys([*(given or ()), *values]), f'values of "{name}"')
    code_of = {value: code for code, value in enumerate(categories)}
    codes = {key: code_of[value] for key, value in zip(keys, values, strict=True)}
    return _Input(position, Feature(name, categories), codes)


def _holds_text(name: str, options: ImportOptions) -> bool:
    data = options.data
    return data is not None and name in data.names and data.column(name).holds_text


def _lay_out(
    root: Mapping[Any, Any], inputs: Mapping[Any, _Input]
) -> tuple[TreeDraft, dict[int, Any]]:
    draft, labels = TreeDraft(), {}
    pending: list[tuple[int, Any]] = [(0, root)]
    while pending:
        node, subtree = pending.pop()
        if not isinstance(subtree, Mapping):
            labels[node] = subtree
            continue
        key, branches = open_split(subtree)
        tested = inputs[key]
        if tested.feature.is_categorical:
            pending += _split_by_value(draft, node, tested, branches)
        elif comparison := comparison_of(branches):
            pending += _split_at_threshold(draft, node, tested, branches, comparison)
    return draft, labels


def _split_at_threshold(
    draft: TreeDraft, node: int, tested: _Input, branches: Mapping[Any, Any], sides: Comparison
) -> list[tuple[int, Any]]:
    placed = []
    if missing_keys := [key for key in branches if is_missing_key(key)]:
        node, absent = draft.split_numeric(node, tested.position, math.inf, 1)
        placed.append((absent, branches[missing_keys[-1]]))
    missing_child = int(next(iter(branches)) == sides.above)
    left, right = draft.split_numeric(node, tested.position, sides.threshold, missing_child)
    return [*placed, (left, branches[sides.at_most]), (right, branches[sides.above])]


def _split_by_value(
    draft: TreeDraft, node: int, tested: _Input, branches: Mapping[Any, Any]
) -> list[tuple[int, Any]]:
    subtrees: list[Any] = []
    child_of_subtree: dict[int, int] = {}
    routes, missing_child, other_child = {}, None, 0
    for key, subtree in branches.items():
        # Values that share one subtree share one child.
        child = len(subtrees)
        if isinstance(subtree, Mapping):
            child = child_of_subtree.setdefault(id(subtree), child)
        if child == len(subtrees):
            subtrees.append(subtree)
        if is_missing_key(key):
            missing_child = child
        elif key == OTHER_KEY:
            other_child = child
        else:
            routes[tested.code_of_key[key]] = child
    if len(subtrees) == 1:
        return [(node, subtrees[0])]
    children = draft.split_categorical(
        node,
        tested.position,
        CategorySplit(routes, other_child),
        other_child if missing_child is None else missing_child,
        len(subtrees),
    )
    return list(zip(children, subtrees, strict=True))


def _leaves(labels: Mapping[int, Any], count: int, options: ImportOptions) -> tuple[Target, Floats]:
    """The target and leaf values. Floats mean regression; other labels are one-hot classes."""
    plain = [v.item() if isinstance(v, np.generic) else v for v in labels.values()]
    if odd := {type(value) for value in plain} - {str, int, float, bool}:
        raise InvalidModelError(
            f"A leaf holds a {odd.pop().__name__}. Each must be a label or a number."
        )
    kinds = set(map(type, plain))
    if float in kinds and kinds <= {int, float} and options.class_names is None:
        if not np.isfinite(plain).all():
            raise InvalidModelError("A leaf holds NaN or an infinity. Give each a finite number.")
        values = np.zeros(count)
        values[list(labels)] = plain
        return Target(), values
    classes = sorted(plain_values(dict.fromkeys(plain), "class labels"))
    if count * len(classes) > _MAX_PROBABILITIES:
        raise UnsupportedError(
            f"The dict has {len(classes):,} different labels in {count:,} nodes, which is too "
            "many. If they are amounts rather than classes, write them as floats."
        )
    index = {label: position for position, label in enumerate(classes)}
    values = np.zeros((count, len(classes)))
    values[list(labels), [index[label] for label in plain]] = 1.0
    return Target(tuple(classes), len(classes)), values
