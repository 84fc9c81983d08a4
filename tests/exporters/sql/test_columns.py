"""The export, run as it is through the driver, on tables with real column types."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from xgboost import XGBRegressor

import treeport
from tests import zoo
from tests.databases import ENGINES, QUICK_ENGINES, SPARK, TRINO, on
from tests.support import assert_verifies
from tests.zoo.synthetic import AWKWARD_TEXTS
from treeport.ir import CategorySplit, Coding, Feature, Forest, Link, LinkKind, Target, TreeDraft
from treeport.ir.floats import next64, previous64


def ladder(thresholds, **options):
    """A model of one feature, x, that gives how many thresholds it is above, and -1 if missing."""
    draft = TreeDraft()
    node, missing = draft.split_numeric(0, 0, math.inf, 1)
    draft.values[missing] = -1.0
    for count, threshold in enumerate(sorted(set(thresholds))):
        leaf, node = draft.split_numeric(node, 0, float(threshold), 0)
        draft.values[leaf], draft.values[node] = float(count), count + 1.0
    return Forest([Feature("x")], [draft.finish()], **options)


def by_category(feature):
    """A model that gives a value's code, -1 for any other value, and -2 if it is missing."""
    count, draft = feature.category_count, TreeDraft()
    split = CategorySplit({code: code for code in range(count)}, count)
    children = draft.split_categorical(0, 0, split, count + 1, count + 2)
    for child, value in zip(children, [*range(count), -1, -2], strict=True):
        draft.values[child] = float(value)
    return Forest([feature], [draft.finish()])


def scores(database, model, table):
    """What the SELECT gives, which the bare expression must give too."""
    dialect = database.dialect
    found = database.by_id(str(treeport.to_sql(model, dialect=dialect, table=table, keep=["id"])))
    expression = treeport.to_sql(model, dialect=dialect)
    assert database.by_id(f"SELECT id, {expression} AS p FROM {table}") == found
    return [value for (value,) in found]


def around(numbers):
    return [*numbers, *previous64(numbers).tolist()]


COLUMNS = {
    "float32": pa.array([0.1, 0.3, -2.7, 16777216.0, None, math.nan], pa.float32()),
    "double": pa.array([0.1, -1e-310, 1e300, 1 / 3, 7e-46, 0.0, None, math.nan]),
    "integer": pa.array([0, -7, 2**31, 2**53 + 1, None]),
    "boolean": pa.array([False, True, None]),
    "decimal": pa.array(
        [Decimal(f"{n:.18f}") for n in np.random.default_rng(0).normal(size=30)] + [None],
        pa.decimal128(38, 18),
    ),
}


@on(*ENGINES, TRINO)
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_is_read_as_the_double_that_python_makes_of_it(database, kind):
    numbers = [math.nan if value is None else float(value) for value in COLUMNS[kind].to_pylist()]
    model = ladder([0.5] if kind == "boolean" else around([n for n in numbers if n == n]))
    table = database.create({"x": COLUMNS[kind]})
    assert scores(database, model, table) == model.predict([[n] for n in numbers]).tolist()


@on("postgres")
def test_a_feature_that_may_be_boolean_is_still_exact_on_other_types(database):
    for column in (pa.array([0.1, 0.3], pa.float32()), COLUMNS["decimal"][:4], [0.1, 1 / 3]):
        numbers = [float(value) for value in pa.array(column).to_pylist()]
        model = ladder([n for n in around(numbers) if 0 <= n < 1])
        table = database.create({"x": column})
        assert scores(database, model, table) == model.predict([[n] for n in numbers]).tolist()


@on(*QUICK_ENGINES)
def test_a_model_fitted_on_booleans_reads_a_boolean_column(database):
    flags = np.random.default_rng(0).random((40, 2)) < 0.5
    forest = ExtraTreesRegressor(8, random_state=0).fit(flags, flags @ [1.0, 2.5])
    table = database.create({"a": flags[:, 0], "b": flags[:, 1]})
    model = treeport.convert(forest, feature_names=["a", "b"])
    assert scores(database, model, table) == forest.predict(flags).tolist()


@on(*QUICK_ENGINES)
def test_literals_of_any_size_are_read_exactly(database):
    rng = np.random.default_rng(1)
    powers = np.concatenate([rng.uniform(-300, 300, 60), rng.uniform(-60, 60, 90)])
    numbers = [*(10.0**powers).tolist(), 5e-324, -5e-324, 1.7e308]
    model, rows = ladder(numbers), [*numbers, *next64(numbers).tolist()]
    table = database.create({"x": rows})
    assert scores(database, model, table) == model.predict([[x] for x in rows]).tolist()


@on(*QUICK_ENGINES)
@pytest.mark.parametrize("coding", [Coding.TRUNCATE, Coding.FLOOR32])
def test_a_number_is_the_code_that_the_library_reads(database, coding):
    feature = Feature("x", range(40), coding)
    rows = [*around(feature.code_floor(range(41)).tolist()), -0.5, -0.0, -1, 1e300, -1e300, None]
    model = by_category(feature)
    table = database.create({"x": rows})
    assert scores(database, model, table) == model.predict([[x] for x in rows]).tolist()


