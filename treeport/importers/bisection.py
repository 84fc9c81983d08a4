"""Find exactly where a function crosses a value, by bisection over all the numbers of a type."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import floats


@dataclass(frozen=True)
class NumberLine:
    """Numbers the values of a numpy type in order, with integers. Both zeros are at position 0."""

    dtype: np.dtype[np.generic]

    @staticmethod
    def of(dtype: DTypeLike) -> "NumberLine":
        return NumberLine(np.dtype(dtype))

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def ends(self) -> tuple[int, int]:
        """The first and last positions. Floats run from the lowest finite one to +inf."""
        if self.is_float:
            infinity = int(np.array(np.inf, self.dtype).view(f"i{self.dtype.itemsize}"))
            return 1 - infinity, infinity
        if self.dtype.kind == "b":
            return 0, 1
        bounds = np.iinfo(self.dtype.name)
        return max(bounds.min, -(2**53)), min(bounds.max, 2**53)

    def values(self, positions: Ints) -> Array:
        if not self.is_float:
            return positions.astype(self.dtype)
        sizes = np.abs(positions).astype(f"i{self.dtype.itemsize}").view(self.dtype)
        return np.where(positions < 0, np.negative(sizes), sizes)

    def at_or_below(self, numbers: ArrayLike) -> Ints:
        """The position of the largest value that is at most each number, kept within the ends."""
        wanted = np.asarray(numbers, dtype=np.float64)
        if not self.is_float:
            return np.clip(np.floor(wanted), *self.ends).astype(np.int64)
        with np.errstate(over="ignore"):
            nearest = wanted.astype(self.dtype)
        sizes = np.abs(nearest).view(f"i{self.dtype.itemsize}").astype(np.int64)
        positions = np.where(np.signbit(nearest), -sizes, sizes) - (nearest > wanted)
        return np.asarray(np.clip(positions, *self.ends))

    def thresholds(self, positions: Ints) -> Floats:
        """The T for which `x <= T` holds up to each position, once x is rounded to the type."""
        values = self.values(positions).astype(np.float64)
        if self.dtype == np.float64:
            return values
        if self.dtype == np.float32:
            return floats.widen(values)
        return values if self.is_float else values + 0.5


def last_true(holds: Callable[[Ints], Bools], low: Ints, high: Ints) -> Ints:
    """Elementwise, the last position at which `holds`, given that it does at `low`.

    It must not hold at `high`, nor hold again once it has stopped.
    """
    while (high > low + 1).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)  # The plain sum can overflow.
        is_true = holds(middle)
        low, high = np.where(is_true, middle, low), np.where(is_true, high, middle)
    return low


def first_float(holds: Callable[[Floats], Bools]) -> float:
    """The smallest float for which a monotone test holds.

    It is finite even if the test is constant.
    """
    line = NumberLine.of(np.float64)
    first, last = line.ends
    with np.errstate(all="ignore"):
        before = last_true(
            lambda at: ~holds(line.values(at)), np.array([first]), np.array([last - 1])
        )
    return float(line.values(before + 1)[0])
