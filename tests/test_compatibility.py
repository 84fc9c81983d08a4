"""What each release wrote keeps working. tests/frozen/freeze.py made these files with it."""

import json
import pickle
import re
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import treeport
from tests.databases import open_database
from tests.support import ROOT, assert_verifies
from treeport.ir.file import save_model

FROZEN = ROOT / "tests" / "frozen"
RELEASES = sorted(path.parent for path in FROZEN.glob("*/pickles"))

# The estimators' pickles name the release of scikit-learn that was installed.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def each(*patterns, but="none"):
    """Run a test on every file that matches, in every release."""
    paths = [
        path
        for release in RELEASES
        for pattern in patterns
        for path in sorted(release.glob(pattern))
        if not path.match(but)
    ]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parts[-3]}/{p.name}")


def name_of(path):
    return path.name.partition(".")[0]


def model_of(path):
    return treeport.load(path.parent.parent / "models" / f"{name_of(path)}.treeport.json")


def recorded(path):
    """The rows, and what the release answered for them with that model."""
    document = json.loads((path.parent.parent / "answers.json").read_bytes())
    return pd.DataFrame(document["rows"]), document["answers"][name_of(path)]


def assert_answers_as_it_did(predictor, path):
    rows, answers = recorded(path)
    for method, expected in answers.items():
        actual = getattr(predictor, method)(rows)
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-13)
        else:
            assert actual.tolist() == expected


@each("models/*")
def test_a_model_file_answers_as_it_did_and_saves_as_the_same_document(path, tmp_path):
    model = treeport.load(path)
    assert_answers_as_it_did(model, path)
    model.save(tmp_path / path.name)
    assert json.loads((tmp_path / path.name).read_bytes()) == json.loads(path.read_bytes())


def test_a_plain_model_still_saves_as_version_1(core_case, tmp_path):
    """With the keys that the first release wrote, so that it can read the file."""
    save_model(core_case.model, path := tmp_path / "m.treeport.json")
    new = json.loads(path.read_bytes())
    old = json.loads((FROZEN / "0.1.0" / "models" / "tree.treeport.json").read_bytes())
    assert (new["version"], new.keys()) == (1, old.keys())
    for part in ("features", "targets", "trees"):
        assert {key for item in new[part] for key in item} - {"linear"} == old[part][0].keys()


@each("pickles/*")
def test_a_pickle_answers_as_it_did_and_pickles_again(path):
    predictor = pickle.loads(path.read_bytes())
    assert_answers_as_it_did(predictor, path)
    assert_answers_as_it_did(pickle.loads(pickle.dumps(predictor)), path)
    assert re.search("treeport|Classifier|Regressor", repr(predictor))


@each("pickles/*", but="compiled*")
def test_a_pickle_is_a_source_for_every_call(path, tmp_path):
    source, (rows, _) = pickle.loads(path.read_bytes()), recorded(path)
    treeport.convert(source).save(tmp_path / "m.treeport.json")
    for model in (treeport.load(tmp_path / "m.treeport.json"), treeport.blend([source, source])):
        assert_answers_as_it_did(model, path)
    assert_answers_as_it_did(treeport.load(path, trust_pickle=True), path)
    assert_verifies(treeport.to_python(source), data=rows)
    assert_verifies(treeport.to_rules(source, data=rows))
    assert treeport.explain(source, rows.iloc[1]).sentence


@each("pickles/tree.*", "pickles/booster.*")
def test_a_pickled_model_is_a_model(path):
    model, fresh, (rows, _) = pickle.loads(path.read_bytes()), model_of(path), recorded(path)
    assert isinstance(model, treeport.Model)
    assert (model.feature_names, model.classes) == (fresh.feature_names, fresh.classes)
    assert str(treeport.to_c(model)) == str(treeport.to_c(fresh))
    assert model._repr_html_() == fresh._repr_html_()
    np.testing.assert_array_equal(model.contributions(rows), fresh.contributions(rows))
    np.testing.assert_equal(model.outputs(rows), fresh.outputs(rows))


@each("pickles/compiled*")
def test_a_pickled_compiled_model_gives_its_outputs(path):
    compiled, (rows, _) = pickle.loads(path.read_bytes()), recorded(path)
    np.testing.assert_array_equal(compiled.outputs(rows)["prediction"], compiled.predict(rows))
    assert len(compiled.predict_raw(rows)) == len(rows)


