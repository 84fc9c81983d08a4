"""Models past an engine's limits on depth, terms and size: they run, or are refused."""

import random
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sqlglot

import treeport
from tests import zoo
from tests.databases import DOCUMENTED, SPARK, TRINO, on
from tests.random_models import NUMERIC, deep_model, random_model, random_tree
from tests.support import assert_verifies
from treeport.errors import UnsupportedError
from treeport.exporters.sql.dialects import DIALECTS
from treeport.ir import (
    Aggregation,
    CategorySplit,
    Derived,
    Feature,
    Forest,
    Link,
    LinkKind,
    Target,
    TreeDraft,
)


def stump(feature, threshold, left, right):
    draft = TreeDraft()
    children = draft.split_numeric(0, feature, threshold, 0)
    draft.values[children[0]], draft.values[children[1]] = left, right
    return draft.finish()


def complete_tree(depth):
    draft, level = TreeDraft(), [0]
    for feature in range(depth):
        level = [child for node in level for child in draft.split_numeric(node, feature, 0.0, 0)]
    for node in level:
        draft.values[node] = float(node)
    return Forest([Feature(f"f{k}") for k in range(depth)], (draft.finish(),))


@cache
def large(name):
    rng = random.Random(0)
    if name == "1000 levels":
        return deep_model()
    if name == "1500 trees":
        trees = [
            stump(k % 2, rng.randint(-20, 20) / 7, rng.uniform(-1, 1), rng.uniform(-1, 1))
            for k in range(1500)
        ]
        return Forest(NUMERIC, trees)
    trees = [
        random_tree(rng, NUMERIC, splits=3, leaf=lambda: rng.uniform(-1, 1), first_score=k % 20)
        for k in range(60)
    ]
    return Forest(NUMERIC, trees, (Target(tuple(range(20)), 20, Link(LinkKind.SOFTMAX)),))


@pytest.mark.parametrize("form", ["select", "expression"])
@pytest.mark.parametrize("name", ["1000 levels", "1500 trees", "20 classes"])
def test_a_large_model_runs(database, name, form):
    model = large(name)
    options = {"table": "t", "probabilities": model.is_classifier} if form == "select" else {}
    export = treeport.to_sql(model, dialect=database.dialect, **options)
    report = assert_verifies(export, connection=database.connection)
    assert report.leaf_coverage == 1
    if not model.is_classifier:
        assert report.max_error == 0, "the trees were not added in their order"


@on(TRINO)
def test_trino_runs_one_tree_that_is_too_large_for_a_jvm_method(database):
    model = complete_tree(11)
    rows = np.random.default_rng(0).normal(size=(200, 11))
    table = database.create(dict(zip(model.feature_names, rows.T, strict=True)))
    export = treeport.to_sql(model, dialect="trino", table=table, keep="id")
    assert [value for (value,) in database.by_id(str(export))] == model.predict(rows).tolist()


@on(TRINO)
def test_trino_runs_a_bare_expression_that_is_too_large_for_a_jvm_method(database):
    model, rows = complete_tree(10), np.random.default_rng(0).normal(size=(50, 10))
    table = database.create(dict(zip(model.feature_names, rows.T, strict=True)))
    found = database.by_id(f"SELECT id, {treeport.to_sql(model, dialect='trino')} FROM {table}")
    assert [value for (value,) in found] == model.predict(rows).tolist()


def test_a_bare_expression_that_would_overflow_trinos_stack_is_refused():
    with pytest.raises(UnsupportedError, match=r"can add 150 trees.* 1,500\. .*table="):
        treeport.to_sql(large("1500 trees"), dialect="trino")


@pytest.mark.parametrize("size", [2, 7])
@pytest.mark.parametrize(
    "name", ["ir_derived", "ir_first_match", "ir_linear", "ir_weighted_median"]
)
def test_trees_that_are_cut_into_pieces_give_the_same_answers(name, size, monkeypatch):
    cutting = replace(DIALECTS["sqlite"], max_case_tests=size, read_twice="MAX({0}, {0})")
    monkeypatch.setitem(DIALECTS, "sqlite", cutting)
    case = zoo.get(name)
    export = treeport.to_sql(case.model, dialect="sqlite", table="t", rule_ids=True)
    assert size > 2 or "subtree" in str(export)
    case.check(export)


