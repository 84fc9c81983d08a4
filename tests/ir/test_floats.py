import numpy as np
import pytest

from treeport.ir import Coding, Feature, floats
from treeport.ir.input_types import round_down


@pytest.mark.parametrize(
    ("threshold", "widened"),
    [(0.5, 0.5000000298023224), (0.0, 7.006492321624085e-46), (np.inf, np.inf)],
)
def test_widen_gives_the_last_double_that_rounds_down(threshold, widened):
    assert floats.widen(threshold) == widened


def test_widen_undoes_the_cast_on_both_sides_of_any_threshold():
    patterns = np.random.default_rng(0).integers(0, 2**32, 20_000, dtype=np.uint32).view(np.float32)
    edges = [0.0, -0.0, 1e-45, 1e300, -1e300, floats.FLOAT32_MAX, -floats.FLOAT32_MAX]
    thresholds = np.concatenate([patterns[np.isfinite(patterns)] * np.float64(1 + 2**-30), edges])
    widened = floats.widen(thresholds)
    assert (floats.round32(widened) <= thresholds).all()
    assert (floats.round32(floats.next64(widened)) > thresholds).all()


def test_integer_thresholds_are_floored_and_kept_beside_the_type():
    assert round_down([2.5, -0.5, 1e9, -1e9, np.inf], "int8").tolist() == [2, -1, 127, -129, 127]


@pytest.mark.parametrize(
    ("coding", "codes"),
    [(Coding.TRUNCATE, [0, 2, 2, -1, -1, -1]), (Coding.FLOOR32, [-1, 2, 3, -1, -1, -1])],
)
def test_each_library_reads_a_number_as_its_own_code(coding, codes):
    feature = Feature("x", range(5), coding)
    assert feature.encode(np.array([-0.5, 2.7, 2.9999999999, -1, 5, np.inf])).tolist() == codes


@pytest.mark.parametrize("coding", [Coding.TRUNCATE, Coding.FLOOR32])
def test_code_floors_are_where_each_code_begins(coding):
    feature, codes = Feature("x", range(300), coding), np.arange(300)
    floors = feature.code_floor(codes)
    assert (feature.encode(floors) == codes).all()
    assert (feature.encode(floats.previous64(floors)) == codes - 1).all()
