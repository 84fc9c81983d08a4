"""Splits as evaluated on one row: a lane (an index into the row's keys) and an operand."""

import numpy as np

from treeport.arrays import Array, Ints
from treeport.exporters.c.vector.inputs import Inputs
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.tables import CArray


class Lanes:
    """Lane 0 is always zero. Then a numeric column has two lanes, with missing values lowest in
    the first and highest in the second. Last, each categorical column has one, with its group.

    A numeric split's operand is its threshold's key. A categorical split's is the position in
    `set_bits` from which there is one bit per group.
    """

    def __init__(self, forest: NodeArrays, inputs: Inputs) -> None:
        self.first_categorical = 1 + 2 * len(inputs.numeric)
        self.count = self.first_categorical + len(inputs.categorical)
        numeric = 1 + 2 * np.searchsorted(inputs.numeric, forest.column) + forest.missing_right
        categorical = self.first_categorical + np.searchsorted(
            list(inputs.categorical), forest.column
        )
        self.lane = np.select([forest.is_numeric, forest.set_of >= 0], [numeric, categorical])
        first_bits, self.set_bits = _lay_out_sets(forest, inputs)
        self.operand: Array = np.where(
            forest.set_of >= 0, first_bits[forest.set_of].astype(inputs.key_type), inputs.keys
        )


def _lay_out_sets(forest: NodeArrays, inputs: Inputs) -> tuple[Ints, CArray]:
    """Where each set's bits start, and the bits.

    Sets that differ only by a shift share one pattern, with enough zeros on each side for all.
    The halves of a multiway split are such sets, and would otherwise take quadratic space.
    """
    users: dict[tuple[int, ...], list[tuple[int, int, int]]] = {}
    for number, members in enumerate(forest.sets):
        groups = inputs.groups(members)
        lowest, count = min(groups, default=0), inputs.categorical[members.column].group_count
        pattern = tuple(group - lowest for group in groups)
        users.setdefault(pattern, []).append((number, lowest, count - lowest))
    first_bits = np.zeros(len(forest.sets) + 1, dtype=np.int64)  # The last is for "no set".
    # The first two bits are a numeric split's answers, so that one lookup serves both kinds.
    ones, end = [np.array([1])], 2
    for pattern, sets in users.items():
        numbers, before, after = np.array(sets).T
        start = end + before.max()
        first_bits[numbers], end = start - before, start + after.max()
        ones.append(start + np.array(pattern, dtype=np.int64))
    set_bits = np.zeros(end // 32 + 1, dtype=np.uint32)
    words, bits = np.divmod(np.concatenate(ones), 32)
    np.bitwise_or.at(set_bits, words, (1 << bits).astype(np.uint32))
    return first_bits, CArray(set_bits, "uint32")