@on("postgres", "clickhouse")
def test_a_tree_that_repeats_its_tests_has_each_only_once(database):
    [tree] = complete_tree(6).trees
    trees = [
        replace(
            tree,
            threshold=tree.threshold + k / 64,
            missing_child=np.where(tree.feature % 2 == k % 2, 1, 0),
        )
        for k in range(9)
    ]
    model = replace(complete_tree(6), trees=trees)
    export = treeport.to_sql(model, dialect=database.dialect, table="t")
    assert len(re.findall(r" (?:<=|>) ", str(export))) == 6 * 9
    report = assert_verifies(export, connection=database.connection)
    assert (report.leaf_coverage, report.max_error) == (1, 0)


def test_a_forest_divides_last_so_that_ties_break_as_in_the_source(database):
    # 0.1 + 0.2 + 0.3 is above 0.3 + 0.2 + 0.1, and the two are equal once divided by 35.
    assert 0.1 + 0.2 + 0.3 > 0.3 + 0.2 + 0.1
    votes = [(0.3, 0.1), (0.2, 0.2), (0.1, 0.3)]
    trees = [stump(0, 0.0, list(pair), list(pair[::-1])) for pair in votes]
    table = database.create({"age": [-1.0, 1.0], "income": [0.0, 0.0]})
    seen = set()
    for divisor in (4, 35):
        model = Forest(NUMERIC, trees, (Target(("a", "b"), 2),), (), Aggregation.MEAN, divisor)
        expected = model.predict([[-1, 0], [1, 0]]).tolist()
        export = treeport.to_sql(model, dialect=database.dialect, table=table, keep=["id"])
        assert [label for (label,) in database.by_id(str(export))] == expected
        seen.add(tuple(expected))
    assert seen == {("b", "a"), ("a", "a")}


def test_the_first_of_several_highest_classes_wins(database):
    trees = [stump(0, 0.0, [0.25, 0.5, 0.5], [0.5, 0.25, 0.5])] * 2
    model = Forest(NUMERIC, trees, (Target(("a", "b", "c"), 3),))
    table = database.create({"age": [-1.0, 1.0]})
    expression = treeport.to_sql(model, dialect=database.dialect)
    assert database.by_id(f"SELECT id, {expression} FROM {table}") == [("b",), ("a",)]


@on(SPARK)
def test_spark_neither_compiles_a_long_expression_nor_copies_it_for_each_class(database):
    expression = treeport.to_sql(large("20 classes"), dialect="spark")
    table = database.create({"age": [0.0], "income": [0.0]})
    query = f"SELECT {expression} AS prediction FROM {table}"
    [(plan,)] = database.run(f"EXPLAIN {query}")
    assert plan.count("greatest(") == 1
    # A star marks each step that whole-stage code generation compiles.
    assert plan.splitlines()[1].startswith("Project ")


@on("sqlite")
def test_a_complete_tree_fits_the_parser_inside_the_users_own_query(database):
    model = complete_tree(12)
    rows = np.random.default_rng(0).normal(size=(50, 12))
    table = database.create(dict(zip(model.feature_names, rows.T, strict=True)))
    expression = treeport.to_sql(model, dialect="sqlite")
    found = database.by_id(f"SELECT * FROM (SELECT id, ROUND(2 * {expression}) FROM {table})")
    assert [value for (value,) in found] == (2 * model.predict(rows)).tolist()


