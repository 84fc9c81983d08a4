import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from packaging.version import Version
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests import zoo
from tests.random_models import NUMERIC, random_model
from tests.support import assert_verifies
from treeport.errors import InputError
from treeport.ir import CategorySplit, Feature, Forest, Origin, Target, TreeDraft
from treeport.runtimes.onnx import read

X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
THREE = np.digitize(X[:, 0], [-0.5, 0.5])


def session(content):
    return onnxruntime.InferenceSession(bytes(content))


def by_category(name, categories):
    """Gives 1 for the first category, 2 for a missing value, and 3 otherwise."""
    draft = TreeDraft()
    draft.split_categorical(0, 0, CategorySplit({0: 0}, 2), 1, 3)
    return Forest([Feature(name, categories)], [draft.finish(value=[0, 1, 2, 3])])


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (RandomForestClassifier(3, random_state=0), THREE),
        (RandomForestClassifier(3, random_state=0), THREE > 0),
        (RandomForestClassifier(3, random_state=0), THREE * 2.0),
        (GradientBoostingClassifier(n_estimators=3), np.where(THREE > 0, "yes", "no")),
        (DecisionTreeRegressor(max_depth=3), X[:, 1]),
        (DecisionTreeRegressor(max_depth=3), X[:, 1:]),
    ],
    ids=["integers", "booleans", "floats", "text", "regression", "two_regressions"],
)
def test_a_caller_of_skl2onnx_can_switch(estimator, y):
    estimator.fit(X, y)
    options = {"zipmap": False} if hasattr(estimator, "classes_") else None
    theirs = session(skl2onnx.to_onnx(estimator, X, options=options).SerializeToString())
    ours = session(treeport.to_onnx(estimator, input_type="float32"))
    assert [(i.name, i.type) for i in ours.get_inputs()] == [("X", "tensor(float)")]
    names = [output.name for output in theirs.get_outputs()]
    assert [output.name for output in ours.get_outputs()] == names
    for mine, other in zip(ours.run(names, {"X": X}), theirs.run(names, {"X": X}), strict=True):
        assert (mine.shape, mine.dtype.kind) == (other.shape, other.dtype.kind)
        assert mine.tolist() == pytest.approx(other, abs=1e-6)


def test_save_writes_the_binary_model_or_its_text(tmp_path):
    model = random_model(0, targets="softmax")
    export = treeport.to_onnx(model)
    export.save(tmp_path / "m.onnx")
    export.save(tmp_path / "m.onnxtxt")
    assert onnx.load(tmp_path / "m.onnx") == onnx.parser.parse_model(str(export))
    assert (tmp_path / "m.onnxtxt").read_bytes().decode() == str(export)
    for name in ("m.onnx", "m.onnxtxt"):
        assert_verifies(replace(read(tmp_path / name), model=model))


def test_the_binary_model_says_what_it_is():
    model = replace(random_model(0, features=NUMERIC), origin=Origin(note='A "summary".'))
    proto = onnx.load_model_from_string(bytes(treeport.to_onnx(model, input_type="float32")))
    assert 'A "summary".' in proto.doc_string
    assert "0: age\n  1: income" in proto.doc_string
    settings = json.loads(proto.metadata_props[0].value)
    assert (settings["input_type"], settings["features"]) == ("float32", ["age", "income"])


def test_an_empty_batch_gives_empty_outputs():
    export = treeport.to_onnx(random_model(0, features=NUMERIC, targets="sigmoid"))
    label, probabilities = session(export).run(None, {"X": np.empty((0, 2))})
    assert (label.shape, probabilities.shape) == ((0,), (0, 2))


def test_gaps_in_a_text_column_count_as_missing():
    run = session(treeport.to_onnx(by_category("kind", ("a", "b")))).run
    column = np.array([["a"], [None], [np.nan], [pd.NA], [""], ["b"], ["new"]], object)
    assert run(None, {"kind": column})[0].ravel().tolist() == [1, 2, 2, 2, 2, 3, 3]


