"""Impurity criteria, in a form that can be computed from running sums.

A set of rows is summed into *channels*: its weight in each class, or its weighted sum of the
target. Its cost is `cost(sum(term(channel)), weight)`. That equals weight times impurity, up to a
constant that no split changes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Floats

_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True)
class Criterion:
    name: str
    term: Callable[[Floats], Floats]
    cost: Callable[[Floats, Floats], Floats]
    of_shares: Callable[[Floats], float] | None
    """The impurity of classes with these shares. None for regression."""

    def costs(self, channels: Floats, weights: Floats) -> Floats:
        """The cost of each set of rows, whose channels lie along the last axis."""
        return self.cost(self.term(channels).sum(axis=-1), weights)


def _x_log_x(x: Floats) -> Floats:
    return x * np.log2(np.maximum(x, _TINY))


def _quadratic_cost(squares: Floats, weight: Floats) -> Floats:
    return squares / -np.maximum(weight, _TINY)


def bits(weights: Floats) -> float:
    """The entropy of a division into parts of these weights."""
    return abs(float(_x_log_x(weights / weights.sum()).sum()))


ENTROPY = Criterion("entropy", _x_log_x, lambda terms, weight: _x_log_x(weight) - terms, bits)
GINI = Criterion("Gini index", np.square, _quadratic_cost, lambda p: float(1 - p @ p))
SQUARED_ERROR = Criterion("squared error", np.square, _quadratic_cost, None)
