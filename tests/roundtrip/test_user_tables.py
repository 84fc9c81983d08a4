"""The library gets the user's table itself, so an importer's misreading cannot vouch for itself."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from xgboost import XGBRegressor

import treeport
from tests.support import assert_verifies, converted

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"a": RANDOM.integers(0, 4, 120) * 1.0, "b": RANDOM.integers(0, 9, 120) * 1.0})
Y = X.a % 2 * 2 + X.b
LIBRARIES = {
    "sklearn": lambda: HistGradientBoostingRegressor(max_iter=2),
    "lightgbm": lambda: LGBMRegressor(n_estimators=2, min_data_per_group=5, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBRegressor(n_estimators=2, max_depth=3, n_jobs=1),
    "catboost": lambda: CatBoostRegressor(
        2, depth=3, verbose=0, thread_count=1, allow_writing_files=False
    ),
}
FORMS = {
    "pandas": X.assign(other="x")[["other", "b", "a"]],
    "polars": pl.from_pandas(X),
    "lazy": pl.from_pandas(X).lazy(),
    "arrow": pa.Table.from_pandas(X),
    "array": X.to_numpy(),
    "lists": X.to_numpy().tolist(),
    "records": X.to_dict("records"),
    "mapping": X.to_dict("list"),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_misread_table_is_a_mismatch_in_every_form(library, monkeypatch):
    export = treeport.to_python(LIBRARIES[library]().fit(X, Y))
    assert not any("as it is" in note for note in assert_verifies(export, data=X).notes)
    numbers = treeport.tables.table.Column.numbers
    monkeypatch.setattr(treeport.tables.table.Column, "numbers", lambda self: numbers(self) + 1)
    for form, data in FORMS.items():
        report = treeport.verify(export, data=data)
        assert report.mismatches > 30, (form, report)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_categories_that_were_imported_in_the_wrong_order_are_a_mismatch(library):
    frame = X.assign(a=pd.Categorical(X.a.map("k{:.0f}".format)))
    source = LIBRARIES[library]().set_params(enable_categorical=True).fit(frame, X.a % 2)
    model = converted(source)
    a, b = model.features
    wrong = replace(model, features=(replace(a, categories=a.categories[::-1]), b))
    assert treeport.verify(treeport.to_python(wrong), source, data=frame).mismatches >= len(frame)


def test_an_integer_category_beside_an_ordered_one_verifies_only_if_it_is_right():
    frame = pd.DataFrame({"region": X.a.astype(int), "stars": pd.Categorical(X.b, ordered=True)})
    source = LIBRARIES["lightgbm"]().fit(frame, Y, categorical_feature=["region"])
    model = treeport.convert(source, data=frame)
    differs = np.abs(model.predict(frame) - source.predict(frame)) > 1e-9
    report = treeport.verify(treeport.to_python(model), source, data=frame)
    assert report.mismatches == differs.sum()


def test_xgboost_gets_a_sparse_matrix_as_it_is():
    source = LIBRARIES["xgboost"]().fit(sparse.csr_matrix(X), Y + 20 * (X.a == 0) * (X.b > 3))
    with pytest.warns(treeport.TreeportWarning, match="missing=0"):
        assert not treeport.verify(treeport.to_python(source), data=sparse.csr_matrix(X))
    export = treeport.to_python(treeport.convert(source, missing=0))
    assert_verifies(export, source, data=sparse.csr_matrix(X))


def test_a_row_that_is_refused_or_rounded_does_not_excuse_the_others(monkeypatch):
    source = GradientBoostingRegressor(n_estimators=2).fit(X, Y)
    data = X.copy()
    data.iloc[:2, 0] = [np.nan, 0.1]
    numbers = treeport.tables.table.Column.numbers
    export = treeport.to_c(source, input_type="float32")
    monkeypatch.setattr(treeport.tables.table.Column, "numbers", lambda self: numbers(self) + 1)
    assert treeport.verify(export, data=data).mismatches > 30


def test_a_table_that_the_library_cannot_take_is_named_in_the_report():
    frame = X.assign(a=pd.Categorical(X.a.map("k{:.0f}".format)))
    export = treeport.to_python(LIBRARIES["lightgbm"]().fit(frame, Y))
    assert "cannot take your table" not in str(assert_verifies(export, data=pl.from_pandas(frame)))
    assert "cannot take your table" in str(assert_verifies(export, data=frame.astype({"a": str})))
