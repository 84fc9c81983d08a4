import copy

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, load_wine
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests.support import assert_verifies
from treeport.ir import Feature, Forest, LinearLeaf, TreeDraft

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
    assert "treeport's own model. It does not check the import" in str(report)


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


def test_a_source_with_other_labels_is_a_mismatch(forest):
    relabelled = copy.deepcopy(forest).fit(X, Y + 10)
    report = treeport.verify(treeport.to_python(forest), relabelled)
    assert report.mismatches == report.rows
    assert "not a class of the model" in str(report)


def test_classes_that_are_matched_by_position_are_named_in_the_report(forest):
    export = treeport.to_python(treeport.convert(forest, class_names=["x", "y", "z"]))
    assert "[0, 1, 2] were taken to be ['x', 'y', 'z']" in str(assert_verifies(export, forest))


def test_a_classifier_is_not_the_regressor_on_the_same_columns(forest):
    assert not treeport.verify(treeport.to_python(forest), DecisionTreeRegressor().fit(X, Y))


def test_a_saved_export_may_spell_the_names_with_underscores(forest, tmp_path):
    names = [name.replace(" ", "_") for name in X]
    treeport.to_python(treeport.convert(forest, feature_names=names)).save(tmp_path / "m.py")
    assert_verifies(tmp_path / "m.py", forest, data=X)


def test_rows_that_an_integer_type_cannot_hold_are_counted(forest):
    data = X.round()[:5].copy()
    data.iloc[:3, 1] = [2.5, 1000, np.nan]
    report = str(assert_verifies(treeport.to_c(forest, input_type="int8"), data=data))
    assert "1 of your rows were left out" in report
    assert '2 of your rows hold a value that is no int8, most often in "sepal width' in report


def test_an_export_that_answers_text_for_a_number_is_refused(tmp_path):
    tree = DecisionTreeRegressor(max_depth=1).fit(X, Y)
    (tmp_path / "m.py").write_text(f"{treeport.to_python(tree)}\npredict = lambda row: 'high'\n")
    with pytest.raises(treeport.TreeportError, match="not rows of numbers"):
        treeport.verify(tmp_path / "m.py", tree)


def test_a_probe_at_a_huge_threshold_does_not_hide_errors_in_linear_leaves():
    def model(intercept):
        draft = TreeDraft()
        draft.split_numeric(0, 0, 1e300, 1)  # As LightGBM writes "is present".
        draft.values, draft.linear = {1: 0, 2: 0}, {1: LinearLeaf(intercept, [(0, 2.0)])}
        return Forest((Feature("x"),), (draft.finish(),))

    assert assert_verifies(treeport.to_python(model(1))).tolerance < 1e-9
    assert not treeport.verify(treeport.to_python(model(1)), model(1.001))


def test_a_renamed_pipeline_that_drops_columns_compares_with_itself():
    steps = make_column_transformer(("passthrough", [0, 2])), RandomForestClassifier(2)
    pipeline = make_pipeline(*steps).fit(X, Y)
    model = treeport.convert(pipeline, feature_names=list("abcd"))
    assert_verifies(treeport.to_python(model), pipeline)


def test_missing_reaches_the_booster_at_the_end_of_a_pipeline():
    from xgboost import XGBRegressor

    fitted = XGBRegressor(n_estimators=3, missing=3.0).fit(X.to_numpy(), X.iloc[:, 1] == 3)
    forgetful = copy.deepcopy(fitted).set_params(missing=np.nan)
    model = treeport.convert(make_pipeline("passthrough", forgetful), missing=3.0)
    np.testing.assert_allclose(model.predict(X.to_numpy()), fitted.predict(X.to_numpy()), 2e-6)
