"""The source gets the user's table as it is, with types that plain rows of numbers do not have."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, StandardScaler
from xgboost import XGBRegressor

import treeport
from tests.support import assert_verifies, converted
from treeport.errors import TreeportWarning

COUNT = 120
Y = np.random.default_rng(0).normal(size=COUNT)
SIZES = np.random.default_rng(1).uniform(1, 100, COUNT)
TIMES = 1_700_000_000 + 13 * np.arange(COUNT)[:, None]


def lightgbm():
    return LGBMRegressor(n_estimators=2, min_child_samples=2, verbose=-1, n_jobs=1)


def kept(**options):
    return ColumnTransformer([("kept", "passthrough", [0, 1])], **options)


def sizes(first, second):
    return pd.DataFrame({"a": SIZES, "b": np.arange(COUNT) % 2}).astype({"a": first, "b": second})


def at_thresholds(model, X):
    """The first two rows, with column "a" at and beside each of its thresholds."""
    dtype = np.dtype(X["a"].to_numpy().dtype)
    cuts = np.concatenate([t.threshold[t.feature == 0] for t in model.trees]).astype(dtype)
    values = np.concatenate([cuts, np.nextafter(cuts, 0), np.nextafter(cuts, 999)])
    rows = X.iloc[np.arange(2 * len(values)) % 2].reset_index(drop=True)
    return rows.assign(a=pd.Series(values.repeat(2)).astype(X["a"].dtype))


def assert_same(model, source, X):
    np.testing.assert_allclose(model.predict(X), source.predict(X), rtol=0, atol=1e-12)
    assert_verifies(treeport.to_python(model), source, data=X)


@pytest.mark.parametrize(
    ("first", "second", "steps", "container"),
    [
        ("Float32", "Float32", [StandardScaler()], pd.DataFrame),
        ("float32", "Int8", [StandardScaler()], pd.DataFrame),
        ("float32", "boolean", [MinMaxScaler()], pd.DataFrame),
        ("float32", "bool", [kept(), StandardScaler()], pd.DataFrame),
        ("float32", "float32", [kept(transformer_weights={"kept": np.float64(0.3)})], pd.DataFrame),
        ("float16", "float16", [SimpleImputer(), MinMaxScaler()], pd.DataFrame),
        ("float32", "float32", [StandardScaler()], pl.from_pandas),
        ("float32", "int32", [FunctionTransformer(np.log1p)], pl.from_pandas),
    ],
)
def test_the_type_in_which_steps_compute(first, second, steps, container):
    X = sizes(first, second)
    pipeline = make_pipeline(*steps, lightgbm()).fit(container(X), Y)
    model = converted(pipeline, data=container(X))
    assert_same(model, pipeline, container(at_thresholds(model, X)))


def test_nullable_integers_are_not_rounded_for_lightgbm():
    X = pd.DataFrame(TIMES, columns=["time"], dtype="Int64")
    pipeline = make_pipeline(VarianceThreshold(), lightgbm()).fit(X, Y)
    assert_same(treeport.convert(pipeline, data=X), pipeline, X)


@pytest.mark.parametrize("dtype", ["int32", "Int32"])
def test_overflow_is_refused(dtype):
    X = pd.DataFrame({"pay": np.arange(COUNT) * 1000}, dtype=dtype)
    X = X.mask(X == 0) if dtype == "Int32" else X
    pipeline = make_pipeline(FunctionTransformer(np.square), lightgbm()).fit(X, Y)
    with pytest.raises(treeport.TreeportError, match=r'"pay".* overflow'):
        treeport.convert(pipeline, data=X)


def test_a_step_that_works_in_place_leaves_the_data_alone():
    X = SIZES[:, None].copy()
    pipeline = make_pipeline(StandardScaler(copy=False), lightgbm()).fit(X.copy(), Y)
    assert_verifies(treeport.to_python(treeport.convert(pipeline, data=X)), pipeline, data=X)
    assert np.array_equal(X[:, 0], SIZES)


def test_verify_sees_a_pipeline_folded_for_another_type():
    X = sizes("float32", "float32")
    pipeline = make_pipeline(StandardScaler(), lightgbm()).fit(X, Y)
    export = treeport.to_python(pipeline)
    rows = at_thresholds(export.model, X)
    report = treeport.verify(export, data=rows[["b", "a"]].assign(other="x"))
    differs = ~np.isclose(export.model.predict(rows), pipeline.predict(rows))
    assert report.mismatches == differs.sum() > 0
    assert "data=rows" in report.notes[0]


def test_a_sparse_matrix_is_warned_of_and_verified_as_it_is():
    X = sparse.csr_matrix(np.arange(COUNT)[:, None] % 3 - 1.0)
    pipeline = make_pipeline(MaxAbsScaler(), XGBRegressor(n_estimators=2, n_jobs=1))
    pipeline.fit(X, np.arange(COUNT) % 3 == 1)
    with pytest.warns(TreeportWarning, match="fed dense rows"):
        model = treeport.convert(pipeline, data=X)
    with pytest.warns(TreeportWarning, match="missing=0"):
        report = treeport.verify(treeport.to_python(model), pipeline, data=X)
    assert report.mismatches == COUNT // 3
    advised = treeport.convert(pipeline, missing=0)
    np.testing.assert_allclose(advised.predict(X), pipeline.predict(X), rtol=2e-6)


def test_a_nameless_pipeline_gets_the_columns_that_the_export_reads():
    X = sizes("float64", "float64")
    pipeline = make_pipeline(StandardScaler(), lightgbm()).fit(X.to_numpy(), Y)
    export = treeport.to_python(treeport.convert(pipeline, feature_names=["A", "B"]))
    assert_verifies(export, pipeline, data=X[["b", "a"]])


def test_lightgbm_is_not_handed_categories_of_polars():
    X = sizes("float64", str).astype({"b": "category"})
    pipeline = make_pipeline(FunctionTransformer(), lightgbm()).fit(X, Y)
    assert_verifies(treeport.to_python(pipeline), pipeline, data=pl.from_pandas(X))


@pytest.mark.parametrize("steps", [[], [VarianceThreshold()]])
def test_integers_that_lightgbm_rounds_are_warned_of_and_fail_verify(steps):
    source = make_pipeline(*steps, lightgbm()).fit(TIMES, Y)
    with pytest.warns(TreeportWarning, match=r"above 2\^24"):
        export = treeport.to_python(source)
    rows = TIMES[0] + np.arange(1500)[:, None]
    differs = ~np.isclose(export.model.predict(rows), source.predict(rows))
    assert treeport.verify(export, data=rows).mismatches == differs.sum() > 0


def test_large_floats_are_not_warned_of():
    with warnings.catch_warnings():
        warnings.simplefilter("error", TreeportWarning)
        treeport.convert(lightgbm().fit(TIMES + 1.0, Y))


def colours(*gaps):
    values = [*gaps, "red", "red", "red", "blue", "blue", "blue"] * 30
    score = [10.0 if value is None else value == "blue" for value in values]
    return pd.DataFrame({"colour": pd.Series(values, dtype=object)}), score


def histogram():
    return HistGradientBoostingRegressor(max_iter=2, categorical_features=[0])


@pytest.mark.parametrize("steps", [[], [FunctionTransformer()]])
def test_histogram_boosting_takes_none_as_a_category(steps):
    X, score = colours(None)
    source = make_pipeline(*steps, histogram()).fit(X, score)
    assert_same(treeport.convert(source), source, X)


def test_histogram_boosting_that_tells_none_from_nan_is_refused():
    with pytest.raises(treeport.TreeportError, match="both None and NaN"):
        treeport.convert(histogram().fit(*colours(None, np.nan)))
    imputed = make_pipeline(SimpleImputer(strategy="most_frequent"), histogram())
    with pytest.raises(treeport.TreeportError, match="None passed an imputer"):
        treeport.convert(imputed.fit(*colours(None)))


def test_a_threshold_on_the_raw_score_of_lightgbms_forest():
    forest = LGBMClassifier(
        boosting_type="rf", n_estimators=4, subsample=0.5, subsample_freq=1, verbose=-1
    )
    X = SIZES[:, None]
    source = FixedThresholdClassifier(forest, threshold=0.3, response_method="decision_function")
    source.fit(X, Y > 0)
    assert np.array_equal(treeport.convert(source).predict(X), source.predict(X))


def test_a_target_scaler_with_its_own_inverse_is_refused():
    class Shifted(StandardScaler):
        def inverse_transform(self, X):
            return super().inverse_transform(X) + 1

    source = TransformedTargetRegressor(lightgbm(), transformer=Shifted(), check_inverse=False)
    with pytest.raises(treeport.TreeportError, match="its own inverse_transform"):
        treeport.convert(source.fit(SIZES[:, None], Y))
