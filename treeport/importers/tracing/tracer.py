"""Trace the steps until a pass learns nothing new about the inputs, then check that trace."""

import io
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import InputError, TreeportError, warn
from treeport.importers.options import ImportOptions, NeedsDataError
from treeport.importers.tracing import operations  # noqa: F401
from treeport.importers.tracing.assembly import Assembler
from treeport.importers.tracing.check import Checker
from treeport.importers.tracing.columns import Columns
from treeport.importers.tracing.row_labels import runs_with_own_index, with_index_blamed
from treeport.importers.tracing.sample import Sample, encoded, inputs_of
from treeport.importers.tracing.steps import StepError, run_step
from treeport.importers.tracing.steps.predictions import options_for, positions_read, reads_of
from treeport.importers.tracing.symbolic.nodes import evaluate
from treeport.importers.tracing.symbolic.refusals import (
    MOVES_ROWS,
    OTHER_ROWS,
    READS_INDEX,
    Refusal,
    TracingError,
    not_followed,
)
from treeport.importers.tracing.symbolic.trace import Knowledge, Trace, Use, current, expr_of
from treeport.importers.tracing.symbolic.values import (
    Category,
    Doubt,
    Number,
    Refused,
    Value,
    Vocabulary,
)
from treeport.importers.wrappers import Traced, private_copy
from treeport.ir import Call, Const, Expr, Feature, Input, Scorer, as_program
from treeport.ir.expressions import fold, post_order
from treeport.ir.renaming import with_fields

_MAX_PASSES = 12
_MAX_DECISIONS = 8
_MOSTLY_DISTINCT = 0.5
_MIN_TO_WARN = 200


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the user's prints and warnings, as the export may be going to standard output."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        # An infinity cast to an integer has no defined value, so such rows count as refused.
        warnings.filterwarnings("error", "invalid value encountered in cast")
        yield


