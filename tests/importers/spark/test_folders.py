"""Saved Spark models against the answers that Spark gave. No JVM runs here: see `record.py`."""

import json
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from random import Random

import numpy as np
import pyarrow.parquet
import pytest

import treeport
from tests import languages
from tests.fuzzing.parsers import damage
from tests.importers.spark.record import ARCHIVE
from tests.importers.spark.training import table
from tests.support import loaded
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import open_runtime

X = table()
with zipfile.ZipFile(ARCHIVE) as archive:
    NAMES = [name.removesuffix(".json") for name in archive.namelist() if name.endswith(".json")]
TARGETS = {
    "python": treeport.to_python,
    "c": treeport.to_c,
    "onnx": treeport.to_onnx,
    "sqlite": partial(treeport.to_sql, dialect="sqlite"),
    "duckdb": partial(treeport.to_sql, dialect="duckdb"),
}


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved / "boosted_text_and_nulls", tmp_path / "model")


def metadata_of(folder, stage):
    [path] = folder.glob(f"stages/*_{stage}_*/metadata/part-*")
    return path


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def assert_gives_sparks_answers(export, saved, name):
    model, theirs = loaded(saved / name, data=X), json.loads((saved / f"{name}.json").read_text())
    runtime = open_runtime(export(model), model, RunOptions())
    rows = model.read(theirs["rows"])
    admitted = runtime.admit(rows)
    # A target may not tell some odd value from a missing one, such as ONNX an empty text.
    pairs = zip(rows.columns, admitted.columns, strict=True)
    kept = np.all([(a == b) | (a != a) for a, b in pairs], axis=0)
    assert kept.mean() > 0.9
    ours = runtime.run(rows.take(kept))
    if ours.outputs is not None:
        expected = np.array(theirs["outputs"])[kept]
        np.testing.assert_allclose(ours.outputs, expected, rtol=1e-12, atol=1e-12)
    if model.is_classifier:
        assert list(ours.predictions()) == np.array(theirs["predictions"])[kept].tolist()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAMES)
def test_an_export_gives_sparks_answers_on_probe_rows(name, target, saved):
    assert_gives_sparks_answers(TARGETS[target], saved, name)


@pytest.mark.parametrize("target", languages.TARGETS)
def test_so_does_each_language(target, saved):
    languages.toolchain(target)
    assert_gives_sparks_answers(partial(languages.export, target), saved, "boosted_text_and_nulls")


def test_the_inputs_are_the_raw_columns_without_the_label(saved):
    model = loaded(saved / "forest_with_label_names")
    assert model.feature_names == ["score", "home", "state", "term", "grade", "insured"]
    assert sorted(model.classes) == ["high", "low", "medium"]
    categories = {feature.name: sorted(feature.categories or ()) for feature in model.features}
    assert categories["term"] == [12, 36, 60]
    assert categories["grade"] == [0.0, 1.0, 2.0, 3.0, 4.0]
    assert "住宅" in categories["home"]


def test_digits_can_be_text(saved):
    path, texts = saved / "forest_with_label_names", X.astype({"term": str})
    for options in ({"data": texts}, {"categories": {"term": ["12", "36", "60"]}}):
        model = loaded(path, **options)
        assert sorted(model.features[3].categories) == ["12", "36", "60"]
        assert (model.predict_proba(texts) == loaded(path).predict_proba(X)).all()


def test_a_sample_of_whole_numbers_does_not_move_the_thresholds(saved):
    path = saved / "tree_with_thresholds"
    [plain], [sampled] = (loaded(path, data=d).trees for d in (None, X[["term"]]))
    assert (plain.feature == 1).any()
    assert plain.threshold.tolist() == sampled.threshold.tolist()


def test_a_bare_model_takes_the_places_of_its_vector(saved):
    [stage] = (saved / "tree_with_thresholds").glob("stages/1_*")
    model, columns = treeport.load(stage), ["rate", "term", "grade", "insured"]
    assert model.feature_names == ["x0", "x1", "x2", "x3"]
    assert (model.predict(X[columns]) == treeport.load(stage.parent.parent).predict(X)).all()


@pytest.mark.filterwarnings("error::treeport.TreeportWarning")
def test_an_imputed_column_of_unknown_type_draws_a_warning_where_the_type_matters(saved, tmp_path):
    folder = shutil.copytree(saved / "boosted_amounts_scaled", tmp_path / "m")
    [path] = folder.glob("stages/*_Imputer_*/data/part-*")
    fills = pyarrow.parquet.read_table(path).to_pydict()
    pyarrow.parquet.write_table(pyarrow.table(fills | {"age": [28.9]}), path)
    with pytest.warns(treeport.TreeportWarning, match=r'takes "age" to be double'):
        untyped = treeport.load(folder)
    typed = treeport.load(folder, data=X)
    younger, older = (typed.predict(X.assign(age=age)).tolist() for age in (28, 29))
    assert typed.predict(X.assign(age=np.nan)).tolist() == younger != older
    assert untyped.predict(X.assign(age=np.nan)).tolist() == older


