"""What a graph does after the trees: sums, links and labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.importers.onnx.arithmetic import CELLWISE
from treeport.importers.onnx.operators import Operator
from treeport.ir import Cut, Link, LinkKind, Tree, Value

_LINKS = {"Exp": LinkKind.EXP, "Sigmoid": LinkKind.SIGMOID, "Softmax": LinkKind.SOFTMAX}
_PLAIN = Link()


@dataclass(frozen=True, eq=False)
class Raw:
    """`(base + the sum of the trees) / divisor`"""

    trees: tuple[Tree, ...]
    base: tuple[float, ...]
    divisor: float = 1.0


@dataclass(frozen=True)
class Scores:
    raw: Raw
    link: Link = _PLAIN
    is_paired: bool = False
    """Whether one score is given as the two columns `1 - p` and `p`."""

    @property
    def is_plain(self) -> bool:
        return self.link == _PLAIN and not self.is_paired


@dataclass(frozen=True, eq=False)
class Choice:
    """A value that depends only on which class is chosen: its label, once `classes` is known."""

    raw: Raw
    cut: Cut | None
    classes: tuple[Value, ...] | None = None
    values: Array | None = None
    """The value for each class, while `classes` is unknown. None means the class's position."""

    @property
    def count(self) -> int:
        return 2 if self.cut else len(self.raw.base)

    @property
    def table(self) -> Array:
        return np.arange(self.count) if self.values is None else self.values

    @property
    def is_position(self) -> bool:
        return self.classes is None and np.array_equal(self.table, range(self.count))


def finish(operator: Operator, inputs: list[Any]) -> Scores | Choice | Array:
    """The result of an operator that reads scores or a choice of class."""
    match operator.kind, inputs:
        case "ZipMap", [Scores() as scores]:
            return scores
        case "IsNaN", [Scores(is_plain=True) as scores]:
            return np.zeros((1, len(scores.raw.base)), bool)
        case "Cast", [Scores() as scores] if operator.cast_type() in (np.float32, np.float64):
            return scores
        case "Reshape", [Scores(is_paired=False) as scores, np.ndarray() as shape] if (
            shape.tolist() == [-1, len(scores.raw.base)]
        ):
            return scores
        case (("Sum" | "Add"), _) if all(_is_addable(item, inputs[0]) for item in inputs):
            bases = np.sum([item.raw.base for item in inputs], axis=0)
            return Scores(Raw(sum((item.raw.trees for item in inputs), ()), tuple(bases)))
        case "Concat", [Scores() as first, Scores() as second] if _is_pair(operator, first, second):
            return replace(second, is_paired=True)
        case (
            ("ArgMax" | "Greater" | "GreaterOrEqual"),
            [Scores(is_paired=False) as scores, *rest],
        ):
            return _choice(operator, scores, rest)
        case _, [Scores(is_paired=False) as scores]:
            return replace(scores, link=_function(operator, scores.link))
        case (
            ("Add" | "Mul" | "Div"),
            [Scores(is_paired=False) as scores, np.ndarray() as numbers],
        ) | (("Add" | "Mul"), [np.ndarray() as numbers, Scores(is_paired=False) as scores]):
            return _arithmetic(operator, scores, numbers)
        case "Sub", [np.ndarray(size=1) as number, Scores(is_paired=False) as scores]:
            return replace(scores, link=_taken_from(number.item(), scores.link))
    return _label(operator, inputs)


def _is_addable(item: Any, first: Any) -> bool:
    is_sum = isinstance(item, Scores) and item.is_plain and item.raw.divisor == 1
    return is_sum and len(item.raw.base) == len(first.raw.base)


def _is_pair(operator: Operator, first: Scores, second: Scores) -> bool:
    complement = replace(second, link=_taken_from(1, second.link))
    is_one_column = len(second.raw.base) == 1 and not second.is_paired
    return is_one_column and operator.attributes.integer("axis") in (1, -1) and first == complement


