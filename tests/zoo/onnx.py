"""ONNX graphs as skl2onnx and onnxmltools write them."""

import numpy as np

from tests.zoo import Case, case


def table(dtype=np.float32):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(120, 3)) * [1, 40, 1] + [0, 300, 0]).astype(dtype)
    X[:, 2] = rng.integers(0, 6, len(X))
    return X, X[:, 0] + X[:, 1] / 40 - 7.5 + 2 * np.isin(X[:, 2], (1, 4)) + rng.normal(size=len(X))


def by_skl2onnx(estimator, X, y, **options):
    import skl2onnx

    return Case(skl2onnx.to_onnx(estimator.fit(X, y), X, options=options or None), X)


def by_onnxmltools(library, estimator, X, **options):
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    convert = getattr(onnxmltools, f"convert_{library}")
    return Case(convert(estimator, initial_types=inputs, **options), X)


@case
def onnx_forest_of_two_text_labels():
    from sklearn.ensemble import RandomForestClassifier

    X, y = table()
    forest = RandomForestClassifier(6, random_state=0)
    return by_skl2onnx(forest, X[:50], np.where(y[:50] > 0.5, "high", "low"))


@case
def onnx_scaled_boosting_of_three_classes():
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    X, y = table()
    boosting = GradientBoostingClassifier(n_estimators=2, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), MinMaxScaler(), boosting)
    return by_skl2onnx(pipeline, X, np.digitize(y, [0, 1.5]) * 10, zipmap=False)


@case
def onnx_scaled_regression_in_double():
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeRegressor

    X, y = table(np.float64)
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=4, random_state=0))
    made = by_skl2onnx(pipeline, X, np.column_stack([y, y**2]))
    # skl2onnx declares a double output, which the operator cannot give.
    made.source.graph.output[0].type.tensor_type.elem_type = 1
    return made


@case
def onnx_lightgbm_categories():
    import lightgbm

    X, y = table()
    settings = {"num_leaves": 4, "min_data_per_group": 5, "min_child_samples": 5, "verbose": -1}
    booster = lightgbm.LGBMClassifier(n_estimators=3, **settings)
    return by_onnxmltools("lightgbm", booster.fit(X, (y > 0.5) * 1, categorical_feature=[2]), X)


@case
def onnx_xgboost_poisson():
    import xgboost

    X, y = table()
    X[::7, 0] = np.nan
    booster = xgboost.XGBRegressor(n_estimators=3, max_depth=3, objective="count:poisson")
    return by_onnxmltools("xgboost", booster.fit(X, np.abs(y).round()), X)
