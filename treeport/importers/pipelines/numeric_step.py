"""A step that computes with numbers. Its cuts are pulled back by bisection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.importers.bisection import NumberLine, last_true, tries_for
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.steps import FoldableStep, Wanted, dense

# Rounding can break monotonicity by an ulp, so this many values around each cut are tried too.
_NEIGHBOURS = np.arange(-4, 5)


class _Search(NamedTuple):
    """Bisections to run: each output crosses `cut` between the inputs at `low` and `high`."""

    owner: Ints
    low: Ints
    high: Ints
    cut: Floats
    is_rising: Bools


@dataclass(frozen=True, eq=False)
class NumericStep(FoldableStep):
    """A step whose outputs are each increasing, decreasing or NaN between its edges."""

    edges: Callable[[int], Sequence[float] | Floats] = lambda _: ()
    """For an input column: numbers after which a new piece may start."""
    needs_positive: bool = False
    is_comparison: bool = False

    def drops_zeros(self, output: int) -> bool:
        return self.is_comparison

    @property
    def _line(self) -> NumberLine:
        return NumberLine.of(self.valid_row.dtype)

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
        tries = tries_for(len(search.owner))
        output = np.tile(np.array(outputs)[search.owner], tries)
        rows = _rows_of(self.sources[output])

        def is_before(positions: Ints) -> Bools:
            results = self._evaluate(output, line.values(positions), rows)
            return np.asarray((results.reshape(tries, -1) <= search.cut) == search.is_rising)

        found = last_true(is_before, search.low, search.high, tries)
        return np.split(found, np.cumsum([len(part.cut) for part in searches])[:-1])

    def _evaluate_each(self, outputs: list[int], values: list[Array]) -> list[Floats]:
        sizes = [len(part) for part in values]
        results = self._evaluate(np.repeat(outputs, sizes), np.concatenate(values))
        return np.split(results, np.cumsum(sizes)[:-1])

    def _evaluate(self, outputs: Ints, values: Array, rows: Ints | None = None) -> Floats:
        """Evaluate each output at its own input value, all in one call to `transform`."""
        columns = self.sources[outputs]
        rows = _rows_of(columns) if rows is None else rows
        matrix = np.tile(self.valid_row, (rows.max() + 1, 1))
        is_refused = values <= 0 if self.needs_positive else np.zeros(len(values), dtype=bool)
        matrix[rows, columns] = np.where(is_refused, self.valid_row[columns], values)
        results = dense(self.transform(matrix))[rows, outputs].astype(np.float64)
        return np.where(is_refused, -np.inf, results)


class FunctionStep(NumericStep):
    """An elementwise function. Unlike a transformer it accepts -inf, which is the log of 0."""

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        pulled = super().pull_back(wanted)
        if not self._line.is_float:
            return pulled
        outputs = np.array([output for output, _ in wanted])
        results = self._evaluate(outputs, np.full(len(outputs), -np.inf))
        return [
            rest.with_first_interval(-np.inf, int(lookup.cells_of(result)))
            for (_, lookup), rest, result in zip(wanted, pulled, results, strict=True)
        ]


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
