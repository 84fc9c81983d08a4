"""One thing that a model predicts: how raw scores become outputs and a label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from treeport import limits
from treeport.arrays import Floats, Ints
from treeport.ir import ops
from treeport.ir.expressions import Expr, Input, call, total, where
from treeport.ir.feature import Value, plain_values
from treeport.ir.frozen import Frozen, check


class LinkKind(StrEnum):
    """The links that a Forest can hold. All but identity and softmax are names of operations."""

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

    def expressions(self, scores: Sequence[Expr]) -> list[Expr]:
        values = [z if self.scale == 1 else self.scale * z for z in scores]
        if self.kind is LinkKind.SOFTMAX:
            values = softmax(values)
        elif self.kind is not LinkKind.IDENTITY:
            values = [call(self.kind.value, z) for z in values]
        values = [value if self.factor == 1 else self.factor * value for value in values]
        return [value + self.offset if self.offset else value for value in values]

    def apply(self, scores: Floats) -> Floats:
        """`scores` has one row per input row, and one column per score."""
        return on_columns(self.expressions, scores)


def softmax(scores: Sequence[Expr]) -> list[Expr]:
    highest = call("max", *scores)
    powers = [call("exp", z - highest) for z in scores]
    divisor = total(powers)
    return [power / divisor for power in powers]


def on_columns(function: Callable[[Sequence[Expr]], Sequence[Expr]], matrix: Floats) -> Floats:
    """Evaluate the expressions that `function` makes of a matrix's columns."""
    columns: dict[Expr, Floats] = {Input(k): column for k, column in enumerate(matrix.T)}
    results = ops.evaluate(function(list(columns)), columns.__getitem__)
    return np.column_stack([np.broadcast_to(result, len(matrix)) for result in results])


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
            check(
                self.cut and self.cut.winner == 1,
                "a cut on a single score must choose the second class",
            )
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

    def expressions(self, scores: Sequence[Expr]) -> list[Expr]:
        """The probabilities, or the regression's value."""
        linked = self.link.expressions(scores)
        return [1 - linked[0], *linked] if self.is_single_score_binary else linked

    def label_expression(self, scores: Sequence[Expr]) -> Expr:
        """The position of the chosen class."""
        if (cut := self.cut) is None:
            return call("argmax", *scores)
        score = scores[self.cut_score]
        wins = score >= cut.value if cut.inclusive else score > cut.value
        return where(wins, cut.winner, 1 - cut.winner)

    def outputs(self, scores: Floats) -> Floats:
        return on_columns(self.expressions, scores)

    def class_indices(self, scores: Floats) -> Ints:
        return on_columns(lambda z: [self.label_expression(z)], scores)[:, 0].astype(np.intp)


@dataclass(frozen=True)
class Outcome:
    """What a program predicts. It has no link or cut, since its own steps do that work."""

    classes: tuple[Value, ...] | None
    name: str | None

    @property
    def output_count(self) -> int:
        return 1 if self.classes is None else len(self.classes)
