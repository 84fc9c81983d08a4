"""A step that cannot be folded exactly is refused by name, with the way round."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_union

import treeport
from tests.sklearn_data import customers, numbers
from tests.support import assert_verifies
from tests.zoo.pipelines import chain, columns, function, small_forest, usual_preprocessing


class Homemade(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X


class Reversing(preprocessing.StandardScaler):
    def transform(self, X):
        return super().transform(X)[:, ::-1]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (KNNImputer(), "no formula"),
        (preprocessing.SplineTransformer(), "no formula"),
        (preprocessing.QuantileTransformer(n_quantiles=9, output_distribution="normal"), "order"),
        (make_union(preprocessing.MinMaxScaler(copy=False), function(np.tanh)), "overwrite"),
        (function(lambda x: x % 2 if isinstance(x, np.ndarray) else x), "operations"),
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_the_step_is_named(step, reason, is_first):
    X, y = numbers()
    before = [] if is_first else [("scale", preprocessing.StandardScaler())]
    pipeline = Pipeline([*before, ("odd", step), ("model", small_forest())]).fit(X, y)
    with pytest.raises(treeport.TreeportError) as refusal:
        treeport.convert(pipeline)
    message = str(refusal.value)
    assert f'step "odd" ({type(step).__name__})' in message
    assert reason in message
    assert f"treeport.convert(pipeline[{len(before) + 1}:])" in message


@pytest.mark.parametrize(
    "step",
    [
        Homemade(),
        Reversing(),
        function(np.sin),
        function(lambda x: x[:, ::-1]),
        function(lambda x: 1 / (x + 99)),
        function(lambda x: x * np.array([1, -1, 1, 1])),
    ],
)
def test_a_step_that_is_traced_asks_for_data(step):
    X, y = numbers()
    pipeline = Pipeline([("odd", step), ("model", small_forest())]).fit(X, y)
    with pytest.raises(treeport.TreeportError, match=r'step "odd" .* without data.*data=rows'):
        treeport.convert(pipeline)
    assert_verifies(treeport.to_python(treeport.convert(pipeline, data=X)), data=X)


def test_the_way_round_counts_the_steps_that_were_traced():
    X, y = numbers()
    quantiles = preprocessing.QuantileTransformer(n_quantiles=9, output_distribution="normal")
    pipeline = chain(PCA(2), quantiles, small_forest()).fit(X, y)
    with pytest.raises(treeport.TreeportError, match=r"convert\(pipeline\[2:\]\)$"):
        treeport.convert(pipeline)


def test_the_way_round_works():
    X, y = numbers()
    pipeline = chain(KNNImputer(), preprocessing.StandardScaler(), small_forest()).fit(X, y)
    assert_verifies(treeport.to_python(pipeline[1:]), data=pipeline[:1].transform(X))


def test_a_nested_step_is_named_by_its_path():
    X, y = customers(missing=0)
    pipeline = chain(columns((CountVectorizer(), "region")), small_forest()).fit(X, y)
    path = r'"columntransformer__countvectorizer" \(CountVectorizer\).*pipeline\[1:\]'
    with pytest.raises(treeport.TreeportError, match=path):
        treeport.convert(pipeline)


def test_linear_leaves_on_a_scaled_column_need_data():
    booster = LGBMRegressor(n_estimators=3, linear_tree=True, verbose=-1)
    pipeline = chain(preprocessing.StandardScaler(), booster).fit(*numbers())
    with pytest.raises(treeport.TreeportError, match=r"standardscaler.*linear leaves"):
        treeport.convert(pipeline)
    assert_verifies(treeport.to_python(treeport.convert(pipeline, data=numbers()[0])))


def test_arithmetic_that_overflows_is_traced():
    X = np.arange(100, dtype=np.int8)[:, None]
    pipeline = chain(function(lambda x: x * 2), small_forest()).fit(X, X[:, 0])
    assert_verifies(treeport.to_python(treeport.convert(pipeline, data=X)), data=X)


@pytest.mark.filterwarnings("ignore:Comparing a sparse matrix")
@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (preprocessing.QuantileTransformer(n_quantiles=9, ignore_implicit_zeros=True), "stored"),
        # scipy takes NaN to be below 5, and numpy does not.
        (function(lambda x: (x < 5).astype(float), accept_sparse=True), "operations"),
    ],
)
def test_a_step_that_acts_otherwise_on_a_sparse_matrix(step, reason):
    X, y = customers()
    pipeline = chain(usual_preprocessing(sparse_threshold=1), step, small_forest()).fit(X, y)
    with pytest.raises(treeport.TreeportError, match=reason):
        treeport.convert(pipeline)


@pytest.mark.parametrize(
    "values",
    [
        pd.cut(range(6), 3),
        pd.date_range("2020", periods=6, unit="ns"),
        pd.to_timedelta(range(6), "D"),
    ],
    ids=["intervals", "dates", "durations"],
)
def test_categories_that_no_export_can_take(values):
    X = pd.DataFrame({"band": values})
    try:
        pipeline = chain(preprocessing.OneHotEncoder(), small_forest()).fit(X, range(6))
    except TypeError:
        pytest.skip("this release of scikit-learn cannot encode such values")
    with pytest.raises(treeport.TreeportError, match='"band" are of type'):
        treeport.convert(pipeline)


def test_a_fill_of_text_is_not_read_as_a_number():
    X, y = customers()
    steps = function(lambda frame: frame.fillna("0")), preprocessing.OneHotEncoder()
    with pytest.raises(treeport.TreeportError, match="without data"):
        treeport.convert(chain(*steps, small_forest()).fit(X[["plan"]], y))


def test_none_and_nan_cannot_be_told_apart():
    X = pd.DataFrame({"plan": ["a", None, np.nan] * 9}, dtype=object)
    pipeline = chain(preprocessing.OneHotEncoder(), small_forest()).fit(X, [0, 1, 2] * 9)
    with pytest.raises(treeport.TreeportError, match='"plan" held both None and NaN'):
        treeport.convert(pipeline)


@pytest.mark.parametrize(
    "first", [usual_preprocessing, preprocessing.StandardScaler, lambda: function(np.log1p)]
)
def test_an_unfitted_pipeline_says_so(first):
    with pytest.raises(treeport.TreeportError, match="not fitted"):
        treeport.convert(chain(first(), small_forest()))


def test_the_last_step_must_be_a_tree_model():
    pipeline = chain(preprocessing.StandardScaler(), KNeighborsRegressor()).fit(*numbers())
    with pytest.raises(treeport.TreeportError, match="KNeighborsRegressor: it is not a tree model"):
        treeport.convert(pipeline)


def test_options_that_do_not_fit_the_pipeline():
    X, y = customers()
    pipeline = chain(usual_preprocessing(), small_forest()).fit(X, y)
    with pytest.raises(treeport.TreeportError, match='no column "income"'):
        treeport.convert(pipeline, data=X.drop(columns="income"))
    with pytest.raises(treeport.TreeportError, match='categories names "plan"'):
        treeport.convert(pipeline, categories={"plan": ["basic"]})
