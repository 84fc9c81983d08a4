"""One thing that a model predicts: how raw scores become outputs and a label."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from treeport import limits
from treeport.arrays import Floats, Ints
from treeport.ir.feature import Value, plain_values
from treeport.ir.frozen import Frozen, check


class LinkKind(StrEnum):
    IDENTITY = "identity"
    SIGMOID = "sigmoid"
    SOFTMAX = "softmax"
    EXP = "exp"
    SOFTPLUS = "softplus"
    """log(1 + exp(z))"""
    SIGNED_SQUARE = "signed_square"
    """z * abs(z)"""
    STEP = "step"
    """1 if z > 0, else 0"""


@dataclass(frozen=True)
class Link(Frozen):
    """`factor * kind(scale * z) + offset`"""

    kind: LinkKind = LinkKind.IDENTITY
    scale: float = 1.0
    factor: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        self._set("kind", LinkKind(self.kind))
        for name in ("scale", "factor", "offset"):
            self._set(name, float(getattr(self, name)))
            check(math.isfinite(getattr(self, name)), f"the link's {name} is not finite")

    def apply(self, scores: Floats) -> Floats:
        """`scores` has one row per input row, and one column per score."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.factor * self._function(self.scale * scores) + self.offset

    def _function(self, z: Floats) -> Floats:
        match self.kind:
            case LinkKind.IDENTITY:
                return z
            case LinkKind.SIGMOID:
                return 1 / (1 + np.exp(-z))
            case LinkKind.SOFTMAX:
                powers: Floats = np.exp(z - z.max(axis=1, keepdims=True))
                return np.asarray(powers / powers.sum(axis=1, keepdims=True))
            case LinkKind.EXP:
                return np.exp(z)
            case LinkKind.SOFTPLUS:
                return np.logaddexp(0, z)
            case LinkKind.SIGNED_SQUARE:
                return z * np.abs(z)
            case LinkKind.STEP:
                return (z > 0).astype(np.float64)


@dataclass(frozen=True)
class Cut(Frozen):
    """Of two classes, `winner` is chosen when its raw score is above `value`."""

    value: float = 0.0
    inclusive: bool = False
    """The tie rule: a score equal to `value` also chooses `winner`."""
    winner: int = 1

    def __post_init__(self) -> None:
        self._set("value", float(self.value))
        check(math.isfinite(self.value), "the decision threshold is not finite")
        check(type(self.winner) is int and self.winner in (0, 1), "a cut has no such class")


@dataclass(frozen=True)
class Target(Frozen):
    """One of three shapes:

    - regression: no classes, one score, and the output `link(z)`;
    - two classes from one score: outputs `[1 - link(z), link(z)]`, and the label by `cut`;
    - one score per class: outputs `link(z)`, and the label by `cut` if there is one,
      else the first class with the highest raw score.
    """

    classes: tuple[Value, ...] | None = None
    score_count: int = 1
    link: Link = Link()
    cut: Cut | None = None
    name: str | None = None
    """What is predicted, for display."""

    def __post_init__(self) -> None:
        check(type(self.score_count) is int, "a count of scores is not an integer")
        check(self.name is None or isinstance(self.name, str), "a target's name is not text")
        if self.classes is None:
            check(self.score_count == 1 and self.cut is None, "a regression has one plain score")
        else:
            limits.OUTPUTS.check(len(self.classes))
            self._set("classes", plain_values(self.classes, "class labels"))
            check(
                self.is_single_score_binary or self.score_count == len(self.classes) > 0,
                f"{self.score_count} scores do not fit {len(self.classes)} classes",
            )
            check(self.cut is None or len(self.classes) == 2, "a cut needs two classes")
        if self.is_single_score_binary:
            self._set("cut", self.cut or Cut())
            check(self.cut and self.cut.winner == 1, "a single score speaks for the second class")
        check(
            self.link.kind is not LinkKind.SOFTMAX or self.score_count > 1,
            "softmax needs several scores",
        )

    @property
    def is_single_score_binary(self) -> bool:
        return self.score_count == 1 and self.output_count == 2

    @property
    def output_count(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def cut_score(self) -> int:
        """Which of this target's scores `cut` tests."""
        return self.cut.winner if self.cut and self.score_count == 2 else 0

    def outputs(self, scores: Floats) -> Floats:
        linked = self.link.apply(scores)
        return np.hstack([1 - linked, linked]) if self.is_single_score_binary else linked

    def class_indices(self, scores: Floats) -> Ints:
        if self.cut is None:
            return np.asarray(scores.argmax(axis=1))
        score = scores[:, self.cut_score]
        wins = score >= self.cut.value if self.cut.inclusive else score > self.cut.value
        return np.where(wins, self.cut.winner, 1 - self.cut.winner)
