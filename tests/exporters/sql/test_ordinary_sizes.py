"""Each library's default classifier, deployed as a view over a real table with text and gaps."""

import os
import re
from functools import cache

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.calibration import CalibratedClassifierCV

import treeport
from tests.databases import QUICK_ENGINES, SPARK, TRINO, on
from tests.ordinary_models import LIBRARIES, adult, as_columns, fitted
from treeport.cli.main import main

ROWS = 300
VARIANTS = [(2, True), (3, False), (3, True), (2, False)]


def matrix():
    """PostgreSQL meets every variant of a library's model. The other engines share them out."""
    is_whole = os.environ.get("TREEPORT_TEST_WHOLE_MATRIX")
    others = [engine for engine in QUICK_ENGINES if engine != "postgres"]
    for turn, library in enumerate(LIBRARIES):
        for k, (class_count, probabilities) in enumerate(VARIANTS):
            engines = ["postgres", others[(turn + k) % 4]]
            if library == "catboost":
                # Its 1,000 trees take DuckDB and ClickHouse a minute each to plan.
                engines[1:] = [["mysql"], [], [], ["sqlite"]][k]
            for engine in QUICK_ENGINES if is_whole else engines:
                # One process trains each model.
                group = pytest.mark.xdist_group(f"{library}-{class_count}")
                yield pytest.param(engine, library, class_count, probabilities, marks=group)


@cache
def converted(library, class_count):
    estimator, _, X = fitted(library, class_count)
    return treeport.convert(estimator, data=X)


def deploy(database, text):
    # The tests' ClickHouse session already has the limits that a header would name.
    if "Set first: SET jit = off" in text:
        database.run("SET jit = off")
    database.run(text)


def assert_scores_as(estimator, X, found):
    assert [row[0] for row in found] == np.ravel(estimator.predict(X)).tolist()
    if len(found[0]) > 1:
        expected = estimator.predict_proba(X)
        tolerance = 2e-6 if expected.dtype == np.float32 else 1e-12
        np.testing.assert_allclose([row[1:] for row in found], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("database", "library", "class_count", "probabilities"), list(matrix()), indirect=["database"]
)
def test_a_view_scores_as_the_library(database, library, class_count, probabilities):
    estimator, rows, X = fitted(library, class_count)
    table = database.create(as_columns(rows[:ROWS]))
    export = treeport.to_sql(
        converted(library, class_count),
        dialect=database.dialect,
        table=table,
        keep="id",
        probabilities=probabilities,
        view=f"{table}_scored",
    )
    deploy(database, str(export))
    found = database.by_id(f"SELECT * FROM {table}_scored")
    database.run(f"DROP VIEW {table}_scored")
    assert len(found[0]) == 1 + class_count * probabilities
    assert_scores_as(estimator, X[:ROWS], found)


@on("postgres")
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_five_fold_calibration_is_a_view_too(database, method):
    member, rows, X = fitted("lightgbm", 2)
    estimator = CalibratedClassifierCV(member, method=method, cv=5).fit(X, adult()[1])
    table = database.create(as_columns(rows[:ROWS]))
    options = {"table": table, "keep": "id", "probabilities": True, "view": f"{table}_scored"}
    deploy(database, str(treeport.to_sql(estimator, dialect="postgres", **options)))
    assert_scores_as(estimator, X[:ROWS], database.by_id(f"SELECT * FROM {table}_scored"))


@on("postgres", SPARK, TRINO)
def test_one_command_turns_a_lightgbm_file_into_a_view(database, tmp_path):
    estimator, rows, X = fitted("lightgbm", 2)
    estimator.booster_.save_model(tmp_path / "income.txt")
    table = database.lasting(database.create(as_columns(rows)))
    line = (
        f"export {tmp_path / 'income.txt'} -o {tmp_path / 'income.sql'} --table {table} --keep id"
    )
    line += f" --dialect {database.dialect} --view {table}_scored --probabilities"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    text = (tmp_path / "income.sql").read_text()
    assert re.findall(r"Set first: (.*)", text) in ([], ["SET jit = off"])
    deploy(database, text)
    found = database.by_id(f"SELECT * FROM {table}_scored")
    # The file knows the classes only by their positions.
    assert_scores_as(estimator, X, [(estimator.classes_[row[0]], *row[1:]) for row in found])
