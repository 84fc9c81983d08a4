"""Pairing LightGBM's unnamed lists of pandas categories with columns, and naming features."""

import warnings

import numpy as np
import pandas as pd
import pytest

import treeport
from tests import booster_data as data
from tests.booster_checks import check
from tests.support import converted
from tests.zoo import lightgbm as zoo
from treeport.errors import TreeportWarning


def train(X, y, **settings):
    return zoo.booster(X, y, num_leaves=12, **zoo.FEW_ROWS_PER_CATEGORY, **settings)


def named(model):
    return {f.name: list(f.categories) for f in model.features if f.is_named}


def categories_of(X):
    return {name: list(X[name].cat.categories) for name in X.select_dtypes("category")}


@pytest.mark.parametrize("ordered", [[], ["size"], ["colour", "shop"], ["colour", "size", "shop"]])
@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_ordered_and_unordered_categories_find_their_columns(ordered, zero_as_missing):
    X, y = data.frame()
    X = X.assign(**{name: X[name].cat.as_ordered() for name in ordered})
    booster = train(X, y, zero_as_missing=zero_as_missing)
    model = check(booster, X)
    assert named(model) == categories_of(X)
    np.testing.assert_array_equal(model.predict(X), booster.predict(X))


def test_a_column_of_integers_can_be_categorical_beside_pandas_categories():
    X, y = data.frame()
    X.insert(0, "code", X["colour"].cat.codes.abs() * 3)
    booster = train(X, y, categorical=["code", "colour", "size"])
    model = check(booster, X)
    assert named(model) == categories_of(X)
    assert model.features[0].is_coded


def test_a_constant_category_keeps_its_list():
    X, y = data.frame()
    X.insert(0, "constant", 1.0)
    X.insert(1, "country", pd.Categorical(["NZ"] * len(X)))
    assert named(check(train(X, y), X)) == categories_of(X)


def test_boolean_categories_keep_their_type():
    X, y = data.frame()
    X["size"] = pd.Categorical(X["size"] == "small")
    assert named(check(train(X, y), X))["size"] == [False, True]


def ordered_beside_numbers(top):
    X, y = data.frame()
    counts = np.arange(len(X)) % (top + 1)
    return pd.DataFrame({"children": counts, "size": X["size"].cat.as_ordered()}), y


def test_a_list_that_fits_two_columns_equally_needs_the_user():
    X, y = ordered_beside_numbers(top=3)
    booster = train(X, y)
    with pytest.raises(treeport.TreeportError, match=r"'small'.*data="):
        treeport.convert(booster)
    for options in (
        {"data": X},
        {"data": X.astype({"size": str})},
        {"categories": {"size": data.SIZES}},
    ):
        np.testing.assert_array_equal(
            treeport.convert(booster, **options).predict(X), booster.predict(X)
        )


def test_a_list_that_fills_one_column_only_is_paired_with_a_warning():
    X, y = ordered_beside_numbers(top=1)
    with pytest.warns(TreeportWarning, match='"size" held ordered'):
        assert named(converted(train(X, y))) == categories_of(X)


def test_codes_can_be_given_names():
    X, y = data.frame(gaps=False)
    codes = np.column_stack([X["noise"], X["colour"].cat.codes])
    booster = train(codes, y, categorical=[1])
    options = {"feature_names": ["noise", "colour"], "categories": {"colour": data.COLOURS}}
    np.testing.assert_array_equal(check(booster, X, **options).predict(X), booster.predict(codes))
    with pytest.raises(treeport.TreeportError, match="only 1 categories"):
        treeport.convert(booster, categories={1: ["red"]})


def test_a_linear_leaf_on_an_ordered_category_is_refused():
    X, y = data.frame()
    X["size"] = X["size"].cat.as_ordered()
    with pytest.raises(treeport.TreeportError, match='code of "size"'):
        treeport.convert(train(X, y, linear_tree=True))


def test_sample_rows_restore_the_spaces_that_lightgbm_replaced():
    X, y = data.numbers()
    frame = pd.DataFrame(X, columns=["a b", "c_d", "e=f\tg", "h\u2028i"])
    booster = train(frame, y)
    assert treeport.convert(booster).feature_names == ["a_b", *frame.columns[1:]]
    assert check(booster, frame, model=treeport.convert(booster, data=frame)).feature_names == list(
        frame.columns
    )