@each("pickles/id3.*", "pickles/c45.*", "pickles/cart*")
def test_a_pickled_estimator_can_be_inspected_and_cloned(path):
    estimator, (rows, answers) = pickle.loads(path.read_bytes()), recorded(path)
    assert estimator.feature_importances_.sum() == pytest.approx(1)
    assert estimator.get_n_leaves() > estimator.get_depth() > 0
    rows = rows[estimator.feature_names_in_]
    assert clone(estimator).fit(rows, answers["predict"]).get_params() == estimator.get_params()


@each("pickles/rules.*", "pickles/summary.*")
def test_a_pickled_rule_set_prints(path):
    rules = pickle.loads(path.read_bytes())
    assert isinstance(rules, treeport.RuleSet)
    assert (rules.fidelity == 1) == (name_of(path) == "rules")
    assert sum(rule["rows"] for rule in rules) > len(rules) > 1
    for rule in rules:
        assert rule["if"] in str(rules)
    assert "<table" in rules._repr_html_()
    assert_verifies(treeport.to_rules(rules, format="markdown"))


@each("exports/*")
def test_verify_reads_an_export(path, request):
    options = {}
    if path.suffixes[0] == ".postgres":
        options["connection"] = open_database(request, "postgres").url
    assert_verifies(path, model_of(path), data=recorded(path)[0], **options)


@each("exports/tree.py", "exports/tree.c", "exports/tree.sqlite.sql", "exports/tree.txt")
def test_verify_finds_a_change_in_an_export(path, tmp_path):
    changed = shutil.copytree(path.parent, tmp_path / "exports") / path.name
    text = path.read_text(encoding="utf-8")
    changed.write_text(re.sub(r"\b(38|69)(\.\d+)?\b", "33.0", text), encoding="utf-8")
    assert not treeport.verify(changed, model_of(path)).ok


OVERRIDDEN = {
    "python/module.py.j2": treeport.to_python,
    "sql/export.sql.j2": partial(treeport.to_sql, dialect="sqlite", table="t", view="v"),
    "c/header.h.j2": partial(treeport.to_c, layout="branches"),
    "c/source.c.j2": partial(treeport.to_c, layout="vector"),
    "onnx/model.onnxtxt.j2": treeport.to_onnx,
    "rules/text.txt.j2": treeport.to_rules,
    "rules/markdown.md.j2": partial(treeport.to_rules, format="markdown"),
    "rules/report.html.j2": partial(treeport.to_rules, format="html"),
}


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize(
    ("template", "is_program"),
    [(name, False) for name in OVERRIDDEN]
    + [(name, True) for name in OVERRIDDEN if "html" not in name],
)
def test_each_overridden_block_takes_effect(template, is_program, release):
    folder = release / "templates"
    model = treeport.load(release / "models" / "booster.treeport.json")
    export = OVERRIDDEN[template](
        treeport.blend([model, model]) if is_program else model, templates=folder
    )
    text = export.header if template.endswith(".h.j2") else str(export)
    marks = re.findall(r"our \w+", (folder / template).read_text(encoding="utf-8"))
    assert marks
    assert [mark for mark in marks if mark not in text] == []
    if "html" not in template:
        assert_verifies(export)


@each("models/tree.*")
def test_overrides_can_use_the_classes_and_change_the_wording(path):
    model, folder = treeport.load(path), path.parent.parent / "templates"
    assert re.search(
        "# Classes: .*high.*low.*mid", str(treeport.to_python(model, templates=folder))
    )
    assert "age is up to" in str(treeport.to_rules(model, templates=folder))


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("layout", ["branches", "vector", "compact"])
def test_overrides_that_copy_a_releases_own_c_blocks_still_work(layout, release):
    model = treeport.load(release / "models" / "booster.treeport.json")
    assert_verifies(treeport.to_c(model, layout=layout, templates=release / "copied-blocks"))


@each("models/*")
@pytest.mark.parametrize("is_large", [False, True])
def test_overrides_that_copy_a_releases_own_python_blocks_still_work(path, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr("treeport.exporters.python._MAX_BRANCH_NODES", 0)
    model, folder = treeport.load(path), path.parent.parent / "copied-blocks"
    module = {}
    exec(str(treeport.to_python(model, templates=folder)), module)

    def on_each_row(function, rows):
        return np.array([module[function](row) for row in rows.to_dict("records")])

    calls = {name: partial(on_each_row, name) for name in ("predict", "predict_proba")}
    assert_answers_as_it_did(SimpleNamespace(**calls), path)


@each("models/tree.*")
def test_an_override_that_copies_a_releases_report_header_still_works(path):
    folder = path.parent.parent / "copied-blocks"
    page = str(treeport.to_rules(treeport.load(path), format="html", templates=folder))
    assert re.search(r'<dl class="headline">\s*<div><dt>[^<]+</dt><dd>[\d.%]+</dd></div>', page)
