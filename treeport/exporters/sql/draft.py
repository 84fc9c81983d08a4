"""A query before layout: stages of named values, each computed from earlier ones.

An expression is text. A reference in it is a value's name between two NUL characters, which no name
or literal can contain. A layout can thus qualify each reference, or inline its value.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect
from treeport.names import UniqueNames

_MARK = "\0"
_MAX_NAME_LENGTH = 40
_WIDE_STAGE = 100
# No engine reserves a word such as x7, x_age or tree_7. Any other name is quoted.
_SAFE_NAME = re.compile(r"[a-z](\d+|_\w+|\w*_\d+)", re.ASCII)
# In characters. A whole sum of shorter values still fits in one compiled method.
_LONG_VALUE = 200
# Larger models get short names and one line per tree, since engines limit a query's size.
_MAX_READABLE_NODES = 1000


class StageKind(NamedTuple):
    name: str
    comment: str
    is_cheap: bool = False
    """Its values only read columns."""
    is_partial_sum: bool = False
    """If merged into the next stage, it would make a sum too long for the engine to parse."""


PARTIAL_SUMS = StageKind(
    "sums", "The sum so far. The next stage adds further terms to it.", is_partial_sum=True
)


@dataclass
class Stage:
    name: str
    kind: StageKind
    values: dict[str, str] = field(default_factory=dict)
    """Each expression by its name."""
    is_closed: bool = False


class Draft:
    def __init__(self, dialect: Dialect, reserved: Iterable[str], node_count: int) -> None:
        """`reserved` holds the user's names, which no stage or value may shadow."""
        self.dialect = dialect
        self.is_readable = node_count <= _MAX_READABLE_NODES
        self.stages: list[Stage] = []
        self.names = UniqueNames(reserved, key=str.casefold)
        self._stage_of: dict[str, int] = {}
        self._name_of: dict[str, str] = {}

    def bind(self, kind: StageKind, hint: str, expression: str) -> str:
        """Add a value to the earliest possible stage of this kind, and return a reference."""
        if expression not in self._name_of:
            # Cut by bytes, as PostgreSQL would cut it.
            short = re.sub(r"[\W\U00010000-\U0010ffff]+", "_", hint).encode()[:_MAX_NAME_LENGTH]
            name = self.names.take(short.decode(errors="ignore").strip("_") or "value")
            if not _SAFE_NAME.fullmatch(name):
                name = spelling.identifier(self.dialect, name)
            after = max(map(self._stage_of.__getitem__, references(expression)), default=-1)
            self._stage_of[name] = position = self._position(kind, after)
            self.stages[position].values[name] = expression
            self._name_of[expression] = name
        return reference(self._name_of[expression])

    def _position(self, kind: StageKind, after: int) -> int:
        for position in range(after + 1, len(self.stages)):
            if self.stages[position].kind == kind and not self.stages[position].is_closed:
                return position
        self.stages.append(Stage(self.names.take(kind.name), kind))
        return len(self.stages) - 1

    def close_wide_stages(self) -> None:
        """Close stages that more trees would take past an engine's limit on columns."""
        for stage in self.stages:
            stage.is_closed = len(stage.values) >= _WIDE_STAGE

    def keep_stages_apart(self, results: Iterable[str]) -> list[str]:
        """Read each long value twice, where the planner would inline one that is read once."""
        pattern = self.dialect.read_twice
        long_values: set[str] = set()
        if pattern is None:
            return list(results)

        def rewritten(expression: str) -> str:
            for name in long_values.intersection(references(expression)):
                expression = expression.replace(reference(name), pattern.format(reference(name)), 1)
            return expression

        for stage in self.stages:
            stage.values = {name: rewritten(text) for name, text in stage.values.items()}
            if stage.kind.is_partial_sum:
                long_values.update(stage.values)
            elif self.dialect.max_case_tests and not stage.kind.is_cheap:
                long_values.update(n for n, text in stage.values.items() if len(text) > _LONG_VALUE)
        return list(map(rewritten, results))

    def expanded_size(self, results: Iterable[str], measure: Callable[[str], int]) -> int:
        """The size of the results with every reference inlined."""
        sizes: dict[str, int] = {}

        def size(text: str) -> int:
            own = measure(resolve(text, lambda _: "()"))
            return own + sum(sizes[name] for name in references(text))

        for stage in self.stages:
            sizes |= {name: size(text) for name, text in stage.values.items()}
        return sum(map(size, results))

    def prune(self, results: Iterable[str]) -> Counter[str]:
        """Drop what the results do not need, and count the references to all that is left."""
        uses = Counter(name for result in results for name in references(result))
        for stage in reversed(self.stages):
            stage.values = {name: text for name, text in stage.values.items() if uses[name]}
            for text in stage.values.values():
                uses.update(references(text))
        self.stages = [stage for stage in self.stages if stage.values]
        return uses


def reference(name: str) -> str:
    return f"{_MARK}{name}{_MARK}"


def references(expression: str) -> list[str]:
    return expression.split(_MARK)[1::2]


def resolve(expression: str, spell: Callable[[str], str] = str) -> str:
    """Replace each reference with `spell(name)`."""
    parts = expression.split(_MARK)
    parts[1::2] = map(spell, parts[1::2])
    return "".join(parts)
