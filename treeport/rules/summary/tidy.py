"""Turn the rules that the search found into trees with readable thresholds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import groupby, pairwise

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import CategorySplit, Feature, Forest, Tree, TreeDraft, floats
from treeport.ir.predictor import Router
from treeport.ir.regions import Allowed, CodeSet, Region, Span
from treeport.rules.summary.goals import Goal

_MIN_F1_GAIN = 0.01


class Tidier:
    """An ordered list of regions, the last of which holds everything."""

    def __init__(self, regions: list[Region], features: Sequence[Feature], matrix: Floats) -> None:
        self._regions, self._features, self._matrix = regions, features, matrix
        self._covered = np.array([self._cover(region) for region in regions])

    def shorten(self, goal: Goal, answers: Array, allowance: float) -> None:
        """Round each threshold as far as it goes without losing more than `allowance`."""
        for position, region in enumerate(self._regions[:-1]):
            rows = np.flatnonzero(~self._covered[:position].any(axis=0))
            later = answers[self._covered[position + 1 :, rows].argmax(axis=0) + position + 1]
            gains = np.zeros(len(self._matrix))
            gains[rows] = goal.losses(rows, later) - goal.losses(rows, answers[position])
            for column, span in region.items():
                if isinstance(span, Span):
                    others = self._cover({k: v for k, v in region.items() if k != column})
                    values = self._matrix[others, column]
                    present = ~self._features[column].is_missing(values)
                    at_stake = gains[others][present]
                    region[column] = _shortened(span, values[present], at_stake, allowance)
            self._covered[position] = self._cover(region)

    def order(self, goal: Goal, answers: Array) -> None:
        """Sort adjacent rules that share an answer by strength. No prediction changes."""
        runs = groupby(range(len(answers) - 1), lambda k: goal.is_falling or answers[k].tolist())
        is_waiting, order = np.ones(len(self._matrix), bool), []
        for _, run in runs:
            left = list(run)
            while left := [k for k in left if (self._covered[k] & is_waiting).any()]:
                rows = (np.flatnonzero(self._covered[k] & is_waiting) for k in left)
                order.append(left[int(np.argmax(list(map(goal.strength, rows))))])
                is_waiting &= ~self._covered[order[-1]]
        self._keep([*order, len(answers) - 1])
        while goal.is_falling and (position := self._first_rise(goal)) is not None:
            self._keep([k for k in range(len(self._regions)) if k != position])

    def _first_rise(self, goal: Goal) -> int | None:
        """The first rule that is no stronger than the next."""
        owner = self._covered.argmax(axis=0)
        strengths = {
            k: goal.strength(np.flatnonzero(owner == k)) for k in np.unique(owner).tolist()
        }
        return next((a for a, b in pairwise(strengths) if strengths[a] <= strengths[b]), None)

    def _keep(self, positions: list[int]) -> None:
        self._regions = [self._regions[k] for k in positions]
        self._covered = self._covered[positions]

    def trees(self, goal: Goal) -> list[Tree]:
        """A tree for each rule that decides some row. The last of them is the default."""
        owner = self._covered.argmax(axis=0)
        *deciding, last = np.unique(owner).tolist()
        regions = [*(self._regions[k] for k in deciding), {}]
        decided: list[Ints] = [np.flatnonzero(owner == k) for k in (*deciding, last)]
        return [self._tree(r, goal.leaf(rows)) for r, rows in zip(regions, decided, strict=True)]

    def _cover(self, region: Region) -> Bools:
        passes = (self._passes(column, allowed) for column, allowed in region.items())
        return reduce(np.logical_and, passes, np.ones(len(self._matrix), bool))

    def _passes(self, column: int, allowed: Allowed) -> Bools:
        values = self._matrix[:, column]
        if isinstance(allowed, Span):
            missing = self._features[column].is_missing(values)
            return np.where(missing, allowed.missing, _within(allowed, values))
        present = np.where(values < 0, allowed.unseen, np.isin(values, allowed.codes()))
        return np.where(np.isnan(values), allowed.missing, present)

    def _tree(self, region: Region, leaf: Floats) -> Tree:
        draft, node = TreeDraft(), 0
        # The most selective condition first: it is the one that says most about the rule.
        for column in sorted(region, key=lambda k: self._passes(k, region[k]).sum()):
            allowed = region[column]
            if isinstance(allowed, CodeSet):
                split = _category_split(allowed, self._features[column])
                node = draft.split_categorical(node, column, split, int(not allowed.missing))[0]
                continue
            for threshold, child in _bounds(allowed):
                missing_child = child if allowed.missing else 1 - child
                node = draft.split_numeric(node, column, threshold, missing_child)[child]
        values = np.full((len(draft), len(leaf)), math.nan)
        values[node] = leaf
        return draft.finish(value=values)


def without_minor_rules(rules: Forest, matrix: Floats, classes: Ints) -> Forest:
    """Drop rules, weakest first, that add little to the F1 score of the rarer of two classes.

    Rules are fitted mostly on synthetic rows, so some describe few of the real ones, or none.
    """
    router, [target] = Router(rules.columns, matrix), rules.targets
    leaves = [router.values(tree) for tree in rules.trees]
    is_met = np.array([~np.isnan(values[:, 0]) for values in leaves])
    rarer = np.bincount(classes, minlength=2).argmin()
    answers = np.array([target.class_indices(np.nan_to_num(values)) == rarer for values in leaves])
    wanted = classes == rarer

    def f1(positions: list[int]) -> float:
        given = answers[positions][is_met[positions].argmax(axis=0), np.arange(len(wanted))]
        return float(2 * (given & wanted).sum() / max(given.sum() + wanted.sum(), 1))

    kept = list(range(len(rules.trees)))
    while len(kept) > 1:
        shorter = max(([k for k in kept if k != dropped] for dropped in kept[:-1]), key=f1)
        if f1(kept) - f1(shorter) >= _MIN_F1_GAIN:
            break
        kept = shorter
    # Adjacent rules that share an answer can change places, so the largest goes first.
    runs = groupby(kept[:-1], lambda k: answers[k, is_met[k]].any())
    order = [k for _, run in runs for k in sorted(run, key=lambda k: -is_met[k].sum())]
    return replace(rules, trees=tuple(rules.trees[k] for k in (*order, kept[-1])))


def _category_split(allowed: CodeSet, feature: Feature) -> CategorySplit:
    """Child 0 is the one that matches."""
    if not allowed.unseen:
        return CategorySplit(dict.fromkeys(allowed.codes(), 0), 1)
    excluded = CodeSet(((1 << feature.category_count) - 1) & ~allowed.bits)
    return CategorySplit(dict.fromkeys(excluded.codes(), 1), 0)


def _bounds(span: Span) -> list[tuple[float, int]]:
    """Thresholds, each with the child that matches."""
    bounds = [(span.low, 1)] if span.low > -math.inf else []
    return [*bounds, (span.high, 0)] if span.high < math.inf or not bounds else bounds


def _within(span: Span, values: Floats) -> Bools:
    return ((values > span.low) | (span.low == -math.inf)) & (values <= span.high)


def _shortened(span: Span, values: Floats, gains: Floats, allowance: float) -> Span:
    def gain(candidate: Span) -> float:
        return float(gains[_within(candidate, values)].sum())

    for is_low in (True, False):
        if not math.isfinite(bound := span.low if is_low else span.high):
            continue
        needed = gain(span) - allowance
        for numbers in _roundings(bound):
            spans = [span._replace(low=n) if is_low else span._replace(high=n) for n in numbers]
            best = max((s for s in spans if s.low < s.high), key=gain, default=None)
            if best is not None and gain(best) >= needed:
                span = best
                break
    return span


def _roundings(number: float) -> Iterator[list[float]]:
    """The numbers on both sides, nearest first, in ever finer steps: 1000, 500, 100, 50, ..."""
    if abs(number) < 1e-30:  # Libraries write "above zero" with a tiny threshold.
        yield [0.0]
    exact = Fraction(number)
    for digits in range(16):
        for leading in (10, 5):
            step = leading * Fraction(10) ** (Decimal(number).adjusted() - digits - 1)
            sides = (math.floor(exact / step) * step, math.ceil(exact / step) * step)
            near = sorted(sides, key=lambda side: abs(side - exact))
            yield [float(side) for side in near if abs(side) <= floats.FLOAT64_MAX]
