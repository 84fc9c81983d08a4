"""The `Language` record: one language's syntax, as data for the shared exporter."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from treeport.errors import InputError
from treeport.exporters.expressions import ARITHMETIC, Binding, Spelling, infix
from treeport.ir import Value

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_MAX_NAME_LENGTH, _MAX_LINE_LENGTH = 32, 80


def helper(name: str, arguments: str = "{0}") -> Spelling:
    """A call of a function that the language's helpers template defines."""
    return Spelling(f"{name}({arguments})", helpers=(name,))


def functions(pattern: str, names: str, case: Callable[[str], str] = str) -> dict[str, Spelling]:
    """Ops that the standard library has under their own names, as in `Math.{}`."""
    return {name: Spelling(pattern.format(case(name)) + "({all})") for name in names.split()}


OPERATORS = ARITHMETIC | {
    "and": infix("&&", Binding.AND),
    "or": infix("||", Binding.OR),
    "not": Spelling("!{0}", Binding.UNARY),
    "where": Spelling("{0} ? {1} : {2}", Binding.CONDITIONAL),
}


def helpers(case: Callable[[str], str] = str) -> dict[str, Spelling]:
    """The helpers that every language defines. `category` turns any other number into -1."""
    return {
        "sigmoid": helper(case("sigmoid")),
        "item": helper(case("item"), "{table}, {0}"),
        "bucket": helper(case("bucket"), "{table}, {0}"),
        "category": helper(case("category"), "{0}, {1}"),
        "contribute": helper(case("contribute"), "v, {0}, {table}"),
        "weighted_median": helper(case("median"), "v, {0}, {table}"),
    }


def utf16_escape(character: str) -> str:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)


@dataclass(frozen=True, kw_only=True)
class Language:
    name: str
    """The name of the target, and of its folder of templates."""
    title: str
    suffix: str
    keywords: str
    """Names that no variable may have, separated by spaces. Include those in `spellings`."""
    spellings: Mapping[str, Spelling]
    """`max` and `min` get two operands at a time."""
    nan: str
    infinity: str
    negative_zero: str = "-0.0"
    escape: Callable[[str], str] = utf16_escape
    is_plain: Callable[[str], bool] = str.isprintable
    """Whether a character may stand for itself in a string or a comment."""
    comment_backslash: str = "\\"
    """How a backslash is written in a comment."""
    label_types: Mapping[str, str]
    """The language's types for "text", "boolean", "int", "long" and "float"."""
    is_snake_case: bool = False
    indent: str = "    "
    end: str = ";"
    """What ends a statement."""
    declare_number: str
    declare_boolean: str
    declare_total: str
    """Declares a number that later statements add to."""
    discard: str | None = None
    """For a variable that nothing reads, where the compiler objects to one."""
    arms: tuple[str, str, str] = ("if ({}) {{", "}} else if ({}) {{", "}} else {{")
    """The lines that open an if, an else-if and an else."""
    read_input: str = "row[{}]"
    position: str = "at + {}"
    """Where a slot is, in an array that holds many rows' frames."""
    table_names: tuple[str, str] = ("TABLE_{}", "TABLES[{}]")
    """The pattern for a table's name in a small model, and in a large one."""
    mask_bits: int = 64
    """How many rows a batch sends down a tree together."""
    respace: Callable[[str], str] = str
    """Lays an expression out as the language's formatter would."""
    filters: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @property
    def helper_names(self) -> set[str]:
        """The functions that its spellings call, which no variable may hide."""
        spellings = [*self.spellings.values()]
        spellings += [spelling.by_constant for spelling in spellings if spelling.by_constant]
        return {name for spelling in spellings for name in spelling.helpers}

    def template(self, part: str) -> str:
        return f"{self.name}/{part}{self.suffix}.j2"

    def literal(self, value: Value) -> str:
        if isinstance(value, str):
            return f'"{self._escaped(value)}"'
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, int):
            return str(value)
        if math.isnan(value):
            return self.nan
        if math.isinf(value):
            return "-" * (value < 0) + self.infinity
        text = repr(float(value))
        return self.negative_zero if text == "-0.0" else text

    def spaced(self, text: str) -> str:
        """Apply `respace` to an expression whose array indices may hold arithmetic too."""
        if self.respace is str:
            return text
        return self.respace(re.sub(r"\[.*?]", lambda found: found[0].replace(" ", ""), text))

    def indented_blocks(self, text: str) -> str:
        """Lines of statements, each indented by the braces around it."""
        lines, depth = [], 0
        for line in text.splitlines():
            depth -= line.startswith("}")
            lines.append(self.indent * depth + line)
            depth += line.endswith("{")
        return "\n".join(lines)

    def listed(self, values: Iterable[Value], depth: int, suffix: str = "") -> str:
        """Literals on lines of their own, indented, with a comma after each."""
        lines = [""]
        for text in (f" {self.literal(value)}{suffix}," for value in values):
            if lines[-1] and len(lines[-1]) + len(text) > _MAX_LINE_LENGTH:
                lines.append("")
            lines[-1] += text
        return "\n".join(self.indent * depth + line[1:] for line in lines)

    def _escaped(self, text: str) -> str:
        return "".join(_ESCAPES.get(c) or (c if self.is_plain(c) else self.escape(c)) for c in text)

    def comment(self, text: object) -> str:
        """Text that stays inside one `//` comment."""
        plain = "".join(c if self.is_plain(c) else self._escaped(c) for c in str(text))
        return plain.replace("\\", self.comment_backslash).rstrip()

    def identifier(self, text: str) -> str:
        """A variable's name in ASCII, which may still be a keyword."""
        letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        words: list[str] = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", letters)
        if not words or words[0].isdigit():
            words.insert(0, "x")
        if self.is_snake_case:
            return "_".join(words).lower()[:_MAX_NAME_LENGTH].rstrip("_")
        return (words[0].lower() + "".join(map(str.capitalize, words[1:])))[:_MAX_NAME_LENGTH]

    def check_name(self, option: str, name: object, *, dots: bool = False, taken: str = "") -> None:
        """Refuse a class's or a package's name that would not compile."""
        parts = str(name).split(".") if dots else [str(name)]
        if not isinstance(name, str) or not all(
            re.fullmatch(r"[A-Za-z]\w*", p, re.A) for p in parts
        ):
            raise InputError(
                f"{option}={name!r} is not a name in {self.title}. Use ASCII letters, digits and "
                "underscores, and start with a letter."
            )
        if clashes := set(parts) & {*self.keywords.split(), *taken.split()}:
            raise InputError(
                f"{option}={name!r} cannot be used, since {min(clashes)} already has a meaning in "
                f"the {self.title} file. Choose another."
            )
