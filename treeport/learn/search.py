"""How a node looks for splits: what the three algorithms agree on, and where they differ."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.learn.criteria import Criterion
from treeport.learn.nodes import Sample

CategorySplits: TypeAlias = Literal["multiway", "subset", "one_vs_rest"]

SLACK = 1e-6
"""Sums of fractions of rows that differ by less than this are equal. J48 uses the same."""
_RELATIVE_TIE = 1e-11


@dataclass(frozen=True)
class Search:
    criterion: Criterion
    category_splits: CategorySplits
    min_samples_leaf: float
    shares_missing: bool
    """Score a split on the rows that have its value, and share the others among the branches.
    Otherwise they all go to whichever side gains most."""
    follows_j48: bool = False
    """Count rows by their weights, and hold thresholds to the rules in `j48.py`."""

    def sizes(self, sample: Sample) -> Floats | None:
        """What each row counts for, against the least size of a node. None if all count 1."""
        return sample.weights if self.follows_j48 else sample.shares

    def tie(self, impurity: float) -> float:
        """Gains that are this close differ only by rounding."""
        return SLACK if self.follows_j48 else _RELATIVE_TIE * impurity


def first_best(gains: Floats, tie: float) -> Ints:
    """The position of the first gain that ties with the highest, along the last axis."""
    best: Ints = np.argmax(gains >= gains.max(axis=-1, keepdims=True) - tie, axis=-1)
    return best
