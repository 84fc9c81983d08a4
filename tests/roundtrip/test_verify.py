import copy

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import treeport
from tests.support import assert_verifies

X, Y = load_iris(return_X_y=True, as_frame=True)


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, Y)


def test_it_compares_with_the_estimator_that_was_exported(forest):
    alone = assert_verifies(treeport.to_python(forest))
    assert alone.compared_with.startswith("scikit-learn")
    assert (alone.mismatches, alone.leaf_coverage, alone.sampled) == (0, 1, False)
    assert assert_verifies(treeport.to_python(forest), data=X).rows == alone.rows + len(X)


def test_without_an_estimator_it_says_that_it_compared_with_the_ir(forest):
    report = assert_verifies(treeport.to_python(treeport.convert(forest)))
    assert "treeport's own model (the IR)" in str(report)


def test_renamed_classes_and_features_still_compare(forest):
    model = treeport.convert(forest, feature_names=list("abcd"), class_names=["x", "y", "z"])
    assert_verifies(treeport.to_python(model), forest)


def test_names_given_to_only_one_side_are_matched_by_position(tmp_path):
    unnamed = RandomForestClassifier(2, random_state=0).fit(X.to_numpy(), Y)
    treeport.to_python(treeport.convert(unnamed, data=X)).save(tmp_path / "named.py")
    treeport.to_python(unnamed).save(tmp_path / "unnamed.py")
    assert_verifies(tmp_path / "named.py", unnamed)
    assert_verifies(tmp_path / "unnamed.py", unnamed, data=X)


def test_a_mismatch_shows_the_row_and_both_answers(forest):
    retrained = RandomForestClassifier(5, max_depth=3, random_state=1).fit(X, Y)
    report = treeport.verify(treeport.to_python(forest), retrained)
    assert not report
    example = report.examples[0]
    row = X[:1].assign(**{name: np.float64(value) for name, value in example.row.items()})
    assert example.expected["probabilities"] == retrained.predict_proba(row)[0].tolist()
    assert example.actual["probabilities"] == forest.predict_proba(row)[0].tolist()
    assert all(str(part) in str(report) for part in (example.row, example.expected, example.actual))


def test_a_saved_export_is_run_as_it_is_on_disk(forest, tmp_path):
    path = tmp_path / "model.py"
    treeport.to_python(forest).save(path)
    assert_verifies(path, forest)
    path.write_text(path.read_text().replace(" <= ", " < ", 1))
    assert not treeport.verify(path, forest).ok
    with pytest.raises(treeport.TreeportError, match="Pass it as original"):
        treeport.verify(path)


def test_an_estimator_changed_after_the_export_is_noticed(forest):
    changed = copy.deepcopy(forest)
    export = treeport.to_python(changed)
    changed.estimators_[0].tree_.threshold[0] += 1e-6
    assert not treeport.verify(export).ok


def test_rows_that_the_library_refuses_are_counted_and_still_checked():
    booster = GradientBoostingClassifier(n_estimators=2, random_state=0).fit(X, Y)
    [note] = assert_verifies(treeport.to_python(booster)).notes
    assert "does not accept" in note


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda forest: (str(treeport.to_python(forest)),), "export's text"),
        (lambda forest: (forest,), "Cannot verify a RandomForestClassifier"),
        (lambda forest: (treeport.to_python(forest), 3), "Cannot convert a int"),
        (
            lambda forest: (
                treeport.to_python(forest),
                RandomForestClassifier(2).fit(*load_wine(return_X_y=True)),
            ),
            "not a feature of the model",
        ),
    ],
)
def test_the_wrong_thing_to_compare_is_refused(forest, make, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.verify(*make(forest))