CARELESS_COLLATIONS = {
    "sqlite": ["CREATE VIEW {0}_v AS SELECT id, x COLLATE NOCASE AS x FROM {0}"],
    "duckdb": ["CREATE VIEW {0}_v AS SELECT id, x COLLATE NOCASE.NOACCENT AS x FROM {0}"],
    "postgres": [
        "CREATE COLLATION {0} (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        "CREATE VIEW {0}_v AS SELECT id, x COLLATE {0} AS x FROM {0}",
    ],
    "mysql": ["CREATE VIEW {0}_v AS SELECT id, x COLLATE utf8mb4_general_ci AS x FROM {0}"],
    "spark": ["CREATE TEMP VIEW {0}_v AS SELECT id, x COLLATE UNICODE_CI_AI AS x FROM {0}"],
}


@on("sqlite", "duckdb", "postgres", "mysql", SPARK)
def test_case_accents_and_trailing_spaces_keep_categories_apart(database):
    table = database.create({"x": ["abc", "ABC", "ábc", "abc ", "Abc", "abc  ", None]})
    for statement in CARELESS_COLLATIONS[database.dialect]:
        database.run(statement.format(table))
    assert len(database.run(f"SELECT id FROM {table}_v WHERE x = 'abc'")) > 1
    model = by_category(Feature("x", ["abc", "ABC", "ábc", "abc "]))
    assert scores(database, model, f"{table}_v") == [0, 1, 2, 3, -1, -1, -2]


@on("mysql")
def test_a_latin1_column_and_any_sql_mode_give_the_same_categories(database):
    values = ["café", "cafe", "a\\b", "it's"]
    table = database.create({"x": values})
    database.run(f"ALTER TABLE {table} CONVERT TO CHARACTER SET latin1")
    database.run("SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI'")
    try:
        assert scores(database, by_category(Feature("x", values)), table) == [0, 1, 2, 3]
    finally:
        database.run("SET sql_mode = DEFAULT")


def test_mysql_names_the_character_set_if_a_category_needs_it():
    def notes(category):
        return treeport.to_sql(by_category(Feature("x", [category])), dialect="mysql").notes

    assert notes("cafe") == ()
    assert "SET NAMES utf8mb4" in notes("café")[0]


@pytest.mark.parametrize(("table", "view"), [("t", "t"), ("shop.t", "T"), ("shop.t", "shop.t")])
def test_a_view_may_not_replace_the_table_that_it_reads(table, view):
    options = {"dialect": "duckdb", "replace": True}
    with pytest.raises(treeport.TreeportError, match='would replace "t", which it reads'):
        treeport.to_sql(ladder([0.5]), table=table, view=view, **options)
    assert treeport.to_sql(ladder([0.5]), table="shop.t", view="scores.t", **options).text


def test_awkward_names_categories_and_labels_stay_text(database):
    model = zoo.get("ir_awkward_text").model
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(-3, 3, 200).tolist() for name in model.feature_names}
    columns["a b"] = list(AWKWARD_TEXTS) * 10
    table = database.create(columns)
    rows = list(zip(*columns.values(), strict=True))
    assert scores(database, model, table) == model.predict(rows).tolist()
    each_text = by_category(Feature("a b", AWKWARD_TEXTS))
    assert scores(database, each_text, table) == list(range(len(AWKWARD_TEXTS))) * 10


@on(*QUICK_ENGINES)
def test_exp_neither_overflows_nor_underflows_into_an_error(database):
    table = database.create({"x": [None, 0.0, 2.0]})
    for kind, expected in {"sigmoid": [0, 0.5, 1], "softplus": [0, math.log(2), 800]}.items():
        tree = ladder([1.0]).trees[0]
        model = Forest([Feature("x")], [tree, tree], (Target(link=Link(LinkKind(kind), 400)),))
        assert scores(database, model, table) == pytest.approx(expected, abs=1e-15)
    model = Forest([Feature("x")], [tree, tree], (Target(link=Link(LinkKind.EXP, 400)),))
    low, one, high = scores(database, model, table)
    # MySQL has no infinity, and JSON from ClickHouse shows it as null.
    assert (low < 1e-300, one, high in (math.inf, None)) == (True, 1, True)


NOT_NUMBERS = ["", " ", "NA", "NaN", "abc", "1,5", "12abc", "-", None]


@on(*ENGINES, TRINO)
def test_text_that_is_not_a_number_is_missing_and_never_zero(database):
    model, dialect = ladder([-1.0, 0.5, 7.3, 50.0]), database.dialect
    table = database.create({"x": ["0", "7.3", "-2", "1e2", " 7.3 ", "\t-2\r", *NOT_NUMBERS]})
    query = treeport.to_sql(
        model, dialect=dialect, table=table, keep="id", column_types={"x": "text"}
    )
    found = [value for (value,) in database.by_id(str(query))]
    assert found == [1, 2, 0, 4, 2, 0] + [-1] * len(NOT_NUMBERS)
    assert_verifies(query, connection=database.connection)
    if dialect in ("sqlite", "mysql", "clickhouse"):  # The others raise an error unless told.
        assert scores(database, model, table) == found


