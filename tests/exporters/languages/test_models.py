"""Every model in every language. Each language builds them all in one compiler run."""

from dataclasses import replace
from functools import cache
from unittest import mock

import pytest

import treeport
from tests import languages, zoo
from tests.random_models import FEATURES, NUMERIC, deep_model, random_model
from tests.random_programs import (
    op_program,
    op_rows,
    random_program,
)
from tests.support import converted
from tests.trials import Trial, of_case, of_model, of_zoo
from treeport.exporters.languages import branches, tables
from treeport.ir import Feature, Target, ops
from treeport.runtimes.languages import run_jobs
from treeport.runtimes.languages.jobs import Job

pytestmark = pytest.mark.xdist_group("languages")

# Each forces one way to the leaves. The call for one row scans or walks, and a batch takes masks.
FORMS = {
    "scan": {"_WALK_STEP_COST": 1e6, "_SCAN_SPLIT_COST": 1e3},
    "walk": {"_MAX_SCANNED_LEAVES": 0, "_WALK_STEP_COST": 1e6},
    "walk without masks": {"_MAX_SCANNED_LEAVES": 0, "_MAX_MASKED_LEAVES": 0},
}
WAVES = ("sin", "cos")


def exported(trial, target, number):
    if trial.form is None:
        return languages.export(target, trial.model, number)
    with (
        mock.patch.object(branches, "_LARGEST_SIZE", -1),
        mock.patch.multiple(tables, **FORMS[trial.form]),
    ):
        return languages.export(target, trial.model, number)


def with_outputs(model, **options):
    return converted(treeport.with_outputs(model, **options))


def own_trials():
    names = [name for name in ops.OPS if name not in WAVES]
    for start in range(0, len(names), 12):
        yield Trial(f"ops from {names[start]}", op_program(names[start : start + 12]), op_rows())
    yield Trial("all ops", op_program(names), op_rows(), form="walk")
    yield Trial("waves", op_program(WAVES), op_rows())
    for seed in range(8):
        yield of_model(f"program {seed}", random_program(seed), [None, *FORMS][seed % 4])
    for seed, form in enumerate(FORMS):
        features = NUMERIC if form == "scan" else FEATURES
        for vector in (False, True):
            shape = {"features": features, "trees": 11, "splits": 31, "vector": vector}
            yield of_model(f"{form} {vector}", random_model(seed, targets="softmax", **shape), form)
        yield of_model(f"{form}, no split", random_model(seed, splits=0), form)
    yield of_model("256 leaves", random_model(0, features=NUMERIC, splits=255, trees=2), "walk")
    yield of_model("deep", deep_model())
    yield replace(of_case("ir_awkward_text"), name="awkward text in tables", form="walk")
    taken = "row results v at Math math if class self item sigmoid evaluate a_b aB table1 x1 1 é"
    features = [Feature(name) for name in (*taken.split(), "", "__proto__", "\\u000a", "\u2028")]
    features.append(Feature("\\u002a/", ("\\u0022", "\0", "\u202e", "😀", "", "</script>", "\r")))
    yield of_model("taken names", random_model(0, features=tuple(features), trees=2, splits=40))
    many = [Feature("id", tuple(f"c{k}" for k in range(2500))), Feature("n", (-0.0, 1.5)), *NUMERIC]
    yield of_model("many categories", random_model(0, features=tuple(many)))
    for labels in (False, True), (-3, 2**40), (0.5, 1e22):
        target = Target(labels, 2)
        yield of_model(f"labels {labels}", random_model(0, targets=(target,), features=NUMERIC))
    bands = {"low": 0.3, "high": 1}
    small = random_model(0, targets="sigmoid", features=NUMERIC, trees=2, splits=2)
    yield of_model("bands", with_outputs(small, raw=True, bands=bands))
    yield of_model("raw value", with_outputs(random_model(0), raw=True))
    booster = zoo.get("lightgbm_binary_with_scaled_sigmoid").model
    options = {"contributions": True, "reasons": 3, "bands": bands}
    yield of_model("reasons", with_outputs(booster, **options))
    deep = random_model(0, features=tuple(many), splits=200, trees=2)
    with pytest.warns(treeport.TreeportWarning, match="how many rows"):
        explained = with_outputs(deep, contributions=True)
    yield of_model("contributions of deep trees", explained)
    yield of_model("path reasons", with_outputs(booster, method="path", **options))


