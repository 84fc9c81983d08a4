import re

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BaggingRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import treeport
from tests import zoo
from tests.sklearn_data import customers, labels, numbers
from tests.support import assert_verifies, converted
from tests.zoo.pipelines import TEXTS, chain, function, small_forest, usual_preprocessing
from tests.zoo.sklearn import make

X, SCORE = numbers()
TWO = labels(SCORE, ("no", "yes"))


def assert_exports(estimator, data=X):
    assert_verifies(treeport.to_python(estimator), data=data)


def small_booster(kind=GradientBoostingRegressor, **parameters):
    return kind(n_estimators=3, max_depth=2, **parameters)


def test_values_are_rounded_to_float32_before_they_are_compared():
    model = zoo.get("sk_threshold_between_two_rows").model
    assert model.predict([[1.5], [1.50000001], [1.5000001]]).tolist() == [0, 0, 1]


def test_both_midpoints_beside_every_threshold_and_their_neighbours():
    rows, y = load_diabetes(return_X_y=True)
    tree = DecisionTreeRegressor(max_depth=6, random_state=0).fit(rows, y)
    arrivals, probes = tree.decision_path(rows).toarray().argmax(axis=0), []
    for node in np.flatnonzero(tree.tree_.feature >= 0):
        near = np.float32(tree.tree_.threshold[node])
        for side in (-1, 1):
            middle = (float(near) + float(np.nextafter(near, near + side))) / 2
            for value in np.nextafter(middle, [-np.inf, middle, np.inf]):
                probes.append(rows[arrivals[node]].copy())
                probes[-1][tree.tree_.feature[node]] = value
    assert np.array_equal(treeport.convert(tree).predict(probes), tree.predict(probes))


def test_a_score_of_zero_is_the_second_class_only_in_gradient_boosting():
    rows, y = np.zeros((4, 1)), [0, 1, 0, 1]
    for booster, expected in (
        (GradientBoostingClassifier(n_estimators=1), 1),
        (HistGradientBoostingClassifier(max_iter=1), 0),
    ):
        assert booster.fit(rows, y).predict([[0]]) == [expected]
        assert treeport.convert(booster).predict([[0]]) == [expected]


def test_a_forests_ties_break_as_in_the_library():
    random = np.random.default_rng(0)
    rows = random.integers(0, 4, (3000, 5))
    forest = RandomForestClassifier(10, random_state=0).fit(rows[:400], random.integers(0, 3, 400))
    top_two = np.sort(forest.predict_proba(rows))[:, -2:]
    assert (top_two[:, 0] == top_two[:, 1]).sum() > 20
    assert np.array_equal(treeport.convert(forest).predict(rows), forest.predict(rows))


def test_node_statistics_are_kept():
    weights = np.where(TWO == "yes", 3.0, 1.0)
    [tree] = converted(DecisionTreeClassifier().fit(X, TWO, sample_weight=weights)).trees
    root = {name: values[0].tolist() for name, values in tree.statistics.arrays().items()}
    assert root == {"samples": 120, "weight": 240, "class_weights": [60, 180], "impurity": 0.375}


def test_names_come_from_the_frame_and_integer_names_are_read_by_position():
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert treeport.convert(small_forest().fit(frame, SCORE)).feature_names == list("abcd")
    numbered = small_forest().fit(pd.DataFrame(X), SCORE)
    assert np.array_equal(treeport.convert(numbered).predict(pd.DataFrame(X)), numbered.predict(X))


def test_an_isolation_forests_first_output_is_its_anomaly_score():
    detector = IsolationForest(n_estimators=8, contamination=0.5, random_state=0).fit(X[:101])
    assert (detector.decision_function(X) == 0).any()
    model = treeport.convert(detector)
    assert np.array_equal(model.predict(X), detector.predict(X))
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], -detector.score_samples(X))


class Renamed(DecisionTreeRegressor):
    pass


def on_target(regressor=None, **transformation):
    return TransformedTargetRegressor(
        small_booster() if regressor is None else regressor, **transformation
    )


