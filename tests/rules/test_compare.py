"""`compare`, against counts taken from the two models' own predictions."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.rules.models import book, loans_with_ratio, one_branch_each, steps
from tests.support import assert_verifies, converted
from treeport.ir import Feature, ProgramBuilder, Result
from treeport.ir.expressions import where

NUMBERS = ["age", "score", "debt"]


def as_json(change, tmp_path):
    change.save(tmp_path / "change.json")
    return json.loads((tmp_path / "change.json").read_text(encoding="utf-8"))


def tree(X, y, depth=2):
    return DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)


@cache
def retrained():
    """Two boosters, the second fitted after one segment's loans all went bad, and fresh rows."""
    table = book(3000)
    X, y = table.drop(columns="bad"), table.bad
    later = y.mask((table.purpose == "car") & (table.age <= 35), 1)
    old, new = (
        LGBMClassifier(n_estimators=30, num_leaves=8, verbose=-1).fit(X[:2000], target[:2000])
        for target in (y, later)
    )
    X, y = X[2000:], later[2000:]
    return old, new, X, y, treeport.compare(old, new, data=X, target=y, max_rules=3)


def test_the_rules_name_the_segment_whose_outcome_changed():
    old, new, X, _, change = retrained()
    is_changed = old.predict(X) != new.predict(X)
    assert change.changed == is_changed.mean()
    assert f1_score(is_changed, change.rules.predict(X)) >= 0.9
    assert set(next(iter(change.rules))["if"].split(" and ")) == {
        "purpose is car",
        "age is at most 35",
    }
    assert_verifies(treeport.to_sql(change.rules, dialect="sqlite", table="loans"), data=X)


def test_the_figures_are_those_of_the_models_own_answers(tmp_path):
    old, new, X, y, change = retrained()
    [found] = as_json(change, tmp_path)["targets"]
    swaps = pd.crosstab([old.predict(X), new.predict(X)], y.to_numpy())
    assert {(s["old"], s["new"]): s["true_classes"] for s in found["swaps"]} == {
        pair: counts.tolist() for pair, counts in swaps.iterrows()
    }
    before, after = (model.predict_proba(X)[:, 1] for model in (old, new))
    [shift] = found["shifts"]
    assert shift["largest_rise"] == pytest.approx((after - before).max())
    assert shift["mean_size"] == pytest.approx(abs(after - before).mean())
    edges = [0, *found["bands"]["bounds"], 1]
    assert found["bands"]["counts"] == np.histogram2d(before, after, [edges, edges])[0].tolist()
    assert found["new_performance"]["accuracy"] == new.score(X, y)
    assert found["new_performance"]["baseline"] == 1 - y.mean()


@pytest.mark.parametrize("suffix", ["txt", "md", "html"])
@pytest.mark.parametrize(("language", "rule"), [("en", "purpose is car"), ("zh", "purpose 为 car")])
def test_each_format_has_the_title_and_the_rules(suffix, language, rule, tmp_path):
    retrained()[-1].save(path := tmp_path / f"a.{suffix}", language=language, title="Q3 <b>")
    text = path.read_text(encoding="utf-8")
    assert rule in text
    assert ("Q3 <b>" if suffix == "txt" else "Q3 &lt;b") in text


def test_a_model_has_not_changed_from_itself():
    old, _, X, *_ = retrained()
    change = treeport.compare(old, old.booster_, data=X)
    assert change.changed == 0
    assert not change.rules.predict(X).any()
    assert "the same answer to every one of these rows" in str(change)


def test_on_few_rows_each_rule_is_needed_by_some_row():
    table = book(300)
    old, new = (tree(part[NUMBERS], part.bad, depth=5) for part in (table[:150], table[150:]))
    X = table[NUMBERS][:30]
    change = treeport.compare(old, new, data=X)
    forest, is_changed = converted(change.rules), old.predict(X) != new.predict(X)
    is_right = forest.predict(X) == is_changed
    assert len(forest.trees) > 1
    for k in range(len(forest.trees) - 1):
        fewer = replace(forest, trees=forest.trees[:k] + forest.trees[k + 1 :])
        assert (is_right & (fewer.predict(X) != is_changed)).any()


