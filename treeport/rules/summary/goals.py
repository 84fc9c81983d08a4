"""What a summary aims for: the model's labels, its values, or its probability of one class."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.ir import Cut, Target
from treeport.ir.target import Outcome
from treeport.rules.answers import Answered

# A class is rare below this fraction of an even share: 15% of the rows, with two classes.
_RARE = 0.3
# The F1 score is highest when the rare class is predicted from about this probability up.
_RARE_FROM = 1 / 3
# Synthetic rows can be unlike real ones, so together they count as only this many rows.
_WEIGHT_OF_COPIES = 20
_MIN_PROBABILITY = 1e-6


class Goal(ABC):
    """An objective: the model's answer to each row, and the loss for giving another."""

    wanted: Array
    """A row per input row, and a column per target."""
    targets: tuple[Target, ...]
    """The targets of a Forest whose leaves are `leaf`."""
    is_falling = False
    """Whether the rules' answers must decrease down the list."""
    rounds = 40
    """How many times the search may drop some rules and grow others."""

    @abstractmethod
    def losses(self, rows: Ints, answers: Array) -> Floats:
        """Each row's loss, given one answer or one per row. A plain mistake costs about 1."""

    @abstractmethod
    def best_answer(self, rows: Ints) -> Array: ...

    @abstractmethod
    def leaf(self, rows: Ints) -> Floats:
        """The raw scores of the rule that decides these rows."""

    def strength(self, rows: Ints) -> float:
        """A tie-breaker: where order makes no difference, the strongest rule comes first."""
        return 0.0


class Labels(Goal):
    """Every mistake costs the same."""

    def __init__(self, targets: Sequence[Outcome], answered: Answered) -> None:
        self.wanted = answered.classes
        self.targets = tuple(Target(t.classes, t.output_count, name=t.name) for t in targets)

    def losses(self, rows: Ints, answers: Array) -> Floats:
        return _row_means(self.wanted.take(rows, axis=0) != answers)

    def best_answer(self, rows: Ints) -> Array:
        return np.array([counts.argmax() for counts in self._counts(rows)])

    def leaf(self, rows: Ints) -> Floats:
        return np.concatenate(self._counts(rows)) / len(rows)

    def strength(self, rows: Ints) -> float:
        return float(self.leaf(rows).max())

    def _counts(self, rows: Ints) -> list[Ints]:
        pairs = zip(self.wanted.T, self.targets, strict=True)
        return [np.bincount(labels[rows], minlength=t.output_count) for labels, t in pairs]


def rarity(target: Outcome, classes: Ints) -> Floats:
    """For each class, the factor by which it falls short of being common. 1 if common."""
    counts = np.bincount(classes, minlength=target.output_count)
    enough = _RARE * len(classes) / np.count_nonzero(counts)
    return np.where(counts > 0, np.maximum(enough / np.maximum(counts, 1), 1), 1.0)


class RareLabels(Goal):
    """A mistake about a rare class costs more, so that ignoring the class never pays."""

    rounds = 150

    def __init__(self, target: Outcome, answered: Answered, weights: Floats, costs: Floats) -> None:
        """`costs` is each class's `rarity`."""
        self.wanted, self._weights = answered.classes, weights
        self._labels = np.ascontiguousarray(answered.classes[:, 0])
        missed = wrongly_given = costs
        cut = None
        if target.output_count == 2:
            cut = Cut(_RARE_FROM, winner=int(costs.argmax()))
            at_stake = np.where(np.arange(2) == cut.winner, 2 * costs, 0)
            missed, wrongly_given = at_stake * (1 - _RARE_FROM), at_stake * _RARE_FROM
        self._missed, self._wrongly_given = missed[self._labels], wrongly_given
        self.targets = (Target(target.classes, target.output_count, cut=cut, name=target.name),)

    def losses(self, rows: Ints, answers: Array) -> Floats:
        given = answers[..., 0]
        costs = np.maximum(self._missed.take(rows), self._wrongly_given[given])
        losses: Floats = costs * self._weights.take(rows) * (self._labels.take(rows) != given)
        return losses

    def best_answer(self, rows: Ints) -> Array:
        return self.targets[0].class_indices(self.leaf(rows)[None])

    def leaf(self, rows: Ints) -> Floats:
        count = self.targets[0].output_count
        totals = np.bincount(self._labels.take(rows), self._weights.take(rows), count)
        shares: Floats = totals / totals.sum()
        return shares

    def strength(self, rows: Ints) -> float:
        return float(self.leaf(rows)[self.best_answer(rows)[0]])


