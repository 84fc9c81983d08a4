"""Rules for a rare outcome: rates, honest headlines, and summaries that find it."""

import json
from functools import cache

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.rules.models import book, loans_with_ratio, penguin_pipeline, penguins
from tests.support import assert_verifies

NUMBERS = ["age", "score", "debt"]


@cache
def shallow_tree():
    return DecisionTreeClassifier(max_depth=3, min_samples_leaf=50).fit(
        book(2000)[NUMBERS], book(2000).bad
    )


@cache
def booster():
    table = book(4000)
    return LGBMClassifier(n_estimators=40, num_leaves=6, scale_pos_weight=1.8, verbose=-1).fit(
        table[NUMBERS], table.bad
    )


def document(source, **options):
    return json.loads(str(treeport.to_rules(source, format="json", **options)))


def test_each_rules_rate_is_counted_on_its_own_rows():
    tree, table = shallow_tree(), book(2000, seed=1)
    rules = document(tree, data=table, target="bad", positive_class=1)["rules"]
    by_leaf = table.bad.groupby(tree.apply(table[NUMBERS])).agg(["mean", "sum"])
    by_leaf = by_leaf.sort_values("mean", ascending=False)
    expected = {
        "positive_rate": by_leaf["mean"],
        "positive_count": by_leaf["sum"],
        "positive_lift": by_leaf["mean"] / table.bad.mean(),
        "captured": by_leaf["sum"].cumsum() / table.bad.sum(),
    }
    for key, values in expected.items():
        assert [rule[key] for rule in rules] == pytest.approx(values.tolist())


def test_two_unbalanced_classes_get_rates_unasked_and_programs_keep_their_order():
    tree = shallow_tree()
    assert "The rules with the highest rate of outcome = 1 come first." in str(
        treeport.to_rules(tree)
    )
    rules = document(tree)["rules"]
    assert [rule["id"] for rule in rules] == [str(k + 1) for k in range(len(rules))]
    assert all({"confidence", "lift", "positive_rate"} <= set(rule) for rule in rules)
    assert "positive_rate" not in document(penguin_pipeline())["rules"][0]
    assert_verifies(treeport.to_rules(tree))


def test_an_accuracy_stands_beside_its_baseline_and_each_classs_scores():
    tree, table = shallow_tree(), book(2000, seed=1)
    scores = document(tree, data=table, target="bad")["performance"]["data"]
    given = tree.predict(table[NUMBERS])
    assert scores["accuracy"] == (given == table.bad).mean()
    assert scores["baseline"] == 1 - table.bad.mean()
    assert scores["classes"][0]["recall"] == recall_score(table.bad, given, pos_label=0)
    assert scores["classes"][0]["precision"] == precision_score(table.bad, given, pos_label=0)
    page = str(treeport.to_rules(tree, format="html", data=table, target="bad"))
    assert "better than always answering bad = 0" in page


def test_figures_on_the_training_rows_say_so():
    options = {"data": book(2000), "target": "bad"}
    assert set(document(shallow_tree(), **options)["performance"]) == {"training"}


def test_a_summary_finds_a_rare_answer():
    model, fresh = booster(), book(20_000, seed=1)[NUMBERS]
    summary = treeport.extract_rules(model, data=book(1000)[NUMBERS], max_rules=4)
    declines = model.predict(fresh)
    assert 0.002 < declines.mean() < 0.03
    assert f1_score(declines, summary.predict(fresh)) > 0.7
    assert "Always answering outcome = 0 would agree on 9" in " ".join(str(summary).split())


def test_segments_of_a_program_fall_in_risk():
    table = book(2000)
    model = CalibratedClassifierCV(shallow_tree(), cv=2).fit(table[NUMBERS], table.bad)
    table = table[:300]
    segments = treeport.extract_rules(model, data=table, max_rules=4, segments=True)
    rates = [rule["predicted_rate"] for rule in segments]
    assert rates == sorted(rates, reverse=True)
    assert rates[0] > 1.5 * rates[-1]
    assert segments.predict_proba(table)[:, 1].mean() == pytest.approx(
        model.predict_proba(table[NUMBERS])[:, 1].mean(), abs=0.01
    )


def test_a_summary_of_a_program_tests_its_computed_column():
    program, table = loans_with_ratio()
    summary = treeport.extract_rules(program, data=table[:200], max_rules=2)
    assert "dti is debt / income." in str(summary)
    assert np.mean(summary.predict(table) == program.predict(table)) > 0.97
    assert_verifies(treeport.to_python(summary))
    assert "dti is debt / income." in treeport.convert(program)._repr_html_()


@pytest.mark.parametrize("labels", [{0: 0, 1: 1}, {0: "good", 1: "bad"}])
def test_the_target_may_hold_the_labels_that_class_names_replaced(labels):
    model, table = treeport.convert(shallow_tree(), class_names=["good", "bad"]), book(2000)
    found = document(model, data=table, target=table.bad.map(labels), positive_class=labels[1])
    assert found["positive_class"] == "bad"
    assert sum(rule["positive_count"] for rule in found["rules"]) == table.bad.sum()


def test_a_report_opens_with_what_is_predicted_and_from_which_table():
    words = {"title": "Loans", "data_name": "Q3 book", "class_names": {1: "goes bad"}}
    page = str(
        treeport.to_rules(shallow_tree(), format="html", data=book(2000), target="bad", **words)
    )
    assert "<h1>Loans</h1>" in page
    assert (
        "predict bad, which is 0 or goes bad. They were learnt from the 2,000 rows of Q3 book"
        in page
    )


def test_a_positive_class_that_the_model_lacks_is_refused():
    with pytest.raises(treeport.TreeportError, match="Choose from: Adelie, Chinstrap, Gentoo"):
        treeport.to_rules(penguin_pipeline(), data=penguins(), positive_class="Emperor")
