"""The kinds of step that fold. Each turns lookups on its outputs into lookups on its inputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.errors import UnsupportedError
from treeport.importers.bisection import NumberLine, last_true
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.sklearn.estimators import sklearn

Wanted: TypeAlias = Sequence[tuple[int, Lookup]]
"""Pairs of an output column and a lookup on it."""

# Rounding can make a function waver by an ulp, so this many values around each cut are tried too.
_NEIGHBOURS = np.arange(-4, 5)


class Label(NamedTuple):
    name: str
    """The step's path, as `get_params` spells it."""
    kind: str

    @staticmethod
    def of(name: str, transformer: object) -> "Label":
        return Label(name, type(transformer).__name__)


class RefusedStepError(UnsupportedError):
    """Its message ends with the way round once the Pipeline is known: see `for_pipeline`."""

    def __init__(self, label: Label, reason: str, alternative: str = "") -> None:
        super().__init__(f'Cannot export step "{label.name}" ({label.kind}): {reason}.')
        self._name, self._alternative = label.name, alternative

    def for_pipeline(self, pipeline: Any) -> UnsupportedError:
        names = [name for name, _ in pipeline.steps]
        after = next(k for k, n in enumerate(names, 1) if f"{self._name}__".startswith(f"{n}__"))
        rest = f"pipeline[{after}:]" if after < len(names) else "pipeline[-1][-1]"
        opening = f"{self._alternative}, or export" if self._alternative else "Export"
        return UnsupportedError(
            f"{self} {opening} the steps after it, and feed them the transformed values: "
            f"treeport.convert({rest})"
        )


@dataclass(frozen=True, eq=False)
class Step(ABC):
    label: Label
    transform: Callable[[Array], Any]
    """The real, fitted transformation of a matrix."""
    usual_row: Array
    """A row that it accepts, in the type in which it computes."""
    sources: Ints
    """For each output, the one input that it depends on."""

    @abstractmethod
    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        """For each pair, the lookup on the output's source that gives the same cells."""

    def refused(self, column: int) -> Lookup:
        """Cell 1 for the values of an input on which the library raises an error."""
        missing, infinite = self._refuses_missing_and_infinite
        largest = float(np.finfo(np.float64).max)
        cuts, cells = np.array([-np.inf, largest]), np.array([infinite, 0, infinite])
        return Lookup(cuts, cells, missing).merged()

    @cached_property
    def _refuses_missing_and_infinite(self) -> tuple[int, int]:
        if self.usual_row.dtype.kind != "f":
            return 0, 0
        missing, infinite = (np.full_like(self.usual_row, odd) for odd in (np.nan, np.inf))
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


class _Search(NamedTuple):
    """Cuts on outputs that are crossed between two positions of their inputs."""

    owner: Ints
    low: Ints
    high: Ints
    cut: Floats
    is_rising: Bools


@dataclass(frozen=True, eq=False)
class NumericStep(Step):
    """Between its edges, each output only rises, only falls, or is NaN."""

    edges: Callable[[int], Sequence[float] | Floats] = lambda _: ()
    """For an input column: numbers after which a new piece may start."""
    needs_positive: bool = False

    @property
    def _line(self) -> NumberLine:
        return NumberLine.of(self.usual_row.dtype)

    def refused(self, column: int) -> Lookup:
        general = super().refused(column)
        if not self.needs_positive:
            return general
        return Lookup.sampled([*general.cuts, 0], lambda x: general.cells_of(x) | (x <= 0))

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        line, (first, last) = self._line, self._line.ends
        outputs = [output for output, _ in wanted]
        lookups = [lookup.without_points() for _, lookup in wanted]
        piece_ends = [
            np.union1d(line.at_or_below(self.edges(int(self.sources[k]))), [last]) for k in outputs
        ]
        ends = [
            np.union1d(edges, np.clip(found[:, None] + _NEIGHBOURS, first, last))
            for edges, found in zip(
                piece_ends, self._crossings(outputs, lookups, piece_ends), strict=True
            )
        ]
        # Nothing changes between these positions, so one value shows each interval's cell.
        results = self._evaluate_each(outputs, [line.values(at) for at in ends])
        missing = np.full(len(outputs), np.nan)
        if line.is_float:
            missing = self._evaluate(np.array(outputs), missing)
        return [
            Lookup(
                line.thresholds(at[:-1]), lookup.cells_of(result), int(lookup.cells_of(at_nan))
            ).merged()
            for lookup, at, result, at_nan in zip(lookups, ends, results, missing, strict=True)
        ]

    def _crossings(
        self, outputs: list[int], lookups: list[Lookup], piece_ends: list[Ints]
    ) -> list[Ints]:
        """For each output, the last position before each place where it passes a cut."""
        line = self._line
        piece_starts = [np.append(line.ends[0], ends[:-1] + 1) for ends in piece_ends]
        at_starts, at_ends = (
            self._evaluate_each(outputs, [line.values(at) for at in positions])
            for positions in (piece_starts, piece_ends)
        )
        parts = zip(lookups, piece_starts, piece_ends, at_starts, at_ends, strict=True)
        searches = [_search(owner, *part) for owner, part in enumerate(parts)]
        search = _Search(*map(np.concatenate, zip(*searches, strict=True)))
        output = np.array(outputs)[search.owner]
        rows = _rows_of(self.sources[output])

        def is_before(positions: Ints) -> Bools:
            results = self._evaluate(output, line.values(positions), rows)
            return np.asarray((results <= search.cut) == search.is_rising)

        found = last_true(is_before, search.low, search.high)
        return np.split(found, np.cumsum([len(part.cut) for part in searches])[:-1])

    def _evaluate_each(self, outputs: list[int], values: list[Array]) -> list[Floats]:
        sizes = [len(part) for part in values]
        results = self._evaluate(np.repeat(outputs, sizes), np.concatenate(values))
        return np.split(results, np.cumsum(sizes)[:-1])

    def _evaluate(self, outputs: Ints, values: Array, rows: Ints | None = None) -> Floats:
        """Each output when its source holds the value beside it, all in one call."""
        columns = self.sources[outputs]
        rows = _rows_of(columns) if rows is None else rows
        matrix = np.tile(self.usual_row, (rows.max() + 1, 1))
        is_refused = values <= 0 if self.needs_positive else np.zeros(len(values), dtype=bool)
        matrix[rows, columns] = np.where(is_refused, self.usual_row[columns], values)
        results = dense(self.transform(matrix))[rows, outputs].astype(np.float64)
        return np.where(is_refused, -np.inf, results)


