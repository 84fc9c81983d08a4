"""Compare answers for a program, whose arithmetic can magnify a rounding error without bound.

A steep calibration curve, a split on a computed value, or a label near a tie can turn the last bits
of one value into another answer. So a row on which the export and the source differ is run again,
with each inexact value moved by as much as it may be off. The row passes only if the export is
among the answers that an engine's rounding can give, and the source among those that its own can.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Answers, Call, Contribute, Program, Rows, Run, ops
from treeport.ir.floats import FLOAT32_MAX
from treeport.ir.predictor import Router
from treeport.ir.program import Evaluator
from treeport.roundtrip.differences import (
    FLOAT64_TOLERANCE,
    LABELS_ONLY,
    Comparison,
    class_indices,
    errors_between,
    row_sizes,
)

# One trial moves every value up, one down, and the rest move each at random.
_TRIALS = 16
# A row on several steep steps at once needs one combination of moves, which few trials can miss.
_FURTHER_TRIALS = 256
_BLOCK_ROWS = 256
_SUM_ERROR = 2.0**-44
_MAGNIFIED = (
    "On {:,} rows the model's arithmetic magnifies rounding past the tolerance. There, the export "
    "and the source are each within their own rounding of the exact answer."
)


def compare_program(
    program: Program, rows: Rows, expected: Answers, actual: Answers, share: float, least: float
) -> Comparison:
    """`share` is the relative tolerance. `least` is the engine's own, for float64 arithmetic."""
    assert expected.outputs is not None
    sizes = row_sizes(expected.outputs)
    # A probe's huge input can give a huge output, which must not hide the errors of other rows.
    small, usual = np.quantile(sizes, [0.1, 0.5], method="lower").tolist()
    usual = 1.0 if program.is_classifier else usual
    scales = np.maximum(small, sizes)[:, None]
    outputs = expected.outputs if actual.outputs is None else actual.outputs
    errors = errors_between(expected.outputs, outputs)
    is_off = (errors > share * scales).any(axis=1)
    has_other_label = (_positions(program, expected) != _positions(program, actual)).any(axis=1)
    wrong, near_threshold = is_off | has_other_label, np.zeros(len(rows), dtype=bool)
    suspects = np.flatnonzero(wrong)
    for start in range(0, len(suspects), _BLOCK_ROWS):
        some = suspects[start : start + _BLOCK_ROWS]
        engine = _Trials(program, rows.take(some), as_source=False)
        allowed = max(FLOAT64_TOLERANCE, least) * scales[some]
        some = some[engine.can_give(actual.take(some), allowed)]
        # A real fault fills many blocks, and further trials would only make it slow to report.
        for count in (_TRIALS, _FURTHER_TRIALS) if len(suspects) <= 4 * _BLOCK_ROWS else (_TRIALS,):
            if len(some := some[wrong[some]]):
                source = _Trials(program, rows.take(some), as_source=True, count=count)
                wrong[some] = ~source.can_give(expected.take(some), share * scales[some])
                near_threshold[some] = source.takes_other_branch & ~wrong[some]
    is_rounding = ~wrong & ~near_threshold
    notes = [LABELS_ONLY] if actual.outputs is None else []
    if count := int((is_rounding & is_off).sum()):
        notes.append(_MAGNIFIED.format(count))
    counted = wrong | (~near_threshold & (sizes <= usual))
    return Comparison(
        wrong,
        is_rounding & has_other_label,
        near_threshold,
        float(errors[counted].max(initial=0)),
        share * usual,
        tuple(notes),
    )


def possible_answers(program: Program, rows: Rows) -> list[Answers]:
    """Answers that an engine's rounding can give for a few rows."""
    return _Trials(program, rows, as_source=False).answers


def _positions(program: Program, answers: Answers) -> Ints:
    """A column for each target of a classifier."""
    if answers.labels is None:
        return np.zeros((len(np.asarray(answers.outputs)), 0), dtype=int)
    return np.column_stack(list(map(class_indices, program.targets, answers.labels)))


