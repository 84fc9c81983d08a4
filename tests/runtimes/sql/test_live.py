"""`live_rows`: the user's own table and deployed view, read in place."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests.databases import QUICK_ENGINES, TRINO, on
from tests.support import assert_verifies
from treeport.cli.main import main
from treeport.errors import EngineError, InputError

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.integers(200, size=600) / 10, "other": RNG.normal(size=600)})


def tree(depth=3):
    return DecisionTreeRegressor(max_depth=depth, random_state=0).fit(X, np.sin(X.x) + X.other)


def advice(message):
    return json.loads(re.search(r"column_types=(\{.*?\})", str(message))[1])


@on("postgres", "mysql", TRINO)
def test_a_float32_column_is_named_and_the_advice_fixes_it(database):
    table = database.create({name: pa.array(X[name], pa.float32()) for name in X})
    read = pd.DataFrame(database.by_id(f"SELECT * FROM {table}"), columns=X.columns)
    assert read.x.tolist() == X.x.tolist(), "the driver gives the printed decimals"
    booster = HistGradientBoostingRegressor(max_iter=5, max_bins=50).fit(read, np.sin(X.x))
    options = {"dialect": database.dialect, "table": table, "keep": "id"}
    live = {"connection": database.connection, "live_rows": 600}
    export = treeport.to_sql(booster, **options)
    wrong = np.ravel(database.by_id(str(export))) != booster.predict(read)
    report = treeport.verify(export, **live)
    assert report.mismatches == wrong.sum() > 0
    assert re.findall(r'Column "(\w+)"', str(report)) == ["x"]
    fixed = treeport.to_sql(booster, column_types=advice(report), **options)
    assert np.ravel(database.by_id(str(fixed))).tolist() == booster.predict(read).tolist()
    assert "Column" not in str(assert_verifies(fixed, **live))


@on("duckdb", "clickhouse")
def test_a_driver_that_widens_a_float32_agrees_with_the_query(database):
    table = database.create({name: pa.array(X[name], pa.float32()) for name in X})
    booster = HistGradientBoostingRegressor(max_iter=5, max_bins=50).fit(X, np.sin(X.x))
    for column_types in ({}, {"x": "real"}):
        export = treeport.to_sql(
            booster, dialect=database.dialect, table=table, column_types=column_types
        )
        assert_verifies(export, connection=database.connection, live_rows=600)


@on("postgres", "duckdb")
def test_a_column_that_the_query_cannot_read_is_named_and_the_advice_fixes_it(database):
    table = database.create({"x": ["1.5", "NA", None], "other": [0.0] * 3})
    options, live = {"dialect": database.dialect, "table": table}, {"live_rows": 10}
    with pytest.raises(EngineError, match='cannot read column "x"') as caught:
        treeport.verify(treeport.to_sql(tree(), **options), connection=database.connection, **live)
    export = treeport.to_sql(tree(), column_types=advice(caught.value), **options)
    report = assert_verifies(export, connection=database.connection, **live)
    assert "not a number in 1 rows, such as 'NA'" in str(report)


@on("sqlite")
def test_a_file_that_scores_text_as_zero_is_caught(database, tmp_path):
    table = database.create({"x": [1.0, 9.0], "other": [0.0, 0.0]})
    database.run(f"INSERT INTO {table} VALUES (2, '', 0)")
    missing = DecisionTreeRegressor().fit(pd.DataFrame({"x": [0, 5, np.nan]}), [1, 2, 9])
    text = str(treeport.to_sql(missing, dialect="sqlite", table=table))
    (tmp_path / "old.sql").write_text(text.replace("CAST(`x` AS NUMERIC) = `x`", "1"))
    assert_verifies(tmp_path / "old.sql", missing)
    live = {"connection": database.connection, "live_rows": 10}
    report = treeport.verify(tmp_path / "old.sql", missing, **live)
    assert report.mismatches == 1
    assert "the driver gives '' where the query reads 0.0" in str(report)
    options = {"dialect": "sqlite", "table": table, "column_types": advice(report)}
    assert_verifies(treeport.to_sql(missing, **options), **live)


@on(*QUICK_ENGINES)
@pytest.mark.parametrize("keep", [["id"], ["x"], ["team", "x", "id"], []])
def test_the_deployed_view_is_what_is_checked(database, keep):
    table = database.create({**X, "team": [None] * 599 + ["a"]})
    options = {"dialect": database.dialect, "table": table, "keep": keep, "view": f"{table}_v"}
    live = {"connection": database.connection, "live_rows": 8}
    new, old = (treeport.to_sql(tree(depth), replace=True, **options) for depth in (3, 1))
    deploy = database.connection.executescript if database.dialect == "sqlite" else database.run
    assert "is not deployed" in str(assert_verifies(new, **live))
    deploy(str(old))
    report = treeport.verify(new, **live)
    assert report.mismatches == 8
    assert "replace=True" in str(report)
    deploy(str(new))
    assert re.search(r"deployed view .* on 0 of 8 rows", str(assert_verifies(new, **live)))


@on(*QUICK_ENGINES)
def test_a_column_may_be_named_like_a_collation_or_a_probe(database):
    numbers = ["c2", "c0", "c1", "C", "binary", " spaced"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6)), columns=numbers)
    rows.insert(0, "port", ["a", "b"] * 20)
    booster = HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=2)
    booster.fit(
        rows.astype({"port": "category"}), rows.port.eq("a") * 3 + rows[numbers].sum(axis=1)
    )
    table = database.create(rows.to_dict("list"))
    export = treeport.to_sql(booster, dialect=database.dialect, table=table)
    assert len(export.settings["reads"]) == rows.shape[1]
    report = assert_verifies(export, connection=database.connection, live_rows=40)
    assert "read differently" not in str(report)


@on("postgres")
def test_it_only_reads_and_leaves_the_transaction_open(database):
    table = database.create(dict(X))
    export = treeport.to_sql(tree(), dialect="postgres", table=table, keep="id", view="absent")
    with database.connection.transaction(force_rollback=True):
        database.run(f"DELETE FROM {table} WHERE id >= 5")
        report = assert_verifies(export, connection=database.connection, live_rows=50)
        assert "0 of 5 rows" in str(report)
        database.run(f"DELETE FROM {table}")
    assert database.run(f"SELECT COUNT(*), to_regclass('absent') FROM {table}") == [(600, None)]


@on(*QUICK_ENGINES)
def test_what_cannot_be_checked_is_refused_with_the_cause(database):
    def check(live_rows=10, connection=database.connection, **options):
        export = treeport.to_sql(tree(), dialect=database.dialect, **options)
        return treeport.verify(export, connection=connection, live_rows=live_rows)

    table = database.create({"x": [1.0], "another": [1.0]})
    refusals = {
        "bare expression": {},
        "has no table .nowhere": {"table": "nowhere"},
        'no column "other".*another.*columns=': {"table": table},
        "connection=": {"table": table, "connection": None},
        "a number of rows": {"table": table, "live_rows": 0},
    }
    for message, options in refusals.items():
        with pytest.raises(InputError, match=message):
            check(**options)
    assert check(table=table, columns={"other": "another"})
    assert check(table=table, columns={"other": "another"}, dbt=True)


def test_the_command_line_checks_a_database_file_without_changing_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    treeport.convert(tree()).save("m.treeport.json")
    with closing(sqlite3.connect("shop.db")) as connection:
        X.to_sql("my rows", connection)
    before = (tmp_path / "shop.db").read_bytes()
    live = ["--connect", "sqlite:///shop.db", "--live-rows", "25"]
    export = ["export", "m.treeport.json", "-o", "m.sql", "--dialect", "sqlite", "--verify"]
    for line in ([*export, "--table", "main.my rows"], ["verify", "m.treeport.json", "m.sql"]):
        result = CliRunner().invoke(main, [*line, *live], catch_exceptions=False)
        assert (result.exit_code, "0 of 25 rows" in result.output) == (0, True), result.output
    assert (tmp_path / "shop.db").read_bytes() == before
