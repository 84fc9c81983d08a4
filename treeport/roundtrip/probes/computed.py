"""Probes for columns that a program computes before its trees.

A probe cannot invert a ratio. To land beside a threshold, it takes a row that reaches the split,
and bisects one raw input between two values that fall on either side.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.importers.bisection import NumberLine, last_true, tries_for
from treeport.ir import Call, Const, Expr, Feature, Input, Program, Ref, Rows, Run, Tree, floats
from treeport.ir.calendar import DAY
from treeport.ir.expressions import post_order
from treeport.ir.input_types import nearest_whole
from treeport.ir.predictor import Router
from treeport.ir.program import Evaluator

FIRST_DATE, LAST_DATE = -631_152_000.0, 4_102_444_800.0
"""1950 and 2100. Every engine has a type for these, and pandas for the time between them."""
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne", "min", "max")
_ROUNDS = 2
_MAX_TREES = 60
_FACTORS = np.array([1e-3, 0.03, 0.3, 0.7, 0.95, 1.05, 1.5, 3, 30, 1e3])
_SHIFTS = np.array([-3e3, -100, -9, -1, -0.05, 0.05, 1, 9, 100, 3e3])
_ODD_NUMBERS = (0.0, 0.0, 0.0, np.nan, np.nan, -1.0, np.inf, -np.inf)


class _Goals(NamedTuple):
    """Each goal is a starting row, a computed value, and a threshold for that value to cross."""

    rows: Floats
    values: Ints
    thresholds: Floats

    def take(self, which: Array) -> "_Goals":
        return _Goals(self.rows[which], self.values[which], self.thresholds[which])


def snapped(feature: Feature, values: Floats) -> Floats:
    """The nearest values that a column of the feature's kind can hold."""
    if feature.is_date:
        layout = feature.text_format or "%S"
        unit = 1 if "%S" in layout else 60 if "%M" in layout else DAY
        return np.asarray(np.floor(np.clip(values, FIRST_DATE, LAST_DATE) / unit) * unit)
    return nearest_whole(feature, values) if np.dtype(feature.input_dtype).kind in "biu" else values


