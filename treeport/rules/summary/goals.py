"""What a summary imitates: the model's labels, or its values."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.ir import Forest, Link, Target


class Goal(ABC):
    """The model's answer to each row, and what it costs to give another."""

    wanted: Array
    """A row per input row, and a column per target."""
    targets: tuple[Target, ...]
    """The targets of a Forest whose leaves are `leaf`."""

    @abstractmethod
    def losses(self, rows: Ints, answers: Array) -> Floats:
        """For one answer, or one per row. A plain mistake costs about 1."""

    @abstractmethod
    def best_answer(self, rows: Ints) -> Array: ...

    @abstractmethod
    def leaf(self, rows: Ints) -> Floats:
        """The raw scores of the rule that decides these rows."""

    @abstractmethod
    def fidelity(self, other: "Goal") -> float:
        """How closely another model's answers to the same rows follow these: 1 at best."""


def goal_of(model: Forest, scores: Floats) -> Goal:
    return _Labels(model, scores) if model.is_classifier else _Values(model, scores)


class _Labels(Goal):
    def __init__(self, model: Forest, scores: Floats) -> None:
        pairs = zip(model.targets, model.score_slices, strict=True)
        self.wanted = np.column_stack([t.class_indices(scores[:, span]) for t, span in pairs])
        self.targets = tuple(Target(t.classes, t.output_count, name=t.name) for t in model.targets)

    def losses(self, rows: Ints, answers: Array) -> Floats:
        return _row_means(self.wanted.take(rows, axis=0) != answers)

    def best_answer(self, rows: Ints) -> Array:
        return np.array([counts.argmax() for counts in self._counts(rows)])

    def leaf(self, rows: Ints) -> Floats:
        return np.concatenate(self._counts(rows)) / len(rows)

    def fidelity(self, other: Goal) -> float:
        return float((self.wanted == other.wanted).all(axis=1).mean())

    def _counts(self, rows: Ints) -> list[Ints]:
        pairs = zip(self.wanted.T, self.targets, strict=True)
        return [np.bincount(labels[rows], minlength=t.output_count) for labels, t in pairs]


class _Values(Goal):
    def __init__(self, model: Forest, scores: Floats) -> None:
        self.outputs = model.outputs(scores)
        self._spread = np.where(np.ptp(self.outputs, axis=0) > 0, self.outputs.std(axis=0), 0)
        self.wanted = self.outputs / np.where(self._spread > 0, self._spread, math.inf)
        self.targets = tuple(replace(target, link=Link()) for target in model.targets)

    def losses(self, rows: Ints, answers: Array) -> Floats:
        return _row_means(np.square(self.wanted.take(rows, axis=0) - answers))

    def best_answer(self, rows: Ints) -> Array:
        return np.asarray(self.wanted.take(rows, axis=0).mean(axis=0))

    def leaf(self, rows: Ints) -> Floats:
        """Rounded to a hundredth of the model's spread or finer, which costs no fidelity."""
        pairs = zip(self.outputs[rows].T, self._spread.tolist(), strict=True)
        return np.array(
            [
                round(float(values.mean()), 2 - math.floor(math.log10(spread)))
                if spread
                else values[0]
                for values, spread in pairs
            ]
        )

    def fidelity(self, other: Goal) -> float:
        """R squared, averaged over the targets. A constant counts 1 if matched, else 0."""
        assert isinstance(other, _Values)
        errors = np.square(self.outputs - other.outputs).mean(axis=0)
        varies = self._spread > 0
        unexplained = np.where(varies, errors / np.where(varies, self._spread, 1) ** 2, errors > 0)
        return float(1 - unexplained.mean())


def _row_means(matrix: Array) -> Floats:
    # One target is the usual case, and a reduction over one column is slow.
    means: Floats = matrix[:, 0].astype(np.float64) if matrix.shape[1] == 1 else matrix.mean(axis=1)
    return means
