"""Java 8 and later."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

from treeport.exporters.expressions import Spelling
from treeport.exporters.languages.record import (
    OPERATORS,
    Language,
    functions,
    helpers,
    utf16_escape,
)
from treeport.ir import Value

# A string constant holds 65,535 bytes, and a character takes up to six.
_MAX_CONSTANT_LENGTH = 10_000
_MAX_LITERALS = 2_000

CLASS_NAMES = """ArrayList Arrays Base64 Boolean ByteBuffer ByteOrder Collections Data Double
    Forest Function HashMap IllegalArgumentException Integer LinkedHashMap List Long Map Masks Math
    Number Object Pattern Reader SafeVarargs String System java permits record sealed var yield"""
"""The names that the model's own class cannot have."""


def _escape(character: str) -> str:
    # The compiler replaces \u000a by a line break before it reads a string.
    return f"\\{ord(character):03o}" if character < " " else utf16_escape(character)


def _are_many(values: Sequence[Value]) -> bool:
    """Whether their literals might not fit in a method, or one of them in a constant."""
    return len(values) > _MAX_LITERALS or max(len(str(v)) for v in values) > _MAX_CONSTANT_LENGTH


def _joined(values: Iterable[Value]) -> list[str]:
    """The pieces of one text, which starts with the separator that it has between the values."""
    texts = list(map(str, values))
    used = set("".join(texts))
    separator = next(c for c in chain("|;,", map(chr, count(1))) if c not in used)
    text = separator + separator.join(texts)
    return [text[k : k + _MAX_CONSTANT_LENGTH] for k in range(0, len(text), _MAX_CONSTANT_LENGTH)]


def _tagged(categories: Mapping[str, Sequence[Value]]) -> Iterator[str]:
    for name, values in categories.items():
        yield f"f{name}"
        yield from (f"{'t' if isinstance(value, str) else 'n'}{value}" for value in values)


JAVA = Language(
    name="java",
    title="Java",
    suffix=".java",
    keywords="""abstract assert boolean break byte case catch char class const continue default do
        double else enum extends false final finally float for goto if implements import instanceof
        int interface long native new null package private protected public return short static
        strictfp super switch synchronized this throw throws transient true try void volatile
        while""",
    spellings={
        **OPERATORS,
        **helpers(),
        **functions("Math.{}", "abs floor ceil rint sqrt exp log log1p expm1 sin cos atan tanh"),
        **functions("Math.{}", "max min"),
        "is_missing": Spelling("Double.isNaN({0})"),
        "round32": Spelling("round32({0})", helpers=("round32",)),
    },
    nan="Double.NaN",
    infinity="Double.POSITIVE_INFINITY",
    escape=_escape,
    # Before Java 18, the compiler reads a file in the machine's own encoding.
    is_plain=lambda character: " " <= character <= "~",
    # It reads \u in comments too, unless that follows another backslash.
    comment_backslash="\\\\",
    label_types={
        "text": "String",
        "boolean": "Boolean",
        "int": "Integer",
        "long": "Long",
        "float": "Double",
    },
    declare_number="double {} = {};",
    declare_boolean="boolean {} = {};",
    declare_total="double {} = {};",
    table_names=("TABLE_{}", "Data.TABLES[{}]"),
    filters={"are_many": _are_many, "joined": _joined, "tagged": _tagged},
)
