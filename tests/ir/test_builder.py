import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from tests.random_models import random_model
from treeport import TreeportError
from treeport.ir import Aggregation, CategorySplit, Feature, Forest, Target, build_tree

STUMP = {
    "feature": [0, -1, -1],
    "threshold": [0.5, 0, 0],
    "children": [(1, 2), (), ()],
    "missing_child": [1, 0, 0],
    "value": [0, 10, 20],
}


def test_nodes_are_laid_out_breadth_first_without_the_unreachable():
    tree = build_tree(
        feature=[-1, -1, 0, -1, 1, -1],
        threshold=[0, 0, 1, 0, 2, 0],
        children=[(), (), (4, 0), (), (5, 3), ()],
        missing_child=[0] * 6,
        value=[10, 99, 0, 30, 0, 50],
        root=2,
    )
    assert tree.feature.tolist() == [0, 1, -1, -1, -1]
    assert tree.value[tree.leaves, 0].tolist() == [10, 50, 30]
    assert tree.depth == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"children": [(0, 2), (), ()]}, "own ancestor"),
        ({"children": [(1, 1), (), ()]}, "two parents"),
        ({"children": [(1, 3), (), ()]}, "does not exist"),
        ({"children": [(1, -1), (), ()]}, "does not exist"),
        ({"children": [(1,), (), ()]}, "number of children"),
        ({"threshold": [np.nan, 0, 0]}, "NaN"),
        ({"threshold": [0.5]}, "differ in size"),
        ({"missing_child": [2, 0, 0]}, "child that it lacks"),
        ({"missing_child": [2**32, 0, 0]}, "out of range"),
        ({"value": [0, np.inf, 0]}, "infinite"),
        ({"categorical": {0: CategorySplit({0: 2}, 1)}}, "split lacks"),
        ({"categorical": {0: CategorySplit({-1: 0}, 1)}}, "out of range"),
    ],
)
def test_a_broken_tree_is_refused(change, message):
    with pytest.raises(TreeportError, match=message):
        build_tree(**STUMP | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": [Feature("a", ("x", "y"))]}, "both as a number and as a category"),
        ({"features": [Feature("a"), Feature("a")]}, 'named "a"'),
        ({"trees": [build_tree(**STUMP | {"feature": [1, -1, -1]})]}, "feature that does not"),
        ({"trees": [build_tree(**STUMP, first_score=1)]}, "score that does not"),
        ({"trees": [build_tree(**STUMP | {"value": [0, np.nan, 1]})]}, "NaN"),
        ({"base_scores": (1, 2)}, "base scores"),
        ({"divisor": 2}, "divisor"),
        ({"aggregation": Aggregation.WEIGHTED_MEDIAN}, "tree weights"),
        ({"targets": (Target(), Target((0, 1)))}, "mixes"),
    ],
)
def test_a_model_that_contradicts_itself_is_refused(change, message):
    with pytest.raises(TreeportError, match=message):
        replace(Forest((Feature("a"),), (build_tree(**STUMP),)), **change)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_arrays_stay_read_only_in_copies(clone):
    tree = clone(random_model(0, linear=True)).trees[0]
    for array in (tree.threshold, tree.value, tree.first_child, tree.linear.coefficient):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
