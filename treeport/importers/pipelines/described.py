"""Fold preprocessing that an importer describes itself, for sources that are not a Pipeline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.importers.bisection import NumberLine, last_true
from treeport.importers.pipelines.flow import Flow
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.rewrite import Rewriter
from treeport.importers.pipelines.signals import Block, RawColumn, Signal
from treeport.importers.pipelines.steps import FoldableStep, Label, Wanted
from treeport.ir import Forest, floats

Function: TypeAlias = Callable[[Floats], Floats]
_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class _NumberStep(FoldableStep):
    """A function that jumps at `cuts`. Between them it is constant, or follows `rising`."""

    cuts: Floats
    rising: Function | None

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        with np.errstate(all="ignore"):
            return [self._pulled(lookup.without_points()) for _, lookup in wanted]

    def _pulled(self, lookup: Lookup) -> Lookup:
        cuts = self.cuts
        if (rising := self.rising) is not None:
            line = NumberLine.of(np.float64)
            first, last = line.ends

            def holds(positions: Ints) -> Bools:
                return rising(line.values(positions)) <= lookup.cuts

            low, high = (np.full(len(lookup.cuts), end) for end in (first, last))
            cuts = np.append(cuts, line.values(last_true(holds, low, high)))
        return Lookup.sampled(cuts, lambda x: lookup.cells_of(self.transform(x)))


@dataclass(frozen=True, eq=False)
class _TableStep(FoldableStep):
    table: Mapping[Any, Any] = field(default_factory=dict)
    unseen: Any = np.nan
    missing: Any = np.nan

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        pulled = []
        for _, lookup in wanted:
            other = lookup.cell_of(self.unseen)
            cells = {key: lookup.cell_of(value) for key, value in self.table.items()}
            apart = {key: cell for key, cell in cells.items() if cell != other}
            pulled.append(Lookup.flat(other, lookup.cell_of(self.missing), apart))
        return pulled


def raw_signal(column: RawColumn) -> Signal:
    return Signal(column, _FLOAT64)


def computed(
    signal: Signal,
    label: Label,
    function: Function,
    *,
    cuts: ArrayLike = (),
    rising: Function | None = None,
) -> Signal:
    """Apply a function of a number, NaN included, that may jump just above each cut.

    Between the cuts it is constant, or follows `rising`, a non-decreasing function.
    """
    step = _NumberStep(label, function, np.zeros(1), np.zeros(1, int), np.array(cuts), rising)
    return signal.after(step, 0, _FLOAT64)


def filled(signal: Signal, label: Label, fill: float, marker: float = np.nan) -> Signal:
    """The signal with NaN and `marker` replaced by `fill`."""
    return computed(
        signal,
        label,
        lambda x: np.where(np.isnan(x) | (x == marker), fill, x),
        cuts=() if np.isnan(marker) else np.array([floats.previous64(marker), marker]),
        rising=lambda x: x,
    )


def looked_up(
    signal: Signal, label: Label, table: Mapping[Any, Any], *, unseen: Any, missing: Any
) -> Signal:
    """Apply a lookup table. Its entries are numbers, or the model's categories."""

    def transform(values: Array) -> Array:
        found = [missing if v is None or v != v else table.get(v, unseen) for v in values.tolist()]
        return np.array(found)

    step = _TableStep(label, transform, np.zeros(1), np.zeros(1, int), table, unseen, missing)
    return signal.after(step, 0, _FLOAT64)


def with_nan_kept(signal: Signal) -> Signal:
    """The signal, but NaN wherever its raw column is. Its steps must all be `computed`."""

    def keeping_nan(step: FoldableStep) -> FoldableStep:
        return replace(step, transform=lambda x: np.where(np.isnan(x), x, step.transform(x)))

    return replace(signal, path=tuple((keeping_nan(step), k) for step, k in signal.path))


def values_of(signal: Signal, raw_values: Array) -> Array:
    with np.errstate(all="ignore"):
        for step, _ in signal.path:
            raw_values = step.transform(raw_values)
    return raw_values


def record_use(signal: Signal) -> None:
    """Note on the raw column whether this signal takes it as a category or as a number."""
    if signal.path and isinstance(first := signal.path[0][0], _TableStep):
        signal.raw.add_categories(first.table)
    elif signal.path:
        signal.raw.is_number = True


def fold(inner: Forest, signals: Sequence[Signal], columns: Sequence[RawColumn]) -> Forest:
    """A forest that reads `columns`, from one that reads a signal for each of its features."""
    flow = Flow(list(columns), is_frame=True)
    flow.output = Block(tuple(signals))
    depths = {step: depth for signal in signals for depth, (step, _) in enumerate(signal.path)}
    flow.steps = [(step, flow.output) for step in sorted(depths, key=depths.__getitem__)]
    for signal in signals:
        record_use(signal)
    return Rewriter(inner, flow, flow.raw, absent_is_missing=False).model()
