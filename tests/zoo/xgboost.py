"""XGBoost models: one for each kind of split, leaf, link and ensemble."""

import numpy as np

from tests import booster_data as data
from tests.zoo import Case, case

SMALL = {"max_depth": 3, "n_jobs": 1, "tree_method": "hist"}
ASCII_COLOURS = [colour if colour.isascii() else "grey" for colour in data.COLOURS]


def fitted(kind, X, y, **settings):
    import xgboost

    return Case(getattr(xgboost, kind)(**{"n_estimators": 4, **SMALL, **settings}).fit(X, y), X)


def regressor(X, y, **settings):
    return fitted("XGBRegressor", X, y, **settings)


def classifier(X, y, **settings):
    return fitted("XGBClassifier", X, y, **settings)


def booster(X, y, *, rounds=4, feature_types=None, **settings):
    import xgboost

    rows = xgboost.DMatrix(X, y, feature_types=feature_types, enable_categorical=True)
    return xgboost.train({**SMALL, **settings}, rows, rounds)


@case
def xgboost_regressor():
    return regressor(*data.numbers())


@case
def xgboost_unbalanced_classes():
    X, y = data.numbers()
    return classifier(X, (y > np.quantile(y, 0.9)).astype(int))


@case
def xgboost_multiclass():
    X, y = data.numbers()
    return classifier(X, data.classes(y**2, 3), n_estimators=3)


@case
def xgboost_softmax_labels():
    X, y = data.numbers()
    return Case(booster(X, data.classes(y), rounds=2, objective="multi:softmax", num_class=2), X)


@case
def xgboost_multilabel():
    X, y = data.numbers()
    return classifier(X, np.column_stack([data.classes(y), X[:, 0] > 0.4]), n_estimators=3)


@case
def xgboost_raw_logits():
    X, y = data.numbers()
    return classifier(X, data.classes(y), objective="binary:logitraw")


@case
def xgboost_hinge():
    X, y = data.numbers()
    return classifier(X, data.classes(y), objective="binary:hinge")


@case
def xgboost_poisson():
    X, y = data.numbers()
    return regressor(X, data.positive(y).round(), objective="count:poisson")


@case
def xgboost_dart():
    return regressor(*data.numbers(), booster="dart", rate_drop=0.5, one_drop=True)


@case
def xgboost_random_forest():
    X, y = data.numbers()
    return fitted("XGBRFClassifier", X, data.classes(y, 3), n_estimators=2)


@case
def xgboost_vector_leaves():
    X, y = data.numbers()
    return regressor(X, np.column_stack([y, X[:, 0] ** 2]), multi_strategy="multi_output_tree")


@case
def xgboost_pruned_nodes():
    return regressor(*data.numbers(), tree_method="exact", gamma=30, max_depth=5)


@case(core=True)
def xgboost_zero_is_missing():
    X, y = data.numbers()
    return classifier(X, data.classes(y), missing=0)


@case
def xgboost_early_stopping():
    from xgboost import XGBRegressor

    X, y = data.numbers()
    estimator = XGBRegressor(n_estimators=50, learning_rate=1, early_stopping_rounds=2, **SMALL)
    return Case(estimator.fit(X[:60], y[:60], eval_set=[(X[60:], y[60:])], verbose=False), X)


@case
def xgboost_category_codes():
    table, y = data.frame()
    X = np.column_stack([table["x"], table["colour"].cat.codes * 9, table["size"].cat.codes])
    X[X[:, 1] < 0, 1] = np.nan
    return Case(booster(X, y, feature_types=["q", "c", "c"]), X)


@case
def xgboost_category_names():
    X, y = data.frame(colours=ASCII_COLOURS)
    return regressor(X, y, enable_categorical=True, max_depth=4)


@case
def xgboost_category_names_from_data():
    X, y = data.frame()
    return Case(classifier(X, data.classes(y), enable_categorical=True).source, X, {"data": X})
