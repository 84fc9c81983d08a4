"""The program step that computes each feature's contribution to a forest's score."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby

import numpy as np

from treeport.arrays import Floats
from treeport.ir import shapley
from treeport.ir.expressions import Expr
from treeport.ir.feature import Coding
from treeport.ir.forest import Aggregation, Forest
from treeport.ir.frozen import Frozen, check
from treeport.ir.split_table import SplitTable

# Large enough to amortise numpy's overhead per call.
_NODES_PER_TABLE = 2048


class Method(StrEnum):
    SHAP = "shap"
    """Exact path-dependent TreeSHAP."""
    PATH = "path"
    """The changes in the mean along the row's own path."""


@dataclass(frozen=True, eq=False)
class Contribute(Frozen):
    """Binds one contribution per player. They sum to the forest's score minus its mean.

    A player, as in Shapley values, is a feature or a group of features. `lower` turns this step
    into forests and tables, unless the target prints a loop for it.
    """

    forest: Forest
    """A sum of binary trees with scalar leaves, and no input codings or missing ranges."""
    reads: tuple[Expr, ...]
    """An `Input`, a `Ref` or a `Const` for each feature: a number, or a category's code."""
    names: tuple[str, ...]
    """One for each player."""
    players: tuple[int, ...]
    """For each feature, the player that is credited with its splits."""
    shares: tuple[Floats, ...]
    """For each tree and each of its splits: how much of the training weight took side 0."""
    method: Method = Method.SHAP

    def __post_init__(self) -> None:
        self._set("method", Method(self.method))
        self._set("shares", tuple(np.array(own, np.float64) for own in self.shares))
        forest = self.forest
        check(
            forest.score_count == 1
            and forest.aggregation is Aggregation.SUM
            and not forest.derived
            and not any(f.missing_range or f.coding is Coding.FLOOR32 for f in forest.features)
            and all(tree.linear is None and tree.child_count.max() == 2 for tree in forest.trees),
            "a step for contributions has a forest that is not a plain sum of binary trees",
        )
        check(
            len(self.reads) == len(self.players) == len(forest.features)
            and all(type(player) is int for player in self.players)
            and set(self.players) == set(range(len(self.names))),
            "a forest does not fit its inputs or its contributions",
        )
        check(
            [own.shape for own in self.shares] == [(t.node_count // 2,) for t in forest.trees]
            and all(((own >= 0) & (own <= 1)).all() for own in self.shares),
            "the shares of training weight do not fit the splits",
        )

    def table(self, trees: slice = slice(None)) -> SplitTable:
        return SplitTable(self.forest.trees[trees], self.shares[trees], np.array(self.players))

    def tables(self, node_count: int) -> Iterator[SplitTable]:
        """Split tables for consecutive groups of trees, each with about this many nodes."""
        runs = np.cumsum([tree.node_count for tree in self.forest.trees]) // node_count
        groups = (list(group) for _, group in groupby(range(len(runs)), runs.__getitem__))
        return (self.table(slice(group[0], group[-1] + 1)) for group in groups)

    @cached_property
    def _tables(self) -> list[SplitTable]:
        return list(self.tables(_NODES_PER_TABLE))

    def values(self, matrix: Floats) -> Floats:
        """The contributions, one column per player.

        `matrix` has one column per entry of `reads`.
        """
        is_shap = self.method is Method.SHAP
        add = shapley.add_shapley_values if is_shap else shapley.add_path_changes
        totals, columns = np.zeros((len(self.names), len(matrix))), np.ascontiguousarray(matrix.T)
        for table in self._tables:
            add(totals, table, columns)
        return totals.T
