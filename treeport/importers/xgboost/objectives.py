"""What each XGBoost objective does to the base score and to the raw scores."""

from dataclasses import dataclass

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.documents import not_understood
from treeport.importers.wrappers import Task, cut_at_half
from treeport.importers.xgboost.learner import Learner, Version
from treeport.ir import Link, LinkKind, Target
from treeport.ir.frozen import check

_OBJECTIVES_OF_LINK = {
    LinkKind.IDENTITY: (
        *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror"),
        *("reg:absoluteerror", "reg:quantileerror", "reg:expectileerror", "binary:logitraw"),
        *("rank:ndcg", "rank:pairwise", "rank:map"),
    ),
    LinkKind.SIGMOID: ("binary:logistic", "reg:logistic"),
    LinkKind.STEP: ("binary:hinge",),
    LinkKind.EXP: ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"),
    LinkKind.SOFTMAX: ("multi:softprob", "multi:softmax"),
}
_LINK_OF_OBJECTIVE = {name: kind for kind, names in _OBJECTIVES_OF_LINK.items() for name in names}
_BINARY = ("binary:logistic", "binary:hinge")

# The releases in which XGBoost changed how it interprets a saved model.
_LOGITRAW_TAKES_A_MARGIN = (1, 3, 1)
_CLAMPS_PROBABILITIES = (3, 2)
_SORTS_QUANTILES = (3, 4)
_LOGITRAW_GIVES_PROBABILITIES = (3, 5)

_SMALLEST_PROBABILITY = np.float32(1e-6)


@dataclass(frozen=True)
class Objective:
    name: str
    kind: LinkKind

    @staticmethod
    def of(learner: Learner) -> "Objective":
        name = learner.fields.child("objective").text("name")
        if name not in _LINK_OF_OBJECTIVE:
            raise not_understood("The XGBoost objective", name)
        if name == "reg:expectileerror" and learner.score_count > 1:
            raise UnsupportedError(
                'With several alphas, "reg:expectileerror" builds each output on the one before, '
                "which treeport cannot export. Train one model for each alpha."
            )
        return Objective(name, _LINK_OF_OBJECTIVE[name])

    def base_margins(self, learner: Learner, version: Version | None = None) -> tuple[float, ...]:
        """The base margins as `version` of XGBoost computes them, in float32. By default, the
        file's.
        """
        version = version or learner.version
        scores = learner.base_scores().astype(np.float32)
        is_old_logitraw = self.name == "binary:logitraw" and version < _LOGITRAW_TAKES_A_MARGIN
        with np.errstate(all="ignore"):
            if self.kind is LinkKind.SIGMOID or is_old_logitraw:
                check(((scores >= 0) & (scores <= 1)).all(), "its base_score is no probability")
                if version >= _CLAMPS_PROBABILITIES:
                    scores = np.clip(scores, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
                scores = -np.log((1 / scores - 1).astype(np.float64)).astype(np.float32)
            elif self.kind is LinkKind.EXP:
                scores = np.log(scores.astype(np.float64)).astype(np.float32)
        check(
            np.isfinite(scores).all(),
            "its starting score is infinite",
            "That follows from a base_score of 0 or 1, or from targets that are all alike. "
            "Train again with base_score=0.5.",
        )
        return tuple((scores + 0.0).tolist())

    def sorts_outputs(self, score_count: int, version: Version) -> bool:
        return self.name == "reg:quantileerror" and score_count > 1 and version >= _SORTS_QUANTILES

    def targets(self, score_count: int, task: Task, version: Version) -> tuple[Target, ...]:
        link = Link(self.kind)
        if self.kind is LinkKind.SOFTMAX:
            check(score_count > 1, "its num_class is 1", "Train it on two classes or more.")
            if task.classes is not None and len(task.classes) != score_count:
                raise UnsupportedError(
                    f"The XGBoost model has {score_count} probabilities but was trained on "
                    f"{len(task.classes)} of the classes. Train it without num_class, or convert "
                    "its get_booster()."
                )
            return (Target(task.classes or tuple(range(score_count)), score_count, link),)
        if task.classes is None and (task.is_regression or self.name not in _BINARY):
            return (Target(link=link),) * score_count
        if self.name == "binary:logitraw" and version >= _LOGITRAW_GIVES_PROBABILITIES:
            link = Link(LinkKind.SIGMOID)  # The label still compares the raw score with a half.
        return (Target(task.classes or (0, 1), 1, link, cut_at_half(self.kind)),) * score_count
