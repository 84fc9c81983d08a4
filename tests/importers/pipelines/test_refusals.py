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
        (PCA(2), "mixes columns"),
        (preprocessing.PolynomialFeatures(), "mixes columns"),
        (preprocessing.Normalizer(), "mixes columns"),
        (KNNImputer(), "mixes columns"),
        (preprocessing.SplineTransformer(), "cannot show"),
        (Homemade(), "cannot show"),
        (Reversing(), "cannot show"),
        (preprocessing.QuantileTransformer(n_quantiles=9, output_distribution="normal"), "order"),
        (make_union(preprocessing.MinMaxScaler(copy=False), function(np.tanh)), "overwrite"),
        (function(np.sin), "its sin"),
        (function(lambda x: x - x.mean()), "operations"),
        (function(lambda x: x[:, ::-1]), "operations"),
        (function(lambda x: 1 / (x + 99)), "operations"),
        (function(lambda x: x * np.array([1, -1, 1, 1])), "operations"),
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


def test_the_way_round_works():
    X, y = numbers()
    pipeline = chain(PCA(2), preprocessing.StandardScaler(), small_forest()).fit(X, y)
    assert_verifies(treeport.to_python(pipeline[1:]), data=pipeline[:1].transform(X))


def test_a_nested_step_is_named_by_its_path():
    X, y = customers(missing=0)
    pipeline = chain(columns((CountVectorizer(), "region")), small_forest()).fit(X, y)
    path = r'"columntransformer__countvectorizer" \(CountVectorizer\).*pipeline\[1:\]'
    with pytest.raises(treeport.TreeportError, match=path):
        treeport.convert(pipeline)


def test_linear_leaves_cannot_read_a_scaled_column():
    booster = LGBMRegressor(n_estimators=3, linear_tree=True, verbose=-1)
    pipeline = chain(preprocessing.StandardScaler(), booster).fit(*numbers())
    with pytest.raises(treeport.TreeportError, match=r"standardscaler.*linear leaves"):
        treeport.convert(pipeline)


def test_arithmetic_that_can_overflow_is_refused():
    X = np.arange(100, dtype=np.int8)[:, None]
    pipeline = chain(function(lambda x: x * 2), small_forest()).fit(X, X[:, 0])
    with pytest.raises(treeport.TreeportError, match="int8, which can overflow"):
        treeport.convert(pipeline, data=X)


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
    with pytest.raises(treeport.TreeportError, match="operations"):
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
