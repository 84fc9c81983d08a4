"""The exports as their callers, and `verify`, meet them."""

import re
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import treeport
from tests import languages
from tests.exporters.rules.test_browser import browser  # noqa: F401
from tests.random_models import FEATURES, NUMERIC, random_model
from tests.support import assert_verifies, converted
from tests.trials import of_model
from treeport.exporters.languages import LANGUAGES, branches, csharp, java
from treeport.ir import Answers, Feature, Link, LinkKind, Program, ProgramBuilder, Result, Target
from treeport.ir.expressions import where
from treeport.runtimes.languages import run_jobs
from treeport.runtimes.languages.jobs import Job

PLAY = {"outlook": {"overcast": "yes", "sunny": {"humidity": {"high": "no", "normal": "yes"}}}}


def large_classifier():
    target = Target(("stay", "leave", "pause"), 3, Link(LinkKind.SOFTMAX))
    features = (*NUMERIC, FEATURES[3], FEATURES[5])
    return random_model(0, features=features, targets=(target,), trees=40, splits=12)


@pytest.mark.parametrize("target", languages.TARGETS)
def test_a_caller_gets_answers_and_clear_errors(target, tmp_path):
    model, toolchain = large_classifier(), languages.toolchain(target)
    export = languages.export(target, model)
    export.save(tmp_path / toolchain.path(0, export))
    caller = Path(__file__).with_name("callers") / toolchain.driver
    (tmp_path / caller.name).write_bytes(caller.read_bytes())
    done = languages.run(tmp_path, *map(str, toolchain.build(tmp_path, optimise=False)))
    probability, label, calls_agree, *errors = done.stdout.lower().splitlines()
    row = [[1, None, "red", True]]
    assert float(probability) == pytest.approx(model.predict_proba(row)[0, 0], rel=1e-14)
    assert (label, calls_agree) == (model.predict(row)[0], "true")
    causes = [
        "4 values, not 3",
        "8 values and room for 1",
        'lacks "income"',
        '"age" must be a number',
    ]
    # In Rust, the last two would not compile.
    for error, cause in zip(errors, causes[:2] if target == "rust" else causes, strict=True):
        assert cause in error


def test_javascript_runs_in_a_browser(browser):  # noqa: F811
    page = browser.new_page()
    for model in large_classifier(), converted(PLAY):
        trial = of_model("", model)
        columns = zip(model.features, trial.rows.columns, strict=True)
        rows = np.column_stack([feature.encode(column) for feature, column in columns])
        ending = "window.model = { scoreBatch, classify };"
        page.goto("about:blank")
        page.set_content(f"<script type=module>{treeport.to_javascript(model)}{ending}</script>")
        page.wait_for_function("window.model")
        scores, labels = page.evaluate(
            "rows => [[...model.scoreBatch(rows.flat())], rows.map(model.classify)]", rows.tolist()
        )
        assert trial.faults(Answers(np.reshape(scores, (len(rows), -1)), (np.array(labels),))) == []


@pytest.mark.parametrize("target", ["javascript", "go", "rust", "java", "Mono"])
def test_a_row_may_have_no_answer(target):
    builder = ProgramBuilder([Feature("x")])
    [x] = builder.inputs
    result = Result.of_classes((3, 7), [1 - x, x])
    label = replace(result.predictions[0], value=where(x < 0, np.nan, where(x > 0.5, 1, 0)))
    program = builder.build(replace(result, predictions=(label,)))
    assert isinstance(program, Program)
    toolchain = languages.toolchain(target)
    job = Job(languages.export(toolchain.target, program), program)
    [answers] = run_jobs(toolchain, [job], [program.read([[-1.0], [0.25], [0.75]])])
    assert (answers.labels[0].tolist(), job.faults) == ([None, 3, 7], [])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "", "OK"),
        ('  "outlook",', '  "Outlook",', 'lacks "Outlook"'),
        ('"overcast", "sunny",\n', '"sunny", "overcast",\n', "A row by name gives another answer"),
        ('"no", "yes",\n', '"No", "yes",\n', "list of classes"),
        ("+= 1.0", "+= 0.5", "MISMATCH"),
        ("OUTPUT_COUNT + k] = RESULTS[k]", "OUTPUT_COUNT + k] = 0", "The batch call gives another"),
        ("treeport-settings", "settings", "keep that comment"),
        ("export function score(", "export function (", "SyntaxError"),
    ],
)
def test_verify_runs_the_file_as_it_is_on_disk(tmp_path, old, new, said):
    languages.require("node")
    text = str(treeport.to_javascript(PLAY))
    assert old in text
    (tmp_path / "play.js").write_text(
        text.replace(old, new, 1), newline="\r\n", encoding="utf-8-sig"
    )
    try:
        outcome = str(treeport.verify(tmp_path / "play.js", PLAY))
    except treeport.TreeportError as error:
        outcome = str(error)
    assert said in outcome
    assert outcome.startswith("OK") == (said == "OK")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("Model.java", "\nimport ", "\npackage ours.models;\nimport "),
        ("model.go", "\npackage model", "\npackage main"),
    ],
)
def test_a_file_that_was_moved_to_another_package_verifies(tmp_path, name, old, new):
    target = name.partition(".")[2]
    languages.toolchain(target)
    model = random_model(0, features=(Feature("a\nb \\u0041"), Feature("色", ("*/", "\\u"))))
    (tmp_path / name).write_text(str(languages.export(target, model)).replace(old, new, 1), "utf-8")
    assert_verifies(tmp_path / name, model)


