"""Names and literals in ONNX's text syntax."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.exporters.onnx.graph import Attribute, ListOf, Port

_ELEMENT_TYPES = {"float64": "double", "float32": "float", "object": "string"}
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ITEMS_PER_LINE = {"f": 5, "O": 5, "i": 20, "u": 20}


def string(text: str) -> str:
    """Quote a string. Line breaks and other characters need no escape."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def name(text: str) -> str:
    return text if _PLAIN_NAME.fullmatch(text) else string(text)


def element_type(dtype: str) -> str:
    return _ELEMENT_TYPES.get(dtype, dtype)


def port_type(port: Port) -> str:
    return element_type(port.dtype) + ("[N]" if port.width is None else f"[N, {port.width}]")


def tensor_type(array: Array) -> str:
    return element_type(array.dtype.name) + (str(list(array.shape)) if array.ndim else "")


def items(array: Array, indent: int = 6) -> str:
    """The elements, on lines of their own if there are many."""
    array = array.astype(np.uint8) if array.dtype == bool else array
    texts = list(map(string if array.dtype == object else repr, array.ravel().tolist()))
    if array.dtype.kind == "f":
        # Before 1.24, the parser takes a subnormal number only if all its digits are there.
        for k in np.flatnonzero((array != 0) & (abs(array) < np.finfo(array.dtype).tiny)):
            texts[k] = f"{Decimal(array.item(k)):e}"
    step = _ITEMS_PER_LINE[array.dtype.kind]
    if len(texts) <= step:
        return ", ".join(texts)
    new_line = "\n" + " " * indent
    lines = (", ".join(texts[start : start + step]) for start in range(0, len(texts), step))
    return new_line + f",{new_line}".join(lines)


def attribute(value: Attribute) -> str:
    if isinstance(value, ListOf):
        return f"[{items(np.asarray(value.values))}]"
    if isinstance(value, np.ndarray):
        return f"{tensor_type(value)} {{{items(value)}}}"
    return str(value)


FILTERS: dict[str, Callable[..., Any]] = {
    "attribute": attribute,
    "items_of": items,
    "name": name,
    "port_type": port_type,
    "string": string,
    "tensor_type": tensor_type,
}
