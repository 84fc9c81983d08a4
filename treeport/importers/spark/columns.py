"""The columns of a Spark DataFrame while its stages run, each traced to one raw column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from treeport import limits
from treeport.arrays import Array, Bools
from treeport.importers.pipelines.described import raw_signal, record_use, values_of
from treeport.importers.pipelines.signals import RawColumn, Signal
from treeport.importers.spark.saved import Stage
from treeport.ir.frozen import check

ColumnType: TypeAlias = np.dtype[Any] | None
"""A raw column's type, with `object` for text. Spark does not save it, so it may be unknown."""


@dataclass(frozen=True)
class Slot:
    """A scalar column, or one element of a vector."""

    signal: Signal
    is_nullable: bool = False
    """Whether it is null where the raw column is. False once a stage has filled the nulls."""
    fault: str | None = None
    """Why the trees must not read it."""

    def then(self, signal: Signal, *, keeps_null: bool = False) -> "Slot":
        return replace(self, signal=signal, is_nullable=self.is_nullable and keeps_null)


@dataclass
class Frame:
    """The DataFrame's columns. A name that no stage has written is a raw column."""

    type_of: Callable[[str], ColumnType]
    raw: dict[str, RawColumn] = field(default_factory=dict)
    scalars: dict[str, Slot] = field(default_factory=dict)
    vectors: dict[str, list[Slot]] = field(default_factory=dict)
    raw_vectors: dict[str, list[RawColumn]] = field(default_factory=dict)
    types: dict[RawColumn, np.dtype[Any]] = field(default_factory=dict)
    """The raw columns' types, as the user gave them or as a stage revealed them."""
    type_matters: set[RawColumn] = field(default_factory=set)
    """The columns that some stage treats differently if they hold integers."""
    as_nan: set[RawColumn] = field(default_factory=set)
    """The columns whose missing value is NaN, because a stage cannot take null.

    Elsewhere it is null.
    """
    refusals: list[tuple[Signal, Callable[[Array], Bools]]] = field(default_factory=list)
    """Tests for the values at which a stage fails, or drops the row."""
    untyped_fills: dict[RawColumn, float] = field(default_factory=dict)
    """An Imputer's fill values that Spark would truncate if the column were an integer."""
    indexed: list[Signal] = field(default_factory=list)
    """The outputs of every StringIndexer."""
    notes: list[str] = field(default_factory=list)

    def scalar(self, name: str) -> Slot:
        check(name not in self.vectors, f'a stage takes the vector "{name}" for a number')
        if name not in self.scalars:
            self.scalars[name] = Slot(raw_signal(self._add_raw(name)), is_nullable=True)
        return self.scalars[name]

    def vector(self, name: str, width: int) -> list[Slot]:
        """A vector column's slots. A raw vector gets one input per element."""
        check(name not in self.scalars, f'a stage takes the number "{name}" for a vector')
        if name not in self.vectors:
            limits.FEATURES.check(width)
            self.raw_vectors[name] = [self._add_raw(f"{name}_{k}") for k in range(width)]
            self.as_nan.update(self.raw_vectors[name])
            self.vectors[name] = [Slot(raw_signal(raw)) for raw in self.raw_vectors[name]]
        return self.vectors[name]

    def vector_for(self, stage: Stage, name: str, width: int) -> list[Slot]:
        """The vector that a stage was fitted on."""
        slots = self.vector(name, width)
        if len(slots) != width:
            raise stage.refuse(
                f'it takes {width} numbers, but the stages before it put {len(slots)} in "{name}"',
                "If a VectorAssembler reads a column that is a vector already, give that column's "
                "size with a VectorSizeHint stage. Otherwise save the model again.",
            )
        return slots

    def _add_raw(self, name: str) -> RawColumn:
        check(name not in self.raw, f'two columns are named "{name}"')
        self.raw[name] = column = RawColumn(len(self.raw), name, np.dtype(np.float64))
        if (dtype := self.type_of(name)) is not None:
            self.types[column] = dtype
        return column

    def put(self, name: str, value: Slot | list[Slot]) -> None:
        self.scalars.pop(name, None)
        self.vectors.pop(name, None)
        if isinstance(value, Slot):
            self.scalars[name] = value
        else:
            limits.FEATURES.check(len(value))
            self.vectors[name] = value

    def refuse(self, slot: Slot, test: Callable[[Array], Bools]) -> None:
        self.refusals.append((slot.signal, test))

    def take_as_nan(self, slot: Slot) -> None:
        if slot.is_nullable:
            self.as_nan.add(slot.signal.raw)

    def any_value(self, raw: RawColumn) -> Any:
        """Any value that the stages accept in this column."""
        for signal in self.indexed:
            if signal.raw is raw:
                record_use(signal)
        return next(iter(raw.categories), 0.0)

    def is_refused(self, columns: Sequence[RawColumn], values: Sequence[Array]) -> Bools:
        """For each row, whether Spark has no answer that depends on the values alone."""
        given = dict(zip(columns, values, strict=True))
        refused = np.zeros(len(values[0]), dtype=bool)
        for signal, test in self.refusals:
            if signal.raw in given:
                refused |= test(values_of(signal, given[signal.raw]))
        return refused
