"""Each library's own handling of text categories, as SQL over the raw census table."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

import treeport
from tests.support import converted
from tests.table_files import table_file


@pytest.fixture(scope="module")
def census():
    table = pd.read_csv(table_file("adult_5000.csv"))
    labels = (table.pop("income") == ">50K").astype(int)
    return table, labels, [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]


def scored_by_sqlite(model, table):
    query = treeport.to_sql(
        model, dialect="sqlite", table="people", keep=["id"], probabilities=True
    )
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("people", connection, index_label="id")
        return pd.read_sql(str(query), connection).sort_values("id")


def assert_scores_match(scored, estimator, X, tolerance):
    np.testing.assert_array_equal(scored["prediction"], estimator.predict(X))
    np.testing.assert_allclose(
        scored[["proba_0", "proba_1"]], estimator.predict_proba(X), rtol=0, atol=tolerance
    )


@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (LGBMClassifier(verbose=-1, n_jobs=1), 1e-12),
        (XGBClassifier(enable_categorical=True, n_jobs=1), 2e-6),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_pandas_categories_score_the_raw_table(estimator, tolerance, census):
    table, labels, texts = census
    X = table.astype(dict.fromkeys(texts, "category"))
    estimator.fit(X, labels)
    assert_scores_match(scored_by_sqlite(estimator, table), estimator, X, tolerance)


def test_a_default_catboost_model_scores_the_raw_table(census):
    table, labels, texts = census
    X = table.fillna(dict.fromkeys(texts, "?"))
    estimator = CatBoostClassifier(
        250, cat_features=texts, verbose=False, thread_count=1, allow_writing_files=False
    )
    model = converted(estimator.fit(X, labels), data=X)
    assert 0 < sum(derived.tree.node_count for derived in model.derived) < model.node_count / 5
    # New combinations of known values, and values never seen.
    shuffled = X.apply(
        lambda column: column.sample(frac=1, random_state=len(column.name)).to_numpy()
    )
    shuffled.loc[::7, "occupation"] = "Astronaut"
    rows = pd.concat([X, shuffled[:1000]], ignore_index=True)
    assert_scores_match(scored_by_sqlite(model, rows), estimator, rows, 1e-12)
