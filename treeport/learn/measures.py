"""Entropy, Gini index and gains for one column, computed by the code that grows the trees."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from treeport.errors import InputError
from treeport.learn.criteria import ENTROPY, GINI
from treeport.learn.examples import encode_examples
from treeport.learn.grower import candidate_splits
from treeport.learn.nodes import Sample, Split
from treeport.learn.search import Search
from treeport.learn.suspects import unparsed_text_warnings, warn_each
from treeport.tables.frames import as_column
from treeport.tables.table import Column, Table


def entropy(labels: Any, *, sample_weight: Any = None) -> float:
    """The entropy of the labels, in bits."""
    return _sample(None, labels, sample_weight).impurity(ENTROPY)


def gini(labels: Any, *, sample_weight: Any = None) -> float:
    """The Gini index of the labels: the chance that two drawn at random differ."""
    return _sample(None, labels, sample_weight).impurity(GINI)


def information_gain(
    values: Any, labels: Any, *, threshold: float | None = None, sample_weight: Any = None
) -> float:
    """How many bits of the labels' entropy a split on a column of `values` removes.

    Text, booleans and integers get a branch per value, and other numbers their best threshold,
    unless `threshold` is given. With missing values, the gain on the other rows is scaled by
    their share of the weight.
    """
    return _split(values, labels, threshold, sample_weight).gain


def gain_ratio(
    values: Any, labels: Any, *, threshold: float | None = None, sample_weight: Any = None
) -> float:
    """`information_gain` over the entropy of the branches' sizes. Missing rows count as one."""
    return _split(values, labels, threshold, sample_weight).gain_ratio


def _split(values: Any, labels: Any, threshold: float | None, sample_weight: Any) -> Split:
    column = as_column(values, "values")
    if threshold is not None:
        if not isinstance(threshold, Real) or threshold != threshold:
            raise InputError(f"threshold must be a number, not {threshold!r}.")
        numbers = column.numbers()
        column = Column(column.name, np.where(np.isnan(numbers), np.nan, numbers > threshold))
    sample = _sample(column, labels, sample_weight)
    warn_each(unparsed_text_warnings(sample.examples))
    search = Search(ENTROPY, "multiway", min_samples_leaf=1, shares_missing=True)
    splits = candidate_splits(sample, search, search.tie(sample.impurity(ENTROPY)))
    return splits[0] if splits else Split(feature=0, gain=0.0)


def _sample(column: Column | None, labels: Any, sample_weight: Any) -> Sample:
    answers = as_column(labels, "labels")
    # Converted to text so that any value, even 0.5, can be a class label.
    answers = replace(answers, values=answers.texts())
    weights = None if sample_weight is None else as_column(sample_weight, "sample_weight")
    table = Table([column or answers])
    return Sample.whole(encode_examples(table, answers, weights, integers_are_categories=True))
