from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestClassifier

import treeport
from tests.databases import on
from tests.support import assert_verifies
from treeport.exporters.sql.dialects import DIALECTS
from treeport.exporters.sql.walks import is_worth_walking

RNG = np.random.default_rng(0)
X = RNG.choice([np.nan, 0, *RNG.normal(size=10)], (600, 5))
Y = RNG.integers(3, size=600)


def forest():
    fitted = RandomForestClassifier(3, max_depth=2, random_state=0, warm_start=True).fit(X, Y)
    return fitted.set_params(n_estimators=17, max_depth=7).fit(X, Y)


def booster():
    options = {"max_depth": 6, "min_child_samples": 2, "zero_as_missing": True, "verbose": -1}
    return LGBMRegressor(n_estimators=20, **options).fit(X, Y)


@on("clickhouse")
@pytest.mark.parametrize("fit", [forest, booster])
def test_walked_trees_match_beside_others_and_across_sums(database, fit, monkeypatch):
    monkeypatch.setitem(DIALECTS, "clickhouse", replace(DIALECTS["clickhouse"], terms=8))
    export = treeport.to_sql(fit(), dialect="clickhouse", table="t", probabilities=fit is forest)
    assert sum(map(is_worth_walking, export.model.trees)) > 8
    assert "`row_values`[" in str(export)
    report = assert_verifies(export, data=X, connection=database.connection)
    assert (report.leaf_coverage, report.max_error) == (1, 0)
