"""Lists of numbers as bytes, which compile far faster than as many literals would.

A list is its length, then its entries. A double is 8 bytes, lowest first. An integer is 7 bits to
a byte, lowest first, with the top bit set in all but its last byte.
"""

import base64

import numpy as np
from numpy.typing import ArrayLike

# Under the 65,535 bytes of a string constant in Java, and a multiple of 4.
_LINE_LENGTH = 60_000


def _variable_length(numbers: ArrayLike) -> bytes:
    shifted = np.asarray(numbers, np.uint32).reshape(-1, 1) >> np.arange(0, 35, 7, dtype=np.uint32)
    digits = (shifted & 127).astype(np.uint8) | (shifted > 127).astype(np.uint8) << 7
    is_needed = shifted > 0
    is_needed[:, 0] = True
    return digits[is_needed].tobytes()


def pack_integers(numbers: ArrayLike) -> bytes:
    return _variable_length(np.size(numbers)) + _variable_length(numbers)


def pack_doubles(numbers: ArrayLike) -> bytes:
    return _variable_length(np.size(numbers)) + np.asarray(numbers, "<f8").tobytes()


def base64_lines(data: bytes) -> list[str]:
    text = base64.b64encode(data).decode()
    return [text[start : start + _LINE_LENGTH] for start in range(0, len(text), _LINE_LENGTH)]
