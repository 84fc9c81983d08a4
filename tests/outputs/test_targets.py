import runpy

import numpy as np
import onnxruntime
import pytest

import treeport
from tests.outputs import models
from treeport.exporters.onnx.inputs import input_names


def by_numpy(scored, table, _):
    return scored.outputs(table)


def by_python(scored, table, folder):
    treeport.to_python(scored).save(folder / "scored.py")
    rows = list(map(runpy.run_path(folder / "scored.py")["outputs"], table.to_dict("records")))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def by_onnx(scored, table, _):
    session = onnxruntime.InferenceSession(bytes(treeport.to_onnx(scored)))
    if len(session.get_inputs()) == 1:
        feed = {"X": table.to_numpy(np.float64)}
    else:
        columns = (np.asarray(table[[name]]) for name in table)
        feed = dict(zip(input_names(list(table)), columns, strict=True))
    found = zip((port.name for port in session.get_outputs()), session.run(None, feed), strict=True)
    return {n: np.where(v == "", None, v) if v.dtype == object else v for n, v in found}


def by_c(scored, table, _):
    return treeport.compile(scored).outputs(table)


TARGETS = [by_numpy, by_python, by_onnx, by_c]


@pytest.mark.parametrize("name", models.NAMES)
def test_contributions_equal_the_librarys_own(name):
    model, table = models.trained(name)
    found = treeport.convert(model, data=table, check=False).contributions(table)
    expected = models.own_contributions(model, table)
    assert found.shape == expected.squeeze().shape
    models.assert_matches(found, expected, model)


@pytest.mark.parametrize("run", TARGETS)
@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((name, "shap") for name in ("lightgbm-binary", "lightgbm-codes", "xgboost-three")),
        *((name, "shap") for name in ("catboost-combinations", "forest-three")),
        ("xgboost-three", "path"),
    ],
)
def test_each_target_gives_the_librarys_contributions_and_their_ranking(
    run, name, method, tmp_path
):
    model, whole = models.trained(name)
    table, positive = whole[:60], model.classes_[-1] if "three" in name else None
    scored = treeport.with_outputs(
        treeport.convert(model, data=whole, check=False),
        positive_class=positive,
        raw=True,
        contributions=True,
        reasons=3,
        method=method,
    )
    outputs = run(scored, table, tmp_path)
    found, expected = models.explained(outputs), models.own_contributions(model, table, method)
    models.assert_matches(found, expected[:, -1], model)
    np.testing.assert_allclose(found.sum(axis=1), outputs["raw_score"], rtol=0, atol=1e-12)
    for row, pushes in enumerate(found[:, :-1]):
        ranked = [table.columns[k] for k in np.argsort(-pushes) if pushes[k] > 1e-12]
        assert [outputs[f"reason_{k}"][row] for k in (1, 2, 3)] == [*ranked, None, None, None][:3]
