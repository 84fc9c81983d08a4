"""Building, checking, copying and saving programs."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given

import treeport
from tests.random_models import random_model
from tests.random_programs import op_program, op_rows, programs, random_program, random_rows
from tests.support import loaded
from treeport.ir import (
    Const,
    Feature,
    Input,
    Let,
    Output,
    Program,
    ProgramBuilder,
    Ref,
    Result,
    Role,
)
from treeport.ir.expressions import call
from treeport.ir.file import save_model, to_document
from treeport.ir.program import MAX_DEPTH


def assert_same_answers(first, second, rows):
    ours, theirs = first.answer(rows), second.answer(rows)
    np.testing.assert_array_equal(ours.outputs, theirs.outputs)
    np.testing.assert_array_equal(ours.predictions(), theirs.predictions())


def test_a_long_chain_is_cut_into_shallow_steps():
    builder = ProgramBuilder([Feature("x")])
    value = builder.inputs[0]
    for _ in range(5000):
        value = value + 1
    program = builder.build(Result.of_values([value]))
    assert len(program.steps) == -(-5000 // MAX_DEPTH)
    assert program.predict([[0.5]]).tolist() == [5000.5]


def test_equal_values_are_computed_once_and_unused_ones_not_at_all():
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    a, b = builder.inputs
    builder.let("unused", a * b)
    ratio = builder.let("ratio", a / b)
    program = builder.build(Result.of_values([ratio + a / b, a + call("exp", 0)]))
    assert [step.name for step in program.steps] == ["ratio", "value", "value_2"]
    assert program.predict([[1, 4]]).tolist() == [[0.5, 2]]


def test_a_member_keeps_its_answers_on_a_longer_list_of_categories():
    forest = random_model(3, features=[Feature("colour", ("red", "green", "blue"))])
    builder = ProgramBuilder([Feature("colour", ("pink", "blue", "red", "green"))])
    program = builder.build(builder.include(forest, builder.inputs))
    rows = [[colour] for colour in ("pink", "blue", "red", "green", "grey", None)]
    assert len(set(forest.predict(rows))) > 2
    np.testing.assert_array_equal(program.predict(rows), forest.predict(rows))


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([Let("y", Ref("z") + 1)], "not yet bound"),
        ([Let("y", Input(0) + 1), Let("y", Input(0) + 2)], "bound twice"),
        ([Let("y", Input(1) + 1)], "reads no feature"),
        ([Let("y", call("cube", Input(0)))], "not an operation"),
        ([Let("y", Input(0) + Const(True))], "wrong operands"),
        ([Let("y", call("bucket", Input(0), tables=[[2, 1]]))], "wrong tables"),
        ([Let("y", Input(0) > 1)], "not a number"),
    ],
)
def test_a_faulty_program_is_refused(steps, fault):
    outputs = [Output(Role.PREDICTION, Ref("y")), Output(Role.RAW, Ref("y"))]
    with pytest.raises(treeport.TreeportError, match=fault):
        Program([Feature("x")], steps, outputs)


@given(programs())
def test_a_program_survives_its_file_and_a_pickle(tmp_path_factory, program):
    path = tmp_path_factory.mktemp("saved") / "model.treeport.json"
    save_model(program, path)
    for copy in (loaded(path), pickle.loads(pickle.dumps(program))):
        assert to_document(copy) == to_document(program)
        assert_same_answers(copy, program, random_rows(program, 50))


def test_infinities_and_booleans_survive_the_file(tmp_path):
    save_model(program := op_program(), tmp_path / "ops.treeport.json")
    assert_same_answers(loaded(tmp_path / "ops.treeport.json"), program, op_rows())


def test_only_a_program_needs_version_2(tmp_path):
    for model, version in ((random_model(0), 1), (random_program(0), 2)):
        save_model(model, tmp_path / "model.treeport.json")
        assert json.loads((tmp_path / "model.treeport.json").read_text())["version"] == version
