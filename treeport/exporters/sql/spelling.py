"""Quote names, text and numbers for one dialect. Nothing reaches the SQL any other way."""

import math
import re
import sys
from collections.abc import Sequence
from decimal import Decimal

from treeport.errors import UnsupportedError
from treeport.exporters.sql.dialects import Dialect
from treeport.ir import Value

LINE_BREAK_IN_NAME = "\x01"
"""A placeholder until the text is laid out, so that indenting cannot change a name."""

_MAX_ONE_LINE_CASE = 100
_CONTROL = r"\x00-\x1f\x7f"
# These can be special to a driver, a client or dbt, even inside a comment. Their full-width forms
# look the same and are harmless.
_LOOK_ALIKES = {ord(c): chr(ord(c) + 0xFEE0) for c in '!"#$%&*:;?@\\^`{|}~'} | {ord("'"): "\u2019"}


def identifier(dialect: Dialect, name: str) -> str:
    forbidden = rf"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff{re.escape(dialect.not_in_names)}]"
    if not name or re.search(forbidden, name):
        raise UnsupportedError(
            f"{name!r} cannot be a name in {dialect.title}. Choose another: for a feature, map it "
            "to its column with columns= (--column), and rename a class with class_names= "
            "(--class-names)."
        )
    opening, closing = dialect.quotes[0], dialect.quotes[1]
    if dialect.escapes_names:
        inner = _escaped(dialect, name, "\\" + closing)
    else:
        inner = name.replace(closing, closing * 2)
    if dialect.expands_variables and "${" in name:
        return f"IDENTIFIER({string(dialect, opening + inner + closing)})"
    return opening + inner.replace("\n", LINE_BREAK_IN_NAME) + closing


def qualified(dialect: Dialect, parts: Sequence[str]) -> str:
    if dialect.expands_variables and any("${" in part for part in parts):
        whole = ".".join("`" + part.replace("`", "``") + "`" for part in parts)
        return f"IDENTIFIER({string(dialect, whole)})"
    return ".".join(identifier(dialect, part) for part in parts)


def with_line_breaks(text: str) -> str:
    return text.replace(LINE_BREAK_IN_NAME, "\n")


def can_store(dialect: Dialect, text: str) -> bool:
    """Whether a column of the engine can have this value."""
    return (
        (dialect.holds_empty_text or text != "")
        and (dialect.holds_nul or "\0" not in text)
        and not re.search(r"[\ud800-\udfff]", text)
    )


def string(dialect: Dialect, text: str) -> str:
    if dialect.escape:
        return dialect.string.format(_escaped(dialect, text, dialect.escaped))
    pieces = re.split(f"([{_CONTROL}{re.escape(dialect.escaped)}])", text)
    parts = [
        dialect.character.format(ord(piece))
        if position % 2
        else dialect.string.format(piece.replace("'", "''"))
        for position, piece in enumerate(pieces)
        if piece or not text
    ]
    pattern, separator = dialect.concatenation
    return parts[0] if len(parts) == 1 else pattern.format(separator.join(parts))


def _escaped(dialect: Dialect, text: str, characters: str) -> str:
    pattern = dialect.escape or ""
    special = f"[{_CONTROL}{re.escape(characters)}]"
    return re.sub(special, lambda match: pattern.format(ord(match[0])), text)


def double(dialect: Dialect, number: float) -> str:
    """A literal that the engine parses as exactly this finite double."""
    digits = repr(storable_floor(dialect, number))
    if dialect.misreads_short_doubles and Decimal(digits) != Decimal(number):
        return _in_full(number)
    if dialect.avoids_decimal_point:
        sign, figures, exponent = Decimal(digits).as_tuple()
        digits = f"{'-' * sign}{''.join(map(str, figures))}e{exponent}"
    if dialect.needs_exponent and "e" not in digits:
        digits += "e0"
    return dialect.double.format(digits)


def number(dialect: Dialect, value: float) -> str:
    """Any double. On an engine without infinities, the largest double stands for one."""
    if math.isnan(value):
        # A bare NULL has no type.
        zero = double(dialect, 0.0)
        return dialect.missing_number.replace("NULL", f"NULLIF({zero}, {zero})")
    if math.isinf(value):
        return "-" * (value < 0) + (dialect.infinity or double(dialect, sys.float_info.max))
    return double(dialect, value)


