"""Checks that the LightGBM, XGBoost and CatBoost tests share."""

from functools import partial

import numpy as np
import pytest

import treeport
from tests.support import assert_verifies, converted, from_source
from treeport.api.sources import import_model, open_file
from treeport.importers.options import ImportOptions
from treeport.ir.file import save_model

EXPORTERS = {
    "python": treeport.to_python,
    "sql": partial(treeport.to_sql, dialect="sqlite", table="rows"),
    "c": treeport.to_c,
    "onnx": treeport.to_onnx,
    "rules": partial(treeport.to_rules, exact=True),
}
on_every_target = pytest.mark.parametrize("target", EXPORTERS)


def check(source, data=None, *, target="python", model=None, **options):
    """Export `source`, run the export, and require the library's own answers."""
    model = converted(model or source, **options)
    keywords = {"probabilities": True} if target == "sql" and model.is_classifier else {}
    export = from_source(EXPORTERS[target](model, **keywords), source)
    report = assert_verifies(export, source, data=data)
    assert model.origin.library in str(report)
    return model


def opened(path, **options):
    """The Forest of a file, with the means to open it in its library."""
    return open_file(path, ImportOptions(**options), trust_pickle=False)


def assert_same_model(first, second, tmp_path):
    for name, model in (("first", first), ("second", second)):
        save_model(import_model(model), tmp_path / f"{name}.treeport.json")
    saved = [(tmp_path / f"{name}.treeport.json").read_text() for name in ("first", "second")]
    assert saved[0] == saved[1]


def expected_values(tree):
    """A tree's mean output under its node weights: what SHAP values start from."""
    leaves = tree.leaves
    return np.average(tree.value[leaves], axis=0, weights=tree.statistics.weight[leaves])