@cache
def trials(group):
    if group == "zoo":
        return list(of_zoo())
    return list(own_trials())


@cache
def jobs(target, group):
    return [Job(exported(t, target, k), t.model) for k, t in enumerate(trials(group))]


@pytest.mark.parametrize(
    ("name", "group"),
    [
        *((target, group) for group in ("own", "zoo") for target in languages.TARGETS),
        ("Mono", "own"),
    ],
)
def test_no_row_is_wrong(name, group):
    toolchain = languages.toolchain(name)
    built = jobs(toolchain.target, group)
    answers = run_jobs(toolchain, built, [trial.rows for trial in trials(group)])
    results = list(zip(trials(group), built, answers, strict=True))
    if name == "Mono":
        # As the manual says, its sine of a number above 2**63 is that number.
        results = [own for own in results if own[0].name != "waves"]
    assert {t.name: found for t, job, own in results if (found := job.faults + t.faults(own))} == {}


@pytest.mark.parametrize("target", languages.TARGETS)
def test_the_code_passes_its_linters(target, tmp_path):
    exports = [job.export for job in jobs(target, "own")]
    core = zoo.names(core=True)[::3] + zoo.names(core=True, programs=True)[::3]
    exports += [
        languages.export(target, zoo.get(name).model, k)
        for k, name in enumerate(core, len(exports))
    ]
    paths = [languages.toolchain(target).path(k, export) for k, export in enumerate(exports)]
    for path, export in zip(paths, exports, strict=True):
        export.save(tmp_path / path)
    for command in LINTERS[target](tmp_path, paths):
        languages.assert_silent(tmp_path, *command)


def java_linters(folder, paths):
    checks = ("-Xlint:all,-options", "-Xdoclint:all,-missing", "-Werror", "--release", "8")
    yield ("javac", "-J-XX:TieredStopAtLevel=1", *checks, "-encoding", "ASCII", *paths)


def javascript_linters(folder, paths):
    options = ("tsc", "--strict", "--noEmit", "--target", "es2021", "--module", "node16")
    yield (*options, "--skipDefaultLibCheck", *(path.replace(".mjs", ".d.mts") for path in paths))
    for path in folder.rglob("*.d.mts"):
        path.unlink()
    yield (*options, "--skipDefaultLibCheck", "--allowJs", "--checkJs", *paths)


def go_linters(folder, paths):
    (folder / "go.mod").write_text("module models\n\ngo 1.18\n")
    yield ("gofmt", "-d", ".")
    yield ("go", "vet", "./...")


def csharp_linters(folder, paths):
    (folder / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>"
    )
    settings = {
        "TargetFramework": "net$(BundledNETCoreAppTargetFrameworkVersion)",
        "Nullable": "enable",
        "TreatWarningsAsErrors": "true",
        "WarningLevel": "9999",
        "GenerateDocumentationFile": "true",
        "UseSharedCompilation": "false",
        "EnableNETAnalyzers": "false",
    }
    lines = "".join(f"<{name}>{value}</{name}>" for name, value in settings.items())
    project = f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{lines}</PropertyGroup></Project>'
    (folder / "models.csproj").write_text(project)
    yield ("dotnet", "msbuild", "-restore", "-nologo", "-v:quiet", "-nodeReuse:false")


def rust_linters(folder, paths):
    modules = "".join(f'#[path = "{path}"]\npub mod m{k};\n' for k, path in enumerate(paths))
    (folder / "lib.rs").write_text("#![forbid(unsafe_code)]\n" + modules)
    yield ("rustfmt", "--check", "--edition=2021", *paths)
    options = ("--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings")
    yield ("clippy-driver", *options, "lib.rs")


LINTERS = {target: globals()[f"{target}_linters"] for target in languages.TARGETS}
