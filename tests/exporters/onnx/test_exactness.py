from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given
from sklearn.ensemble import RandomForestClassifier

import treeport
from tests import zoo
from tests.random_models import FEATURES, NUMERIC, deep_model, models, random_model
from tests.support import assert_verifies, converted
from treeport.ir import CategorySplit, Feature, Forest, Link, LinkKind, Target, TreeDraft, floats
from treeport.ir.input_types import INPUT_TYPES
from treeport.runtimes.onnx import OnnxRuntime


def test_every_model_answers_as_its_library_does(zoo_case):
    export = treeport.to_onnx(zoo_case.model)
    onnx.checker.check_model(bytes(export), full_check=True)
    zoo_case.check(export)


@given(models())
def test_random_models_answer_as_the_predictor_does(model):
    assert_verifies(treeport.to_onnx(model))


@pytest.mark.parametrize("input_type", INPUT_TYPES[1:])
@pytest.mark.parametrize("features", [NUMERIC, FEATURES], ids=["matrix", "columns"])
def test_narrow_inputs_take_the_same_branches(input_type, features):
    model = random_model(2, features=features, splits=20)
    assert_verifies(treeport.to_onnx(model, input_type=input_type))


@pytest.mark.parametrize(
    "options",
    [
        {"linear": True, "derived": 2},
        {"linear": True, "targets": "softmax", "trees": 7},
        {"features": FEATURES[3:4]},
        {"features": FEATURES[3:4], "splits": 0},
        {"features": FEATURES[4:]},
    ],
    ids=["linear_on_derived", "linear_classes", "text_only", "text_unused", "codes_only"],
)
def test_rare_combinations(options):
    assert_verifies(treeport.to_onnx(random_model(5, **options)))


def test_a_tree_1000_levels_deep():
    assert assert_verifies(treeport.to_onnx(deep_model(1000))).leaf_coverage == 1


def test_a_tree_too_deep_for_onnxruntime_is_refused():
    with pytest.raises(treeport.TreeportError, match="5,001 levels deep"):
        treeport.to_onnx(deep_model(5001))


def test_1500_trees():
    assert_verifies(treeport.to_onnx(random_model(0, features=NUMERIC, trees=1500, splits=1)))


def test_thresholds_at_the_ends_of_the_doubles():
    trees = []
    for k, threshold in enumerate([5e-324, -5e-324, 1e-310, floats.FLOAT64_MAX, np.inf]):
        draft = TreeDraft()
        draft.split_numeric(0, 0, threshold, 1)
        trees.append(draft.finish(value=[0, 0, 2.0**k]))
    assert_verifies(treeport.to_onnx(Forest(NUMERIC, trees)))


@pytest.mark.parametrize("second", [[1, 0, 0], [0, 1, 0]], ids=["same_class", "other_class"])
def test_stacked_set_tests_with_equal_weights_stay_apart(second):
    draft = TreeDraft()
    _, rest = draft.split_categorical(0, 0, CategorySplit({0: 0, 1: 0}, 1), 1)
    draft.split_categorical(rest, 0, CategorySplit({2: 0, 3: 0}, 1), 0)
    tree = draft.finish(value=[[0, 0, 0], [1, 0, 0], [0, 0, 0], second, [0, 0, 1]])
    model = Forest([Feature("kind", tuple("abcde"))], [tree], [Target((0, 1, 2), 3)])
    assert_verifies(treeport.to_onnx(model))


@pytest.mark.parametrize("kind", [LinkKind.SIGMOID, LinkKind.SOFTPLUS])
@pytest.mark.parametrize("score", [-700.0, -50.0, -20.0, 0.0, 800.0])
def test_links_keep_their_relative_precision(kind, score):
    model = Forest(NUMERIC, [TreeDraft().finish(value=[score])], [Target(link=Link(kind))])
    rows = model.read([[0, 0]])
    outputs = OnnxRuntime(bytes(treeport.to_onnx(model)), model).run(rows).outputs
    np.testing.assert_allclose(outputs, model.answer(rows).outputs, rtol=1e-14)


def test_a_forests_sums_are_the_same_to_the_last_bit():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (300, 3)).astype(float), rng.integers(0, 4, 300)
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    model = converted(forest)
    answers = OnnxRuntime(bytes(treeport.to_onnx(forest)), model).run(model.read(X))
    assert np.array_equal(answers.outputs, forest.predict_proba(X))
    assert np.array_equal(answers.labels[0], forest.predict(X))


def test_pure_leaves_are_not_repeated_for_each_class():
    rng = np.random.default_rng(0)
    forest = RandomForestClassifier(3, random_state=0)
    forest.fit(rng.normal(size=(100, 3)), rng.integers(0, 10, 100))
    [node, *_] = onnx.load_model_from_string(bytes(treeport.to_onnx(forest))).graph.node
    assert len(onnx.helper.get_node_attr_value(node, "tree_roots")) == 3


def test_a_threshold_moved_by_one_float32_step_is_caught():
    model = zoo.get("ir_one_feature").model
    thresholds = model.trees[0].threshold.copy()
    thresholds[0] = floats.next32(thresholds[0])
    moved = replace(model, trees=(replace(model.trees[0], threshold=thresholds), *model.trees[1:]))
    assert not treeport.verify(replace(treeport.to_onnx(model), model=moved)).ok
