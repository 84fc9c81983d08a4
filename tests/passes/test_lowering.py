"""Lowering changes no bit of any answer."""

import numpy as np
from hypothesis import given, settings

from tests.random_models import models
from tests.random_programs import programs, random_rows
from treeport.ir import Aggregation, Coding, Input
from treeport.ir.ops import OPS
from treeport.passes import lowering

# Every op that is exact is expanded too.
SPELLED = {name for name, op in OPS.items() if op.expand is None or not op.is_exact}


@settings(max_examples=60)
@given(models() | programs())
def test_each_pass_keeps_every_bit(model):
    rows = random_rows(model)
    expected, lowered = model.answer(rows), model
    for run_pass in lowering.TO_CONSTANT_SUM:
        lowered = lowering.lower(lowered, [run_pass], SPELLED)
        actual = lowered.answer(rows)
        np.testing.assert_array_equal(actual.outputs, expected.outputs)
        np.testing.assert_array_equal(actual.predictions(), expected.predictions())
    np.testing.assert_array_equal(lowered.raw_scores(rows), model.raw_scores(rows))
    for run in lowered.runs:
        forest = run.forest
        assert forest.aggregation is Aggregation.SUM
        assert not forest.derived
        assert not any(tree.linear for tree in forest.trees)
        for feature, value in zip(forest.features, run.reads, strict=True):
            assert feature.missing_range is None
            assert feature.coding is not Coding.FLOOR32
            assert isinstance(value, Input) or not feature.is_named
