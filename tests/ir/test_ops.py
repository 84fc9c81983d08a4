"""Each op's expansion gives what its definition gives."""

import numpy as np
import pytest
from scipy import interpolate, special

from tests.random_programs import assert_computes_ops, op_program, op_rows
from treeport.errors import UnsupportedError
from treeport.ir import Rows, ops
from treeport.ir.expressions import call
from treeport.ir.target import on_columns
from treeport.passes.lowering import lower

PRIMITIVES = {name for name, op in ops.OPS.items() if op.expand is None}


def ordinary_rows():
    rng = np.random.default_rng(0)
    sizes = 10.0 ** rng.uniform(-3, 2, (2, 4000))
    # Halfway between two float32s, where only the tie rule decides.
    below = sizes[0, :1000].astype(np.float32)
    sizes[0, :1000] = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    return Rows(tuple(sizes * rng.choice([-1, 1], sizes.shape)))


@pytest.mark.parametrize("name", sorted(set(ops.OPS) - PRIMITIVES))
def test_an_op_expands_into_primitives(name):
    program = op_program([name])
    expanded = lower(program, [], PRIMITIVES)
    for rows in (op_rows(), ordinary_rows()):
        assert_computes_ops(program, rows, expanded.answer(rows).outputs)


def test_a_primitive_that_a_target_lacks_is_an_error():
    with pytest.raises(UnsupportedError, match="cannot compute exp"):
        lower(op_program(["sigmoid"]), [], PRIMITIVES - {"exp"})


def test_probit_is_the_normal_distribution():
    z = np.linspace(-9, 9, 500)[:, None]
    ours = on_columns(lambda columns: [call("probit", *columns)], z)
    np.testing.assert_allclose(ours, special.ndtr(z), rtol=1e-13)


def test_interpolation_has_the_bits_of_scipy():
    rng = np.random.default_rng(0)
    knots, heights = np.sort(rng.normal(size=(2, 30)))
    x = np.append(rng.uniform(knots[0], knots[-1], 1000), knots)[:, None]
    ours = on_columns(lambda columns: [call("interpolate", *columns, tables=[knots, heights])], x)
    np.testing.assert_array_equal(ours, interpolate.interp1d(knots, heights)(x))
