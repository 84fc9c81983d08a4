"""The file of probes is enough to test a binding that treeport knows nothing about."""

import ctypes
import json
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import treeport
from tests.random_models import random_model
from treeport.cli.main import main


def test_a_binding_of_the_c_export_passes_on_the_csv(tmp_path):
    export = treeport.to_c(model := random_model(0, targets="softmax"))
    report = treeport.verify(export, probes=tmp_path / "probes.csv")
    export.save(tmp_path / "model.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "model.c", "-lm", "-o", "m.so"], cwd=tmp_path, check=True
    )
    library = ctypes.CDLL(str(tmp_path / "m.so"))
    header, *lines = (tmp_path / "probes.csv").read_text(encoding="utf-8").splitlines()
    assert header.split(",") == [
        *model.feature_names,
        *model.probability_names,
        "prediction",
        "tolerance",
    ]
    assert len(lines) == report.rows
    assert {"NaN", "Infinity", "-Infinity"} <= set(",".join(lines).split(","))
    for line in lines:
        *numbers, label, tolerance = map(float, line.split(","))
        row, scores = np.split(np.array(numbers), [len(model.features)])
        out = np.zeros(len(scores))
        library.model_score(row.ctypes, out.ctypes)
        assert abs(out - scores).max() <= tolerance < 1e-11
        assert library.model_classify(row.ctypes) == label


def test_the_json_has_named_rows_and_every_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scored = treeport.with_outputs(random_model(0, targets="sigmoid"), raw=True, bands={"low": 0.5})
    scored.save("model.treeport.json")
    treeport.to_python(scored).save("model.py")
    line = "verify model.treeport.json model.py --probes probes.json"
    assert CliRunner().invoke(main, line.split()).exit_code == 0
    document = json.loads((tmp_path / "probes.json").read_text(), parse_constant=pytest.fail)
    assert (document["features"], document["classes"]) == (scored.feature_names, scored.classes)
    module = {}
    exec((tmp_path / "model.py").read_text(encoding="utf-8"), module)
    assert len(document["probes"]) > 100
    for probe in document["probes"]:
        outputs = module["outputs"](probe["inputs"])
        assert outputs["prediction"] == probe["prediction"]
        assert outputs["band"] == probe["outputs"]["band"]
        scores = module["predict_proba"](probe["inputs"])
        assert scores == pytest.approx(probe["scores"], abs=probe["tolerance"])


def test_it_overwrites_no_input_and_has_two_formats(tmp_path):
    model = random_model(0)
    with pytest.raises(treeport.TreeportError, match=r"\.csv or \.json"):
        treeport.verify(treeport.to_python(model), probes=tmp_path / "probes.xlsx")
    treeport.to_rules({"windy": {"yes": "stay", "no": "go"}}, format="json").save(
        tmp_path / "r.json"
    )
    with pytest.raises(treeport.TreeportError, match="is the export itself"):
        treeport.verify(tmp_path / "r.json", model, probes=tmp_path / "r.json")