def _search(
    owner: int, lookup: Lookup, starts: Ints, ends: Ints, at_starts: Floats, at_ends: Floats
) -> _Search:
    # A piece that is NaN has its two bounds past every cut, and so crosses none.
    first = np.searchsorted(lookup.cuts, np.minimum(at_starts, at_ends))
    counts = np.searchsorted(lookup.cuts, np.maximum(at_starts, at_ends)) - first
    piece = np.repeat(np.arange(len(starts)), counts)
    cut = lookup.cuts[first[piece] + _rows_of(piece)]
    is_rising = (at_starts < at_ends)[piece]
    return _Search(np.full(len(piece), owner), starts[piece], ends[piece], cut, is_rising)


def _rows_of(columns: Ints) -> Ints:
    """For each entry, how many earlier ones have the same column."""
    order = np.argsort(columns, kind="stable")
    rows = np.empty(len(columns), dtype=np.int64)
    rows[order] = np.arange(len(columns)) - np.searchsorted(columns[order], columns[order])
    return rows


@dataclass(frozen=True, eq=False)
class ImputerStep(Step):
    """Its first outputs copy their source unless that is missing. The rest say whether it is."""

    marker: object
    """The value that it takes for missing."""
    copy_count: int

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        gaps = self.usual_row[None, :].copy()
        gaps[0, self.sources] = self.marker
        [fills] = dense(self.transform(gaps)).tolist()
        pulled = []
        for output, lookup in wanted:
            present = lookup if output < self.copy_count else Lookup.flat(lookup.cell_of(0), 0)
            filled = lookup.cell_of(fills[output])
            points = {**present.points, **dict.fromkeys(self.markers, filled)}
            # With any other marker the library refuses NaN, which is then free to mean the same.
            pulled.append(Lookup(present.cuts, present.cells, filled, points))
        return pulled

    @property
    def markers(self) -> list[object]:
        """The marker as the step compares it, unless it is NaN."""
        [marker] = np.full_like(self.usual_row[:1], self.marker).tolist()
        return [] if isinstance(marker, float) and np.isnan(marker) else [marker]

    def refused(self, column: int) -> Lookup:
        general = super().refused(column)
        return Lookup(general.cuts, general.cells, int(bool(self.markers)))


@dataclass(frozen=True, eq=False)
class EncoderStep(Step):
    """Each output is a number for each known value, and one more for all others."""

    categories: Sequence[Sequence[Any]]
    """For each input, with None or NaN if training saw it."""
    when_refused: float
    """Stands in for the outputs for an unknown value, if the library gives none."""

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        pulled = []
        for output, lookup in wanted:
            cells = lookup.cells_of(self.outputs(output))
            pulled.append(_listed(self.categories[self.sources[output]], cells, int(cells[-1])))
        return pulled

    def outputs(self, output: int) -> Floats:
        """For each category of its source, and then for an unknown value."""
        count, table = len(self.categories[self.sources[output]]), self._table
        if isinstance(table, np.ndarray):
            known = table[:, output]
        else:
            span = slice(*table.indptr[output : output + 2])
            known = np.bincount(table.indices[span], table.data[span], count)
        return np.append(known[:count].astype(np.float64), self._unknown_outputs[output])

    @cached_property
    def _table(self) -> Any:
        matrix = np.tile(self.usual_row, (max(map(len, self.categories)), 1))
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
        return _listed(values, np.zeros(len(values), dtype=int), int(not self._takes_unknown))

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


def _listed(values: Sequence[Any], cells: Ints, unknown: int) -> Lookup:
    missing, points = unknown, {}
    for position in np.flatnonzero(cells[: len(values)] != unknown).tolist():
        if (value := values[position]) != value:
            missing = int(cells[position])
        else:
            points[value] = int(cells[position])
    if None in values:
        points[None] = int(cells[values.index(None)])
    return Lookup.flat(unknown, missing, points)
