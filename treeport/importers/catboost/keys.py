"""Find the combination of values behind each key of a table of target statistics.

A key starts at 0, and each element v updates it to `M * (key + M * v)`, modulo 2**64. That is a
weighted sum of the elements, so a meet-in-the-middle search solves it: sort the partial sums of
some elements, and look up each key minus the partial sums of the others.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Bools, Ints

_MULTIPLIER = 0x4906BA494954CB65
_MAX_SORTED = 2**23
_MAX_LOOKUPS = 2**26
_LOOKUPS_AT_ONCE = 2**20


class Choices(NamedTuple):
    """The values that some elements can take together."""

    elements: list[int]
    values: Ints
    """A distinct row for each choice, with a hash or a bit for each of `elements`."""


def solve(keys: Array, groups: Sequence[Choices]) -> tuple[Ints, Bools] | None:
    """A row of element values for each key, and which were found. None if there are too many."""
    element_count = sum(len(group.elements) for group in groups)
    terms = [_terms(group, element_count) for group in groups]
    near, far = _halves([len(term) for term in terms], len(keys))
    near_shape, far_shape = ([len(terms[k]) for k in side] for side in (near, far))
    if len(keys) * math.prod(far_shape) > _MAX_LOOKUPS:
        return None
    values = np.zeros((len(keys), element_count), dtype=np.int64)
    found = np.zeros(len(keys), dtype=bool)
    if not all(map(len, terms)):
        return values, found
    sums = _sums([terms[k] for k in near])
    order = np.argsort(sums)
    for rows, far_choice, near_rank in _matches(keys, _sums([terms[k] for k in far]), sums[order]):
        found[rows] = True
        for side, shape, choice in (
            (near, near_shape, order[near_rank]),
            (far, far_shape, far_choice),
        ):
            picks = np.unravel_index(choice, shape) if side else ()
            for k, pick in zip(side, picks, strict=True):
                values[rows[:, None], groups[k].elements] = groups[k].values[pick]
    return values, found


def _terms(group: Choices, element_count: int) -> Array:
    weights = [pow(_MULTIPLIER, element_count - k + 1, 2**64) for k in group.elements]
    terms: Array = group.values.astype(np.uint64) @ np.array(weights, dtype=np.uint64)
    return terms


def _halves(sizes: Sequence[int], key_count: int) -> tuple[list[int], list[int]]:
    """Divide the groups into those to sort and those to look up, balancing the two costs."""
    near: list[int] = []
    far: list[int] = []
    sorted_count, lookups = 1, key_count * math.prod(sizes)
    for k in sorted(range(len(sizes)), key=lambda k: -sizes[k]):
        if sizes[k] and sorted_count * sizes[k] <= min(lookups, _MAX_SORTED):
            near.append(k)
            sorted_count, lookups = sorted_count * sizes[k], lookups // sizes[k]
        else:
            far.append(k)
    return near, far


def _sums(terms: Sequence[Array]) -> Array:
    sums = np.zeros(1, dtype=np.uint64)
    for term in terms:
        sums = np.add.outer(sums, term).ravel()
    return sums


def _matches(keys: Array, far: Array, near: Array) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Indices into the three arrays at which `key == far + near`. `near` is sorted."""
    step = max(_LOOKUPS_AT_ONCE // len(far), 1)
    for start in range(0, len(keys), step):
        wanted = np.subtract.outer(keys[start : start + step], far)
        ranks = np.minimum(np.searchsorted(near, wanted), len(near) - 1)
        rows, columns = np.nonzero(near[ranks] == wanted)
        yield start + rows, columns, ranks[rows, columns]
