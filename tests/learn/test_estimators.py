import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import treeport
from tests.support import converted
from tests.zoo.learned import FISH, orchard
from treeport import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
from treeport.errors import TreeportWarning

KINDS = [ID3Classifier, C45Classifier, CARTClassifier, CARTRegressor]
TABLE, SWEETNESS = orchard()
IS_SWEET = (SWEETNESS > 1.4).astype(int)


@pytest.mark.parametrize("kind", KINDS)
def test_scikit_learns_own_checks_pass(kind):
    results = check_estimator(kind(), on_skip=None)
    # That one runs only if SciPy was imported with SCIPY_ARRAY_API set.
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {
        "check_array_api_input"
    }
    assert len(results) > 50


def test_they_work_without_scikit_learn():
    script = """
import pickle, sys
sys.modules["sklearn"] = sys.modules["pandas"] = sys.modules["scipy"] = None
import treeport
for name in "ID3Classifier", "C45Classifier", "CARTClassifier", "CARTRegressor":
    tree = getattr(treeport, name)().set_params(max_depth=3)
    tree = pickle.loads(pickle.dumps(tree.fit([["a"], ["b"]] * 3, [0, 1] * 3)))
    print(tree, tree.score([["a"], ["b"]], [0, 1]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == [f"{kind.__name__}(max_depth=3) 1.0" for kind in KINDS]


def test_a_search_tunes_a_tree_on_a_frame_with_text():
    search = GridSearchCV(C45Classifier(), {"max_depth": [1, 4]}, cv=3)
    search.fit(pd.DataFrame(TABLE), IS_SWEET)
    assert search.best_params_ == {"max_depth": 4}
    assert treeport.verify(treeport.to_python(search)).ok


def test_a_pipeline_that_ends_in_one_is_folded():
    X = np.random.default_rng(0).normal(size=(60, 3))
    pipeline = make_pipeline(StandardScaler(), CARTClassifier()).fit(X, X[:, 0] > X[:, 1])
    assert treeport.verify(treeport.to_python(pipeline), data=X).ok


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_the_same_tree(kind):
    categories = pd.DataFrame(TABLE).astype({"色泽": "category", "is firm": "boolean"})
    records = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]
    tables = [pd.DataFrame(TABLE), categories, pl.DataFrame(TABLE), pa.table(TABLE), records]
    expected = treeport.to_dict(kind(max_depth=3).fit(TABLE, IS_SWEET))
    for table in tables:
        assert treeport.to_dict(kind(max_depth=3).fit(table, IS_SWEET)) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_ties_go_to_the_first_column(kind):
    x = np.arange(12) / 10
    table = {"b": -x, "a": x, "c": np.where(x < 0.55, "low", "high")}
    for names in ("bac", "abc", "cab"):
        # C4.5 charges a threshold for its choice, so the text column does not tie.
        columns = {n: table[n] for n in names if kind is not C45Classifier or n != "c"}
        [root] = treeport.to_dict(kind().fit(columns, (x < 0.55) * 1))
        assert root == next(iter(columns))


@pytest.mark.parametrize("kind", [C45Classifier, CARTClassifier, CARTRegressor])
def test_a_weight_counts_as_that_many_copies(kind):
    weights = np.arange(len(IS_SWEET)) % 3
    repeated = {name: np.repeat(np.array(x, object), weights) for name, x in TABLE.items()}
    complete = pd.DataFrame(TABLE).dropna()
    ours = kind(max_depth=3).fit(TABLE, IS_SWEET, weights)
    copies = kind(max_depth=3).fit(repeated, IS_SWEET.repeat(weights))
    np.testing.assert_allclose(
        ours.model_.predict_raw(complete), copies.model_.predict_raw(complete)
    )


@pytest.mark.parametrize("choice", [["b"], [1], [-1], [False, True]])
def test_categorical_features_go_by_name_position_or_mask(choice):
    table = {"a": [1, 2, 3, 4], "b": [1, 2, 3, 1]}
    for kind in (ID3Classifier, CARTClassifier):
        model = converted(kind(categorical_features=choice).fit(table, [0, 1, 0, 0]))
        assert [feature.categories for feature in model.features] == [None, (1, 2, 3)]


@pytest.mark.parametrize("kind", KINDS)
def test_missing_and_unseen_values_follow_the_heaviest_branch(kind):
    tree = kind().fit([["a"]] * 2 + [["b"]] * 5 + [["c"]] * 2, [0] * 2 + [1] * 5 + [0] * 2)
    assert tree.predict([[None], ["new"], ["a"]]).tolist() == [1, 1, 0]


def test_id3_gives_the_majority_when_features_run_out_and_solves_xor():
    tree = ID3Classifier().fit([[0], [0], [0], [1]], ["x", "y", "y", "x"])
    assert treeport.to_dict(tree) == {"x0": {0: "y", 1: "x"}}
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert ID3Classifier().fit(corners, [0, 1, 1, 0]).score(corners, [0, 1, 1, 0]) == 1


def test_values_that_a_node_lacks_share_a_leaf_when_there_are_very_many():
    code = np.arange(1000) % 500
    half = np.where(np.arange(1000) < 500, code < 490, code < 495)
    tree = ID3Classifier().fit({"half": half, "code": code}, np.where(code < 490, 2, code % 2))
    assert converted(tree).node_count < 520


@pytest.mark.parametrize(
    ("options", "leaves"),
    [
        ({}, 3),
        ({"max_depth": 1}, 2),
        ({"min_samples_split": 4}, 2),
        ({"min_samples_leaf": 2}, 2),
        ({"min_impurity": 0.92}, 2),
        ({"min_gain": 0.42}, 1),
        ({"min_gain": 0.41}, 3),
    ],
)
def test_each_stopping_rule_stops(options, leaves):
    assert ID3Classifier(**options).fit(*FISH).get_n_leaves() == leaves


@pytest.mark.parametrize("pruning", ["pre", "post"])
@pytest.mark.parametrize("kind", [ID3Classifier, CARTClassifier, CARTRegressor])
def test_held_out_rows_prune_away_noise(kind, pruning):
    random = np.random.default_rng(0)
    X = random.normal(size=(1400, 3))
    y = ((X[:, 0] > 0) ^ (random.random(1400) < 0.2)) * 1
    full, pruned = (kind(pruning=p).fit(X[:400], y[:400]) for p in (None, pruning))
    assert 1 < pruned.get_n_leaves() < full.get_n_leaves() / 3
    assert pruned.score(X[400:], y[400:]) > full.score(X[400:], y[400:])


@pytest.mark.parametrize(
    ("tree", "arguments", "message"),
    [
        (ID3Classifier(max_depth=0), {}, "max_depth must be a whole number of at least 1"),
        (ID3Classifier(pruning="error"), {}, "pruning cannot be 'error' for ID3"),
        (C45Classifier(confidence=0.9), {}, "confidence must be a number from"),
        (CARTClassifier(ccp_alpha=float("nan")), {}, "ccp_alpha must be"),
        (CARTClassifier(categorical_features=["z"]), {}, 'no column "z"'),
        (CARTClassifier(categorical_features=[7]), {}, "holds 7"),
        (CARTClassifier(), {"y": [0, 1]}, "5 rows, but y has 2"),
        (CARTClassifier(), {"y": ["a", None, "b", "a", "a"]}, "missing"),
        (CARTRegressor(), {}, "must hold numbers"),
        (CARTClassifier(), {"sample_weight": [1, 1, 1, 1, -1]}, "negative"),
        (CARTClassifier(), {"X": [[np.inf]] * 5}, "infinity in row 1"),
        (CARTClassifier(), {"X": [[datetime.date(2020, 1, 1)]] * 5}, "dates"),
        (CARTClassifier(), {"X_val": FISH[0], "y_val": FISH[1]}, "Set pruning"),
        (CARTClassifier(pruning="post"), {"X_val": FISH[0]}, "both"),
        (CARTClassifier(pruning="post"), {"X_val": FISH[0], "y_val": [1] * 5}, "No label"),
    ],
)
def test_bad_input_names_its_cause(tree, arguments, message):
    with pytest.raises(treeport.TreeportError, match=message):
        tree.fit(**{"X": FISH[0], "y": FISH[1]} | arguments)


def test_an_unfitted_tree_cannot_be_exported():
    with pytest.raises(treeport.TreeportError, match="not fitted"):
        treeport.to_python(CARTClassifier())


@pytest.mark.parametrize(
    ("values", "warning"),
    [([f"{k}.5" for k in range(9)] + ["nan"], "numbers as text"), ([*"yn?yn"] * 2, 'holds "\\?"')],
)
def test_cells_that_were_left_as_text_get_a_warning(values, warning, recwarn):
    X, y = {"a": values}, [0, 1] * 5
    with pytest.warns(TreeportWarning, match=warning):
        treeport.C45Classifier().fit(X, y)
    with pytest.warns(TreeportWarning, match=warning):
        treeport.information_gain(values, y)
    treeport.C45Classifier(categorical_features=["a"]).fit(X, y)
    assert not recwarn


@pytest.mark.parametrize("threshold", ["3", float("nan")])
def test_a_threshold_must_be_a_number(threshold):
    with pytest.raises(treeport.TreeportError, match="threshold must be a number"):
        treeport.information_gain([1.0, 4.0], [0, 1], threshold=threshold)
