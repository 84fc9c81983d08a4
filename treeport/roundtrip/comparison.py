"""Compare two sets of answers, row by row."""

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.ir import Answers, Forest, LinkKind, Program, Rows, Scorer, Target
from treeport.ir.predictor import Router
from treeport.roundtrip.differences import (
    FLOAT64_TOLERANCE,
    LABELS_ONLY,
    Comparison,
    class_indices,
    errors_between,
    has_shape,
    row_sizes,
    tolerance_share,
)
from treeport.roundtrip.rounding import compare_program

_HUGE = 1e30
# A tie in the model counts for the source only if their outputs are within this many tolerances.
_TIE_SLACK = 100
_OTHER_SHAPE = "The export's outputs are not the model's: their number or kind differs."
_DRIFT = (
    "On {:,} rows the source's own float32 sum drifts past the tolerance. There, the same leaves "
    "give the source's answer when added in float32, and the export's when added in float64."
)


def compare(
    model: Scorer, rows: Rows, expected: Answers, actual: Answers, min_tolerance: float = 0.0
) -> Comparison:
    """`expected` has outputs, and labels if the model has classes. `actual` may lack either."""
    assert expected.outputs is not None
    share = tolerance_share(model, min_tolerance)
    if not has_shape(model, len(rows), actual):
        none, largest = np.zeros(len(rows), dtype=bool), row_sizes(expected.outputs).max(initial=0)
        return Comparison(~none, none, none, np.inf, share * float(largest), (_OTHER_SHAPE,))
    if isinstance(model, Program):
        return compare_program(model, rows, expected, actual, share, min_tolerance)
    assert isinstance(model, Forest)
    return _compare_forest(model, rows, expected, actual, share, min_tolerance)


def _compare_forest(
    model: Forest,
    rows: Rows,
    expected: Answers,
    actual: Answers,
    share: float,
    min_tolerance: float,
) -> Comparison:
    assert expected.outputs is not None
    sizes = row_sizes(expected.outputs)
    largest = float(sizes[~_inflates_a_linear_leaf(model, rows)].max(initial=0))
    tolerance = share * largest
    wrong, near_tie = np.zeros(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
    errors = errors_between(
        expected.outputs, expected.outputs if actual.outputs is None else actual.outputs
    )
    for k, labels in enumerate(actual.labels or ()):
        assert expected.labels is not None
        target = model.targets[k]
        theirs, ours = class_indices(target, expected.labels[k]), class_indices(target, labels)
        wrong |= ours < 0
        differ = np.flatnonzero((theirs != ours) & (ours >= 0))
        scores = model.raw_scores(rows.take(differ))[:, model.score_slices[k]]
        outputs = expected.outputs[differ, model.output_slices[k]]
        close = _is_near_tie(model, target, scores, outputs, (theirs[differ], ours[differ]), share)
        near_tie[differ[close]] = True
        wrong[differ[~close]] = True
        if target.link.kind is LinkKind.STEP:
            errors[differ[close], model.output_slices[k]] = 0  # Its outputs flip with its label.
    beyond = np.flatnonzero(errors.max(axis=1) > share * np.maximum(largest, sizes))
    notes = () if actual.outputs is not None else (LABELS_ONLY,)
    if model.origin.adds_in_float32 and model.is_additive and actual.outputs is not None:
        exact, drifted = _both_sums(model, rows.take(beyond))
        own_share = max(FLOAT64_TOLERANCE, min_tolerance)
        is_drift = (errors_between(drifted, expected.outputs[beyond]) <= tolerance).all(axis=1)
        is_drift &= (errors_between(exact, actual.outputs[beyond]) <= own_share * largest).all(
            axis=1
        )
        notes = (_DRIFT.format(is_drift.sum()),) if is_drift.any() else ()
        beyond = beyond[~is_drift]
    wrong[beyond] = True
    largest_error = float(errors[wrong | (sizes <= largest)].max(initial=0))
    return Comparison(
        wrong, near_tie & ~wrong, np.zeros_like(wrong), largest_error, tolerance, notes
    )


def _inflates_a_linear_leaf(model: Forest, rows: Rows) -> Bools:
    """Rows with a huge input to a linear leaf. They would inflate the tolerance for all others."""
    read = {k for tree in model.trees if tree.linear for k in tree.linear.feature.tolist()}
    inflates = np.zeros(len(rows), dtype=bool)
    for column in read & set(range(len(model.features))):
        inflates |= np.abs(rows.columns[column]) > _HUGE
    return inflates


def _both_sums(model: Forest, rows: Rows) -> tuple[Floats, Floats]:
    """The outputs when the leaves are added in float64, and when they are added in float32."""
    router = Router(model.columns, model.encode(rows))
    sums = (router.total(model.trees, model.base_scores, kind) for kind in (np.float64, np.float32))
    exact, drifted = (model.linked(total / model.divisor) for total in sums)
    return exact, drifted


def _is_near_tie(
    model: Forest,
    target: Target,
    scores: Floats,
    outputs: Floats,
    classes: tuple[Ints, Ints],
    share: float,
) -> Bools:
    """Rows whose two labels score within rounding. An exact tie must break as in the source."""
    rows = np.arange(len(scores))
    if target.cut is not None:
        gap = np.abs(scores[:, target.cut_score] - target.cut.value)
        is_exact = gap == 0
    else:
        gap = np.abs(scores[rows, classes[0]] - scores[rows, classes[1]])
        is_exact = outputs[rows, classes[0]] == outputs[rows, classes[1]]
        if target.link.kind is not LinkKind.IDENTITY or model.origin.adds_in_float32:
            is_exact &= gap == 0  # The source's rounding can make unequal scores equal.
    allowed = share * np.maximum(1, np.abs(scores).max(axis=1))
    close: Bools = gap < allowed
    if target.link.kind is not LinkKind.STEP:
        # These are our scores. A tie in them is no excuse unless the source's outputs agree.
        close &= errors_between(outputs, target.outputs(scores)).max(axis=1) <= _TIE_SLACK * allowed
    close &= ~is_exact
    return close
