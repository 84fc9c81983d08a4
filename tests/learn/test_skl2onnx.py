import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.zoo.learned import orchard

X, CLASSES = load_wine(return_X_y=True)
NAMES = np.array(["barolo", "grignolino", "barbera"])[CLASSES]


def run(proto, rows):
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    if isinstance(rows, pd.DataFrame):
        columns = [rows[[name]].to_numpy() for name in rows]
        feed = {port.name: c for port, c in zip(session.get_inputs(), columns, strict=True)}
    else:
        feed = {"X": rows}
    return dict(zip([o.name for o in session.get_outputs()], session.run(None, feed), strict=True))


def assert_same_classes(estimator, rows, **options):
    outputs = run(skl2onnx.to_onnx(estimator, rows[:1], **options), rows)
    assert outputs["label"].tolist() == estimator.predict(rows).tolist()
    np.testing.assert_allclose(outputs["probabilities"], estimator.predict_proba(rows), atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "y"), [("ID3Classifier", CLASSES), ("C45Classifier", NAMES), ("CARTClassifier", NAMES)]
)
def test_a_pipeline_with_pca_converts(name, y, dtype):
    pipeline = make_pipeline(StandardScaler(), PCA(4), getattr(treeport, name)(max_depth=3))
    # Other rows than it was trained on, since C4.5's thresholds lie on training values.
    assert_same_classes(pipeline.fit(X[::2].astype(dtype), y[::2]), X[1::2].astype(dtype))


def test_a_regressor_gives_one_column():
    pipeline = make_pipeline(PCA(3), treeport.CARTRegressor(max_depth=4)).fit(X, X[:, 0])
    outputs = run(skl2onnx.to_onnx(pipeline, X[:1]), X)
    np.testing.assert_array_equal(outputs["variable"], pipeline.predict(X)[:, None])


def frame():
    table, sweetness = orchard()
    rows = pd.DataFrame({"colour": [c or "none" for c in table["色泽"]], "density": table["密度"]})
    return rows.astype({"colour": object}), sweetness > 1


def test_text_columns_and_gaps_reach_the_tree():
    rows, y = frame()
    assert_same_classes(treeport.C45Classifier().fit(rows, y), rows)


def test_earlier_steps_may_use_the_ml_operators_too():
    rows, y = frame()
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    assert_same_classes(make_pipeline(encoder, treeport.CARTClassifier()).fit(rows, y), rows)


def test_a_search_converts():
    search = GridSearchCV(treeport.CARTClassifier(), {"max_depth": [1, 3]}, cv=2).fit(X, CLASSES)
    assert_same_classes(search, X)


def vote(*members):
    treeport.register_with_skl2onnx()
    named = [(str(number), member) for number, member in enumerate(members)]
    return VotingClassifier(named, voting="soft", flatten_transform=False).fit(X, CLASSES)


def test_a_vote_among_trees_converts_with_or_without_a_zipmap():
    trees = vote(treeport.CARTClassifier(max_depth=2), treeport.C45Classifier())
    assert_same_classes(trees, X, options={"zipmap": False})
    rows = X.astype(np.float32)  # ZipMap takes no doubles.
    maps = run(skl2onnx.to_onnx(trees, rows[:1]), rows)["output_probability"]
    np.testing.assert_allclose(pd.DataFrame(maps), trees.predict_proba(rows), atol=1e-7)


def test_later_steps_may_use_the_ml_operators_too():
    treeport.register_with_skl2onnx()
    rows = X.astype(np.float32)
    stack = StackingClassifier([("tree", treeport.CARTClassifier(max_depth=2))], cv=2)
    proto = skl2onnx.to_onnx(stack.fit(rows, CLASSES), rows[:1], options={"zipmap": False})
    assert run(proto, rows)["label"].tolist() == stack.predict(rows).tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_a_mix_with_other_trees_is_refused(order):
    members = [treeport.CARTClassifier(max_depth=2), DecisionTreeClassifier(max_depth=2)][::order]
    with pytest.raises(treeport.TreeportError, match="one library only"):
        skl2onnx.to_onnx(vote(*members), X[:1])


def test_an_opset_that_is_too_old_is_refused():
    with pytest.raises(treeport.TreeportError, match="target_opset"):
        skl2onnx.to_onnx(treeport.CARTClassifier().fit(X, CLASSES), X[:1], target_opset=15)


def test_the_first_conversion_needs_no_set_up_and_fitting_does_not_import_skl2onnx():
    script = """
import sys, numpy, treeport
rows = numpy.eye(3, dtype="float32")
tree = treeport.CARTClassifier().fit(rows, [0, 1, 2])
assert "skl2onnx" not in sys.modules
import skl2onnx
print(*(o.name for o in skl2onnx.to_onnx(tree, rows, options={"zipmap": False}).graph.output))
"""
    assert words_printed_by(script) == ["label", "probabilities"]


def test_registering_covers_every_estimator():
    script = """
import skl2onnx, treeport
treeport.register_with_skl2onnx()
names = [name for name in treeport.__all__ if name.endswith(("Classifier", "Regressor"))]
print(*(skl2onnx.get_model_alias(getattr(treeport, name)) for name in names))
"""
    assert words_printed_by(script) == ["TreeportTree"] * 4


def words_printed_by(script):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