def _times(link: Link, factor: float) -> Link:
    return replace(link, factor=link.factor * factor, offset=link.offset * factor)


def _taken_from(number: float, link: Link) -> Link:
    return replace(link, factor=-link.factor, offset=number - link.offset)


def _function(operator: Operator, link: Link) -> Link:
    if operator.kind == "Neg":
        return _times(link, -1)
    if operator.kind == "Reciprocal" and link == Link(LinkKind.EXP, link.scale, offset=1):
        return Link(LinkKind.SIGMOID, -link.scale)
    is_across = operator.attributes.integer("axis", -1) in (1, -1)
    if operator.kind in _LINKS and link == Link(factor=link.factor) and is_across:
        return Link(_LINKS[operator.kind], scale=link.factor)
    raise operator.refuse()


def _arithmetic(operator: Operator, scores: Scores, numbers: Any) -> Scores:
    raw, link = scores.raw, scores.link
    each = np.broadcast_to(numbers.astype(np.float64), (1, len(raw.base)))[0]
    number, is_uniform = float(each[0]), (each == each[0]).all()
    match operator.kind:
        case "Add" if scores.is_plain and raw.divisor == 1:
            return Scores(replace(raw, base=tuple(each + raw.base)))
        case "Div" if is_uniform and scores.is_plain and number > 0:
            return Scores(replace(raw, divisor=raw.divisor * number))
        case "Add" if is_uniform:
            return Scores(raw, replace(link, offset=link.offset + number))
        case "Mul" if is_uniform:
            return Scores(raw, _times(link, number))
    raise operator.refuse()


def _choice(operator: Operator, scores: Scores, others: list[Any]) -> Choice:
    link, fields = scores.link, operator.attributes
    match operator.kind, others:
        case "ArgMax", [] if (
            min(link.scale, link.factor) > 0
            and fields.integer("axis", 0) in (1, -1)
            and not fields.integer("select_last_index", 0)
        ):
            return Choice(scores.raw, None)
        case ("Greater" | "GreaterOrEqual") as kind, [np.ndarray(size=1) as cut] if (
            scores.is_plain and len(scores.raw.base) == 1
        ):
            wins = Cut(cut.item(), inclusive=kind == "GreaterOrEqual")
            return Choice(scores.raw, wins, values=np.array([False, True]))
    raise operator.refuse()


def _label(operator: Operator, inputs: list[Any]) -> Choice:
    match operator.kind, inputs:
        case "Cast", [Choice(classes=[*labels]) as choice] if (
            operator.cast_type() == np.int64 and all(type(label) is int for label in labels)
        ):
            return choice
        case (
            ("Gather" | "ArrayFeatureExtractor"),
            [
                np.ndarray(ndim=1) as labels,
                Choice(is_position=True) as choice,
            ],
        ):
            return replace(choice, classes=tuple(labels[: choice.count].tolist()))
        case "Reshape", [Choice() as choice, np.ndarray()]:
            return choice
        case "Gather", [Choice() as choice, np.ndarray(size=1)] if (
            operator.attributes.integer("axis", 0) == 1
        ):
            return choice
    return _for_each_class(operator, inputs)


def _for_each_class(operator: Operator, inputs: list[Any]) -> Choice:
    """Arithmetic on one choice and on single numbers, which is done once for each class."""
    choices = [item for item in inputs if isinstance(item, Choice) and item.classes is None]
    numbers = [item for item in inputs if isinstance(item, np.ndarray) and item.size == 1]
    if (
        operator.kind not in CELLWISE
        or len(choices) + len(numbers) < len(inputs)
        or len({(choice.raw, choice.cut) for choice in choices}) != 1
    ):
        raise operator.refuse()
    tables = [item.table if isinstance(item, Choice) else item.ravel() for item in inputs]
    return replace(choices[0], values=CELLWISE[operator.kind](operator, *tables))
