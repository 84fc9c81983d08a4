"""Tolerances and error measures shared by all comparisons of answers."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Answers, Scorer, Target
from treeport.ir.target import Outcome

FLOAT64_TOLERANCE = 1e-12
FLOAT32_TOLERANCE = 2e-6

NOT_A_CLASS, NO_LABEL = -1, -2

LABELS_ONLY = (
    "Labels only: the export gives no probabilities, so an error shows only if it changes the "
    "label of one of these rows."
)


@dataclass(frozen=True)
class Comparison:
    wrong: Bools
    near_tie: Bools
    near_threshold: Bools
    max_error: float
    tolerance: float
    notes: tuple[str, ...] = ()


def tolerance_share(model: Scorer, min_tolerance: float) -> float:
    """The relative tolerance, as a share of the largest output."""
    own = FLOAT32_TOLERANCE if model.origin.adds_in_float32 else FLOAT64_TOLERANCE
    return max(own, min_tolerance)


def class_indices(target: Target | Outcome, labels: Array) -> Ints:
    """Each label's position among the classes, or else NO_LABEL or NOT_A_CLASS."""
    index_of = {None: NO_LABEL} | {label: k for k, label in enumerate(target.classes or ())}
    listed = np.asarray(labels).tolist()
    # An edited export may give anything, such as a list.
    found = [
        NOT_A_CLASS if isinstance(x, list | dict) else index_of.get(x, NOT_A_CLASS) for x in listed
    ]
    return np.array(found, dtype=int)


def row_sizes(outputs: Floats) -> Floats:
    """Each row's largest finite output."""
    return np.asarray(np.where(np.isfinite(outputs), np.abs(outputs), 0).max(axis=1))


def errors_between(expected: Floats, actual: Floats) -> Floats:
    same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    with np.errstate(invalid="ignore", over="ignore"):
        differences = np.abs(expected - actual)
    return np.where(same, 0.0, np.where(np.isnan(differences), np.inf, differences))


def has_shape(model: Scorer, row_count: int, actual: Answers) -> bool:
    if actual.outputs is not None and actual.outputs.shape != (row_count, model.output_count):
        return False
    if not model.is_classifier:
        return actual.labels is None and actual.outputs is not None
    return [len(labels) for labels in actual.labels or ()] == [row_count] * len(model.targets)
