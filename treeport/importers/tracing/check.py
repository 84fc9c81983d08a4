"""Compare a trace with the real steps: on the sample, on edge cases, and row by row."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeport.arrays import Array, Bools, Ints
from treeport.importers.tracing.columns import Columns, real_columns
from treeport.importers.tracing.feed import Feed, run_where_accepted
from treeport.importers.tracing.sample import encoded, texts_of
from treeport.importers.tracing.symbolic.comparison import wrong_rows
from treeport.importers.tracing.symbolic.nodes import evaluate
from treeport.importers.tracing.symbolic.refusals import (
    MOVES_ROWS,
    OTHER_ROWS,
    READS_INDEX,
    Reason,
    Refusal,
    TracingError,
    not_followed,
)
from treeport.importers.tracing.symbolic.trace import current, expr_of
from treeport.importers.tracing.symbolic.values import Doubt, as_floats, objects
from treeport.ir import Call, Const, Expr, Feature, Input, Rows
from treeport.ir.calendar import DAY
from treeport.ir.expressions import is_missing, post_order

_MIXED_ROWS = 120
_SINGLE_ROWS = 2
_MAX_EDGE_ROWS = 1000
_MAX_CALLS = 24
_MAX_PER_COLUMN = 24
_COMPARING_OPS = ("lt", "le", "gt", "ge", "eq", "ne", "min", "max", "find", "bucket")
_EDGE_DATES = pd.to_datetime(["2024-02-29", "2021-01-03", "1999-12-31", "1969-12-31"])


@dataclass
class _Difference:
    position: int
    """The output column's position, or -1 if the real steps changed the number of rows."""
    rows: Ints


_Cell = tuple[int, int, Any]
"""An edge case: its kind, its column and its value."""


def _in_rows(cells: list[_Cell]) -> tuple[list[tuple[int, _Cell]], int]:
    """A row for each edge case, and the count of rows. In a wide table, cases of a kind share."""
    placed: list[tuple[int, _Cell]] = []
    first, per_row = 0, math.ceil(len(cells) / _MAX_EDGE_ROWS)
    for kind in sorted({cell[0] for cell in cells}):
        own = [cell for cell in cells if cell[0] == kind]
        count = math.ceil(len(own) / per_row)
        placed += [(first + k % count, cell) for k, cell in enumerate(own)]
        first += count
    return placed, first


