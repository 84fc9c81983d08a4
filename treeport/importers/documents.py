"""Typed access to a parsed model document, in which any field may be absent or damaged."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.errors import InvalidModelError, UnsupportedError
from treeport.ir.frozen import invalid


def not_understood(subject: str, value: object) -> UnsupportedError:
    return UnsupportedError(
        f'{subject} "{str(value)[:80]}" is not one that treeport knows, and it does not guess. '
        "If the file is not damaged, update treeport, or train without that setting."
    )


class Fields:
    """One JSON object. Each getter raises InvalidModelError, naming the field."""

    def __init__(self, content: object, name: str) -> None:
        if not isinstance(content, Mapping):
            raise invalid(f"{name} is not an object")
        self.content: Mapping[str, Any] = content
        self._name = name

    def __contains__(self, key: str) -> bool:
        return self.content.get(key) is not None

    def __getitem__(self, key: str) -> Any:
        if key not in self.content:
            raise invalid(f'{self._name} has no "{key}"')
        return self.content[key]

    def _wrong(self, key: str, expected: str) -> InvalidModelError:
        return invalid(f'"{key}" in {self._name} is not {expected}')

    def child(self, key: str) -> "Fields":
        return Fields(self[key], f'"{key}"')

    def optional_child(self, key: str) -> "Fields":
        return self.child(key) if key in self else Fields({}, f'"{key}"')

    def children(self, key: str) -> list["Fields"]:
        return [Fields(item, f'an entry of "{key}"') for item in self.items(key)]

    def items(self, key: str) -> list[Any]:
        """An absent or null list is empty."""
        value = self.content.get(key)
        if value is None:
            return []
        if not isinstance(value, list | np.ndarray):
            raise self._wrong(key, "a list")
        return value if isinstance(value, list) else list(value.tolist())

    def text(self, key: str, default: str | None = None) -> str:
        value = self[key] if key in self or default is None else default
        if not isinstance(value, str):
            raise self._wrong(key, "text")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.items(key)
        if not all(isinstance(value, str) for value in values):
            raise self._wrong(key, "a list of texts")
        return values

    def number(self, key: str, default: float | None = None) -> float:
        """Settings are often numbers in quotes, so text is read too."""
        value = self[key] if key in self or default is None else default
        if isinstance(value, bool):
            raise self._wrong(key, "a number")
        try:
            return float(value)
        except (TypeError, ValueError, OverflowError):
            raise self._wrong(key, "a number") from None

    def integer(self, key: str, default: int | None = None) -> int:
        number = self.number(key, default)
        if not number.is_integer() or abs(number) > 2**53:
            raise self._wrong(key, "a whole number")
        return int(number)

    def floats(self, key: str, count: int | None = None) -> Floats:
        values = self.content.get(key)
        if not isinstance(values, np.ndarray):
            values = self.items(key)
            if not set(map(type, values)) <= {int, float}:
                raise self._wrong(key, "a list of numbers")
        if count is not None and len(values) != count:
            raise self._wrong(key, f"a list of {count} numbers")
        try:
            with np.errstate(invalid="ignore"):  # A signalling NaN.
                return np.array(values, dtype=np.float64)
        except OverflowError:
            raise self._wrong(key, "a list of numbers") from None

    def flags(self, key: str, count: int) -> Bools:
        """Written as booleans, or as 0 and 1."""
        values = self.items(key)
        if len(values) != count or not all(value in (0, 1) for value in values):
            raise self._wrong(key, f"a list of {count} flags")
        return np.array(values, dtype=bool)

    def integers(self, key: str, count: int | None = None) -> Ints:
        numbers: Array = self.floats(key, count)
        if not ((np.abs(numbers) <= 2**53) & (numbers == np.trunc(numbers))).all():
            raise self._wrong(key, "a list of whole numbers")
        return numbers.astype(np.int64)
