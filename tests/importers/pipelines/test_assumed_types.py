"""A Pipeline's answers depend on its input type, so a type that was only assumed is said."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import treeport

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
