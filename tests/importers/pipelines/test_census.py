"""The usual preprocessing before each library's model, as SQL over the raw census table."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import treeport
from tests.support import assert_verifies
from tests.table_files import table_file
from tests.zoo.pipelines import chain, usual_preprocessing

QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}


@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (RandomForestClassifier(20, max_depth=8, random_state=0), 1e-12),
        (LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1), 1e-12),
        (XGBClassifier(n_estimators=30, n_jobs=1), 2e-6),
        (CatBoostClassifier(30, **QUIET), 1e-12),
    ],
    ids=["forest", "lightgbm", "xgboost", "catboost"],
)
def test_sql_scores_the_raw_table_with_no_sample_given(estimator, tolerance):
    X = pd.read_csv(table_file("adult_5000.csv"), na_values="?")
    y = (X.pop("income") == ">50K").astype(int)
    X.loc[::17, "age"] = np.nan
    numbers = list(X.select_dtypes("number"))
    prepare = usual_preprocessing(numbers, [name for name in X if name not in numbers])
    pipeline = chain(prepare, estimator).fit(X[:4000], y[:4000])
    assert prepare.sparse_output_

    query = treeport.to_sql(
        pipeline, dialect="sqlite", table="people", keep=["id"], probabilities=True
    )
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("people", connection, index_label="id")
        scored = pd.read_sql(str(query), connection).sort_values("id")
    np.testing.assert_array_equal(scored["prediction"], pipeline.predict(X))
    np.testing.assert_allclose(
        scored[["proba_0", "proba_1"]], pipeline.predict_proba(X), rtol=0, atol=tolerance
    )
    assert_verifies(query)