def test_a_rule_of_unchanged_rows_is_called_an_exception():
    table = pd.DataFrame(np.indices((10, 10)).reshape(2, -1).T, columns=["a", "b"])
    is_kept = table.a.between(2, 7) & table.b.between(3, 7)
    old, new = tree(table, table.a > 4), tree(table, (table.a > 4) == is_kept, depth=None)
    assert "is an exception" in str(treeport.compare(old, new, data=table, max_rules=2))
    assert "is an exception" not in str(treeport.compare(old, tree(table, table.a > 6), data=table))


def test_the_largest_group_is_named_when_an_exception_stands_above_it():
    table = pd.DataFrame(np.indices((10, 10, 3)).reshape(3, -1).T, columns=["a", "b", "c"])
    was_bad = table.b.between(3, 6) & (table.c > 0)
    old, new = (tree(table, y, depth=None) for y in (was_bad, was_bad | (table.a > 4)))
    text = str(treeport.compare(old, new, data=table, max_rules=3))
    assert "Rule 2 finds the most changed rows: a is more than 4." in text


def test_a_rule_for_a_handful_of_the_changed_rows_is_dropped():
    table = pd.DataFrame(np.indices((40, 20)).reshape(2, -1).T, columns=["a", "b"])
    is_changed = (table.a < 15) | ((table.a > 38) & (table.b < 4))
    old, new = tree(table, table.b > 9), tree(table, (table.b > 9) != is_changed, depth=None)
    change = treeport.compare(old, new, data=table)
    assert [rule["if"] for rule in change.rules][:-1] == ["a is at most 14"]


def test_the_rule_with_the_most_real_rows_comes_first():
    table = pd.DataFrame(np.indices((20, 5)).reshape(2, -1).T, columns=["a", "b"])
    is_changed = (table.a < 2) | ((table.a > 11) & (table.b > 0))
    old, new = tree(table, table.b > 2), tree(table, (table.b > 2) != is_changed, depth=None)
    sizes = [rule["rows"] for rule in treeport.compare(old, new, data=table).rules]
    assert sizes == [32, 10, 58]


def test_a_change_in_every_row_is_not_called_scattered():
    change = treeport.compare(steps(1), steps(30), data={"age": range(5, 25)}, tolerance=0.5)
    assert "Every row changed." in str(change)


def test_other_scores_under_the_same_labels_are_not_called_the_same():
    table = pd.DataFrame({"x": np.arange(40.0)})
    old = tree(table, table.x > 20)
    change = treeport.compare(
        old, CalibratedClassifierCV(old, cv=2).fit(table, table.x > 20), data=table[:5]
    )
    assert change.changed == 0
    assert "No row gets a different label, but the scores differ." in str(change)


def test_columns_categories_and_classes_that_came_or_went(tmp_path):
    table = book(300).astype({"purpose": str})
    fewer = table[table.purpose != "car"]
    old = treeport.C45Classifier().fit(fewer[["purpose", "age", "debt"]], fewer.bad.astype(str))
    labels = table.bad.astype(str).mask(table.purpose == "car", "refer")
    new = treeport.C45Classifier().fit(table[["score", "purpose", "age"]], labels)
    change = treeport.compare(old, new, data=table, target=labels, max_rules=2)
    found = as_json(change, tmp_path)
    assert (found["columns_added"], found["columns_dropped"]) == (["score"], ["debt"])
    assert (found["categories_added"], found["classes_added"]) == ({"purpose": ["car"]}, ["refer"])
    assert found["rules"][0]["if"] == "purpose is car"
    assert "Categories added to purpose: car." in str(change)


def test_classes_are_matched_by_label_and_not_by_position():
    old = one_branch_each("kind", ("a", "b", "c"), ("x", "y", "z"))
    new = one_branch_each("kind", ("c", "b", "a"), ("z", "x", "y"))
    table = {"kind": ["a", "b", "c", "c"] * 5}
    change = treeport.compare(old, new, data=table)
    assert change.changed == 0.5
    assert change.rules.predict(table).tolist() == [True, True, False, False] * 5


