"""Names, comments, strings and exact literals in the C that is both C99 and C++11."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array
from treeport.exporters.rendering import Renderer

_FLOAT_C_TYPES = {"float64": "double", "float32": "float"}
_LINE_WIDTH = 96
_PLAIN_IN_STRING = frozenset(range(0x20, 0x7F)) - set(b'"\\?')


def c_type(number_type: str) -> str:
    return _FLOAT_C_TYPES.get(number_type, f"{number_type}_t")


def smallest_unsigned(maximum: int) -> str:
    """The numpy name of the narrowest unsigned type that holds `maximum`."""
    return np.min_scalar_type(max(int(maximum), 0)).name


def identifier(text: object) -> str:
    """The ASCII letters and digits of `text`, joined by underscores. It may be empty."""
    return "_".join(re.findall("[A-Za-z0-9]+", str(text)))


def comment(text: object) -> str:
    """One line that can neither end a block comment, nor open one, nor form a trigraph."""
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)|(?<=\\)$", " ", line)


def string(text: object) -> str:
    """A literal that holds `text` in UTF-8, whatever the compiler's character set."""
    encoded = str(text).encode(errors="surrogatepass")
    return '"' + "".join(chr(b) if b in _PLAIN_IN_STRING else f"\\{b:03o}" for b in encoded) + '"'


def utf8_size(text: object) -> int:
    return len(str(text).encode(errors="surrogatepass"))


def mentions(statements: Iterable[str], name: str) -> bool:
    """Whether any statement uses the name. Compilers warn of unused parameters."""
    return any(map(re.compile(rf"\b{name}\b").search, statements))


def number(value: float, number_type: str = "float64") -> str:
    """A literal for a value that the type holds exactly. Decimal, as C++11 has no hex floats."""
    if number_type not in _FLOAT_C_TYPES:
        whole = int(value)
        if whole == -(2**31):
            return "(-2147483647 - 1)"  # Without its sign, the number is too large for the type.
        return f"{whole}u" if whole >= 2**31 else str(whole)
    if not math.isfinite(value):
        name = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        return name if number_type == "float32" else f"(double){name}"
    if number_type == "float32":
        # Nine digits name a float32 even if a compiler reads them as a double first.
        digits = f"{value:.9g}"
        short = str(np.float32(value))
        digits = short if np.float32(float(short)) == value else digits
        return digits + ("f" if "." in digits or "e" in digits else ".0f")
    return repr(float(value))


def operand(value: float, number_type: str) -> str:
    """As `number`, with the suffix that MISRA C wants beside an unsigned value."""
    return f"{int(value)}u" if number_type.startswith("uint") else number(value, number_type)


def numbers(values: ArrayLike, number_type: str = "float64") -> str:
    """The indented lines of an initializer. C has no empty arrays, so an empty one holds a 0."""
    return _lines(literals(np.ravel(values), number_type) or ["0"])


def unsigned_numbers(values: ArrayLike) -> str:
    """As `numbers`, with the suffix that MISRA C wants on every unsigned constant."""
    return _lines([f"{value}u" for value in np.ravel(values).tolist()] or ["0u"])


def records(rows: ArrayLike, number_type: str) -> str:
    """As `numbers`, for an array of structs or of arrays. Each row gets its own braces."""
    columns = [literals(column, number_type) for column in np.asarray(rows).T]
    return _lines(["{" + ", ".join(row) + "}" for row in zip(*columns, strict=True)])


def literals(values: Array, number_type: str) -> list[str]:
    distinct, positions = np.unique(values, return_inverse=True)
    texts = np.array([number(value, number_type) for value in distinct.tolist()], dtype=object)
    found: list[str] = texts[positions].tolist()
    return found


def _lines(items: list[str]) -> str:
    per_line = max(1, _LINE_WIDTH // (max(map(len, items)) + 2))
    starts = range(0, len(items), per_line)
    return ",\n".join("    " + ", ".join(items[start : start + per_line]) for start in starts)


_FILTERS: tuple[Callable[..., Any], ...] = (
    *(c_type, comment, identifier, mentions, string, utf8_size),
    *(number, numbers, operand, records, unsigned_numbers),
)
RENDERER = Renderer({function.__name__: function for function in _FILTERS})
