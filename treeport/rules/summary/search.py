"""Search for the short ordered list of rules with the lowest loss.

Each rule is tuned against all the others: one condition at a time is replaced by the best there
is, then the rule takes its best answer and its best place in the list. Rules are added in that
way until the list is full. After that, weak rules are dropped and new ones grown, again and
again, and the best list seen is kept.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.progress import track
from treeport.rules.summary.goals import Goal
from treeport.rules.summary.grid import Grid, Test

MAX_CONDITIONS = 4

# A condition must correct this share of the rows to be worth adding.
_PRICE_SHARE = 1e-4
_DRAFTS = 4
_DRAFT_ROWS = 1200
# The search ends when this share of its rounds in a row bring no gain.
_PATIENCE = 3 / 8
_MAX_RETUNED = 12


@dataclass(frozen=True, eq=False)
class Candidate:
    tests: tuple[Test, ...]
    answer: Array
    covered: Bools

    @property
    def size(self) -> float:
        return sum(test.size for test in self.tests)


@dataclass(frozen=True, eq=False)
class RuleList:
    """The last rule is the default, and has no test."""

    rules: tuple[Candidate, ...]
    owner: Ints
    """For each row, the position of the rule that decides it."""
    losses: Floats

    @cached_property
    def loss(self) -> float:
        return float(self.losses.sum())


def price_of_condition(row_count: int) -> float:
    return max(_PRICE_SHARE * row_count, 0.5)


def _place_by_answer(ordered: RuleList, answer: Array) -> int:
    return sum(bool(rule.answer[0] > answer[0]) for rule in ordered.rules[:-1])


class Search:
    """Minimises the goal's loss, plus `price` for each condition."""

    def __init__(self, grid: Grid, goal: Goal, price: float, rng: np.random.Generator) -> None:
        self._grid, self._goal, self._price, self._rng = grid, goal, price, rng
        self._rows = np.arange(len(goal.wanted))

    def run(self, max_rules: int) -> RuleList:
        default = self._rule((), self._goal.best_answer(self._rows))
        losses = self._goal.losses(self._rows, default.answer)
        best = RuleList((default,), np.zeros_like(self._rows), losses)
        if not self._grid.axes:
            return best
        current = best = self._filled(best, max_rules)
        last_gain, rounds = 0, self._goal.rounds
        for turn in track(range(rounds), "Refining the summary"):
            if len(best.rules) == 1 or not best.loss or turn - last_gain > _PATIENCE * rounds:
                break
            trial = self._filled(self._thinned(current), max_rules)
            # Sometimes accepting a slightly worse list escapes local minima.
            slack = 0.03 * (1 - turn / rounds) * self._rng.random()
            if self._cost(trial) < self._cost(current) * (1 + slack):
                current = trial
            if self._cost(trial) < self._cost(best):
                best, last_gain = trial, turn
        return self._pruned(self._retuned(best, np.arange(len(best.rules) - 1)))

    def _cost(self, ordered: RuleList) -> float:
        return ordered.loss + self._price * sum(rule.size for rule in ordered.rules)

    def _rule(self, tests: tuple[Test, ...], answer: Array) -> Candidate:
        everywhere = np.ones(len(self._rows), bool)
        return Candidate(
            tests, answer, reduce(np.logical_and, (t.passes for t in tests), everywhere)
        )

    # Operations on whole lists.

    def _filled(self, ordered: RuleList, max_rules: int) -> RuleList:
        while len(ordered.rules) < max_rules and ordered.loss > 0:
            trials = [self._with_tuned(ordered, *self._draft(ordered)) for _ in range(_DRAFTS)]
            longer = min(trials, key=self._cost)
            if self._cost(longer) >= self._cost(ordered):
                break
            ordered = self._with_best_default(longer) if self._goal.is_falling else longer
        return self._retuned(ordered, self._rng.permutation(len(ordered.rules) - 1)[:_MAX_RETUNED])

    def _thinned(self, ordered: RuleList) -> RuleList:
        """Drop up to three rules at random, favouring those whose removal costs least."""
        for _ in range(self._rng.integers(1, 4)):
            if (count := len(ordered.rules) - 1) > 0:
                harms = [self._without(ordered, k).loss - ordered.loss for k in range(count)]
                odds = 1 / (np.maximum(harms, 0) + self._price) ** 0.5
                ordered = self._without(ordered, self._rng.choice(count, p=odds / odds.sum()))
        return ordered

    def _retuned(self, ordered: RuleList, positions: Ints) -> RuleList:
        for rule in [ordered.rules[k] for k in positions]:
            position = ordered.rules.index(rule)
            rest = self._without(ordered, position)
            ordered = min(rest, self._with_tuned(rest, rule, position), ordered, key=self._cost)
        return self._with_best_default(ordered)

    def _pruned(self, ordered: RuleList) -> RuleList:
        for position in reversed(range(len(ordered.rules) - 1)):
            ordered = min(self._without(ordered, position), ordered, key=self._cost)
        return ordered

    def _with_best_default(self, ordered: RuleList) -> RuleList:
        *rules, default = ordered.rules
        if not len(rows := np.flatnonzero(ordered.owner == len(rules))):
            return ordered
        default = replace(default, answer=self._goal.best_answer(rows))
        losses = ordered.losses.copy()
        losses[rows] = self._goal.losses(rows, default.answer)
        return RuleList((*rules, default), ordered.owner, losses)

    def _without(self, ordered: RuleList, position: int) -> RuleList:
        rules = ordered.rules[:position] + ordered.rules[position + 1 :]
        rows = np.flatnonzero(ordered.owner == position)
        owner, losses = ordered.owner - (ordered.owner > position), ordered.losses.copy()
        owner[rows] += np.array([rule.covered.take(rows) for rule in rules[position:]]).argmax(0)
        answers = np.array([rule.answer for rule in rules])
        losses[rows] = self._goal.losses(rows, answers.take(owner[rows], axis=0))
        return RuleList(rules, owner, losses)

    def _with(self, ordered: RuleList, rule: Candidate, position: int) -> RuleList:
        is_later = ordered.owner >= position
        rows = np.flatnonzero(rule.covered & is_later)
        owner, losses = ordered.owner + is_later, ordered.losses.copy()
        owner[rows], losses[rows] = position, self._goal.losses(rows, rule.answer)
        return RuleList((*ordered.rules[:position], rule, *ordered.rules[position:]), owner, losses)

    # Tuning one rule against the rest.

    def _gains(self, ordered: RuleList, answer: Array, position: int) -> tuple[Ints, Floats]:
        """The rows to which a rule at `position` would make a difference, and how much."""
        rows = np.flatnonzero(ordered.owner >= position)
        gains = ordered.losses.take(rows) - self._goal.losses(rows, answer)
        matters = np.flatnonzero(gains != 0)
        return rows.take(matters), gains.take(matters)

    def _draft(self, ordered: RuleList) -> tuple[Candidate, int]:
        """A first draft of a rule, for rows similar to one that now has a high loss."""
        running = np.cumsum(ordered.losses)
        seed = np.searchsorted(running, self._rng.random() * running[-1])
        answer, position = self._goal.wanted[seed], int(ordered.owner[seed])
        if self._goal.is_falling:
            position = _place_by_answer(ordered, answer)
        rows, gains = self._gains(ordered, answer, position)
        tests: list[Test] = []
        unused = np.flatnonzero(self._rng.random(len(self._grid.axes)) < 0.25).tolist()
        for _ in range(MAX_CONDITIONS):
            won, lost = np.flatnonzero(gains > 0), np.flatnonzero(gains < 0)
            if not len(won) or not len(lost):
                break
            # At first losses swamp gains, and the best condition would be one that no row meets. So
            # the two are sampled, and given about equal total weight.
            drawn = [self._rng.choice(side, min(len(side), _DRAFT_ROWS)) for side in (won, lost)]
            worth = gains[won].sum()
            totals = worth, min(-gains[lost].sum(), worth * self._rng.uniform(1, 3))
            pairs = zip(drawn, totals, strict=True)
            weighed = np.concatenate([gains[k] * (t / abs(gains[k].sum())) for k, t in pairs])
            skipped = unused + [test.axis for test in tests]
            test = self._grid.best_test(rows[np.concatenate(drawn)], weighed, self._price, skipped)
            if test is None:
                break
            tests.append(test)
            inside = np.flatnonzero(test.passes.take(rows))
            rows, gains = rows.take(inside), gains.take(inside)
        return self._rule(tuple(tests), answer), position

    def _with_tuned(self, ordered: RuleList, rule: Candidate, position: int) -> RuleList:
        for _ in range(2):
            rule, position = self._placed(ordered, rule, position)
            rows, gains = self._gains(ordered, rule.answer, position)
            tests = self._tuned_tests(rule.tests, rows, gains)
            before, rule = rule, self._rule(tests, rule.answer)
            if np.array_equal(before.covered, rule.covered):
                break
        return self._with(ordered, *self._placed(ordered, rule, position))

    def _placed(self, ordered: RuleList, rule: Candidate, position: int) -> tuple[Candidate, int]:
        """The rule with its best answer, and then its best position."""
        rows = np.flatnonzero(rule.covered)
        owner = ordered.owner.take(rows)
        if len(decided := rows[owner >= position]):
            rule = replace(rule, answer=self._goal.best_answer(decided))
        if self._goal.is_falling:
            rule = replace(rule, answer=np.maximum(rule.answer, ordered.rules[-1].answer))
            return rule, _place_by_answer(ordered, rule.answer)
        gains = ordered.losses.take(rows) - self._goal.losses(rows, rule.answer)
        from_the_end = np.bincount(owner, gains, len(ordered.rules))[::-1].cumsum()
        is_best = from_the_end[::-1] == from_the_end.max()
        return rule, int(self._rng.choice(np.flatnonzero(is_best)))

    def _tuned_tests(self, tests: tuple[Test, ...], rows: Ints, gains: Floats) -> tuple[Test, ...]:
        """Replace each test in turn by the best one given the others, and fill a free place."""
        queue = [(test, test.passes.take(rows)) for test in tests]
        for turn in range(min(len(tests) + 1, MAX_CONDITIONS)):
            if turn < len(tests):
                queue.pop(0)
            inside = np.flatnonzero(
                reduce(np.logical_and, (passes for _, passes in queue), np.ones(len(rows), bool))
            )
            skipped = [test.axis for test, _ in queue]
            test = self._grid.best_test(rows.take(inside), gains.take(inside), self._price, skipped)
            if test is not None:
                queue.append((test, test.passes.take(rows)))
        return tuple(test for test, _ in queue)
