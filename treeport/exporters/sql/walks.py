"""A dense numeric tree as constant arrays, walked one level per stage.

The tree is padded to its full depth, and each level is numbered from 1:

    node = 2 * node - (values[columns[node]] <= thresholds[node])

That is a few operators for each level, where a CASE has some for each split. One arrayMap over all
trees would need fewer still, but older servers copy the row's values once for each tree.
"""

from collections.abc import Mapping

from treeport.exporters.sql import spelling
from treeport.exporters.sql.draft import Draft, StageKind
from treeport.exporters.sql.inputs import SplitColumn
from treeport.ir import Tree

# A step costs as much as this many splits in a CASE.
_SPLITS_PER_STEP = 3
_MAX_PADDING = 4
_MAX_DEPTH = 10


def is_worth_walking(tree: Tree) -> bool:
    leaves = len(tree.leaves)
    return (
        tree.linear is None
        and not tree.is_categorical.any()
        and tree.depth <= _MAX_DEPTH
        and leaves > _SPLITS_PER_STEP * tree.depth + 1
        and 2**tree.depth <= _MAX_PADDING * leaves
    )


class Walker:
    def __init__(self, draft: Draft, inputs: Mapping[int, SplitColumn], trees: list[Tree]) -> None:
        self._draft, self._inputs = draft, inputs
        tested = sorted({key for tree in trees for key in _tested(tree) if key[0] >= 0})
        self._position = {key: position for position, key in enumerate(tested, start=1)}
        stage = StageKind("columns", "The columns that the walks test.")
        self._columns = {key: draft.bind(stage, "v", self._column(*key)) for key in tested}
        stage = StageKind("row", "Those columns as one array.")
        self._row = draft.bind(stage, "row_values", f"[{', '.join(self._columns.values())}]")

    def _column(self, index: int, missing_child: int) -> str:
        """NaN fails `<=`, so a split that sends missing values left reads them as -inf."""
        dialect, x = self._draft.dialect, self._inputs[index].tested
        if missing_child:
            return x
        return f"CASE WHEN {dialect.is_missing.format(x)} THEN -{dialect.infinity} ELSE {x} END"

    def walk(self, tree: Tree, number: int) -> tuple[str, list[int]]:
        """A reference to a row's position on the last level, and the leaf at each position."""
        dialect, tested = self._draft.dialect, _tested(tree)
        assert dialect.lookup is not None
        nodes, place = [0], "1"
        for depth in range(1, tree.depth + 1):
            stage = StageKind("level", f"The node of each tree at depth {depth}, counted from 1.")
            # A leaf above the last level is both its own children, so any test will do for it.
            splits = [node if tree.feature[node] >= 0 else 0 for node in nodes]
            positions = [str(self._position[tested[node]]) for node in splits]
            thresholds = [spelling.number(dialect, float(tree.threshold[node])) for node in splits]
            if len(nodes) == 1:
                value, threshold = self._columns[tested[0]], thresholds[0]
            else:
                position = dialect.lookup.format(values=", ".join(positions), index=place)
                value = f"{self._row}[{position}]"
                threshold = dialect.lookup.format(values=", ".join(thresholds), index=place)
            step = f"2 * {place} - ({value} <= {threshold})"
            place = self._draft.bind(stage, f"node_{number}", step)
            nodes = [child for node in nodes for child in tree.children(node) or (node, node)]
        return place, nodes


def _tested(tree: Tree) -> list[tuple[int, int]]:
    """For each node, its column and its child for a missing value."""
    return list(zip(tree.feature.tolist(), tree.missing_child.tolist(), strict=True))
