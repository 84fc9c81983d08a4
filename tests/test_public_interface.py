"""Programs written against a release keep working: nothing in the frozen list may go or change."""

import inspect
import re

import click
import pytest

import treeport
from tests.support import ROOT
from treeport.api.explain import Explanation
from treeport.cli.main import main
from treeport.runtimes.c.compiled import CompiledModel

FROZEN = ROOT / "tests" / "frozen" / "interface.txt"

ESTIMATOR = "fit predict score feature_importances_ get_depth get_n_leaves get_params set_params"
MEMBERS = {
    treeport.Model: "feature_names classes predict predict_proba predict_raw save outputs "
    "contributions contribution_names",
    treeport.Export: "save notes",
    treeport.Report: "ok rows mismatches near_ties near_thresholds examples max_error tolerance "
    "leaf_coverage "
    "leaves_covered leaves sampled target engine compared_with notes measurements to_dict save",
    treeport.Change: "changed rules save",
    treeport.RuleSet: "predict predict_proba fidelity __iter__ __len__",
    CompiledModel: "contributions predict predict_proba predict_raw outputs",
    Explanation: "prediction sentence path contributions baseline",
    treeport.ID3Classifier: f"__init__ {ESTIMATOR} predict_proba",
    treeport.C45Classifier: f"__init__ {ESTIMATOR} predict_proba",
    treeport.CARTClassifier: f"__init__ {ESTIMATOR} predict_proba cost_complexity_pruning_path",
    treeport.CARTRegressor: f"__init__ {ESTIMATOR} cost_complexity_pruning_path",
}
BLOCKS_OF = (
    "python/module.py.j2",
    "sql/export.sql.j2",
    "c/header.h.j2",
    "c/source.c.j2",
    "java/module.java.j2",
    "javascript/module.mjs.j2",
    "go/module.go.j2",
    "csharp/module.cs.j2",
    "rust/module.rs.j2",
    "onnx/model.onnxtxt.j2",
    "rules/text.txt.j2",
    "rules/markdown.md.j2",
    "rules/report.html.j2",
)
# How each language declares what a caller of the export can use.
ENTRY_POINTS = {
    "python": r"^(?:def )?([A-Za-z]\w*)(?:\(| =)",
    "c": r"^(?:#define |\w[\w *]*[ *])((?:model|MODEL)_\w+)",
    "java": r"^ {4}public static [^=(;]*?(\w+)(?: =|\(|;)",
    "javascript": r"^export \w+ (\w+)",
    "go": r"^(?:func|var|const) ([A-Z]\w*)",
    "csharp": r"^ {4}public [^=(]*?(\w+)(?:<\w+>)?(?: =|\()",
    "rust": r"^ *pub (?:fn|const|struct|enum) (\w+)",
}


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        if parameter.name != "self":
            yield f"{name}({place}: {parameter.name}{default})"


def interface():
    """One line for each thing that a program can rely on."""
    for name in treeport.__all__:
        yield f"treeport.{name}"
        if inspect.isfunction(function := getattr(treeport, name)):
            yield from parameters(f"treeport.{name}", function)
    for owner, members in MEMBERS.items():
        for member in members.split():
            if hasattr(owner, member) or member in getattr(owner, "__dataclass_fields__", ()):
                yield f"{owner.__name__}.{member}"
            if inspect.isfunction(function := getattr(owner, member, None)):
                yield from parameters(f"{owner.__name__}.{member}", function)
    context = click.Context(main)
    for name in main.list_commands(context):
        flags = [p for p in main.get_command(context, name).params if isinstance(p, click.Option)]
        yield f"$ treeport {name}"
        for flag in flags:
            choices = getattr(flag.type, "choices", None) or [""]
            spellings = (*flag.opts, *flag.secondary_opts)
            yield from (f"$ treeport {name} {s} {c}".strip() for s in spellings for c in choices)
    scored = treeport.with_outputs({"windy": {"yes": "stay", "no": "play"}}, raw=True)
    for target, entry_point in ENTRY_POINTS.items():
        export = getattr(treeport, f"to_{target}")(scored)
        text = export.header if target == "c" else str(export)
        yield from (f"{target} export: {name}" for name in re.findall(entry_point, text, re.M))
    for template in BLOCKS_OF:
        text = (ROOT / "templates" / template).read_text(encoding="utf-8")
        yield from (f"{template}: {block}" for block in re.findall(r"{%-? block (\w+)", text))


def test_nothing_released_has_gone_or_changed():
    assert set(FROZEN.read_text().splitlines()) - set(interface()) == set()


def test_each_addition_is_deliberate():
    assert set(interface()) - set(FROZEN.read_text().splitlines()) == set(), f"add to {FROZEN.name}"


@pytest.mark.parametrize("name", treeport.__all__)
def test_each_public_name_is_documented(name):
    assert getattr(treeport, name).__doc__
    assert f"`{name}" in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
