"""The oracle for a source with feature code, called on frames like the one it was traced on."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from treeport.arrays import Array, Bools, Ints
from treeport.errors import EngineError
from treeport.importers.registry import carries_model, import_source
from treeport.importers.sources import source_of
from treeport.importers.tracing.feed import Feed, positions_of, run_where_accepted
from treeport.importers.tracing.steps.predictions import options_for
from treeport.importers.wrappers import Prepare, Traced, private_copy
from treeport.ir import UNSEEN, Answers, Let, Program, Ref, Rows, Scorer, as_program
from treeport.roundtrip.expected import has_unknown_value
from treeport.roundtrip.oracles import estimators, offsets
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.tables.frames import as_table

_HUGE = 1e30
_MIN_CALLS, _MAX_CALLS, _ROWS_PER_CALL = 20, 160, 20


def oracle(traced: Traced, model: Scorer) -> Oracle:
    return _TracedOracle(traced, as_program(model)).oracle()


def _are_same(a: Array, b: Array) -> Bools:
    """Whether the values are the same. The two zeros are not, as integers have only one."""
    is_equal = a == b
    if a.dtype.kind == b.dtype.kind == "f":
        is_equal &= np.signbit(a) == np.signbit(b)
    return np.asarray(is_equal | ((a != a) & (b != b)))


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Discard what native code writes to standard error, which `redirect_stderr` does not reach."""
    with ExitStack() as stack:
        with suppress(OSError):  # The process may have no standard error.
            stack.callback(os.close, saved := os.dup(2))
            stack.callback(os.dup2, saved, 2)
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield


class _UndefinedCasts:
    """A log for numpy's errors, since pandas hides the warning about these casts."""

    def write(self, message: str) -> None:
        """A number beyond int64 has no defined integer, so its row counts as refused."""
        if "in cast" in message:
            raise FloatingPointError(message)


