import math
import random

import catboost
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests import zoo
from tests.importers.onnx.graphs import classifier, ml, regressor
from tests.random_models import FEATURES, NUMERIC, deep_model, random_model
from tests.support import assert_verifies, converted, loaded, shared_file
from tests.zoo.onnx import by_onnxmltools, by_skl2onnx, table
from treeport.errors import InvalidModelError, UnsupportedError
from treeport.ir import Aggregation
from treeport.roundtrip.probes import probe_rows


def assert_imports_exactly(proto, data=None, **options):
    export = treeport.to_python(treeport.convert(proto, **options))
    report = assert_verifies(export, proto, data=data)
    assert report.compared_with.startswith("onnxruntime")
    return report


def test_a_file_from_2019_with_a_scaler_a_zipmap_and_one_row_per_call():
    path = shared_file("models/onnx_2019_scaler_lightgbm.onnx")
    model = loaded(path)
    assert (model.classes, len(model.trees), len(model.features)) == ([0, 1, 2], 9, 2)
    assert assert_verifies(treeport.to_onnx(model), onnx.load(path)).leaf_coverage == 1


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize("missing", [0, 1])
def test_each_comparison_and_missing_direction(mode, missing):
    changes = {
        "nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"],
        "nodes_missing_value_tracks_true": [missing, 0, 0],
    }
    for input_type in (TensorProto.FLOAT, TensorProto.DOUBLE):
        proto = regressor(input_type=input_type, **changes)
        assert_imports_exactly(proto, [[1], [2], [3], [None]])


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT"])
@pytest.mark.parametrize("threshold", [math.inf, -math.inf, math.nan, 0.0])
def test_thresholds_that_are_not_ordinary_numbers(mode, threshold):
    modes = [f"BRANCH_{mode}", "LEAF", "LEAF"]
    proto = regressor(nodes_modes=modes, nodes_values=[threshold, 0.0, 0.0])
    assert_imports_exactly(proto, [[-math.inf], [-3e38], [0], [math.inf], [None]])


@pytest.mark.parametrize("input_type", [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64])
def test_a_scaler_is_folded_in_its_own_arithmetic(input_type):
    scaler = ml("Scaler", ["X"], ["scaled"], offset=[0.1], scale=[0.07])
    assert_imports_exactly(regressor([scaler], input_type=input_type), [[28], [29]])


@pytest.mark.parametrize(
    "proto",
    [
        classifier({0: (0.2, 0.7)}),
        classifier({0: (0.2, 0.7)}, post_transform="LOGISTIC"),
        classifier({0: (-0.2, 0.3)}, base_values=[0.1]),
        classifier({0: (-0.2, 0.3)}, post_transform="LOGISTIC", base_values=[0.1]),
        classifier({0: (0.2, -0.3), 1: (-0.2, 0.3)}, (0, 1), post_transform="SOFTMAX"),
        classifier({0: (1.0, 0.0), 2: (0.0, 2.0)}, (5, 6, 7), post_transform="LOGISTIC"),
        regressor(aggregate_function="AVERAGE", base_values=[5.0]),
    ],
    ids=["votes", "positive", "margin", "logistic", "two_columns", "three", "average"],
)
def test_each_form_of_output(proto):
    assert_imports_exactly(proto)


@pytest.mark.parametrize("tree_count", [6, 10, 14])
def test_a_forests_ties_break_as_its_float32_sum_does(tree_count):
    X, y = table()
    forest = RandomForestClassifier(tree_count, random_state=0)
    proto = by_skl2onnx(forest, X[:30], y[30:60] > 0.5).source
    assert np.any(forest.predict_proba(X)[:, 1] == 0.5)
    assert assert_imports_exactly(proto, X).near_ties == 0


