import json
import re
from pathlib import Path

import pandas as pd
import pytest
from xgboost import XGBClassifier

import treeport


@pytest.fixture
def tree(penguins, tmp_path):
    penguins.to_csv(tmp_path / "penguins.csv", index=False)
    fitted = treeport.CARTClassifier(max_depth=2).fit(penguins.iloc[:, 1:7], penguins.species)
    treeport.convert(fitted).save(tmp_path / "tree.treeport.json")
    return fitted


def test_rules_go_to_standard_output(run, tree):
    assert run("rules tree.treeport.json").stdout == str(treeport.to_rules(tree))


def test_flags_reach_the_rules(run, tree):
    printed = run(
        "rules tree.treeport.json --data penguins.csv --target species --language zh "
        "--display-name flipper_length_mm=鳍长 --unit flipper_length_mm=毫米 "
        "--class Gentoo --class Adelie --min-support 10% --sort-by lift"
    ).stdout
    assert "鳍长 大于 206 毫米" in printed
    assert re.findall(r"  (Gentoo|Adelie)  ", printed) == ["Gentoo", "Adelie"]
    assert "仅列出 4 条规则中的 2 条" in printed


@pytest.mark.parametrize(
    ("name", "start"),
    [("r.html", b"<!DOCTYPE"), ("r.xlsx", b"PK"), ("r.mmd", b"flowchart"), ("r.MD", b"# Rules")],
)
def test_the_suffix_picks_the_format(run, tree, name, start):
    run(f"rules tree.treeport.json -o {name}")
    assert Path(name).read_bytes().startswith(start)


def test_saved_rules_verify_against_their_model_only(run, tree, penguins):
    run("export tree.treeport.json -o rules.md --data penguins.csv --target species --verify")
    run("verify tree.treeport.json rules.md")
    retrained = treeport.CARTClassifier(max_depth=3).fit(penguins.iloc[:, 1:7], penguins.species)
    treeport.convert(retrained).save("new.treeport.json")
    run("verify new.treeport.json rules.md", status=1)


def test_an_ensemble_is_listed_with_advice_or_summarised(run, forest):
    assert "--max-rules" in run("rules forest.treeport.json").stderr
    summary = run("rules forest.treeport.json --data penguins.csv --max-rules 2").stdout
    assert "This is a summary, not the model." in summary


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o rules.pdf", "End it in one of .txt"),
        ("-o other.treeport.json", "would be a model"),
        ("--format xlsx", "-o rules.xlsx"),
        ("--max-rules 2", "--data"),
        ("--target species", "Pass data too"),
        ("--unit mm", "COLUMN=TEXT"),
        ("--min-support many", "such as 5%"),
        ("--data penguins.csv -o penguins.csv", "also an input"),
    ],
)
def test_bad_flags_are_refused(run, tree, flags, message):
    assert message in " ".join(run(f"rules tree.treeport.json {flags}", status=2).stderr.split())


@pytest.fixture
def confidences(run, tmp_path):
    """Of the summary rules of a booster whose class 1 is x >= 20, given the target's values."""
    X = pd.DataFrame({"x": range(40)})
    XGBClassifier(n_estimators=3, n_jobs=1).fit(X, X.x >= 20).save_model(tmp_path / "b.json")

    def of_target(low, high, flags, status=0, kind="csv"):
        rows = X.assign(y=[None] + [low] * 19 + [high] * 20)
        getattr(rows, f"to_{kind}")(f"d.{kind}", index=False)
        line = f"rules b.json --data d.{kind} --target y --max-rules 2 --format json {flags}"
        result = run(line, status)
        if status:
            return result.stderr
        assert '1 of 40 rows lack "y"' in result.stderr
        return {r["prediction"]: round(r["confidence"]) for r in json.loads(result.stdout)["rules"]}

    return of_target


def test_the_target_may_hold_the_labels_that_class_names_replaced(confidences):
    assert confidences(0, 1, "--class-names stay,churn") == {"stay": 1, "churn": 1}
    assert confidences(1, 0, "--class-names stay,churn", kind="parquet") == {"stay": 0, "churn": 0}
    assert confidences("stay", "churn", "--class-names stay,churn") == {"stay": 1, "churn": 1}
    assert confidences(1, 0, "--class-names 1,0") == {"1": 1, "0": 1}


def test_export_reads_the_target_as_rules_does(confidences, run):
    confidences(0, 1, "--class-names stay,churn")
    flags = "b.json --data d.csv --target Y --class-names stay,churn --format json"
    exported = run(f"export {flags}")
    assert exported.stdout == run(f"rules {flags}").stdout
    assert "read 0 as stay, 1 as churn" in exported.stderr


def test_no_mapping_between_labels_is_guessed(confidences):
    assert "--class-names" in confidences("stay", "churn", "", status=2)
    assert "holds 'no'" in confidences("no", "yes", "--class-names stay,churn", status=2)
    assert "not a class" in confidences(1, 2, "--class-names stay,churn", status=2)


@pytest.mark.parametrize(
    ("learner", "labels", "cells", "figure", "expected"),
    [
        (treeport.CARTClassifier, ["EU", "NA"], ["EU", "NA"], "confidence", [1, 1]),
        (treeport.CARTRegressor, [5.0, 7.0], ["$5", "$8"], "mean", [5, 8]),
    ],
)
def test_the_target_is_read_as_the_model_predicts_it(run, learner, labels, cells, figure, expected):
    X = pd.DataFrame({"x": [1, 2]})
    treeport.convert(learner().fit(X, labels)).save("m.treeport.json")
    X.assign(y=cells).to_csv("d.csv", index=False)
    printed = run("rules m.treeport.json --data d.csv --target y --format json").stdout
    assert [rule[figure] for rule in json.loads(printed)["rules"]] == expected


def test_a_summary_is_saved_as_a_model_that_exports(run, forest, penguins):
    saving = run("rules forest.treeport.json --data penguins.csv --max-rules 3 -o s.treeport.json")
    assert "summary, not the model" in saving.stderr
    expected = treeport.extract_rules(forest, data=penguins, max_rules=3).predict(penguins)
    assert (treeport.load("s.treeport.json").predict(penguins) == expected).all()
    run("export s.treeport.json -o s.sql --dialect sqlite --verify")