class _TracedOracle:
    def __init__(self, traced: Traced, program: Program) -> None:
        self._traced, self._program = traced, program
        self._features = program.features[: len(program.features) - program.has_offset]
        self._feed = Feed(
            traced.sample, self._features, positions_of(self._features, traced.sample)
        )
        source = traced.source
        while (record := source_of(source)) and record.oracle is None:
            source = record.importer.held_model(source)
        source = private_copy(source)
        if program.has_offset:
            self._of_frames = offsets.oracle(source, program.feature_names[-1], self._plain)
        else:
            self._of_frames = self._plain(source)

    def oracle(self) -> Oracle:
        return replace(
            self._of_frames,
            answer=self._answer,
            accepts=self._accepts,
            answer_as_given=self._as_given,
        )

    def _prepared(self, frame: Any) -> Any:
        own = frame.iloc[:, : self._traced.sample.shape[1]]
        table = own.to_numpy(copy=True) if self._traced.is_array else own.copy()
        return (
            table
            if self._traced.prepare is None
            else Prepare(self._traced.prepare).transform(table)
        )

    def _plain(self, source: Any) -> Oracle:
        """An oracle used only for `answer_as_given`, on frames with the sample's columns."""
        if self._traced.prepare is None or (hasattr(source, "fit") and not carries_model(source)):
            own = estimators.table_oracle(source, self._program)
        else:
            inner = import_source(source, options_for(self._prepared(self._traced.sample)))
            own = Oracle("prepare= and treeport's own predictor", inner.answer)
            if not (carries_model(source) or isinstance(source, Scorer | dict)):
                own = oracle_of(source, inner)
            if own.answer_as_given is None:
                answer = own.answer
                own = replace(own, answer_as_given=lambda table: answer(inner.read(table)))
        ask = own.answer_as_given
        assert ask is not None
        return replace(own, answer_as_given=lambda frame: ask(self._prepared(frame)))

    def _ask(self, frame: Any, offset: Any) -> Answers:
        """Predict a frame. The sample is prepended if dummy columns need every category present."""
        padding = self._traced.sample[: None if self._traced.needs_every_category else 0]
        if len(padding):
            frame = pd.concat([padding, frame], ignore_index=True)
        if self._program.has_offset:
            frame = frame.assign(
                **{self._program.feature_names[-1]: np.append(np.zeros(len(padding)), offset)}
            )
        assert self._of_frames.answer_as_given is not None
        # Feature code often prints, and so does LightGBM when an unseen value adds a dummy column.
        with redirect_stdout(io.StringIO()), _without_stderr() if len(padding) else nullcontext():
            return self._of_frames.answer_as_given(frame).take(slice(len(padding), None))

    def _answer(self, rows: Rows) -> Answers:
        frame, _ = self._feed.frame(Rows(rows.columns[: len(self._features)]))
        return self._ask(frame, rows.columns[-1])

    def _as_given(self, table: Any) -> Answers:
        sample, given = self._traced.sample, as_table(table)
        frame = (
            table
            if isinstance(table, pd.DataFrame)
            else getattr(table, "to_pandas", lambda: pd.DataFrame(table))()
        )
        offset = None
        if self._program.has_offset:
            offset = self._program.read(table).columns[-1]
        columns = sample.iloc[np.arange(len(frame)) % len(sample)].reset_index(drop=True)
        names = [str(label) for label in sample.columns]
        if given.has_names and not self._traced.is_array:
            own = dict(
                zip(
                    self._feed.positions,
                    given.positions([f.name for f in self._features]),
                    strict=True,
                )
            )
            own |= {
                k: given.names.index(name) for k, name in enumerate(names) if name in given.names
            }
        else:
            own = {k: k for k in range(len(names))}
        for position, theirs in own.items():
            columns.isetitem(position, frame.iloc[:, theirs].reset_index(drop=True))
        return self._ask(columns, offset)

    def _accepts(self, rows: Rows) -> Bools:
        frame, held = self._feed.frame(Rows(rows.columns[: len(self._features)]))
        is_held = self._stand_for(Rows(held.columns + rows.columns[len(self._features) :]), rows)
        lets = [step.name for step in self._program.steps if isinstance(step, Let)]
        values = (
            self._program.evaluate(rows, list(map(Ref, lets))) if lets else np.empty((len(rows), 0))
        )
        is_held &= ~has_unknown_value(self._program, rows)
        if self._program.has_offset:
            is_held &= np.abs(rows.columns[-1]) < _HUGE
        asked = np.flatnonzero(is_held)

        def run(some: Ints) -> None:
            with (
                warnings.catch_warnings(),
                np.errstate(all="ignore", invalid="log", call=_UndefinedCasts()),
            ):
                warnings.simplefilter("ignore")
                self._ask(
                    frame.iloc[asked[some]].reset_index(drop=True), rows.columns[-1][asked[some]]
                )

        budget = int(np.clip(len(asked) // _ROWS_PER_CALL, _MIN_CALLS, _MAX_CALLS))
        results, error = run_where_accepted(run, self._flags(rows, values)[asked], budget)
        if error is not None and not results:
            self._require_sample()
        accepted = np.zeros(len(rows), dtype=bool)
        for some, _ in results:
            accepted[asked[some]] = True
        return accepted

    def _stand_for(self, held: Rows, rows: Rows) -> Bools:
        """A column may not hold a probe's value. The nearest will do if the model agrees."""
        pairs = zip(held.columns, rows.columns, strict=True)
        is_same: Bools = np.all([_are_same(a, b) for a, b in pairs], axis=0)
        scores = [self._program.raw_scores(own.take(~is_same)) for own in (held, rows)]
        is_same[~is_same] = (scores[0] == scores[1]).all(axis=1)
        return is_same

    def _require_sample(self) -> None:
        try:
            self._ask(self._traced.sample, np.zeros(len(self._traced.sample)))
        except Exception as error:  # The user's code can raise anything.
            raise EngineError(
                f"{self._of_frames.name} cannot predict on the rows of data: "
                f"{type(error).__name__}: {error}"
            ) from error

    def _flags(self, rows: Rows, computed: Any) -> Bools:
        """Flags for each row's unusual values, the likeliest to be accepted first."""
        pairs = zip(self._features, rows.columns, strict=False)
        inputs = np.column_stack([feature.encode(column) for feature, column in pairs])
        is_named = np.array([feature.is_named for feature in self._features])
        both = np.hstack([inputs, computed])
        kinds = [(inputs == 0) & ~is_named, (inputs < 0) & ~is_named, np.isnan(both)]
        return np.hstack([*kinds, (inputs == UNSEEN) & is_named, np.abs(both) > _HUGE])
