"""What the wrappers of the boosting libraries add to a bare booster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from treeport.ir import Cut, LinkKind, Origin

_SCORE_OF_HALF = {
    LinkKind.IDENTITY: 0.5,
    LinkKind.SIGMOID: 0.0,
    LinkKind.STEP: 0.0,
    LinkKind.EXP: math.log(0.5),
    LinkKind.SOFTPLUS: math.log(math.expm1(0.5)),
    LinkKind.SIGNED_SQUARE: math.sqrt(0.5),
}


@dataclass(frozen=True)
class Task:
    """What an estimator says it predicts. For a bare booster, the objective decides."""

    classes: tuple[Any, ...] | None = None
    is_regression: bool = False


@dataclass(frozen=True)
class Blend:
    """Several sources whose answers are averaged: `treeport.blend`'s, or a CVBooster's folds."""

    sources: Sequence[Any]
    weights: Sequence[float] | None = None
    origin: Origin = Origin(estimator="blend")


def cut_at_half(kind: LinkKind) -> Cut:
    """A classifier picks the second class when its output is above a half, whatever the link."""
    return Cut(_SCORE_OF_HALF[kind])
