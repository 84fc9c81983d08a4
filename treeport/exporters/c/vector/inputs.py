"""Inputs as unsigned integers: keys that sort as the numbers do, and groups of categories."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array
from treeport.exporters.c.vector.nodes import MISSING, CategorySet, NodeArrays
from treeport.exporters.c.vector.tables import CArray, doubles, unsigned
from treeport.ir import floats
from treeport.ir.input_types import round_down

_EXACT_IN_FLOAT32 = ("float32", "int16", "int8", "uint16", "uint8")
_NO_RANGE = (1.0, 0.0)
# Above this many codes for each one that a split lists, a search replaces the table.
_SPARSE = 4096


class Categorical(NamedTuple):
    """Group 0 is every value that no split lists. Missing values and each listed code follow."""

    column: int
    group_of: dict[int, int]
    table: CArray
    """The group of each result of the column's code function; if sparse, the listed codes."""
    is_sparse: bool

    @property
    def group_count(self) -> int:
        return len(self.group_of) + 1


class Inputs:
    """The columns that some split tests."""

    def __init__(self, forest: NodeArrays) -> None:
        stage, thresholds = forest.stage, forest.threshold[forest.is_numeric]
        # Sources that round to float32 before they compare let the keys be half as wide.
        narrow = stage.input_type in _EXACT_IN_FLOAT32 or np.array_equal(
            floats.widen(thresholds), thresholds
        )
        self.bits = 32 if narrow else 64
        self.key_type, self.float_type = f"uint{self.bits}", f"float{self.bits}"
        # Adding zero turns -0 into 0, whose key is the higher of the two.
        self.thresholds = round_down(forest.threshold, self.float_type) + 0.0
        self.keys = self.key(self.thresholds)
        """The key of each node's threshold."""
        self.infinity = int(self.key([math.inf])[0])
        """Only missing values have higher keys."""
        self.numeric = np.unique(forest.column[forest.is_numeric])
        self.columns = unsigned(self.numeric)
        ranges = [stage.features[column].missing_range for column in self.numeric.tolist()]
        self.missing_ranges = doubles([r or _NO_RANGE for r in ranges]) if any(ranges) else None
        self.categorical = _categorical(forest)

    def key(self, thresholds: ArrayLike) -> Array:
        """As the C function `key` does it: -inf is 0, and NaN of either sign is above +inf."""
        bits = np.append(thresholds, -math.inf).astype(self.float_type).view(self.key_type)
        sign = bits.dtype.type(1 << (self.bits - 1))
        ordered = np.where(bits >= sign, ~bits, bits | sign)
        keys: Array = ordered[:-1] - ordered[-1]
        return keys

    def groups(self, members: CategorySet) -> list[int]:
        group_of = self.categorical[members.column].group_of
        return [group_of[code] for code in members.codes]


def _categorical(forest: NodeArrays) -> dict[int, Categorical]:
    listed: dict[int, set[int]] = {}
    for column, codes in forest.sets:
        listed.setdefault(column, {MISSING}).update(codes)
    found = {}
    for column in sorted(listed):
        group_of = {code: group for group, code in enumerate(sorted(listed[column]), start=1)}
        count = forest.stage.features[column].category_count
        if count > _SPARSE + 16 * len(group_of):
            found[column] = Categorical(column, group_of, unsigned(list(group_of)[1:]), True)
        else:
            table = np.zeros(count + 2, dtype=np.int64)
            table[list(group_of)] = list(group_of.values())  # MISSING indexes the last entry.
            found[column] = Categorical(column, group_of, unsigned(table), False)
    return found
