"""The settings of the split search, in which the three algorithms differ."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.learn.criteria import Criterion
from treeport.learn.nodes import Sample

CategorySplits: TypeAlias = Literal["multiway", "subset", "one_vs_rest"]

SLACK = 1e-6
"""Fractional row counts that differ by less than this are equal. J48 uses the same value."""
_RELATIVE_TIE = 1e-11


@dataclass(frozen=True)
class Search:
    criterion: Criterion
    category_splits: CategorySplits
    min_samples_leaf: float
    shares_missing: bool
    """Score a split on the rows that have a value, and spread the others over the branches.

    If False, rows with missing values all go to whichever side gains most.
    """
    follows_j48: bool = False
    """Count rows by their weights, and hold thresholds to the rules in `j48.py`."""

    def sizes(self, sample: Sample) -> Floats | None:
        """Each row's count towards a node's minimum size. None if every row counts as 1."""
        return sample.weights if self.follows_j48 else sample.shares

    def tie(self, impurity: float) -> float:
        """The tolerance within which two gains differ only by rounding."""
        return SLACK if self.follows_j48 else _RELATIVE_TIE * impurity


def first_best(gains: Floats, tie: float) -> Ints:
    """The position of the first gain that ties with the highest, along the last axis."""
    best: Ints = np.argmax(gains >= gains.max(axis=-1, keepdims=True) - tie, axis=-1)
    return best
