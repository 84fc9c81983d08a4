"""Map inputs to integer keys in the same order, so that a test needs no floating point."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Ints
from treeport.exporters.c.narrowing import round_up
from treeport.ir import Coding, Feature
from treeport.ir.input_types import FLOAT_TYPES, round_down


@dataclass(frozen=True)
class Keys:
    """An integer is its own key. A float's key is the bits of its magnitude, with its sign."""

    input_type: str
    has_derived: bool

    @property
    def is_float(self) -> bool:
        return self.input_type in FLOAT_TYPES

    @property
    def key_type(self) -> str:
        if self.input_type == "float64":
            return "int64"
        is_own = not self.is_float and (self.input_type == "uint32" or not self.has_derived)
        return self.input_type if is_own else "int32"

    @property
    def unsigned_type(self) -> str:
        return "uint64" if self.input_type == "float64" else "uint32"

    @property
    def fraction_bits(self) -> int:
        return int(np.finfo(self.input_type).nmant)

    def at_or_below(self, numbers: ArrayLike) -> Ints:
        """The key of the largest input that is no more than each number."""
        rounded = round_down(numbers, self.input_type)
        if not self.is_float:
            return rounded.astype(np.int64)
        magnitudes = np.abs(rounded).astype(self.input_type).view(self.key_type).astype(np.int64)
        return np.where(rounded < 0, -magnitudes, magnitudes)

    def of(self, number: float) -> int:
        """The key of a number that the type holds. Numbers beyond an integer type are clipped."""
        return int(self.at_or_below([number])[0])

    def lowest_code(self, coding: Coding) -> int:
        """The key of the lowest input that is read as code 0."""
        floor = 0.0 if coding is Coding.EXACT else Feature("", range(1), coding).code_floor(0)
        return self.of(round_up(float(floor), self.input_type))

    @property
    def infinity(self) -> int:
        """The key of infinity. Any larger magnitude is NaN."""
        return self.of(np.inf)
