"""A minimal FlatBuffers reader for .cbm files, with every offset checked."""

import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from treeport.arrays import Array
from treeport.ir.frozen import invalid

# Tables may share a vector, so a small file could otherwise describe a huge model.
_MAX_READS_PER_BYTE = 16


class Buffer:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._allowance = _MAX_READS_PER_BYTE * len(content)

    def number(self, code: str, position: int) -> Any:
        return struct.unpack("<" + code, self.span(position, struct.calcsize(code)))[0]

    def span(self, start: int, size: int) -> bytes:
        self._allowance -= size
        if start < 0 or start + size > len(self._content) or self._allowance < 0:
            raise invalid("the file is cut short, or points outside itself")
        return self._content[start : start + size]

    def follow(self, position: int) -> int:
        return position + int(self.number("I", position))

    def root(self) -> "FlatTable":
        return FlatTable(self, self.follow(0))


class FlatTable:
    """Fields are numbered in the order of the schema. An absent one gives its default."""

    def __init__(self, buffer: Buffer, position: int) -> None:
        self._buffer, self._position = buffer, position
        layout = position - buffer.number("i", position)
        count = max(buffer.number("H", layout) // 2 - 2, 0)
        self._offsets = struct.unpack(f"<{count}H", buffer.span(layout + 4, 2 * count))

    def __contains__(self, field: int) -> bool:
        return field < len(self._offsets) and self._offsets[field] != 0

    def has_fields_from(self, field: int) -> bool:
        return any(self._offsets[field:])

    def number(self, field: int, code: str, default: float = 0) -> Any:
        return self._buffer.number(code, self._where(field)) if field in self else default

    def table(self, field: int) -> "FlatTable":
        if field not in self:
            raise invalid("a part of the file is absent")
        return FlatTable(self._buffer, self._buffer.follow(self._where(field)))

    def tables(self, field: int) -> list["FlatTable"]:
        return [FlatTable(self._buffer, position) for position in self._targets(field)]

    def array(self, field: int, dtype: DTypeLike) -> Array:
        if field not in self:
            return np.empty(0, dtype)
        start = self._buffer.follow(self._where(field))
        size = self._buffer.number("I", start) * np.dtype(dtype).itemsize
        return np.frombuffer(self._buffer.span(start + 4, size), dtype)

    def text(self, field: int) -> str:
        return self.array(field, "u1").tobytes().decode(errors="replace")

    def texts(self, field: int) -> list[str]:
        spans = (
            self._buffer.span(at + 4, self._buffer.number("I", at)) for at in self._targets(field)
        )
        return [span.decode(errors="replace") for span in spans]

    def _where(self, field: int) -> int:
        return self._position + int(self._offsets[field])

    def _targets(self, field: int) -> list[int]:
        offsets = self.array(field, "<u4").tolist()
        first = self._buffer.follow(self._where(field)) + 4 if offsets else 0
        return [first + 4 * k + offset for k, offset in enumerate(offsets)]
