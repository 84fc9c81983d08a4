"""LightGBM models: one for each kind of split, leaf, link and ensemble."""

import numpy as np

from tests import booster_data as data
from tests.zoo import Case, case

SMALL = {"num_leaves": 6, "min_child_samples": 5, "verbose": -1, "n_jobs": 1, "learning_rate": 0.3}
FEW_ROWS_PER_CATEGORY = {"min_data_per_group": 5, "cat_smooth": 1, "cat_l2": 1}


def regressor(X, y, **settings):
    from lightgbm import LGBMRegressor

    return Case(LGBMRegressor(**{"n_estimators": 5, **SMALL, **settings}).fit(X, y), X)


def classifier(X, y, **settings):
    from lightgbm import LGBMClassifier

    return Case(LGBMClassifier(**{"n_estimators": 4, **SMALL, **settings}).fit(X, y), X)


def booster(X, y, *, rounds=4, categorical="auto", init_model=None, **settings):
    import lightgbm

    rows = lightgbm.Dataset(X, y, categorical_feature=categorical)
    return lightgbm.train({**SMALL, **settings}, rows, rounds, init_model=init_model)


@case
def lightgbm_regressor():
    return regressor(*data.numbers())


@case
def lightgbm_trained_without_missing_values():
    return regressor(*data.numbers(gaps=False))


@case
def lightgbm_zero_as_missing():
    return regressor(*data.numbers(), zero_as_missing=True)


@case
def lightgbm_zero_as_missing_in_later_trees():
    X, y = data.numbers()
    X[::7, 2] = np.nan
    y[::7] -= 3
    return Case(booster(X, y, zero_as_missing=True, init_model=booster(X, y, rounds=2)), X)


@case
def lightgbm_binary_with_scaled_sigmoid():
    X, y = data.numbers()
    return classifier(X, np.array(["no", "yes"])[data.classes(y)], sigmoid=0.5)


@case
def lightgbm_multiclass():
    X, y = data.numbers()
    return classifier(X, 10 * data.classes(y, 3) - 5)


@case
def lightgbm_one_versus_all():
    X, y = data.numbers()
    return classifier(X, data.classes(y, 3), objective="multiclassova", sigmoid=0.7)


@case
def lightgbm_square_root_target():
    return regressor(*data.numbers(), reg_sqrt=True)


@case
def lightgbm_tweedie():
    X, y = data.numbers()
    return regressor(X, data.positive(y), objective="tweedie")


@case
def lightgbm_cross_entropy_lambda():
    X, y = data.numbers()
    return Case(booster(X, data.shares(y), objective="cross_entropy_lambda"), X)


@case
def lightgbm_random_forest():
    X, y = data.numbers()
    return classifier(X, data.classes(y, 3), boosting_type="rf", subsample=0.6, subsample_freq=1)


@case
def lightgbm_dart():
    X, y = data.numbers()
    settings = {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}
    return Case(booster(X, data.classes(y), objective="binary", **settings), X)


@case
def lightgbm_linear_trees():
    return regressor(*data.numbers(), linear_tree=True)


@case
def lightgbm_category_codes():
    table, y = data.frame()
    X = np.column_stack([table["x"], table["colour"].cat.codes * 11, table["size"].cat.codes])
    X[X[:, 1] < 0, 1] = np.nan
    return Case(booster(X, y, categorical=[1, 2], **FEW_ROWS_PER_CATEGORY), X)


@case(core=True)
def lightgbm_pandas_categories():
    X, y = data.frame()
    return classifier(X, data.classes(y), **FEW_ROWS_PER_CATEGORY)


@case
def lightgbm_ordered_categories():
    X, y = data.frame()
    X["size"] = X["size"].cat.as_ordered()
    X["colour"] = X["colour"].cat.as_ordered()
    return regressor(X, y, num_leaves=10, **FEW_ROWS_PER_CATEGORY)


@case
def lightgbm_single_leaf():
    return regressor(*data.numbers(), min_child_samples=500)
