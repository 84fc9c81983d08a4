"""Each library's classifier at its default size, trained on the Adult table as a user would."""

from functools import cache

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from tests.table_files import table_file

TEXTS = [
    "workclass", "education", "marital-status", "occupation", "relationship", "race", "sex",
    "native-country",
]  # fmt: skip
LIBRARIES = ("lightgbm", "xgboost", "catboost", "histogram", "boosting", "forest", "tree")
# CatBoost's size does not depend on the rows, and a forest's is already 5 times a booster's.
_TRAINING_ROWS = {"catboost": 300, "forest": 600}


@cache
def adult(class_count=2):
    """The features, with gaps in text and in numbers, and the classes."""
    X = pd.read_csv(table_file("adult_5000.csv"), na_values="?")
    X["hours-per-week"] = X["hours-per-week"].where(X.workclass.notna())
    y = X.pop("income")
    if class_count == 3:
        y = y.where(y.eq(">50K") | X.pop("age").gt(30), "young")
    return X, y


def with_categories(table):
    return table.astype(dict.fromkeys(TEXTS, "category"))


def as_columns(X):
    """Plain lists, with None for a gap."""
    return {name: X[name].astype(object).where(X[name].notna(), None).tolist() for name in X}


@cache
def fitted(library, class_count):
    """The estimator, the rows of its table in a database, and the frame that it predicts from."""
    table, y = (part[: _TRAINING_ROWS.get(library)] for part in adult(class_count))
    X = with_categories(table)
    if library == "lightgbm":
        estimator = LGBMClassifier(verbose=-1)
    elif library == "xgboost":
        estimator, y = XGBClassifier(enable_categorical=True), pd.factorize(y)[0]
    elif library == "histogram":
        estimator = HistGradientBoostingClassifier(random_state=0)
    elif library == "catboost":
        # CatBoost takes no missing category, so the gaps in its table's text are filled.
        X = table = table.fillna(dict.fromkeys(TEXTS, "unknown"))
        estimator = CatBoostClassifier(cat_features=TEXTS, verbose=0, allow_writing_files=False)
    else:
        X = table
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), TEXTS),
            remainder=SimpleImputer(),
        )
        kinds = {
            "boosting": GradientBoostingClassifier,
            "forest": RandomForestClassifier,
            "tree": DecisionTreeClassifier,
        }
        estimator = make_pipeline(encoder, kinds[library](random_state=0))
    return estimator.fit(X, y), table, X
