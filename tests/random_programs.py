"""Programs that use every op, and the check that a target computes them as numpy does."""

import itertools
import math
import random
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from tests.random_models import FEATURES, random_model, random_tree
from treeport.ir import (
    Aggregation,
    Call,
    Feature,
    Forest,
    Origin,
    ProgramBuilder,
    Result,
    Rows,
    ops,
)
from treeport.ir.expressions import call, equal, is_missing, item, total, where
from treeport.ir.program_builder import as_input

# Both zeros, the ends of every range, ties of rounding, and numbers at which exp overflows.
AWKWARD_NUMBERS = (
    *(math.nan, 0.0, -0.0, math.inf, -math.inf, 1.0, -1.0, 2.0, 3.0, 0.5, -2.5, 0.1, 7.25),
    *(1e-20, -1e-200, 5e-324, 1e200, -1.7976931348623157e308, 709.5, 710.0, -750.0, 2.0**52 + 1),
    *(1 + 2.0**-24, 1 + 3 * 2.0**-24, 3.4028235677973366e38, 1e-42, -0.999999),
)
# The tables to try with each op that has some.
TABLES = {
    "item": [[[10.0, -0.5, math.nan, math.inf]]],
    "find": [[[3.0, 0.0, -2.5, 0.1]], [[1.0]]],
    "bucket": [[[-1.0, 0.0, 0.1, 3.0, 1e200]]],
    "interpolate": [[[-1.0, 0.1, 2.0, 9.0], [0.0, 0.3, 0.3, 1.0]], [[1.0], [0.25]]],
    "power": [[[2.5]], [[3.0]], [[-2.0]], [[-0.5]]],
    "approximately": [[[1e-7, 0.0]]],
    "dot": [[[0.1, -3.0, 2.0]]],
    "weighted_median": [[[1.0, 0.5, 1.5]]],
}


def op_calls(name, a, b):
    """Calls of one op on two numbers, each of which gives a number."""
    op = ops.OPS[name]
    choices = {"n": [a], "nn": [a, b], "b": [a < b], "bb": [a < b, a > 0], "bnn": [a > 0, a, b]}
    operands = [a, b, 2.0] if op.operands == "*" else choices[op.operands]
    calls = [call(name, *operands, tables=tables) for tables in TABLES.get(name, [[]])]
    if op.operands == "nn":
        calls += [call(name, a, 0.0), call(name, a, 3.0), call(name, 1.0, b)]
    # `not` shows whether a comparison with a missing value is false, or merely unknown.
    tests = [value for c in calls for value in (where(c, 1, 0), where(~c, 1, 0))]
    return tests if op.gives_boolean else calls


def op_program(names=tuple(ops.OPS)):
    """A regression on two inputs, with an output for each way to call each of these ops."""
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    values = [builder.let(name, c) for name in names for c in op_calls(name, *builder.inputs)]
    return builder.build(Result.of_values(values))


def op_rows(numbers=AWKWARD_NUMBERS):
    return Rows(tuple(np.array(list(itertools.product(numbers, numbers))).T.copy()))


def assert_computes_ops(program, rows, actual):
    """`actual` has a column for each output of `op_program`. Exact ops must have numpy's bits."""
    lets = {step.name: step.value for step in program.steps}
    for column, output in enumerate(program.numeric_outputs):
        node = lets[output.value.name]
        assert isinstance(node, Call)
        expected, *operands = program.evaluate(rows, [output.value, *node.operands]).T
        # A result below the normal range has lost some of its bits already.
        allowed = ops.error_of(node, operands, expected) + (not ops.OPS[node.op].is_exact) * 1e-307
        with np.errstate(all="ignore"):
            agrees = (actual[:, column] == expected) | (
                abs(actual[:, column] - expected) <= allowed
            )
        for row in np.flatnonzero(~(agrees | (np.isnan(expected) & np.isnan(actual[:, column])))):
            inputs = [float(values[row]) for values in rows.columns]
            raise AssertionError(
                f"{output.value.name} of {inputs} is {actual[row, column]!r}, not {expected[row]!r}"
            )


def random_program(seed):
    """Computed columns, then two or three forests of any kind, then a blend or a last forest."""
    rng = random.Random(seed)
    builder = ProgramBuilder([as_input(feature) for feature in FEATURES])
    age, income, balance, colour, floor, *_ = inputs = builder.inputs
    computed = [
        age / income,
        where(is_missing(age) | equal(colour, 1), balance, call("floor", age * 3) - income),
        call("round32", call("max", age, income) * 0.1) + item(floor + 1, [9, 1, 2, 3, 4]),
        call("sqrt", abs(balance)) - call("rint", income),
    ]
    band = builder.let("age band", call("bucket", age, tables=[[-1.0, 0.5]]))
    targets = rng.choice(["sigmoid", "softmax", "votes", "regression"])
    results = []
    for number in range(rng.randint(2, 3)):
        aggregation = rng.choice([Aggregation.SUM, Aggregation.MEAN, Aggregation.FIRST_MATCH])
        if targets == "regression" and rng.random() < 0.3:
            aggregation = Aggregation.WEIGHTED_MEDIAN
        # Members know different categories, and in different orders.
        colours = replace(FEATURES[3], categories=rng.sample(FEATURES[3].categories, 4))
        extra = (Feature("ratio"), Feature("band", ("young", "adult", "old")))
        forest = random_model(
            rng.getrandbits(32),
            targets=targets,
            aggregation=aggregation,
            features=(*FEATURES[:3], colours, *FEATURES[4:], *extra),
            vector=rng.random() < 0.5,
            derived=rng.choice([0, 0, 2]),
        )
        reads = [*inputs, rng.choice(computed), band]
        results.append(builder.include(forest, reads, f"member_{number}_"))
    rows = [result.probabilities or result.values for result in results]
    means = [total(column) / len(rows) for column in zip(*rows, strict=True)]
    if targets == "regression":
        stacked = [Feature(f"member {k}") for k in range(len(rows))]
        top = random_tree(rng, stacked, splits=5, leaf=lambda: rng.uniform(-1, 1))
        [score] = builder.run(Forest(stacked, [top]), [row[0] for row in rows])
        curve = call("interpolate", means[0], tables=[[-1.0, 0.0, 0.3], [0.0, 0.7, 2.0]])
        result = Result.of_values([score + curve])
    else:
        result = Result.of_classes(results[0].predictions[0].labels, means)
    return builder.build(result, origin=Origin(estimator="random program"))


def programs():
    return st.integers(0, 2**32).map(random_program)


def random_rows(model, count=400, seed=0):
    """Ordinary values, gaps, zeros and unseen categories for each of a model's features."""
    rng = np.random.default_rng(seed)

    def column(feature):
        if feature.is_text:
            return rng.choice(np.array([*feature.categories, "unseen", None], object), count)
        if feature.is_named:
            return rng.choice([*map(float, feature.categories), math.nan], count)
        odd = rng.choice([math.nan, 0.0, -0.5, 1.0, 5.0, 40.0], count)
        return np.where(rng.random(count) < 0.3, odd, rng.uniform(-4, 6, count))

    return Rows(tuple(map(column, model.features)))
