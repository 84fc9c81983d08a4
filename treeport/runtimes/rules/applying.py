"""Try every printed rule on every row. It shares no routing with the model's own predictor."""

import math
from collections.abc import Iterator, Mapping
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from itertools import accumulate, pairwise

import numpy as np

from treeport import progress
from treeport.arrays import Array, Bools, Floats, Ints
from treeport.ir import Aggregation, Answers, Coding, Rows, Scorer, Value, floats
from treeport.runtimes.rules.printed import PrintedForest, PrintedRule, Scoring, Test


def rounded(
    forests: list[PrintedForest], model: Scorer, rows: Rows, max_digits: int | None = None
) -> Rows:
    """Round the rows down and up to the stated precision, keeping both sides of splits."""
    digits = max_digits or next((forest.digits for forest in forests if forest.digits), None)
    decimals_of = {name: count for forest in forests for name, count in forest.decimals.items()}
    if not (digits or decimals_of):
        return rows
    inward, outward = list(rows.columns), list(rows.columns)
    for index, (feature, column) in enumerate(zip(model.features, rows.columns, strict=True)):
        decimals = decimals_of.get(feature.name)
        if not feature.is_categorical and (digits or decimals is not None):
            inward[index], outward[index] = down_and_up(column, digits, decimals)
    return Rows.concatenate([Rows(tuple(inward)), Rows(tuple(outward))])


def down_and_up(column: Floats, digits: int | None, decimals: int | None) -> Floats:
    """Two rows: the numbers rounded towards zero, and away from it."""
    distinct, positions = np.unique(column, return_inverse=True)
    pairs = [_both_sides(x, digits, decimals) for x in distinct.tolist()]
    return np.array(pairs).reshape(-1, 2)[positions].T


def _both_sides(number: float, digits: int | None, decimals: int | None) -> tuple[float, float]:
    if not math.isfinite(number):
        return number, number
    written = Decimal(repr(number))
    places = decimals if decimals is not None else (digits or 1) - 1 - written.adjusted()
    if places >= -int(written.as_tuple().exponent):
        return number, number
    step = Decimal(1).scaleb(-places)
    down, up = (float(written.quantize(step, way, Context())) for way in (ROUND_DOWN, ROUND_UP))
    return down, up if math.isfinite(up) else down


