import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.rules.models import conditions, steps
from treeport.ir import floats
from treeport.ir.regions import Span
from treeport.rules.thresholds import Thresholds, number_text
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import open_runtime

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def goes_left(bound, x):
    return x <= bound.value if bound.inclusive else x < bound.value


def test_a_float32_threshold_gets_the_operator_that_keeps_it_short():
    tree = DecisionTreeClassifier().fit([[1.9], [3.0]], [0, 1])
    assert tree.predict([[2.44999], [2.45]]).tolist() == [0, 1]
    assert conditions(tree) == ["x0 is less than 2.45", "x0 is at least 2.45"]


def test_exact_thresholds_show_what_the_library_really_does():
    tree = DecisionTreeClassifier().fit([[1], [2]], [0, 1])
    assert conditions(tree)[0] == "x0 is at most 1.5"
    assert tree.predict([[1.5000000596046448], [1.500000059604645]]).tolist() == [0, 1]
    assert conditions(tree, exact=True)[0] == "x0 is less than 1.500000059604645"


def test_whole_number_data_gives_ranges_with_both_ends_included():
    assert conditions(steps(29.5, 45.5, 46.5), data=[[20], [50]]) == [
        "age is at most 29",
        "age is 30 to 45",
        "age is 46",
        "age is more than 46",
    ]


def test_a_range_that_holds_no_whole_number_gets_decimals():
    assert conditions(steps(30.25, 30.75), data=[[20]])[1] == "age is 30.3 to 30.7"


def test_thresholds_closer_than_six_digits_never_print_an_empty_range():
    assert conditions(steps(1.0000001, 1.0000002))[1] == "age is over 1.0000001, up to 1.0000002"


def test_a_split_just_above_zero_reads_as_zero():
    model = steps(-1.0000000180025095e-35, 1.0000000180025095e-35)
    assert conditions(model) == ["age is less than 0", "age is 0", "age is more than 0"]
    assert "from -1e-35 to 1e-35 count as 0" in str(treeport.to_rules(model))
    assert treeport.verify(treeport.to_rules(model)).ok


def test_an_infinite_threshold_reads_as_is_present():
    tree = DecisionTreeClassifier().fit([[1], [2], [math.nan], [math.nan]], [0, 0, 1, 1])
    assert conditions(tree) == ["x0 is present", "x0 is missing"]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_short_rules_are_exact_on_the_unrounded_rows_that_they_were_given(dtype):
    X, y = load_diabetes(return_X_y=True)
    X = X.astype(dtype)
    tree = DecisionTreeRegressor(random_state=0).fit(X, y)
    export = treeport.to_rules(tree, data=X)
    answers = open_runtime(export, export.model, RunOptions()).run(export.model.read(X))
    assert answers.predictions().tolist() == tree.predict(X).tolist()


@given(FINITE, st.lists(st.integers(-3, 3), max_size=3))
@example(floats.FLOAT64_MAX, [])
@example(-floats.FLOAT64_MAX, [0])
@example(999999.5, [0, 1])
@example(-1e-5, [1])
def test_a_short_threshold_parts_six_digit_numbers_and_the_data_as_the_model_does(threshold, near):
    data = [x for k in near if math.isfinite(x := threshold + k * math.ulp(threshold))]
    model = steps(threshold)
    thresholds = Thresholds.short(model, model.read([[x] for x in data]), to_decimals=False)
    bound = thresholds.interval(0, Span(high=threshold)).high
    six_digits = [float(f"{threshold * (1 + k * 1e-6):.5e}") for k in range(-20, 21)]
    low, high = thresholds.zero_band or (0, 0)
    for x in six_digits + data:
        assert goes_left(bound, 0 if low <= x <= high else x) == (x <= threshold)


@given(FINITE)
def test_numbers_read_back_as_themselves(number):
    assert float(number_text(number)) == number
