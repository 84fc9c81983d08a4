"""A program's forests in the order in which they run, and where each reads and writes.

A forest that reads only inputs takes the caller's rows as they are. Any other reads the array
`values`, which holds a row's inputs, computed columns and scores as doubles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.c import syntax
from treeport.exporters.c.arithmetic import Element, Writer
from treeport.exporters.c.narrowing import narrow_feature
from treeport.ir import Aggregation, Contribute, Expr, Feature, Input, Ref, Run, Tree

_UNUSED = Feature("unused")


@dataclass(frozen=True, eq=False)
class Stage:
    """One forest. A layout adds its trees in turn to `base_scores`."""

    prefix: str
    """The prefix of its C names."""
    input_type: str
    features: tuple[Feature, ...]
    """One for each column of the row that it reads."""
    input_count: int
    """How many of the first columns are the program's inputs."""
    trees: tuple[Tree, ...]
    base_scores: tuple[float, ...]
    first_match: bool
    """Whether the scores are the first leaf that is not NaN, instead of a sum."""
    divisor: float
    columns: list[str] | None
    """The statements that add its columns to `values`. None if it reads the caller's row."""
    first_score: int
    """Where its scores go in `values`."""

    @property
    def input_t(self) -> str:
        return syntax.c_type(self.input_type)

    @property
    def has_float_inputs(self) -> bool:
        return self.input_type.startswith("float")

    @property
    def score_count(self) -> int:
        return len(self.base_scores)

    def narrowed_feature(self, column: int) -> Feature:
        return narrow_feature(self.features[column], self.input_type)


class Values:
    """The layout of the array `values`. Forests that read the same value share its column."""

    def __init__(self, runs: Sequence[Run], writer: Writer, input_count: int) -> None:
        self._writer, self._input_count = writer, input_count
        indirect = [value for run in runs if not _reads_row(run) for value in _reads(run).values()]
        self._copied = input_count if any(isinstance(value, Input) for value in indirect) else 0
        self._to_copy = self.width = self._copied
        self.known: dict[Expr, Element] = {}
        self._placed = {run: self._place(run) for run in runs}

    def _place(self, run: Run) -> tuple[dict[int, int], list[str] | None, int]:
        """The forest's column positions, the statements that fill new ones, and its first score."""
        position_of: dict[int, int] = {}
        new: list[Expr] = []
        seen: set[Expr] = set()
        for column, value in _reads(run).items():
            # A value that is read as two features, perhaps in two codings, needs two columns.
            if value in seen or not (isinstance(value, Input) or value in self.known):
                position_of[column] = self.width + len(new)
                new.append(value)
            elif isinstance(value, Input):
                position_of[column] = value.index
            else:
                position_of[column] = self.known[value].offset
            seen.add(value)
        lines = None
        if not _reads_row(run):
            lines = self._writer.body(self.known, new, Element("values", self.width))
            if self._to_copy:
                lines.insert(
                    0,
                    f"for (int k = 0; k < {self._to_copy}; k++) {{ values[k] = (double)row[k]; }}",
                )
                self._to_copy = 0
        for value in (*new, *map(Ref, run.names)):
            if isinstance(value, Ref):
                self.known.setdefault(value, Element("values", self.width))
            self.width += 1
        return position_of, lines, self.width - len(run.names)

    def stage_for_loop(self, step: Contribute, prefix: str) -> Stage:
        """A stage with no trees, whose columns precede its scores. Call this before `stage`."""
        lines = self._writer.body(self.known, step.reads, Element("values", self.width))
        first = self.width + len(step.reads)
        self.known |= {Ref(name): Element("values", k) for k, name in enumerate(step.names, first)}
        self.width = first + len(step.names)
        zeros = (0.0,) * len(step.names)
        return Stage(prefix, "float64", (), 0, (), zeros, False, 1.0, lines, first)

    def stage(self, run: Run, prefix: str, input_type: str) -> Stage:
        (position_of, lines, first_score), forest = self._placed[run], run.forest
        features = [_UNUSED] * (self._input_count if lines is None else self.width)
        moves = np.full(len(forest.features) + 1, -1)  # A leaf's column is -1, and stays so.
        for column, position in position_of.items():
            features[position], moves[column] = forest.features[column], position
        is_moved = any(column != position for column, position in position_of.items())
        first_match = forest.aggregation is Aggregation.FIRST_MATCH
        return Stage(
            prefix=prefix,
            # A double holds every input type exactly.
            input_type=input_type if lines is None else "float64",
            features=tuple(features),
            input_count=self._input_count if lines is None else self._copied,
            trees=tuple(moved_tree(tree, moves) if is_moved else tree for tree in forest.trees),
            base_scores=(math.nan,) * forest.score_count if first_match else forest.base_scores,
            first_match=first_match,
            divisor=forest.divisor,
            columns=lines,
            first_score=first_score,
        )


def _reads(run: Run) -> dict[int, Expr]:
    return {column: run.reads[column] for column in run.forest.used_columns}


def _reads_row(run: Run) -> bool:
    values = _reads(run).values()
    return len({value for value in values if isinstance(value, Input)}) == len(values)


def moved_tree(tree: Tree, moves: Ints) -> Tree:
    """Renumber a tree's columns. `moves` must end with -1, so that a leaf's column stays -1."""
    linear = tree.linear and replace(tree.linear, feature=moves[tree.linear.feature])
    return replace(tree, feature=moves[tree.feature], linear=linear)
