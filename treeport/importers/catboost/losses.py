"""The link and the class labels of each CatBoost loss function."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Floats
from treeport.importers.catboost.document import Document
from treeport.importers.catboost.trees import Shape
from treeport.importers.documents import not_understood
from treeport.ir import Cut, Link, LinkKind, Target
from treeport.ir.frozen import check

_BINARY = ("Logloss", "CrossEntropy", "Focal")
_MULTICLASS = {"MultiClass": LinkKind.SOFTMAX, "MultiClassOneVsAll": LinkKind.SIGMOID}
_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_LOGARITHMIC = ("Poisson", "Tweedie")
_UNCERTAINTY = "RMSEWithUncertainty"
_PLAIN = (
    *("RMSE", "MAE", "MAPE", "Quantile", "LogLinQuantile", "Lq", "Huber", "Expectile", "LogCosh"),
    *("RMSPE", "Cox", "SurvivalAft", "MultiQuantile", "MultiRMSE", "MultiRMSEWithMissingValues"),
    *("PairLogit", "PairLogitPairwise", "YetiRank", "YetiRankPairwise", "LambdaMart"),
    *("StochasticFilter", "StochasticRank", "QueryRMSE", "QuerySoftMax", "QueryCrossEntropy"),
    "GroupQuantile",
)
# A sum of models with different losses names none.
_CUSTOM = ("", "PythonUserDefinedPerObject", "PythonUserDefinedMultiTarget")
_KNOWN = (*_BINARY, *_MULTICLASS, *_MULTILABEL, *_LOGARITHMIC, _UNCERTAINTY, *_PLAIN, *_CUSTOM)

# This far below every other score, a class has probability 0 in float64.
_NEVER = 750.0


@dataclass(frozen=True, eq=False)
class Outputs:
    targets: tuple[Target, ...]
    base_scores: tuple[float, ...]
    scale: float
    scores: Sequence[int]
    """The raw score that each of a leaf's values feeds."""

    def place(self, leaf_values: Floats) -> Floats:
        placed = np.zeros((len(leaf_values), len(self.base_scores)))
        with np.errstate(over="ignore"):
            placed[:, self.scores] = leaf_values * self.scale
        return placed


class Loss:
    def __init__(
        self, document: Document, *, is_classifier: bool = False, is_raw: bool = False
    ) -> None:
        """With `is_raw`, a regression's scores are its predictions, whatever the loss."""
        self._document, self._is_raw = document, is_raw
        stored = document.setting("loss_function")
        if "type" not in stored:
            stored = document.setting("params").optional_child("loss_function")
        self._name = stored.text("type", "")
        if self._name not in _KNOWN:
            raise not_understood("The CatBoost loss function", self._name)
        key = "class_params" if "class_params" in document.info else "multiclass_params"
        self._labels = document.setting(key)
        self._is_custom_classifier = self._name in _CUSTOM and (
            is_classifier or key in document.info
        )

    def outputs(self, shapes: Sequence[Shape]) -> Outputs:
        width, document = shapes[0].leaf_values.shape[1], self._document
        limits.OUTPUTS.check(width)
        check(len(document.biases) in (1, width), "the base scores do not fit the outputs")
        biases = np.broadcast_to(document.biases, width)
        if self._name not in _MULTICLASS and not (self._is_custom_classifier and width > 1):
            return Outputs(self._targets(width), tuple(biases), document.scale, range(width))
        classes, scores = self._classes(width)
        # A class that was declared but had no rows in training has no score of its own.
        limits.NODES.check(sum(len(shape.tests) for shape in shapes) * len(classes) // width)
        lowest = sum(float(np.abs(shape.leaf_values).max()) for shape in shapes) * abs(
            document.scale
        )
        base_scores = np.full(len(classes), -lowest - float(np.abs(biases).max()) - _NEVER)
        base_scores[scores] = biases
        target = Target(classes, len(classes), Link(_MULTICLASS.get(self._name, LinkKind.SOFTMAX)))
        return Outputs((target,), tuple(base_scores), document.scale, scores)

    def _targets(self, width: int) -> tuple[Target, ...]:
        sigmoid = Link(LinkKind.SIGMOID)
        if self._name in _MULTILABEL:
            names = self._labels.items("class_names")
            if len(names) != width or not all(isinstance(name, str) for name in names):
                names = [None] * width
            return tuple(Target((0, 1), 1, sigmoid, self._cut(), name) for name in names)
        if self._name in _BINARY or self._is_custom_classifier:
            check(width == 1, "a binary classifier has several scores")
            return (Target(self._class_names() or (0, 1), 1, sigmoid, self._cut()),)
        if self._name == _UNCERTAINTY and not self._is_raw:
            return Target(name="mean"), Target(link=Link(LinkKind.EXP, scale=2), name="variance")
        is_logarithmic = self._name in _LOGARITHMIC and not self._is_raw
        return (Target(link=Link(LinkKind.EXP if is_logarithmic else LinkKind.IDENTITY)),) * width

    def _cut(self) -> Cut:
        probability = self._document.info.number("binclass_probability_threshold", 0.5)
        check(0 <= probability <= 1, "its probability threshold is no probability")
        if probability in (0, 1):
            return Cut(math.copysign(np.finfo(np.float32).max, probability - 0.5))
        return Cut(-math.log(1 / probability - 1) + 0.0)

    def _class_names(self) -> tuple[Any, ...]:
        names = self._labels.items("class_names")
        if self._labels.text("class_label_type", "") == "Float":
            return tuple(self._labels.floats("class_names").tolist())
        return tuple(names)

    def _classes(self, width: int) -> tuple[tuple[Any, ...], list[int]]:
        """The labels, and the class to which each of a leaf's values belongs."""
        count = self._labels.integer("classes_count", 0)
        limits.OUTPUTS.check(count)
        if not (classes := self._class_names() or tuple(range(count))):
            # Old files list the labels themselves here.
            labels = self._labels.floats("class_to_label").tolist() or range(width)
            check(len(labels) == width, "its classes do not fit its leaves")
            return tuple(int(k) if float(k).is_integer() else k for k in labels), list(range(width))
        scores = self._labels.integers("class_to_label", width).tolist()
        check(
            scores == sorted(set(scores)) and scores[0] >= 0 and scores[-1] < len(classes),
            "its classes do not fit its leaves",
        )
        return classes, scores
