import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from xgboost import XGBRegressor

import treeport
from treeport.tables.frames import as_table

TREE = {"plan": {"basic": "no", "pro": {"region": {"north": "no", "south": "yes"}}}}


def test_a_series_as_a_row_is_read_by_its_names():
    model = treeport.convert(TREE)
    assert model.predict([pd.Series({"region": "south", "plan": "pro"})]).tolist() == ["yes"]
    assert model.predict([pd.Series(["pro", "south"])]).tolist() == ["yes"]


@pytest.mark.parametrize(
    ("names", "columns", "values"),
    [
        (["x0", "x1"], ["x1", "x2"], [0, 1]),
        (["a_b", "c"], ["C", "a b"], [1, 0]),
        (["age", "city"], ["years", "city"], [0, 1]),
        (["age", "city"], ["city", "churn"], None),
    ],
)
def test_columns_go_by_position_only_if_no_name_says_otherwise(names, columns, values):
    table = as_table(pd.DataFrame([[0, 1]], columns=columns))
    if values is None:
        with pytest.raises(treeport.TreeportError, match='no column "age"'):
            table.select(names, by_position_too=True)
    else:
        assert [c.values[0] for c in table.select(names, by_position_too=True)] == values


def test_a_model_without_names_says_why_it_cannot_pick_its_columns():
    model = treeport.convert({0: {1: "a", 2: "b"}})
    with pytest.raises(treeport.TreeportError, match=r"no names.*--feature-names"):
        model.predict(pd.DataFrame({"id": [7], "size": [1]}))


@pytest.mark.filterwarnings("error")
def test_codes_in_place_of_categories_are_warned_of():
    model = treeport.convert(TREE)
    with pytest.warns(treeport.TreeportWarning, match='"plan".*codes'):
        model.predict([[1, "south"], [0, "north"]])
    model.predict([[None, "east"]])
    treeport.convert({"zip": {"10115": "a", "other": "b"}}).predict([[20095]])


@pytest.mark.filterwarnings("error::treeport.TreeportWarning")
def test_a_sparse_matrix_for_xgboost_is_warned_of_unless_zero_is_missing():
    X = sparse.csr_matrix(np.array([[-1.0], [0], [1]] * 5))
    booster = XGBRegressor(n_estimators=1, n_jobs=1).fit(X, [0, 9, 1] * 5)
    with pytest.warns(treeport.TreeportWarning, match="missing=0"):
        treeport.convert(booster).predict(X)
    answers = treeport.convert(booster, missing=0).predict(X)
    np.testing.assert_allclose(answers, booster.predict(X), rtol=2e-6)


def test_booleans_in_place_of_text_are_warned_of():
    with pytest.warns(treeport.TreeportWarning, match="booleans.*'TRUE'"):
        treeport.convert({"windy": {"TRUE": "no", "FALSE": "yes"}}).predict([[True]])


def test_a_pandas_column_may_be_an_arrow_dictionary():
    import pyarrow as pa

    model = treeport.convert({"shop": {"a": "first", "b": "second"}})
    shops = pd.arrays.ArrowExtensionArray(pa.array(["b", "a", "b"]).dictionary_encode())
    assert model.predict(pd.DataFrame({"shop": shops})).tolist() == ["second", "first", "second"]
