"""XGBoost's categories: stored names, spoilt names, and bare codes."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xgboost

import treeport
from tests import booster_data as data
from tests.booster_checks import check
from tests.support import loaded
from tests.zoo import xgboost as zoo


def assert_predicts_the_frame(model, booster, X, **settings):
    theirs = booster.inplace_predict(X, **settings)
    np.testing.assert_allclose(model.predict(X), theirs, rtol=0, atol=2e-6 * abs(theirs).max())


def without_names(booster, path, edit=lambda encodings: encodings.clear()):
    document = json.loads(booster.save_raw("json"))
    edit(document["learner"]["gradient_booster"]["model"]["cats"]["enc"])
    path.write_text(json.dumps({**document, "version": [3, 2, 0]}))
    return path


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_stored_names_score_a_frame_whatever_its_own_codes(suffix, tmp_path):
    X, y = data.frame(colours=zoo.ASCII_COLOURS)
    booster = zoo.booster(X, y, max_depth=5)
    booster.save_model(tmp_path / f"model.{suffix}")
    X["colour"] = X["colour"].cat.reorder_categories(sorted(zoo.ASCII_COLOURS))
    model = loaded(tmp_path / f"model.{suffix}")
    assert model.features[4].categories == (40, -5, 7, 1000, 0)
    assert_predicts_the_frame(model, booster, X)


def test_a_missing_value_of_zero_takes_the_first_category():
    X, y = data.frame(colours=zoo.ASCII_COLOURS)
    estimator = zoo.regressor(X, y, enable_categorical=True, missing=0, max_depth=5).source
    assert_predicts_the_frame(check(estimator, X), estimator.get_booster(), X, missing=0)


def test_spoilt_names_must_be_given_again(tmp_path):
    X, y = data.frame()
    booster = zoo.booster(X, y)

    def spoil(encodings):
        offsets = np.cumsum([0, *map(len, data.COLOURS)]).tolist()
        cut = "".join(data.COLOURS).encode()[: offsets[-1]]
        encodings[1] = {"offsets": offsets, "values": np.frombuffer(cut, np.int8).tolist()}

    path = without_names(booster, tmp_path / "model.json", spoil)
    reordered = X.assign(colour=X["colour"].cat.reorder_categories(sorted(data.COLOURS)))
    for options in ({}, {"data": reordered}):
        with pytest.raises(treeport.TreeportError, match=r'"colour".*not ASCII.*categories='):
            treeport.load(path, **options)
    for options in ({"data": X}, {"categories": {"colour": data.COLOURS}}):
        assert_predicts_the_frame(treeport.load(path, **options), booster, X)


def test_a_file_without_names_takes_codes_or_the_frames_categories(tmp_path):
    X, y = data.frame(colours=zoo.ASCII_COLOURS)
    booster = zoo.booster(X, y)
    path = without_names(booster, tmp_path / "model.json")
    assert check(booster, model=treeport.load(path)).features[1].is_coded
    assert_predicts_the_frame(treeport.load(path, data=X), booster, X)
    with pytest.raises(treeport.TreeportError, match="which value had which"):
        treeport.load(path, data=X.astype({"colour": object}))
    with pytest.raises(treeport.TreeportError, match="only 1 categories"):
        treeport.load(path, categories={"colour": ["red"]})


def test_a_code_is_rounded_to_float32_and_then_down():
    case = zoo.xgboost_category_codes()
    odd = [-0.5, -1e-50, 0.7, 8.9999999999, 9.7, 2**24, 1e30, np.inf, -np.inf]
    rows = np.repeat(case.data[:40], len(odd), axis=0)
    rows[:, 1] = np.tile(odd, 40)
    assert_predicts_the_frame(case.model, case.source, rows)


def test_codes_trained_as_numbers_can_be_given_names():
    X, y = data.frame(gaps=False)
    codes = np.column_stack([X["noise"], X["size"].cat.codes])
    estimator = xgboost.XGBRegressor(n_estimators=3, **zoo.SMALL).fit(codes, y)
    model = check(estimator, X, feature_names=["noise", "size"], categories={"size": data.SIZES})
    np.testing.assert_allclose(model.predict(X), estimator.predict(codes), atol=1e-5)


def test_an_old_file_with_integer_categories_warns_that_it_takes_codes(tmp_path):
    codes = np.arange(200) % 4
    X = pd.DataFrame({"stars": pd.Categorical(codes + 1)})
    booster = xgboost.XGBRegressor(n_estimators=2, enable_categorical=True).fit(X, codes % 2)
    booster, path = booster.get_booster(), tmp_path / "m.json"
    without_names(booster, path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": [2, 1, 4]}))
    for rows in (None, X.astype(int)):
        with pytest.warns(treeport.TreeportWarning, match='"stars" as codes.*data=.*categories='):
            treeport.load(path, data=rows)
    as_codes = pd.DataFrame({"stars": codes})
    with warnings.catch_warnings(action="error"):
        for options in ({"data": X}, {"categories": {"stars": [1, 2, 3, 4]}}):
            assert_predicts_the_frame(treeport.load(path, **options), booster, X)
        model = treeport.load(path, data=as_codes)
    np.testing.assert_array_equal(model.predict(as_codes), treeport.convert(booster).predict(X))
