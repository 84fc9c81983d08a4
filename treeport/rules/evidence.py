"""How many rows each rule covers, and how often it is right on them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeport import progress
from treeport.arrays import Floats, Ints
from treeport.ir import Forest, Rows, Scorer, Tree
from treeport.ir.predictor import Router
from treeport.learn.performance import ClassScores, Performance, ValueScores
from treeport.rules.answers import Answered
from treeport.rules.labelled import true_values
from treeport.rules.rule import answers_directly, is_ordered, node_scores
from treeport.tables.table import Column

# The normal quantile for a two-sided interval of 95%.
_Z = 1.959963984540054


class Evidence(NamedTuple):
    """What is known about the rows that meet one rule. None is "not known"."""

    rows: float | None = None
    coverage: float | None = None
    confidence: float | None = None
    confidence_low: float | None = None
    confidence_high: float | None = None
    lift: float | None = None
    mean: float | None = None
    spread: float | None = None
    # These fields are about the positive class. `Risk` computes them.
    positive_rate: float | None = None
    predicted_rate: float | None = None
    positive_count: float | None = None
    positive_lift: float | None = None
    captured: float | None = None
    scaled_points: float | None = None
    """What a scorecard adds to its score."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Row counts and outcome statistics for each node of one tree."""

    rows: Floats
    known: Floats
    """How many of them have a known outcome."""
    classes: Floats | None = None
    """Their weight by class, in a row per node."""
    mean: Floats | None = None
    spread: Floats | None = None
    """The standard deviation."""


@dataclass(frozen=True, eq=False)
class Tallies:
    by_tree: tuple[Tally, ...]
    from_data: bool
    """False if they are the source's own training statistics."""

    @property
    def row_count(self) -> float:
        return float(self.by_tree[0].rows[0])

    @property
    def is_weighted(self) -> bool:
        first = self.by_tree[0]
        return first.classes is not None and not np.allclose(first.classes.sum(axis=1), first.known)

    @property
    def has_shared_rows(self) -> bool:
        rows = self.by_tree[0].rows
        return not np.allclose(rows, np.round(rows), rtol=0)

    @cached_property
    def class_shares(self) -> Floats | None:
        classes = self.by_tree[0].classes
        return None if classes is None else classes[0] / classes[0].sum()

    def evidence(self, tree: int, node: int, predicted: int, *, of_all_rows: bool) -> Evidence:
        """`predicted` is a class index. `of_all_rows` is for trees that see only leftover rows."""
        tally = self.by_tree[tree]
        rows, known = float(tally.rows[node]), float(tally.known[node])
        total = self.row_count if of_all_rows else float(tally.rows[0])
        evidence = Evidence(rows, rows / total)
        if known and tally.mean is not None and tally.spread is not None:
            return evidence._replace(mean=float(tally.mean[node]), spread=float(tally.spread[node]))
        if tally.classes is None or self.class_shares is None or not tally.classes[node].any():
            return evidence
        confidence = float(tally.classes[node, predicted] / tally.classes[node].sum())
        overall = float(self.class_shares[predicted])
        lift = confidence / overall if overall else None
        return Evidence(rows, rows / total, confidence, *wilson_interval(confidence, known), lift)


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The Wilson score interval, which stays valid at 100% and on few rows."""
    centre = share * count + _Z**2 / 2
    margin = _Z * math.sqrt(max(share * (1 - share), 0) * count + _Z**2 / 4)
    low, high = ((centre + sign * margin) / (count + _Z**2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def judges_outcomes(model: Forest) -> bool:
    """Whether each rule gives a whole answer, which can be compared with the true outcome."""
    return answers_directly(model) and len(model.targets) == 1


def training_tallies(model: Forest) -> Tallies | None:
    """The statistics that the source kept, if it counted the rows of every tree."""
    tallies = []
    for tree in model.trees:
        samples, classes = tree.statistics.samples, tree.statistics.class_weights
        if samples is None or not samples[0] > 0:
            return None
        if not judges_outcomes(model):
            tallies.append(Tally(samples, samples))
        elif model.is_classifier:
            fits = classes is not None and classes.shape[1] == model.output_count
            tallies.append(Tally(samples, samples, classes if fits else None))
        else:
            tallies.append(Tally(samples, samples, None, *_training_moments(model, tree)))
    return Tallies(tuple(tallies), from_data=False)


def _training_moments(model: Forest, tree: Tree) -> tuple[Floats | None, Floats | None]:
    """The nodes' means and spreads, if their values and impurities add up as those do."""
    statistics, leaves = tree.statistics, tree.leaves
    weight = statistics.samples if statistics.weight is None else statistics.weight
    if statistics.impurity is None or weight is None or any(model.base_scores):
        return None, None
    mean, variance = tree.value[:, 0], np.maximum(statistics.impurity, 0)
    pooled = (weight * (variance + (mean - mean[0]) ** 2))[leaves].sum() / weight[0]
    adds_up = math.isclose(pooled, variance[0], rel_tol=1e-6)
    return (mean, np.sqrt(variance)) if adds_up else (None, None)


