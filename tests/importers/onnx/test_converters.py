"""Graphs as skl2onnx and onnxmltools write them for pipelines and for models made of models."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import xgboost
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import ensemble
from sklearn import preprocessing as p
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.support import assert_verifies, converted
from tests.zoo.onnx import by_onnxmltools, by_skl2onnx, table
from treeport.ir import Forest

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "town": RNG.choice(["ash", "elm", "oak", "yew", "fir"], 300, p=[0.3, 0.3, 0.3, 0.05, 0.05]),
        "plan": RNG.choice(["basic", "plus", ""], 300),
        "term": RNG.choice([12, 36, 60], 300),
        "grade": RNG.integers(0, 4, 300).astype(np.float32),
        "pay": RNG.normal(size=300).astype(np.float32),
    }
)
AMOUNT = (
    X.pay + (X.town == "elm") - (X.town == "yew") + (X.plan == "") + (X.term == 36) + X.grade % 2
)
Y = np.where(AMOUNT > 1.3, "high", "low")
UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": -1}

# The encoder, its columns, and whether it folds into the splits.
ENCODERS = {
    "one-hot": (p.OneHotEncoder(), ["town", "plan"], True),
    "one-hot without the first": (p.OneHotEncoder(drop="first"), ["town", "plan"], True),
    "one-hot of integers": (p.OneHotEncoder(handle_unknown="ignore"), ["term"], True),
    "one-hot of floats": (p.OneHotEncoder(handle_unknown="ignore"), ["grade"], False),
    "ordinal": (p.OrdinalEncoder(**UNKNOWN), ["town", "plan"], True),
    "ordinal of integers": (p.OrdinalEncoder(), ["term"], True),
    "target": (p.TargetEncoder(), ["town", "plan"], True),
    "imputed text": (
        make_pipeline(
            SimpleImputer(missing_values="", strategy="most_frequent"), p.OneHotEncoder()
        ),
        ["plan", "town"],
        True,
    ),
    "scaled codes": (make_pipeline(p.OrdinalEncoder(), p.StandardScaler()), ["town"], True),
    "binarizer": (p.Binarizer(threshold=1.5), ["grade"], True),
    "bins": (p.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"), ["grade"], False),
    "polynomial": (p.PolynomialFeatures(), ["grade", "pay"], False),
}


def imported(proto, rows):
    model = converted(proto)
    assert_verifies(treeport.to_python(model), proto, data=rows)
    return model


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_before_the_trees(name):
    encoder, columns, folds = ENCODERS[name]
    rows = X[list(dict.fromkeys([*columns, "pay"]))]
    steps = make_column_transformer((encoder, columns), remainder="passthrough", sparse_threshold=0)
    source = make_pipeline(steps, DecisionTreeClassifier(max_depth=6, random_state=0)).fit(rows, Y)
    model = imported(skl2onnx.to_onnx(source, rows), rows)
    assert (model.predict(rows) == source.predict(rows)).all()
    assert isinstance(model, Forest) == folds


def test_inputs_of_several_columns_each():
    rows = X[["town", "plan", "grade", "pay"]].to_numpy()
    steps = make_column_transformer((p.OneHotEncoder(), [0, 1]), (p.StandardScaler(), [2, 3]))
    source = make_pipeline(steps, DecisionTreeRegressor(max_depth=5)).fit(rows, AMOUNT)
    types = [("texts", StringTensorType([None, 2])), ("numbers", FloatTensorType([None, 2]))]
    model = imported(skl2onnx.convert_sklearn(source, initial_types=types), rows)
    assert [feature.is_text for feature in model.features] == [True, True, False, False]


def test_a_missing_text_takes_the_category_that_nan_had():
    rows = X[["town", "pay"]].assign(town=X.town.where(X.town != "elm"))
    steps = make_column_transformer((p.OneHotEncoder(), ["town"]), remainder="passthrough")
    source = make_pipeline(steps, DecisionTreeClassifier(max_depth=4)).fit(rows, Y)
    model = imported(skl2onnx.to_onnx(source, rows), rows)
    assert (model.predict(rows) == source.predict(rows)).all()


def members(kind):
    forest = getattr(ensemble, f"RandomForest{kind}")(3, max_depth=3, random_state=0)
    boosting = getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=3, random_state=0)
    return [("forest", forest), ("boosting", boosting)]


TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
# The model, and how many classes it is given. None is for amounts.
COMPOSITES = {
    "adaboost": (ensemble.AdaBoostClassifier(n_estimators=4), 3),
    "adaboost median": (ensemble.AdaBoostRegressor(n_estimators=4, random_state=0), None),
    "bagging": (ensemble.BaggingClassifier(TREE, 3, max_features=2, random_state=0), 2),
    "soft vote": (
        ensemble.VotingClassifier(members("Classifier"), voting="soft", flatten_transform=False),
        3,
    ),
    "mean": (ensemble.VotingRegressor(members("Regressor"), weights=np.array([1, 3])), None),
    "stack": (ensemble.StackingClassifier(members("Classifier"), LogisticRegression(), cv=2), 2),
    "stack of amounts": (ensemble.StackingRegressor(members("Regressor"), Ridge(), cv=2), None),
    "sigmoid": (CalibratedClassifierCV(TREE, cv=2), 2),
    "isotonic": (CalibratedClassifierCV(TREE, cv=2, method="isotonic"), 3),
    "one against the rest": (OneVsRestClassifier(TREE), 3),
    "components": (make_pipeline(PCA(2), TREE), 2),
    "selected": (make_pipeline(SelectKBest(k=2), p.MaxAbsScaler(), p.RobustScaler(), TREE), 2),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_arithmetic_around_the_trees(name):
    (estimator, class_count), (rows, y) = COMPOSITES[name], table()
    y = y if class_count is None else np.digitize(y, [0.5, 1.5][: class_count - 1]) * 10
    imported(by_skl2onnx(estimator, rows, y).source, rows)


# The library, the start of the estimators' names, and their settings.
BOOSTERS = {
    **{mode: (lightgbm, "LGBM", {"boosting_type": mode}) for mode in ("gbdt", "dart", "goss")},
    "rf": (lightgbm, "LGBM", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
    "gbtree": (xgboost, "XGB", {}),
    "forest": (xgboost, "XGBRF", {}),
}


@pytest.mark.parametrize("class_count", [None, 2, 3])
@pytest.mark.parametrize("mode", BOOSTERS)
def test_each_boosting_mode(mode, class_count):
    library, prefix, settings = BOOSTERS[mode]
    rows, y = table()
    y = y if class_count is None else np.digitize(y, [0.5, 1.5][: class_count - 1])
    kind = getattr(library, prefix + ("Classifier" if class_count else "Regressor"))
    booster = kind(n_estimators=3, verbosity=0, **settings).fit(rows, y)
    proto = by_onnxmltools(library.__name__, booster, rows).source
    if (mode, class_count) == ("rf", 3):  # onnxmltools writes two probabilities for three classes.
        with pytest.raises(treeport.TreeportError, match="lacks a probability for some class"):
            treeport.convert(proto)
    else:
        imported(proto, rows)


def test_an_isolation_forest_is_refused():
    rows, _ = table()
    forest = ensemble.IsolationForest(n_estimators=2, max_samples=8).fit(rows)
    with pytest.raises(treeport.TreeportError, match="Convert the model that the graph was made"):
        treeport.convert(skl2onnx.to_onnx(forest, rows, target_opset={"": 18, "ai.onnx.ml": 3}))