def test_c_sharp_holds_data_too_large_for_strings_as_numbers(monkeypatch):
    monkeypatch.setattr(csharp, "_MAX_BYTES_IN_STRINGS", 0)
    trial = of_model("", large_classifier())
    job = Job(treeport.to_csharp(trial.model), trial.model)
    assert "FromBase64String" not in job.export.text
    [answers] = run_jobs(languages.toolchain("Mono"), [job], [trial.rows])
    assert job.faults + trial.faults(answers) == []


def test_a_missing_toolchain_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(treeport.TreeportError, match=r"needs dotnet \(.NET SDK\) or mcs"):
        treeport.verify(treeport.to_csharp(PLAY))


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("java", {"name": "my model"}),
        ("java", {"name": "String"}),
        ("java", {"package": "com..example"}),
        ("java", {"package": "com.int"}),
        ("go", {"package": "func"}),
        ("csharp", {"name": "Score"}),
        ("csharp", {"name": "Contribute"}),
        ("csharp", {"namespace": "Risk.System"}),
    ],
)
def test_a_name_that_would_not_compile_is_refused(target, options):
    with pytest.raises(treeport.TreeportError, match=f"{min(options)}="):
        languages.export(target, PLAY, **options)


@pytest.mark.parametrize(
    ("target", "taken", "declaration"),
    [
        ("java", java.CLASS_NAMES, r"(?<![.\w])(?:[A-Z][a-z]+)+\b"),
        (
            "csharp",
            csharp.CLASS_NAMES,
            r"^ {4}(?:public|private) [^=(]*?(\w+)(?:<\w+>)?(?: [=:]|\(|$)",
        ),
    ],
)
def test_the_names_that_a_class_cannot_have_are_all_listed(target, taken, declaration):
    scored = treeport.with_outputs(large_classifier(), positive_class="stay", bands={"all": 1})
    with mock.patch.object(branches, "_LARGEST_SIZE", 10**6):
        text = str(languages.export(target, scored))
    text += str(languages.export(target, scored))
    code = re.sub(r'"(?:[^"\\]|\\.)*"|//.*|/\*[\s\S]*?\*/', "", text)
    names = {re.sub(r"\d+$", "", name) for name in re.findall(declaration, code, re.MULTILINE)}
    assert len(names) > 15
    assert names - {"Model", "Table", "Compute", *taken.split()} == set()


@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
def test_no_variable_can_hide_a_name_that_an_op_uses(language):
    spellings = [s for op in language.spellings.values() for s in (op, op.by_constant) if s]
    reserved = {*language.keywords.split(), *language.helper_names}
    used = {name for s in spellings for name in re.findall(r"(?<![.:\w])(\w+)[.(]", s.text)}
    assert {name for name in used if language.identifier(name) == name} <= reserved


def test_java_is_saved_only_under_its_class(tmp_path):
    with pytest.raises(treeport.TreeportError, match="name='Churn'"):
        treeport.to_java(PLAY).save(tmp_path / "Churn.java")
    treeport.to_java(PLAY, name="Churn").save(tmp_path / "Churn.java")


@pytest.mark.parametrize(("name", "types"), [("m.mjs", "m.d.mts"), ("m.js", "m.d.ts")])
def test_javascript_has_its_types_beside_it(tmp_path, name, types):
    treeport.to_javascript(PLAY).save(tmp_path / name)
    assert 'readonly "outlook": string' in (tmp_path / types).read_text()


def test_a_small_model_reads_as_if_and_else():
    text = str(treeport.to_go(PLAY))
    assert 'if outlook == 1.0 {\n\t\t// Here outlook is "sunny".' in text
    assert "base64" not in text
