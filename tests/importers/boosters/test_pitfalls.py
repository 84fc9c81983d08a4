"""Small booster models on which other exporters have failed their users."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMRegressor
from sklearn import datasets
from xgboost import XGBClassifier, XGBRegressor

import treeport
from tests import booster_data as data
from tests.booster_checks import check, on_every_target
from tests.support import converted
from tests.table_files import table_file
from tests.zoo import catboost as catboost_zoo
from tests.zoo import lightgbm as lightgbm_zoo
from tests.zoo import xgboost as xgboost_zoo

DIABETES = datasets.load_diabetes(return_X_y=True)
FEW = {"n_estimators": 6, "n_jobs": 1}
PITFALLS = {}


def pitfall(build):
    """`build` returns a `Case`, whose rows are scored along with the probes."""
    PITFALLS[build.__name__] = cache(build)
    return build


def xgboost_case(estimator, X, y):
    return xgboost_zoo.Case(estimator.fit(X, y), X)


def edited_booster(edit, X, y, **settings):
    document = json.loads(
        xgboost_zoo.booster(X, y, rounds=1, max_depth=1, **settings).save_raw("json")
    )
    edit(document["learner"]["gradient_booster"]["model"]["trees"][0])
    return xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))


@pitfall
def float64_rows_in_xgboost():
    return xgboost_case(XGBRegressor(**FEW), *DIABETES)


@pitfall
def fitted_base_score_on_breast_cancer():
    return xgboost_case(XGBClassifier(**FEW), *datasets.load_breast_cancer(return_X_y=True))


@pitfall
def fitted_base_scores_on_wine():
    return xgboost_case(XGBClassifier(**FEW), *datasets.load_wine(return_X_y=True))


for name in ("binary:logistic", "count:poisson", "reg:tweedie"):

    def given_base_score(objective=name):
        X, y = data.numbers()
        return xgboost_zoo.regressor(X, data.classes(y), objective=objective, base_score=0.2)

    PITFALLS[f"base_score_with_{name}"] = cache(given_base_score)


@pitfall
def margin_of_800_into_softmax():
    def enlarge(tree):
        tree["split_conditions"][1:] = [800.0, -800.0]

    X, y = data.numbers()
    return xgboost_zoo.Case(
        edited_booster(enlarge, X, data.classes(y, 3), objective="multi:softprob", num_class=3), X
    )


@pitfall
def tiny_negative_threshold():
    def move(tree):
        tree["split_conditions"][0] = -(2**-20)

    X, y = data.numbers()
    return xgboost_zoo.Case(edited_booster(move, X[:, :1], y), [[0], [-5e-7], [-1e-6]])


@pitfall
def pruned_nodes():
    case = xgboost_case(XGBRegressor(**FEW, tree_method="exact", gamma=5000), *DIABETES)
    trees = json.loads(case.source.get_booster().save_raw("json"))["learner"]["gradient_booster"][
        "model"
    ]["trees"]
    assert any(int(tree["tree_param"]["num_deleted"]) for tree in trees)
    return case


@pitfall
def zero_is_missing_on_titanic():
    table = pd.read_csv(table_file("titanic.csv"))
    X = table[["Pclass", "Age", "SibSp", "Parch", "Fare"]]
    return xgboost_case(XGBClassifier(**FEW, missing=0), X, table["Survived"])


@pitfall
def odd_numbers_as_category_codes():
    codes = np.arange(90.0)[:, None] % 3
    settings = {"categorical": [0], **lightgbm_zoo.FEW_ROWS_PER_CATEGORY}
    booster = lightgbm_zoo.booster(codes, np.array([9.0, 1, 4] * 30), **settings)
    return lightgbm_zoo.Case(booster, [[np.nan], [-1], [99], [0.7], [-0.5]])


@pitfall
def a_sum_of_1500_stumps():
    return lightgbm_zoo.Case(
        LGBMRegressor(n_estimators=1500, num_leaves=2, verbose=-1, n_jobs=1).fit(*DIABETES)
    )


def odd_names(names):
    X, y = data.numbers()
    return pd.DataFrame(np.hstack([X, -X])[:, : len(names)], columns=names), y


NAMES = ["a b", "select", "a&b", "*/", "色泽", 0, 'x"y']


@pitfall
def odd_names_in_lightgbm():
    # LightGBM itself refuses a quotation mark.
    case = lightgbm_zoo.regressor(*odd_names(NAMES[:-1]), colsample_bytree=0.5)
    return lightgbm_zoo.Case(case.source, case.data, {"data": case.data})


@pitfall
def odd_names_in_xgboost():
    return xgboost_zoo.regressor(*odd_names(NAMES), colsample_bytree=0.5)


@pitfall
def odd_names_in_catboost():
    return catboost_zoo.regressor(*odd_names(NAMES))


# Those that the list of models already holds.
IN_THE_ZOO = [
    xgboost_zoo.xgboost_unbalanced_classes,
    lightgbm_zoo.lightgbm_binary_with_scaled_sigmoid,
    lightgbm_zoo.lightgbm_square_root_target,
    lightgbm_zoo.lightgbm_random_forest,
    lightgbm_zoo.lightgbm_linear_trees,
    lightgbm_zoo.lightgbm_trained_without_missing_values,
    lightgbm_zoo.lightgbm_pandas_categories,
    catboost_zoo.catboost_regressor_far_from_zero,
]
PITFALLS |= {build.__name__: cache(build) for build in IN_THE_ZOO}


@on_every_target
@pytest.mark.parametrize("name", PITFALLS)
def test_the_export_gives_the_librarys_answer(name, target):
    case = PITFALLS[name]()
    check(case.source, case.data, model=case.model, target=target)


def test_every_odd_name_is_kept():
    for library in ("lightgbm", "xgboost", "catboost"):
        case = PITFALLS[f"odd_names_in_{library}"]()
        assert case.model.feature_names == list(map(str, case.data.columns))


def test_a_large_noisy_model_compiles_and_matches():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 6)), rng.integers(0, 2, 3000)
    estimator = XGBClassifier(n_estimators=500, max_depth=10, n_jobs=1, max_bin=64).fit(X, y)
    assert converted(estimator).node_count > 2**15
    probabilities = treeport.compile(estimator, threads=1).predict_proba(X)
    np.testing.assert_allclose(probabilities, estimator.predict_proba(X), rtol=0, atol=2e-6)