class ComputedProbes:
    """Rows are matrices of floats, which `decode` turns into `Rows`."""

    def __init__(self, program: Program, decode: Callable[[Floats], Rows], input_type: str) -> None:
        self._program, self._decode = program, decode
        self._line = NumberLine.of(input_type)
        self._generator = np.random.default_rng(0)
        self._before = _steps_before_trees(program)
        self._runs = [r for r in program.runs if any(read in self._before for read in r.reads)]
        self._values: list[Expr] = []
        self._sources: list[list[int]] = []
        """For each value, the numeric inputs that it depends on."""
        self._positions: dict[Expr, int] = {}
        self._numbers_of: dict[Expr, set[int]] = {
            Input(k): {k} for k, feature in enumerate(program.features) if not feature.is_named
        }
        """The same for each input and each step's name."""
        for step in program.steps_for(read for run in program.runs for read in run.reads):
            self._numbers_of |= dict.fromkeys(map(Ref, step.names), self._numbers_read(step.reads))

    @property
    def are_needed(self) -> bool:
        return bool(self._before)

    def rows(self, pool: Floats, max_rows: int) -> Floats:
        """`pool` has rows to start from."""
        parts = [self._with_unusual_pairs(pool, max_rows // 6)]
        share = max_rows // (3 * _ROUNDS) + 1
        for number in range(_ROUNDS):
            goals = [*self._in_arithmetic(pool), *self._at_splits(pool)]
            if not goals:
                break
            joined = _Goals(*map(np.concatenate, zip(*goals, strict=True)))
            kept = self._generator.permutation(len(joined.rows))[: share + number]
            parts.append(self._beside(joined.take(kept)))
            pool = np.vstack([pool, parts[-1]])
        return np.vstack(parts)

    def _with_unusual_pairs(self, pool: Floats, count: int) -> Floats:
        """Rows with zeros, NaN or infinities in several inputs of one step at once, as in 0 / 0."""
        groups = list(dict.fromkeys(tuple(self._sources[self._index(ref)]) for ref in self._before))
        groups = [group for group in groups if len(group) > 1]
        rows = pool[self._generator.integers(len(pool), size=min(count, 24 * len(groups)))]
        for row, group in zip(rows, groups * 24, strict=False):
            columns = self._generator.choice(group, max(2, len(group) - 1), replace=False)
            row[columns] = self._generator.choice(_ODD_NUMBERS, len(columns))
        return rows if self._line.is_float else np.nan_to_num(rows, posinf=1, neginf=-1)

    def _index(self, value: Expr) -> int:
        if value not in self._positions:
            self._positions[value] = len(self._values)
            self._values.append(value)
            self._sources.append(sorted(self._numbers_read([value])))
        return self._positions[value]

    def _numbers_read(self, values: Iterable[Expr]) -> set[int]:
        return set().union(*(self._numbers_of.get(node, ()) for node in post_order(values)))

    def _in_arithmetic(self, pool: Floats) -> Iterator[_Goals]:
        """Goals at each constant that a computed value is compared with, and at zero divisors."""
        for node in post_order(self._before.values()):
            if not isinstance(node, Call):
                continue
            constants = [c.value for c in node.operands if isinstance(c, Const)]
            varying = [own for own in node.operands if not isinstance(own, Const)]
            if node.op == "div":
                constants, varying = [0.0], [own for own in varying if own is node.operands[1]]
            elif node.op == "bucket":
                constants = list(node.tables[0])
            elif node.op in _COMPARISONS and len(varying) == 2:
                constants, varying = [0.0], [varying[0] - varying[1]]
            elif node.op not in _COMPARISONS:
                continue
            if len(varying) == 1 and not isinstance(varying[0], Input):
                thresholds = np.append(constants, floats.previous64(constants))
                rows = pool[self._generator.integers(len(pool), size=len(thresholds))]
                yield _Goals(rows, np.full(len(rows), self._index(varying[0])), thresholds)

    def _at_splits(self, pool: Floats) -> Iterator[_Goals]:
        """One goal per numeric split, starting from the closest of the rows that reach it."""
        state = Evaluator(self._program, self._decode(pool))
        state.run(self._program.steps_for(read for run in self._runs for read in run.reads))
        for run in self._runs:
            matrix = run.encode(state.of(run.reads), len(pool))
            router = Router(run.forest.columns, matrix)
            indices = np.array([self._index(read) for read in run.reads])
            trees = run.forest.trees
            for position in self._generator.permutation(len(trees))[:_MAX_TREES]:
                tree = trees[position]
                rows, nodes = _nearest_rows(run, tree, router.leaves(tree), matrix)
                yield _Goals(pool[rows], indices[tree.feature[nodes]], tree.threshold[nodes])

    def _beside(self, goals: _Goals) -> Floats:
        """For each reachable goal, two rows on either side of it, one float apart in one input."""
        sources = [self._sources[k] or [-1] for k in goals.values.tolist()]
        columns = np.array([own[self._generator.integers(len(own))] for own in sources], dtype=int)
        goals, columns = goals.take(columns >= 0), columns[columns >= 0]
        own = np.arange(len(columns))
        if not len(own):
            return goals.rows
        start = np.nan_to_num(goals.rows[own, columns], posinf=1, neginf=-1)[:, None]
        is_date = np.array([feature.is_date for feature in self._program.features])[columns, None]
        scaled = np.where(is_date, start + _SHIFTS * 3600, start * _FACTORS)
        grid = np.sort(
            np.hstack([start, scaled, start + _SHIFTS * np.where(is_date, DAY, 1)]), axis=1
        )
        positions = self._line.at_or_below(grid)

        def with_input(at: Ints) -> Floats:
            """The goals' rows, repeated to the length of `at`, with the input at each position."""
            goal = np.resize(own, len(at))
            rows = goals.rows[goal]
            rows[np.arange(len(at)), columns[goal]] = self._line.values(at)
            return rows

        wanted, which = np.unique(goals.values, return_inverse=True)
        values = [self._values[k] for k in wanted.tolist()]
        steps = self._program.steps_for(values)

        def is_below(at: Ints) -> Bools:
            state = Evaluator(self._program, self._decode(with_input(at)))
            state.run(steps)
            by_try = np.reshape(state.of(values), (len(values), -1, len(own))).swapaxes(0, 1)
            return np.asarray(by_try[:, which, own] <= goals.thresholds)

        tries = tries_for(len(own))
        groups = np.split(positions.T, range(tries, positions.shape[1], tries))
        sides = np.vstack([is_below(group.ravel()) for group in groups]).T
        turns = sides[:, 1:] != sides[:, :-1]
        distances = np.abs(np.arange(turns.shape[1]) + 0.5 - (grid < start).sum(axis=1)[:, None])
        cell = np.where(turns, distances, np.inf).argmin(axis=1)
        low, side, is_met = positions[own, cell], sides[own, cell], turns.any(axis=1)
        high = np.where(is_met, positions[own, cell + 1], low)
        last = last_true(lambda at: is_below(at) == side, low, high, tries)
        return np.vstack([with_input(last)[is_met], with_input(last + 1)[is_met]])


def _steps_before_trees(program: Program) -> dict[Expr, Expr]:
    """By name: the expressions that a forest reads and that depend only on the inputs."""
    found: dict[Expr, Expr] = {}
    for step in program.steps_for(read for run in program.runs for read in run.reads):
        refs = [node for node in post_order(step.reads) if isinstance(node, Ref)]
        if len(step.reads) == 1 and not isinstance(step, Run) and all(ref in found for ref in refs):
            found[Ref(step.names[0])] = step.reads[0]
    return found


def _nearest_rows(run: Run, tree: Tree, leaves: Ints, matrix: Floats) -> tuple[Ints, Ints]:
    """For each numeric split that is reached: the row closest to its threshold, and its node."""
    rows, nodes, passed = np.arange(len(leaves)), leaves, []
    while (is_below_root := nodes > 0).any():
        rows, nodes = rows[is_below_root], tree.parent[nodes[is_below_root]]
        passed.append((rows, nodes))
    if not passed:
        return rows[:0], nodes[:0]
    rows, nodes = map(np.concatenate, zip(*passed, strict=True))
    is_numeric = ~tree.is_categorical[nodes] & (tree.feature[nodes] < len(run.reads))
    rows, nodes = rows[is_numeric], nodes[is_numeric]
    with np.errstate(invalid="ignore"):
        order = np.argsort(np.abs(matrix[rows, tree.feature[nodes]] - tree.threshold[nodes]))
    chosen = order[np.unique(nodes[order], return_index=True)[1]]
    return rows[chosen], nodes[chosen]