class Reader:
    def __init__(self, printed: PrintedForest, columns: Mapping[str, Array], count: int) -> None:
        self._printed, self._count, self._raw = printed, count, dict(columns)
        self._read = {name: self._as_noted(name, self._raw[name]) for name in printed.inputs()}
        self.undecided = np.zeros(count, dtype=bool)
        """The rows for which the rules fail to give one answer."""
        for name, rules in printed.lookups.items():
            self._raw[name] = self._numbers(rules, 1)[:, 0]
            self._read[name] = (self._raw[name], np.zeros(count, dtype=bool))

    def _as_noted(self, name: str, column: Array) -> tuple[Array, Bools]:
        """The values as the notes say to read them, and which of them are missing."""
        if column.dtype == object:
            return column, np.array([value is None for value in column.tolist()], dtype=bool)
        missing = np.isnan(column)
        if ends := self._printed.missing_ranges.get(name):
            missing |= (ends[0] <= column) & (column <= ends[1])
        if coding := self._printed.codings.get(name):
            is_floor = coding is Coding.FLOOR32
            return np.floor(floats.round32(column)) if is_floor else np.trunc(column), missing
        if band := self._printed.zero_band:
            column = np.where((band[0] <= column) & (column <= band[1]), 0.0, column)
        return column, missing

    def answers(self) -> Answers:
        scoring = self._printed.scoring
        return self._from_scores(scoring) if scoring else self._as_stated()

    def _as_stated(self) -> Answers:
        [rules] = self._printed.trees
        width = len(rules[0].numbers)
        outputs = np.zeros((self._count, width))
        labels = np.empty((self._count, len(rules[0].labels)), dtype=object)
        for rule, rows in self._matches(rules, is_ordered=self._printed.is_ordered):
            outputs[rows] = list(rule.numbers.values())
            labels[rows] = np.array(rule.labels, dtype=object)
        return Answers(outputs if width else None, tuple(labels.T) or None)

    def scores(self, scoring: Scoring) -> Floats:
        width = len(scoring.start)
        trees = progress.track(self._printed.trees, "Reading rules")
        if scoring.aggregation is Aggregation.FIRST_MATCH:
            return self._numbers(
                [rule for rules in trees for rule in rules], width, is_ordered=True
            )
        if scoring.aggregation is Aggregation.WEIGHTED_MEDIAN:
            given = np.hstack([self._numbers(rules, 1) for rules in trees])
            return _weighted_median(given, np.array(scoring.weights))
        scores = np.tile(scoring.start, (self._count, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            for rules in trees:
                scores += self._numbers(rules, width)
        return scores / scoring.divisor

    def _from_scores(self, scoring: Scoring) -> Answers:
        scores = self.scores(scoring)
        ends = pairwise(accumulate((t.score_count for t in scoring.targets), initial=0))
        parts = [(t, scores[:, a:b]) for t, (a, b) in zip(scoring.targets, ends, strict=True)]
        outputs = np.hstack([target.outputs(own) for target, own in parts])
        labels = tuple(
            np.array(target.classes, dtype=object)[target.class_indices(own)]
            for target, own in parts
            if target.classes
        )
        return Answers(np.sort(outputs, axis=1) if scoring.sorts else outputs, labels or None)

    def _numbers(self, rules: list[PrintedRule], width: int, *, is_ordered: bool = False) -> Floats:
        numbers = np.zeros((self._count, width))
        for rule, rows in self._matches(rules, is_ordered=is_ordered):
            for position, number in rule.numbers.items():
                numbers[rows, position] = self._linear(rule, rows, number) if rule.terms else number
        return numbers

    def _linear(self, rule: PrintedRule, rows: Ints, fallback: float) -> Floats:
        total, lacks_one = np.full(len(rows), rule.intercept), np.zeros(len(rows), dtype=bool)
        for name, factor in rule.terms:
            lacks_one |= np.isnan(self._raw[name][rows])
            with np.errstate(over="ignore", invalid="ignore"):
                total += factor * self._raw[name][rows]
        return np.where(lacks_one, fallback, total)

    def _matches(
        self, rules: list[PrintedRule], *, is_ordered: bool
    ) -> Iterator[tuple[PrintedRule, Ints]]:
        """Each rule with the rows that it decides."""
        met = np.zeros(self._count, dtype=np.int64)
        # Neighbouring rules mostly start alike, so the rows that passed each test are kept.
        applied: list[Test] = []
        passed: list[Ints] = [np.arange(self._count)]
        for rule in rules:
            pairs = enumerate(zip(applied, rule.tests, strict=False))
            alike = next((k for k, (a, b) in pairs if a != b), min(len(applied), len(rule.tests)))
            del passed[alike + 1 :]
            for test in rule.tests[alike:]:
                passed.append(passed[-1][self._passes(test, passed[-1])])
            applied, rows = rule.tests, passed[-1]
            rows = rows[met[rows] == 0] if is_ordered else rows
            met[rows] += 1
            yield rule, rows
        self.undecided |= met != 1

    def _passes(self, test: Test, rows: Ints) -> Bools:
        column, missing = self._read[test.column]
        x, passes = column[rows], np.full(len(rows), test.present)
        if test.low:
            passes &= x >= test.low.value if test.low.inclusive else x > test.low.value
        if test.high:
            passes &= x <= test.high.value if test.high.inclusive else x < test.high.value
        if test.values is not None:
            passes &= _is_among(x, test.values) != test.negated
        if test.known is not None:
            passes = np.where(_is_among(x, test.known), passes, test.unknown)
        return np.where(missing[rows], test.missing, passes)


def _is_among(column: Array, values: frozenset[Value]) -> Bools:
    return np.fromiter(map(values.__contains__, column.tolist()), dtype=bool, count=len(column))


def _weighted_median(given: Floats, weights: Floats) -> Floats:
    order = given.argsort(axis=1, kind="stable")
    running = weights[order].cumsum(axis=1)
    position = (running < running[:, -1:] / 2).sum(axis=1)
    median: Floats = np.sort(given, axis=1)[np.arange(len(given)), position]
    return median[:, None]
