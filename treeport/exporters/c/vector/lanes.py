"""Splits as they are put to one row: a lane of the row's keys, and an operand."""

import numpy as np

from treeport.arrays import Array
from treeport.exporters.c.vector.forest import Forest
from treeport.exporters.c.vector.inputs import Inputs
from treeport.exporters.c.vector.tables import Table, starts


class Lanes:
    """Lane 0 is always zero. Then a numeric column has two lanes, with missing values lowest in
    the first and highest in the second. Last, each categorical column has one, with its group.

    A numeric split's operand is its threshold's key. A categorical split's is the position in
    `set_bits` from which there is one bit per group.
    """

    def __init__(self, forest: Forest, inputs: Inputs) -> None:
        self.first_categorical = 1 + 2 * len(inputs.numeric)
        self.count = self.first_categorical + len(inputs.categorical)
        numeric = 1 + 2 * np.searchsorted(inputs.numeric, forest.column) + forest.missing_right
        categorical = self.first_categorical + np.searchsorted(
            list(inputs.categorical), forest.column
        )
        self.lane = np.select([forest.is_numeric, forest.set_of >= 0], [numeric, categorical])
        # The first two bits are a numeric split's answers, so that one lookup serves both kinds.
        first_bits = 2 + starts([inputs.categorical[s.column].group_count for s in forest.sets])
        set_bits = np.zeros(first_bits[-1] // 32 + 1, dtype=np.uint32)
        ones = [np.array([1])]
        ones += [first_bits[k] + np.array(inputs.groups(s), int) for k, s in enumerate(forest.sets)]
        words, bits = np.divmod(np.concatenate(ones), 32)
        np.bitwise_or.at(set_bits, words, (1 << bits).astype(np.uint32))
        self.set_bits = Table(set_bits, "uint32")
        self.operand: Array = np.where(
            forest.set_of >= 0, first_bits[forest.set_of].astype(inputs.key_type), inputs.keys
        )
