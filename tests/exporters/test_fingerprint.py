"""Every export names its model by the same fingerprint."""

import re
from dataclasses import replace

import numpy as np
import pytest

import treeport
from tests.random_models import NUMERIC, random_model
from tests.support import loaded
from treeport.ir import Origin
from treeport.ir.file import fingerprint
from treeport.ir.floats import next64

MODEL = random_model(11, targets="softmax", features=NUMERIC)
EXPORTS = {
    "python": treeport.to_python,
    "sql": lambda model: treeport.to_sql(model, dialect="postgres", table="t", rule_ids=True),
    "c": treeport.to_c,
    "c header": lambda model: treeport.to_c(model).header,
    "compact c": lambda model: treeport.to_c(model, layout="compact", input_type="float32"),
    "onnx": treeport.to_onnx,
    "text": treeport.to_rules,
    "chinese": lambda model: treeport.to_rules(model, language="zh"),
    **{
        name: lambda model, name=name: treeport.to_rules(model, format=name)
        for name in ("markdown", "html", "json", "svg", "dot", "mermaid")
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_shows_the_fingerprint(name):
    assert fingerprint(MODEL) in str(EXPORTS[name](MODEL))


def test_it_survives_saving_and_ignores_the_origin(tmp_path):
    treeport.convert(MODEL).save(tmp_path / "m.treeport.json")
    same = [MODEL, loaded(tmp_path / "m.treeport.json"), replace(MODEL, origin=Origin("other"))]
    [digits] = set(map(fingerprint, same))
    assert re.fullmatch("[0-9a-f]{16}", digits)


def test_it_changes_with_whatever_changes_an_answer():
    first, *rest = MODEL.trees
    trees = [
        replace(first, threshold=np.where(first.is_leaf, 0, next64(first.threshold))),
        replace(first, value=next64(first.value)),
        replace(first, missing_child=np.where(first.is_leaf, 0, 1 - first.missing_child)),
    ]
    [target] = MODEL.targets
    models = [
        MODEL,
        *(replace(MODEL, trees=(tree, *rest)) for tree in trees),
        replace(MODEL, base_scores=next64(MODEL.base_scores)),
        replace(MODEL, features=MODEL.features[::-1]),
        replace(MODEL, targets=(replace(target, classes=target.classes[::-1]),)),
    ]
    assert len(set(map(fingerprint, models))) == len(models)
