"""`drop_unused_features` leaves gaps in the numbering of a model's columns."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor, Pool
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import treeport
from tests.booster_checks import check, opened
from tests.sklearn_data import customers, numbers
from tests.support import assert_verifies


def estimator(**settings):
    return CatBoostRegressor(8, depth=3, verbose=0, allow_writing_files=False, **settings)


@pytest.mark.parametrize("one_hot_max_size", [1, 9])
@pytest.mark.parametrize("file_format", [None, "cbm", "json"])
def test_a_frame_is_read_by_the_names_that_remain(file_format, one_hot_max_size, tmp_path):
    X, y = customers(missing=0)
    X = pd.concat([pd.DataFrame({"land": "NZ", "one": 1.0}, index=X.index), X], axis=1)
    texts = ["land", "plan", "region"]
    source = estimator(cat_features=texts, one_hot_max_size=one_hot_max_size).fit(X, y)
    expected = source.predict(X)
    source.drop_unused_features()
    model = treeport.convert(source, data=X)
    if file_format:
        source.save_model(tmp_path / "m", format=file_format)
        file = opened(tmp_path / "m", categories={"plan": set(X.plan), "region": set(X.region)})
        model, source = file.model, file.load_original()
    assert not {"land", "one"} & set(model.feature_names)
    np.testing.assert_allclose(check(source, model=model).predict(X), expected, rtol=1e-12)


def test_an_estimator_loaded_from_a_file_takes_the_same_columns(tmp_path):
    X, y = numbers()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(a=1.0)
    source = estimator().fit(frame, y)
    source.drop_unused_features()
    source.save_model(tmp_path / "m")
    model = treeport.convert(CatBoostRegressor().load_model(tmp_path / "m"))
    np.testing.assert_allclose(model.predict(frame), source.predict(frame), rtol=1e-12)


def test_an_array_keeps_a_place_for_each_dropped_column():
    X, y = numbers()
    X[:, [0, 2]] = 1
    source = estimator().fit(X, y)
    source.drop_unused_features()
    np.testing.assert_allclose(check(source, X).predict(X), source.predict(Pool(X)), rtol=1e-12)


def test_at_the_end_of_a_pipeline():
    X, y = numbers()
    X[:, [0, 3]] = 1
    pipeline = make_pipeline(MinMaxScaler(), estimator()).fit(X, y)
    pipeline[-1].drop_unused_features()
    assert_verifies(treeport.to_python(pipeline), data=X)
