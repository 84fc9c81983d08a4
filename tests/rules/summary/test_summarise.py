import math
import re
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score

import treeport
from tests.random_models import NUMERIC, random_model
from tests.support import assert_verifies, converted
from tests.table_files import table_file
from treeport.errors import InputError
from treeport.ir import Aggregation, CategorySplit, Feature, Forest, Rows, Target, TreeDraft
from treeport.roundtrip.probes import probe_rows
from treeport.rules import summary


def summarise(model, rows, max_rules):
    return summary.summarise(summary.Teacher.of(model), rows, max_rules)


def seeded(seed=0):
    return np.random.default_rng(seed)


PEOPLE = {
    "age": np.where(seeded(1).random(200) < 0.1, np.nan, seeded(2).integers(18, 80, 200)),
    "job": seeded(3).choice(["cook", "pilot", "nurse", "judge"], 200).tolist(),
}


def hidden_rule():
    """Yes for pilots and judges who are over 30 and up to 50, or of unknown age."""
    draft = TreeDraft()
    _, node = draft.split_numeric(0, 0, 30.4999, 1)
    node, _ = draft.split_numeric(node, 0, 50.5001, 0)
    node, _ = draft.split_categorical(node, 1, CategorySplit({1: 0, 3: 0}, 1), 1)
    features = [Feature("age"), Feature("job", ("cook", "pilot", "nurse", "judge"))]
    tree = draft.finish(value=np.where(np.arange(len(draft)) == node, 1, -1))
    return Forest(features, [tree], [Target(("no", "yes"), name="hired")])


def assert_is_short(found, max_rules):
    model = found.model
    assert model.aggregation is Aggregation.FIRST_MATCH
    assert len(model.trees) <= max_rules
    assert model.trees[-1].node_count == 1
    for tree in model.trees:
        assert len(set(tree.feature[~tree.is_leaf])) <= 4
        assert np.isfinite(tree.value[tree.leaves, 0]).sum() == 1


def test_twelve_rules_follow_lightgbm_on_the_adult_table():
    table = pd.read_csv(table_file("adult_5000.csv"))
    y = table.pop("income")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    booster = lightgbm.LGBMClassifier(
        n_estimators=200, num_leaves=15, learning_rate=0.03, verbose=-1
    )
    model = converted(booster.fit(table[:3500], y[:3500]))
    found = summarise(model, model.read(table[:3500]), 12)
    assert_is_short(found, 12)
    assert np.mean(found.model.predict(table[3500:]) == booster.predict(table[3500:])) >= 0.955


def test_a_hidden_rule_is_found_with_round_thresholds_and_nothing_more():
    model = hidden_rule()
    found = summarise(model, model.read(PEOPLE), 10)
    rule, _ = found.model.trees
    assert sorted(rule.threshold[rule.feature == 0]) == [30, 50]
    grid = [[age, job] for age in (None, *range(18, 80)) for job in set(PEOPLE["job"])]
    assert np.array_equal(found.model.predict(grid), model.predict(grid))
    assert (found.summarised.fidelity, found.summarised.held_out_rows) == (1, 40)
    assert found.model.targets[0].name == "hired"


def test_fidelity_comes_from_rows_that_the_fit_never_saw(monkeypatch):
    X = seeded().normal(size=(200, 2))
    model = converted(RandomForestClassifier(3, random_state=0).fit(X, seeded(1).random(200) > 0.5))
    seen, enlarge = [], summary.sample.enlarge
    monkeypatch.setattr(
        summary.sample, "enlarge", lambda *given: seen.append(given[1]) or enlarge(*given)
    )
    found = summarise(model, model.read(X), 3)
    unseen = X[~np.isin(X[:, 0], seen[0].columns[0])]
    assert len(unseen) == found.summarised.held_out_rows == 40
    assert (
        found.summarised.fidelity
        == np.mean(found.model.predict(unseen) == model.predict(unseen))
        < 1
    )


