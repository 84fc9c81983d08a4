import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests import firmware
from tests.random_models import NUMERIC, deep_model, models, random_model
from tests.support import assert_verifies
from treeport.ir import CategorySplit, Coding, Feature, Forest, TreeDraft
from treeport.ir.input_types import INPUT_TYPES


def branches(source, input_type="float64"):
    return treeport.to_c(source, layout="branches", input_type=input_type)


@settings(max_examples=20)
@given(models(), st.sampled_from(INPUT_TYPES))
def test_random_models_are_exact_for_every_input_type(model, input_type):
    assert_verifies(branches(model, input_type))


def test_a_tree_of_1000_levels_stays_flat():
    export = branches(deep_model())
    assert_verifies(export)
    assert " " * 16 not in str(export)


def test_1500_trees_run():
    assert_verifies(branches(random_model(0, features=NUMERIC, trees=1500, splits=1)))


def test_a_small_tree_reads_as_it_would_be_written():
    text = str(branches(Forest(NUMERIC, [firmware.choice_tree(0, [0.25, 1.5])]), "int16"))
    assert "    if (row[MODEL_FEATURE_AGE] <= 0) { return 0.25; }\n    return 1.5;\n" in text


@pytest.mark.parametrize("layout", ["branches", "compact"])
@pytest.mark.parametrize("input_type", ["int8", "uint8", "int32", "uint32", "float32"])
def test_thresholds_and_missing_ranges_beyond_the_input_type(layout, input_type):
    features = (
        Feature("plain"),
        Feature("low", missing_range=(-math.inf, -1.0)),
        Feature("high", missing_range=(100.5, 1e300)),
        Feature("none", missing_range=(0.25, 0.5)),
        Feature("code", range(300), Coding.TRUNCATE, missing_range=(3.0, 3.0)),
    )
    limits = (-1e300, -(2.0**31) - 1, -(2.0**31), -128.5, -0.5, 0.0, 127.0, 2.0**32 - 1, math.inf)
    trees = []
    for feature in range(4):
        for k, limit in enumerate(limits):
            draft = TreeDraft()
            draft.split_numeric(0, feature, limit, k % 2)
            trees.append(draft.finish(value=[0, 0, len(trees) + 1]))
    for k, codes in enumerate([(3, 4), (3, 4), (280,), (0, 3, 9, 120, 200, 299), (1, 3, 5, 7, 9)]):
        draft = TreeDraft()
        draft.split_categorical(0, 4, CategorySplit(dict.fromkeys(codes, 0), 1), k % 2)
        trees.append(draft.finish(value=[0, 0, len(trees) + 1]))
    assert_verifies(treeport.to_c(Forest(features, trees), layout=layout, input_type=input_type))
