"""CatBoost models: one for each kind of split, tree shape and link."""

import numpy as np

from tests import booster_data as data
from tests.zoo import Case, case

SMALL = {
    "iterations": 4,
    "depth": 3,
    "learning_rate": 0.5,
    "verbose": False,
    "thread_count": 1,
    "allow_writing_files": False,
}
CATEGORICAL = ["colour", "size", "shop"]


def fitted(kind, X, y, **settings):
    import catboost

    estimator = getattr(catboost, kind)(**{**SMALL, **settings}).fit(X, y)
    return Case(estimator, X, {"data": X} if "cat_features" in settings else {})


def regressor(X, y, **settings):
    return fitted("CatBoostRegressor", X, y, **settings)


def classifier(X, y, **settings):
    return fitted("CatBoostClassifier", X, y, **settings)


def with_combinations(X, y, **settings):
    """CatBoost combines columns only in a model of 200 trees or more, unless it is told to."""
    return regressor(X, y, cat_features=CATEGORICAL, max_ctr_complexity=3, **settings)


@case
def catboost_regressor_far_from_zero():
    X, y = data.numbers()
    return regressor(X, y + 100, iterations=5)


@case
def catboost_missing_is_largest():
    X, y = data.numbers()
    return classifier(X, np.array(["no", "yes"])[data.classes(y)], nan_mode="Max")


@case
def catboost_probability_threshold():
    X, y = data.numbers()
    made = classifier(X, data.classes(y) > 0)
    made.source.set_probability_threshold(0.3)
    return made


@case
def catboost_multiclass():
    X, y = data.numbers()
    return classifier(X, np.array(["low", "middle", "high"])[data.classes(y, 3)])


@case
def catboost_one_versus_all():
    X, y = data.numbers()
    return classifier(X, data.classes(y, 3), loss_function="MultiClassOneVsAll")


@case
def catboost_multilabel():
    X, y = data.numbers()
    labels = np.column_stack([data.classes(y), X[:, 0] > 0.4])
    return classifier(X, labels, loss_function="MultiLogloss")


@case
def catboost_poisson():
    X, y = data.numbers()
    return regressor(X, data.positive(y).round(), loss_function="Poisson", learning_rate=0.2)


@case
def catboost_uncertainty():
    return regressor(*data.numbers(), loss_function="RMSEWithUncertainty")


@case
def catboost_depthwise():
    return regressor(*data.numbers(), grow_policy="Depthwise")


@case
def catboost_lossguide():
    X, y = data.numbers()
    return classifier(X, data.classes(y, 3), grow_policy="Lossguide", depth=5, max_leaves=7)


@case
def catboost_one_hot():
    return regressor(*data.frame(gaps=False), cat_features=CATEGORICAL, one_hot_max_size=10)


@case
def catboost_target_statistics():
    X, y = data.frame(gaps=False)
    return classifier(X, data.classes(y), cat_features=CATEGORICAL, max_ctr_complexity=1)


@case(core=True)
def catboost_combinations():
    return with_combinations(*data.frame(gaps=False), iterations=5, model_size_reg=0)


@case
def catboost_combinations_with_one_hot():
    X, y = data.frame(gaps=False)
    return with_combinations(X, y, iterations=5, depth=4, one_hot_max_size=4, model_size_reg=0)
