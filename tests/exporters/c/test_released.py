"""Exports, template overrides and compiled models from version 0.1.0 still work."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import treeport
from tests.random_programs import random_rows
from tests.support import assert_verifies, loaded

FROZEN = Path(__file__).parents[2] / "frozen"
MODEL = loaded(FROZEN / "version-1/classifier.treeport.json")


@pytest.mark.parametrize("name", ["branches.c", "compact.h"])
def test_an_export_verifies(name):
    assert_verifies(FROZEN / "c-0.1.0" / name, MODEL)


@pytest.mark.parametrize("layout", ["branches", "vector", "compact"])
def test_copies_of_the_documented_blocks_still_render(layout):
    templates = FROZEN / "c-0.1.0/templates"
    assert_verifies(treeport.to_c(MODEL, layout=layout, templates=templates))


def test_a_compiled_model_is_unpickled_and_built_again():
    fast = pickle.loads((FROZEN / "c-0.1.0/compiled.pickle").read_bytes())
    rows = random_rows(MODEL)
    np.testing.assert_array_equal(fast.predict(rows), MODEL.predict(rows))
    np.testing.assert_array_equal(fast.predict_raw(rows), MODEL.predict_raw(rows))