def test_several_classes():
    X, y = load_iris(return_X_y=True)
    model = converted(RandomForestClassifier(10, random_state=0).fit(X, y))
    found = summarise(model, model.read(X), 4)
    assert_is_short(found, 4)
    assert np.mean(found.model.predict(X) == model.predict(X)) > 0.95
    assert found.model.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_regression_explains_more_with_more_rules():
    X, y = make_friedman1(400, 5, random_state=0)
    model = converted(RandomForestRegressor(10, random_state=0).fit(X[:200], y[:200]))
    few, many = (summarise(model, model.read(X[:200]), count) for count in (2, 8))
    scores = [r2_score(model.predict(X[200:]), s.model.predict(X[200:])) for s in (few, many)]
    assert 0.3 < scores[0] < scores[1] - 0.2
    assert many.summarised.fidelity == pytest.approx(scores[1], abs=0.15)
    assert "of the variance" in many.model.origin.note
    thresholds = np.concatenate([tree.threshold for tree in many.model.trees])
    assert np.median([len(repr(t)) for t in thresholds[thresholds != 0].tolist()]) <= len("0.25")


@pytest.mark.parametrize(
    "options",
    [
        {"targets": "two_labels"},
        {"targets": "votes_with_cut"},
        {"targets": "two_regressions"},
        {"derived": 2},
        {"aggregation": Aggregation.WEIGHTED_MEDIAN},
        {"targets": "votes", "aggregation": Aggregation.FIRST_MATCH},
        {"features": NUMERIC, "linear": True},
    ],
    ids=["targets", "cut", "regressions", "derived", "median", "rules", "linear"],
)
def test_every_kind_of_model_is_followed_better_than_by_a_constant(options):
    model = random_model(4, **options)
    rows = probe_rows(model).rows
    rows = rows.take(
        seeded().permutation(np.flatnonzero(~(abs(model.encode(rows)) > 99).any(axis=1)))
    )
    constant, found = (summarise(model, rows.take(slice(100)), count) for count in (1, 4))
    assert_is_short(constant, 1)
    assert_is_short(found, 4)
    assert found.summarised.fidelity > constant.summarised.fidelity
    assert_verifies(treeport.to_python(found.model))


@pytest.mark.parametrize(
    "export",
    [
        treeport.to_python,
        treeport.to_c,
        treeport.to_onnx,
        treeport.to_rules,
        lambda source: treeport.to_sql(source, dialect="sqlite", table="t"),
    ],
    ids=["python", "c", "onnx", "rules", "sql"],
)
def test_every_export_says_that_it_is_a_summary(export, tmp_path):
    exported = export(treeport.extract_rules(hidden_rule(), data=PEOPLE, max_rules=2))
    written = b" ".join(exported.files(tmp_path / "model.c").values()).decode(errors="replace")
    assert re.search(r"(?s)summary, not the model.{,200} 100.{,60} 40 rows", written)


def test_the_same_input_gives_the_same_rules():
    model = random_model(1, features=NUMERIC)
    rows = model.read(seeded().normal(size=(50, 2)))
    first, second = (str(treeport.to_python(summarise(model, rows, 3).model)) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("targets", ["regression", "votes"])
def test_a_constant_model_needs_only_the_default_rule(targets):
    model = random_model(0, features=NUMERIC, targets=targets, splits=0)
    found = summarise(model, model.read(seeded().normal(size=(10, 2))), 5)
    assert (len(found.model.trees), found.summarised.fidelity) == (1, 1)


def test_columns_that_are_all_missing_or_infinite_do_no_harm():
    model = random_model(3, features=NUMERIC, splits=20)
    rows = Rows((np.full(60, math.nan), seeded().choice([-math.inf, -1e300, 1, math.inf], 60)))
    assert summarise(model, rows, 5).summarised.fidelity > 0.999


@pytest.mark.parametrize("max_rules", [0, -1, 2.5, True, "3"])
def test_max_rules_must_be_a_count(max_rules):
    model = hidden_rule()
    with pytest.raises(InputError, match="max_rules"):
        treeport.extract_rules(model, data=PEOPLE, max_rules=max_rules)


def test_too_few_rows_are_refused():
    model = hidden_rule()
    with pytest.raises(InputError, match="at least 10 rows"):
        summarise(model, model.read(PEOPLE).take(slice(9)), 3)


def test_infinite_predictions_are_refused():
    model = replace(random_model(0, features=NUMERIC, targets="exp"), base_scores=[5000])
    with pytest.raises(InputError, match="infinite"):
        summarise(model, model.read(seeded().normal(size=(20, 2))), 3)
