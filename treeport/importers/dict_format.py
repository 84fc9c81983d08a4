"""The nested-dict format, `{feature: {value: subtree or label}}`: its keys and its shape.

A dict keeps no counts, so the order of its keys says where other inputs go: a value without
a key takes the first branch, and so does a missing value, unless a key is MISSING_KEY.
"""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from treeport import limits
from treeport.errors import InvalidModelError, UnsupportedError

MISSING_KEY = "(missing)"
OTHER_KEY = "(other)"
"""Names the branch of unseen values, where no category takes that branch."""

_COMPARISON = re.compile(r"([<>]=?|[≤≥]) ?([-+]?(?:[\d.]++(?:e[-+]?\d++)?|inf))", re.ASCII | re.I)
_SIGNS = {"≤": "<=", "≥": ">="}
_SHAPE = "A tree is {feature: {value: subtree or label}}."
# A subtree that several splits share is copied for each. This many nodes are always allowed.
_FREE_NODES = 200_000
_MAX_GROWTH = 10


def threshold_keys(threshold: float) -> tuple[str, str]:
    text = repr(threshold).removesuffix(".0")
    return f"<= {text}", f"> {text}"


class Comparison(NamedTuple):
    threshold: float
    at_most: str
    above: str


def comparison_of(keys: Collection[object]) -> Comparison | None:
    """Parse a split's keys as the two sides of one threshold, ignoring any missing-value key."""
    present = [key for key in keys if not is_missing_key(key)]
    if len(present) != 2:
        return None
    found = [_COMPARISON.fullmatch(key) if isinstance(key, str) else None for key in present]
    sides = {_SIGNS.get(match[1], match[1]): match for match in found if match}
    try:
        [threshold] = {float(match[2]) for match in sides.values()}
    except ValueError:
        return None
    if threshold == -math.inf:
        return None
    if sides.keys() == {"<=", ">"}:
        return Comparison(threshold, sides["<="][0], sides[">"][0])
    if sides.keys() == {"<", ">="}:
        return Comparison(math.nextafter(threshold, -math.inf), sides["<"][0], sides[">="][0])
    return None


def is_missing_key(key: object) -> bool:
    return key is None or key == MISSING_KEY or (isinstance(key, float) and math.isnan(key))


def value_keys(branches: Mapping[Any, Any]) -> list[Any]:
    return [key for key in branches if not is_missing_key(key) and key != OTHER_KEY]


def open_split(split: Mapping[Any, Any]) -> tuple[Any, Mapping[Any, Any]]:
    """The feature of a split, and its branches."""
    if len(split) != 1:
        shown = ", ".join(f"{key!s:.40}" for key in list(split)[:5])
        raise InvalidModelError(
            f"A dict has {len(split)} keys ({shown}) where one feature's name should be. {_SHAPE}"
        )
    [(feature, branches)] = split.items()
    if not isinstance(branches, Mapping) or not branches:
        raise InvalidModelError(f'The feature "{feature}" has no dict of branches. {_SHAPE}')
    return feature, branches


def distinct_splits(root: Mapping[Any, Any]) -> list[Mapping[Any, Any]]:
    """Each split once, depth first. Refuses a cycle, or sharing that makes the tree too large."""
    splits: list[Mapping[Any, Any]] = []
    sizes: dict[int, int] = {}  # By id: the nodes under a split, or 0 while it is on the path.
    written = 1
    pending = [(root, False)]
    while pending:
        split, is_leaving = pending.pop()
        if not is_leaving and sizes.get(id(split)):
            continue
        feature, branches = open_split(split)
        below = {id(b): b for b in branches.values() if isinstance(b, Mapping)}
        if is_leaving:
            inner = [id(b) for b in branches.values() if isinstance(b, Mapping)]
            # Categories that share a subtree share one child, but a threshold's sides cannot.
            is_copied = len(inner) > len(below) and comparison_of(branches)
            size = 1 + len(branches) - len(inner)
            size += sum(sizes[key] for key in (inner if is_copied else below))
            sizes[id(split)] = min(size, limits.NODES.maximum + 1)
            continue
        if id(split) in sizes:
            raise InvalidModelError(
                f'The split on "{feature}" contains itself, so the dict is not a tree. '
                "End that branch with a label."
            )
        sizes[id(split)] = 0
        splits.append(split)
        written += len(branches)
        pending += [(split, True), *((branch, False) for branch in reversed(below.values()))]
    if sizes[id(root)] > (cap := max(_FREE_NODES, _MAX_GROWTH * written)):
        raise UnsupportedError(
            f"The dict's splits share subtrees so often that, as a tree, it has more than {cap:,} "
            "nodes. If the file is not damaged, train a smaller model."
        )
    return splits
