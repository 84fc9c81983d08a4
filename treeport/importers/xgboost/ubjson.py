"""Universal Binary JSON, as far as XGBoost writes it. Typed arrays become numpy arrays."""

import struct
from typing import Any

import numpy as np

from treeport.ir.frozen import invalid

_NUMBERS = {
    ord(marker): struct.Struct(">" + code)
    for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)
}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_LENGTH_MARKERS = b"iUIlL"
# A real model nests nine levels deep.
_MAX_NESTING = 32


def parse(content: bytes) -> Any:
    return _Reader(content).value(0)


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._position = 0

    def value(self, nesting: int) -> Any:
        if nesting > _MAX_NESTING:
            raise invalid(f"it nests more than {_MAX_NESTING} levels deep")
        marker = self._take(1)[0]
        if number := _NUMBERS.get(marker):
            return number.unpack(self._take(number.size))[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == ord("S"):
            return self._text()
        if marker == ord("["):
            return self._array(nesting + 1)
        if marker != ord("{"):
            raise invalid(f"byte {self._position} starts no UBJSON value")
        entries = {}
        while not self._skip(b"}"):
            key = self._text()
            entries[key] = self.value(nesting + 1)
        return entries

    def _array(self, nesting: int) -> Any:
        if self._skip(b"$"):
            number = _NUMBERS.get(self._take(1)[0])
            if number is None or not self._skip(b"#"):
                raise invalid(f"the typed array at byte {self._position} is not one of numbers")
            return np.frombuffer(self._take(self._length() * number.size), number.format)
        if self._skip(b"#"):
            return [self.value(nesting) for _ in range(self._length())]
        items = []
        while not self._skip(b"]"):
            items.append(self.value(nesting))
        return items

    def _text(self) -> str:
        return self._take(self._length()).decode(errors="replace")

    def _length(self) -> int:
        marker = self._take(1)[0]
        if marker in _LENGTH_MARKERS:
            number = _NUMBERS[marker]
            length: int = number.unpack(self._take(number.size))[0]
            if length >= 0:
                return length
        raise invalid(f"there is no length at byte {self._position}")

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self._position)
        self._position += found
        return found

    def _take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._content):
            raise invalid("the file ends before the model does")
        return self._content[start : self._position]
