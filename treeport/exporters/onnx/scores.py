"""From the tested matrix to a forest's raw scores."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.exporters.onnx.ensemble import ScalarLeafTree, add_ensemble, scalar_leaf_trees
from treeport.exporters.onnx.graph import INT64, Graph
from treeport.exporters.onnx.tested import Tested
from treeport.ir import Forest, Tree, TreeDraft
from treeport.progress import track


def add_scores(graph: Graph, model: Forest, tested: Tested) -> str:
    """A column for each raw score. The forest must be a sum or a mean of binary trees."""
    if any(tree.linear for tree in model.trees):
        total = _linear_sum(graph, model, tested)
    else:
        parts = (
            part for tree in track(_with_base(model), "Writing") for part in scalar_leaf_trees(tree)
        )
        total = add_ensemble(graph, "scores", tested, parts, model.score_count)
    return total if model.divisor == 1 else graph.add("mean", "Div", total, model.divisor)


def _with_base(model: Forest) -> tuple[Tree, ...]:
    """The base scores as a first tree, because adding them last would round differently."""
    if not any(model.base_scores):
        return model.trees
    return (TreeDraft().finish(value=[model.base_scores]), *model.trees)


def _linear_sum(graph: Graph, model: Forest, tested: Tested) -> str:
    """The trees give leaf numbers, by which each leaf's terms are looked up."""
    trees = [
        replace(tree, value=tree.value[:, [j]], first_score=tree.first_score + j)
        for tree in _with_base(model)
        for j in range(tree.width)
    ]
    starts = accumulate((len(tree.leaves) for tree in trees), initial=0)
    parts = [
        ScalarLeafTree(tree, start + tree.is_leaf.cumsum() - 1.0, k)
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
    numbers = _after_zeros(graph, tested.numbers)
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
    max_terms = max(int(np.diff(tree.linear.start).max()) for tree in trees if tree.linear)
    intercepts = constants.copy()
    positions = np.zeros((len(constants), max(max_terms, 1)), np.int64)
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
