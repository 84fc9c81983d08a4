"""Every kind of model, on every engine, against its own library."""

from dataclasses import replace

import pytest
from hypothesis import given, settings

import treeport
from tests import random_models, zoo
from tests.databases import DOCUMENTED, QUICK_ENGINES, SPARK, TRINO, on
from tests.support import assert_verifies
from treeport.exporters.sql.dialects import DIALECTS
from treeport.ir import Aggregation

# Between them, these have each kind of split, leaf, link and aggregation.
PARTS_OF_THE_IR = [
    "ir_awkward_text", "ir_derived", "ir_first_match", "ir_linear", "ir_mean", "ir_softplus",
    "ir_sorted_outputs", "ir_two_regressions", "ir_weighted_median",
]  # fmt: skip


def select(model, dialect):
    return treeport.to_sql(
        model, dialect=dialect, table="t", keep=["row id"], probabilities=model.is_classifier
    )


@on(*QUICK_ENGINES)
def test_a_select_matches_the_library(zoo_case, database):
    zoo_case.check(select(zoo_case.model, database.dialect), connection=database.connection)


@on(SPARK)
def test_a_select_matches_the_library_on_spark(core_case, database):
    core_case.check(select(core_case.model, "spark"), connection=database.connection)


@pytest.mark.parametrize("name", ["ir_derived", "ir_first_match", "ir_mean", "ir_weighted_median"])
def test_a_bare_expression_matches_the_model(name, database):
    case = zoo.get(name)
    export = treeport.to_sql(case.model, dialect=database.dialect)
    case.check(export, connection=database.connection)


@pytest.mark.parametrize("dialect", DOCUMENTED)
@pytest.mark.parametrize("name", PARTS_OF_THE_IR)
@pytest.mark.needs_engine
def test_a_documented_dialect_parses_and_its_translation_matches(name, dialect):
    model = zoo.get(name).model
    if name == "ir_awkward_text" and dialect in ("oracle", "sqlserver"):
        # No name in Oracle can hold a quote, and SQL Server cannot expand so wide a softmax.
        columns = {name: name.replace('"', "quote") for name in model.feature_names}
        export = treeport.to_sql(model, dialect=dialect, table="t", columns=columns)
    else:
        export = select(model, dialect)
    report = zoo.get(name).check(export)
    assert "did not run on" in str(report)


@on(SPARK, TRINO)
def test_a_hosted_dialect_runs_on_the_engine_that_it_is_built_on(database):
    dialect = {"spark": "databricks", "trino": "athena"}[database.dialect]
    case = zoo.get("ir_derived")
    export = select(case.model, dialect)
    assert "This dialect follows the manual" in str(export)
    report = case.check(export, connection=database.connection)
    assert report.engine.lower().startswith(database.dialect)


@on(TRINO)
@pytest.mark.parametrize("name", PARTS_OF_THE_IR)
def test_a_select_matches_the_model_on_trino(name, database):
    case = zoo.get(name)
    case.check(select(case.model, "trino"), connection=database.url)


@pytest.mark.parametrize("dialect", DOCUMENTED)
@pytest.mark.needs_engine
def test_a_documented_dialect_has_a_bare_expression(dialect):
    model = random_models.random_model(5, targets="softmax", features=random_models.FEATURES[:5])
    assert_verifies(treeport.to_sql(model, dialect=dialect))


@on("sqlite", "duckdb", "postgres")
@settings(max_examples=15)
@given(model=random_models.models())
def test_random_models_match(database, model):
    assert_verifies(select(model, database.dialect), connection=database.connection)
    if len(model.targets) == 1:
        export = treeport.to_sql(model, dialect=database.dialect)
        assert_verifies(export, connection=database.connection)


@on(*QUICK_ENGINES)
@pytest.mark.parametrize("weights", ["equal", "unequal"])
def test_a_median_of_many_trees_is_found_by_bisection(database, weights):
    model = random_models.random_model(
        2, aggregation=Aggregation.WEIGHTED_MEDIAN, trees=20, features=random_models.NUMERIC
    )
    if weights == "equal":  # Then half the weight is reached exactly.
        model = replace(model, tree_weights=[0.5] * 20)
    assert_verifies(select(model, database.dialect), connection=database.connection)


@pytest.mark.parametrize("nesting", [1, 2])
def test_a_tree_fits_any_limit_on_nesting(nesting, monkeypatch):
    monkeypatch.setitem(DIALECTS, "sqlite", replace(DIALECTS["sqlite"], nesting=nesting))
    model = random_models.random_model(4, trees=1, splits=150)
    assert_verifies(select(model, "sqlite"))
