"""A C function that checks an export on the real board, against precomputed answers."""

from dataclasses import replace

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.exporters.c.compact.precision import FixedPoint
from treeport.exporters.c.frame import Frame, Plan
from treeport.ir import Forest, Role, Rows, Scorer, Target
from treeport.ir.floats import FLOAT32_MAX

_ROWS = 6
# Wide enough for a board whose double has 32 bits. A wrong branch is far outside it.
_TOLERANCE = 1e-5
_DOUBLE_ERROR = 1e-12


def add_self_test(plan: Plan, frame: Frame, rows: Rows, inputs: Array) -> Plan:
    """`inputs` holds the candidate `rows` as the C takes them."""
    model, program = frame.model, frame.program
    scores = model.raw_scores(rows)
    outputs = program.evaluate(rows, [output.value for output in program.numeric_outputs])
    # Where the layout has a fixed-point entry point, the test needs no floating point either.
    fixed: FixedPoint | None = plan.context.get("fixed_point")
    expected = outputs if fixed is None else np.rint(scores * fixed.one)
    chosen = _varied_rows(_is_close_call(model, scores, outputs), scores, expected, inputs)
    largest = np.abs(expected[chosen]).max()
    tolerance = (
        _TOLERANCE * largest if fixed is None else fixed.error + int(largest * _DOUBLE_ERROR)
    )
    predictions = [output.value for output in program.outputs_in(Role.PREDICTION)]
    labels = np.nan_to_num(program.evaluate(rows.take(chosen), predictions), nan=-1)
    context = {
        "layout_template": plan.template,
        "layout_header": plan.header,
        "test_inputs": inputs[chosen],
        "test_scores": expected[chosen],
        "test_labels": labels.astype(int) if model.is_classifier else None,
        "test_tolerance": tolerance,
        "test_type": "float64" if fixed is None else fixed.number_type,
    }
    return replace(
        plan,
        template="c/self_test.c.j2",
        header="c/self_test.h.j2",
        context={**plan.context, **context},
        settings={**plan.settings, "self_test": len(chosen)},
    )


def _varied_rows(is_close: Array, scores: Floats, expected: Floats, inputs: Array) -> Ints:
    """Rows spread over the range of answers, and one with a missing value if there is any."""
    is_usable = (np.abs(expected) < FLOAT32_MAX).all(axis=1) & ~is_close
    usable = np.flatnonzero(is_usable if is_usable.any() else np.ones_like(is_usable))
    _, distinct = np.unique(scores[usable], axis=0, return_index=True)
    spread = np.linspace(0, len(distinct) - 1, min(_ROWS - 1, len(distinct))).round().astype(int)
    with_missing = usable[np.isnan(inputs[usable]).any(axis=1)][:1]
    return np.unique(np.concatenate([usable[distinct[spread]], with_missing]))


def _is_close_call(model: Scorer, scores: Floats, outputs: Floats) -> Array:
    """Whether rounding could change a label. A program's labels follow its probabilities."""
    close = np.zeros(len(scores), dtype=bool)
    spans = model.score_slices if isinstance(model, Forest) else model.output_slices
    for target, span in zip(model.targets, spans, strict=True):
        own = (scores if isinstance(model, Forest) else outputs)[:, span]
        if isinstance(target, Target) and target.cut is not None:
            close |= np.abs(own[:, target.cut_score] - target.cut.value) < _TOLERANCE
        elif own.shape[1] > 1:
            close |= np.diff(np.sort(own, axis=1)[:, -2:])[:, 0] < _TOLERANCE
    return close
