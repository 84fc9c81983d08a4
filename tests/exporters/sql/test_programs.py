"""SQL computes every op as numpy does on each engine, and runs any program."""

import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.databases import DOCUMENTED, ENGINES, QUICK_ENGINES, SPARK, TRINO, on
from tests.random_programs import (
    AWKWARD_NUMBERS,
    assert_computes_ops,
    op_calls,
    op_program,
    op_rows,
    programs,
    random_program,
    random_rows,
)
from treeport.errors import InputError
from treeport.exporters.sql.ranges import Range, op_range
from treeport.ir import Feature, ProgramBuilder, Result, Rows, ops
from treeport.ir.expressions import call, equal, total, where
from treeport.ir.floats import FLOAT64_MAX
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import open_runtime

# MySQL stores neither infinities nor -0.0, so the first three ask the query to compute them.
STORABLE = {"inf": 9e99, "-inf": -9e99, "-0.0": 8e99, repr(-FLOAT64_MAX): -1.7e308}


def runtime_of(program, dialect, connection=None, **options):
    options = options or {"table": "t", "probabilities": program.is_classifier}
    export = treeport.to_sql(program, dialect=dialect, **options)
    return open_runtime(export, program, RunOptions(connection=connection))


def assert_runs(program, runtime):
    rows = runtime.admit(random_rows(program))
    actual, expected = runtime.run(rows), program.answer(rows)
    if actual.outputs is not None:
        np.testing.assert_allclose(actual.outputs, expected.outputs, rtol=1e-13, atol=1e-15)
    if expected.labels:
        *_, second, first = np.sort(expected.outputs, axis=1).T
        is_clear = first - second > 1e-12
        assert actual.labels[0][is_clear].tolist() == expected.labels[0][is_clear].tolist()


@on(*(engine for engine in ENGINES if engine != "mysql"), TRINO)
def test_every_op_has_the_value_that_numpy_gives(database):
    program, rows = op_program(), op_rows()
    answers = runtime_of(program, database.dialect, database.connection).run(rows)
    assert_computes_ops(program, rows, answers.outputs)


@on("mysql")
def test_an_engine_without_infinities_computes_as_if_it_had_them(database):
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    a, b = (
        where(equal(abs(x), 9e99), x * 1e300, where(equal(x, 8e99), -(x * 0), x))
        for x in builder.inputs
    )
    values = [builder.let(name, c) for name in ops.OPS for c in op_calls(name, a, b)]
    # An infinite result is NULL, so further columns tell which infinity it was.
    signs = [where(v > FLOAT64_MAX, 1, where(v < -FLOAT64_MAX, -1, 0)) for v in values]
    program = builder.build(Result.of_values([*values, *signs]))
    rows = op_rows([STORABLE.get(repr(number), number) for number in AWKWARD_NUMBERS])
    outputs = runtime_of(program, "mysql", database.connection).run(rows).outputs
    numbers, infinities = np.hsplit(outputs, 2)
    actual = np.where(infinities, np.copysign(math.inf, infinities), numbers)
    assert_computes_ops(builder.build(Result.of_values(values)), rows, actual)


@on("postgres", "sqlite", "duckdb")
def test_arithmetic_is_exact_beside_overflow_and_underflow(database):
    rng = np.random.default_rng(0)
    a = np.ldexp(rng.uniform(-2, 2, 3000), rng.integers(-1074, 1023, 3000))
    ends = rng.choice([FLOAT64_MAX, 2.0**-1074], len(a))
    with np.errstate(all="ignore"):
        partners = [ends / a, ends / (2 * a), a / ends, 2 * a / ends, ends - a]
        b = np.choose(rng.integers(0, 5, len(a)), partners)
        b *= 1 + rng.integers(-2, 3, len(a)) * 2.0**-52
    program, rows = op_program(["add", "sub", "mul", "div"]), Rows((a, b))
    actual = runtime_of(program, database.dialect, database.connection).run(rows).outputs
    # The guard against underflow may take the very smallest double for 0.
    expected = program.answer(rows).outputs
    actual = np.where((actual == 0) & (abs(expected) == 2.0**-1074), expected, actual)
    assert_computes_ops(program, rows, actual)