@on("sqlite")
@pytest.mark.parametrize("declared", ["REAL", "INTEGER", ""])
def test_a_number_column_in_sqlite_may_hold_text(database, declared):
    table = f"imported_{declared}"
    database.run(f"CREATE TABLE {table} (id INTEGER, x {declared})")
    rows = enumerate([0, "7.5", *NOT_NUMBERS, b"blob"])
    database.connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
    assert scores(database, ladder([-1.0, 0.5]), table) == [1, 2] + [-1] * 10


@on("mysql", "duckdb", "clickhouse")
def test_an_enum_of_numbers_is_read_by_its_labels(database):
    kind = "Enum" if database.dialect == "clickhouse" else "ENUM"
    database.run(f"CREATE TABLE grades (id INTEGER PRIMARY KEY, x {kind}('5', '0', '-5'))")
    database.run("INSERT INTO grades VALUES (0, '5'), (1, '0'), (2, '-5')")
    assert scores(database, ladder([-1.0, 0.5]), "grades") == [2, 1, 0]


@on(*ENGINES, TRINO)
def test_a_boolean_column_matches_the_text_that_python_makes_of_it(database):
    model = by_category(Feature("x", ["False", "True"]))
    assert scores(database, model, database.create({"x": [False, True, None]})) == [0, 1, -2]
    texts = database.create({"x": ["True", "true", "1", "t"]})
    assert scores(database, model, texts) == [1, -1, -1, -1]


@on(*QUICK_ENGINES)
@pytest.mark.parametrize("categories", [["no", "yes"], None])
def test_a_column_that_is_declared_boolean_is_read_and_probed_as_one(database, categories):
    model = by_category(Feature("x", categories)) if categories else ladder([1e-35])
    table = database.create({"x": [False, True, None]})
    export = treeport.to_sql(
        model, dialect=database.dialect, table=table, keep="id", column_types={"x": "BOOLEAN"}
    )
    assert database.by_id(str(export)) == [(0,), (1,), (-2 if categories else -1,)]
    assert_verifies(export, connection=database.connection, live_rows=10)


@on("postgres")
def test_a_char_column_is_padded_if_the_models_categories_are(database):
    database.run("CREATE TABLE codes (id int, x char(4))")
    database.run("INSERT INTO codes VALUES (0, 'ab'), (1, 'abcd'), (2, 'a'), (3, NULL)")
    for categories in (["ab  ", "abcd"], ["ab", "abcd"], ["ab  ", "abcd", "NA"]):
        model = by_category(Feature("x", categories))
        assert scores(database, model, "codes") == [0, 1, -1, -2]
        export = treeport.to_sql(model, dialect="postgres", table="codes")
        assert_verifies(export, connection=database.connection, live_rows=10)


@on("postgres")
@pytest.mark.parametrize("targets", [[1, 1, 4], [1, 4, 1], [1, 2, 4]])
def test_a_boolean_is_read_whichever_of_its_values_a_split_sets_apart(database, targets):
    X = pd.DataFrame({"x": pd.array([True, False, None] * 20, "boolean")})
    booster = XGBRegressor(n_estimators=2).fit(X, targets * 20)
    found = scores(database, treeport.convert(booster, data=X), database.create({"x": X.x[:3]}))
    assert found == pytest.approx(booster.predict(X[:3]), rel=1e-6)


@on("postgres")
def test_a_generated_column_can_read_a_boolean_and_an_enum(database):
    database.run("CREATE TYPE size AS ENUM ('small', 'large', 'huge')")
    flags = ("boolean", "(false), (true), (NULL)")
    cases = [
        (*flags, ladder([0.5]), {}, [0, 1, -1]),
        (*flags, ladder([1e-35, 0.1]), {"x": "boolean"}, [0, 2, -1]),
        (*flags, by_category(Feature("x", [False, True])), {}, [0, 1, -2]),
        (*flags, by_category(Feature("x", ["False", "True"])), {}, [0, 1, -2]),
        ("size", "('large'), ('huge'), (NULL)", by_category(Feature("x", ["small", "large"])),
         {"x": "enum"}, [1, -1, -2]),
    ]  # fmt: skip
    for k, (kind, values, model, column_types, expected) in enumerate(cases):
        expression = treeport.to_sql(model, dialect="postgres", column_types=column_types)
        generated = f"score float8 GENERATED ALWAYS AS ({expression}) STORED"
        database.run(f"CREATE TABLE generated_{k} (id serial, x {kind}, {generated})")
        database.run(f"INSERT INTO generated_{k} (x) VALUES {values}")
        assert [s for (s,) in database.by_id(f"SELECT id, score FROM generated_{k}")] == expected
        assert_verifies(expression, connection=database.connection)
