"""Accuracy and error metrics, each beside the baseline of a constant prediction."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treeport.arrays import Array, Floats


class ClassScores(NamedTuple):
    """Each array holds, per class, the number of rows or their total weight."""

    rows: int
    actual: Floats
    predicted: Floats
    right: Floats

    @staticmethod
    def of(truth: Array, answers: Array, class_count: int, weights: Any = None) -> "ClassScores":
        """From class indices."""
        truth, answers = truth.astype(np.intp), answers.astype(np.intp)
        weights = np.ones(len(truth)) if weights is None else weights
        actual, predicted, right = (
            np.bincount(indices, amounts, class_count).astype(np.float64)
            for indices, amounts in (
                (truth, weights),
                (answers, weights),
                (truth, weights * (truth == answers)),
            )
        )
        return ClassScores(len(truth), actual, predicted, right)

    @property
    def accuracy(self) -> float:
        return float(self.right.sum() / self.actual.sum())

    @property
    def commonest(self) -> int:
        return int(self.actual.argmax())

    @property
    def rarest(self) -> int:
        """The rarest class that occurs. At a tie, the last."""
        backwards = np.where(self.actual > 0, self.actual, np.inf)[::-1]
        return len(backwards) - 1 - int(backwards.argmin())

    @property
    def baseline(self) -> float:
        """The accuracy of always predicting the most common class."""
        return self.true_share(self.commonest)

    def true_share(self, index: int) -> float:
        return float(self.actual[index] / self.actual.sum())

    def predicted_share(self, index: int) -> float:
        return float(self.predicted[index] / self.predicted.sum())

    def recall(self, index: int) -> float | None:
        return float(self.right[index] / self.actual[index]) if self.actual[index] else None

    def precision(self, index: int) -> float | None:
        return float(self.right[index] / self.predicted[index]) if self.predicted[index] else None


class ValueScores(NamedTuple):
    rows: int
    r_squared: float
    error: float | None = None
    """The mean absolute error, if the rows are available."""
    baseline_error: float | None = None
    """The same for always predicting the mean."""

    @staticmethod
    def of(truth: Floats, answers: Floats, weights: Any = None) -> "ValueScores":
        error, baseline_error = (
            float(np.average(abs(truth - given), weights=weights))
            for given in (answers, np.average(truth, weights=weights))
        )
        return ValueScores(len(truth), r_squared(truth, answers, weights), error, baseline_error)


Performance: TypeAlias = ClassScores | ValueScores


def r_squared(truth: Floats, predicted: Floats, weights: Any = None) -> float:
    error = np.average((truth - predicted) ** 2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return float(1 - error / variance if variance else error == 0)
