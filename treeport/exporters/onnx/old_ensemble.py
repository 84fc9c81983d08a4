"""A forest in ai.onnx.ml 1 or 3, whose tree operators give only float32.

So the trees give the numbers of their leaves, which float32 holds exactly, and the leaves' values
are looked up and added in double. The operator is the classifier, with a class for each tree,
because tract has no regressor.
"""

import math
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.errors import UnsupportedError
from treeport.exporters.onnx.arithmetic import Arithmetic
from treeport.exporters.onnx.ensemble import MAX_LEVELS
from treeport.exporters.onnx.graph import DOUBLE, FLOAT, INT64, Attribute, Graph, ListOf
from treeport.exporters.onnx.inputs import search
from treeport.ir import UNSEEN, Forest, Input, Run, Tree, floats
from treeport.progress import track

_MODES = np.array(["LEAF", "BRANCH_LEQ", "BRANCH_EQ"], object)
_LEAF, _AT_MOST, _EQUAL = range(3)
# A missing category gets a code, since runtimes that fuse a chain of tests lose track of NaN.
_MISSING_CODE = UNSEEN - 1
_NO_CODE = UNSEEN - 2
# With fewer classes, runtimes take the scores for those of a binary classifier.
_MIN_CLASSES = 3
_FITS_FLOAT32 = ("float32", "int8", "uint8", "int16", "uint16")


class _Nodes(NamedTuple):
    """One tree, with its root first. A split on categories is a chain of tests for equality."""

    mode: Ints
    feature: Ints
    value: Floats
    true: Ints
    false: Ints
    missing_is_true: Ints


def add_leaf_numbers(graph: Graph, arithmetic: Arithmetic, run: Run, input_type: str) -> str:
    """A column for each tree: its leaf's position among all the forest's leaves."""
    forest = run.forest
    trees = [_nodes(tree) for tree in track(forest.trees, "Writing")]
    nodes = _Nodes(*map(np.concatenate, zip(*trees, strict=True)))
    # Trees without a split still need a matrix, to count its rows.
    used = list(forest.used_columns) or [0]
    column = np.searchsorted(used, np.maximum(nodes.feature, used[0]))
    matrix = arithmetic.matrix([run.reads[k] for k in used])
    if (is_code := np.array([forest.features[k].is_categorical for k in used])).any():
        blanks = np.where(is_code, _MISSING_CODE, math.nan)
        matrix = graph.add("tested", "Where", graph.is_nan(matrix), blanks, matrix)

    is_ordered, values = nodes.mode == _AT_MOST, nodes.value
    thresholds: dict[str, Attribute] = {"nodes_values_as_tensor": values}
    if graph.ml_opset == 1:
        is_float32 = np.array(
            [input_type in _FITS_FLOAT32 and isinstance(r, Input) for r in run.reads]
        )
        # A library that rounds its inputs to float32 has thresholds that this rounding keeps.
        survives = (floats.widen(values) == values) | is_float32[nodes.feature]
        if survives[is_ordered].all():
            values = floats.down32(values)
        else:
            matrix, values = _ranks(graph, matrix, column, nodes, len(used))
        matrix = graph.add("floats", "Cast", matrix, to=FLOAT)
        thresholds = {"nodes_values": ListOf(values.astype(np.float32))}

    sizes = [len(tree.mode) for tree in trees]
    tree_ids = np.repeat(np.arange(len(trees)), sizes)
    node_ids = np.concatenate(list(map(np.arange, sizes)))
    is_leaf = nodes.mode == _LEAF
    _, numbers = graph.add_multiple(
        ["unused_label", "leaf_numbers"],
        "TreeEnsembleClassifier",
        matrix,
        classlabels_int64s=ListOf(np.arange(max(len(trees), _MIN_CLASSES))),
        nodes_treeids=ListOf(tree_ids),
        nodes_nodeids=ListOf(node_ids),
        nodes_modes=ListOf(_MODES[nodes.mode]),
        nodes_featureids=ListOf(column),
        **thresholds,
        nodes_truenodeids=ListOf(nodes.true),
        nodes_falsenodeids=ListOf(nodes.false),
        nodes_missing_value_tracks_true=ListOf(nodes.missing_is_true),
        class_treeids=ListOf(tree_ids[is_leaf]),
        class_nodeids=ListOf(node_ids[is_leaf]),
        class_ids=ListOf(tree_ids[is_leaf]),
        class_weights=ListOf(np.arange(is_leaf.sum(), dtype=np.float32)),
    )
    return graph.add("leaf", "Cast", numbers, to=INT64)