class Tracer:
    def __init__(
        self,
        steps: Sequence[tuple[str, Any]],
        import_rest: Callable[[ImportOptions], Scorer],
        options: ImportOptions,
    ) -> None:
        self._steps, self._import_rest, self._options = private_copy(steps), import_rest, options
        self._sample, self._knowledge = Sample.of(options, steps[0][1]), Knowledge()
        self._inner: Scorer | None = None
        self._reads_text = False

    def model(self) -> Scorer:
        for _ in range(_MAX_PASSES):
            with self._new_trace(self._knowledge).active():
                if (model := self._one_pass()) is not None:
                    return model
        reason = not_followed("it keeps naming new values of its columns")
        raise InputError(f"Cannot export the steps: their code {reason.predicate}. {reason.advice}")

    def _new_trace(self, knowledge: Knowledge) -> Trace:
        frame, labels = self._sample.rows(self._sample.chosen), self._sample.labels
        return Trace(frame, self._options.names(frame.shape[1], labels, "x{}"), knowledge)

    def _traced(self) -> tuple[Columns, list[Feature]]:
        trace = current()
        with quietly():
            trace.step = trace.step._replace(name=self._steps[0][0], kind="its input")
            columns, features = inputs_of(self._sample)
            for name, step in self._steps:
                columns = run_step(name, step, columns, is_outermost=True)
        return columns, features

    def _run_real_steps(self, frame: Any, sample: Sample | None = None) -> Any:
        table = (sample or self._sample).given(frame)
        with quietly():
            for _, step in self._steps:
                table = step.transform(table)
        return table

    def _one_pass(self) -> Scorer | None:
        """The model, or None if this pass learnt something and another is needed."""
        trace = current()
        try:
            output, features = self._traced()
        except (TracingError, StepError) as error:
            if self._has_learnt():
                return None
            if isinstance(error, TracingError):
                raise
            if self._try_other_input_formats(error.refusal):
                return None
            raise error.refusal.error() from None
        if self._has_learnt():
            return None
        output = with_index_blamed(output, self._run_real_steps, self._sample)
        if output.values and all(isinstance(value, Refused) for value in output.values):
            _raise_refused(output.values)
        inner = self._imported(output)
        reads, used = reads_of(inner, output), sorted(as_program(inner).used_features)
        doubts = {doubt for k in used for doubt in reads[k].doubts}
        read = self._inputs_read([reads[k] for k in used], doubts)
        for vocabulary in {doubt.vocabulary for doubt in doubts} - {None}:
            self._learn_all_values(vocabulary, features)  # type: ignore[arg-type]
        if both := {k for k in trace.parsed if {k, k + len(features)} <= read}:
            self._knowledge.kept_as_text |= both
            return None
        if trace.has_learnt:
            return None
        _raise_refused([reads[k] for k in used])
        _raise_refused(
            [
                v
                for v in reads
                if isinstance(v, Refused) and v.refusal.reason in (OTHER_ROWS, MOVES_ROWS)
            ]
        )
        self._check_decisions(output)
        return self._checked_model(
            inner, output, reads, self._features(features, reads, read), doubts
        )

    def _has_learnt(self) -> bool:
        before, self._sample = self._sample, self._sample.covering(self._knowledge.covered)
        return current().has_learnt or self._sample is not before

    def _try_other_input_formats(self, refusal: Refusal) -> bool:
        """Switch to an input format on which the real steps run, and say whether it is new.

        If they fail on every format, the data is at fault.
        """
        first: Exception | None = None
        for sample in (self._sample, *self._sample.other_input_formats()):
            try:
                self._run_real_steps(sample.rows(sample.chosen), sample)
            except Exception as error:  # The user's code may raise anything.
                first = first or error
                continue
            self._sample = sample
            return first is not None
        if runs_with_own_index(self._run_real_steps, self._sample):
            raise replace(refusal, reason=READS_INDEX).error()
        if self._options.has_made_up_rows:
            raise NeedsDataError.of(*self._steps[0]) from first
        data = self._options.data
        is_pandas = data is None or data.frame is None or hasattr(data.frame, "iloc")
        advice = "Give rows like those of training, with the same columns and types."
        raise InputError(
            f"The steps fail on the rows given as data, with {type(first).__name__}: {first}. "
            + (advice if is_pandas else "treeport traces only code for pandas and numpy.")
        ) from first

    def _imported(self, output: Columns) -> Scorer:
        """Import the model after the steps, with all the rows only if it needs every category."""
        if self._inner is None:
            options = replace(options_for(_widened(output)), missing=self._options.missing)
            try:
                with warnings.catch_warnings(record=True) as caught:
                    self._inner = self._import_rest(options)
                self._reads_text = any(own.reads_text for own in options.traces)
                needs_all = self._reads_text or any(
                    f.origin.library == "CatBoost" for f in self._inner.forests
                )
            except TreeportError:
                _raise_refused(output.values)
                needs_all, caught = True, []
            if needs_all:
                whole = options_for(self._run_real_steps(self._sample.rows(slice(None))))
                self._inner, caught = self._import_rest(replace(whole, missing=options.missing)), []
            for warning in caught:
                warn(warning.message)
        assert self._inner is not None
        return self._inner

    @staticmethod
    def _inputs_read(values: Sequence[Value], doubts: set[Doubt]) -> set[int]:
        roots = [expr_of(value) for value in values if not isinstance(value, Refused)]
        nodes = post_order([*roots, *(doubt.condition for doubt in doubts)])
        return {node.index for node in nodes if isinstance(node, Input)}

    def _learn_all_values(self, vocabulary: Vocabulary, features: list[Feature]) -> None:
        """List every value in the data, since code that inspects values cannot take new ones."""
        trace, self._reads_text = current(), True
        if vocabulary.identity is None or vocabulary.identity in self._knowledge.complete:
            return
        self._knowledge.complete.add(vocabulary.identity)
        known: dict[Expr, Any] = {}
        for own in (n for n in post_order([vocabulary.source]) if isinstance(n, Input)):
            position = own.index % len(features)
            column = self._sample.rows(slice(None), [position]).iloc[:, 0]
            if vocabulary.is_text:
                values = [
                    text for text in column.dropna().unique().tolist() if isinstance(text, str)
                ]
                _warn_if_open_ended(features[position].name, len(values), len(column))
                trace.learn(vocabulary, values)
                return
            is_parsed = own.index != position
            known[own] = (
                trace.parsed[position].numbers(column)
                if is_parsed
                else encoded(features[position], column)
            )
        numbers = np.unique(evaluate([vocabulary.source], known)[0])
        name = features[min(trace.inputs_of([vocabulary.source]))].name
        _warn_if_open_ended(name, len(numbers), len(column))
        trace.learn(vocabulary, (numbers[np.isfinite(numbers)] + 0.0).tolist())

    def _check_decisions(self, output: Columns) -> None:
        """Refuse code whose columns depend on a statistic of the batch.

        Code may print or check one. With another value, it must give the same columns, or fail.
        """
        decisions = {own.site: own for own in current().decisions if own.use is not Use.QUESTION}
        for count, (site, refusal, use) in enumerate(decisions.values()):
            if count == _MAX_DECISIONS:
                raise refusal.error()
            knowledge = replace(self._knowledge, guards=self._knowledge.guards | {site})
            with self._new_trace(knowledge).active():
                try:
                    is_harmless = _fingerprint(self._traced()[0]) == _fingerprint(output)
                except StepError:
                    is_harmless = use is Use.TEST
            if not is_harmless:
                raise refusal.error()

    def _features(
        self, features: list[Feature], reads: list[Value], read: set[int]
    ) -> dict[int, Feature]:
        """The features, by the index of their `Input`, without a frame's dropped columns."""
        trace, count, found = current(), len(features), {}
        reaching = self._inputs_read(reads, set()) | read
        keeps_all = self._sample.labels is None or self._options.feature_names is not None
        for position, feature in enumerate(features):
            if position + count in reaching and position not in read:
                is_date, layout = trace.parsed[position]
                found[position + count] = Feature(feature.name, is_date=is_date, text_format=layout)
            elif position in reaching or keeps_all or not (reaching or found):
                dtype = trace.sample.dtypes.iloc[position]
                is_integer = position in trace.integer_inputs and dtype in (np.int64, np.uint64)
                found[position] = (
                    replace(feature, input_dtype=dtype.name) if is_integer else feature
                )
        return found

    def _checked_model(
        self,
        inner: Scorer,
        output: Columns,
        reads: list[Value],
        features: dict[int, Feature],
        doubts: set[Doubt],
    ) -> Scorer:
        trace, used = current(), as_program(inner).used_features
        needed = [own for k, own in enumerate(positions_read(inner, output)) if k in used]
        traced = {k: f for k, f in features.items() if Input(k) in trace.on_sample}
        checker = Checker(self._run_real_steps, output, needed, traced)
        with quietly():
            checker.check(self._sample.with_own_index())
        inputs: dict[Expr, Feature] = {
            Input(k): f for k, f in (features | checker.features).items()
        }
        exprs = [expr_of(value) if k in used else Const(np.nan) for k, value in enumerate(reads)]
        unknown = sorted(
            {d.condition for d in doubts | checker.doubts} - {trace.graph.add(Const(False))},
            key=_stable_hash,
        )
        _name_numeric_categories(inner, exprs, unknown, inputs)
        is_sparse = output.is_sparse
        model = Assembler(inputs, is_sparse=is_sparse).model(inner, exprs, unknown)
        self._options.traces.append(
            Traced(
                trace.sample,
                self._sample.labels is None,
                self._reads_text,
                bool(self._knowledge.covered),
            )
        )
        return with_fields(
            model,
            has_feature_names=self._options.has_names(len(trace.input_names), self._sample.labels),
        )


