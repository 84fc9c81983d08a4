"""Python and ONNX compute every op as numpy does, and run any program."""

import numpy as np
import pytest
from hypothesis import given, settings

import treeport
from tests.random_programs import assert_computes_ops, op_program, op_rows, programs, random_rows
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import open_runtime

EXPORTERS = [treeport.to_python, treeport.to_onnx]


@pytest.mark.parametrize("export", EXPORTERS)
def test_every_op_has_the_value_that_numpy_gives(export):
    program, rows = op_program(), op_rows()
    answers = open_runtime(export(program), program, RunOptions()).run(rows)
    assert_computes_ops(program, rows, answers.outputs)


@pytest.mark.parametrize("export", EXPORTERS)
@settings(max_examples=15)
@given(program=programs())
def test_a_random_program_runs(export, program):
    runtime = open_runtime(export(program), program, RunOptions())
    rows = runtime.admit(random_rows(program))
    actual, expected = runtime.run(rows), program.answer(rows)
    np.testing.assert_allclose(actual.outputs, expected.outputs, rtol=1e-13, atol=1e-15)
