import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.rules.models import MEASURES, penguin_pipeline, penguin_summary, penguins, steps
from tests.support import converted
from treeport.ir import Aggregation, Feature, Forest, TreeDraft
from treeport.rules.evidence import data_tallies, training_tallies, wilson_interval
from treeport.rules.importance import importance


def listed(source, **options):
    return json.loads(str(treeport.to_rules(source, format="json", **options)))["rules"]


@pytest.mark.parametrize(("right", "count"), [(0, 3), (3, 4), (118, 118), (140, 145)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(right / count, count) == pytest.approx(tuple(expected), abs=1e-12)


def test_evidence_on_new_data_is_that_of_the_rows_in_each_leaf():
    pipeline, table = penguin_pipeline(), penguins()[::2]
    inputs = table[pipeline.feature_names_in_]
    leaves, right = pipeline[-1].apply(pipeline[0].transform(inputs)), pipeline.predict(inputs)
    expected = []
    for leaf in np.unique(leaves):
        label, truth = right[leaves == leaf][0], table.species[leaves == leaf]
        confidence = (truth == label).mean()
        lift = confidence / (table.species == label).mean()
        expected.append((len(truth), len(truth) / len(table), confidence, lift))
    rules = listed(pipeline, data=table, target="species")
    found = [(r["rows"], r["coverage"], r["confidence"], r["lift"]) for r in rules if r["rows"]]
    np.testing.assert_allclose(sorted(found), sorted(expected))


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_training_statistics_equal_a_recount_on_the_training_rows(kind):
    X, y = penguins()[MEASURES[:3]], penguins()["body_mass_g"] // 1000
    tree = kind(max_depth=3, random_state=0).fit(X, y)
    keys = ["rows", "coverage"]
    keys += ["mean", "spread"] if kind is DecisionTreeRegressor else ["confidence_low", "lift"]
    kept, counted = (
        [[rule[key] for key in keys] for rule in listed(tree, **options)]
        for options in ({}, {"data": X, "target": y})
    )
    np.testing.assert_allclose(kept, counted, atol=1e-6)


def test_an_impurity_that_is_no_variance_gives_no_spread():
    X, y = penguins()[MEASURES[:3]], penguins()["body_mass_g"]
    tree = DecisionTreeRegressor(max_depth=2, criterion="absolute_error").fit(X, y)
    assert "spread" not in listed(tree)[0]


def test_class_weights_are_owned_up_to():
    tree = DecisionTreeClassifier(max_depth=2, class_weight="balanced")
    tree.fit(penguins()[MEASURES], penguins()["species"])
    assert "training weights" in str(treeport.to_rules(tree))


def test_the_spread_of_large_values_keeps_its_digits():
    rule = listed(steps(5), data=[[1], [2], [3]], target=[1e12 + 1, 1e12 + 3, None])[0]
    assert (rule["rows"], rule["mean"], rule["spread"]) == (3, 1e12 + 2, 1)


def test_in_an_ordered_list_a_row_counts_for_its_first_match_only():
    summary, table = penguin_summary(), penguins()
    rules = listed(summary, data=table, target="species")
    assert sum(rule["rows"] for rule in rules) == len(table)
    right = sum(rule["rows"] * rule["confidence"] for rule in rules)
    assert right == pytest.approx((summary.predict(table) == table.species).sum())


def test_labels_read_as_text_match_numeric_classes():
    tree = DecisionTreeClassifier().fit([[0], [1]], [10, 20])
    assert listed(tree, data=[[0], [0]], target=["10", "20"])[0]["confidence"] == 0.5


def test_importance_is_the_librarys_for_one_tree():
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    model = converted(tree.fit(penguins()[MEASURES], penguins()["species"]))
    assert importance(model, None).shares == pytest.approx(tree.feature_importances_)


def test_importance_without_impurities_is_the_variance_that_each_column_explains():
    X, y = penguins()[MEASURES[:3]], penguins()["body_mass_g"]
    fitted = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)
    model = converted(fitted)
    [tree] = model.trees
    model = replace(
        model, trees=[replace(tree, statistics=replace(tree.statistics, impurity=None))]
    )
    measure, shares = importance(model, training_tallies(model))
    assert measure == "variance"
    assert shares == pytest.approx(fitted.feature_importances_)


def test_a_lists_importance_favours_the_rule_that_moves_the_answer_over_a_broad_one():
    def rule(column, answer):
        draft = TreeDraft()
        draft.split_numeric(0, column, 0.5, 0)
        return draft.finish(value=[math.nan, math.nan, answer])

    trees = [rule(0, 90.0), rule(1, 0.0), TreeDraft().finish(value=[0.0])]
    model = Forest((Feature("rare"), Feature("broad")), trees, aggregation=Aggregation.FIRST_MATCH)
    rows = model.read([[1, 0], *[[0, 1]] * 8, [0, 0]])
    parts = np.array([(90 - 9) ** 2, 8 * 9**2])
    shares = importance(model, data_tallies(model, rows, None)).shares
    assert shares == pytest.approx(parts / parts.sum())


def test_a_condition_that_every_row_meets_has_no_importance():
    draft = TreeDraft()
    draft.split_numeric(draft.split_numeric(0, 0, 0.5, 0)[1], 1, 17.5, 0)
    trees = [draft.finish(value=[*[math.nan] * 4, 1.0]), TreeDraft().finish(value=[0.0])]
    model = Forest((Feature("gain"), Feature("age")), trees, aggregation=Aggregation.FIRST_MATCH)
    rows = model.read([[1, 30], [0, 40], [0, 50]])
    assert importance(model, data_tallies(model, rows, None)).shares.tolist() == [1, 0]


def test_an_ensembles_rules_have_coverage_in_each_tree():
    forest = RandomForestClassifier(3, max_depth=2, random_state=0)
    forest.fit(penguins()[MEASURES], penguins()["species"])
    assert sum(rule["coverage"] for rule in listed(forest)) == pytest.approx(3)