def add_sums(graph: Graph, forest: Forest, leaves: str) -> str:
    """A column for each raw score of a forest that only adds up its leaves."""
    trees = forest.trees
    first_leaves = np.cumsum([0, *(len(tree.leaves) for tree in trees)])
    feeders: list[list[int]] = [[] for _ in forest.base_scores]
    for k, tree in enumerate(trees):
        for score in range(tree.scores.start, tree.scores.stop):
            feeders[score].append(k)
    totals = []
    for score, (base, feeding) in enumerate(zip(forest.base_scores, feeders, strict=True)):
        values = [trees[k].value[trees[k].leaves, score - trees[k].first_score] for k in feeding]
        values, fed = values or [np.zeros(len(trees[0].leaves))], feeding or [0]
        values[0] = base + values[0]
        own = graph.columns("fed", leaves, fed)
        # The table holds only these trees' leaves.
        shifts = first_leaves[fed] - np.cumsum([0, *map(len, values[:-1])])
        own = graph.add("own_leaf", "Sub", own, shifts) if shifts.any() else own
        terms = graph.add("terms", "Gather", np.concatenate(values), own)
        # Unlike ReduceSum, this adds in the trees' order.
        running = graph.add("running", "CumSum", terms, np.int64(1))
        totals.append(graph.columns("score", running, [len(fed) - 1]))
    return graph.side_by_side("scores", totals)


def _ranks(
    graph: Graph, matrix: str, column: Ints, nodes: _Nodes, width: int
) -> tuple[str, Floats]:
    """Each cell's rank among its column's thresholds, by a binary search, and each threshold's.

    A rank is a whole number, so comparing it in float32 is as exact as comparing doubles. The
    number below a code counts as a threshold too, so that no other code has its rank.
    """
    order = np.flatnonzero(nodes.mode != _LEAF)
    order, values = order[np.argsort(column[order], kind="stable")], nodes.value
    own_splits = np.split(order, np.searchsorted(column[order], np.arange(1, width)))
    tables, ranks = [], np.zeros(len(values))
    for splits in own_splits:
        below_codes = values[splits][nodes.mode[splits] == _EQUAL] - 1
        tables.append(np.unique(np.concatenate([values[splits], below_codes, [math.inf]])))
        ranks[splits] = np.searchsorted(tables[-1], values[splits])
    rank = graph.add("rank", "Cast", search(graph, matrix, tables), to=DOUBLE)
    return graph.add("ranks", "Where", graph.is_nan(matrix), matrix, rank), ranks


def _nodes(tree: Tree) -> _Nodes:
    first, is_split = tree.first_child * ~tree.is_leaf, ~tree.is_leaf
    missing_is_true = is_split & ~tree.is_categorical & (tree.missing_child == 0)
    own = (is_split * _AT_MOST, tree.feature, tree.threshold, first, first + is_split)
    columns = [array.tolist() for array in (*own, missing_is_true * 1)]
    mode, _, value, true, false, _ = columns
    steps = is_split * 1
    for node in np.flatnonzero(tree.is_categorical).tolist():
        other = int(tree.other_child[node])
        codes = [code for code, child in tree.routes(node).items() if child != other]
        codes += [_MISSING_CODE] * int(tree.missing_child[node] != other)
        chain = [node, *range(len(mode), len(mode) + len(codes) - 1)]
        for entries in columns:
            entries.extend([entries[node]] * (len(chain) - 1))
        listed, rest = int(first[node]) + 1 - other, int(first[node]) + other
        for link, code, after in zip(chain, codes or [_NO_CODE], [*chain[1:], rest], strict=True):
            mode[link], value[link], true[link], false[link] = _EQUAL, code, listed, after
        steps[node] = len(chain)
    _check_chains(tree, steps)
    return _Nodes(*map(np.array, columns))


def _check_chains(tree: Tree, steps: Ints) -> None:
    depths, parent = steps.copy(), tree.parent
    for level in tree.levels[1:]:
        depths[level] += depths[parent[level]]
    if depths.max() > MAX_LEVELS:
        raise UnsupportedError(
            "ai.onnx.ml 1 and 3 cannot test a set of categories, and one test for each makes a "
            f"tree {depths.max():,} levels deep. onnxruntime can overflow its stack on more than "
            f"{MAX_LEVELS:,}. Use ml_opset=5, or export to C or Java."
        )
