"""`verify` allows a program its rounding, and nothing more."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests import zoo
from treeport.ir import Answers, Feature, Forest, ProgramBuilder, Result, Rows, TreeDraft
from treeport.ir.expressions import call, total
from treeport.ir.program_builder import in_float32
from treeport.roundtrip.comparison import compare
from treeport.roundtrip.probes.programs import ProgramProbes


def edited(export, pattern, change, which=0):
    match = list(re.finditer(pattern, export.text))[which]
    text = export.text[: match.start(1)] + change(match[1]) + export.text[match.end(1) :]
    return replace(export, text=text)


@pytest.mark.parametrize(
    ("name", "pattern", "change", "which"),
    [
        ("isotonic_xgboost_2", r"debt <= ([\d.]+)", lambda t: repr(float(t) * (1 + 1e-15)), -1),
        ("isotonic_forest_2", r"_score_1 \+= ([\d.]+)", lambda t: repr(float(t) + 1e-6), -1),
        ("sigmoid_single_2", r"_sigmoid\((-?[\d.]+)", lambda t: repr(float(t) + 1e-9), -1),
        (
            "stack_logistic_2",
            r"\n(    return _label\()",
            lambda t: f"    return 0\n{t}",
            0,
        ),
        ("threshold_on_calibration", r">= (0\.\d+) else", lambda t: repr(float(t) + 0.01), 0),
        (
            "soft_vote_2",
            r"\n(    return \[probability)",
            lambda t: f"    if 61.5 < age < 62.5: return [0.5, 0.5]\n{t}",
            0,
        ),
    ],
)
def test_an_edit_is_caught(name, pattern, change, which):
    case = zoo.get(name)
    export = edited(treeport.to_python(case.model), pattern, change, which)
    assert not treeport.verify(export, case.source)


def split_on(value_of):
    builder, draft = ProgramBuilder([Feature("x")]), TreeDraft()
    draft.split_numeric(0, 0, 1.0, 0)
    forest = Forest([Feature("computed")], [draft.finish(value=[0, 10, 20])])
    return builder.build(Result.of_values(builder.run(forest, [value_of(builder.inputs[0])])))


def test_only_an_inexact_value_may_take_another_branch_at_a_threshold():
    rows, source = Rows((np.array([0.0, -1e-9]),)), Answers(np.array([[20.0], [20.0]]))
    inexact, exact = split_on(lambda x: call("exp", x)), split_on(lambda x: x + 1)
    found = compare(inexact, rows, source, inexact.answer(rows))
    assert (found.near_threshold.tolist(), found.wrong.tolist()) == ([True, False], [False, True])
    assert compare(exact, rows, source, exact.answer(rows)).wrong.all()


def test_float32_excuses_the_source_but_never_the_export():
    builder = ProgramBuilder([Feature("x")])
    steep = call("interpolate", in_float32(builder.inputs[0]), tables=[[0.5, 0.5001], [0, 1]])
    program, rows = builder.build(Result.of_values([steep])), Rows((np.full(2, 0.50005),))
    exact, off = program.answer(rows), Answers(np.array([[0.5005], [0.6]]))
    assert compare(program, rows, off, exact).wrong.tolist() == [False, True]
    assert compare(program, rows, exact, off).wrong.all()


def test_text_that_feature_code_never_saw_is_not_blamed_on_the_library():
    def is_b(table):
        return pd.DataFrame({"is_b": table.job.str.strip() == "b"})

    table = pd.DataFrame({"job": [" a", "b", "c "] * 4})
    source = make_pipeline(FunctionTransformer(is_b), DecisionTreeRegressor())
    source.fit(table, table.job == "b")
    export = treeport.to_python(treeport.convert(source, data=table))
    [note] = treeport.verify(export, source, data=table).notes
    assert "There the export must give no answer" in note

    report = treeport.verify(export, data=table.replace("b", "b "))
    assert report.notes[0].startswith("4 of your rows get no answer")
    assert "its types" not in str(report)


def test_a_wide_program_makes_few_more_probes_than_it_keeps(monkeypatch):
    builder = ProgramBuilder([Feature(f"x{k}") for k in range(100)])
    probes = ProgramProbes(builder.build(Result.of_values([total(builder.inputs)])), "float64")
    counts, ordinary = [], probes.ordinary
    monkeypatch.setattr(probes, "ordinary", lambda count: counts.append(count) or ordinary(count))
    assert len(probes.of_arithmetic(None, 50)) == 50
    assert sum(counts) < 100
