"""The state of one pass over the steps, and what it leaves for the next."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from treeport.arrays import Array
from treeport.errors import UnsupportedError
from treeport.importers.pipelines.steps import Label
from treeport.importers.tracing.symbolic.nodes import Graph, evaluate
from treeport.importers.tracing.symbolic.refusals import Place, Reason, Refusal, too_long
from treeport.importers.tracing.symbolic.values import (
    Category,
    Key,
    Number,
    Value,
    Vocabulary,
    as_floats,
)
from treeport.ir import Expr, Input
from treeport.ir.expressions import Operand, as_expr, post_order

T = TypeVar("T")

MAX_OPERATIONS = 20_000
MAX_REPEATS = 300_000
"""A function of one row repeats its operations on each path, which costs little."""
MAX_VALUES = 100_000
_CURRENT: ContextVar["Trace"] = ContextVar("trace")


@dataclass
class Knowledge:
    """What earlier passes over the steps have learnt. The last pass learns nothing new."""

    values: dict[object, dict[Any, None]] = field(default_factory=dict)
    """By vocabulary: the values that the code names, or that the data holds."""
    guards: set[object] = field(default_factory=set)
    """Places where a statistic is given another value, to take the branch that it did not."""
    covered: set[int] = field(default_factory=set)
    """Inputs whose every value must be in the sample, as each may become a column."""
    complete: set[object] = field(default_factory=set)
    """The vocabularies that have been given every value in the data."""
    kept_as_text: set[int] = field(default_factory=set)
    """Inputs that the code parses, but that the model needs as text too."""
    models: dict[int, Any] = field(default_factory=dict)
    """The imported models that the code calls, by the `id` of their estimators."""


class Use(Enum):
    """What code does with a statistic of the batch."""

    QUESTION = "asks whether any row passes a test"
    TEST = "branches on it"
    VALUE = "takes its value"


class Decision(NamedTuple):
    site: object
    refusal: Refusal
    use: Use


class Parse(NamedTuple):
    """How code reads a column of text."""

    is_date: bool
    layout: str
    """The same as `Feature.text_format`."""

    def numbers(self, texts: Iterable[Any]) -> Array:
        column = pd.Series(list(texts), dtype=object)
        if not self.is_date:
            return as_floats(pd.to_numeric(column, "coerce"))
        return as_floats(pd.to_datetime(column, "coerce", format=self.layout or "mixed", utc=True))


class Trace:
    def __init__(self, sample: Any, input_names: list[str], knowledge: Knowledge) -> None:
        """`sample` is a frame of the raw columns."""
        self.sample, self.row_count = sample, len(sample)
        self.inputs = [column for _, column in sample.items()]
        """The sample's columns. pandas is slow to hand them out."""
        self.input_names, self.knowledge = input_names, knowledge
        self.graph = Graph()
        self.on_sample: dict[Expr, Array] = {}
        """The values of nodes on the sample's rows."""
        self.step = Label("", "")
        self.has_learnt = self.has_read_index = False
        self._operation_count = self._repeat_count = 0
        self._remembered: dict[object, Any] = {}
        self.keys: dict[Expr, Key] = {}
        """Keyed by the code's expression."""
        self.open_keys: dict[Expr, Key] = {}
        """Keys that allow unseen values, by the number that they look up."""
        self.names: dict[Expr, str] = {}
        """The user's names for the numbers that their code computes."""
        self.hints: dict[Expr, str] = {}
        """A library's names for the numbers that its steps compute."""
        self.places: dict[Any, tuple[Label, Place | None]] = {}
        """Where each column was last assigned, by its label."""
        self.parsed: dict[int, Parse] = {}
        """How each text input is parsed.

        Its typed column is input `position + len(input_names)`.
        """
        self.integer_inputs: set[int] = set()
        """Inputs on which the code would compute differently if they were floats."""
        self.cells: list[Value] = []
        """The value for each tag (see `columns`)."""
        self.dummies: dict[str, Value] = {}
        """The columns that `get_dummies` has expanded, by the prefix of the new names."""
        self.suspects: list[tuple[Refusal, Expr | None]] = []
        """Code that may read other rows, with the test if it only asks whether any row passes."""
        self.decisions: list[Decision] = []
        self.fatal: UnsupportedError | None = None
        """Recorded as well as raised, as the user's code may catch it."""
        self.explorer: Any = None
        self.loops: list[Any] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def values_of(self, expr: Expr) -> Array:
        return np.broadcast_to(evaluate([expr], self.on_sample)[0], self.row_count)

    def refusal(self, subject: str, reason: Reason) -> Refusal:
        return Refusal(self.step, Place.here(), subject, reason)

    def stop(self, refusal: Refusal) -> UnsupportedError:
        """The error for a refusal that ends the trace."""
        self.fatal = self.fatal or refusal.error()
        return self.fatal

    def count_operation(self) -> None:
        self._operation_count += 1
        if self._operation_count > MAX_OPERATIONS:
            raise self.stop(self.refusal("its code", too_long(f"{MAX_OPERATIONS:,} operations")))

    def remembered(self, key: object, compute: Callable[[], T]) -> T:
        """The result of an operation on one row's numbers, which is computed only once."""
        if key not in self._remembered:
            self.count_operation()
            self._remembered[key] = compute()
        self._repeat_count += 1
        if self._repeat_count > MAX_REPEATS:
            reason = too_long(f"{MAX_REPEATS:,} operations on all the paths through its `if`s")
            raise self.stop(self.refusal("its code", reason))
        result: T = self._remembered[key]
        return result

    def name(self, value: Value, label: Any, *, in_place_of: Any = None) -> None:
        """Record that the user's code has put the value in a column."""
        if isinstance(in_place_of, Number):
            old = self.graph.add(in_place_of.number)
            if self.names.get(old) == label:
                del self.names[old]
        if isinstance(value, Number) and isinstance(label, str):
            self.names.setdefault(self.graph.add(value.number), label)
        if (place := Place.here()) is not None:
            self.places[label] = self.step, place

    def learn(self, vocabulary: Vocabulary, values: Iterable[Any]) -> None:
        if new := dict.fromkeys(values).keys() - set(vocabulary.values):
            self.knowledge.values.setdefault(vocabulary.identity, {}).update(dict.fromkeys(new))
            self.has_learnt = True

    def inputs_of(self, exprs: Iterable[Expr]) -> set[int]:
        """The positions of the raw columns that they read, as they are or parsed."""
        count = len(self.input_names)
        return {node.index % count for node in post_order(exprs) if isinstance(node, Input)}


def current() -> Trace:
    return _CURRENT.get()


def node(expr: Operand) -> Expr:
    """Intern an expression in the current trace's graph."""
    trace = current()
    if len(trace.graph) > MAX_VALUES:
        raise trace.stop(trace.refusal("its code", too_long(f"{MAX_VALUES:,} computed values")))
    return trace.graph.add(as_expr(expr))


def number(expr: Operand, dtype: Any) -> Number:
    return Number(node(expr), dtype=dtype)


def expr_of(value: Value) -> Expr:
    """A number's expression, or a category's code."""
    assert isinstance(value, Number | Category)
    return value.expr if isinstance(value, Number) else value.key.code
