"""Decide how many probes a model can afford, and measure what they cover."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Bools, Floats
from treeport.ir import Forest, Program, Rows, Scorer, as_program
from treeport.ir.predictor import Router, blocks
from treeport.ir.program import Evaluator
from treeport.progress import track
from treeport.roundtrip.probes.maker import ProbeMaker
from treeport.roundtrip.probes.programs import ProgramProbes
from treeport.roundtrip.probes.targeted import ExportUnderTest, targeted_probes

# Every row goes down every tree, so the work is their product. Above any of these, we sample.
_MAX_ROWS = 250_000
_MAX_TREE_VISITS = 40_000_000
_MAX_CELLS = 20_000_000
_MAX_COMPUTED_ROWS = 12_000

# Past this, each split tries only some categories. Each column still tries them all.
_MAX_CATEGORY_ROWS = 50_000

_ROWS_PER_SPLIT = 5
_MIN_CATEGORIES_PER_SPLIT = 8


@dataclass(frozen=True)
class Probes:
    rows: Rows
    is_sample: bool
    """Whether some nodes, or some categories at some splits, got no probe."""
    reachable: tuple[tuple[Bools, ...], ...]
    """For each tree of each forest: a mask of its reachable leaves."""

    def leaves_covered(self, model: Scorer, rows: Rows) -> tuple[int, int]:
        """How many leaves `rows` reach, and how many could be reached."""
        goals = dict(zip(model.forests, self.reachable, strict=True))
        reached = {forest: [np.zeros_like(goal) for goal in own] for forest, own in goals.items()}
        for forest, matrix in encoded_blocks(model, rows):
            router = Router(forest.columns, matrix)
            marks = reached[forest]
            unmet = [k for k, goal in enumerate(goals[forest]) if (goal & ~marks[k]).any()]
            found = router.leaves_of_each([forest.trees[k] for k in unmet])
            for k, leaves in zip(unmet, found, strict=True):
                marks[k][leaves] = True
        pairs = [
            pair for forest in goals for pair in zip(reached[forest], goals[forest], strict=True)
        ]
        return sum(int(a.sum()) for a, _ in pairs), sum(int((a | b).sum()) for a, b in pairs)


def encoded_blocks(model: Scorer, rows: Rows) -> Iterator[tuple[Forest, Floats]]:
    """Each forest with the matrix that it reads, for a block of the rows at a time."""
    program = as_program(model)
    steps = program.steps_for(value for run in program.runs for value in run.reads)
    for block in blocks(len(rows), len(steps)):
        evaluator = Evaluator(program, rows.take(block))
        evaluator.run(steps)
        for forest, run in zip(model.forests, program.runs, strict=True):
            yield forest, run.encode(evaluator.of(run.reads), evaluator.row_count)


def probe_rows(
    model: Scorer,
    input_type: str = "float64",
    max_rows: int | None = None,
    subject: ExportUnderTest | None = None,
    data: Rows | None = None,
) -> Probes:
    """Rows for each leaf and split. With a `subject`, also rows that are found by search."""
    if isinstance(model, Forest):
        return _forest_probes(model, input_type, max_rows, subject)
    assert isinstance(model, Program)
    # Every row goes through every member, so they share one budget.
    trees = sum(len(forest.all_trees) for forest in model.forests)
    budget = min(
        max_rows or _MAX_ROWS,
        _MAX_TREE_VISITS // (trees + 1),
        _MAX_CELLS // (len(model.features) + len(model.steps)),
    )
    maker = ProgramProbes(model, input_type)
    rest = maker.of_arithmetic(subject, budget // 3 if model.runs else budget)
    rest = Rows.concatenate([rest, maker.of_computed(data, min(budget // 3, _MAX_COMPUTED_ROWS))])
    own = [
        _forest_probes(forest, input_type, (budget - len(rest)) // len(model.runs) + 1, None)
        for forest in model.forests
    ]
    return Probes(
        Rows.concatenate([*map(maker.of_forest, model.runs, [p.rows for p in own]), rest]),
        any(probes.is_sample for probes in own),
        tuple(probes.reachable[0] for probes in own),
    )


def _forest_probes(
    model: Forest, input_type: str, max_rows: int | None, subject: ExportUnderTest | None
) -> Probes:
    budget = min(
        max_rows or _MAX_ROWS,
        _MAX_TREE_VISITS // len(model.all_trees),
        _MAX_CELLS // len(model.features),
    )
    share, categories_per_split, is_sample = _plan(model, budget)
    maker = ProbeMaker(model, input_type, categories_per_split)
    generator = np.random.default_rng(0)
    made = [
        maker.tree_probes(tree, generator.random(tree.node_count) < share)
        for tree in track(model.all_trees, "Making probe rows")
    ]
    probes = np.vstack([*(part.rows for part in made), maker.column_probes()])
    # The plan does not count each column's unusual values. Only a slow engine lacks room for them.
    if len(probes) > (maximum := max_rows or 2 * budget):
        probes = probes[np.sort(generator.choice(len(probes), maximum, replace=False))]
        is_sample = True
    made = made[len(model.derived) :]
    if subject is not None:
        room = max(budget - len(probes), budget // 4)
        probes = np.vstack([probes, targeted_probes(model, maker, made, subject, room)])
    pairs = zip(model.trees, made, strict=True)
    reachable = tuple(tree.is_leaf & ~part.is_dead for tree, part in pairs)
    return Probes(maker.decode(probes), is_sample, (reachable,))


def _plan(model: Forest, budget: int) -> tuple[float, int, bool]:
    """The share of nodes to probe, the categories to try at each, and whether any is left out."""
    columns = np.concatenate([tree.feature for tree in model.all_trees])
    category_counts = np.array([column.category_count for column in model.columns])
    at_splits = category_counts[columns[columns >= 0]]
    fixed = np.count_nonzero(columns < 0) + np.where(at_splits, 2, _ROWS_PER_SPLIT).sum()
    per_split = maximum = int(at_splits.max(initial=0))

    def rows_needed() -> int:
        return int(fixed + np.minimum(at_splits, per_split).sum())

    while (
        rows_needed() > min(budget, fixed + _MAX_CATEGORY_ROWS)
        and per_split > _MIN_CATEGORIES_PER_SPLIT
    ):
        per_split = max(per_split // 2, _MIN_CATEGORIES_PER_SPLIT)
    share = min(1.0, budget / rows_needed())
    return share, per_split, share < 1 or per_split < maximum