def test_a_column_may_be_text_for_one_model_and_a_number_for_the_other():
    old = one_branch_each("term", ("36", "60", "72"), ("no", "yes", "other"))
    new = tree(pd.DataFrame({"term": [36, 60, 72]}), ["no", "no", "other"])
    change = treeport.compare(old, new, data={"term": ["36", "60", "72", "72"] * 5})
    assert (change.changed, next(iter(change.rules))["if"]) == (0.25, "term is 60")
    assert "as a number, and the other as a category: term." in str(change)


def test_a_regression_changes_when_it_moves_beyond_the_tolerance():
    X = book(400)[NUMBERS]
    old, new = (
        DecisionTreeRegressor(random_state=0).fit(X, X.score + 0.5 * k + 90 * k * (X.age > 60))
        for k in (0, 1)
    )
    change = treeport.compare(old, new, data=X, max_rules=2)
    assert change.changed == (X.age > 60).mean()
    assert next(iter(change.rules))["if"] == "age is more than 60"
    assert treeport.compare(old, new, data=X, tolerance=0.1).changed == 1


def test_the_rules_may_test_a_computed_column():
    def cut_at(threshold):
        program, _ = loans_with_ratio()
        builder = ProgramBuilder(program.features)
        debt, income, _ = builder.inputs
        forest = steps(threshold, feature=Feature("dti"))
        [risk] = builder.run(forest, [builder.let("dti", debt / income)])
        return builder.build(Result.of_classes((0, 1), [1 - risk, risk]))

    table = loans_with_ratio()[1]
    text = str(treeport.compare(cut_at(0.3), cut_at(0.5), data=table, max_rules=2))
    assert "dti is over 0.3, up to 0.5" in text
    assert text.count("debt / income") == 1


def test_a_row_that_loses_its_answer_has_changed():
    def refusing(limit):
        builder = ProgramBuilder([Feature("x")])
        return builder.build(Result.of_values([where(builder.inputs[0] > limit, np.nan, 1)]))

    change = treeport.compare(refusing(30), refusing(20), data={"x": range(40)}, max_rules=2)
    assert change.changed == 0.25
    assert "x is 21 to 30" in str(change)


def test_a_row_has_changed_if_any_of_its_targets_has():
    X = book(200)[NUMBERS]
    old, new = (tree(X, np.c_[X.age > 40, X.score > cut], 3) for cut in (650, 700))
    change = treeport.compare(old, new, data=X, max_rules=2)
    assert change.changed == (old.predict(X) != new.predict(X)).any(axis=1).mean() > 0
    assert "outcome 2: Old and new answers" in str(change)


def test_the_models_own_bands_and_points_are_followed(tmp_path):
    *models, X, _, _ = retrained()
    outputs = {
        "points": {"base": 600, "odds": 50, "pdo": 20},
        "bands": {"A": 0.05, "B": 0.2, "C": 1},
    }
    old, new = (treeport.with_outputs(model, **outputs) for model in models)
    [found] = as_json(treeport.compare(old, new, data=X, max_rules=1), tmp_path)["targets"]
    before, after = old.outputs(X), new.outputs(X)
    assert found["bands"]["labels"] == ["A", "B", "C"]
    assert (
        found["bands"]["counts"] == pd.crosstab(before["band"], after["band"]).to_numpy().tolist()
    )
    assert found["points"]["largest_fall"] == (after["score"] - before["score"]).min()


def test_renamed_classes_are_matched_with_the_labels_that_they_replaced():
    old, new, X, y, change = retrained()
    named = treeport.convert(old, class_names=["good", "bad"])
    assert (
        treeport.compare(named, new, data=X, target=y, positive_class=1).changed == change.changed
    )


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (lambda X, y: DecisionTreeRegressor().fit(X, y), {}, "a label and the new one a number"),
        (lambda X, y: tree(X, y.map({0: "a", 1: "b"})), {}, "no class in common"),
        (tree, {"data": None}, "Pass some as data"),
        (tree, {"tolerance": 1}, "tolerance is for a regression"),
        (tree, {"max_rules": 0}, "max_rules cannot be 0"),
        (tree, {"positive_class": "x"}, "Choose from: 0, 1"),
        (tree, {"target": ["x"] * 50}, "not a class of the model"),
    ],
)
def test_what_cannot_be_compared_is_refused_by_name(new, options, message):
    X, y = book(50)[NUMBERS], book(50).bad
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.compare(tree(X, y), new(X, y), **{"data": X} | options)
