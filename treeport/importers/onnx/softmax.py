"""Recognise a softmax that is written out score by score, as in treeport's own exports."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from treeport.importers.onnx.operators import Operator
from treeport.importers.onnx.scores import Raw, Scores
from treeport.ir import Link, LinkKind


@dataclass(frozen=True)
class Part:
    """A value on the way from the scores to their softmax."""

    raw: Raw
    stage: Literal["score", "test", "highest", "shifted", "power", "share"]
    scores: tuple[int, ...]
    """The scores that it is computed from."""
    scale: float = 1.0


def follow(operator: Operator, inputs: list[Any]) -> Part | Scores:
    axis = operator.attributes.integer("axis", 0)
    match operator.kind, inputs:
        case "Gather", [Scores(is_plain=True) as whole, np.ndarray(shape=(1,)) as k] if axis == 1:
            return Part(whole.raw, "score", (k.item(),))
        case "Mul", [np.ndarray(size=1) as n, Part(raw, "score", scores, 1)] if n.item() > 0:
            return Part(raw, "score", scores, n.item())
    first = inputs[0]
    if not all(
        isinstance(p, Part) and (p.raw, p.scale) == (first.raw, first.scale) for p in inputs
    ):
        raise operator.refuse()
    every, own = tuple(range(len(first.raw.base))), [part.scores for part in inputs]
    match operator.kind, [part.stage for part in inputs]:
        case (("Greater" | "IsNaN" | "Or"), _):
            return Part(first.raw, "test", (), first.scale)
        # Any one shift cancels out, so it does not matter here which score the tests choose.
        case "Where", ["test", "score" | "highest", "score" | "highest"]:
            return Part(first.raw, "highest", own[1] + own[2], first.scale)
        case "Sub", ["score", "highest"] if own[1] == every:
            return Part(first.raw, "shifted", own[0], first.scale)
        case "Exp", ["shifted"]:
            return Part(first.raw, "power", own[0], first.scale)
        case "Add", ["power", "power"]:
            return Part(first.raw, "power", own[0] + own[1], first.scale)
        case "Div", ["power", "power"] if own[1] == every and len(own[0]) == 1:
            return Part(first.raw, "share", own[0], first.scale)
        case "Concat", stages if set(stages) == {"share"} and sum(own, ()) == every and axis == 1:
            return Scores(first.raw, Link(LinkKind.SOFTMAX, first.scale))
    raise operator.refuse()
