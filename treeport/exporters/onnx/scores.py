"""From the tested matrix to the raw scores, for each aggregation."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.exporters.onnx.ensemble import MIN, Strand, add_ensemble, strands
from treeport.exporters.onnx.graph import INT64, Graph
from treeport.exporters.onnx.inputs import Tested
from treeport.ir import Aggregation, Forest, Tree, TreeDraft
from treeport.progress import track


def add_scores(graph: Graph, model: Forest, tested: Tested) -> str:
    """A matrix with a column for each raw score. The model's splits must be binary."""
    tested = _with_derived(graph, model, tested)
    if model.aggregation is Aggregation.WEIGHTED_MEDIAN:
        return _weighted_median(graph, model, tested)
    if model.aggregation is Aggregation.FIRST_MATCH:
        return _first_match(graph, model, tested)
    if any(tree.linear for tree in model.trees):
        total = _linear_sum(graph, model, tested)
    else:
        parts = (part for tree in track(_with_base(model), "Writing") for part in strands(tree))
        total = add_ensemble(graph, "scores", tested, parts, model.score_count)
    return total if model.divisor == 1 else graph.add("mean", "Div", total, model.divisor)


def _with_base(model: Forest) -> tuple[Tree, ...]:
    """The base scores as a first tree, because adding them last would round differently."""
    if not any(model.base_scores):
        return model.trees
    return (TreeDraft().finish(value=[model.base_scores]), *model.trees)


def _with_derived(graph: Graph, model: Forest, tested: Tested) -> Tested:
    if not model.derived:
        return tested
    parts = [Strand(d.tree, d.tree.value[:, 0], k) for k, d in enumerate(model.derived)]
    derived = add_ensemble(graph, "derived", tested, parts, len(parts))
    kept, added = len(model.features), tested.width + np.arange(len(parts))
    return replace(
        tested,
        matrix=graph.side_by_side("tested", [tested.matrix, derived]),
        raw=[*tested.raw, derived],
        width=tested.width + len(parts),
        position=np.concatenate([tested.position[:kept], added]),
        twin=np.concatenate([tested.twin[:kept], added]),
    )


def _weighted_median(graph: Graph, model: Forest, tested: Tested) -> str:
    parts = [Strand(tree, tree.value[:, 0], k) for k, tree in enumerate(model.trees)]
    values = add_ensemble(graph, "tree_values", tested, parts, len(parts))
    ascending, order = graph.add_multiple(
        ["ascending", "order"], "TopK", values, np.array([len(parts)], np.int64), largest=0
    )
    weights = graph.add("weights", "Gather", model.tree_weights, order)
    running = graph.add("running_weight", "CumSum", weights, np.int64(1))
    half = graph.add("half_weight", "Div", graph.columns("all_weight", running, [-1]), 2.0)
    reached = graph.add("reached", "GreaterOrEqual", running, half)
    first = graph.add(
        "median_rank", "ArgMax", graph.add("ones", "Where", reached, 1.0, 0.0), axis=1
    )
    return graph.add("scores", "GatherElements", ascending, first, axis=1)


def _first_match(graph: Graph, model: Forest, tested: Tested) -> str:
    """Matching leaves are numbered in the trees' order, so the first match is the smallest."""
    matches = [tree.is_leaf & ~np.isnan(tree.value[:, 0]) for tree in model.trees]
    table = np.concatenate([t.value[hit] for t, hit in zip(model.trees, matches, strict=True)])
    starts = accumulate((int(hit.sum()) for hit in matches), initial=0)
    parts = [
        Strand(tree, np.where(hit, start + hit.cumsum() - 1.0, len(table)), 0)
        for tree, hit, start in zip(model.trees, matches, starts, strict=False)
    ]
    first = add_ensemble(graph, "first_match", tested, parts, 1, MIN)
    row = graph.add("answer_row", "Cast", graph.columns("match", first, 0), to=INT64)
    return graph.add("scores", "Gather", graph.constant("answers", table), row)


def _linear_sum(graph: Graph, model: Forest, tested: Tested) -> str:
    """The trees give leaf numbers, by which each leaf's terms are looked up."""
    trees = [
        replace(tree, value=tree.value[:, [j]], first_score=tree.first_score + j)
        for tree in _with_base(model)
        for j in range(tree.width)
    ]
    starts = accumulate((len(tree.leaves) for tree in trees), initial=0)
    parts = [
        Strand(tree, start + tree.is_leaf.cumsum() - 1.0, k)
        for k, (tree, start) in enumerate(zip(trees, starts, strict=False))
    ]
    leaf_numbers = add_ensemble(graph, "leaf_numbers", tested, parts, len(parts))
    values = _linear_values(graph, trees, tested, graph.add("leaf", "Cast", leaf_numbers, to=INT64))
    padded = _after_zeros(graph, values)
    totals = []
    for score in range(model.score_count):
        feeding = [0] + [k for k, tree in enumerate(trees, start=1) if tree.first_score == score]
        # Unlike ReduceSum, this adds in the trees' order.
        running = graph.add("running", "CumSum", graph.columns("fed", padded, feeding), np.int64(1))
        totals.append(graph.columns("score", running, [-1]))
    return graph.side_by_side("scores", totals)


def _linear_values(graph: Graph, trees: list[Tree], tested: Tested, leaf: str) -> str:
    """What each tree gives. Every step works on one number per row and tree."""
    constants, intercepts, positions, coefficients = _term_tables(trees, tested)
    # Column 0 is a zero, which the terms that pad a short leaf read.
    numbers = _after_zeros(graph, graph.side_by_side("raw", tested.raw))
    total, unusable = graph.add("linear", "Gather", intercepts, leaf), ""
    for position, coefficient in zip(positions.T, coefficients.T, strict=True):
        read = graph.add("term_column", "Gather", position, leaf)
        x = graph.add("x", "GatherElements", numbers, read, axis=1)
        term = graph.add("term", "Mul", graph.add("slope", "Gather", coefficient, leaf), x)
        total = graph.add("linear", "Add", total, term)
        missing = graph.add("x_missing", "IsNaN", x)
        unusable = graph.add("unusable", "Or", unusable, missing) if unusable else missing
    fallback = graph.add("fallback", "Gather", constants, leaf)
    return graph.add("tree_values", "Where", unusable, fallback, total)


def _term_tables(trees: list[Tree], tested: Tested) -> tuple[Floats, Floats, Ints, Floats]:
    """A row for each leaf: its constant value, its intercept, and its terms' columns and slopes."""
    constants = np.concatenate([tree.value[tree.leaves, 0] for tree in trees])
    most = max(int(np.diff(tree.linear.start).max()) for tree in trees if tree.linear)
    intercepts = constants.copy()
    positions = np.zeros((len(constants), max(most, 1)), np.int64)
    coefficients = np.zeros(positions.shape)
    leaves = ((tree, leaf) for tree in trees for leaf in tree.leaves.tolist())
    for row, (tree, leaf) in enumerate(leaves):
        if tree.linear and (terms := tree.linear.terms(leaf)):
            columns, slopes = zip(*terms, strict=True)
            intercepts[row] = tree.linear.intercept[leaf]
            positions[row, : len(terms)] = tested.position[list(columns)] + 1
            coefficients[row, : len(terms)] = slopes
    return constants, intercepts, positions, coefficients


def _after_zeros(graph: Graph, matrix: str) -> str:
    return graph.add("padded", "Pad", matrix, np.array([0, 1, 0, 0], np.int64))
