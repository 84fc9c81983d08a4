"""Probes aimed at one export: at its own constants, and at faults that its answers could hide."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Forest
from treeport.roundtrip.literals import Literals
from treeport.roundtrip.probes.constants import Constants, foreign_constants
from treeport.roundtrip.probes.distances import Distances
from treeport.roundtrip.probes.goals import Goals, leaf_goals, split_goals, with_value
from treeport.roundtrip.probes.joined import JoinedTrees
from treeport.roundtrip.probes.maker import ProbeMaker, TreeProbes
from treeport.roundtrip.probes.steering import Effort, Steering
from treeport.roundtrip.probes.within_leaves import Leaves, corner_rows, untried_rows

_FOR_LABELS = Effort(waves=4, rounds=10, tries=6, nanoseconds=6e9)
_FOR_OUTPUTS = Effort(waves=1, rounds=4, tries=48, nanoseconds=1e9)
_FOR_NEAR_TIES = Effort(waves=1, rounds=5, tries=16, nanoseconds=2e8)
_LEAVES_FOR_NEAR_TIES = 16

_MAX_NODES = 3_000_000
_MAX_DEPTH = 300
_MAX_UNTRIED_ROWS = 40_000
_MAX_UNTRIED_CELLS = 30_000_000
_MAX_TRIED_VISITS = 4_000_000
_MAX_PINNED_GOALS = 50_000


@dataclass(frozen=True)
class ExportUnderTest:
    """What the probes need to know of the export under test."""

    literals: Literals
    gives_outputs: bool
    tolerance: float
    """Relative to the largest output."""


def targeted_probes(
    model: Forest,
    maker: ProbeMaker,
    made: list[TreeProbes],
    subject: ExportUnderTest,
    max_rows: int,
) -> Floats:
    """`made` has the probes of each tree.

    If not all fit, those likeliest to expose a fault are kept.
    """
    generator = np.random.default_rng(0)
    constants = foreign_constants(model, maker.domains, subject.literals)
    parts = [constants.rows(maker.fillers, generator)]
    # Above these sizes, the search would take longer than all the rest of `verify`.
    if model.node_count <= _MAX_NODES and max(tree.depth for tree in model.trees) <= _MAX_DEPTH:
        search = _Search(model, maker, made, constants, generator)
        parts += [search.steered(subject), corner_rows(search.leaves, maker.domains)]
        parts.append(search.untried(parts, min(max_rows, _MAX_UNTRIED_ROWS)))
    kept = []
    for part in parts:
        kept.append(part[generator.permutation(len(part))[:max_rows]])
        max_rows -= len(kept[-1])
    return np.vstack(kept)


class _Search:
    def __init__(
        self,
        model: Forest,
        maker: ProbeMaker,
        made: list[TreeProbes],
        constants: Constants,
        generator: np.random.Generator,
    ) -> None:
        self._model, self._maker, self._made = model, maker, made
        self._constants, self._generator = constants, generator
        self._trees = trees = JoinedTrees(model)
        arrivals = [arrival for probes in made for arrival in probes.leaves.values()]
        self.leaves = Leaves(
            np.concatenate(
                [trees.nodes(k, np.array([*p.leaves], int)) for k, p in enumerate(made)]
            ),
            np.reshape([row for _, row in arrivals], (len(arrivals), len(maker.domains))),
            [region for region, _ in arrivals],
        )

    def steered(self, subject: ExportUnderTest) -> Floats:
        model, trees, maker, generator = self._model, self._trees, self._maker, self._generator
        steering = Steering(trees, maker.domains, generator)
        rows = np.vstack([probes.rows[probes.splits >= 0] for probes in self._made])
        splits = [trees.nodes(k, p.splits[p.splits >= 0]) for k, p in enumerate(self._made)]
        at_splits = split_goals(trees, rows, maker.encode(rows), np.concatenate(splits), generator)
        at_leaves = leaf_goals(trees, self.leaves.rows, self.leaves.nodes, generator)
        goals = Goals.concatenate([at_splits, at_leaves, *self._at_constants(at_leaves)])
        by_labels = Distances(trees, maker.encode, None)
        if model.is_classifier and not subject.gives_outputs:
            return steering.rows(goals, by_labels, _FOR_LABELS)

        outputs = model.linked(model.raw_scores(maker.decode(maker.fillers[:64])))
        tolerance = subject.tolerance * np.abs(outputs[np.isfinite(outputs)]).max(initial=0)
        found = [steering.rows(goals, Distances(trees, maker.encode, tolerance), _FOR_OUTPUTS)]
        if model.is_classifier and len(model.trees) == 1:
            # A single tree's labels are exported separately from its probabilities.
            found.append(steering.rows(at_splits, by_labels, _FOR_OUTPUTS))
        elif model.is_classifier:
            # Correct scores can still get the wrong label, which shows only near a tie.
            some = generator.permutation(len(self.leaves.nodes))[:_LEAVES_FOR_NEAR_TIES]
            nudged = leaf_goals(
                trees, self.leaves.rows[some], self.leaves.nodes[some], generator, 0.01
            )
            found.append(steering.rows(nudged, by_labels, _FOR_NEAR_TIES))
        return np.vstack(found)

    def _at_constants(self, at_leaves: Goals) -> list[Goals]:
        pairs = [
            (c, value) for c, values in enumerate(self._constants.compared) for value in values
        ]
        max_goals = min(_MAX_PINNED_GOALS, _MAX_UNTRIED_CELLS // len(self._maker.domains))
        some = self._generator.permutation(len(at_leaves))[: max_goals // max(len(pairs), 1)]
        return [with_value(at_leaves.take(some), column, value) for column, value in pairs]

    def untried(self, more: list[Floats], max_rows: int) -> Floats:
        domains, suspects, trees = self._maker.domains, self._constants.suspects, self._trees
        values = sum(
            len(d.special_values()) + len(s) for d, s in zip(domains, suspects, strict=True)
        )
        some = self._generator.permutation(len(self.leaves.nodes))
        some = some[: _MAX_UNTRIED_CELLS // (values + 1) + 1]
        leaves = Leaves(
            self.leaves.nodes[some], self.leaves.rows[some], [self.leaves.regions[k] for k in some]
        )
        rows = np.vstack([*(probes.rows for probes in self._made), *more])
        visits = min(_MAX_TRIED_VISITS, 20 * _MAX_TRIED_VISITS // len(domains))
        rows = rows[self._generator.permutation(len(rows))[: visits // len(self._made) + 1]]
        position = np.full(trees.tree.node_count, -1)
        position[leaves.nodes] = range(len(some))
        reached = position[trees.leaves(self._maker.encode(rows))]
        return untried_rows(leaves, domains, suspects, (rows, reached), max_rows)
