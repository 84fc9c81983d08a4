"""More splits than a signed 16-bit index counts, on each target that numbers its nodes."""

from functools import cache, partial

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import treeport
from tests.support import assert_verifies


@cache
def large_forest():
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (8400, 4)).astype(float)
    return ExtraTreesRegressor(4, random_state=0).fit(X, random.random(len(X)))


@pytest.mark.parametrize(
    "export",
    [
        treeport.to_onnx,
        partial(treeport.to_c, layout="vector"),
        partial(treeport.to_c, layout="compact"),
    ],
    ids=["onnx", "vector", "compact"],
)
def test_node_indices_do_not_overflow(export):
    forest = large_forest()
    assert sum(tree.get_n_leaves() - 1 for tree in forest.estimators_) > 2**15
    assert_verifies(export(forest))
