"""The page of evidence that `verify` writes."""

import hashlib
import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from sklearn.ensemble import GradientBoostingClassifier

import treeport
from tests.random_models import models
from tests.random_programs import random_rows
from tests.rules.models import HOSTILE, MEASURES, loans_with_ratio, one_branch_each, penguins, steps
from treeport.ir import Feature, ProgramBuilder, Result, Rows
from treeport.ir.expressions import where
from treeport.rules.missing_values import Treatment, treatment


def saved(report, path, **options):
    report.save(path, **options)
    return path.read_text(encoding="utf-8")


@given(models())
def test_a_value_said_to_stand_in_for_a_gap_gets_the_same_answers(model):
    rows = random_rows(model, 100)

    def scores_with(index, value):
        columns = list(rows.columns)
        columns[index] = np.full(len(rows), value, columns[index].dtype)
        return model.raw_scores(Rows(tuple(columns)))

    for index in (k for k in model.used_columns if k < len(model.features)):
        feature = model.features[index]
        gap, stranger = (None, "never seen") if feature.is_text else (np.nan, 12345)
        for unseen in (False, True)[: 1 + (feature.is_categorical and not feature.is_boolean)]:
            kind, *values = treatment(model, index, rows, unseen=unseen)
            expected = scores_with(index, stranger if unseen else gap)
            for value in [gap] if kind == "like_missing" else set(values) - {None}:
                np.testing.assert_array_equal(scores_with(index, value), expected)


@pytest.mark.parametrize(
    ("missing_child", "expected"),
    [(0, Treatment("like_range", high=29.5)), (1, Treatment("like_range", low=45.6))],
)
def test_a_gap_that_always_takes_one_side_is_like_the_values_there(missing_child, expected):
    model = steps(29.5, 45.5, missing_child=missing_child)
    assert treatment(model, 0, random_rows(model)) == expected


def test_a_gap_in_a_formula_may_leave_no_answer():
    builder = ProgramBuilder([Feature("x")])
    doubled = builder.build(Result.of_values([builder.inputs[0] * 2]))
    assert treatment(doubled, 0, random_rows(doubled)).kind == "no_answer"
    ratio = loans_with_ratio()[0]
    assert treatment(ratio, 0, random_rows(ratio)).kind == "computed"


@pytest.mark.parametrize("to", [treeport.to_python, treeport.to_onnx, treeport.to_rules])
def test_the_page_has_the_exports_fingerprint_or_says_why_not(to, tmp_path):
    table = penguins().dropna()
    booster = GradientBoostingClassifier(n_estimators=2).fit(table[MEASURES], table.sex)
    export = to(treeport.with_outputs(booster, reasons=2))
    [digits] = set(re.findall(r"fingerprint: (\w{16})", export.text))
    page = saved(treeport.verify(export, booster), tmp_path / "page.txt")
    assert digits in page
    assert "another fingerprint" not in page

    retrained = treeport.convert(booster.set_params(n_estimators=3).fit(table[MEASURES], table.sex))
    page = saved(treeport.verify(export, retrained), tmp_path / "page.txt")
    assert f"another fingerprint, {digits}" in " ".join(page.split())


def test_the_page_identifies_what_was_in_memory(tmp_path):
    table = penguins().drop(columns="year")
    tree = treeport.CARTClassifier(max_depth=2).fit(table.drop(columns="species"), table.species)
    export = treeport.to_python(tree)

    def digests(data):
        page = json.loads(saved(treeport.verify(export, data=data), tmp_path / "page.json"))
        assert (page["ok"], page["data_rows"]) == (True, len(data))
        assert page["fingerprint"] in export.text
        return {digest["of"]: digest["sha256"] for digest in page["digests"]}

    first = digests(table)
    assert first["export"] == hashlib.sha256(str(export).encode()).hexdigest()
    assert first == digests(table[table.columns[::-1]]) != digests(table[1:])


@pytest.mark.parametrize(("language", "verdict"), [("en", "Failed: "), ("zh", "未通过")])
def test_a_failed_check_shows_its_rows_as_text(language, verdict, tmp_path):
    export = treeport.to_python(one_branch_each(HOSTILE[0], HOSTILE))
    other = one_branch_each(HOSTILE[0], HOSTILE[::-1], HOSTILE)
    page = saved(treeport.verify(export, other), tmp_path / "page.html", language=language)
    assert verdict in page
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_the_page_admits_what_was_not_checked(tmp_path):
    export = treeport.to_sql(one_branch_each("kind", ("a", "b")), dialect="sqlite", table="t")
    page = " ".join(saved(treeport.verify(export), tmp_path / "page.md").split())
    assert "does not check that treeport read the original correctly" in page
    assert "Labels only" in page
    assert "largest difference in a score" not in page


def test_a_report_still_pickles_and_lists_only_its_own_fields():
    report = treeport.verify(treeport.to_python(steps(1.5)))
    assert pickle.loads(pickle.dumps(report)) == report
    assert not any(key.startswith("_") for key in report.to_dict())


def test_the_notes_are_in_the_language_of_the_page(tmp_path):
    table = penguins()
    booster = GradientBoostingClassifier(n_estimators=1).fit(table[MEASURES], table.sex)
    report = treeport.verify(treeport.to_rules(booster))
    assert len(report.notes) == 3
    page = saved(report, tmp_path / "page.md", language="zh")
    assert "（多数含缺失值）" in page
    assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", page)


def test_a_fault_in_a_name_opens_the_page_and_is_not_called_a_wrong_answer(tmp_path):
    export = treeport.to_python(one_branch_each("kind", ("a", "b")))
    report = treeport.verify(replace(export, text=export.text + "CLASSES = ['b', 'a']\n"))
    verdict, opening = saved(report, tmp_path / "page.md").split("\n\n")[1:3]
    assert "has a fault" in verdict
    assert opening.startswith("CLASSES is")


def test_the_rows_that_differ_are_distinct_and_show_dates_as_dates(tmp_path):
    def after(threshold):
        builder = ProgramBuilder([Feature("day", is_date=True)])
        return builder.build(Result.of_values([where(builder.inputs[0] > threshold, 1, 0)]))

    report = treeport.verify(treeport.to_python(after(0)), after(4e9))
    assert len({example.row["day"] for example in report.examples}) == 3
    assert re.search(r"day: \d{4}-\d\d-\d\d", saved(report, tmp_path / "page.md"))
