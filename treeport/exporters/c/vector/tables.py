"""Constant arrays for templates to declare."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array
from treeport.exporters.c.syntax import smallest_unsigned


class CArray(NamedTuple):
    values: Array
    type: str
    """The numpy name of its elements' type."""


def unsigned(values: ArrayLike) -> CArray:
    """The values in the narrowest unsigned type that holds them."""
    array = np.asarray(values, dtype=np.int64)
    return CArray(array, smallest_unsigned(array.max(initial=0)))


def doubles(values: ArrayLike) -> CArray:
    return CArray(np.asarray(values, dtype=np.float64), "float64")


def starts(counts: ArrayLike) -> Array:
    """Where each of several lists starts when they lie end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