class _Trials:
    """The answers that rounding can give for a few rows, which must fit in one block."""

    def __init__(
        self, program: Program, rows: Rows, *, as_source: bool, count: int = _TRIALS
    ) -> None:
        self.as_source, self._program = as_source, program
        self.takes_other_branch = np.zeros(len(rows), dtype=bool)
        self.exact_runs: dict[Run, tuple[Floats, Floats, Floats]] = {}
        """Each forest's exact inputs and scores, and a bound on the source's error in those."""
        self.answers = [
            program.answer(rows, partial(_PerturbedEvaluator, trials=self, number=number))
            for number in range(count + 1)
        ]

    def can_give(self, answers: Answers, allowed: Floats) -> Bools:
        program = self._program
        given = _positions(program, answers)
        tried = np.stack([_positions(program, own) for own in self.answers])
        has_label = (tried == given).any(axis=0)
        fits = np.ones(len(given), dtype=bool)
        if answers.outputs is not None:
            outputs = np.stack([np.asarray(own.outputs) for own in self.answers])
            low, high = np.fmin.reduce(outputs), np.fmax.reduce(outputs)
            if self.as_source and program.origin.adds_in_float32:
                high[high > FLOAT32_MAX] = np.inf  # The source's float32 result overflows there.
            is_within = (answers.outputs >= low - allowed) & (answers.outputs <= high + allowed)
            is_missing = np.isnan(answers.outputs) & np.isnan(outputs).any(axis=0)
            fits = (is_within | is_missing).all(axis=1)
            if self.as_source:
                has_label |= self._is_near_tie(tried[0], given, outputs[0], answers.outputs)
        return np.asarray((fits & has_label.all(axis=1)) | self.takes_other_branch)

    def _is_near_tie(self, ours: Ints, theirs: Ints, *outputs: Floats) -> Bools:
        """Near ties, where another order of addition could change the label.

        Exact ties don't count.
        """
        starts = np.array([span.start for span in self._program.output_slices])[: ours.shape[1]]
        first, second = (starts + np.maximum(own, 0) for own in (ours, theirs))
        gaps = [np.take_along_axis(p, first, 1) - np.take_along_axis(p, second, 1) for p in outputs]
        widest = np.abs(gaps).max(axis=0)
        return np.asarray((widest > 0) & (widest < FLOAT64_TOLERANCE) & (ours >= 0) & (theirs >= 0))


class _PerturbedEvaluator(Evaluator):
    """An evaluator that perturbs each inexact value by its full error bound. Trial 0 is exact."""

    def __init__(self, program: Program, rows: Rows, *, trials: _Trials, number: int) -> None:
        super().__init__(program, rows)
        self._trials, self._number = trials, number
        self._generator = np.random.default_rng(number)

    def apply(self, node: Call, operands: Sequence[Array]) -> Array:
        result = super().apply(node, operands)
        if ops.OPS[node.op].is_exact or (node.op == "approximately" and not self._trials.as_source):
            return result
        return self._perturbed(result, ops.error_of(node, operands, result))

    def scores(self, run: Run, matrix: Floats) -> Floats:
        trials, forest = self._trials, run.forest
        if run not in trials.exact_runs:
            scores = forest.scores_of(matrix)
            trials.exact_runs[run] = matrix, scores, self._float32_error(run, matrix, scores)
        exact_matrix, scores, error = trials.exact_runs[run]
        if not np.array_equal(matrix, exact_matrix, equal_nan=True):
            before, after = Router(forest.columns, exact_matrix), Router(forest.columns, matrix)
            for tree in forest.trees:
                trials.takes_other_branch |= before.leaves(tree) != after.leaves(tree)
            scores = forest.scores_of(matrix)
        return self._perturbed(scores, error)

    def contributions(self, step: Contribute, matrix: Floats) -> Floats:
        """Perturbed, since each target adds their terms in its own order."""
        values = step.values(matrix)
        return self._perturbed(values, _SUM_ERROR * np.abs(values).max(axis=1, keepdims=True))

    def _float32_error(self, run: Run, matrix: Floats, scores: Floats) -> Floats:
        """The error of this sum in float32, plus a margin for another order of addition."""
        forest = run.forest
        if not (self._trials.as_source and forest.origin.adds_in_float32 and forest.is_additive):
            return np.zeros_like(scores)
        drifted = Router(forest.columns, matrix).total(forest.trees, forest.base_scores, np.float32)
        margin = 2.0**-23 * np.sqrt(len(forest.trees)) * np.maximum(1, np.abs(scores))
        return np.asarray(np.abs(drifted / forest.divisor - scores) + margin)

    def _perturbed(self, values: Array, errors: Floats) -> Array:
        if self._number < 3:
            return np.asarray(values + (0, 1, -1)[self._number] * errors)
        return np.asarray(values + self._generator.choice([-1, 1], values.shape) * errors)
