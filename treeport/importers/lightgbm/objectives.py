"""What each LightGBM objective does to the raw scores."""

import math
from dataclasses import dataclass, replace
from typing import Any

from treeport import limits
from treeport.errors import UnsupportedError
from treeport.ir import Cut, Link, LinkKind, Target
from treeport.ir.frozen import check

_LINK_OF_OBJECTIVE = {
    # A custom objective leaves no line, or says "custom".
    **dict.fromkeys(("", "custom", "lambdarank", "rank_xendcg"), LinkKind.IDENTITY),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair"), LinkKind.IDENTITY),
    **dict.fromkeys(("quantile", "mape"), LinkKind.IDENTITY),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), LinkKind.EXP),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy", "xentropy"), LinkKind.SIGMOID),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), LinkKind.SOFTPLUS),
    "multiclass": LinkKind.SOFTMAX,
}
_HAS_SIGMOID_SETTING = ("binary", "multiclassova")
_MULTICLASS = ("multiclass", "multiclassova")

# LGBMClassifier picks the second class when its one output is above a half, whatever the link.
_SCORE_OF_HALF = {
    LinkKind.IDENTITY: 0.5,
    LinkKind.SIGMOID: 0.0,
    LinkKind.EXP: math.log(0.5),
    LinkKind.SOFTPLUS: math.log(math.expm1(0.5)),
    LinkKind.SIGNED_SQUARE: math.sqrt(0.5),
}


@dataclass(frozen=True)
class Task:
    """What an estimator knows beyond its Booster. For a bare Booster, the objective decides."""

    classes: tuple[Any, ...] | None = None
    is_regression: bool = False


@dataclass(frozen=True)
class Objective:
    name: str
    link: Link
    class_count: int = 1

    @staticmethod
    def parse(line: str) -> "Objective":
        """From a line such as "multiclassova num_class:3 sigmoid:0.5"."""
        name, *words = line.split() or [""]
        settings = dict(word.partition(":")[::2] for word in words)
        kind = _LINK_OF_OBJECTIVE.get(name)
        expected = {"sigmoid"} if name in _HAS_SIGMOID_SETTING else set()
        expected |= {"num_class"} if name in _MULTICLASS else set()
        if kind is LinkKind.IDENTITY and name not in ("", "custom") and "sqrt" in settings:
            kind, expected = LinkKind.SIGNED_SQUARE, {"sqrt"}
        if kind is None or settings.keys() != expected:
            raise _unknown(line)
        try:
            scale, count = float(settings.get("sigmoid", 1)), int(settings.get("num_class", 1))
        except ValueError:
            raise _unknown(line) from None
        check(scale > 0, "the objective's sigmoid is not positive")
        return Objective(name, Link(kind, scale), count)

    def with_sigmoid(self, scale: float) -> "Objective":
        if self.name not in _HAS_SIGMOID_SETTING:
            return self
        return replace(self, link=replace(self.link, scale=scale))

    def targets(self, score_count: int, task: Task) -> tuple[Target, ...]:
        limits.OUTPUTS.check(score_count)
        if self.name in ("", "custom"):
            # Even LGBMClassifier then predicts raw scores.
            return (Target(),) * score_count
        check(score_count == self.class_count, "the objective does not fit the number of trees")
        classes = task.classes
        if classes is None and self.name in _MULTICLASS:
            classes = tuple(range(score_count))
        elif classes is None and self.name == "binary" and not task.is_regression:
            classes = (0, 1)
        if classes is None:
            return (Target(link=self.link),)
        if len(classes) != max(score_count, 2):
            raise UnsupportedError(
                f"The LightGBM model has {max(score_count, 2)} probabilities but was trained on "
                f"{len(classes)} of the classes. Train it on every class, or convert its booster_."
            )
        cut = Cut(_SCORE_OF_HALF.get(self.link.kind, 0.0)) if score_count == 1 else None
        return (Target(classes, score_count, self.link, cut),)


def _unknown(line: str) -> UnsupportedError:
    return UnsupportedError(
        f'The LightGBM objective "{line[:80]}" is not one that treeport knows. '
        f"It knows: {', '.join(sorted(filter(None, _LINK_OF_OBJECTIVE)))}."
    )
