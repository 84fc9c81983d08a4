"""Work out the largest error in a raw score that keeps the outputs within the tolerance."""

import math
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array
from treeport.ir import Feature, Forest, Link, LinkKind, Rows

TOLERANCE = 1e-6
"""Relative to the largest output."""

_SAMPLE_ROWS = 64
_MAX_SLOPE = {LinkKind.SIGMOID: 0.25, LinkKind.SOFTMAX: 0.5}


class FixedPoint(NamedTuple):
    """The raw scores that `<name>_score_fixed` gives."""

    number_type: str
    one: float
    """The number that stands for a score of 1."""
    error: int
    """The largest rounding error in such a number."""


def allowed_error(model: Forest) -> float:
    size = _typical_output(model)
    slope = max(_slope(target.link, size) for target in model.targets)
    # Half is left for the library's own rounding and the device's.
    allowed = TOLERANCE * size / (2 * slope) if slope else math.inf
    # Two scores' errors and the tie margin can add up to change a label.
    return min(allowed, TOLERANCE / 4) if model.is_classifier else allowed


def _slope(link: Link, output: float) -> float:
    """An upper bound on the link's derivative, at an output of this size."""
    linked = (output + abs(link.offset)) / abs(link.factor or 1)
    if link.kind is LinkKind.STEP:
        slope = 64.0  # A step has no slope. This keeps the band where it could flip narrow.
    elif link.kind is LinkKind.EXP:
        slope = linked
    elif link.kind is LinkKind.SIGNED_SQUARE:
        slope = 2 * math.sqrt(linked)
    else:
        slope = _MAX_SLOPE.get(link.kind, 1.0)
    return slope * abs(link.scale * link.factor)


def _typical_output(model: Forest) -> float:
    """The median of some rows' largest outputs, which is a lower bound on the largest of all."""
    random = np.random.RandomState(0)  # Only this generator is stable across releases.
    column = np.concatenate([tree.feature for tree in model.all_trees])
    threshold = np.concatenate([tree.threshold for tree in model.all_trees])
    order = np.argsort(column, kind="stable")
    ends = np.searchsorted(column[order], np.arange(len(model.features) + 1))
    thresholds = np.split(threshold[order], ends)[1:-1]
    choices = map(_inputs, model.features, thresholds)
    rows = Rows(tuple(random.choice(values, _SAMPLE_ROWS) for values in choices))
    sizes = np.abs(model.linked(model.raw_scores(rows))).max(axis=1)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else 0.0


def _inputs(feature: Feature, thresholds: Array) -> Array:
    if feature.categories:
        return np.array(feature.categories, dtype=object if feature.is_text else np.float64)
    return np.concatenate([[-np.inf, np.inf], thresholds])
