"""Loops over the rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.cells.paths import Explorer, Parts, Unseen, as_parts, merged_parts
from treeport.importers.tracing.cells.scalars import Row, Scalar, column_of, frame_of, scalar_of
from treeport.importers.tracing.columns import Columns, nested, typed
from treeport.importers.tracing.proxies import Proxy
from treeport.importers.tracing.standins import StandIn
from treeport.importers.tracing.symbolic.refusals import OTHER_ROWS, Place, not_followed
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import Number, Value


class Loop:
    """A `for` over the rows. Each iteration explores another path through the body."""

    def __init__(self, site: object) -> None:
        trace = current()
        self._explorer = Explorer(skips_edge_cases=site in trace.knowledge.guards)
        self._path_of_row: list[int] = []
        self._is_complete = False
        # Spare rows repeat the paths in a random order, by which this loop's lists are recognised.
        self._order = np.random.default_rng(len(trace.loops))
        self.site, self.is_running, self._trace = site, True, trace
        self._written: dict[tuple[Columns, Any], dict[int, Any]] = {}
        """What the body has written to each row, by container and column."""
        self._left_early = trace.refusal("a loop that stops at some row", OTHER_ROWS)
        self._outer, trace.explorer = trace.explorer, self._explorer
        trace.loops.append(self)

    @staticmethod
    def over(make: Callable[[], Any]) -> Iterator[Any]:
        """Iterate over the rows, with an item from `make` for each. Zipped loops count as one."""
        trace, place = current(), Place.here()
        loop = trace.loops[-1] if trace.loops else None
        if loop is None or not (loop.is_running and len(loop._path_of_row) == 1):
            loop = Loop(place and (place.code, place.instruction))
        try:
            for row in range(trace.row_count):
                if len(loop._path_of_row) == row:
                    loop._next_row()
                yield make()
        except GeneratorExit:
            if loop.is_running and len(loop._path_of_row) < trace.row_count:
                trace.suspects.append((loop._left_early, None))
            loop.stop()
            raise
        loop._end()

    @staticmethod
    def at(row: Any) -> "Loop | None":
        """The running loop, if `row` is the index of its current row."""
        loops = current().loops
        is_number = isinstance(row, int | np.integer) and bool(loops) and loops[-1].is_running
        return loops[-1] if is_number and row == len(loops[-1]._path_of_row) - 1 else None

    def read(self, own: Columns, label: Any, value: Value | None) -> Any:
        """Read a cell of the current row. `value` is what its column held before the loop."""
        written = self._written.get((own, label), {})
        if (row := len(self._path_of_row) - 1) in written:
            return written[row]
        return math.nan if value is None else scalar_of(value, is_python=False)

    def write(self, own: Columns, label: Any, cell: Any) -> None:
        self._written.setdefault((own, label), {})[len(self._path_of_row) - 1] = cell

    def _store(self) -> None:
        for (own, label), cells in self._written.items():
            old = dict(zip(own.labels, own.values, strict=True)).get(label, math.nan)
            paths = range(len(self._explorer.paths))
            column = StandIn(column_of(self._explorer.merged([cells.get(k, old) for k in paths])))
            if own.is_frame:
                StandIn(own)[label] = column
            else:
                StandIn(own)[(slice(None), label) if own.real.ndim == 2 else slice(None)] = column

    def stop(self) -> None:
        if self.is_running:
            self.is_running, self._trace.explorer = False, self._outer

    def _next_row(self) -> None:
        own = self._explorer
        if self._path_of_row and not self._is_complete:
            self._is_complete = not own.finish()
        repeat = int(self._order.integers(len(own.paths))) if self._is_complete else None
        self._path_of_row.append(len(own.paths) if repeat is None else repeat)
        own.start(repeat)

    def _end(self) -> None:
        trace = current()
        if self.is_running:
            self.stop()
            if not self._is_complete and self._explorer.finish():
                reason = not_followed("its loop has too many paths; apply(axis=1) allows more")
                raise trace.stop(trace.refusal("a loop over the rows", reason))
            self._store()

    @property
    def failed_on_edge_case(self) -> bool:
        own = self._explorer
        is_edge_case = own.met_missing or own.may_raise or bool(own.met_unseen)
        return is_edge_case and len(self._path_of_row) < self._trace.row_count

    def collected(self, items: Sequence[Any]) -> Columns | None:
        """The column that a list holds, if this loop put one item in it for each row."""
        if self.is_running or len(items) != len(self._path_of_row):
            return None
        results = [as_parts(item, from_any=True) for item in items]
        reprs = [repr(nested(dict(r) if isinstance(r, Parts) else r, _identity)) for r in results]
        if any(text != reprs[path] for text, path in zip(reprs, self._path_of_row, strict=True)):
            return None
        value = merged_parts(self._explorer, results[: len(self._explorer.paths)])
        if isinstance(value, Value):
            column = column_of(value)
            return typed(column.real.to_numpy(), column.values)
        frame = frame_of(value)
        return (
            frame
            if isinstance(items[0], Mapping | Row)
            else typed(frame.real.to_numpy(), frame.values)
        )


class RowNumbers(Proxy):
    """The stand-in for `range(len(X))`."""

    def __init__(self) -> None:
        self._real = range(current().row_count)

    def __len__(self) -> int:
        return len(self._real)

    def __iter__(self) -> Iterator[int]:
        return Loop.over(iter(self._real).__next__)

    def _unwrap(self) -> Any:
        return pd.RangeIndex(len(self))


def _identity(part: Any) -> Any:
    """What tells one item of a list from another. A symbolic value is known by its object."""
    if isinstance(part, Unseen):
        return part._real
    value = part._value if isinstance(part, Scalar) else part
    if isinstance(value, Number):
        return id(value.expr)
    return id(value) if isinstance(value, Value) else value