class Checker:
    def __init__(
        self,
        run: Callable[[Any], Any],
        output: Columns,
        needed: Sequence[int],
        features: dict[int, Feature],
    ) -> None:
        """`run` calls the real steps, and `needed` are positions in their traced `output`.

        `features` is keyed by the index of the `Input` that reads each.
        """
        self._run, self._output, self._needed = run, output, needed
        self._trace, self._generator = current(), np.random.default_rng(0)
        self.features = features
        self.doubts: set[Doubt] = set()
        """Missing values for which the trace is wrong, in columns that are complete in the data."""

    def check(self, with_own_index: Any = None) -> None:
        """Raise a `TracingError` if the trace and the real steps differ.

        The sample's rows are numbered. `with_own_index` has them under the user's labels.
        """
        trace, sample = self._trace, self._trace.sample
        if found := self._difference(sample, self._run(sample)):
            raise self._refusal(found, sample, is_alone=False)
        if with_own_index is not None and (found := self._difference_on(with_own_index)):
            raise self._refusal_of_column(found, READS_INDEX)
        for row in [*self._generator.choice(len(sample), _SINGLE_ROWS), *self._extreme_rows()]:
            self._check_alone(sample.iloc[[row]].reset_index(drop=True))
        try:
            edge_cases = self._check_edge_cases()
        except TracingError:
            if not self._only_with_integers():
                raise
            edge_cases = self._check_edge_cases()
        frame = pd.concat([sample, edge_cases], ignore_index=True)
        batches: list[Any] = [
            [len(sample) + row]
            for row in self._generator.permutation(len(edge_cases))[:_SINGLE_ROWS]
        ]
        batches += [[row] for row in np.flatnonzero(sample.isna().any(axis=1))[:1]]
        for about in dict.fromkeys(about for _, about in trace.suspects if about is not None):
            # The trace assumed that some row passes this test, so try a batch in which none does.
            if all(n.index in self.features for n in post_order([about]) if isinstance(n, Input)):
                [passes] = evaluate([about], self._known(frame))
                batches.append(np.flatnonzero(~np.broadcast_to(passes, len(frame))))
        for rows in batches:
            source = sample if max(rows, default=0) < len(sample) else frame
            self._check_alone(source.iloc[rows].reset_index(drop=True))

    def _extreme_rows(self) -> list[int]:
        """If the code may read other rows: those of the sample with each column's extremes."""
        trace, rows = self._trace, []
        if any(about is None for _, about in trace.suspects):
            values = self._output.values
            for position in self._needed:
                numbers = np.nan_to_num(trace.values_of(expr_of(values[position])))
                rows += [int(numbers.argmax()), int(numbers.argmin())]
        return list(dict.fromkeys(rows))[:_MAX_CALLS]

    def _check_alone(self, frame: Any) -> None:
        if found := self._difference_on(frame):
            raise self._refusal(found, frame, is_alone=True)

    def _difference_on(self, frame: Any) -> _Difference | None:
        try:
            real = self._run(frame)
        except Exception:  # The source has no answer for these rows, so any will do.
            return None
        return self._difference(frame, real) if len(frame) else None

    def _only_with_integers(self) -> bool:
        """Require integer inputs to stay integers, as floats may compute differently.

        Returns whether that changed any feature.
        """
        wide = {
            index: replace(feature, input_dtype=self._like(index).dtype.name)
            for index, feature in self.features.items()
            if self._like(index).dtype in (np.int64, np.uint64) and feature.input_dtype == "float64"
        }
        self.features = self.features | wide
        return bool(wide)

    def _like(self, index: int) -> Any:
        return self._trace.inputs[index % len(self._trace.inputs)]

    def _known(self, frame: Any) -> dict[Expr, Array]:
        if frame is self._trace.sample:
            return {Input(index): self._trace.on_sample[Input(index)] for index in self.features}
        count, known = len(self._trace.input_names), {}
        for index, feature in self.features.items():
            column = frame.iloc[:, index % count]
            parse = self._trace.parsed[index - count] if index >= count else None
            known[Input(index)] = parse.numbers(column) if parse else encoded(feature, column)
        return known  # type: ignore[return-value]

    def _difference(self, frame: Any, real: Any, skipped: int = 0) -> _Difference | None:
        """Compare with `real`, the steps' output for `skipped` padding rows and then the frame."""
        real = real if hasattr(real, "shape") else np.asarray(real)
        if real.shape[:1] != (skipped + len(frame),):
            return _Difference(-1, np.zeros(1, dtype=int))
        known, values = self._known(frame), self._output.values
        for position, column in self._needed_columns(real[skipped:] if skipped else real):
            value = replace(values[position], doubts=values[position].doubts | self.doubts)
            if (wrong := wrong_rows(value, column, known)).any():
                return _Difference(position, np.flatnonzero(wrong))
        return None

    def _needed_columns(self, real: Any) -> list[tuple[int, Any]]:
        """Each needed column that is there. The model would refuse rows that lack one."""
        output, labels = self._output, self._output.labels
        if not (output.is_frame and isinstance(real, pd.DataFrame)):
            columns = real_columns(real)
            return [(k, columns[k]) for k in self._needed if len(columns) == len(labels)]
        if real.columns.tolist() == labels and not real.columns.is_unique:
            return [(k, real.iloc[:, k]) for k in self._needed]
        return [(k, real[labels[k]]) for k in self._needed if labels[k] in real.columns]

    def _check_edge_cases(self) -> Any:
        """Check the edge cases, and return the rows that the steps accepted."""
        trace, count = self._trace, len(self._trace.input_names)
        rows, flags = self._edge_case_rows()
        feed = Feed(trace.sample, list(self.features.values()), [k % count for k in self.features])
        frame, _ = feed.frame(rows)
        # `get_dummies` needs every category in the batch.
        padding = feed.frame(self._sample_rows())[0] if trace.dummies else frame[:0]

        def run(some: Ints) -> Any:
            parts = [padding, frame.iloc[some]] if len(padding) else [frame.iloc[some]]
            return self._run(pd.concat(parts, ignore_index=True))

        results, error = run_where_accepted(run, flags, _MAX_CALLS)
        if not results and len(frame):
            reason = not_followed(f"it fails on rows like those of the data: {error}")
            raise Refusal(trace.step, None, "its code", reason).error()
        for some, real in results:
            own = frame.iloc[some].reset_index(drop=True)
            while found := self._difference(own, real, len(padding)):
                if not self._blame_missing_values(own, found):
                    raise self._refusal(found, own, is_alone=False)
        return frame.iloc[np.concatenate([np.empty(0, int), *(some for some, _ in results)])]

    def _blame_missing_values(self, frame: Any, found: _Difference) -> bool:
        """Try to blame a difference on a missing value, which can change a column's type."""
        if found.position < 0 or self._trace.suspects:
            return False
        read = post_order([expr_of(self._output.values[found.position])])
        known = self._known(frame)
        for own in (node for node in read if isinstance(node, Input)):
            if np.isnan(known[own][found.rows]).all() and not self._like(own.index).isna().any():
                self.doubts.add(Doubt(self._trace.graph.add(is_missing(own))))
                return True
        return False

    def _sample_rows(self) -> Rows:
        columns = []
        for index, feature in self.features.items():
            numbers = self._trace.on_sample[Input(index)]
            columns.append(texts_of(self._like(index)) if feature.is_text else numbers)
        return Rows(tuple(columns))

    def _edge_case_rows(self) -> tuple[Rows, Bools]:
        """Rows with one edge case, then some with several. Flags give its kind and column."""
        usual, generator = self._sample_rows(), self._generator
        cells = [
            (kind, column, value)
            for column, index in enumerate(self.features)
            for kind, value in self._edge_values(index)
        ]
        if not cells:
            return usual, np.zeros((len(usual), 0), dtype=bool)
        flag_of = {key: k for k, key in enumerate(sorted({cell[:2] for cell in cells}))}
        changes, first_mixed = _in_rows(cells)
        count = first_mixed + _MIXED_ROWS
        rows = usual.take(generator.integers(len(usual), size=count + 8))
        flags = np.zeros((len(rows), len(flag_of)), dtype=bool)
        mixed = generator.integers(len(cells), size=(_MIXED_ROWS, 3)).tolist()
        changes += [(row, cells[k]) for row, own in enumerate(mixed, first_mixed) for k in own]
        for row, (kind, column, value) in changes:
            rows.columns[column][row], flags[row, flag_of[kind, column]] = value, True
        return rows, flags

    def _edge_values(self, index: int) -> list[tuple[int, Any]]:
        """Pairs of a kind and a value. Lower kinds are the ones that code more often accepts."""
        feature, generator = self.features[index], self._generator
        if feature.is_named:
            known = generator.permutation(objects(feature.categories))[:_MAX_PER_COLUMN].tolist()
            if not feature.is_text:
                return [*((0, float(value)) for value in known), (2, math.nan)]
            # One unseen value resembles a known one, so that it passes the same patterns.
            unseen = [f"{known[0]}0", "Unheard of", " 7 x"]
            return [*((0, value) for value in known), (2, None), *((3, text) for text in unseen)]
        usual = self._trace.on_sample[Input(index)]
        typical = float(np.nan_to_num(usual[np.isfinite(usual)][:1]).sum())
        compared = generator.permutation(sorted(self._compared[Input(index)]))[
            :_MAX_PER_COLUMN
        ].tolist()
        if feature.is_date:
            dates = as_floats(pd.Series(_EDGE_DATES)).tolist()
            return [*((0, x) for x in (*dates, *compared, dates[0] + DAY - 1)), (2, math.nan)]
        near = [typical + 0.5, typical * 1.7, typical * 40 + 3, 1.0]
        near += [x + step for x in compared for step in (0, 1)]
        # An int64 column would hold an infinity as 2^53, past which integers are not exact.
        huge = [] if feature.input_dtype.endswith("int64") else [(4, math.inf), (4, -math.inf)]
        return [*((0, x) for x in near), (1, 0.0), (1, -3.0), (2, math.nan), *huge]

    @cached_property
    def _compared(self) -> dict[Expr, set[float]]:
        """The constants with which the code compares each input, or a function of it alone."""
        found: dict[Expr, set[float]] = defaultdict(set)
        values = self._output.values
        for node in post_order(expr_of(values[k]) for k in self._needed):
            if isinstance(node, Call) and node.op in _COMPARING_OPS:
                varying = [o for o in node.operands if not isinstance(o, Const)]
                constants = [o.value for o in node.operands if isinstance(o, Const)]
                constants += list(node.tables[0]) if node.tables else []
                base = self._trace.graph.dominators(varying[0])[-1]
                found[base] |= {x for x in constants if abs(x) < 2**53}
        return found

    def _refusal(self, found: _Difference, frame: Any, *, is_alone: bool) -> Exception:
        trace = self._trace
        if found.position < 0:
            return Refusal(trace.step, None, "its code", MOVES_ROWS).error()
        if is_alone and trace.suspects:
            return trace.suspects[-1][0].error()
        if trace.decisions:
            return trace.decisions[-1].refusal.error()
        read = sorted(trace.inputs_of([expr_of(self._output.values[found.position])]))
        row = ", ".join(
            f"{trace.input_names[k]}={frame.iloc[found.rows[:1], k].tolist()[0]!r}"
            for k in read[:6]
        )
        reason = not_followed(f"its real result differs for {row or 'some rows'}")
        return self._refusal_of_column(found, OTHER_ROWS if is_alone else reason)

    def _refusal_of_column(self, found: _Difference, reason: Reason) -> Exception:
        trace = self._trace
        if found.position < 0:
            return Refusal(trace.step, None, "its code", reason).error()
        label = self._output.labels[found.position]
        step, place = trace.places.get(label, (trace.step, None))
        return Refusal(step, place, f"the column {label!r}", reason).error()
