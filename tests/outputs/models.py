"""Small trained models, and each library's own contributions for them."""

from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 5))
Y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 3] + (X[:, 3] > 0) * (X[:, 4] > 0)
LABELS = {"regression": Y, "binary": (Y > 0) * 1, "three": np.digitize(Y, [-0.6, 0.6])}
NUMBERS = pd.DataFrame(X, columns=list("abcde"))
FRAME = NUMBERS.mask(RNG.random(X.shape) < 0.1)
FRAME["d"] = pd.Categorical(np.array(list("pqrst"))[np.digitize(X[:, 3], [-1, -0.3, 0.3, 1])])
TEXTS = FRAME.assign(
    d=FRAME["d"].astype(str), e=np.array(list("uvw"))[np.digitize(X[:, 4], [0, 1])]
)
TEXTS["b"] = np.where(X[:, 1] > 0, "yes", "no")  # With two values, CatBoost makes it one-hot.
CODES = NUMBERS.assign(d=FRAME["d"].cat.codes * 1.0, e=NUMBERS["e"].clip(0))

NAMES = [
    *(f"{library}-{task}" for library in ("lightgbm", "xgboost", "catboost") for task in LABELS),
    *("lightgbm-codes", "catboost-combinations", "forest-three", "forest-binary", "boosting"),
]


@cache
def trained(name):
    """An estimator, and its table."""
    library, _, task = name.partition("-")
    y, is_regression = LABELS.get(task, Y), task not in ("binary", "three")
    if library == "lightgbm":
        kind = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier
        model = kind(n_estimators=8, max_depth=5, min_child_samples=3, verbose=-1)
        model.set_params(min_data_per_group=3, zero_as_missing=task == "codes")
        if task == "codes":
            return model.fit(CODES, y, categorical_feature=["d"]), CODES
        return model.fit(FRAME, y), FRAME
    if library == "xgboost":
        kind = xgboost.XGBRegressor if is_regression else xgboost.XGBClassifier
        return kind(n_estimators=6, max_depth=4, enable_categorical=True).fit(FRAME, y), FRAME
    if library == "catboost":
        kind = catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier
        model = kind(30, depth=4, thread_count=1, verbose=0, allow_writing_files=False)
        if task == "combinations":
            model.set_params(iterations=200, max_ctr_complexity=3)
            y = y + 3 * ((TEXTS["b"] == "yes") == TEXTS["d"].isin(["p", "r", "t"]))
            model.fit(TEXTS, y, cat_features=["b", "d", "e"]).shrink(40)
            return model, TEXTS
        return model.fit(FRAME.drop(columns="d"), y), FRAME.drop(columns="d")
    if library == "forest":
        return RandomForestClassifier(4, max_depth=6, random_state=0).fit(NUMBERS, y), NUMBERS
    return GradientBoostingRegressor(n_estimators=8, random_state=0).fit(NUMBERS, y), NUMBERS


def own_contributions(model, table, method="shap"):
    """By row, raw score and feature, with the baseline last."""
    if isinstance(model, lightgbm.LGBMModel):
        found = model.predict(table, pred_contrib=True)
    elif isinstance(model, xgboost.XGBModel):
        matrix, is_path = xgboost.DMatrix(table, enable_categorical=True), method == "path"
        found = model.get_booster().predict(matrix, pred_contribs=True, approx_contribs=is_path)
    elif isinstance(model, catboost.CatBoost):
        pool = catboost.Pool(table, cat_features=model.get_cat_feature_indices())
        found = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    else:
        explainer = shap.TreeExplainer(model)
        values = explainer.shap_values(table).reshape(*table.shape, -1).transpose(0, 2, 1)
        baselines = np.broadcast_to(explainer.expected_value, values.shape[:2])
        found = np.dstack([values, baselines])
    return np.asarray(found, np.float64).reshape(len(table), -1, table.shape[1] + 1)


def assert_matches(found, expected, model):
    """XGBoost computes in float32."""
    allowed = 2e-6 * np.abs(expected).max() if isinstance(model, xgboost.XGBModel) else 1e-12
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, rtol=0, atol=allowed)


def explained(outputs):
    """The contributions and the baseline among a model's named outputs, as a matrix."""
    names = [name for name in outputs if name.startswith("contrib_")]
    return np.column_stack([outputs[name] for name in (*names, "baseline")]).astype(np.float64)
