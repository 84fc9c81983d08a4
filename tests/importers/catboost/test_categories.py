"""CatBoost's hashed categories, target statistics and combinations."""

import itertools
import json

import catboost
import numpy as np
import pandas as pd
import pytest

import treeport
from tests import booster_data as data
from tests.booster_checks import check, opened
from tests.support import converted
from tests.zoo import catboost as zoo
from treeport.errors import TreeportWarning
from treeport.importers.catboost.hashing import category_hash

X, SIGNAL = data.frame(gaps=False)
VALUES = {name: list(X[name].cat.categories) for name in zoo.CATEGORICAL}


def combining(table=X, y=SIGNAL, **settings):
    settings = {"iterations": 12, "depth": 4, "model_size_reg": 0, **settings}
    return zoo.with_combinations(table, y, **settings).source


def assert_same_predictions(model, estimator, table):
    np.testing.assert_allclose(model.predict(table), estimator.predict(table), rtol=0, atol=1e-12)


def every_combination():
    unseen = {"colour": "new", "size": "new", "shop": 3}
    columns = {name: [*values, unseen[name]] for name, values in VALUES.items()}
    columns |= {"x": [-2, -0.5, 0, 0.5, 2, np.nan], "noise": [-1, 0, 1]}
    return pd.DataFrame(itertools.product(*columns.values()), columns=list(columns))[X.columns]


def saved_hashes(values, tmp_path):
    pool = catboost.Pool([[value] for value in values], np.arange(len(values)), cat_features=[0])
    catboost.CatBoostRegressor(**zoo.SMALL).fit(pool).save_model(tmp_path / "m", "json", pool=pool)
    entries = json.loads((tmp_path / "m").read_text())["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] for entry in entries}


def test_hashes_are_catboosts_at_every_length(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcXYZ 019é色"), size)) for size in range(200)]
    texts += ["x" * size for size in range(1, 200)]
    assert {text: category_hash(text) % 2**32 for text in texts} == saved_hashes(texts, tmp_path)


@pytest.mark.parametrize("one_hot_max_size", [2, 4])
def test_every_combination_of_values_matches_unseen_ones_too(one_hot_max_size):
    estimator = combining(iterations=40, one_hot_max_size=one_hot_max_size)
    model = converted(estimator, categories=VALUES)
    assert any(len(set(derived.tree.feature)) > 3 for derived in model.derived)
    assert_same_predictions(model, estimator, every_combination())


@pytest.mark.parametrize(
    "statistics",
    [
        ["Borders:TargetBorderCount=3"],
        ["Buckets:TargetBorderCount=2"],
        ["BinarizedTargetMeanValue:TargetBorderCount=4"],
        ["Counter:Prior=0.3"],
        ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4:Prior=-0.5"],
    ],
    ids=" and ".join,
)
def test_every_kind_of_statistic_matches(statistics):
    estimator = combining(simple_ctr=statistics, combinations_ctr=statistics)
    model = converted(estimator, data=X)
    assert model.derived
    assert_same_predictions(model, estimator, every_combination())


def test_catboost_is_not_trusted_with_means_in_a_json_file(tmp_path):
    means = ["BinarizedTargetMeanValue:TargetBorderCount=4"]
    estimator = combining(simple_ctr=means, combinations_ctr=means)
    estimator.save_model(tmp_path / "model.json", "json")
    file = opened(tmp_path / "model.json", categories=VALUES)
    assert_same_predictions(file.model, estimator, X)
    with pytest.raises(treeport.TreeportError, match="misreads"):
        file.load_original()


def test_single_columns_need_no_lookup():
    assert not zoo.catboost_target_statistics().model.derived


def test_a_json_file_saved_with_its_pool_needs_no_values(tmp_path):
    estimator = combining()
    pool = catboost.Pool(X, cat_features=zoo.CATEGORICAL)
    estimator.save_model(tmp_path / "model.json", "json", pool=pool)
    file = opened(tmp_path / "model.json")
    assert_same_predictions(file.model, estimator, every_combination())
    check(file.load_original(), X, model=file.model)


def test_without_values_the_error_names_the_columns_and_the_options():
    with pytest.raises(
        treeport.TreeportError, match=r'"colour", "size", "shop".*data=.*categories='
    ):
        treeport.convert(combining())


@pytest.mark.parametrize("one_hot_max_size", [2, 10])
def test_a_training_value_that_the_sample_lacks_is_refused(one_hot_max_size):
    estimator = combining(iterations=40, one_hot_max_size=one_hot_max_size)
    sample = X.astype({"colour": object}).query("colour != 'blue'")
    with pytest.raises(treeport.TreeportError, match=r'1 value of "colour"'):
        treeport.convert(estimator, data=sample)


@pytest.mark.parametrize(
    ("column", "filler"), [("colour", "nan"), ("shop", -999), ("shop", "None")]
)
def test_the_filler_of_gaps_is_recovered_from_the_hashes(column, filler):
    raw = X.astype({column: object})
    raw.loc[::5, column] = None
    filled = raw.assign(**{column: [filler if v is None else v for v in raw[column]]})
    estimator = combining(filled, SIGNAL + 3 * raw[column].isna())
    with pytest.warns(TreeportWarning, match=f"'{filler}' in \"{column}\""):
        model = treeport.convert(estimator, data=raw)
    assert_same_predictions(model, estimator, filled)


def test_booleans_and_whole_floats_hash_as_integers():
    table = X.assign(size=X["size"] == "small", shop=X["shop"].astype(int))
    estimator = combining(table)
    model = converted(estimator, data=table.astype({"shop": float}))
    assert model.features[3].categories == (False, True)
    check(estimator, table, model=model)


def test_two_values_with_one_hash_are_treated_alike():
    first, second = "value 16110", "value 56718"
    assert category_hash(first) == category_hash(second)
    table = X.assign(colour=X["colour"].cat.rename_categories({"blue": first}))
    estimator = combining(table)
    values = [*table["colour"].cat.categories, second]
    model = treeport.convert(estimator, data=table, categories={"colour": values})
    assert_same_predictions(model, estimator, table.assign(colour=second))


def test_columns_with_thousands_of_values_are_matched_through_the_sample():
    rng = np.random.default_rng(0)
    person = rng.integers(0, 1500, 5000)
    table = pd.DataFrame({name: rng.integers(0, 3000, 1500)[person] for name in zoo.CATEGORICAL})
    estimator = combining(table, rng.normal(size=1500)[person], iterations=6)
    shuffled = table.assign(shop=table["shop"].to_numpy()[::-1])
    model = converted(estimator, data=table)
    assert any("," in derived.name for derived in model.derived)
    assert_same_predictions(model, estimator, pd.concat([table, shuffled]))


def test_a_category_that_no_split_reads_needs_no_values():
    table = X[["x", "noise"]].assign(country="NZ")
    estimator = zoo.regressor(table, SIGNAL, cat_features=["country"]).source
    assert_same_predictions(check(estimator, table), estimator, table)


@pytest.mark.parametrize(
    ("categories", "message"),
    [({"shop": [2.5]}, "text or an integer"), ({"x": ["a"]}, "reads as a number")],
)
def test_values_that_catboost_cannot_have_seen_are_refused(categories, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.convert(combining(iterations=2), categories={**VALUES, **categories})
