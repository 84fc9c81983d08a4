"""Steps that can be folded: each turns lookups on its outputs into lookups on its inputs.

Imputers and encoders do that value by value. For the rest, see `numeric_step`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.errors import UnsupportedError
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.sklearn.estimators import sklearn

Wanted: TypeAlias = Sequence[tuple[int, Lookup]]
"""Pairs of an output column and a lookup on it."""


class Label(NamedTuple):
    name: str
    """The step's path, as `get_params` spells it."""
    kind: str

    @staticmethod
    def of(name: str, transformer: object) -> "Label":
        return Label(name, type(transformer).__name__)


class RefusedStepError(UnsupportedError):
    """A step cannot be exported. `for_pipeline` adds a workaround to the message."""

    def __init__(self, label: Label, reason: str, alternative: str = "") -> None:
        super().__init__(f'Cannot export step "{label.name}" ({label.kind}): {reason}.')
        self._name, self._cause, self._alternative = label.name, str(self), alternative

    def for_pipeline(self, pipeline: Any) -> "RefusedStepError":
        """Add advice on which slice of `pipeline` to export. An outer Pipeline replaces it."""
        names = [name for name, _ in pipeline.steps]
        holders = [k for k, n in enumerate(names, 1) if f"{self._name}__".startswith(f"{n}__")]
        if holders:
            rest = f"pipeline[{holders[0]}:]" if holders[0] < len(names) else "pipeline[-1][-1]"
            opening = f"{self._alternative}, or export" if self._alternative else "Export"
            self.args = (
                f"{self._cause} {opening} the steps after it, and feed them the transformed "
                f"values: treeport.convert({rest})",
            )
        return self


@dataclass(frozen=True, eq=False)
class FoldableStep(ABC):
    label: Label
    transform: Callable[[Array], Any]
    """The real, fitted transformation of a matrix."""
    valid_row: Array
    """A row that it accepts, in the type in which it computes."""
    sources: Ints
    """For each output, the one input that it depends on."""

    @abstractmethod
    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        """For each pair, the lookup on the output's source that gives the same cells."""

    def drops_zeros(self, output: int) -> bool:
        """Whether a sparse result omits this output's zeros, even where the input was stored."""
        return False

    def refused(self, column: int) -> Lookup:
        """A lookup that gives 1 for the values on which the library raises an error, else 0."""
        missing, infinite = self._refuses_missing_and_infinite
        largest = float(np.finfo(np.float64).max)
        cuts, cells = np.array([-np.inf, largest]), np.array([infinite, 0, infinite])
        return Lookup(cuts, cells, missing).merged()

    @cached_property
    def _refuses_missing_and_infinite(self) -> tuple[int, int]:
        if self.valid_row.dtype.kind != "f":
            return 0, 0
        missing, infinite = (np.full_like(self.valid_row, odd) for odd in (np.nan, np.inf))
        return int(not self.accepts(missing)), int(not self.accepts(infinite))

    def accepts(self, row: Array) -> bool:
        try:
            with sklearn().config_context(assume_finite=False):
                self.transform(row[None, :].copy())
        except ValueError:
            return False
        return True


def dense(output: Any) -> Array:
    return np.asarray(output.toarray() if hasattr(output, "toarray") else output)


@dataclass(frozen=True, eq=False)
class ImputerStep(FoldableStep):
    """An imputer. Its first outputs are filled copies; the rest are missing indicators."""

    marker: object
    """Its `missing_values`."""
    copy_count: int
    passes_none: bool
    """Whether it leaves None unfilled, as an imputer of NaN does in a column of objects."""

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        gaps = self.valid_row[None, :].copy()
        gaps[0, self.sources] = self.marker
        [fills] = dense(self.transform(gaps)).tolist()
        pulled = []
        for output, lookup in wanted:
            unflagged = lookup.cell_of(0)
            present = lookup if output < self.copy_count else Lookup.flat(unflagged, unflagged)
            filled = lookup.cell_of(fills[output])
            points = {**present.points, **dict.fromkeys(self.markers, filled)}
            points[None] = present.cell_of(None) if self.passes_none else filled
            # With any other marker the library refuses NaN, so NaN may safely count as missing too.
            pulled.append(Lookup(present.cuts, present.cells, filled, points))
        return pulled

    def drops_zeros(self, output: int) -> bool:
        return output >= self.copy_count

    @property
    def markers(self) -> list[object]:
        """The marker as the step compares it, unless it is NaN."""
        [marker] = np.full_like(self.valid_row[:1], self.marker).tolist()
        return [] if isinstance(marker, float) and np.isnan(marker) else [marker]

    def refused(self, column: int) -> Lookup:
        general = super().refused(column)
        return Lookup(general.cuts, general.cells, int(bool(self.markers)))


@dataclass(frozen=True, eq=False)
class EncoderStep(FoldableStep):
    """An encoder. Each output has a number per known value, and one for all others."""

    categories: Sequence[Sequence[Any]]
    """The categories of each input. They include None or NaN if training saw it."""
    when_refused: float
    """The output to use for an unknown value, if the library raises an error on one."""

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        pulled = []
        for output, lookup in wanted:
            cells = lookup.cells_of(self.outputs(output))
            pulled.append(
                _lookup_by_value(self.categories[self.sources[output]], cells, int(cells[-1]))
            )
        return pulled

    def outputs(self, output: int) -> Floats:
        """The output's value for each category of its input, and then for an unknown value."""
        count, table = len(self.categories[self.sources[output]]), self._table
        if isinstance(table, np.ndarray):
            known = table[:, output]
        else:
            span = slice(*table.indptr[output : output + 2])
            known = np.bincount(table.indices[span], table.data[span], count)
        return np.append(known[:count].astype(np.float64), self._unknown_outputs[output])

    @cached_property
    def _table(self) -> Any:
        matrix = np.tile(self.valid_row, (max(map(len, self.categories)), 1))
        for column, values in enumerate(self.categories):
            matrix[: len(values), column] = values
        table = self.transform(matrix)
        return table.tocsc() if hasattr(table, "tocsc") else np.asarray(table)

    @cached_property
    def _unknown_outputs(self) -> Array:
        if not self._takes_unknown:
            return np.full(len(self.sources), self.when_refused)
        return dense(self.transform(self._unknown_row[None, :].copy())).ravel()

    def refused(self, column: int) -> Lookup:
        values = self.categories[column]
        return _lookup_by_value(
            values, np.zeros(len(values), dtype=int), int(not self._takes_unknown)
        )

    @cached_property
    def _takes_unknown(self) -> bool:
        return self.accepts(self._unknown_row)

    @cached_property
    def _unknown_row(self) -> Array:
        return np.array([_unknown_value(values) for values in self.categories], dtype=object)


def _unknown_value(categories: Sequence[Any]) -> object:
    known = [value for value in categories if value is not None and value == value]
    if texts := [value for value in known if isinstance(value, str)]:
        return max(texts) + "?"
    return 2 * max(map(abs, known), default=0) + 2


def _lookup_by_value(values: Sequence[Any], cells: Ints, unknown: int) -> Lookup:
    missing, points = unknown, {}
    for position in np.flatnonzero(cells[: len(values)] != unknown).tolist():
        if (value := values[position]) != value:
            missing = int(cells[position])
        else:
            points[value] = int(cells[position])
    if None in values:
        points[None] = int(cells[values.index(None)])
    return Lookup.flat(unknown, missing, points)
