import numpy as np
import pytest

from treeport.importers.bisection import NumberLine, last_true


@pytest.mark.parametrize("tries", [1, 2, 7, 255])
def test_it_finds_each_position_across_all_doubles(tries):
    first, last = NumberLine.of(np.float64).ends
    drawn = np.random.default_rng(0).integers(first, last, 50)
    wanted = np.array([first, first + 1, -1, 0, last - 1, *drawn])
    low, high = np.full(len(wanted), first), np.full(len(wanted), last)
    high[:2] = wanted[:2] + 1  # These end long before the others.
    found = last_true(lambda at: at <= np.tile(wanted, tries), low, high, tries)
    assert found.tolist() == wanted.tolist()
