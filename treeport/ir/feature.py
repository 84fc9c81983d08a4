"""One input column of a model, and how its values become numbers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import repeat
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from treeport import limits
from treeport.arrays import Array, Bools, Floats
from treeport.errors import UnsupportedError
from treeport.ir import floats
from treeport.ir.frozen import Frozen, check

Value: TypeAlias = str | int | float | bool

UNSEEN = -1
"""The code of a value that is present, but is none of a feature's categories."""

_LARGEST_EXACT_INTEGER = 2**53


class Coding(StrEnum):
    """How an input value is mapped to a category code."""

    EXACT = "exact"
    """The input equals a category, and the code is that category's position."""
    TRUNCATE = "truncate"
    """The code is the input truncated towards zero: -0.5 is code 0 (LightGBM)."""
    FLOOR32 = "floor32"
    """The code is the floor of the input cast to float32: -0.5 is unseen (XGBoost)."""


@dataclass(frozen=True)
class Feature(Frozen):
    name: str
    categories: Sequence[Value] | None = None
    """All text, all booleans or all numbers; `range(n)` unless the coding is EXACT."""
    coding: Coding = Coding.EXACT
    missing_range: tuple[float, float] | None = None
    """Numbers that splits treat as missing, both ends included. Linear leaves still read them."""
    input_dtype: str = "float64"
    """The numpy type in which the source was fed this column, where that changes its answers."""
    cast_to_float32: bool = False
    """The source rounded to float32 before it compared. The thresholds already allow for that."""
    compared_strictly: bool = False
    """The source's test was `x < t`. Nothing reads these two, but files and pickles hold them."""
    is_date: bool = False
    """The input is a date or a time, and its number is the seconds since 1970. Programs only."""
    text_format: str | None = None
    """Set if the source parses this column from text, as a table's text is then parsed too.

    It is a `strptime` format for a date, and empty for a number or an ISO date. Programs only.
    """

    def __post_init__(self) -> None:
        check(isinstance(self.name, str), f"the feature name {self.name!r} is not text")
        check(self.input_dtype in _NUMBER_TYPES, f"{self.input_dtype!r} is not a type of number")
        self._set("coding", Coding(self.coding))
        check(isinstance(self.text_format, str | None), f'the format of "{self.name}" is not text')
        check(
            self.categories is None or not self.needs_program,
            f'"{self.name}" has categories, but is a date or is parsed',
        )
        if self.categories is None:
            check(self.coding is Coding.EXACT, f'"{self.name}" has a coding but no categories')
        else:
            limits.CATEGORIES.check(len(self.categories), f'Feature "{self.name}"')
            self._set("categories", self._checked_categories(self.categories))
        if self.missing_range is not None:
            low, high = map(float, self.missing_range)
            check(low <= high, f'the missing range of "{self.name}" is empty')
            check(not self.is_named, f'"{self.name}" has both named categories and a missing range')
            self._set("missing_range", (low, high))

    def _checked_categories(self, given: Sequence[Value]) -> Sequence[Value]:
        if self.is_coded:
            check(given == range(len(given)), f'the codes of "{self.name}" do not count from 0')
            return given
        categories = plain_values(given, f'categories of "{self.name}"')
        if any(type(value) is int and abs(value) > _LARGEST_EXACT_INTEGER for value in categories):
            raise UnsupportedError(
                f'Feature "{self.name}" has an integer category above 2**53, which a float64 '
                "cannot hold exactly. Train on the column as text."
            )
        return categories

    @property
    def needs_program(self) -> bool:
        """Whether it is a date or parsed text, which a forest's file format cannot describe."""
        return self.is_date or self.text_format is not None

    @property
    def is_categorical(self) -> bool:
        return self.categories is not None

    @property
    def is_coded(self) -> bool:
        """The input is a number that the source reads as a category's code."""
        return self.coding is not Coding.EXACT

    @property
    def is_named(self) -> bool:
        """The input is compared for equality with the categories."""
        return self.is_categorical and not self.is_coded

    @property
    def is_text(self) -> bool:
        return bool(self.categories and isinstance(self.categories[0], str))

    @property
    def is_boolean(self) -> bool:
        return bool(self.categories and isinstance(self.categories[0], bool))

    @property
    def category_count(self) -> int:
        return len(self.categories or ())

    def code_floor(self, codes: ArrayLike) -> Floats:
        """For a coded feature: x is code k when `code_floor(k) <= x < code_floor(k + 1)`."""
        numbers = np.asarray(codes, dtype=np.float64)
        if self.coding is Coding.FLOOR32:
            return floats.next64(floats.widen(floats.previous32(numbers)))
        return np.where(numbers == 0, floats.next64(-1.0), numbers)

    def is_missing(self, numbers: Floats) -> Bools:
        missing = np.isnan(numbers)
        if self.missing_range is not None:
            missing |= (numbers >= self.missing_range[0]) & (numbers <= self.missing_range[1])
        return missing

    def encode(self, column: Array) -> Floats:
        """A column of `Rows` as numbers: itself if numeric, else codes, UNSEEN and NaN."""
        if not self.is_categorical:
            return column
        if self.is_coded:
            rounded = floats.round32(column) if self.coding is Coding.FLOOR32 else column
            codes = np.floor(rounded) if self.coding is Coding.FLOOR32 else np.trunc(rounded)
            codes = np.where((codes >= 0) & (codes < self.category_count), codes + 0.0, UNSEEN)
            return np.where(self.is_missing(column), np.nan, codes)
        found = map(self._code_of.get, column.tolist(), repeat(UNSEEN))
        codes = np.fromiter(found, np.float64, len(column))
        return codes if self.is_text else np.where(np.isnan(column), np.nan, codes)

    @cached_property
    def _code_of(self) -> dict[Value | None, float]:
        return {None: math.nan} | {value: code for code, value in enumerate(self.categories or ())}


_NUMBER_TYPES = {np.dtype(code).name for code in "efdbhilqBHILQ?"}


def plain_values(values: Iterable[object], subject: str) -> tuple[Value, ...]:
    """Labels or categories as distinct built-in values of one kind."""
    plain = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    kinds = {float if type(value) is int else type(value) for value in plain}
    if len(kinds) > 1 or not kinds <= {str, bool, float}:
        found = ", ".join(sorted({type(value).__name__ for value in plain}))
        raise UnsupportedError(
            f"The {subject} must be all text, all numbers or all booleans, but they hold: {found}. "
            "Convert them to text, and train again."
        )
    check(len(set(plain)) == len(plain), f"the {subject} repeat a value")
    check(
        all(math.isfinite(value) for value in plain if isinstance(value, float)),
        f"the {subject} hold NaN or an infinity",
        "Replace such values, and train again.",
    )
    return plain  # type: ignore[return-value]
