"""Pipelines over raw columns, ending in a model of each library."""

import numpy as np

from tests.sklearn_data import customers, labels
from tests.zoo import Case, case
from tests.zoo.sklearn import THREE, TWO, make

NUMBERS, TEXTS = ["age", "income"], ["plan", "region"]


def chain(*steps):
    from sklearn.pipeline import make_pipeline

    return make_pipeline(*steps)


def columns(*branches, **parameters):
    from sklearn.compose import make_column_transformer

    return make_column_transformer(*branches, **parameters)


def usual_preprocessing(numbers=NUMBERS, texts=TEXTS, **parameters):
    """Impute and scale the numbers; impute and one-hot encode the text."""
    scale = chain(
        make("impute.SimpleImputer", strategy="median"), make("preprocessing.StandardScaler")
    )
    encode = chain(
        make("impute.SimpleImputer", strategy="most_frequent"),
        make("preprocessing.OneHotEncoder", handle_unknown="ignore"),
    )
    return columns((scale, numbers), (encode, texts), **parameters)


def function(func, **parameters):
    return make("preprocessing.FunctionTransformer", func=func, **parameters)


def target_encoder():
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    return TargetEncoder(cv=KFold(2))


def small_forest():
    return make("ensemble.RandomForestRegressor", n_estimators=3, max_depth=5)


def on_customers(pipeline, classes=None, *, missing=0.1, with_data=False):
    X, score = customers(missing=missing)
    pipeline.fit(X, score if classes is None else labels(score, classes))
    return Case(pipeline, X, {"data": X} if with_data else {})


@case(core=True)
def pipeline_forest():
    forest = make("ensemble.RandomForestClassifier", n_estimators=4, max_depth=4)
    return on_customers(chain(usual_preprocessing(), forest), THREE)


@case
def pipeline_lightgbm_encoders():
    from lightgbm import LGBMClassifier

    prepare = columns(
        (make("impute.SimpleImputer", add_indicator=True), NUMBERS),
        (target_encoder(), ["plan"]),
        (make("preprocessing.OrdinalEncoder"), ["region", "floor"]),
    )
    booster = LGBMClassifier(n_estimators=5, num_leaves=10, min_child_samples=5, verbose=-1)
    return on_customers(chain(prepare, booster), TWO)


@case
def pipeline_xgboost_sparse():
    """A value at the mean is scaled to zero, left out of the matrix, and read as missing."""
    from xgboost import XGBRegressor

    booster = XGBRegressor(n_estimators=4, max_depth=4, n_jobs=1)
    return on_customers(chain(usual_preprocessing(sparse_threshold=1), booster))


@case
def pipeline_catboost_text():
    from catboost import CatBoostRegressor

    prepare = columns(
        (make("preprocessing.RobustScaler"), NUMBERS),
        (make("impute.SimpleImputer", strategy="constant"), TEXTS),
    )
    booster = CatBoostRegressor(
        5, depth=3, cat_features=[2, 3], thread_count=1, verbose=0, allow_writing_files=False
    )
    return on_customers(chain(prepare, booster), with_data=True)


@case
def pipeline_log_as_missing_range():
    """Below -1, log1p gives NaN."""
    return on_customers(chain(columns((function(np.log1p), NUMBERS)), small_forest()))


@case
def pipeline_log_after_imputer():
    """Below -1, log1p gives NaN, which is not where a missing value goes."""
    log = chain(make("impute.SimpleImputer"), function(np.log1p))
    return on_customers(chain(columns((log, NUMBERS), remainder="drop"), small_forest()))


@case
def pipeline_one_hot_bins():
    bins = make("preprocessing.KBinsDiscretizer", n_bins=6, strategy="uniform")
    return on_customers(chain(columns((bins, NUMBERS)), small_forest()), missing=0)


@case
def pipeline_float32_integers():
    """Scaling by the reciprocal, or in float64, moves some of these rows."""
    X = np.arange(1000, dtype=np.float32)[:, None]
    tree = make("tree.DecisionTreeRegressor", max_depth=7)
    pipeline = chain(make("preprocessing.StandardScaler"), tree).fit(X[::2], np.sin(X[::2, 0] / 9))
    return Case(pipeline, X, {"data": X})


@case
def sk_named_codes():
    X, score = customers(missing=0)
    plans = sorted(set(X.plan))
    coded = X[["age", "plan"]].assign(plan=X.plan.map(plans.index))
    return Case(small_forest().fit(coded, score), X, {"categories": {"plan": plans}})
