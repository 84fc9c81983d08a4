import json
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest

import treeport
from treeport.ir import floats

EXPORTS = {
    "m.py": "",
    "m.sql": "--dialect sqlite --table t --probabilities",
    "m.c": "",
    "m.onnx": "",
    "m.txt": "--exact",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_suffix_picks_the_target_and_the_file_verifies(run, forest, name):
    assert run(f"export forest.joblib --trust-pickle -o {name} {EXPORTS[name]}").stdout == ""
    report = json.loads(
        run(f"verify forest.joblib {name} --trust-pickle --data penguins.csv --json").stdout
    )
    assert (report["ok"], report["mismatches"], report["leaf_coverage"]) == (True, 0, 1)
    assert report["compared_with"].startswith("scikit-learn")


@pytest.mark.parametrize("name", ["m.py", "m.sql", "m.c", "m.onnx"])
@pytest.mark.parametrize(("tree", "step"), [(3, floats.next32), (14, floats.previous32)])
def test_one_threshold_moved_by_one_float32_step_fails(run, forest, name, tree, step):
    run(f"export forest.joblib --trust-pickle -o {name} {EXPORTS[name]}")
    thresholds = forest.estimators_[tree].tree_.threshold
    node = np.flatnonzero((thresholds > 0) & np.isfinite(thresholds))[-1 if tree == 3 else 0]
    thresholds[node] = step(floats.down32(thresholds[node]))
    joblib.dump(forest, "moved.joblib")
    assert "MISMATCH" in run(f"verify moved.joblib {name} --trust-pickle", status=1).stdout


def test_labels_alone_are_checked_as_labels_and_it_says_so(run, forest):
    run("export forest.treeport.json -o m.sql --dialect sqlite")
    assert "Labels only" in run("verify forest.treeport.json m.sql").stdout


def test_the_connection_tells_the_dialect(run, forest):
    Path("empty.db").touch()
    run("export forest.treeport.json -o m.sql --verify --connect sqlite:///empty.db")
    assert Path("m.sql").read_text() == str(treeport.to_sql(forest, dialect="sqlite"))


@pytest.mark.parametrize("name", ["m.py", "m.sql", "m.c"])
def test_an_export_in_the_models_place_is_named_as_one(run, forest, name):
    run(f"export forest.treeport.json -o {name} {EXPORTS[name]}")
    assert "an export, not a model" in run(f"inspect {name}", status=2).stderr


def test_a_faulty_sample_is_not_blamed_on_the_model(run, forest):
    treeport.convert(forest.fit(np.eye(2), [0, 1])).save("unnamed.treeport.json")
    Path("empty.csv").touch()
    result = run("export unnamed.treeport.json --data empty.csv", status=2)
    assert result.stderr.startswith("Error: empty.csv is empty")


def test_without_an_output_only_the_code_goes_to_standard_output(run, forest):
    result = run("export forest.treeport.json --to python --verify")
    assert result.stdout == str(treeport.to_python(forest))
    assert result.stderr.startswith("OK")


def test_a_model_can_be_saved_as_treeports_own_file(run, forest):
    run("export forest.joblib --trust-pickle --class-names a,b,c -o copy.treeport.json.gz")
    assert treeport.load("copy.treeport.json.gz").classes == ["a", "b", "c"]


def test_an_export_that_fails_its_check_is_not_written(run, forest):
    template = Path("mine/python/module.py.j2")
    template.parent.mkdir(parents=True)
    template.write_text(
        '{% extends "builtin/python/module.py.j2" %}'
        "{% block footer %}CLASSES.reverse(){% endblock %}"
    )
    run("export forest.treeport.json -o m.py --templates mine --verify", status=1)
    assert not Path("m.py").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.txt -o old.py", "Cannot read absent.txt"),
        ("penguins.csv -o old.py", "not a model"),
        ("forest.joblib -o old.py", "--trust-pickle"),
        ("forest.treeport.json -o old.py --table t", "--table does not apply"),
        ("forest.treeport.json -o old.py --to sql", "does not fit"),
        ("forest.treeport.json -o old.py --feature-names a,b", "4 features"),
        ("forest.treeport.json -o old.py --class-names a,b", "3 classes"),
        ("forest.treeport.json -o old.py --categories penguins.csv", "not JSON"),
        ("forest.treeport.json -o old.py --connect sqlite://", "Add --verify"),
        ("forest.treeport.json -o old.py --verify --connect sqlite://", "needs no database"),
        ("forest.treeport.json -o old.py/m.py", "Cannot write"),
        ("forest.treeport.json -o m.sql", "The dialects are sqlite, duckdb"),
        ("forest.treeport.json --table t", "Add --dialect"),
        ("forest.treeport.json -o m.kt", "add --to"),
        ("forest.treeport.json -o ./forest.treeport.json", "also an input"),
        ("forest.treeport.json --data penguins.csv -o penguins.csv", "also an input"),
    ],
)
def test_bad_input_exits_2_and_changes_no_file(run, forest, arguments, message):
    Path("old.py").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(f"export {arguments}", status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_that_is_cut_short_never_passes(run, forest, name):
    from click.testing import CliRunner

    from treeport.cli.main import main

    run(f"export forest.treeport.json -o {name} {EXPORTS[name]}")
    whole = Path(name).read_bytes()
    for length in (0, 200, len(whole) // 2):
        Path(name).write_bytes(whole[:length])
        arguments = ["verify", "forest.treeport.json", name]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code in (1, 2)


def test_a_missing_compiler_is_named(run, forest, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    monkeypatch.delenv("CC", raising=False)
    assert "compiler" in run("export forest.treeport.json -o m.c --verify", status=2).stderr


@pytest.mark.parametrize(
    ("flag", "target"),
    [("--layout compact", "c"), ("--form header", "c"), ("--format markdown", "rules")],
)
def test_a_flag_of_one_target_chooses_it(run, forest, flag, target):
    line = f"export forest.treeport.json {flag}"
    assert run(line).stdout == run(f"{line} --to {target}").stdout


def test_the_exports_names_pick_the_columns_for_a_model_that_has_none(run, forest, penguins):
    names = ",".join(forest.feature_names_in_)
    forest.fit(penguins.iloc[:, 2:6].to_numpy(), penguins.species)
    treeport.convert(forest).save("unnamed.treeport.json")
    run(f"export unnamed.treeport.json --feature-names {names} -o m.py")
    run("verify unnamed.treeport.json m.py --data penguins.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export forest.treeport.json --data absent.csv", "absent.csv"),
        ("export forest.treeport.json --input-type float32", "Choose the target with --to or -o"),
        ("predict forest.treeport.json penguins.csv --language zh", "Add --explain"),
        ("predict forest.treeport.json penguins.csv -o out.csv.gz", "Cannot write .gz"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(run, forest, line, message):
    assert message in run(line, status=2).stderr


def test_help_lists_no_argument_among_the_flags(run):
    assert not {"MODEL", "EXPORT"} & set(map(str.strip, run("verify --help").stdout.splitlines()))


def test_python_is_the_same_when_a_notebook_has_added_builtins():
    export = "import treeport; print(treeport.to_python({'display': {'a': 1, 'b': 2}}), end='')"
    code = f"import builtins; builtins.display = lambda: None; {export}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == str(treeport.to_python({"display": {"a": 1, "b": 2}}))
