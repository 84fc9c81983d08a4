"""Columns inside a pipeline, each traced to the one raw column that it depends on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.steps import FoldableStep, ImputerStep
from treeport.progress import track


@dataclass(eq=False)
class RawColumn:
    """An input of the pipeline, and what its steps reveal about it."""

    position: int
    name: str
    dtype: np.dtype[Any]
    is_read: bool = False
    """Whether something other than "drop" or "passthrough" takes it."""
    is_number: bool = False
    """Whether something computes with it, or compares it by size."""
    categories: dict[Any, None] = field(default_factory=dict)
    """The values that something compares it with, in order."""
    imputer_values: dict[Any, None] = field(default_factory=dict)
    """Imputers' `missing_values` and text fills. In a categorical column they are categories."""
    seen_missing: set[str] = field(default_factory=set)
    """Which of "None" and "nan" an encoder saw in training."""
    was_float32: bool = False
    was_object: bool = False
    """Whether its dtype was object in training, as it is for booleans with missing values."""
    has_known_type: bool = False
    """Whether some fitted step recorded the type that the column had in training."""

    def add_categories(self, values: Iterable[Any]) -> None:
        for value in values:
            if value is None or value != value:
                self.seen_missing.add(str(value))
            else:
                self.categories[value] = None

    @property
    def is_named(self) -> bool:
        if self.is_number:
            return False
        return bool(self.categories) or any(isinstance(value, str) for value in self.imputer_values)

    @property
    def known_values(self) -> list[Any]:
        values = [value for value in self.categories | self.imputer_values if value is not None]
        if self.categories and not any(isinstance(value, str) for value in self.categories):
            # A column of numbers never holds the text that an imputer fills it with.
            return [value for value in values if not isinstance(value, str)]
        return values

    @property
    def missing_is_none(self) -> bool:
        """Whether missing values were None in training. scikit-learn tells None from NaN."""
        return "None" in self.seen_missing or None in self.imputer_values


@dataclass(frozen=True, eq=False)
class Signal:
    """A column between two steps: the raw column that it comes from, and how."""

    raw: RawColumn
    dtype: np.dtype[Any]
    path: tuple[tuple[FoldableStep, int], ...] = ()
    """The steps that made it, in order, each with the output taken."""
    sparse_from: int | None = None
    """If it is in a sparse matrix: how many of those steps came before its zeros were dropped."""

    def after(self, step: FoldableStep, output: int, dtype: np.dtype[Any]) -> "Signal":
        """The step's output that depends on it."""
        path = (*self.path, (step, output))
        is_dropped_anew = self.sparse_from is not None and step.drops_zeros(output)
        return Signal(self.raw, dtype, path, len(path) if is_dropped_anew else self.sparse_from)

    @property
    def is_raw(self) -> bool:
        """Whether it holds the raw column's own values, apart from imputed ones."""
        return all(isinstance(s, ImputerStep) and k < s.copy_count for s, k in self.path)


@dataclass(frozen=True)
class Block:
    """The matrix or frame that one step hands to the next."""

    signals: tuple[Signal, ...]
    is_frame: bool = False
    is_sparse: bool = False

    @property
    def common_dtype(self) -> np.dtype[Any]:
        # A block can be empty, as a MissingIndicator's is if training had no missing values.
        return working_dtype(np.result_type(bool, *{signal.dtype for signal in self.signals}))

    @property
    def stacks_as_objects(self) -> bool:
        """Whether it is a frame of booleans and numbers, whose common type in pandas is object."""
        return self.is_frame and len({signal.dtype.kind == "b" for signal in self.signals}) > 1

    def take(self, positions: Iterable[int]) -> "Block":
        return replace(self, signals=tuple(self.signals[k] for k in positions))

    def stored(self, *, is_frame: bool, is_sparse: bool) -> "Block":
        """The block in another kind of container. Only a frame has a type per column."""
        common = self.common_dtype
        signals = []
        for signal in self.signals:
            start = len(signal.path) if signal.sparse_from is None else signal.sparse_from
            dtype = signal.dtype if is_frame else common
            signals.append(replace(signal, dtype=dtype, sparse_from=start if is_sparse else None))
        return Block(tuple(signals), is_frame, is_sparse)


def working_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Steps compute on objects and on wide integers as they do on float64."""
    is_narrow = dtype.kind in "biu" and dtype.itemsize <= 2
    return dtype if is_narrow or (dtype.kind == "f" and dtype.itemsize < 8) else np.dtype(float)


def pull_back(
    steps: Sequence[FoldableStep],
    wanted: Sequence[tuple[Signal, Lookup]],
    *,
    absent_is_missing: bool,
) -> list[Lookup]:
    """Pull each lookup on a signal back to its raw column. `steps` are in running order.

    With `absent_is_missing`, a zero that a sparse matrix leaves out has the cell of NaN.
    """
    lookups = [lookup for _, lookup in wanted]
    users: dict[FoldableStep, list[tuple[int, int, int]]] = {step: [] for step in steps}
    for index, (signal, _) in enumerate(wanted):
        for depth, (step, output) in enumerate(signal.path):
            users[step].append((index, depth, output))

    def store(index: int, depth: int, lookup: Lookup) -> None:
        signal, final = wanted[index]
        if absent_is_missing and signal.sparse_from == depth:
            lookup = replace(lookup, points={**lookup.points, 0.0: final.missing})
        lookups[index] = lookup

    for index, (signal, lookup) in enumerate(wanted):
        store(index, len(signal.path), lookup)
    for step in track(steps[::-1], "Folding steps"):
        if live := [user for user in users[step] if not lookups[user[0]].is_constant]:
            pulled = step.pull_back([(output, lookups[index]) for index, _, output in live])
            for (index, depth, _), lookup in zip(live, pulled, strict=True):
                store(index, depth, lookup)
    return lookups