def bound(dialect: Dialect, value: float) -> str:
    """A literal to compare with. A finite one stays below the stand-in for infinity."""
    is_stand_in = dialect.infinity is None and abs(value) == sys.float_info.max
    return number(dialect, math.nextafter(value, 0) if is_stand_in else value)


def results(dialect: Dialect, numbers: Sequence[str]) -> list[str]:
    """The results of one CASE, in which a missing one takes its type from the others."""
    missing = number(dialect, math.nan)
    if all(text == missing for text in numbers):
        return list(numbers)
    return [dialect.missing_number if text == missing else text for text in numbers]


def case(conditions: Sequence[str], values: Sequence[str], subject: str = "") -> str:
    """`values` has one for each condition, then the one for ELSE."""
    pairs = zip(conditions, values, strict=False)
    arms = [*(f"WHEN {condition} THEN {value}" for condition, value in pairs), f"ELSE {values[-1]}"]
    opening = f"CASE {subject}".rstrip()
    if len(conditions) == 1 and sum(map(len, arms)) <= _MAX_ONE_LINE_CASE:
        return " ".join([opening, *arms, "END"])
    return "\n  ".join([opening, *(arm.replace("\n", "\n  ") for arm in arms)]) + "\nEND"


def rounded_to_float32(dialect: Dialect, x: str) -> str:
    """For a number in float32's normal range. A cast is absent on some engines, and can fail."""
    # Veltkamp's split keeps the top 24 bits.
    spread = f"{x} * {double(dialect, 2.0**29 + 1)}"
    return f"{spread} - ({spread} - {x})"


def storable_floor(dialect: Dialect, number: float) -> float:
    """The largest double at or below this one that the engine has. `x <= t` keeps its meaning."""
    if dialect.holds_subnormals or not 0 < abs(number) < sys.float_info.min:
        return number
    return 0.0 if number > 0 else -sys.float_info.min


def _in_full(number: float) -> str:
    """With 17 digits, for an engine that misreads the shortest spelling."""
    if 1e-60 < abs(number) < 1e60:
        digits = f"{number:.17g}"
        return digits if "." in digits or "e" in digits else digits + ".0"
    # Some versions of SQLite misread any literal of this magnitude, but scaling by two is exact.
    fraction, exponent = math.frexp(number)
    steps, rest = divmod(abs(exponent - 53), 62)
    operator = " * " if exponent > 53 else " / "
    factors = [f"{int(fraction * 2**53)} * 1.0", str(2**rest), *[str(2**62)] * steps]
    return f"({operator.join(factors)})"


def label(dialect: Dialect, value: Value) -> str:
    if isinstance(value, str):
        if not can_store(dialect, value):
            raise UnsupportedError(
                f"{dialect.title} cannot hold the class label {value!r}. Rename the classes with "
                "treeport.convert(model, class_names=[...])."
            )
        return string(dialect, value)
    if isinstance(value, bool):
        return dialect.booleans[value]
    return str(value) if isinstance(value, int) else double(dialect, value)


def call(dialect: Dialect, function: str, arguments: Sequence[str], separator: str = ", ") -> str:
    """GREATEST, LEAST or COALESCE of any number of arguments."""
    size = dialect.arguments
    while len(arguments) > 1:
        groups = [arguments[start : start + size] for start in range(0, len(arguments), size)]
        arguments = [f"{function}({separator.join(g)})" if len(g) > 1 else g[0] for g in groups]
    return arguments[0]


def total(dialect: Dialect, terms: Sequence[str]) -> str:
    """The sum of any number of terms whose order does not matter."""
    size = dialect.terms
    groups = [" + ".join(terms[start : start + size]) for start in range(0, len(terms), size)]
    return groups[0] if len(groups) == 1 else f"({') + ('.join(groups)})"


def comment(text: object) -> str:
    line = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in str(text))
    return line.translate(_LOOK_ALIKES)


_DBT_ESCAPES = {"\r": '{{ "\\r" }}', "{": '{{ "{" }}'}


def for_dbt(text: str) -> str:
    """SQL that is still the same after dbt has rendered it as a Jinja template."""
    return re.sub(r"\{(?=[{%#])|\r", _dbt_escape, text)


def _dbt_escape(match: re.Match[str]) -> str:
    return _DBT_ESCAPES[match[0]]


def from_dbt(text: str) -> str:
    for character, escaped in _DBT_ESCAPES.items():
        text = text.replace(escaped, character)
    return text
