"""The Python export's compact layout, on CPython and on the real MicroPython."""

import json

import numpy as np
import pytest
from hypothesis import given, settings

import treeport
from tests import firmware, zoo
from tests.random_models import deep_model, models, random_model
from tests.random_programs import random_program
from tests.support import assert_verifies
from treeport.errors import InputError
from treeport.ir import Feature
from treeport.roundtrip.probes import probe_rows

# Rows come one line at a time, so that the heap holds only the model.
DRIVER = """
import json, model
for line in open("rows.json"):
    row = [float(v[0]) if isinstance(v, list) else v for v in json.loads(line)]
    outputs = model.predict_proba(row) if model.CLASSES else [model.predict(row)]
    print(json.dumps([model.predict(row), [repr(output) for output in outputs]]))
"""


def compact(source):
    return treeport.to_python(source, layout="compact")


def on_micropython(export, rows, folder, heap="100K"):
    export.save(folder / "model.py")
    spelled = ([[repr(v)] if isinstance(v, float) else v for v in row] for row in rows)
    (folder / "rows.json").write_text("".join(f"{json.dumps(row)}\n" for row in spelled))
    (folder / "main.py").write_text(DRIVER)
    printed = firmware.run("micropython", "-X", f"heapsize={heap}", "main.py", folder=folder)
    labels, outputs = zip(*map(json.loads, printed.splitlines()), strict=True)
    return list(labels), np.array(outputs, dtype=np.float64)


def test_the_digits_forest_runs_exactly_in_a_heap_of_100_kb(tmp_path):
    forest, X = firmware.reference_forest("digits")
    random = np.random.default_rng(0)
    holed = np.where(random.random(X.shape) < 0.3, np.nan, X)
    rows = np.vstack([X[::4], holed[::8], random.permuted(X, axis=0)[::4]])
    labels, outputs = on_micropython(compact(forest), rows.tolist(), tmp_path)
    assert labels == forest.predict(rows).tolist()
    np.testing.assert_allclose(outputs, forest.predict_proba(rows), rtol=0, atol=1e-15)
    with pytest.raises(AssertionError, match="MemoryError"):
        on_micropython(treeport.to_python(forest), rows[:1].tolist(), tmp_path)


@pytest.mark.parametrize("name", ["lightgbm_pandas_categories", "learned_id3", "ir_derived"])
def test_categories_and_links_run_on_micropython(name, tmp_path):
    model = zoo.get(name).model
    rows = probe_rows(model, "float64", 300).rows
    given = list(zip(*rows.values(model.features), strict=True))
    labels, outputs = on_micropython(compact(model), given, tmp_path)
    expected = model.answer(rows)
    np.testing.assert_allclose(outputs, expected.outputs, rtol=1e-12)
    if model.is_classifier:
        assert labels == expected.labels[0].tolist()


def test_more_inputs_than_micropython_has_arguments(tmp_path):
    features = [Feature(f"x{k}") for k in range(400)]
    model = random_model(0, features=features, trees=30, splits=60)
    assert len(model.used_columns) > 255
    rows = np.random.default_rng(0).normal(size=(5, 400))
    _, outputs = on_micropython(compact(model), rows.tolist(), tmp_path, heap="400K")
    np.testing.assert_allclose(outputs[:, 0], model.predict(rows), rtol=1e-12)


def test_the_thresholds_for_32_bit_floats_take_the_same_branches():
    model = zoo.get("sk_forest").model
    module = {}
    exec(str(compact(model)).replace("if 1.0 + 2.0**-30 == 1.0", "if True"), module)
    assert module["_THRESHOLD"][0] == "<f"
    with np.errstate(over="ignore"):
        rows = np.column_stack(probe_rows(model, "float32").rows.columns).astype(np.float32)
    found = [module["predict_proba"](row) for row in rows.tolist()]
    np.testing.assert_array_equal(found, model.predict_proba(rows))


@settings(max_examples=12)
@given(models())
def test_random_models_are_exact(model):
    assert_verifies(compact(model))


def test_a_deep_tree_and_a_program_are_exact():
    assert_verifies(compact(deep_model()))
    assert_verifies(compact(random_program(0)))


def test_another_layout_is_refused():
    with pytest.raises(InputError, match="Choose auto or compact"):
        treeport.to_python(deep_model(2), layout="vector")