def test_exporting_needs_neither_pyspark_nor_java(folder, tmp_path):
    (tmp_path / "pyspark.py").write_text("raise ImportError('not installed')")
    command = [sys.executable, "-m", "treeport", "export", "model", "--dialect", "sqlite"]
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "CASE" in run(command).stdout
    assert 'pip install "treeport[spark]"' in run([*command, "--verify"]).stderr


def test_an_mlflow_signature_gives_the_types(saved, tmp_path):
    shutil.copytree(saved / "boosted_amounts_scaled", tmp_path / "sparkml")
    types = {"age": "integer", "income": "double", "rate": "float", "years": "double"}
    inputs = json.dumps([{"name": name, "type": kind} for name, kind in types.items()])
    description = {"flavors": {"spark": {"model_data": "sparkml"}}, "signature": {"inputs": inputs}}
    (tmp_path / "MLmodel").write_text(json.dumps(description))
    found = [feature.input_dtype for feature in loaded(tmp_path).features]
    assert found == ["int64", "float64", "float32", "float64", "float64"]


def test_a_stage_that_does_not_fold_is_named(saved):
    with pytest.raises(treeport.TreeportError, match=r"stage \"Normalizer_\w+\" \(Normalizer\)"):
        treeport.load(saved / "refused_stage")


def test_an_unfitted_pipeline_is_named(saved):
    with pytest.raises(treeport.TreeportError, match="Pipeline is not fitted"):
        treeport.load(saved / "cross_validated" / "estimator")


@pytest.mark.parametrize(
    ("stage", "change", "message"),
    [
        ("Imputer", lambda d: d.update(sparkVersion="5.0.0"), "Spark 5.0.0, which is newer"),
        ("Imputer", lambda d: d["paramMap"].update(clip=True), 'its setting "clip"'),
        ("Imputer", lambda d: d.update({"class": "my.module.ImputerModel"}), "my.module"),
        ("StringIndexer", lambda d: d["paramMap"].update(handleInvalid="mode"), "handleInvalid"),
        ("VectorAssembler", lambda d: d["paramMap"]["inputCols"].pop(), "VectorSizeHint"),
        (
            "GBTClassifier",
            lambda d: d.update({"class": "org.apache.spark.ml.regression.FMRegressionModel"}),
            "FMRegressionModel, and no trees",
        ),
    ],
)
def test_what_is_newer_or_unknown_is_refused(stage, change, message, folder):
    edit(metadata_of(folder, stage), change)
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.load(folder)


def test_a_stages_name_cannot_lead_outside_the_folder(folder):
    [path] = folder.glob("metadata/part-*")
    edit(path, lambda document: document["paramMap"].update(stageUids=["x/../../../other"]))
    with pytest.raises(treeport.TreeportError, match="leads outside"):
        treeport.load(folder)


def test_each_file_that_is_missing_or_cut_short_is_named(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    assert len(paths) == 11
    for path in paths:
        content = path.read_bytes()
        for size in (0, len(content) // 2):
            path.write_bytes(content[:size])
            with pytest.raises(treeport.TreeportError, match=f"^{path}: .*cut short"):
                treeport.load(folder)
        path.unlink()
        with pytest.raises(treeport.TreeportError, match=rf"^{path.parent}/part-\* is missing"):
            treeport.load(folder)
        path.write_bytes(content)
    shutil.rmtree(stage := metadata_of(folder, "Imputer").parent.parent)
    with pytest.raises(treeport.TreeportError, match=f"^{stage} is missing"):
        treeport.load(folder)


def test_a_bare_model_without_its_metadata_is_still_known(folder):
    shutil.rmtree(metadata := metadata_of(folder, "GBTClassifier").parent)
    with pytest.raises(treeport.TreeportError, match=rf"^{metadata}/part-\* is missing"):
        treeport.load(metadata.parent)


@pytest.mark.parametrize("dropped", [1, 40])
def test_trees_may_be_in_several_parts_but_need_them_all(dropped, folder):
    clean = treeport.load(folder).predict_proba(X)
    [path] = folder.glob("stages/*_GBTClassifier_*/data/part-*")
    nodes, other = pyarrow.parquet.read_table(path), path.with_name("part-00007.parquet")
    pyarrow.parquet.write_table(nodes[:-dropped], path)
    pyarrow.parquet.write_table(nodes[-dropped:], other)
    assert (treeport.load(folder).predict_proba(X) == clean).all()
    other.unlink()
    with pytest.raises(treeport.TreeportError, match=f"^{path.parent}: "):
        treeport.load(folder)


@pytest.mark.filterwarnings("ignore::treeport.TreeportWarning")
@pytest.mark.parametrize("name", ["forest_of_amounts_in_buckets", "forest_with_label_names"])
def test_a_damaged_folder_is_refused_or_gives_a_sound_model(name, saved, tmp_path):
    folder, rng, refusals = shutil.copytree(saved / name, tmp_path / "m"), Random(0), []
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    for _ in range(120):
        content = (path := rng.choice(paths)).read_bytes()
        path.write_bytes(damage(content, rng))
        try:
            model = treeport.load(folder)
            model.predict([[None] * len(model.feature_names)])
        except treeport.TreeportError as error:
            refusals.append(str(error))
        path.write_bytes(content)
    assert 0 < len(refusals) < 120
    assert [text for text in refusals if not text.startswith(str(folder))] == []
