"""Decide how many probes a model can afford, and measure what they cover."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Bools
from treeport.ir import Forest, Rows
from treeport.ir.predictor import Router, blocks
from treeport.progress import track
from treeport.roundtrip.probes.maker import ProbeMaker
from treeport.roundtrip.probes.scrutiny import Subject, further_probes

# Every row goes down every tree, so the work is their product. Past any of these, we sample.
_MOST_ROWS = 250_000
_MOST_TREE_VISITS = 40_000_000
_MOST_CELLS = 20_000_000

# Past this, each split tries only some categories. Each column still tries them all.
_MOST_CATEGORY_ROWS = 50_000

_ROWS_PER_SPLIT = 5
_FEWEST_CATEGORIES_PER_SPLIT = 8


@dataclass(frozen=True)
class Probes:
    rows: Rows
    is_sample: bool
    """Some nodes, or some categories at some splits, got no probe."""
    reachable: tuple[Bools, ...]
    """For each tree: its leaves, less those that no row can reach."""

    def leaves_covered(self, model: Forest, rows: Rows) -> tuple[int, int]:
        """How many leaves `rows` reach, and how many could be reached."""
        reached = [np.zeros(tree.node_count, dtype=bool) for tree in model.trees]
        for block in blocks(len(rows)):
            router = Router(model.columns, model.encode(rows.take(block)))
            for tree, marks, goal in zip(model.trees, reached, self.reachable, strict=True):
                if (goal & ~marks).any():
                    marks[router.leaves(tree)] = True
        covered = np.concatenate(reached)
        return int(covered.sum()), int((covered | np.concatenate(self.reachable)).sum())


def probe_rows(
    model: Forest,
    input_type: str = "float64",
    most_rows: int | None = None,
    subject: Subject | None = None,
) -> Probes:
    """Rows for each leaf and split. With a `subject`, also those that take a search to find."""
    budget = min(
        most_rows or _MOST_ROWS,
        _MOST_TREE_VISITS // len(model.all_trees),
        _MOST_CELLS // len(model.features),
    )
    share, categories_per_split, is_sample = _plan(model, budget)
    maker = ProbeMaker(model, input_type, categories_per_split)
    generator = np.random.default_rng(0)
    made = [
        maker.tree_probes(tree, generator.random(tree.node_count) < share)
        for tree in track(model.all_trees, "Making probe rows")
    ]
    probes = np.vstack([*(part.rows for part in made), maker.column_probes()])
    # The plan leaves out each column's own oddities, which only a slow engine cannot afford.
    if len(probes) > (most := most_rows or 2 * budget):
        probes, is_sample = (
            probes[np.sort(generator.choice(len(probes), most, replace=False))],
            True,
        )
    made = made[len(model.derived) :]
    if subject is not None:
        room = max(budget - len(probes), budget // 4)
        probes = np.vstack([probes, further_probes(model, maker, made, subject, room)])
    pairs = zip(model.trees, made, strict=True)
    reachable = tuple(tree.is_leaf & ~part.is_dead for tree, part in pairs)
    return Probes(maker.decode(probes), is_sample, reachable)


def _plan(model: Forest, budget: int) -> tuple[float, int, bool]:
    """The share of nodes to probe, the categories to try at each, and whether any is left out."""
    columns = np.concatenate([tree.feature for tree in model.all_trees])
    category_counts = np.array([column.category_count for column in model.columns])
    at_splits = category_counts[columns[columns >= 0]]
    fixed = np.count_nonzero(columns < 0) + np.where(at_splits, 2, _ROWS_PER_SPLIT).sum()
    per_split = most = int(at_splits.max(initial=0))

    def rows_needed() -> int:
        return int(fixed + np.minimum(at_splits, per_split).sum())

    while (
        rows_needed() > min(budget, fixed + _MOST_CATEGORY_ROWS)
        and per_split > _FEWEST_CATEGORIES_PER_SPLIT
    ):
        per_split = max(per_split // 2, _FEWEST_CATEGORIES_PER_SPLIT)
    share = min(1.0, budget / rows_needed())
    return share, per_split, share < 1 or per_split < most