def test_case_nests_no_deeper_than_sql_server_allows():
    tree = complete_tree(11)
    model = replace(tree, trees=tree.trees * 2, targets=(Target((0, 1), link=Link("sigmoid")),))
    depth = deepest = 0
    for word in re.findall(r"\b(?:CASE|END)\b", str(treeport.to_sql(model, dialect="sqlserver"))):
        depth += 1 if word == "CASE" else -1
        deepest = max(deepest, depth)
    assert 1 < deepest <= 10
    with pytest.raises(UnsupportedError, match=r"1\d levels of CASE.* is 10\. .*table="):
        treeport.to_sql(_reading_a_lookup(complete_tree(6)), dialect="sqlserver")


def _reading_a_lookup(model):
    [tree] = model.trees
    deepest = np.where(tree.feature == 5, 6, tree.feature)
    trees = [replace(tree, feature=deepest, threshold=np.arange(tree.node_count) + 100.0)] * 2
    return replace(
        model,
        trees=trees,
        derived=[Derived("d", tree)],
        targets=[Target((0, 1), link=Link("step"))],
    )


@pytest.mark.parametrize("dialect", DOCUMENTED)
def test_a_deep_tree_parses_in_a_documented_dialect(dialect):
    export = treeport.to_sql(deep_model(300), dialect=dialect, table="t")
    parsed = sqlglot.parse_one(str(export), read=dialect.replace("sqlserver", "tsql"))
    assert parsed.named_selects == ["prediction"]


@on("clickhouse")
def test_clickhouse_runs_a_long_query_with_the_setting_that_the_header_names(database):
    import chdb.session

    model = complete_tree(13)
    export = treeport.to_sql(model, dialect="clickhouse")
    query = f"SELECT {export} FROM (SELECT {', '.join(f'1 AS f{k}' for k in range(13))})"
    with chdb.session.Session() as session:
        with pytest.raises(RuntimeError, match="Max query size"):
            session.query(query)
        for statement in re.findall(r"^-- Set first: (.*)", str(export), re.MULTILINE):
            session.query(statement)
        assert float(session.query(query).bytes()) == model.predict([[1] * 13])[0]


def test_the_postgres_header_names_the_jit_setting_for_all_but_small_models():
    assert "SET jit = off" in str(treeport.to_sql(large("1500 trees"), dialect="postgres"))
    assert "jit" not in str(treeport.to_sql(complete_tree(3), dialect="postgres"))


@pytest.mark.parametrize(
    ("dialect", "limit"), [("postgres", "1,664"), ("sqlite", "2,000"), ("oracle", "1,000")]
)
def test_too_many_columns_are_refused_with_the_figure_and_the_limit(dialect, limit):
    keep = [f"k{k}" for k in range(2100)]
    with pytest.raises(UnsupportedError, match=rf"needs 2,10\d columns .* is {limit}\."):
        treeport.to_sql(complete_tree(2), dialect=dialect, table="t", keep=keep)


def test_too_much_text_is_refused():
    model = Forest([Feature("f", ["x" * 600_000, "y" * 600_000, "z"])], [_by_category()])
    with pytest.raises(UnsupportedError, match=r"1,20\d,\d+ bytes .* BigQuery is 1,048,576"):
        treeport.to_sql(model, dialect="bigquery", table="t")


def test_too_many_constants_for_sql_server_are_refused():
    model = Forest([Feature("f", tuple(range(70_000)))], [_by_category(69_999)])
    with pytest.raises(UnsupportedError, match=r"70,\d+ names and constants.* 65,535"):
        treeport.to_sql(model, dialect="sqlserver", table="t")


def test_sql_server_counts_the_trees_again_at_each_use_of_their_sum():
    model = Forest([Feature("f", tuple(range(30_000)))], [_by_category(29_999)] * 2)
    classifier = replace(model, targets=(Target((0, 1), link=Link("sigmoid")),))
    treeport.to_sql(classifier, dialect="sqlserver", table="t")
    with pytest.raises(UnsupportedError, match=r"180,\d+ names and constants.*probabilities"):
        treeport.to_sql(classifier, dialect="sqlserver", table="t", probabilities=True)


