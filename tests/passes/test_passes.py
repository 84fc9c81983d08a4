from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from tests.random_models import deep_model, models
from treeport import passes
from treeport.ir import CategorySplit, Feature, Forest, Statistics, TreeDraft
from treeport.ir.regions import regions
from treeport.roundtrip.probes import probe_rows

PASSES = [passes.drop_dead_branches, passes.merge_equal_leaves, passes.make_binary]


@pytest.mark.parametrize("rewrite", PASSES)
@given(model=models())
def test_predictions_are_unchanged(rewrite, model):
    rows = probe_rows(model).rows
    np.testing.assert_array_equal(rewrite(model).predict_raw(rows), model.predict_raw(rows))


@given(models())
def test_every_node_that_is_left_can_be_reached(model):
    for tree in passes.drop_dead_branches(model).trees:
        assert len(list(regions(tree, model.columns))) == tree.node_count


def test_a_test_that_an_earlier_one_settles_is_dropped():
    draft = TreeDraft()
    left, right = draft.split_numeric(0, 0, 1.0, missing_child=1)
    always, never = draft.split_numeric(left, 0, 5.0, missing_child=1)
    draft.values = {right: 1, always: 2, never: 3}
    [tree] = passes.drop_dead_branches(Forest((Feature("x"),), (draft.finish(),))).trees
    assert tree.value[tree.leaves, 0].tolist() == [2, 1]


def test_equal_leaves_merge_upwards():
    model = deep_model(50)
    [tree] = model.trees
    flat = replace(model, trees=(replace(tree, value=tree.is_leaf[:, None] * 7.0),))
    assert passes.merge_equal_leaves(flat).trees[0].value.tolist() == [[7]]
    assert passes.merge_equal_leaves(model) is model


def test_a_multiway_split_becomes_balanced_and_keeps_its_counts():
    draft = TreeDraft()
    draft.split_categorical(0, 0, CategorySplit({k: k for k in range(8)}, 7), 0, child_count=8)
    tree = draft.finish(value=range(9), statistics=Statistics(samples=[8] + [1] * 8))
    [binary] = passes.make_binary(Forest((Feature("x", tuple("abcdefgh")),), (tree,))).trees
    assert (binary.depth, binary.child_count.max()) == (3, 2)
    assert binary.statistics.samples.tolist() == [8, 4, 4, 2, 2, 2, 2] + [1] * 8