class Values(Goal):
    def __init__(self, targets: Sequence[Outcome], answered: Answered) -> None:
        self._outputs = answered.outputs
        self._spread = np.where(np.ptp(self._outputs, axis=0) > 0, self._outputs.std(axis=0), 0)
        self.wanted = self._outputs / np.where(self._spread > 0, self._spread, math.inf)
        self.targets = tuple(Target(name=target.name) for target in targets)

    def losses(self, rows: Ints, answers: Array) -> Floats:
        return _row_means(np.square(self.wanted.take(rows, axis=0) - answers))

    def best_answer(self, rows: Ints) -> Array:
        return np.asarray(self.wanted.take(rows, axis=0).mean(axis=0))

    def leaf(self, rows: Ints) -> Floats:
        """The mean, rounded to a hundredth of the model's spread, which costs no fidelity."""
        pairs = zip(self._outputs[rows].T, self._spread.tolist(), strict=True)
        return np.array(
            [
                round(float(values.mean()), 2 - math.floor(math.log10(spread)))
                if spread
                else values[0]
                for values, spread in pairs
            ]
        )


class Risk(Goal):
    """The probability of one class, from the highest down.

    The loss is cross-entropy. Squared error would spend every rule on the few riskiest rows.
    """

    is_falling = True

    def __init__(self, target: Outcome, answered: Answered, positive: int, real_rows: int) -> None:
        """The first `real_rows` rows are the user's own."""
        self._outputs, self._positive, self._real_rows = answered.outputs, positive, real_rows
        risk = answered.outputs[:, positive].clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        self.wanted, self._risk = risk[:, None], risk
        self._least = _cross_entropy(risk, risk)
        mean_loss = float((_cross_entropy(risk, risk.mean()) - self._least).mean())
        self._scale = 1 / mean_loss if np.ptp(risk) > 0 and mean_loss > 0 else 0.0
        cut = _models_cut(answered, positive) if target.output_count == 2 else None
        self.targets = (Target(target.classes, target.output_count, cut=cut, name=target.name),)

    def losses(self, rows: Ints, answers: Array) -> Floats:
        excess = _cross_entropy(self._risk.take(rows), answers[..., 0]) - self._least.take(rows)
        losses: Floats = np.maximum(excess, 0) * self._scale
        return losses

    def best_answer(self, rows: Ints) -> Array:
        return np.array([self._risk.take(rows).mean()])

    def leaf(self, rows: Ints) -> Floats:
        real = self._outputs[rows[rows < self._real_rows]]
        total = real.sum(axis=0) + _WEIGHT_OF_COPIES * self._outputs[rows].mean(axis=0)
        means: Floats = total / (len(real) + _WEIGHT_OF_COPIES)
        return means

    def strength(self, rows: Ints) -> float:
        return float(self.leaf(rows)[self._positive])


def _cross_entropy(wanted: Floats, given: Array) -> Floats:
    losses: Floats = wanted * (np.log1p(-given) - np.log(given)) - np.log1p(-given)
    return losses


def _models_cut(answered: Answered, positive: int) -> Cut | None:
    """The probability at which the model changes its label, if that is not a half."""
    risk, is_positive = answered.outputs[:, positive], answered.classes[:, 0] == positive
    below, above = risk[~is_positive].max(initial=0), risk[is_positive].min(initial=1)
    if below <= 0.5 <= above or below > above:
        return None
    return Cut(float(below + above) / 2, winner=positive)


def _row_means(matrix: Array) -> Floats:
    # One target is the usual case, and a reduction over one column is slow.
    means: Floats = matrix[:, 0].astype(np.float64) if matrix.shape[1] == 1 else matrix.mean(axis=1)
    return means
