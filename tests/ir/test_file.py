import gzip
import json

import numpy as np
import pytest
from hypothesis import given

import treeport
from tests.random_models import models, random_model
from tests.support import ROOT, loaded
from treeport.ir.file import from_document, save_model, to_document
from treeport.roundtrip.probes import probe_rows

FROZEN = ROOT / "tests" / "frozen"


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def test_a_saved_model_loads_whole(zoo_case, tmp_path):
    model, path = zoo_case.model, tmp_path / "m.treeport.json"
    save_model(model, path)
    copy = loaded(path)
    json.loads(path.read_text(), parse_constant=refuse_constant)
    assert to_document(copy) == to_document(model)
    assert (copy.features, copy.targets) == (model.features, model.targets)
    assert repr(copy.classes) == repr(model.classes)


@given(models())
def test_random_models_predict_the_same_after_a_round_trip(model):
    copy = from_document(json.loads(json.dumps(to_document(model))))
    rows = probe_rows(model).rows
    np.testing.assert_array_equal(copy.predict_raw(rows), model.predict_raw(rows))
    np.testing.assert_array_equal(copy.predict(rows), model.predict(rows))


def test_a_gz_suffix_compresses_and_the_content_tells_the_format(tmp_path):
    model, path = random_model(0), tmp_path / "m.treeport.json.gz"
    save_model(model, path)
    assert json.loads(gzip.decompress(path.read_bytes()))["version"] == 1
    assert to_document(loaded(path.rename(tmp_path / "m"))) == to_document(model)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(version=3), "format version 3.*Upgrade"),
        (lambda d: d.pop("trees"), "damaged"),
        (lambda d: d["trees"][0]["feature"].__setitem__(0, 99), "feature that does not exist"),
        (lambda d: d["trees"][0]["feature"].__setitem__(0, 0.5), "other than indices"),
        (lambda d: d["trees"][0]["child_count"].__setitem__(0, 9), "not valid"),
        (lambda d: d["trees"][0]["threshold"].__setitem__(0, "nan"), "NaN"),
        (lambda d: d["features"][6].update(categories=10**12), "limit"),
        (lambda d: d["targets"][0]["link"].update(kind="probit"), "probit"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, edit, message):
    document = json.loads(json.dumps(to_document(random_model(0))))
    edit(document)
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(treeport.TreeportError, match=message):
        loaded(tmp_path / "m.json")


@pytest.mark.parametrize("name", ["classifier", "linear", "median", "rule_list"])
def test_files_of_format_version_1_still_load_whole(name):
    path = FROZEN / "version-1" / f"{name}.treeport.json"
    model, recorded = loaded(path), json.loads(path.with_name("answers.json").read_bytes())
    assert json.loads(json.dumps(to_document(model))) == json.loads(path.read_bytes())
    assert model.predict_raw(recorded["rows"]).tolist() == recorded[name]["raw"]
    assert model.predict(recorded["rows"]).tolist() == recorded[name]["prediction"]


@pytest.mark.parametrize("name", ["calibrated", "reasons", "offset"])
def test_files_of_format_version_2_still_load_whole(name):
    path = FROZEN / "version-2" / f"{name}.treeport.json"
    recorded = json.loads(path.with_name("answers.json").read_bytes())
    assert json.loads(json.dumps(to_document(loaded(path)))) == json.loads(path.read_bytes())
    outputs = treeport.load(path).outputs(recorded["rows"])
    assert list(outputs) == list(recorded[name])
    for column, values in outputs.items():
        if values.dtype.kind == "f":
            assert values == pytest.approx(recorded[name][column], rel=1e-12, abs=1e-15)
        else:
            assert values.tolist() == recorded[name][column]