@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "floor", "log", "exp", "max", "sin"])
def test_a_range_holds_every_result(op):
    rng = random.Random(op)
    for _ in range(200):
        count = 1 if ops.OPS[op].operands == "n" else 2
        ends = [rng.sample(AWKWARD_NUMBERS, rng.randint(1, 3)) for _ in range(count)]
        found = op_range(op, [Range.around(own) for own in ends]).values.points
        # Numbers between two ends of one sign are in the range too.
        inner = [
            [*own, *(x / 2 + y / 2 for x in own for y in own if x * y > 0 and math.isfinite(x + y))]
            for own in ends
        ]
        results = ops.apply(call(op, *[0.0] * count), np.meshgrid(*inner))
        wider = Range.around([*found, *results.flat]).points
        np.testing.assert_array_equal(np.unique(wider), np.unique(found), err_msg=str(ends))


@on(*QUICK_ENGINES)
@settings(max_examples=8)
@given(program=programs())
def test_a_random_program_runs(database, program):
    assert_runs(program, runtime_of(program, database.dialect, database.connection))


@on(SPARK, TRINO)
@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_program_runs_on_the_jvm(database, seed):
    program = random_program(seed)
    assert_runs(program, runtime_of(program, database.dialect, database.connection))


@on(*QUICK_ENGINES)
def test_a_program_is_a_bare_expression_too(database):
    program = random_program(6)
    assert_runs(program, runtime_of(program, database.dialect, database.connection, table=None))


@pytest.mark.parametrize("dialect", DOCUMENTED)
@pytest.mark.needs_engine
def test_the_translation_of_a_documented_dialect_computes(dialect):
    program = op_program(["add", "mul", "div", "log", "floor", "item", "bucket", "argmax", "not"])
    rows = op_rows([math.nan, 0.0, 1.0, -2.5, 3.0, 1e200])
    actual = runtime_of(program, dialect).run(rows).outputs
    assert_computes_ops(program, rows, actual)


@on("sqlite", "postgres")
def test_an_ensemble_matches_its_library(program_case, database):
    model = program_case.model
    export = treeport.to_sql(
        model, dialect=database.dialect, table="t", probabilities=model.is_classifier
    )
    program_case.check(export, connection=database.connection)


@on("duckdb", "mysql", "clickhouse")
def test_an_ensemble_matches_its_library_on_other_engines(core_program, database):
    test_an_ensemble_matches_its_library(core_program, database)


@on(*QUICK_ENGINES)
def test_long_sums_and_large_tables_fit_the_engine(database):
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    a, b = builder.inputs
    edges = np.linspace(-4, 6, 600)
    steps = total(where(a > edge, 0.1, -0.3) for edge in edges[:420])
    curve = call("interpolate", b, tables=[edges, np.sin(edges)])
    program = builder.build(Result.of_values([steps, curve]))
    assert_runs(program, runtime_of(program, database.dialect, database.connection))


@on(*QUICK_ENGINES)
def test_a_computed_column_keeps_its_name_whatever_that_is(database):
    names = ["dti", "select", "2nd", "负债率", "a"]
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    values = [builder.let(name, builder.inputs[0] / (k + 2)) for k, name in enumerate(names)]
    program = builder.build(Result.of_values([total(values)]))
    text = str(treeport.to_sql(program, dialect=database.dialect, table="t"))
    assert all(name in text for name in names)
    assert_runs(program, runtime_of(program, database.dialect, database.connection))


def test_the_header_says_what_each_extra_output_means():
    options = {"points": {"base": 600, "odds": 50, "pdo": 20}, "bands": {"A": 0.2, "B": 1}}
    tree = DecisionTreeClassifier().fit([[0], [1]], ["bad", "good"])
    model = treeport.with_outputs(tree, positive_class="bad", **options)
    text = str(treeport.to_sql(model, dialect="sqlite", table="t", keep="id"))
    assert "id: as in the table" in text
    assert "score: points, 600 at odds of 50 to 1 against class bad, and 20 more" in text
    assert "band: by the probability of class bad, A up to 0.2, B up to 1" in text


def test_rule_ids_are_refused_for_a_program():
    with pytest.raises(InputError, match="arithmetic around its trees"):
        treeport.to_sql(random_program(0), dialect="sqlite", table="t", rule_ids=True)