def data_tallies(model: Forest, rows: Rows, outcomes: Column | None) -> Tallies:
    """Count `rows` at each node. In an ordered list, a row counts for its first match only."""
    is_judged = outcomes and judges_outcomes(model)
    truth = true_values(model.targets[0].classes, outcomes) if outcomes and is_judged else None
    router = Router(model.columns, model.encode(rows))
    waiting, tallies = np.arange(len(rows)), []
    for tree in progress.track(model.trees, "Counting rows"):
        leaves = router.leaves(tree)[waiting]
        tallies.append(_tally(model, tree, leaves, None if truth is None else truth[waiting]))
        if is_ordered(model):
            waiting = waiting[np.isnan(tree.value[leaves, 0])]
    return Tallies(tuple(tallies), from_data=True)


def _tally(model: Forest, tree: Tree, leaves: Ints, truth: Floats | None) -> Tally:
    rows = _totals(tree, leaves, np.ones(len(leaves)))
    if truth is None:
        return Tally(rows, rows)
    leaves, truth = leaves[~np.isnan(truth)], truth[~np.isnan(truth)]
    known = _totals(tree, leaves, np.ones(len(leaves)))
    if model.is_classifier:
        counts = np.zeros((tree.node_count, model.output_count))
        np.add.at(counts, (leaves, truth.astype(np.intp)), 1)
        return Tally(rows, known, summed_upwards(tree, counts))
    centre = truth.mean() if len(truth) else 0.0  # Centred, to keep the variance precise.
    first, second = (_totals(tree, leaves, (truth - centre) ** p) / known.clip(1) for p in (1, 2))
    return Tally(rows, known, None, first + centre, np.sqrt((second - first**2).clip(0)))


def _totals(tree: Tree, leaves: Ints, amounts: Floats) -> Floats:
    return summed_upwards(tree, np.bincount(leaves, amounts, tree.node_count).astype(np.float64))


def summed_upwards(tree: Tree, totals: Floats) -> Floats:
    """Add the leaves' entries to all the nodes above them, in place."""
    parent = tree.parent
    for level in reversed(tree.levels[1:]):
        np.add.at(totals, parent[level], totals[level].copy())
    return totals


def are_training_rows(model: Forest, counted: Tallies) -> bool:
    """Whether the rows fill the first tree's leaves exactly as the training rows did."""
    samples, rows = model.trees[0].statistics.samples, counted.by_tree[0].rows
    if samples is None or not math.isclose(samples[0], rows[0]):
        return False
    # C4.5 divides a row with a missing value among the leaves, so there only the total can match.
    return bool((samples == rows).all() or (samples % 1).any())


def performance_on(model: Scorer, rows: Rows, outcomes: Column) -> Performance | None:
    """For a model with one target, on the rows whose outcome is known."""
    truth = true_values(model.targets[0].classes, outcomes)
    return judged(Answered.by(model, rows).values[:, 0], truth, model.targets[0].classes)


def judged(given: Floats, truth: Floats, classes: tuple[object, ...] | None) -> Performance | None:
    """`given` and `truth` hold values or class indices. None if no row has both."""
    has_both = np.isfinite(given) & np.isfinite(truth)
    if not has_both.any():
        return None
    if classes is None:
        return ValueScores.of(truth[has_both], given[has_both])
    return ClassScores.of(truth[has_both], given[has_both], len(classes))


def tallied_performance(model: Forest, tallies: Tallies) -> Performance | None:
    """Performance from one tree's training statistics. None if the rows were weighted."""
    if len(model.trees) > 1 or tallies.is_weighted:
        return None
    [tree], [tally], count = model.trees, tallies.by_tree, round(tallies.row_count)
    leaves, rows = tree.leaves, tally.rows[tree.leaves]
    if tally.classes is not None:
        chosen = model.targets[0].class_indices(node_scores(model, tree, leaves))
        predicted, right = (
            np.bincount(chosen, amounts, model.output_count).astype(np.float64)
            for amounts in (rows, tally.classes[leaves, chosen])
        )
        return ClassScores(count, tally.classes[0], predicted, right)
    weight = tree.statistics.weight
    if tally.spread is None or (weight is not None and not np.allclose(weight, tally.rows)):
        return None
    error, variance = np.average(tally.spread[leaves] ** 2, weights=rows), tally.spread[0] ** 2
    return ValueScores(count, float(1 - error / variance)) if variance else None
