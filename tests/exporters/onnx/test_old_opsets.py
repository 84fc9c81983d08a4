"""ai.onnx.ml 1 and 3, on today's onnxruntime, on the one that SynapseML pins, and on tract."""

import os
import pickle
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests.random_models import FEATURES, NUMERIC, models, random_model
from tests.random_programs import op_program, op_rows, random_program
from tests.support import assert_verifies, converted, unavailable
from tests.trials import Trial, of_case, of_model, of_zoo
from treeport.ir import Answers, CategorySplit, Feature, Forest, Target, TreeDraft, ops
from treeport.runtimes.onnx import OnnxRuntime

# As the manual says, tract divides by way of a reciprocal, and takes x * 0 for 0.
REWRITTEN_BY_TRACT = {"mul", "div", "floor_div", "mod", "whole_microseconds"}


def trials(engine):
    yield from of_zoo(core=True)
    for name in ("lightgbm_regressor", "lightgbm_category_codes", "lightgbm_multiclass"):
        yield replace(of_case(name, "float32"), name=f"{name} in float32", form="float32")
    names = [name for name in ops.OPS if engine != "tract" or name not in REWRITTEN_BY_TRACT]
    yield Trial("ops", op_program(names), op_rows())
    without_text = [feature for feature in FEATURES if not feature.is_text]
    for options in {"linear": True}, {"derived": 2}, {"targets": (Target((3, 7, 9), 3),)}:
        yield of_model(str(options), random_model(0, features=without_text, **options))
    yield of_model("no split", random_model(0, features=NUMERIC, splits=0))
    yield from (of_model(f"program {seed}", random_program(seed)) for seed in range(3))
    scored = treeport.with_outputs(
        random_model(0, features=NUMERIC), raw=True, contributions=True, method="path"
    )
    yield of_model("more outputs", converted(scored))


@pytest.mark.filterwarnings("ignore:The model does not say how many rows")
@pytest.mark.xdist_group("languages")
@pytest.mark.parametrize(
    ("engine", "ml_opset"), [("onnxruntime", 1), ("onnxruntime", 3), ("tract", 1)]
)
@pytest.mark.needs_engine
def test_an_old_runtime_answers_as_the_library_does(engine, ml_opset, tmp_path):
    python = Path(os.environ.get("TREEPORT_OLD_ONNX", "absent"), "bin", "python")
    if not python.exists():
        unavailable("TREEPORT_OLD_ONNX names no environment: see .ci/run")
    tried, jobs = [], []
    for k, trial in enumerate(trials(engine)):
        export = treeport.to_onnx(
            trial.model, ml_opset=ml_opset, input_type=trial.form or "float64"
        )
        export.save(tmp_path / f"{k}.onnx")
        runtime = OnnxRuntime(bytes(export), trial.model)
        # A text that stands for a missing value would not be the row that the library got.
        pairs = zip(runtime.admit(trial.rows).columns, trial.rows.columns, strict=True)
        kept = np.flatnonzero(np.all([(a == b) | (b != b) for a, b in pairs], axis=0))
        expected = trial.expected and trial.expected.take(kept)
        tried.append((replace(trial, rows=trial.rows.take(kept), expected=expected), runtime))
        jobs.append((str(tmp_path / f"{k}.onnx"), runtime._feeds(trial.rows.take(kept))))
    (tmp_path / "jobs").write_bytes(pickle.dumps(jobs))
    script = Path(__file__).with_name("old_runtimes.py")
    subprocess.run([python, "-I", script, engine, "jobs", "results"], cwd=tmp_path, check=True)
    results, faults = pickle.loads((tmp_path / "results").read_bytes()), {}
    for (trial, runtime), outputs in zip(tried, results, strict=True):
        if isinstance(outputs, str):
            faults[trial.name] = outputs[:600]
        elif outputs is not None:
            labels = None
            if trial.model.is_classifier:
                labels = runtime._as_values(outputs.pop(0).reshape(len(trial.rows), -1))
            extras = dict(zip(trial.extra_names, outputs[1:], strict=True))
            if found := trial.faults(Answers(outputs[0], labels, extras)):
                faults[trial.name] = found
    assert faults == {}
    assert sum(outputs is not None for outputs in results) > 10


@settings(max_examples=20)
@given(models(), st.sampled_from([1, 3]), st.sampled_from(["float64", "float32", "int32"]))
def test_random_models_match_on_todays_runtime(model, ml_opset, input_type):
    export = treeport.to_onnx(model, ml_opset=ml_opset, input_type=input_type)
    onnx.checker.check_model(bytes(export), full_check=True)
    assert_verifies(export)


@pytest.mark.parametrize(("ml_opset", "versions"), [(1, (6, 11)), (3, (8, 11)), (5, (10, 21))])
def test_a_plain_model_asks_for_the_oldest_versions_that_serve(ml_opset, versions):
    export = treeport.to_onnx(random_model(0, features=NUMERIC), ml_opset=ml_opset)
    model = onnx.load_from_string(bytes(export))
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    assert (model.ir_version, opsets) == (versions[0], {"": versions[1], "ai.onnx.ml": ml_opset})
    assert any("onnxruntime 1.23" in note for note in export.notes) == (ml_opset == 5)


@pytest.mark.parametrize("ml_opset", [0, 2, 4, True, "1"])
def test_another_opset_is_refused(ml_opset):
    with pytest.raises(treeport.TreeportError, match="must be 5, 3 or 1"):
        treeport.to_onnx(random_model(0, features=FEATURES), ml_opset=ml_opset)


def test_a_set_too_large_for_a_chain_of_tests_is_refused():
    draft = TreeDraft()
    draft.feature[0], draft.children[0] = 0, list(draft.add_leaves(2))
    draft.categorical[0] = CategorySplit(dict.fromkeys(range(6000), 0), 1)
    model = Forest([Feature("id", tuple(range(7000)))], [draft.finish(value=[[0.0], [1.0], [2.0]])])
    with pytest.raises(treeport.TreeportError, match="cannot test a set of categories"):
        treeport.to_onnx(model, ml_opset=1)
    assert bytes(treeport.to_onnx(model))