def test_a_category_never_counts_as_missing():
    export = treeport.to_onnx(by_category("kind", ("None", "", "nan", "<NA>")))
    column = np.array([["None"], [""], ["<missing 1>"]], object)
    assert session(export).run(None, {"kind": column})[0].ravel().tolist() == [1, 3, 2]
    assert_verifies(export)


@pytest.mark.parametrize(
    ("name", "port"),
    [("variable", "variable_"), ("", "_"), ("scores", "scores"), ("double", "double"), ("N", "N")],
)
def test_a_column_may_have_any_name(name, port):
    export = treeport.to_onnx(by_category(name, ("a b", "a")))
    assert [given.name for given in session(export).get_inputs()] == [port]
    assert_verifies(export)


def test_a_nul_in_a_category_is_kept_or_needs_a_newer_onnx():
    export = treeport.to_onnx(by_category("kind", ("a\0b", "a")))
    if Version(onnx.__version__) >= Version("1.24"):
        assert_verifies(export)
    else:
        with pytest.raises(treeport.TreeportError, match=r"onnx>=1\.24"):
            bytes(export)


@pytest.mark.parametrize(
    "classes", [[(0.5, 1.5)], [(2**70, 2**70 + 1)], [("a", "b"), (0, 1)], [(False, True), (0.5, 2)]]
)
def test_labels_come_back_as_their_values(classes):
    model = random_model(0, features=NUMERIC, targets=[Target(listed, 2) for listed in classes])
    assert_verifies(treeport.to_onnx(model))


def test_a_template_can_add_metadata(tmp_path):
    template = tmp_path / "onnx" / "model.onnxtxt.j2"
    template.parent.mkdir()
    opening = '{% extends "builtin/onnx/model.onnxtxt.j2" %}{% block metadata %}'
    template.write_text(opening + '"owner": "risk",{% endblock %}')
    export = treeport.to_onnx(random_model(0), templates=tmp_path)
    assert session(export).get_modelmeta().custom_metadata_map["owner"] == "risk"
    template.write_text(opening + "owner{% endblock %}")
    with pytest.raises(InputError, match="not a valid ONNX model"):
        treeport.to_onnx(random_model(0), templates=tmp_path)


def test_an_unknown_input_type_is_refused():
    with pytest.raises(InputError, match="Choose from: float64"):
        treeport.to_onnx(random_model(0), input_type="double")


@pytest.mark.parametrize("content", [b"", b"\x08\x0a\x3a\xff", b"< not onnx", b"\xff" * 20])
def test_verifying_a_damaged_file_names_the_fault(tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(treeport.TreeportError, match=r"damaged|not a valid|cannot load"):
        treeport.verify(replace(read(tmp_path / "m.onnx"), model=random_model(0)))


@pytest.mark.parametrize(
    "other",
    [{"features": NUMERIC[:1]}, {"features": NUMERIC, "targets": "sigmoid"}],
    ids=["features", "task"],
)
def test_verifying_against_a_different_kind_of_model_says_so(other):
    export = treeport.to_onnx(random_model(0, features=NUMERIC))
    with pytest.raises(InputError, match="ones you meant"):
        treeport.verify(replace(export, model=random_model(0, **other)))


def test_a_saved_export_remembers_its_offset(tmp_path):
    case = zoo.get("xgboost_base_margin")
    treeport.to_onnx(case.model).save(tmp_path / "model.onnx")
    assert_verifies(tmp_path / "model.onnx", case.source, data=case.data)


def test_a_saved_export_remembers_the_names_that_its_contributions_have(tmp_path):
    tree = DecisionTreeRegressor(max_depth=2).fit(X, THREE)
    named = treeport.convert(tree, feature_names=["a", "b", "c"])
    treeport.to_onnx(treeport.with_outputs(named, contributions=True)).save(tmp_path / "m.onnx")
    assert_verifies(tmp_path / "m.onnx", tree)
