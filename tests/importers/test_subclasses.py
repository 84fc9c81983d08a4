"""A subclass exports only if it answers as its library's class does."""

import copy

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.feature_selection import RFE, VarianceThreshold
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeport
from tests.sklearn_data import numbers
from tests.support import assert_verifies

X, Y = numbers()


def tree():
    return DecisionTreeRegressor(max_depth=2)


def negating(estimator, method):
    """The estimator as a subclass whose method gives the negative."""
    base = type(estimator)

    def negated(self, X):
        return -getattr(base, method)(self, X)

    estimator.__class__ = type("Negating", (base,), {method: negated})
    return estimator


@pytest.mark.parametrize(
    "estimator",
    [
        tree(),
        XGBRegressor(n_estimators=1, n_jobs=1),
        LGBMRegressor(n_estimators=1, n_jobs=1, verbose=-1),
        make_pipeline(StandardScaler(), tree()),
        treeport.CARTRegressor(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_its_own_predict_is_refused_and_the_way_round_works(estimator):
    base, odd = type(estimator), negating(estimator.fit(X, Y), "predict")
    for source in (odd, Pipeline([("same", FunctionTransformer().fit(X)), ("last", odd)])):
        with pytest.raises(treeport.TreeportError, match=f"its own predict.*to .*{base.__name__}"):
            treeport.convert(source)
    plain = copy.copy(odd)
    plain.__class__ = base
    np.testing.assert_allclose(treeport.convert(plain).predict(X), -odd.predict(X), atol=1e-6)


def test_an_ensembles_member_with_its_own_predict_is_refused():
    bag = BaggingRegressor(negating(tree(), "predict"), 2).fit(X, Y)
    with pytest.raises(treeport.TreeportError, match="its own predict"):
        treeport.convert(bag)


@pytest.mark.parametrize(
    "step",
    [
        VarianceThreshold(),
        FunctionTransformer(),
        FeatureUnion([("scale", StandardScaler())]),
        make_pipeline(StandardScaler()),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_with_its_own_transform_is_refused(step):
    pipeline = make_pipeline(negating(step, "transform"), tree()).fit(X, Y)
    with pytest.raises(treeport.TreeportError, match=r'"negating" \(Negating\)'):
        treeport.convert(pipeline)


def test_a_subclass_that_only_trains_differently_exports():
    class Weighted(DecisionTreeRegressor):
        def fit(self, X, y):
            return super().fit(X, y, sample_weight=abs(y))

    assert_verifies(treeport.to_python(Weighted(max_depth=2).fit(X, Y)))


def test_recursive_feature_elimination_is_both_a_model_and_a_step():
    rfe = RFE(tree(), n_features_to_select=2).fit(X, Y)
    scaled = make_pipeline(StandardScaler(), RFE(tree(), n_features_to_select=2)).fit(X, Y)
    for source in (rfe, make_pipeline(rfe, rfe.estimator_), scaled):
        assert np.array_equal(treeport.convert(source, data=X).predict(X), source.predict(X))
