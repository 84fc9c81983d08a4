"""What people deploy: expressions, SELECTs, views and dbt models, and the options of each."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests import zoo
from tests.databases import ENGINES, QUICK_ENGINES, TRINO, on
from tests.random_models import NUMERIC, random_model
from tests.rules.models import penguin_summary
from tests.support import ROOT, assert_verifies
from tests.zoo.synthetic import AWKWARD_TEXTS
from treeport.errors import InputError, UnsupportedError
from treeport.exporters.sql.dialects import DIALECTS
from treeport.ir import Aggregation, Feature, Target
from treeport.ir.predictor import Router
from treeport.rules.rule import rule_ids

PENGUINS = pd.read_csv(ROOT / "examples" / "data" / "penguins.csv")
X = PENGUINS[["bill_length_mm", "flipper_length_mm"]]
COLUMNS = {name: X[name].tolist() for name in X}


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, PENGUINS.species)


def test_a_view_keeps_columns_and_reads_mapped_ones(database, forest):
    # The kept and the other columns are named like the export's own stages and values.
    extra = {"score_0": range(len(X)), "peak": range(len(X)), "inputs": range(len(X))}
    table = database.create({"bill": COLUMNS["bill_length_mm"], **COLUMNS, **extra})
    table = database.lasting(table)
    export = treeport.to_sql(
        forest,
        dialect=database.dialect,
        table=table,
        keep=["id", "score_0"],
        columns={"bill_length_mm": "bill"},
        output_name="kind",
        probabilities=True,
        view=f"{table}_scored",
    )
    database.run(str(export))
    found = database.by_id(f"SELECT * FROM {table}_scored")
    assert [row[:2] for row in found] == list(enumerate(forest.predict(X)))
    assert [list(row[2:]) for row in found] == forest.predict_proba(X).tolist()
    assert database.run(f"SELECT kind FROM {table}_scored WHERE id = 0") == [("Adelie",)]
    assert_verifies(export, connection=database.connection)


@on(*ENGINES, TRINO)
def test_a_view_can_be_deployed_again(database, forest):
    table = database.lasting(database.create(COLUMNS))
    options = {"dialect": database.dialect, "table": table, "keep": "id", "view": f"{table}_v"}
    deploy = database.connection.executescript if database.dialect == "sqlite" else database.run
    stump = DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, PENGUINS.species)
    for estimator in (forest, stump):
        export = treeport.to_sql(estimator, replace=True, **options)
        deploy(str(export))
        found = database.by_id(f"SELECT * FROM {table}_v")
        assert [label for (label,) in found] == estimator.predict(X).tolist()
    report = assert_verifies(export, connection=database.connection, live_rows=100)
    assert "the deployed view" in str(report)


@on("postgres")
def test_a_filter_on_a_postgres_view_uses_the_tables_index(database, forest):
    database.run('CREATE SCHEMA "my.birds"')
    table = database.create(COLUMNS, '"my.birds".penguins')
    database.run(f"CREATE INDEX ON {table} (id)")
    export = treeport.to_sql(forest, dialect="postgres", table=table, keep="id", view="by_id")
    database.run(str(export))
    database.run("SET enable_seqscan = off")
    plan = database.run("EXPLAIN SELECT * FROM by_id WHERE id = 7")
    database.run("RESET enable_seqscan")
    assert "Index Cond: (id = 7)" in str(plan)


def test_the_columns_have_the_promised_names(forest):
    def names(model):
        export = treeport.to_sql(model, dialect="duckdb", table="t", keep="age", probabilities=True)
        return duckdb.sql(f"WITH t AS (SELECT 1 age, 2 income) FROM ({export})").columns

    one = random_model(0, targets="votes", features=NUMERIC)
    assert names(one) == ["age", "prediction", "proba_a", "proba_b", "proba_c"]
    two = random_model(0, targets="two_labels", features=NUMERIC)
    assert names(two)[1:] == [
        *("prediction_0", "prediction_1", "proba_0_0", "proba_0_1", "proba_0_2"),
        *("proba_1_0", "proba_1_1"),
    ]


@on("sqlite")
def test_rule_ids_are_the_numbers_in_the_rules_export(database):
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, PENGUINS.species)
    table = database.create(COLUMNS)
    export = treeport.to_sql(tree, dialect="sqlite", table=table, keep=["id"], rule_ids=True)
    found = pd.DataFrame(database.by_id(str(export)), columns=["prediction", "rule"])
    rules = json.loads(str(treeport.to_rules(tree, format="json", data=PENGUINS, target="species")))
    printed = {int(rule["id"]): rule["prediction"] for rule in rules["rules"]}
    assert [printed[number] for number in found.rule] == tree.predict(X).tolist()
    assert found.groupby(tree.apply(X)).rule.nunique().max() == 1
    assert found.rule.nunique() == len(printed)


@on("sqlite", "clickhouse")
@pytest.mark.parametrize("aggregation", [Aggregation.SUM, Aggregation.FIRST_MATCH])
def test_an_ensemble_has_an_id_per_tree_and_a_rule_list_has_one(database, aggregation):
    model = random_model(3, features=NUMERIC, aggregation=aggregation)
    rows = np.random.default_rng(0).uniform(-3, 3, (50, 2))
    table = database.create({"age": rows[:, 0], "income": rows[:, 1]})
    export = treeport.to_sql(model, dialect=database.dialect, table=table, keep="id", rule_ids=True)
    simple, by_tree = rule_ids(model)
    router = Router(NUMERIC, rows)
    ids = np.array([n[router.leaves(t)] for t, n in zip(simple.trees, by_tree, strict=True)]).T
    if aggregation is Aggregation.FIRST_MATCH:
        ids = (ids > 0).argmax(axis=1, keepdims=True) + 1
    assert [list(row[1:]) for row in database.by_id(str(export))] == ids.tolist()


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="dbt 1.11 does not run on this Python")
@pytest.mark.needs_engine
def test_dbt_builds_an_exported_model_whose_text_looks_like_jinja(tmp_path):
    labels = (*AWKWARD_TEXTS, "{% endraw %}", "{# note", "a\r\nb")
    features = [*zoo.get("ir_awkward_text").model.features[:-1], Feature("{%", labels)]
    target = Target(labels, len(labels))
    model = random_model(3, features=features, targets=(target,), trees=3, splits=40)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.uniform(-3, 3, 230) for name in model.feature_names})
    frame = frame.assign(**{"{%": labels * 10, "id": range(230)})
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_df(frame).create("raw")
    export = treeport.to_sql(
        model, dialect="duckdb", table="customers", keep=["id"], probabilities=True, dbt=True
    )
    export.save(tmp_path / "models" / "scored.sql")
    (tmp_path / "models" / "customers.sql").write_text("SELECT * FROM raw")
    (tmp_path / "dbt_project.yml").write_text(
        "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n"
    )
    (tmp_path / "profiles.yml").write_text(
        "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}\n"
    )
    dbt = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", "build"]
    built = subprocess.run(dbt, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stdout + built.stderr
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        scored = connection.sql("FROM scored ORDER BY id").df()
    assert scored.prediction.tolist() == model.predict(frame).tolist()
    assert list(scored)[2:] == [f"proba_{label}" for label in labels]
    np.testing.assert_array_equal(scored.iloc[:, 2:], model.predict_proba(frame))
    assert_verifies(tmp_path / "models" / "scored.sql", model)


def test_a_dbt_model_can_read_a_source(forest):
    export = treeport.to_sql(forest, dialect="duckdb", table="zoo.penguins", dbt=True)
    assert 'FROM {{ source("zoo", "penguins") }}' in str(export)
    assert_verifies(export)


def test_a_small_tree_reads_as_indented_cases():
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"age": [1, 2]}), ["young", "old"])
    text = str(treeport.to_sql(tree, dialect="duckdb", table="people"))
    assert "--   age: number\n" in text
    assert "  CASE\n    WHEN x_age <= 1.5000000596046448e0 THEN 'young'\n    ELSE 'old'\n" in text


@on(*QUICK_ENGINES)
def test_a_summary_is_one_case_with_an_arm_for_each_rule(database):
    summary = penguin_summary()
    export = treeport.to_sql(summary, dialect=database.dialect, table="t", probabilities=True)
    answer = re.search(r"\n  CASE\n.*? AS .prediction", str(export), re.DOTALL)[0]
    assert (answer.count("CASE"), answer.count("WHEN")) == (1, len(summary) - 1)
    assert_verifies(export, connection=database.connection)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_text_in_a_comment_can_mean_anything_to_a_client(dialect):
    model = zoo.get("ir_awkward_text").model
    columns = {n: n.replace('"', "''") for n in model.feature_names if dialect == "oracle"}
    model = replace(model, trees=model.trees[:1])
    text = str(treeport.to_sql(model, dialect=dialect, table="t", columns=columns))
    comments = [line for line in text.splitlines() if line.lstrip().startswith("-- ")]
    assert not {*"';%$?\\&{"} & {*"".join(c for c in comments if "treeport-settings" not in c)}


def test_the_header_stays_readable():
    frame = pd.DataFrame({"Owner's rent (€, %)": [1, 2]})
    tree = treeport.C45Classifier().fit(pd.concat([frame] * 4), ["didn't", "did"] * 4)
    lines = str(treeport.to_sql(tree, dialect="duckdb")).splitlines()
    assert lines[0].count("treeport") == 1
    assert "--   Owner\u2019s rent (€, \uff05): number" in lines
    assert "--   prediction: one of did, didn\u2019t" in lines


@pytest.mark.parametrize(
    ("dialect", "labels", "problem"),
    [
        ("duckdb", ["a", "A", "b"], 'both "proba_a" and "proba_A"'),
        ("postgres", ["b", "a" * 60, "a" * 61], "cannot tell apart"),
        ("mysql", ["a", "b ", "c"], 'end in a space, as "proba_b "'),
        ("bigquery", ["0.5", "1.0", "1.5"], 'does not allow "." in the name'),
    ],
)
def test_names_that_no_view_can_have_are_refused_there_and_noted_in_a_select(
    forest, dialect, labels, problem
):
    options = {"dialect": dialect, "table": "t", "probabilities": True}
    assert treeport.to_sql(forest, **options).notes == ()
    model = treeport.convert(forest, class_names=labels)
    [note] = treeport.to_sql(model, **options).notes
    assert problem in note
    with pytest.raises(InputError, match=problem):
        treeport.to_sql(model, view="v", **options)


def test_a_users_template_overrides_one_block(forest, tmp_path):
    (tmp_path / "sql").mkdir()
    (tmp_path / "sql" / "export.sql.j2").write_text(
        '{% extends "builtin/sql/export.sql.j2" %}'
        "{% block create_view %}CREATE OR REPLACE VIEW {{ view }} AS\n{% endblock %}"
    )
    export = treeport.to_sql(forest, dialect="duckdb", table="t", view="v", templates=tmp_path)
    assert 'CREATE OR REPLACE VIEW "v" AS\nWITH' in str(export)
    assert_verifies(export)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "db2"}, "no SQL dialect 'db2'.*sqlite"),
        ({"table": None, "probabilities": True}, "probabilities=.*table="),
        ({"table": None, "keep": ["id"]}, "keep=.*table="),
        ({"table": "a..b"}, "not a name for the table"),
        ({"table": 3}, "table must be a name"),
        ({"keep": "*"}, "List the columns"),
        ({"keep": [1]}, "keep must be a name"),
        ({"keep": ["prediction"]}, 'two columns named "prediction"'),
        ({"keep": ["Prediction"], "view": "v"}, 'both "Prediction" and "prediction"'),
        ({"columns": {"beak": "b"}}, '"beak", which is not a feature'),
        ({"columns": ["b"]}, "columns must be a mapping"),
        ({"columns": dict(zip(X, "aA", strict=True))}, '"a" and "A" as the same column'),
        (
            {"dialect": "postgres", "columns": {name: "c" * 63 + name for name in X}},
            "as the same column",
        ),
        ({"replace": True}, "Name it with view="),
        ({"column_types": ["real"]}, "column_types must be a mapping"),
        ({"column_types": {"beak": "real"}}, '"beak", which the model does not read'),
        ({"column_types": {"bill_length_mm": "reel"}}, 'unknown type "reel".* real, boolean'),
        ({"probabilities": "yes"}, "True or False"),
        ({"dbt": True, "view": "v"}, "dbt makes the view"),
        ({"dbt": True, "table": "a.b.c"}, "source_name.table_name"),
    ],
)
def test_a_bad_option_is_refused_by_name(forest, options, message):
    with pytest.raises(InputError, match=message):
        treeport.to_sql(forest, **({"dialect": "sqlite", "table": "t"} | options))


def test_what_an_engine_cannot_name_or_hold_is_refused(forest):
    with pytest.raises(UnsupportedError, match=r"65 characters .* is 64"):
        treeport.to_sql(forest, dialect="mysql", table="t", output_name="p" * 65)
    with pytest.raises(UnsupportedError, match="cannot be a name"):
        treeport.to_sql(forest, dialect="duckdb", table="t", keep=["a\0b"])
    with pytest.raises(UnsupportedError, match="Oracle cannot hold the class label ''"):
        treeport.to_sql(treeport.convert(forest, class_names=["", "b", "c"]), dialect="oracle")
    with pytest.raises(InputError, match="2 targets needs a whole SELECT"):
        treeport.to_sql(random_model(0, targets="two_labels"), dialect="duckdb")