def _widened(output: Columns) -> Any:
    """Widen small integer columns that pandas would make floats once a row gets a fraction."""
    graph = current().graph
    loose = [
        label
        for label, value in zip(output.labels, output.values, strict=True)
        if isinstance(value, Number)
        and value.dtype in (np.int8, np.int16, np.uint8, np.uint16)
        and not graph.span(value.expr).is_whole
    ]
    if not loose:
        return output.real
    return output.real.astype(dict.fromkeys(loose, np.float64) if output.is_frame else np.float64)


def _raise_refused(values: Sequence[Value]) -> None:
    """Report a bug in the model ahead of a limit of treeport."""
    refusals = [value.refusal for value in values if isinstance(value, Refused)]
    if refusals:
        raise min(refusals, key=lambda refusal: refusal.reason is not OTHER_ROWS).error() from None


def _warn_if_open_ended(name: str, value_count: int, row_count: int) -> None:
    if value_count > max(_MIN_TO_WARN, _MOSTLY_DISTINCT * row_count):
        warn(
            f'The code computes on the text of "{name}", so the export lists the {value_count:,} '
            "values in data=, and has no answer for any other. Most of them occur once, so most "
            "new rows will get none. If it holds numbers or dates, parse it with pd.to_numeric or "
            "pd.to_datetime alone. Otherwise, extract what you need from it before the model."
        )


def _stable_hash(root: Expr) -> int:
    """A hash that is the same for equal expressions, in any trace and in any process."""

    def visit(own: Expr, operands: list[int]) -> int:
        text = repr((own.op, own.tables, operands) if isinstance(own, Call) else own)
        return zlib.crc32(text.encode())

    return fold([root], visit)[0]


def _fingerprint(columns: Columns) -> list[object]:
    return [
        (label, _stable_hash(expr_of(v)), isinstance(v, Category) and repr(v.table.tolist()))
        for label, v in zip(columns.labels, columns.values, strict=True)
        if not isinstance(v, Refused)
    ]


def _name_numeric_categories(
    inner: Scorer, reads: list[Expr], others: list[Expr], inputs: dict[Expr, Feature]
) -> None:
    """Give named categories to numeric inputs that only an encoder reads."""
    for k, feature in enumerate(inner.features):
        if not (feature.is_named and isinstance(code := reads[k], Call) and code.op == "find"):
            continue
        [own] = code.operands
        is_raw = own in inputs and not (inputs[own].is_named or inputs[own].needs_program)
        if (
            is_raw
            and not feature.is_text
            and own not in post_order([*reads[:k], *reads[k + 1 :], *others])
        ):
            inputs[own], reads[k] = replace(inputs[own], categories=feature.categories), own