def test_sql_server_gets_no_subnormal_number():
    model = Forest(NUMERIC, [stump(0, 5e-324, 1.0, 2.0), stump(0, -5e-324, 4.0, 8.0)])
    export = treeport.to_sql(model, dialect="sqlserver", table="t")
    assert "e-324" not in str(export)
    assert_verifies(export)


def test_a_view_in_bigquery_and_any_query_in_athena_are_limited_to_a_quarter_as_much():
    model = Forest([Feature("f", ["x" * 150_000, "y" * 150_000, "z"])], [_by_category()])
    assert treeport.to_sql(model, dialect="bigquery", table="t").notes == ()
    assert "as a table" in treeport.to_sql(model, dialect="bigquery", table="t", dbt=True).notes[0]
    with pytest.raises(UnsupportedError, match=r"characters in a view.* 256,000\. Leave out view="):
        treeport.to_sql(model, dialect="bigquery", table="t", view="v")
    with pytest.raises(UnsupportedError, match=r"bytes of SQL.* Athena is 262,144"):
        treeport.to_sql(model, dialect="athena", table="t")


def test_a_name_in_oracle_has_no_quote_and_at_most_128_bytes():
    for name, problem in (('a"b', "cannot be a name in Oracle"), ("龄" * 43, "129 bytes")):
        model = Forest([Feature(name)], [stump(0, 0.0, 1.0, 2.0)])
        with pytest.raises(UnsupportedError, match=rf"{problem}.*columns="):
            treeport.to_sql(model, dialect="oracle", table="t")
        treeport.to_sql(model, dialect="oracle", table="t", columns={name: "龄" * 42})


def test_oracle_gets_lists_of_at_most_a_thousand():
    model = Forest([Feature("f", tuple(range(2600)))], [_by_category(2500)])
    export = treeport.to_sql(model, dialect="oracle", table="t")
    lists = sqlglot.parse_one(str(export), read="oracle").find_all(sqlglot.exp.In)
    assert sorted(len(found.expressions) for found in lists) == [500, 1000, 1000]
    assert_verifies(export)


@on("duckdb")
@pytest.mark.parametrize("categories", [tuple("abcdefghA"), (0, 1, 2, 3, 4, 0.5, 1e12, 7, 8)])
@pytest.mark.parametrize("missing_child", [0, 1])
def test_duckdb_makes_no_join_of_a_list_of_categories(database, categories, missing_child):
    tree = _by_category(7)
    tree = replace(tree, missing_child=np.full(tree.node_count, missing_child))
    model = Forest([Feature("f", categories)], [tree])
    values = [*categories, None, "z" if "a" in categories else -0.0]
    table = database.create({"f": values})
    export = treeport.to_sql(model, dialect="duckdb", table=table, keep="id")
    assert "JOIN" not in str(database.run(f"EXPLAIN {export}")).upper()
    database.run("SET GLOBAL default_collation = nocase")
    try:
        found = database.by_id(str(export))
    finally:
        database.run("RESET GLOBAL default_collation")
    assert np.ravel(found).tolist() == model.predict([[value] for value in values]).tolist()


def test_too_many_arms_in_one_case_are_refused(monkeypatch):
    monkeypatch.setitem(DIALECTS, "oracle", replace(DIALECTS["oracle"], max_case_arguments=99))
    with pytest.raises(UnsupportedError, match=r"\d+ arguments in one CASE.* is 99"):
        treeport.to_sql(deep_model(200), dialect="oracle", table="t")


def test_a_bare_expression_that_would_repeat_itself_too_often_is_refused():
    model = random_model(1, aggregation=Aggregation.WEIGHTED_MEDIAN, trees=60)
    with pytest.raises(UnsupportedError, match=r"bare expression for BigQuery.*table="):
        treeport.to_sql(model, dialect="bigquery")


def _by_category(count=2):
    draft = TreeDraft()
    split = CategorySplit(dict.fromkeys(range(count), 0), 1)
    for value, child in enumerate(draft.split_categorical(0, 0, split, 1, 2)):
        draft.values[child] = float(value)
    return draft.finish()
