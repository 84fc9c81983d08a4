import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost

import treeport
from tests.databases import ENGINES, TRINO, on
from tests.outputs import models
from tests.support import ROOT
from treeport.errors import UnsupportedError

POINTS = {"base": 600, "odds": 50, "pdo": 20}


def selected(database, scored, table):
    name = database.create(
        {k: pa.array(v.astype(object), from_pandas=True) for k, v in table.items()}
    )
    export = treeport.to_sql(scored, dialect=database.dialect, table=name, keep=["id"])
    columns = zip(*database.by_id(str(export)), strict=True)
    names = [name for name in scored.outputs(table[:1]) if not name.startswith("proba_")]
    return dict(zip(names, map(list, columns), strict=True))


@on(*ENGINES, TRINO)
@pytest.mark.parametrize("method", ["shap", "path"])
def test_each_engine_gives_the_librarys_contributions_and_what_follows_from_them(database, method):
    table, options = models.FRAME[:80], {"n_estimators": 3, "max_depth": 3}
    if method == "shap":
        model = lightgbm.LGBMClassifier(min_data_per_group=3, verbose=-1, **options)
    else:
        model = xgboost.XGBClassifier(enable_categorical=True, **options)
    model.fit(models.FRAME, models.LABELS["binary"])
    scored = treeport.with_outputs(
        treeport.convert(model, check=False),
        contributions=True,
        reasons=2,
        method=method,
        points=POINTS,
        bands={"A": 0.5, "B": 1},
    )
    outputs, own = selected(database, scored, table), models.own_contributions(model, table, method)
    models.assert_matches(models.explained(outputs), own, model)
    ranked = [[table.columns[k] for k in np.argsort(-r) if r[k] > 0] for r in own[:, 0, :-1]]
    for rank in range(2):
        assert outputs[f"reason_{rank + 1}"] == [[*r, None, None][rank] for r in ranked]
    good, bad = model.predict_proba(table).astype(np.float64).T
    assert outputs["score"] == np.rint(600 + 20 * np.log2(good / bad / 50)).tolist()
    assert outputs["band"] == np.where(bad <= 0.5, "A", "B").tolist()


@on("duckdb")
def test_deep_trees_are_refused_and_the_advice_works(database):
    table = pd.DataFrame(models.RNG.normal(size=(600, 20))).add_prefix("x")
    model = lightgbm.LGBMRegressor(n_estimators=3, num_leaves=200, min_child_samples=1, verbose=-1)
    converted = treeport.convert(model.fit(table, table.sum(axis=1) ** 3), check=False)
    exact = treeport.with_outputs(converted, contributions=True)
    with pytest.raises(UnsupportedError, match=r'limit of [\d,]+ entries. Use method="path"'):
        treeport.to_sql(exact, dialect="duckdb", table="t")
    by_path = treeport.with_outputs(converted, contributions=True, method="path")
    totals = models.explained(selected(database, by_path, table[:20])).sum(axis=1)
    np.testing.assert_allclose(totals, model.predict(table[:20]), rtol=1e-12)


@on("postgres")
def test_the_example_deploys_its_view_and_leaves_nothing(database, tmp_path):
    command = [sys.executable, ROOT / "examples" / "reason_codes_in_postgres.py", tmp_path]
    done = subprocess.run([*command, database.url], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'the deployed view "decisions" differs on 0 of 500 rows' in done.stdout
    assert "Revolving balances are high" in done.stdout
    assert database.run("SELECT to_regclass('applicants')") == [(None,)]