POSITIVE = np.exp(SCORE / 4)
TWO_TARGETS = np.column_stack([SCORE, POSITIVE])


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (Renamed(max_depth=3), SCORE),
        (DecisionTreeClassifier(), np.zeros(len(X), int)),
        (DecisionTreeClassifier(max_leaf_nodes=9, monotonic_cst=[1, 0, 0, 0]), TWO),
        (make("tree.ExtraTreeRegressor", max_depth=4), SCORE),
        (make("ensemble.ExtraTreesClassifier", n_estimators=3, max_depth=3, n_jobs=2), TWO),
        (small_booster(init="zero"), SCORE),
        (small_booster(loss="quantile"), SCORE),
        (GradientBoostingRegressor(n_iter_no_change=1, learning_rate=0.9, random_state=0), SCORE),
        (HistGradientBoostingRegressor(loss="gamma", max_iter=3), POSITIVE),
        (BaggingRegressor(DecisionTreeRegressor(max_depth=3), 3, max_features=2), SCORE),
        (AdaBoostClassifier(DecisionTreeClassifier()), TWO),
        (AdaBoostClassifier(), np.zeros(len(X), int)),
        (AdaBoostRegressor(n_estimators=4), np.ones(len(X))),
        (IsolationForest(n_estimators=2, max_samples=1), None),
        (MultiOutputRegressor(small_forest()), TWO_TARGETS),
        (on_target(func=np.log, inverse_func=np.exp), POSITIVE),
        (on_target(small_forest(), func=np.sqrt, inverse_func=np.square), POSITIVE),
        (on_target(small_forest(), transformer=MinMaxScaler()), TWO_TARGETS),
        (on_target(transformer=MaxAbsScaler()), SCORE),
        (on_target(transformer=RobustScaler(with_centering=False)), SCORE),
        (on_target(), SCORE),
        (
            on_target(transformer=chain(function(np.log2, inverse_func=np.exp2), RobustScaler())),
            POSITIVE,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_variants_export_exactly(estimator, y):
    assert_exports(estimator.fit(X, y))


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize(
    ("method", "threshold"),
    [("auto", "auto"), ("auto", 0.0), ("predict_proba", 0.45), ("decision_function", 0.2)],
)
def test_a_fixed_threshold_moves_only_the_label(method, threshold, positive):
    booster = FrozenEstimator(small_booster(GradientBoostingClassifier).fit(X, TWO))
    assert_exports(
        FixedThresholdClassifier(
            booster, threshold=threshold, pos_label=positive, response_method=method
        )
    )


@pytest.mark.parametrize(
    "wrap",
    [chain, FrozenEstimator, lambda inner: FixedThresholdClassifier(FrozenEstimator(inner))],
    ids=["pipeline", "frozen", "threshold"],
)
@pytest.mark.parametrize(
    "inner",
    [
        LGBMClassifier(n_estimators=3, min_data_per_group=2, verbose=-1),
        XGBClassifier(n_estimators=3, enable_categorical=True),
        CatBoostClassifier(3, cat_features=TEXTS, verbose=0, allow_writing_files=False),
        treeport.C45Classifier(),
    ],
    ids=["lightgbm", "xgboost", "catboost", "c45"],
)
def test_wrappers_take_a_model_from_any_library(inner, wrap):
    table, score = customers(missing=0)
    table = table.replace("色泽", "gold").astype(dict.fromkeys(TEXTS, "category"))
    wrapper = wrap(inner.fit(table, labels(score, (0, 1))))
    model = treeport.convert(wrapper, data=table)
    assert_verifies(treeport.to_python(model), wrapper, data=table)


def test_a_target_that_ends_with_arcsinh():
    assert_exports(on_target(func=np.sinh, inverse_func=np.arcsinh).fit(X, SCORE / 10), X)


def test_a_search_over_a_pipeline():
    table, score = customers()
    grid = {"randomforestregressor__max_depth": [2, 3]}
    search = GridSearchCV(chain(usual_preprocessing(), small_forest()), grid, cv=2)
    assert_exports(search.fit(table, score), table)


def test_categories_option_names_the_codes_of_native_categories():
    table, score = customers(missing=0)
    plans = sorted(set(table.plan))
    coded = table[["age", "plan"]].assign(plan=table.plan.map(plans.index))
    booster = HistGradientBoostingRegressor(max_iter=3, categorical_features=["plan"])
    model = treeport.convert(booster.fit(coded, score), categories={"plan": plans})
    np.testing.assert_allclose(model.predict(table), booster.predict(coded))


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(), HistGradientBoostingRegressor(), on_target()]
)
def test_an_unfitted_estimator_says_so(estimator):
    with pytest.raises(treeport.TreeportError, match=f"{type(estimator).__name__} is not fitted"):
        treeport.convert(estimator)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (KNeighborsRegressor(), SCORE, "KNeighborsRegressor: it is not a tree model"),
        (BaggingRegressor(KNeighborsRegressor()), SCORE, "KNeighborsRegressor: it is not a tree"),
        (AdaBoostRegressor(LinearRegression()), SCORE, "of LinearRegression estimators"),
        (small_booster(init=LinearRegression()), SCORE, "`init` is a LinearRegression"),
        (GridSearchCV(small_forest(), {"max_depth": [1]}, refit=False), SCORE, "refit=False"),
        (on_target(func=np.asarray, inverse_func=np.sort, check_inverse=False), SCORE, "uses sort"),
        (on_target(func=np.asarray, inverse_func=np.i0, check_inverse=False), SCORE, "with i0"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_exact_is_refused(estimator, y, message):
    with pytest.raises(treeport.TreeportError, match=re.escape(message)):
        treeport.convert(estimator.fit(X, y))
