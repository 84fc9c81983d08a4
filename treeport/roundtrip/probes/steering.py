"""Search for rows on which a fault in one tree would change the export's answer.

Most faults show on any row that reaches them. But a label changes only near a tie, a sigmoid is
flat far from one, and a median or a rule list hides most of its trees. The search is hill climbing,
for all goals at once: change a column or two, and keep the row unless it got worse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.roundtrip.probes.distances import SAME_LEAF_VALUE, Distances
from treeport.roundtrip.probes.domains import Domain
from treeport.roundtrip.probes.goals import Goals
from treeport.roundtrip.probes.joined import JoinedTrees

_BLOCK_CELLS = 200_000
_MAX_POOL_VISITS = 2_000_000
_SHARE_MISSING = 0.06
_SHARE_WITH_SECOND_CHANGE = 0.3
# With fewer rows than this, numpy's overhead per call dominates.
_CHEAP_ROWS = 400


@dataclass(frozen=True)
class Effort:
    waves: int
    """Each wave restarts the unmet goals from rows that other goals found, and then climbs."""
    rounds: int
    tries: int
    """The maximum number of changes to try per goal in a round."""
    nanoseconds: float
    """A time budget. It is estimated rather than measured, so that the rows are deterministic."""


class Steering:
    def __init__(
        self, trees: JoinedTrees, domains: Sequence[Domain], generator: np.random.Generator
    ) -> None:
        self._trees, self._generator = trees, generator
        tested = np.concatenate([tree.feature for tree in trees.model.all_trees])
        uses = np.bincount(tested[tested >= 0], minlength=len(domains))[: len(domains)]
        self._cumulative_weights = np.cumsum(np.sqrt(uses))
        choices = [domain.choices() for domain in domains]
        self._counts = np.array([len(values) for values in choices])
        self._starts = np.cumsum(self._counts) - self._counts
        self._choices = np.concatenate(choices)
        self._has_missing = np.array([bool(domain.missing) for domain in domains])
        self._missing = np.array([(domain.missing or [0])[0] for domain in domains])

    def rows(self, goals: Goals, distances: Distances, effort: Effort) -> Floats:
        """New rows that meet the goals. For an unmet leaf goal, the closest row is kept too."""
        if not len(goals) or not self._cumulative_weights[-1]:
            return goals.rows[:0]
        affordable = self._affordable_rows(distances, effort)
        goals = goals.take(self._generator.permutation(len(goals))[: affordable // 6 + 1])
        best, found = goals.rows.copy(), self._measure(goals, distances)
        is_new = (found > 0) | ((goals.sibling < 0) & (goals.pinned >= 0))
        affordable -= len(goals)
        for wave in range(effort.waves):
            unmet = np.flatnonzero((found > 0) & (found < np.inf))
            if not len(unmet):
                break
            share = affordable // (effort.waves - wave)
            climbing = replace(goals, rows=best).take(unmet)
            if wave and distances.by_labels:
                climbing = self._restarted(climbing, best, found, distances)
                reached = self._measure(climbing, distances)
                share, affordable = share - len(unmet), affordable - len(unmet)
            else:
                reached = found[unmet]
            # If the budget cannot cover every goal, the closest ones go first.
            chosen = np.argsort(reached, kind="stable") if wave else np.arange(len(unmet))
            chosen = chosen[: max(share, 0) * (2 if wave else 1) // effort.rounds]
            affordable -= self._climb(climbing, reached, chosen, distances, effort, share)
            is_better = reached <= found[unmet]
            best[unmet[is_better]] = climbing.rows[is_better]
            found[unmet[is_better]] = reached[is_better]
        is_near = (goals.sibling < 0) & (found < SAME_LEAF_VALUE)
        kept: Floats = best[is_new & ((found == 0) | is_near)]
        return kept

    def _affordable_rows(self, distances: Distances, effort: Effort) -> int:
        model, depth = self._trees.model, self._trees.tree.depth
        cost = 600 + 25 * len(model.columns) + 30 * model.score_count + 40 * min(depth, 2000)
        cost += 250 * len(model.derived)
        return int(effort.nanoseconds / (cost + self._trees.row_cost * distances.needs_other_trees))

    def _measure(self, goals: Goals, distances: Distances) -> Floats:
        size = max(_BLOCK_CELLS // len(self._counts), _CHEAP_ROWS)
        starts = range(0, len(goals), size)
        return np.concatenate([distances(goals.take(slice(k, k + size))) for k in starts])

    def _climb(
        self,
        goals: Goals,
        reached: Floats,
        chosen: Ints,
        distances: Distances,
        effort: Effort,
        budget: int,
    ) -> int:
        """Improve the chosen goals' rows and `reached` in place, and count the rows tried."""
        spent = 0
        for rounds_left in range(effort.rounds, 0, -1):
            chosen = chosen[reached[chosen] > 0]
            if not len(chosen) or spent >= budget:
                break
            tries = int(np.clip((budget - spent) // rounds_left // len(chosen), 1, effort.tries))
            candidates = goals.take(np.repeat(chosen, tries))
            self._change(candidates, np.arange(len(candidates)))
            is_twice = self._generator.random(len(candidates)) < _SHARE_WITH_SECOND_CHANGE
            self._change(candidates, np.flatnonzero(is_twice))
            found = self._measure(candidates, distances)
            nearest = found.reshape(-1, tries).argmin(axis=1) + np.arange(0, len(found), tries)
            is_kept = found[nearest] <= reached[chosen]
            goals.rows[chosen[is_kept]] = candidates.rows[nearest[is_kept]]
            reached[chosen[is_kept]] = found[nearest[is_kept]]
            # A row that misses its node, or changes no leaf's value, skips the other trees.
            is_scored = found < SAME_LEAF_VALUE
            spent += max(int(is_scored.sum() + (~is_scored).sum() // 4), _CHEAP_ROWS)
        return spent

    def _change(self, goals: Goals, which: Ints) -> None:
        """Give each of these rows a new value in one column."""
        draw, place, gap = self._generator.random((3, len(which)))
        columns = self._cumulative_weights.searchsorted(
            draw * self._cumulative_weights[-1], "right"
        )
        values = self._choices[self._starts[columns] + (place * self._counts[columns]).astype(int)]
        is_missing = self._has_missing[columns] & (gap < _SHARE_MISSING)
        is_free = columns != goals.pinned[which]
        values = np.where(is_missing, self._missing[columns], values)
        goals.rows[which[is_free], columns[is_free]] = values[is_free]

    def _restarted(self, goals: Goals, rows: Floats, found: Floats, distances: Distances) -> Goals:
        """Restart each goal from a row that is near a tie and passes through its split or leaf."""
        trees = self._trees
        size = _MAX_POOL_VISITS // len(trees.model.trees) + 1
        nearest = np.lexsort((self._generator.random(len(found)), found))
        pool = rows[nearest[: min(size, max(int((found == 0).sum()), len(found) // 8, 1))]]
        owner = np.full(trees.tree.node_count, -1)
        owner[trees.leaves(distances.encode(pool))] = np.arange(len(pool))[:, None]
        for level in reversed(trees.tree.levels[2:]):
            nodes = self._generator.permutation(level.start + np.flatnonzero(owner[level] >= 0))
            owner[trees.parent[nodes]] = owner[nodes]
        source = owner[np.where(goals.sibling >= 0, trees.parent[goals.node], goals.node)]
        restarted = np.where(source[:, None] >= 0, pool[source], goals.rows)
        pinned = np.flatnonzero(goals.pinned >= 0), goals.pinned[goals.pinned >= 0]
        restarted[pinned] = goals.rows[pinned]
        return replace(goals, rows=restarted)
