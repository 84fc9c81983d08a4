"""scikit-learn's trees and ensembles, and the estimators that wrap them."""

import importlib

import numpy as np

from tests.sklearn_data import customers, labels, numbers
from tests.table_files import table_file
from tests.zoo import Case, add, case

TWO, THREE = ("no", "yes"), ("low", "mid", "top")


def make(path, **parameters):
    """An estimator such as "tree.DecisionTreeRegressor", seeded if it takes a seed."""
    module, name = path.split(".")
    estimator = getattr(importlib.import_module(f"sklearn.{module}"), name)(**parameters)
    if "random_state" in estimator.get_params(deep=False):
        estimator.set_params(random_state=0)
    return estimator


def fitted(estimator, classes=None, *, missing=0.0):
    X, score = numbers(missing=missing)
    return Case(estimator.fit(X, score if classes is None else labels(score, classes)), X)


def _plain(name, path, classes=None, *, missing=0.0, core=False, **parameters):
    add(name, lambda: fitted(make(path, **parameters), classes, missing=missing), core=core)


_SMALL = {"n_estimators": 4, "max_depth": 3}
_plain("sk_tree_text_labels", "tree.DecisionTreeClassifier", THREE, missing=0.15, max_depth=5)
_plain("sk_tree_regressor", "tree.DecisionTreeRegressor", max_depth=5)
_plain("sk_extra_tree", "tree.ExtraTreeClassifier", (False, True), max_depth=5)
_plain("sk_forest", "ensemble.RandomForestClassifier", THREE, missing=0.15, core=True, **_SMALL)
_plain("sk_forest_ties", "ensemble.RandomForestClassifier", (10, 20), n_estimators=6)
_plain("sk_extra_trees_regressor", "ensemble.ExtraTreesRegressor", missing=0.15, **_SMALL)
_plain("sk_boosting_binary", "ensemble.GradientBoostingClassifier", TWO, **_SMALL)
_plain("sk_boosting_multiclass", "ensemble.GradientBoostingClassifier", THREE, **_SMALL)
_plain("sk_boosting_huber", "ensemble.GradientBoostingRegressor", loss="huber", **_SMALL)
_plain("sk_adaboost_binary", "ensemble.AdaBoostClassifier", TWO, n_estimators=6)
_plain("sk_adaboost_multiclass", "ensemble.AdaBoostClassifier", THREE, n_estimators=6)
_plain("sk_adaboost_median", "ensemble.AdaBoostRegressor", n_estimators=6)
_plain(
    "sk_bagging_repeated_features",
    "ensemble.BaggingClassifier",
    tuple(range(6)),
    n_estimators=5,
    max_samples=8,
    max_features=3,
    bootstrap_features=True,
)
_plain(
    "sk_isolation_forest",
    "ensemble.IsolationForest",
    missing=0.1,
    n_estimators=5,
    max_samples=16,
    max_features=3,
    contamination=0.2,
)
_plain(
    "sk_histogram_binary",
    "ensemble.HistGradientBoostingClassifier",
    TWO,
    missing=0.15,
    max_iter=4,
    min_samples_leaf=8,
)


@case
def sk_forest_two_targets():
    X, score = numbers()
    y = np.column_stack([labels(score, (0, 1, 2)), labels(X[:, 3], (5, 6, 7))])
    return Case(make("ensemble.RandomForestClassifier", **_SMALL).fit(X, y), X)


@case
def sk_tree_two_regression_targets():
    X, score = numbers()
    y = np.column_stack([score, X[:, 3] ** 2])
    return Case(make("tree.DecisionTreeRegressor", max_depth=4).fit(X, y), X)


@case(core=True)
def sk_histogram_categories():
    X, score = customers()
    booster = make(
        "ensemble.HistGradientBoostingClassifier",
        max_iter=3,
        max_depth=4,
        min_samples_leaf=8,
        categorical_features=["plan", "region", "floor"],
    )
    return Case(booster.fit(X, labels(score, THREE)), X)


@case
def sk_histogram_poisson():
    X, score = numbers()
    booster = make("ensemble.HistGradientBoostingRegressor", loss="poisson", max_iter=4)
    return Case(booster.fit(X, np.abs(score).round()), X)


@case
def sk_search():
    tree = make("tree.DecisionTreeClassifier")
    grid = {"max_depth": [2, 3]}
    return fitted(make("model_selection.GridSearchCV", estimator=tree, param_grid=grid, cv=2), TWO)


@case
def sk_log_target():
    X, score = numbers()
    wrapper = make(
        "compose.TransformedTargetRegressor",
        regressor=make("ensemble.RandomForestRegressor", **_SMALL),
        func=np.log1p,
        inverse_func=np.expm1,
    )
    return Case(wrapper.fit(X, np.exp(score / 3)), X)


@case
def sk_scaled_target():
    regressor = make("ensemble.GradientBoostingRegressor", **_SMALL)
    scaler = make("preprocessing.StandardScaler")
    return fitted(
        make("compose.TransformedTargetRegressor", regressor=regressor, transformer=scaler)
    )


@case
def sk_fixed_threshold_on_votes():
    """Whole votes put many rows exactly on the threshold, which is for the first class."""
    wrapper = make(
        "model_selection.FixedThresholdClassifier",
        estimator=make("ensemble.RandomForestClassifier", n_estimators=4),
        threshold=0.75,
        pos_label="no",
    )
    return fitted(wrapper, TWO)


@case
def sk_tuned_threshold():
    booster = make("ensemble.GradientBoostingClassifier", loss="exponential", **_SMALL)
    return fitted(make("model_selection.TunedThresholdClassifierCV", estimator=booster, cv=2), TWO)


@case
def sk_multi_output_boosters():
    X, score = numbers()
    y = np.column_stack([labels(score, (0, 1)), labels(X[:, 3], (5, 6, 7))])
    booster = make("ensemble.GradientBoostingClassifier", n_estimators=2, max_depth=2)
    return Case(make("multioutput.MultiOutputClassifier", estimator=booster).fit(X, y), X)


# Small inputs on which other exporters have failed.


@case
def sk_threshold_between_two_rows():
    tree = make("tree.DecisionTreeClassifier").fit([[1], [2]], [0, 1])
    return Case(tree, [[1.5], [1.50000001], [1.5000001]])


@case
def sk_only_missing_differs():
    X = [[1], [2], [np.nan], [np.nan]]
    return Case(make("tree.DecisionTreeClassifier").fit(X, [0, 0, 1, 1]), X)


@case
def sk_alternating_chain():
    X = np.arange(150.0)[:, None]
    return Case(make("tree.DecisionTreeClassifier").fit(X, np.arange(150) % 2), X)


@case
def sk_digits_forest():
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    forest = make("ensemble.RandomForestClassifier", n_estimators=10, max_depth=3)
    return Case(forest.fit(X, y), X[:200])


@case
def sk_titanic_missing_ages():
    import pandas as pd

    table = pd.read_csv(table_file("titanic.csv"))
    X = table[["Pclass", "Age", "SibSp", "Fare"]]
    forest = make("ensemble.RandomForestClassifier", n_estimators=10, max_depth=5)
    return Case(forest.fit(X, table.Survived), X)


@case
def sk_awkward_column_names():
    import pandas as pd

    names = ["a b", "select", 'x"y', "a&b", "*/", "色泽", "0"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 7)).round(1), columns=names)
    return Case(make("tree.DecisionTreeRegressor", max_depth=5).fit(X, X.sum(axis=1)), X)
