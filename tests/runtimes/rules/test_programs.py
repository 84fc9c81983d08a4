"""A program's rules and arithmetic, read back and worked out, answer as the source does."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests import zoo
from tests.random_programs import assert_computes_ops, op_program, op_rows, programs, random_rows
from tests.rules.models import loans_with_ratio, one_branch_each, steps
from tests.support import assert_verifies
from treeport.ir import Feature, ProgramBuilder, Result
from treeport.ir.expressions import call, equal, is_missing, item, where
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import open_runtime

READABLE = [("text", "en"), ("markdown", "en"), ("text", "zh"), ("json", "en")]


def read_back(program, rows, **options):
    return open_runtime(treeport.to_rules(program, **options), program, RunOptions()).run(rows)


def test_exact_rules_match_on_every_probe(core_program):
    core_program.check(treeport.to_rules(core_program.model, exact=True))


def test_short_rules_match_at_their_stated_precision(core_program):
    core_program.check(treeport.to_rules(core_program.model, data=core_program.data))


@pytest.mark.parametrize(("format", "language"), READABLE)
def test_every_op_is_printed_as_what_it_computes(format, language):
    program, rows = op_program(), op_rows()
    answers = read_back(program, rows, format=format, language=language)
    assert_computes_ops(program, rows, answers.outputs)


@settings(max_examples=20)
@given(programs(), st.sampled_from(READABLE), st.booleans())
def test_a_random_program_matches(program, kind, exact):
    export = treeport.to_rules(program, format=kind[0], language=kind[1], exact=exact)
    runtime = open_runtime(export, program, RunOptions())
    rows = runtime.admit(random_rows(program, 100))
    actual, expected = runtime.run(rows), program.answer(rows)
    assert len(rows) >= 100
    np.testing.assert_array_equal(actual.outputs, expected.outputs)
    assert actual.predictions().tolist() == expected.predictions().tolist()


@pytest.mark.parametrize(("format", "language"), READABLE)
def test_names_that_look_like_arithmetic_stay_names(format, language):
    names = ["a - b", "if", "1e5", "inf", "x (net", "缺失", "for", "*a*", "loan amount", "取"]
    kinds = ("a, b", "missing", "1", "x) if", "for", "“")
    builder = ProgramBuilder([Feature("kind is", kinds), *map(Feature, names)])
    kind, *numbers = builder.inputs
    mixed = builder.let("x + y", call("dot", *numbers, tables=[np.linspace(-1, 2, len(names))]))
    by_kind = where(is_missing(kind) | equal(kind, 3), kind, item(kind + 1, range(7)))
    share = builder.let("is", call("sigmoid", mixed - by_kind + where(equal(kind, 1), np.nan, 0)))
    band = builder.let("band", call("bucket", share, tables=[[0.2, 0.7]]))
    [tree] = builder.run(replace(one_branch_each("b", ("low", "a if b", "high"))), [band])[:1]
    result = Result.of_classes(("no, if", "2 (b"), [1 - share, share + tree])
    program = builder.build(result)
    rows = random_rows(program)
    shown = {"display_names": {"if": "debt (total)", "x + y": "mix"}}
    actual = read_back(program, rows, format=format, language=language, exact=True, **shown)
    expected = program.answer(rows)
    np.testing.assert_array_equal(actual.outputs, expected.outputs)
    assert actual.predictions().tolist() == expected.predictions().tolist()


def test_a_computed_column_keeps_its_name_and_is_defined_once():
    program, table = loans_with_ratio()
    export = treeport.to_rules(program, data=table, target="bad")
    assert str(export).count("debt / income") == 1
    assert "- dti is debt / income.\n" in str(export)
    assert re.search(r"dti is (more than|at least) 0\.\d{1,6}\s", str(export))
    assert assert_verifies(export, data=table).leaf_coverage == 1
    assert json.loads(str(treeport.to_rules(program, format="json")))["definitions"] == [
        "dti is debt / income."
    ]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("old", "new"), [("debt / income", "income / debt"), ("debt / income", "debt / income × 2")]
)
def test_a_changed_definition_is_a_mismatch(old, new, exact):
    export = treeport.to_rules(loans_with_ratio()[0], exact=exact)
    assert not treeport.verify(replace(export, text=export.text.replace(old, new))).ok


def test_a_definition_that_is_off_by_less_than_the_short_thresholds_show_is_a_mismatch():
    builder = ProgramBuilder([Feature("income"), Feature("debt")])
    income, debt = builder.inputs
    scores = builder.run(steps(39_327.333), [builder.let("free", income - debt / 3)])
    export = treeport.to_rules(builder.build(Result.of_values(scores)))
    assert_verifies(export)
    report = treeport.verify(replace(export, text=export.text.replace(" / 3.", " / 3 + 0.001.")))
    assert not report.ok
    assert 'do not compute "free" as the model does' in report.notes[0]


def test_an_only_part_has_no_number_but_older_pages_gave_it_one():
    builder = ProgramBuilder([Feature("age")])
    [score] = builder.run(steps(30), builder.inputs)
    export = treeport.to_rules(builder.build(Result.of_values([score * 2])))
    assert "Part" not in export.text
    assert_verifies(export)
    older, count = re.subn("Start from|Tree 1", r"Part 1: \g<0>", export.text)
    assert count == 2
    assert_verifies(replace(export, text=older))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sigmoid(", "tanh("),
        (") / 2", ") / 2.001"),
        ("calibrated_1 + calibrated_2", "calibrated_1 + calibrated_1"),
    ],
)
def test_changed_arithmetic_is_a_mismatch(old, new):
    case = zoo.get("sigmoid_xgboost_2")
    export = treeport.to_rules(case.model)
    assert old in export.text
    assert not treeport.verify(replace(export, text=export.text.replace(old, new)), case.source).ok


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("debt / / income", "is not a formula"),
        ("debt / (income", "is not a formula"),
        ("dti + 1", "computed from itself"),
        ("cube(debt)", "not a function"),
        ("sqrt(debt, income)", "wrong values"),
        ("debt / salary", '"salary", which is not a feature'),
        ("(" * 2000 + "debt" + ")" * 2000, "Cannot read these rules"),
    ],
    ids=lambda text: text[:20],
)
def test_a_formula_that_cannot_be_read_is_named(formula, message):
    export = treeport.to_rules(loans_with_ratio()[0])
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.verify(replace(export, text=export.text.replace("debt / income", formula)))


@pytest.mark.parametrize(("format", "language"), READABLE[:3])
def test_a_guard_against_zero_follows_the_ratio(format, language):
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    a, b = builder.inputs
    ratio = builder.let("ratio", a / where(equal(b, 0), np.nan, b))
    is_low = builder.let("low", (a < 1) | (b < 0))
    values = [ratio, where(is_low, 1, where(a > 2, np.nan, b)), where(is_low, np.nan, ratio) * 2]
    program = builder.build(Result.of_values(values))
    assert "ratio is a / b, or missing if b is 0." in str(treeport.to_rules(program))
    answers = read_back(program, op_rows(), format=format, language=language)
    np.testing.assert_array_equal(answers.outputs, program.answer(op_rows()).outputs)


def test_a_note_says_which_date_a_number_in_a_formula_is():
    builder = ProgramBuilder([Feature("day", is_date=True)])
    [day] = builder.inputs
    values = [1_704_067_200 - day, where(day > 1_614_556_800, day - 86_400, 0)]
    export = treeport.to_rules(builder.build(Result.of_values(values)))
    assert re.findall(r"As a date, \d+ is (.*)\.", export.text) == ["2024-01-01", "2021-03-01"]
    assert_verifies(export)
