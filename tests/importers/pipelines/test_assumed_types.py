"""A Pipeline's answers depend on its input type, so a type that was only assumed is said."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import treeport
from treeport.cli.main import main

X = pd.DataFrame((np.random.default_rng(1).random((400, 2)) * 100).round(1), columns=["a", "b"])


def fitted(rows, *steps):
    return make_pipeline(*steps, XGBRegressor(n_estimators=5)).fit(rows, np.sin(X.a / 5) + X.b / 30)


def assert_quietly_right(pipeline, rows, **options):
    with warnings.catch_warnings(action="error"):
        model = treeport.convert(pipeline, **options)
    np.testing.assert_allclose(model.predict(rows), pipeline.predict(rows), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "step", [preprocessing.StandardScaler(), preprocessing.FunctionTransformer(np.log1p)]
)
def test_a_step_that_does_not_keep_its_type_asks_for_data(step, dtype):
    pipeline = fitted(rows := X.astype(dtype), step)
    with pytest.warns(treeport.TreeportWarning, match='"a", "b" as float64.*data=rows'):
        treeport.convert(pipeline)
    assert_quietly_right(pipeline, rows, data=rows)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(), preprocessing.StandardScaler()],
        [preprocessing.MinMaxScaler()],
        [preprocessing.FunctionTransformer()],
    ],
)
def test_no_warning_where_the_type_is_known_or_does_not_matter(steps, dtype):
    assert_quietly_right(fitted(rows := X.astype(dtype), *steps), rows)


def test_steps_that_are_traced_without_data_ask_for_it_too():
    rows, products = X.astype("float32"), preprocessing.PolynomialFeatures
    pipeline = fitted(rows, preprocessing.StandardScaler(), products())
    with pytest.warns(treeport.TreeportWarning, match='"a", "b" as float64.*data=rows'):
        treeport.convert(pipeline)
    assert_quietly_right(pipeline, rows, data=rows)
    assert_quietly_right(fitted(rows, preprocessing.MinMaxScaler(), products()), rows)


def test_a_parquet_file_settles_the_type(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipeline = fitted(rows := X.astype("float32"), preprocessing.StandardScaler())
    rows.to_parquet("rows.parquet")
    (tmp_path / "m.pickle").write_bytes(pickle.dumps(pipeline))
    command = "export m.pickle --trust-pickle --data rows.parquet -o m.py"
    result = CliRunner().invoke(main, command.split())
    assert result.exit_code == 0, result.output
    assert "float64" not in result.output
    module = {}
    exec((tmp_path / "m.py").read_text(), module)
    answers = list(map(module["predict"], rows.to_numpy().tolist()))
    np.testing.assert_allclose(answers, pipeline.predict(rows), atol=1e-5)


@pytest.mark.parametrize(
    "values", [("a", "b", None), (True, False, np.nan), (True, False, None)], ids=str
)
@pytest.mark.parametrize("is_frame", [True, False])
def test_steps_that_are_traced_without_data_keep_the_gaps_of_training(values, is_frame):
    rows = pd.DataFrame({"k": values * 9}, dtype=object)
    rows = rows if is_frame else rows.to_numpy()
    pipeline = make_pipeline(preprocessing.OneHotEncoder(), Ridge()).fit(rows, [1, 2, 9] * 9)
    np.testing.assert_allclose(treeport.convert(pipeline).predict(rows), pipeline.predict(rows))


def test_a_cast_to_float32_inside_the_pipeline_does_not_show_the_input_type():
    rows = X + 1e9
    narrow = preprocessing.FunctionTransformer(lambda frame: (frame - 1e9).astype("float32"))
    pipeline = fitted(rows, narrow, SimpleImputer())
    with pytest.warns(treeport.TreeportWarning, match="as float64"):
        model = treeport.convert(pipeline)
    np.testing.assert_allclose(model.predict(rows), pipeline.predict(rows), atol=1e-5)