def test_placeholder_names_read_any_frame_by_position():
    X, y = data.numbers()
    booster = train(X, y)
    frame = pd.DataFrame(X, columns=list("abcd"))
    np.testing.assert_array_equal(treeport.convert(booster).predict(frame), booster.predict(X))


def codes_beside_an_order(code_count, levels):
    random = np.random.default_rng(0)
    stars = pd.Categorical(random.choice(levels, 300), levels, ordered=True)
    X = pd.DataFrame({"region": random.integers(0, code_count, 300), "stars": stars})
    return X, train(X, X.region % 2 * 2 + X.stars.cat.codes, categorical=["region"])


@pytest.mark.parametrize("levels", [[1, 2, 3, 4, 5], list("abcde")])
@pytest.mark.parametrize("is_first", [True, False])
def test_declared_codes_beside_an_ordered_category_need_the_user(levels, is_first):
    X, booster = codes_beside_an_order(4, levels)
    if not is_first:
        X = X[["stars", "region"]]
        booster = train(X, X.region % 2 * 2 + X.stars.cat.codes, categorical=["region"])
    with pytest.raises(treeport.TreeportError, match="Pass data="):
        treeport.convert(booster)
    as_in_a_csv_file = X.assign(stars=X.stars.tolist())
    for options in ({"data": X}, {"data": as_in_a_csv_file}, {"categories": {"stars": levels}}):
        with warnings.catch_warnings(action="error"):
            model = treeport.convert(booster, **options)
        np.testing.assert_array_equal(model.predict(X), booster.predict(X))


def test_numbers_that_fill_either_column_get_a_warning():
    X, booster = codes_beside_an_order(5, [1, 2, 3, 4, 5])
    with pytest.warns(TreeportWarning, match='"region" was taken for one.*"stars".*data='):
        treeport.convert(booster)
    with warnings.catch_warnings(action="error"):
        model = treeport.convert(booster, data=X.astype(int))
    np.testing.assert_array_equal(model.predict(X), booster.predict(X))


def test_names_for_declared_codes_do_not_draw_another_columns_list():
    X, booster = codes_beside_an_order(4, [1, 2, 3, 4, 5])
    names = ["n", "e", "s", "w"]
    raw = X.assign(region=[names[code] for code in X.region], stars=X.stars.tolist())
    model = treeport.convert(booster, categories={"region": names}, data=raw)
    np.testing.assert_array_equal(model.predict(raw), booster.predict(X))


def test_text_beside_a_flag_needs_no_help():
    X, y = data.frame(gaps=False)
    X = pd.DataFrame({"flag": y > 0, "size": pd.Categorical(np.where(X.noise > 0, "s", "l"))})
    with warnings.catch_warnings(action="error"):
        assert named(converted(train(X, y))) == categories_of(X)


def test_text_that_fills_either_column_gets_a_warning():
    _, booster = codes_beside_an_order(4, list("abcd"))
    with pytest.warns(TreeportWarning, match='"region" was taken for one.*"stars".*data='):
        treeport.convert(booster)


def test_a_constant_column_does_not_draw_a_list():
    grade = pd.Categorical(np.arange(300) % 3, [2, 1, 0], ordered=True)
    X = pd.DataFrame({"grade": grade, "constant": 0})
    booster = train(X, grade.codes)
    with warnings.catch_warnings(action="ignore"):
        model = treeport.convert(booster, data=X.astype(int), check=False)
    np.testing.assert_array_equal(model.predict(X), booster.predict(X))


def test_rows_that_settle_nothing_are_not_asked_for_again():
    random = np.random.default_rng(0)
    grade = pd.Categorical(random.integers(0, 3, 300), [2, 1, 0], ordered=True)
    X = pd.DataFrame({"children": random.integers(0, 3, 300), "grade": grade})
    booster = train(X, X.children * grade.codes)
    with pytest.raises(treeport.TreeportError, match=r"Pass categories=.*dtype category"):
        treeport.convert(booster, data=X.astype(int))
    for options in ({"data": X}, {"data": X.astype(int), "categories": {"grade": [2, 1, 0]}}):
        with warnings.catch_warnings(action="error"):
            model = treeport.convert(booster, **options)
        np.testing.assert_array_equal(model.predict(X), booster.predict(X))
