from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from tests.random_models import FEATURES, models, random_model
from treeport.ir import UNSEEN, CategorySplit, Feature, Forest, Rows, TreeDraft, build_tree, floats
from treeport.ir.input_types import INPUT_TYPES
from treeport.ir.regions import regions
from treeport.roundtrip.probes import probe_rows


@given(models(derived=False))
def test_each_reachable_leaf_gets_a_row(model):
    probes = probe_rows(model)
    covered, leaves = probes.leaves_covered(model, probes.rows)
    assert covered == leaves
    if not any(feature.is_coded for feature in model.features):
        walked = [t.feature[node] for t in model.trees for node, _ in regions(t, model.columns)]
        assert leaves == walked.count(-1)


def test_leaves_behind_derived_numbers_get_rows():
    model = random_model(7, derived=3, splits=14)
    probes = probe_rows(model)
    covered, leaves = probes.leaves_covered(model, probes.rows)
    assert covered == leaves > 30


def test_every_category_an_unseen_one_and_a_missing_one_are_tried():
    model = random_model(0, splits=60)
    matrix = model.encode(probe_rows(model).rows)
    assert np.isnan(matrix).any(axis=0).all()
    for name in ("colour", "floor", "airport"):
        index = model.feature_names.index(name)
        assert set(matrix[:, index]) >= {UNSEEN, *range(FEATURES[index].category_count)}


@pytest.mark.parametrize("rounding", [np.floor, np.ceil, np.rint, floats.round32])
def test_a_numeric_category_is_told_from_the_numbers_that_round_to_it(rounding):
    """The split tests one category of many, far down the list."""
    tree = build_tree(
        feature=[0, -1, -1],
        threshold=[0.0] * 3,
        children=[[1, 2], [], []],
        missing_child=[1, 0, 0],
        value=[[0.0], [1.0], [2.0]],
        categorical={0: CategorySplit({400: 0}, 1)},
    )
    model = Forest((Feature("postcode", tuple(range(0, 5000, 10))),), (tree,))
    rows = probe_rows(model).rows
    assert (model.predict(Rows((rounding(rows.columns[0]),))) != model.predict(rows)).any()


@pytest.mark.parametrize("input_type", INPUT_TYPES)
def test_probes_are_values_of_the_input_type(input_type):
    model = random_model(0, splits=60)
    for feature, column in zip(FEATURES, probe_rows(model, input_type).rows.columns, strict=True):
        if not feature.is_named:
            np.testing.assert_array_equal(column.astype(input_type), column)


def test_a_threshold_is_probed_where_its_sides_differ():
    """Both sides give 0, but for the last of 40 values of another column."""
    draft = TreeDraft()
    left, node = draft.split_numeric(0, 0, 0.1, 0)
    draft.values[left] = 0
    for step in range(40):
        leaf, node = draft.split_numeric(node, 1, step, 0)
        draft.values[leaf] = 0
    draft.values[node] = 1
    model = Forest((Feature("x"), Feature("y")), (tree := draft.finish(),))
    moved = replace(
        tree, threshold=np.where(tree.threshold == 0.1, floats.next64(0.1), tree.threshold)
    )
    rows = probe_rows(model).rows
    assert (replace(model, trees=(moved,)).predict(rows) != model.predict(rows)).any()


def test_a_large_model_is_sampled_and_says_so():
    model = random_model(0, trees=30, splits=40)
    probes = probe_rows(model, max_rows=100)
    covered, leaves = probes.leaves_covered(model, probes.rows)
    assert (probes.is_sample, len(probes.rows)) == (True, 100)
    assert covered < leaves
    assert not probe_rows(model).is_sample
