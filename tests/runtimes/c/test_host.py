"""`verify` compiles and runs the files as they are on disk."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import treeport
from tests.random_models import FEATURES, NUMERIC, random_model
from tests.random_programs import random_rows
from tests.support import assert_verifies
from treeport.errors import EngineError, InputError
from treeport.ir import Feature
from treeport.runtimes.c.toolchain import find_compiler


@pytest.fixture
def model():
    return random_model(1, features=NUMERIC, trees=9)


@pytest.fixture
def saved(model, tmp_path):
    treeport.to_c(model, layout="vector").save(tmp_path / "churn.c")
    return tmp_path / "churn.c"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_either_file_of_the_pair_can_be_named(model, saved):
    assert_verifies(saved.with_suffix(".h"), model)


def test_a_threshold_moved_by_one_step_fails(model, saved):
    first = model.trees[0]
    moved = np.where(np.arange(first.node_count), first.threshold, np.nextafter(first.threshold, 9))
    retrained = replace(model, trees=[replace(first, threshold=moved), *model.trees[1:]])
    assert not treeport.verify(saved, retrained).ok


def test_a_fault_in_the_batch_path_alone_fails(model, saved):
    edit(saved, "model_outputs(scores + (r - first) * MODEL_N_SCORES", "model_outputs(scores")
    report = treeport.verify(saved, model)
    assert not report.ok
    assert "model_score_batch disagree" in str(report)


def test_categories_are_coded_as_the_file_has_them(tmp_path):
    old = random_model(0, features=FEATURES[3:4])
    treeport.to_c(old).save(tmp_path / "model.c")
    reordered = replace(old, features=[Feature("colour", old.features[0].categories[::-1])])
    assert not treeport.verify(tmp_path / "model.c", reordered).ok


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("#include <math.h>", "not C", EngineError, "(?s)Compiling the export failed.*error"),
        ("treeport-settings", "gone", InputError, "no treeport-settings line"),
        ('"input_type"', '"other"', InputError, "damaged"),
        ('"age"', '"height"', InputError, 'feature "height"'),
        ('"float64"', '"float32"', EngineError, "header does not match"),
        ('"churn.h"', '"absent.h"', InputError, "Cannot read .*absent.h"),
    ],
)
def test_a_damaged_file_is_explained(model, saved, old, new, error, message):
    edit(saved, old, new)
    with pytest.raises(error, match=message):
        treeport.verify(saved, model)


def test_a_compiler_may_be_named_by_a_relative_path(model, saved, monkeypatch, tmp_path):
    (tmp_path / "our-gcc").symlink_to(shutil.which("gcc"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", "./our-gcc")
    assert_verifies(saved, model)


def test_a_compilers_path_may_have_spaces(monkeypatch, tmp_path):
    path = tmp_path / "Program Files" / "gcc"
    path.parent.mkdir()
    path.symlink_to(shutil.which("gcc"))
    for command, flags in ((str(path), []), (f'"{path}" -m64', ["-m64"])):
        monkeypatch.setenv("CC", command)
        assert find_compiler() == (str(path), *flags)


def test_the_compiler_from_pip_serves_when_there_is_no_other(model, saved, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", "")
    assert "clang" in assert_verifies(saved, model).engine
    rows = random_rows(model)
    assert treeport.compile(model).predict_raw(rows).tolist() == model.predict_raw(rows).tolist()


def test_a_missing_compiler_is_explained(model, saved, monkeypatch, tmp_path):
    for command in ("no-such-compiler", '"gcc'):
        monkeypatch.setenv("CC", command)
        with pytest.raises(EngineError, match="Correct or unset CC"):
            treeport.verify(saved, model)
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(EngineError, match=r"Install GCC or Clang.*treeport\[compiler\]"):
        treeport.compile(model)