@pytest.mark.parametrize(
    ("settings", "options"),
    [({"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, {}), ({}, {"split": 2})],
    ids=["averaged", "split_in_parts"],
)
def test_lightgbm_regressors(settings, options):
    X, y = table()
    booster = lightgbm.LGBMRegressor(n_estimators=4, verbose=-1, **settings).fit(X, y)
    assert_imports_exactly(by_onnxmltools("lightgbm", booster, X, **options).source, X)


def test_catboosts_own_export(tmp_path):
    X, y = table()
    booster = catboost.CatBoostClassifier(3, depth=2, verbose=0, allow_writing_files=False)
    booster.fit(X, (y > 0.5) * 1).save_model(str(tmp_path / "m.onnx"), format="onnx")
    assert_imports_exactly(onnx.load(tmp_path / "m.onnx"), X)


def test_codes_and_classes_can_be_given_names():
    proto = zoo.get("onnx_lightgbm_categories").source
    options = {
        "feature_names": ["a", "b", "day"],
        "categories": {"day": ["mon", "tue", "wed", "thu", "fri", "sat"]},
        "class_names": ["no", "yes"],
    }
    assert_imports_exactly(proto, **options)
    named, plain = treeport.convert(proto, **options), treeport.convert(proto)
    assert named.predict_raw([[0, 300, "fri"]]) == plain.predict_raw([[0, 300, 4]])


@pytest.mark.parametrize(
    "model",
    [
        *(
            random_model(1, features=features, targets=targets)
            for features in (NUMERIC, NUMERIC + FEATURES[3:6])
            for targets in ("regression", "exp", "sigmoid", "inclusive_cut", "softmax")
        ),
        random_model(2, features=NUMERIC, targets="votes", aggregation=Aggregation.MEAN),
        random_model(2, features=FEATURES[3:5], splits=0),
        deep_model(1000),
    ],
)
def test_treeports_own_exports_come_back(model):
    proto = onnx.load_model_from_string(bytes(treeport.to_onnx(model)))
    again, rows = converted(proto), probe_rows(model, max_rows=500).rows
    assert (again.feature_names, again.classes) == (model.feature_names, model.classes)
    assert np.array_equal(again.raw_scores(rows), model.raw_scores(rows))
    assert np.array_equal(again.predict(rows), model.predict(rows))
    assert_verifies(treeport.to_onnx(again), proto)


def test_verify_takes_another_converters_file(tmp_path):
    X, y = table()
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    onnx.save(by_skl2onnx(tree, X, y).source, tmp_path / "theirs.onnx")
    # This converter drops the way that missing values go, and nothing else.
    report = treeport.verify(tmp_path / "theirs.onnx", tree, data=X)
    assert 0 < report.mismatches < report.rows / 2
    assert all(None in example.row.values() for example in report.examples)


@pytest.mark.parametrize(
    ("proto", "named"),
    [
        (regressor(aggregate_function="MAX"), "by MAX"),
        (regressor(post_transform="PROBIT"), "PROBIT"),
        (regressor(post_transform="LOGISTIC"), "runtimes disagree"),
        (regressor(nodes_modes=["BRANCH_NEAR", "LEAF", "LEAF"]), "BRANCH_NEAR"),
        (regressor([helper.make_node("Erf", ["X"], ["size"])]), r'"size" \(Erf\)'),
        (regressor([helper.make_node("Identity", ["X"], ["x"], domain="my")]), "my.Identity"),
        (regressor(after=[helper.make_node("ReduceSum", ["y"], ["z"])]), "over all rows"),
        (regressor(input_type=TensorProto.FLOAT16), 'input "X"'),
        (classifier({0: (-1.0, 1.0), 2: (-2.0, 2.0)}, (5, 6, 7)), "class without a score"),
        (classifier({0: (0.8, 0.1), 1: (0.2, 0.9)}), "runtimes disagree"),
        (classifier({0: (-0.2, 0.3)}, base_values=[0.1, 0.2]), "runtimes disagree"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_understood_is_refused_by_name(proto, named):
    with pytest.raises(UnsupportedError, match=named):
        treeport.convert(proto)


@pytest.mark.parametrize(
    "proto",
    [
        regressor([helper.make_node("Abs", ["X"], ["size"])]),
        regressor([ml("Scaler", ["X"], ["x"], offset=[0.1], scale=[-0.07])]),
        regressor(after=[helper.make_node("Tanh", ["y"], ["z"])]),
    ],
    ids=["abs", "negative scale", "tanh"],
)
def test_what_does_not_fold_becomes_a_program(proto):
    assert_imports_exactly(proto, [[-30], [-28], [0], [None]])


def constant(name, value):
    return helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(value))


@pytest.mark.parametrize("kind", ["Floor", "Ceil", "Relu"])
def test_equality_after_a_step_that_merges_numbers(kind):
    tests = {"nodes_modes": ["BRANCH_EQ", "LEAF", "LEAF"], "nodes_values": [0.0] * 3}
    proto = regressor([helper.make_node(kind, ["X"], ["merged"])], **tests)
    rows = np.float32([[-1.5], [-0.5], [0], [0.5]])
    [expected] = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"X": rows})
    assert treeport.convert(proto, check=False).predict(rows).tolist() == expected[:, 0].tolist()
    assert_imports_exactly(proto)
    without_the_step = treeport.to_python(treeport.convert(regressor(**tests)))
    assert not treeport.verify(without_the_step, proto).ok


@pytest.mark.parametrize("count", [3, 70])
def test_a_sum_rounds_after_each_term(count):
    terms = ["X", *["tiny"] * (count - 1)]
    before = [constant("tiny", np.float32([1e-7])), helper.make_node("Sum", terms, ["sum"])]
    assert_imports_exactly(regressor(before), [[2.0]], check=False)


@pytest.mark.parametrize(
    "node",
    [
        helper.make_node("ReduceMean", ["y"], ["z"], axes=[0]),
        helper.make_node("ReduceMax", ["y"], ["z"], axes=[-2]),
        helper.make_node("Softmax", ["y"], ["z"], axis=0),
        helper.make_node("LpNormalization", ["y"], ["z"], axis=0),
        helper.make_node("ArgMax", ["y"], ["z"]),
        helper.make_node("CumSum", ["y", "zero"], ["z"]),
    ],
    ids=lambda node: node.op_type,
)
def test_a_node_that_mixes_the_rows_of_a_batch_is_refused(node):
    proto = regressor(after=[constant("zero", np.array(0)), node])
    with pytest.raises(UnsupportedError, match=rf"\({node.op_type}\): it mixes the rows"):
        treeport.convert(proto, check=False)


def test_a_graph_without_trees_is_refused():
    X, y = table()
    with pytest.raises(UnsupportedError, match="no trees"):
        treeport.convert(by_skl2onnx(LinearRegression(), X, y).source)


@pytest.mark.parametrize(
    "options",
    [
        {"features": FEATURES[2:3]},
        {"features": FEATURES[6:7]},
        {"derived": 1},
        {"aggregation": Aggregation.FIRST_MATCH},
        {"aggregation": Aggregation.WEIGHTED_MEDIAN},
        {"targets": "softplus"},
    ],
    ids=["missing_range", "codes", "derived", "rules", "median", "softplus"],
)
def test_own_exports_with_more_steps_come_back_as_programs(options):
    model = random_model(0, **{"features": NUMERIC} | options)
    proto = onnx.load_model_from_string(bytes(treeport.to_onnx(model)))
    rows = probe_rows(model, max_rows=500).rows
    ours, theirs = converted(proto).answer(rows).outputs, model.answer(rows).outputs
    np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("options", [{"linear": True}, {"targets": "two_labels"}], ids=str)
def test_own_exports_beyond_the_importer_are_refused(options):
    export = treeport.to_onnx(random_model(0, **{"features": NUMERIC} | options))
    with pytest.raises(UnsupportedError, match="Convert the model that the graph was made"):
        treeport.convert(onnx.load_model_from_string(bytes(export)))


def test_a_zipmap_of_unsorted_labels_keeps_the_class_order():
    proto = classifier({0: (1.0, 0.0), 1: (0.5, 0.25), 2: (0.0, 2.0)}, (7, 5, 6))
    proto.graph.node.append(ml("ZipMap", ["p"], ["zipped"], classlabels_int64s=[7, 5, 6]))
    proto.graph.output[1].name = "zipped"
    assert_imports_exactly(proto)


def test_a_tensor_in_another_file_is_not_opened():
    proto = regressor()
    tensor = proto.graph.initializer.add(name="far", data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    with pytest.raises(UnsupportedError, match="another file"):
        treeport.convert(proto)


@pytest.mark.parametrize(
    "changes",
    [
        {"nodes_truenodeids": [0, 0, 0]},
        {"nodes_truenodeids": [9, 0, 0]},
        {"nodes_nodeids": [0, 1, 1]},
        {"nodes_featureids": [4, 0, 0]},
        {"nodes_values": [1.0]},
        {"target_ids": [0, -1]},
        {"target_nodeids": [1, 7]},
        {"target_weights": [math.nan, 1.0]},
        {"base_values": [1.0, 2.0]},
        {"n_targets": 0},
    ],
    ids=str,
)
def test_a_graph_that_contradicts_itself_is_refused(changes):
    with pytest.raises(InvalidModelError):
        treeport.convert(regressor(**changes))


@pytest.mark.parametrize("is_own", [False, True])
def test_a_damaged_file_gives_a_treeport_error(tmp_path, is_own):
    content = zoo.get("onnx_scaled_boosting_of_three_classes").source.SerializeToString()
    if is_own:
        content = bytes(
            treeport.to_onnx(random_model(0, features=FEATURES[3:6], targets="sigmoid"))
        )
    rng, refused = random.Random(0), 0
    for trial in range(60):
        damaged = bytearray(content if trial % 10 else content[: rng.randrange(1, len(content))])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        (tmp_path / "m.onnx").write_bytes(damaged)
        try:
            treeport.load(tmp_path / "m.onnx")
        except treeport.TreeportError:
            refused += 1
    assert refused > 12
