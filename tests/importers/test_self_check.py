"""`convert` compares its reading with the library, and refuses what it has misread."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from click.testing import CliRunner
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import treeport
from tests.sklearn_data import numbers
from treeport.cli.main import main

X, Y = numbers()

ESTIMATORS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=3),
    "forest": lambda: RandomForestRegressor(30, max_depth=3, random_state=0),
    "pipeline": lambda: make_pipeline(MinMaxScaler(), DecisionTreeRegressor(max_depth=3)),
    "lightgbm": lambda: LGBMRegressor(n_estimators=30, verbose=-1),
    "xgboost": lambda: XGBRegressor(n_estimators=30, max_depth=2),
    "catboost": lambda: CatBoostRegressor(30, depth=2, verbose=0, allow_writing_files=False),
}


def release_that(monkeypatch, estimator, change):
    """Make the estimator's class predict as some later release might."""
    predict = type(estimator).predict
    monkeypatch.setattr(
        type(estimator), "predict", lambda self, X, **options: change(predict, self, X, **options)
    )


def clips_its_answers(predict, estimator, X, **options):
    return np.minimum(predict(estimator, X, **options), 1.0)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_answer_that_the_importer_does_not_know_of_is_a_refusal(name, monkeypatch):
    estimator = ESTIMATORS[name]().fit(X, Y)
    right = estimator.predict(X)
    release_that(monkeypatch, estimator, clips_its_answers)
    for convert in (treeport.convert, treeport.to_python, treeport.to_c, treeport.to_onnx):
        with pytest.raises(treeport.TreeportError, match=r"answer differently.*check=False"):
            convert(estimator)
    unchecked = treeport.convert(estimator, check=False)
    np.testing.assert_allclose(unchecked.predict(X), right, atol=1e-5)
    assert not treeport.verify(treeport.to_python(unchecked), estimator).ok


@pytest.mark.parametrize(
    "change",
    [
        np.nan_to_num,
        lambda rows: np.nextafter(np.float32(rows), np.float32(np.inf)),
        lambda rows: rows[:, ::-1],
    ],
    ids=["missing is zero", "strict comparison", "column order"],
)
@pytest.mark.parametrize("name", ["tree", "forest", "lightgbm"])
def test_a_new_way_to_route_rows_is_a_refusal(name, change, monkeypatch):
    estimator = ESTIMATORS[name]().fit(*numbers(missing=0.2))
    clipped = lambda rows: change(np.clip(rows, -1e30, 1e30))  # noqa: E731
    release_that(monkeypatch, estimator, lambda predict, e, rows: predict(e, clipped(rows)))
    with pytest.raises(treeport.TreeportError, match="answer differently"):
        treeport.to_sql(estimator, dialect="sqlite", table="t")


def test_a_new_way_to_choose_the_label_is_a_refusal(monkeypatch):
    estimator = HistGradientBoostingClassifier(max_iter=20).fit(X, Y > 0)
    release_that(monkeypatch, estimator, lambda _, e, rows: e.predict_proba(rows)[:, 1] > 0.7)
    with pytest.raises(treeport.TreeportError, match="answer differently"):
        treeport.convert(estimator)


def test_a_difference_on_the_users_own_table_alone_is_a_refusal(monkeypatch):
    estimator = DecisionTreeRegressor(max_depth=3).fit(X, Y)
    release_that(
        monkeypatch, estimator, lambda predict, e, rows: predict(e, rows) + (rows.dtype == int)
    )
    with pytest.raises(treeport.TreeportError, match="column types of training"):
        treeport.convert(estimator, data=X.astype(int))
    treeport.convert(estimator, data=X)


def test_a_library_that_rejects_the_rows_is_a_refusal_unless_it_cannot_predict_at_all(monkeypatch):
    estimator = DecisionTreeRegressor(max_depth=3).fit(X, Y)
    release_that(monkeypatch, estimator, lambda *_: int("text"))
    with pytest.raises(treeport.TreeportError, match=r"does not predict .*ValueError"):
        treeport.convert(estimator)
    release_that(monkeypatch, estimator, lambda _, e, rows: e.added_in_a_later_release)
    with pytest.warns(treeport.TreeportWarning, match="was not compared"):
        treeport.convert(estimator)


def sparse_xgboost():
    rows = sparse.csr_matrix(np.where(X > 0, X, 0))
    return XGBRegressor(n_estimators=3).fit(rows, Y), rows


def large_integers():
    rows = 2**24 + np.arange(64)[:, None]
    estimator = LGBMRegressor(n_estimators=3, min_child_samples=1, min_data_in_bin=1, verbose=-1)
    return estimator.fit(rows + 0.0, rows[:, 0] % 4 < 2), rows


def none_in_place_of_nan():
    texts = pd.DataFrame({"t": pd.Series(["a", "b", np.nan] * 4, dtype=object)})
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    rows = pd.DataFrame({"t": pd.Series(["a", None], dtype=object)})
    return pipeline.fit(texts, [0, 0, 1] * 4), rows


@pytest.mark.parametrize(
    ("case", "message"),
    [(sparse_xgboost, "missing=0"), (large_integers, r"2\^24"), (none_in_place_of_nan, "None")],
)
def test_a_documented_difference_is_a_warning(case, message):
    estimator, rows = case()
    with pytest.warns(treeport.TreeportWarning, match=f"answer differently.*{message}"):
        treeport.convert(estimator, data=rows)


def test_a_pickle_is_checked_too(monkeypatch, tmp_path):
    estimator, path = ESTIMATORS["tree"]().fit(X, Y), tmp_path / "model.joblib"
    joblib.dump(estimator, path)
    release_that(monkeypatch, estimator, clips_its_answers)
    with pytest.raises(treeport.TreeportError, match="--no-check"):
        treeport.load(path, trust_pickle=True)
    treeport.load(path, trust_pickle=True, check=False)
    command = ["export", str(path), "--trust-pickle"]
    assert CliRunner().invoke(main, command).exit_code == 2
    assert CliRunner().invoke(main, [*command, "--no-check"]).exit_code == 0


def test_the_check_is_silent(capfd):
    estimator = RandomForestRegressor(3, verbose=2).fit(X, Y)
    capfd.readouterr()
    with warnings.catch_warnings(action="error"):
        treeport.convert(estimator, data=X)
    assert capfd.readouterr() == ("", "")


def test_no_listed_model_is_refused_on_its_own_rows(zoo_case):
    options = {"data": zoo_case.data} | zoo_case.options
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(answer differently|was not compared)")
        assert treeport.convert(zoo_case.source, **options).feature_names


@pytest.mark.parametrize("names", [["z", "x", "y"], [30, 20, 10]])
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "tree"])
def test_names_for_the_codes_that_a_pipeline_passes_on_are_no_difference(name, names):
    codes = np.digitize(Y, [-1, 1])
    rows = np.column_stack([X[:, 3], codes])
    pipeline = make_pipeline(FunctionTransformer(), ESTIMATORS[name]()).fit(rows, Y)
    source = pipeline[-1] if name == "tree" else pipeline
    model = treeport.convert(source, categories={1: names})
    named = [[x, names[code]] for x, code in zip(X[:, 3], codes, strict=True)]
    np.testing.assert_allclose(model.predict(named), pipeline.predict(rows), atol=1e-5)
