"""LightGBM's text format, as blocks of `key=value` lines."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Array, Floats, Ints
from treeport.errors import UnsupportedError
from treeport.ir.frozen import check, invalid

_VERSIONS = ("v2", "v3", "v4")
_HEADER_KEYS = frozenset(
    {"tree", "version", "num_class", "num_tree_per_iteration", "label_index", "max_feature_idx"}
    | {"objective", "average_output", "feature_names", "feature_infos", "tree_sizes"}
    | {"monotone_constraints", "boost_from_average"}
)
_TREE_KEYS = frozenset(
    {"num_leaves", "num_cat", "split_feature", "split_gain", "threshold", "decision_type"}
    | {"left_child", "right_child", "leaf_value", "leaf_weight", "leaf_count", "internal_value"}
    | {"internal_weight", "internal_count", "cat_boundaries", "cat_threshold", "shrinkage"}
    | {"is_linear", "leaf_const", "num_features", "leaf_features", "leaf_coeff"}
)
# Early v2 files have no "end of trees".
_AFTER_TREES = ("end of trees", "feature importances:")
_PANDAS_KEY = "pandas_categorical:"
_CATEGORICAL_KEY = "[categorical_feature: "


class Block(dict[str, str]):
    """The header, or one tree."""

    def __missing__(self, key: str) -> str:
        raise invalid(f'it has no "{key}" line')

    def integer(self, key: str) -> int:
        return int(self.integers(key, 1)[0])

    def integers(self, key: str, count: int) -> Ints:
        return self._array(key, count, np.int64)

    def floats(self, key: str, count: int) -> Floats:
        return self._array(key, count, np.float64)

    def _array(self, key: str, count: int, dtype: type[np.number[Any]]) -> Array:
        words = (self[key] if count else self.get(key, "")).split()
        check(len(words) == count, f'a "{key}" line has {len(words)} numbers instead of {count}')
        try:
            return np.array(words, dtype=dtype)
        except (ValueError, OverflowError):
            raise invalid(f'a "{key}" line holds something other than its numbers') from None

    def lines(self, leave_out: str = "") -> list[str]:
        return [
            key if key in ("tree", "average_output", "boost_from_average") else f"{key}={value}"
            for key, value in self.items()
            if key != leave_out
        ]


@dataclass(frozen=True)
class ModelText:
    header: Block
    trees: list[Block]
    declared_categorical: frozenset[int]
    """The positions in the `categorical_feature` parameter, if the file kept it."""
    pandas_categories: list[list[Any]]
    """A list for each column of dtype category, in column order, without the columns' names."""

    def for_library(self) -> str:
        """The text as LightGBM would have written it.

        LightGBM jumps to each tree by `tree_sizes`, and aborts the process if an editor has
        changed the line ends. Without that key it reads the trees in turn.
        """
        lines = self.header.lines(leave_out="tree_sizes")
        for number, tree in enumerate(self.trees):
            lines += ["", f"Tree={number}", *tree.lines(), ""]
        categories = json.dumps(self.pandas_categories or None)
        return "\n".join([*lines, "", "end of trees", "", _PANDAS_KEY + categories, ""])


def parse(text: str) -> ModelText:
    # Not splitlines, which also breaks at characters that a feature's name can hold.
    lines = (line for raw in text.split("\n") if (line := raw.rstrip("\r")).strip())
    blocks = [Block()]
    for line in lines:
        if line in _AFTER_TREES:
            break
        key, _, value = line.partition("=")
        if key == "Tree":
            blocks.append(Block())
        else:
            check(key not in blocks[-1], f'it repeats "{key[:40]}"')
            blocks[-1][key] = value
    else:
        raise invalid("the file ends before its last tree does")
    header, *trees = blocks
    _check_understood(header, trees)
    if "tree_sizes" in header:
        check(len(header["tree_sizes"].split()) == len(trees), "some of its trees are absent")
    limits.NODES.check(sum(2 * max(tree.integer("num_leaves"), 1) - 1 for tree in trees))
    tail = list(lines)
    _check_complete(tail, header["version"])
    return ModelText(header, trees, _declared_categorical(tail), _pandas_categories(tail))


def _check_understood(header: Block, trees: Iterable[Block]) -> None:
    if (version := header.get("version", "v1")) not in _VERSIONS:
        advice = "Load the file in LightGBM 4 and save it again"
        raise UnsupportedError(
            f'LightGBM\'s text format "{version[:40]}" is not one that treeport reads '
            f"({', '.join(_VERSIONS)}). {advice if version == 'v1' else 'Update treeport'}."
        )
    unknown = (header.keys() - _HEADER_KEYS).union(*(tree.keys() - _TREE_KEYS for tree in trees))
    if unknown:
        raise UnsupportedError(
            f'The LightGBM model has a line "{min(unknown)[:40]}", which treeport does not know, '
            "and which may change its predictions. If the file is not damaged, update treeport."
        )


def _check_complete(tail: list[str], version: str) -> None:
    """Detect a file truncated after its trees, which would silently lose its category names."""
    last = tail[-1] if tail else ""
    is_whole = last.startswith(_PANDAS_KEY) or last in ("", "end of parameters", "end of parser")
    check(
        is_whole or (version == "v2" and "parameters:" not in tail),
        "the file ends in the middle of a section",
    )


def _declared_categorical(tail: list[str]) -> frozenset[int]:
    listed = next((line for line in tail if line.startswith(_CATEGORICAL_KEY)), "")
    words = listed.removeprefix(_CATEGORICAL_KEY).rstrip("]").split(",")
    return frozenset(int(word) for word in words if word.isdecimal() and len(word) < 10)


def _pandas_categories(tail: list[str]) -> list[list[Any]]:
    if not tail or not tail[-1].startswith(_PANDAS_KEY):
        return []
    try:
        lists = json.loads(tail[-1].removeprefix(_PANDAS_KEY)) or []
    except (ValueError, RecursionError):
        lists = None
    check(
        isinstance(lists, list) and all(isinstance(values, list) for values in lists),
        "its pandas_categorical line is damaged",
    )
    return list(lists or ())
