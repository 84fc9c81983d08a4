"""What each LightGBM objective does to the raw scores."""

from dataclasses import dataclass, replace

from treeport import limits
from treeport.errors import UnsupportedError
from treeport.importers.wrappers import Task, cut_at_half
from treeport.ir import Link, LinkKind, Target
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
        check(count > 1 or name not in _MULTICLASS, "a multiclass objective has one class")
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
        cut = cut_at_half(self.link.kind) if score_count == 1 else None
        return (Target(classes, score_count, self.link, cut),)


def _unknown(line: str) -> UnsupportedError:
    return UnsupportedError(
        f'The LightGBM objective "{line[:80]}" is not one that treeport knows. '
        f"It knows: {', '.join(sorted(filter(None, _LINK_OF_OBJECTIVE)))}. "
        "Train with one of those, or update treeport."
    )
