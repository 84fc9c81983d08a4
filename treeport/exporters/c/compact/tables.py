"""Tables of unsigned numbers: bit-packed in one array of words, or each a plain C array."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array

WORD_BITS = 32
# The code size of reading one more table. A table must save more than this.
_READER_BITS = 8 * 20
# The most padding that is worth adding to align a table.
_PADDING_BITS = 8 * 8


class Encoding(IntEnum):
    """How a model is stored. Each is faster than the one before, and nearly always larger."""

    BITS = 0
    """One bit for each node's shape, and every table as narrow as its largest entry."""
    BYTES = 1
    """Splits in preorder, in the fewest whole bytes. Leaves are still bit-packed."""
    LEAF_ARRAYS = 2
    """The same splits, with the leaves in plain arrays."""
    ARRAYS = 3
    """Thresholds are stored as they are too, so that nothing needs decoding."""


def width_of(values: ArrayLike) -> int:
    return int(np.max(values, initial=0)).bit_length()


def bits_of(values: ArrayLike, width: int) -> Array:
    """A row of `width` zeros and ones for each value, the lowest bit first."""
    as_bytes = np.ascontiguousarray(values, dtype="<u8").reshape(-1, 1).view(np.uint8)
    return np.unpackbits(as_bytes, axis=1, count=max(width, 1), bitorder="little")[:, :width]


@dataclass(frozen=True, eq=False)
class PackedTable:
    name: str
    meaning: str
    values: Array
    is_stream: bool = False
    """Whether the values are single bits, which the C reads several at a time."""
    is_array: bool = False
    """Whether it is a separate C array, of the narrowest integer type that holds it."""

    def as_array(self, is_wanted: bool = True) -> "PackedTable":
        return replace(self, is_array=True) if is_wanted and not self.is_stream else self

    @cached_property
    def width(self) -> int:
        """The bits per entry. It is 0 if all entries are equal, since the C then has a constant."""
        if self.is_stream:
            return 1
        if (self.values == self.constant).all():
            return 0
        needed = width_of(self.values)
        aligned = 1 << width_of(needed - 1)
        if self.is_array:
            return max(aligned, 8)
        is_cheap = (aligned - needed) * len(self.values) <= _PADDING_BITS or needed == WORD_BITS - 1
        return aligned if is_cheap else needed

    @property
    def is_aligned(self) -> bool:
        """Whether no entry spans two words, which makes it twice as quick to read."""
        return not self.is_stream and WORD_BITS % (self.width or 1) == 0

    @property
    def constant(self) -> int:
        return int(self.values[0]) if len(self.values) else 0

    @property
    def c_type(self) -> str:
        widest = width_of(self.values)
        return "unsigned" if widest <= 16 else "uint32_t" if widest <= 32 else "uint64_t"

    def words(self) -> Array:
        """Its part of the shared array of words."""
        bits = bits_of(self.values, 0 if self.is_array else self.width).ravel()
        padded = np.pad(bits, (0, -len(bits) % WORD_BITS))
        return np.packbits(padded, bitorder="little").view("<u4")


def cost(tables: Iterable[PackedTable]) -> int:
    """The bits of flash that the tables take, with the code that reads them."""
    return sum(table.width * len(table.values) + _READER_BITS for table in tables if table.width)


class Section(NamedTuple):
    table: PackedTable
    start: int
    """The offset in bits, which is a multiple of the word size."""
    words: Array


def word_bytes(sections: Iterable[Section]) -> int:
    """The size of the array of words, plus a word that reading the last entry may touch."""
    count = sum(len(section.words) for section in sections)
    return WORD_BITS // 8 * (count + 1) if count else 0


def lay_out(tables: Sequence[PackedTable]) -> dict[str, Section]:
    sections, start = {}, 0
    for table in tables:
        sections[table.name] = Section(table, start, table.words())
        start += WORD_BITS * len(sections[table.name].words)
    return sections
