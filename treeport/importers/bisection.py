"""Find exactly where a function crosses a value, by bisection over all the numbers of a type."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import floats

_POSITIONS_PER_CALL = 2048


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


def last_true(holds: Callable[[Ints], Bools], low: Ints, high: Ints, tries: int = 1) -> Ints:
    """Elementwise, the last position at which `holds`, given that it does at `low`.

    It must not hold at `high`, nor hold again once it has stopped. Each call of `holds` gets
    `tries` positions for every element, laid out as by `np.tile`.
    """
    steps, each = np.arange(1, tries + 1, dtype=np.uint64)[:, None], np.arange(len(low))
    while (high > low + 1).any():
        width = (np.maximum(high, low + 1) - low).view(np.uint64)  # It may not fit in an int64.
        offsets = np.minimum(np.maximum(width // (tries + 1), 1) * steps, width - 1)
        tried = low + offsets.view(np.int64)
        is_true = holds(tried.ravel()).reshape(tried.shape)
        count = np.logical_and.accumulate(is_true).sum(axis=0)
        bounds = np.vstack([low, tried, high])
        low, high = bounds[count, each], bounds[count + 1, each]
    return low


def tries_for(count: int) -> int:
    """`last_true`'s `tries` for this many elements, where each call has a high fixed cost."""
    return min(max(_POSITIONS_PER_CALL // max(count, 1), 1), 255)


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
